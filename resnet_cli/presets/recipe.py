"""A recipe says what to train and how; this module turns one into a net, a deploy net and a solver."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from resnet_cli.config import schema as pb
from resnet_cli.config.netspec import NetSpec, Top, fill
from resnet_cli.presets.blocks import Blocks, Fields
from resnet_cli.presets.inputs import Inputs

Body = Callable[[Blocks, Top], Top]  # from images to features

WARMUP_EPOCHS = 5  # after a rate is scaled up, as in Goyal et al. 2017
LONGEST_WARMUP = 0.1  # of a short schedule
CROPPED_SIDE = 0.75  # of the images' own


@dataclass(frozen=True)
class Schedule:
    """Lengths are in epochs or in shares of the run, so that they suit any set and any batch size."""

    batch_size: int
    epochs: float
    test_every: float = 1  # epochs
    snapshot_every: int = 1  # tests
    warmup: float = 0  # share of the run
    drops: tuple[float, ...] = ()  # shares of the run at which "multistep" lowers the rate
    cropped: float = 0  # share of the run, at its start, that sees only crops of the images
    display: int = 100  # iterations


@dataclass(frozen=True)
class Recipe:
    inputs: Inputs
    body: Body
    schedule: Schedule
    solver: Fields  # the update rule, with a rate that suits the schedule's batch size
    blocks: Blocks = field(default_factory=Blocks)
    classifier: str = "fc"
    classifier_lr_mult: float = 1
    classifier_from_zero: bool = False
    label: str = "label"
    accuracy: str = "accuracy"
    label_smoothing: float = 0
    balance: float = 0  # of the training loss, which then has label smoothing too
    stock: bool = False  # keep to the fields of Caffe 1.0, for Caffe to train it too


def model(recipe: Recipe) -> pb.NetParameter:
    """An Input layer for one image, the body and the classifier."""
    blocks = replace(recipe.blocks, net=NetSpec())
    images = blocks.add("data", "Input", shape={"dim": [1, *recipe.inputs.shape]})
    param = [{"lr_mult": recipe.classifier_lr_mult}] * 2 if recipe.classifier_lr_mult != 1 else None
    start = dict(weight_filler=None, bias_filler=None) if recipe.classifier_from_zero else {}
    blocks.dense(
        recipe.classifier, recipe.body(blocks, images), recipe.inputs.data.classes, param=param, **start
    )
    return blocks.net.to_proto()


def deploy_net(recipe: Recipe, model: pb.NetParameter) -> pb.NetParameter:
    """From an image to `prob`, without the settings that only training reads."""
    net = copy.deepcopy(model)
    for layer in net.layer:
        layer.ClearField("param")
        for group in layer.convolution_param, layer.inner_product_param, layer.recurrent_param:
            for filler in "weight_filler", "bias_filler":
                if group.HasField(filler):
                    group.ClearField(filler)
    net.layer.add(name="prob", type="Softmax", bottom=[recipe.classifier], top=["prob"])
    return net


def training_net(recipe: Recipe, model: pb.NetParameter, batch_size: int) -> pb.NetParameter:
    """Both phases: two data layers, the model, the accuracy and the loss."""
    net = pb.NetParameter(name=model.name)
    for phase, size in (pb.TRAIN, batch_size), (pb.TEST, _test_batch_size(recipe, batch_size)):
        settings = recipe.inputs.layer(phase, size)
        fill(net.layer.add(name="data", top=["data", recipe.label]), include={"phase": phase}, **settings)
    net.layer.extend(model.layer[1:])

    def output(name: str, type_name: str, **settings: Fields) -> None:
        bottoms = [recipe.classifier, recipe.label]
        fill(net.layer.add(name=name, type=type_name, bottom=bottoms, top=[name]), **settings)

    output(recipe.accuracy, "Accuracy")
    if recipe.label_smoothing:  # the test loss stays the plain one, comparable between recipes
        smoothing = {"label_smoothing": recipe.label_smoothing}
        if recipe.balance:
            smoothing["balance"] = recipe.balance
        output("loss", "SoftmaxWithLoss", include={"phase": pb.TRAIN}, loss_param=smoothing)
        output("loss", "SoftmaxWithLoss", include={"phase": pb.TEST})
    else:
        output("loss", "SoftmaxWithLoss")
    return net


def _test_batch_size(recipe: Recipe, batch_size: int) -> int:
    """Caffe runs only whole batches, so a stock net's batch must divide the test set."""
    size = recipe.inputs.data.test.size
    if recipe.stock:
        return max(n for n in range(1, min(batch_size, 100) + 1) if size % n == 0)
    return min(batch_size, size)


def solver(recipe: Recipe, batch_size: int, ranks: int, epochs: float) -> pb.SolverParameter:
    """The recipe's solver for `ranks` batches of `batch_size` a step. Its last iteration has a test."""
    schedule, data = recipe.schedule, recipe.inputs.data
    tests = max(1, round(epochs / schedule.test_every))
    interval = math.ceil(round(epochs / tests * data.train.size) / (batch_size * ranks)) or 1
    length = tests * interval
    display = min(schedule.display, interval)
    message = fill(
        pb.SolverParameter(),
        max_iter=length,
        stepvalue=sorted({math.ceil(share * length) for share in schedule.drops}),
        display=display,
        average_loss=min(25, display),
        test_iter=math.ceil(data.test.size / _test_batch_size(recipe, batch_size)),
        test_interval=interval,
        test_initialization=False,
        snapshot=interval * schedule.snapshot_every,
        **recipe.solver,
    )
    if not recipe.stock:
        message.test_whole_set = True
    if not recipe.stock and not data.task:
        message.calibrate = True
    if schedule.cropped and length > 1:
        side = math.ceil(CROPPED_SIDE * min(recipe.inputs.shape[1:]))
        fill(message, image_size=side, image_size_until=int(schedule.cropped * length), image_size_crop=True)

    # SGD's rate grows with the samples in a step; that of an adaptive method with their square root.
    growth = batch_size * ranks / schedule.batch_size
    exponent = 0.5 if message.type in ("Adam", "AdamW", "Muon") else 1
    message.base_lr = float(f"{message.base_lr * growth**exponent:.4g}")
    warmup = schedule.warmup
    if ranks > 1 or (growth > 1 and not recipe.stock):
        warmup = max(warmup, min(WARMUP_EPOCHS / epochs, LONGEST_WARMUP))
    if warmup_iter := min(math.ceil(warmup * length), length - 1):
        message.warmup_iter = warmup_iter
    return message
