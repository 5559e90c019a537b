"""Small seeded nets and solvers that use every layer type and nearly every field.

Caffe 1.0 lacks the layers of master and of forks, so it gets their definitions in layers that it has.
"""

import math
import random
from typing import Any

import numpy as np

from resnet_cli.config import filter_net
from resnet_cli.config import schema as pb
from resnet_cli.config.netspec import fill
from resnet_cli.engine.model import Model

BATCHES = 3  # the samples of each input; a run of a few steps wraps around them
Shape = tuple[int, ...]


class Draft:
    """A net being drawn. `samples` has the values of each top of its Input layers."""

    def __init__(self, seed: int) -> None:
        self.rng, self.values = random.Random(seed), np.random.RandomState(seed)
        self.ours, self.stock = pb.NetParameter(name="random"), pb.NetParameter(name="random")
        self.samples: dict[str, np.ndarray] = {}
        self.batch = self.rng.randint(2, 4)
        self.overwritable = ""  # a top whose values Caffe needs neither for a gradient nor for another layer
        self.last_map = ""  # what the heads read
        self.accumulates = True  # false if Caffe would keep only the last of iter_size gradients

    def pick(self, *choices: Any) -> Any:
        return self.rng.choice(choices)

    def some(self, **choices: Any) -> dict[str, Any]:
        """About half of the fields; a tuple is a choice of values."""
        chosen = {name: options for name, options in choices.items() if self.rng.random() < 0.5}
        return {name: self.pick(*v) if isinstance(v, tuple) else v for name, v in chosen.items()}

    def shape(self, blob: str) -> Shape:
        return Model(filter_net(self.ours, pb.TRAIN), pb.TRAIN).blobs[blob].shape

    def add(self, kind: str, *bottoms: str, tops: int = 1, only: str = "", **fields: Any) -> Any:
        """Append a layer to both nets, or `only` to the named one. Returns its top, or its several tops."""
        name = f"{kind.lower()}{len(self.ours.layer)}_{len(self.stock.layer)}"
        fields = {
            "name": name,
            "top": [name] if tops == 1 else [f"{name}_{i}" for i in range(tops)],
            **fields,
        }
        layer = fill(pb.LayerParameter(), type=kind, bottom=bottoms, **fields)
        for net in [getattr(self, only)] if only else [self.ours, self.stock]:
            net.layer.append(layer)
        safe = kind in ("Convolution", "Deconvolution", "BatchNorm", "Scale", "Bias") and not only
        self.overwritable = layer.top[0] if safe else ""
        return layer.top[0] if tops == 1 else list(layer.top)

    def apply(self, kind: str, x: str, **fields: Any) -> str:
        """A layer of one bottom, at times in place."""
        return self.add(kind, x, **(self.some(top=x) if x == self.overwritable else {}), **fields)

    def feed(self, shape: Shape, classes: int = 0) -> str:
        """An input of `shape`: normal values, or whole numbers below `classes`. Data always has four axes."""
        full = (BATCHES * self.batch, *shape[1:], 1, 1, 1)[:4]
        top = self.add("Input", input_param=dict(shape=dict(dim=[self.batch, *full[1:]])))
        values = self.values.randint(classes, size=full) if classes else self.values.randn(*full)
        self.samples[top] = values.astype(np.float32)
        return top if len(shape) == 4 else self.reshape(top, shape)

    def mults(self, count: int) -> list[dict[str, Any]]:
        return [
            self.some(lr_mult=(0, 0.5, 1, 2), decay_mult=(0, 2)) for _ in range(self.rng.randint(0, count))
        ]

    def reshape(self, x: str, shape: Shape) -> str:
        return self.add("Reshape", x, reshape_param=dict(shape=dict(dim=list(shape))))

    def conv(self, x: str, outputs: int, kernel: int = 1, **fields: Any) -> str:
        settings = dict(num_output=outputs, kernel_size=kernel, pad=kernel // 2)
        return self.add("Convolution", x, convolution_param=settings, **fields)

    def dense(self, x: str, outputs: int) -> str:
        settings = dict(num_output=outputs, **self.some(transpose=True, bias_term=False))
        return self.add("InnerProduct", x, inner_product_param=settings, param=self.mults(1))

    def window(self, x: str, dilation: int = 1) -> dict[str, int]:
        """A kernel that fits `x`, with a stride no longer and a pad shorter than itself."""
        fields = {}
        for axis, size in zip("hw", self.shape(x)[2:], strict=True):
            kernel = self.rng.randint(1, min(4, (size - 1) // dilation + 1))
            fields[f"kernel_{axis}"], fields[f"pad_{axis}"] = kernel, self.rng.randint(0, kernel - 1)
            fields[f"stride_{axis}"] = min(self.pick(1, 1, 2, 3), kernel)
        return fields


def _grouped(d: Draft, x: str) -> dict[str, Any]:
    groups = d.pick(*(g for g in (1, 1, 2, 3) if d.shape(x)[1] % g == 0))
    return dict(group=groups, num_output=groups * d.rng.randint(1, 4), **d.some(bias_term=False))


def convolution(d: Draft, x: str) -> str:
    dilation = d.pick(1, 1, 2)
    settings = dict(dilation=dilation, **_grouped(d, x), **d.window(x, dilation))
    return d.add("Convolution", x, convolution_param=settings, param=d.mults(1))


def deconvolution(d: Draft, x: str) -> str:
    kernel = [d.rng.randint(1, 3), d.rng.randint(1, 3)]
    stride = d.pick(1, 2) if max(d.shape(x)[2:]) < 7 else 1
    settings = dict(kernel_size=kernel, stride=stride, **d.some(dilation=2, pad=(min(kernel) - 1) // 2))
    return d.add("Deconvolution", x, convolution_param=settings | _grouped(d, x), param=d.mults(1))


def pooling(d: Draft, x: str) -> str:
    settings = dict(pool=d.pick("MAX", "AVE"), **d.window(x))
    if d.rng.random() < 0.7:
        return d.add("Pooling", x, pooling_param=settings)
    y = d.add(
        "Pooling",
        x,
        pooling_param=settings | d.pick({"ceil_mode": False}, {"round_mode": "FLOOR"}),
        only="ours",
    )
    size = d.add("DummyData", dummy_data_param=dict(shape=dict(dim=list(d.shape(y)))), only="stock")
    return d.add("Crop", d.add("Pooling", x, pooling_param=settings, only="stock"), size, top=y, only="stock")


def normalization(d: Draft, x: str) -> str:
    few = math.prod(d.shape(x)) // d.shape(x)[1] < 8  # statistics of a few values magnify rounding
    settings = d.some(use_global_stats=(True, False), moving_average_fraction=0.9, eps=1e-3)
    y = d.apply("BatchNorm", x, batch_norm_param=settings | (dict(use_global_stats=True) if few else {}))
    return d.apply("Scale", y, scale_param=d.some(bias_term=True), param=d.mults(1))


def response(d: Draft, x: str) -> str:
    settings = d.some(local_size=(1, 3), alpha=0.3, beta=0.5, k=2, norm_region="WITHIN_CHANNEL")
    return d.add("LRN", x, lrn_param=settings)


def activation(d: Draft, x: str) -> str:
    kind = d.pick("ReLU", "PReLU", "ELU", "Sigmoid", "TanH", "AbsVal", "BNLL", "Softmax", "Dropout")
    fields = {
        "ReLU": dict(relu_param=d.some(negative_slope=0.2)),
        "PReLU": dict(prelu_param=d.some(channel_shared=True), param=d.mults(1)),
        "ELU": dict(elu_param=d.some(alpha=0.5)),
        "Softmax": dict(softmax_param=d.some(axis=(2, -1))),
        "Dropout": dict(phase="TEST"),  # the two programs would draw different masks
    }.get(kind, {})
    return (d.apply if kind in ("ReLU", "PReLU", "Sigmoid", "TanH", "Dropout") else d.add)(kind, x, **fields)


def power(d: Draft, x: str) -> str:
    positive = d.add("Sigmoid", x)
    inner = dict(shift=d.pick(0.5, 1), **d.some(scale=(0.5, 2)))
    kind, field = d.pick(
        ("Power", d.some(power=(0, 2, 3, 0.5, -1.5))), *((k, d.some(base=2)) for k in ("Exp", "Log"))
    )
    y = d.add(kind, positive, **{f"{kind.lower()}_param": inner | field})
    return d.add("Power", y, power_param=dict(scale=0.2))


def swish(d: Draft, x: str) -> str:
    beta = d.pick(1, 0.5)
    gate = d.add("Sigmoid", d.add("Power", x, power_param=dict(scale=beta), only="stock"), only="stock")
    y = d.add("Eltwise", x, gate, eltwise_param=dict(operation="PROD"), only="stock")
    return d.add("Swish", x, top=y, swish_param=dict(beta=beta), only="ours")


def clip(d: Draft, x: str) -> str:
    """clip(x) = low + relu(x - low) - relu(x - high)."""
    low, high = -0.375, 0.625
    shifted = [d.add("Power", x, power_param=dict(shift=-bound), only="stock") for bound in (low, high)]
    ramps = [d.add("ReLU", each, only="stock") for each in shifted]
    between = d.add("Eltwise", *ramps, eltwise_param=dict(coeff=[1, -1]), only="stock")
    y = d.add("Power", between, power_param=dict(shift=low), only="stock")
    return d.add("Clip", x, top=y, clip_param=dict(min=low, max=high), only="ours")


def residual(d: Draft, x: str) -> str:
    channels = d.shape(x)[1]
    branches = [activation(d, normalization(d, d.conv(x, channels, 3)))]
    branches += [d.conv(x, channels)] if d.pick(True, False) else []
    coeff = [d.pick(1, -1, 0.5) for _ in range(len(branches) + 1)]
    return d.add(
        "Eltwise",
        x,
        *branches,
        eltwise_param=d.pick({}, dict(coeff=coeff), dict(operation="MAX"), dict(operation="PROD")),
    )


def broadcast(d: Draft, x: str) -> str:
    """Scale or Bias over any run of axes, from a parameter or from a second bottom."""
    kind, axis, shape = d.pick("Scale", "Bias"), d.rng.randint(0, 3), d.shape(x)
    count, group = d.rng.randint(0, 4 - axis), f"{kind.lower()}_param"
    settings = dict(axis=d.pick(axis, axis - 4), **(d.some(bias_term=True) if kind == "Scale" else {}))
    if d.pick(True, False):
        count = d.pick(count, -1)
        if kind == "Scale" and math.prod(shape[axis:][: None if count < 0 else count]) == math.prod(shape):
            count = 0  # Caffe does not add up the gradients of a gain as large as its bottom over iter_size
        return d.apply(kind, x, **{group: settings | dict(num_axes=count)})
    part = shape[axis : axis + count]
    row = d.add("InnerProduct", x, inner_product_param=dict(num_output=math.prod(part), axis=0))
    return d.add(kind, x, d.reshape(d.add("TanH", row), part), **{group: settings})


def excitation(d: Draft, x: str) -> str:
    channels = d.shape(x)[1]
    pooled = d.add("Pooling", x, pooling_param=dict(pool=d.pick("AVE", "MAX"), global_pooling=True))
    gain, branch = d.add("Sigmoid", d.conv(pooled, channels)), d.conv(x, channels)
    rows = d.add("Flatten", gain, only="stock")
    y = d.add(
        "Eltwise", d.add("Scale", branch, rows, scale_param=dict(axis=0), only="stock"), x, only="stock"
    )
    return d.add("Axpy", gain, branch, x, top=y, only="ours")


def depthwise(d: Draft, x: str) -> str:
    channels = d.shape(x)[1]
    settings = dict(num_output=channels, **d.window(x))
    y = d.add("ConvolutionDepthwise", x, convolution_param=settings, only="ours")
    return d.add(
        "Convolution", x, name=y, top=y, convolution_param=settings | dict(group=channels), only="stock"
    )


def shuffle(d: Draft, x: str) -> str:
    wide = d.conv(x, 6)
    parts = d.add("Slice", wide, tops=6, only="stock")
    y = d.add("Concat", *(parts[i] for i in (0, 3, 1, 4, 2, 5)), only="stock")
    return d.add("ShuffleChannel", wide, top=y, shuffle_channel_param=dict(group=2), only="ours")


def permute(d: Draft, x: str) -> str:
    """Swaps the channels and the rows."""
    batch, channels, height, width = d.shape(x)
    rows = d.add("Slice", x, tops=height, slice_param=dict(axis=2), only="stock")
    dims = dict(shape=dict(dim=[batch, 1, channels, width]))
    turned = [
        d.add("Reshape", row, reshape_param=dims, only="stock") for row in ([rows] if height == 1 else rows)
    ]
    y = d.add("Concat", *turned, only="stock")
    return d.add("Permute", x, top=y, permute_param=dict(order=[0, 2]), only="ours")


def slices(d: Draft, x: str) -> str:
    axis = d.pick(*(axis for axis, size in enumerate(d.shape(x)) if size > 1))
    point = d.rng.randint(1, d.shape(x)[axis] - 1)
    first, second = d.add("Slice", x, tops=2, slice_param=dict(axis=axis, slice_point=point))
    return d.add(
        "Concat",
        d.add("TanH", second),
        first,
        concat_param=d.pick(dict(axis=axis - 4), dict(concat_dim=axis)),
    )


def reshapes(d: Draft, x: str) -> str:
    if d.ours.layer[-1].type == "Reshape":  # Caffe loses the gradient between a Reshape and a Flatten
        x = d.add("Power", x)
    flat = d.add("Flatten", x, flatten_param=d.some(axis=2, end_axis=-2))
    if d.pick(True, False):
        flat = d.add("InnerProduct", flat, inner_product_param=dict(num_output=6, axis=-1))
    rows = d.add("Reshape", flat, reshape_param=dict(shape=dict(dim=-1), axis=1))
    height = d.pick(*(size for size in range(1, 7) if d.shape(rows)[1] % size == 0))
    width = d.pick(*(size for size in range(1, 7) if d.shape(rows)[1] // height % size == 0))
    return d.conv(d.reshape(rows, (0, -1, height, width)), 3)


def sharing(d: Draft, x: str) -> str:
    """Two branches with the same weights, of which one may pass no gradient down."""
    shared = [dict(name=f"w{len(d.ours.layer)}", **d.some(lr_mult=2))]
    left, right = d.add("Split", x, tops=2)
    first = d.conv(left, 3, 3, param=shared)
    second = d.conv(d.add("TanH", right), 3, 3, param=shared, **d.some(propagate_down=False))
    return d.add("Concat", first, second)


def recurrence(d: Draft, x: str) -> str:
    """The batch is the time axis, and each channel a stream."""
    kind, (steps, streams) = d.pick("RNN", "LSTM"), d.shape(x)[:2]
    bottoms, states = [x, d.feed((steps, streams), classes=2)], 0
    if d.pick(True, False):
        static = d.add("InnerProduct", x, inner_product_param=dict(num_output=streams * 2, axis=0))
        bottoms.append(d.reshape(static, (streams, 2)))
    if d.pick(True, False):
        states, first = (
            1 + (kind == "LSTM"),
            dict(shape=dict(dim=[1, streams, 4]), data_filler=dict(value=0.3)),
        )
        bottoms += [d.add("DummyData", dummy_data_param=first) for _ in range(states)]
    y = d.add(kind, *bottoms, tops=1 + states, recurrent_param=dict(num_output=4, expose_hidden=states > 0))
    return d.reshape(y[0] if states else y, (0, 0, 2, 2))


def staged(d: Draft, x: str) -> str:
    """Two layers, of which the rules keep one."""
    rule = d.pick(dict(stage="extra"), dict(min_level=1), dict(not_stage="extra", max_level=0))
    y = d.add("TanH", x, include=rule)
    return d.add("ELU", x, top=y, exclude=rule)


def cropping(d: Draft, x: str) -> str:
    """Tiles an axis, and crops the result to the size that it had."""
    axis, tiles, shape = d.rng.randint(0, 3), d.rng.randint(1, 3), d.shape(x)
    wide = d.add("Tile", x, tile_param=dict(axis=d.pick(axis, axis - 4), tiles=tiles))
    first, offsets = d.rng.randint(0, axis), [0] * 4
    offsets[axis] = d.rng.randint(0, (tiles - 1) * shape[axis])
    like = d.add("DummyData", dummy_data_param=dict(shape=dict(dim=list(shape))))
    return d.add("Crop", wide, like, crop_param=dict(axis=first, **d.some(offset=offsets[first:])))


def standardizing(d: Draft, x: str) -> str:
    settings = d.some(across_channels=True, normalize_variance=False)
    if math.prod(d.shape(x)[2:]) < 8:  # statistics of a few values magnify rounding
        settings["normalize_variance"] = False
    noisy = d.add("Eltwise", x, d.feed(d.shape(x)))  # as does a channel that is nearly constant
    return d.add("MVN", noisy, mvn_param=settings)


def pyramid(d: Draft, x: str) -> str:
    sizes = set(d.shape(x)[2:])
    levels = d.rng.randint(1, 1 if 1 in sizes else 2 if sizes & {2, 3, 5} else 3)  # so that pad < kernel
    bins = d.add("SPP", x, spp_param=dict(pyramid_height=levels, pool=d.pick("MAX", "AVE")))
    return d.add("Bias", x, d.dense(bins, d.shape(x)[1]), bias_param=dict(axis=0))


def embedding(d: Draft, x: str) -> str:
    settings = dict(input_dim=5, num_output=d.shape(x)[3], **d.some(bias_term=False))
    rows = d.add("Embed", d.feed(d.shape(x)[:3], classes=5), embed_param=settings, param=d.mults(1))
    return d.add("Eltwise", x, rows)


def reindexing(d: Draft, x: str) -> str:
    return d.add("BatchReindex", x, d.feed((d.batch,), classes=d.batch))


def free_parameter(d: Draft, x: str) -> str:
    d.accumulates = False
    gains = d.add("Parameter", parameter_param=dict(shape=dict(dim=list(d.shape(x)[1:]))), param=d.mults(1))
    return d.add("Bias", x, d.add("TanH", gains))


def max_places(d: Draft, x: str) -> str:
    """The places are added to the maxima, so that a wrong one changes every update."""
    noisy = d.add("Eltwise", x, d.feed(d.shape(x)))  # or rounding would decide among equal values
    maxima, places = d.add("Pooling", noisy, tops=2, pooling_param=d.window(x))
    return d.add("Eltwise", maxima, places, eltwise_param=dict(coeff=[1, 0.03125]))


def _normalization(d: Draft) -> dict[str, Any]:
    return d.some(normalization=("FULL", "VALID", "BATCH_SIZE", "NONE"), normalize=(True, False))


def classification(d: Draft, x: str, weight: dict[str, float]) -> None:
    classes, ignore = d.rng.randint(2, 5), d.some(ignore_label=1)
    scores = d.pick(d.dense, d.conv)(x, classes)
    labels = d.feed((d.batch, 1, *d.shape(scores)[2:]), classes)
    if len(d.shape(scores)) == 4:  # many labels an image: keep the loss small under any normalization
        weight = dict(loss_weight=0.125)
    d.add("SoftmaxWithLoss", scores, labels, loss_param=_normalization(d) | ignore, **weight)
    settings = dict(top_k=d.rng.randint(1, classes), **ignore)
    d.add("Accuracy", scores, labels, tops=d.pick(1, 2), accuracy_param=settings, include=dict(phase="TEST"))
    settings = d.some(top_k=2, axis=1, out_max_val=True)
    if len(d.shape(scores)) == 4:  # pixels can tie, and then rounding would decide among them
        settings["axis"] = 1
    d.add("ArgMax", scores, argmax_param=settings, include=dict(phase="TEST"))


def multilabel(d: Draft, x: str, weight: dict[str, float]) -> None:
    ignore = d.some(ignore_label=2)
    scores, targets = d.dense(x, 3), d.feed((d.batch, 3), classes=2 + len(ignore))
    d.add("SigmoidCrossEntropyLoss", scores, targets, loss_param=_normalization(d) | ignore, **weight)


def regression(d: Draft, x: str, weight: dict[str, float]) -> None:
    d.add(
        "EuclideanLoss",
        d.dense(x, 3),
        d.feed((d.batch, 3)) if d.pick(True, False) else d.dense(x, 3),
        **weight,
    )


def margin(d: Draft, x: str, weight: dict[str, float]) -> None:
    d.add("HingeLoss", d.dense(x, 3), d.feed((d.batch,), 3), hinge_loss_param=d.some(norm="L2"), **weight)


def penalty(d: Draft, x: str, weight: dict[str, float]) -> None:
    settings = d.some(operation=("ASUM", "SUMSQ", "MEAN"), axis=(1, 2, -1), coeff=0.5)
    d.add("Reduction", d.conv(x, 2), reduction_param=settings, loss_weight=0.03125)
    d.add("Silence", d.conv(x, 1), tops=0)


def contrast(d: Draft, x: str, weight: dict[str, float]) -> None:
    pair = [d.add("TanH", d.dense(x, 3)) for _ in range(2)]
    settings = d.some(margin=(2, 3), legacy_version=True)
    d.add("ContrastiveLoss", *pair, d.feed((d.batch,), 2), contrastive_loss_param=settings, **weight)


def infogain(d: Draft, x: str, weight: dict[str, float]) -> None:
    scores = d.pick(d.dense, d.conv)(x, 3)
    labels = d.feed((d.batch, 1, *d.shape(scores)[2:]), 3)
    rows = d.add("Flatten", d.feed((d.batch, 9, 1, 1)))
    first, others = d.add("Slice", rows, tops=2, slice_param=dict(axis=0, slice_point=1))
    d.add("Silence", others, tops=0)
    matrix = d.reshape(d.add("Sigmoid", first), (1, 1, 3, 3))
    if len(d.shape(scores)) == 4:
        weight = dict(loss_weight=0.125)
    settings = d.some(normalization=("FULL", "VALID", "BATCH_SIZE", "NONE"), ignore_label=1)
    d.add("InfogainLoss", scores, labels, matrix, loss_param=settings, **weight)


def likelihood(d: Draft, x: str, weight: dict[str, float]) -> None:
    d.add("MultinomialLogisticLoss", d.add("Softmax", d.dense(x, 4)), d.feed((d.batch,), 4), **weight)


# A block takes a blob of four axes and gives another, with the same batch size. A head adds a loss.
BLOCKS = [
    *(convolution, deconvolution, pooling, normalization, response, activation, power, swish, clip, residual),
    *(broadcast, excitation, depthwise, shuffle, permute, slices, reshapes, sharing, recurrence, staged),
    *(cropping, standardizing, pyramid, embedding, reindexing, free_parameter, max_places),
    *(activation, activation, power),  # again, since these choose among many types
]
HEADS = [classification, multilabel, regression, margin, penalty, contrast, infogain, likelihood]


def random_net(seed: int) -> Draft:
    """Consecutive seeds go through all blocks and heads, so that a few cases use each of them."""
    d = Draft(seed)
    x = d.conv(
        d.feed((d.batch, d.rng.randint(1, 3), d.rng.randint(4, 8), d.rng.randint(4, 8))), d.pick(2, 3, 4), 3
    )
    blocks = [BLOCKS[seed % len(BLOCKS)], *d.rng.choices(BLOCKS, k=d.rng.randint(1, 3))]
    for block in d.rng.sample(blocks, len(blocks)):
        x = block(d, x)
    d.last_map = x
    for head in [HEADS[seed % len(HEADS)], *d.rng.choices(HEADS, k=d.pick(0, 1))]:
        head(d, x, d.some(loss_weight=(0.5, 2)))
    return d


def random_solver(d: Draft, seed: int) -> pb.SolverParameter:
    """`delta` is large, so that the adaptive methods do not blow rounding errors up into whole steps."""
    momentum, delta = dict(momentum=d.pick(0.5, 0.9)), dict(delta=0.01)
    methods = dict(
        SGD=d.some(**momentum),
        Nesterov=momentum,
        Adam=momentum | delta | d.some(momentum2=0.9),
        RMSProp=delta | d.some(rms_decay=0.9),
        AdaGrad=delta,
        AdaDelta=momentum | delta,
    )
    policies = dict(
        fixed={},
        step=dict(gamma=0.5, stepsize=2),
        exp=dict(gamma=0.8),
        inv=dict(gamma=0.3, power=0.75),
        poly=dict(power=d.pick(0.5, 2)),
        sigmoid=dict(gamma=-1, stepsize=2),
        multistep=dict(gamma=0.5, stepvalue=[1, 3]),
    )
    method, policy = list(methods)[seed % len(methods)], list(policies)[seed % len(policies)]
    others = d.some(
        weight_decay=(0.01, 0.1),
        regularization_type="L1",
        iter_size=(2, 3),
        clip_gradients=(0.5, 5),
        average_loss=2,
    )
    if not d.accumulates:
        others.pop("iter_size", None)
    common = dict(
        type=method, lr_policy=policy, base_lr=0.004, max_iter=d.rng.randint(2, 4), solver_mode="CPU"
    )
    return fill(pb.SolverParameter(), **common, **methods[method], **policies[policy], **others)


def random_weights(model: Model, rng: np.random.RandomState, gain: float = 1) -> dict[str, list[np.ndarray]]:
    """Each layer's blobs, sized to keep activations near 1, and with statistics that look trained."""
    drawn = {}
    for layer in model.weighted_layers.values():
        for index, parameter in enumerate(layer.parameters):
            values = np.asarray(rng.standard_normal(parameter.shape))
            if parameter.is_statistic:
                values = (0.2 * values, 1.5 + np.abs(values), 2 + 0 * values)[index]
            elif layer.definition.type == "Scale" and index == 0:
                values = 0.8 + 0.1 * values
            elif values.ndim > 1 and layer.definition.type not in ("Scale", "Bias"):
                fan_in = len(values) if layer.definition.inner_product_param.transpose else values[0].size
                values *= gain / math.sqrt(fan_in)
            else:
                values *= 0.2
            drawn.setdefault(parameter, np.asarray(values, np.float32))
    return {name: [drawn[p] for p in layer.parameters] for name, layer in model.weighted_layers.items()}
