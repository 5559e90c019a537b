"""Any trained net, cut down to the layers between its inputs and its results."""

from collections.abc import Sequence
from contextlib import suppress

from resnet_cli.backends import ReferenceBackend
from resnet_cli.config import error_at, filter_net, load_net
from resnet_cli.config import schema as pb
from resnet_cli.data import Preprocessor
from resnet_cli.engine.model import Model
from resnet_cli.engine.net import Net
from resnet_cli.errors import ResnetError
from resnet_cli.evaluation.shapes import input_shapes
from resnet_cli.files import PathName
from resnet_cli.layer_types import LAYER_TYPES
from resnet_cli.layer_types.scores import class_scores, task_of
from resnet_cli.ops.graph import Shape
from resnet_cli.prediction.trimming import is_source, layers_behind
from resnet_cli.runs.weights import Weights, fill_completely, open_weights

_CLASS_LOSSES = ("SoftmaxWithLoss", "HingeLoss", "SigmoidCrossEntropyLoss")


class TrainedNet:
    """The net `model`, or else the one that the weights record.

    Its `results` are the blobs that its losses judge or, in a deploy net, the tops that no layer reads.
    """

    def __init__(self, weights: Weights, model: PathName | None) -> None:
        self._weights, self._is_recorded = weights, not model
        self._whole = whole = filter_net(load_net(model), pb.TEST) if model else weights.stored.record.net
        self._layers = [layer for layer in whole.layer if not is_source(layer) and not _judges(layer)]
        self.results = _results(whole)
        kept, needed = layers_behind(self.results, self._layers)
        sources = [layer for layer in whole.layer if is_source(layer) and needed.intersection(layer.top)]
        if not kept:
            raise error_at(whole, "the net computes nothing from its inputs.")
        if layer := next((layer for layer in kept if layer.type == "Python"), None):
            raise error_at(layer, "ONNX cannot hold a Python layer. Give -model a net that ends before it.")
        shapes = {name: shape for name, shape in self._shapes(sources).items() if name in needed}
        entry = pb.LayerParameter(name="input", type="Input", top=shapes)
        self._definition = pb.NetParameter(name=whole.name, origin=whole.origin, layer=[entry, *kept])
        self._model = Model(self._definition, pb.TEST, shapes)

    @property
    def is_classifier(self) -> bool:
        """Whether it takes one image, and gives one row of scores for its classes, tags or measurements."""
        images, scores = list(self._model.inputs.values()), [self._model.blobs[x] for x in self.results]
        if len(images) != 1 or len(images[0].shape) != 4 or any(set(x.shape[2:]) - {1} for x in scores):
            return False
        if task_of(self._whole):
            return True
        if losses := [layer for layer in self._whole.layer if _is_loss(layer) and _judges(layer)]:
            return all(layer.type in _CLASS_LOSSES for layer in losses)
        ends_so = self._layers[-1].type in ("Softmax", "Sigmoid", "ArgMax")
        was_trained_so = self._weights.from_pytorch or class_scores(self._weights.stored)
        return len(scores) == 1 and bool(ends_so or was_trained_so or class_scores(self._whole))

    def filled(self) -> Net:
        shapes = {name: x.shape for name, x in self._model.inputs.items()}
        net = Net(self._definition, pb.TEST, shapes, ReferenceBackend(), fill=False)
        fill_completely(net, [self._weights])
        return net

    def _shapes(self, sources: Sequence[pb.LayerParameter]) -> dict[str, Shape]:
        """Those of the sources' tops. The data need not be there if the weights record their images' size."""
        net, recorded = pb.NetParameter(layer=sources, state=self._whole.state), self._weights.stored.record
        image = None
        if self._is_recorded and len(sources) == 1 and recorded.preprocessing.channels:
            with suppress(ResnetError):  # the images have no common size
                image = Preprocessor(recorded.preprocessing).shape
        try:
            shapes = input_shapes(net, image)
        except ResnetError as problem:
            reason = str(problem).partition("\n")[0]
            raise ResnetError(f"{reason}\nGive -model a deploy net, which says its inputs' sizes.") from None
        return {name: x.shape for name, x in Model(net, pb.TEST, shapes).blobs.items()}


def other_net(weights: PathName, model: PathName | None) -> TrainedNet | None:
    """The net, if it is no classifier. Weights with no net are left to Classifier, which may know it."""
    opened = open_weights(weights)
    if not model and not opened.stored.record.HasField("net"):
        return None
    net = TrainedNet(opened, model)
    return None if net.is_classifier else net


def _is_loss(layer: pb.LayerParameter) -> bool:
    return any(layer.loss_weight) or (layer.type in LAYER_TYPES and LAYER_TYPES[layer.type].is_loss)


def _judges(layer: pb.LayerParameter) -> bool:
    """A loss_weight on a layer of one bottom is only a penalty, and the layer stays."""
    return layer.type in ("Accuracy", "Silence") or (_is_loss(layer) and len(layer.bottom) > 1)


def _results(whole: pb.NetParameter) -> list[str]:
    found: dict[str, None] = {}
    for layer in whole.layer:
        if layer.type != "Silence" and _judges(layer):
            found.update(dict.fromkeys(layer.bottom[: 2 if layer.type == "ContrastiveLoss" else 1]))
    unread: dict[str, None] = {}
    for layer in whole.layer:
        unread = {name: None for name in unread if name not in layer.bottom}
        if not is_source(layer) and not _judges(layer):
            unread.update(dict.fromkeys(layer.top))
    return list(found or unread)
