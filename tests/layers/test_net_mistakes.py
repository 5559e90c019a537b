"""A mistake in a net is refused with its place and its cause; a likely one gets a single warning."""

import contextlib
import re
import time

import numpy as np
import pytest
from google.protobuf.descriptor import FieldDescriptor
from hypothesis import given
from hypothesis import strategies as st

from resnet_cli.backends import ReferenceBackend
from resnet_cli.config import filter_net, load_net
from resnet_cli.config import schema as pb
from resnet_cli.config.text import is_repeated
from resnet_cli.engine import limits
from resnet_cli.engine.model import Model
from resnet_cli.engine.net import Net
from resnet_cli.engine.weights import check_weights
from resnet_cli.errors import ResnetError
from resnet_cli.layer_types.registry import REFUSED
from tests.support.random_nets import random_net
from tests.support.small_nets import build, inputs, layer, normal, parse

INPUTS = inputs(x=(2, 4, 6, 6), small=(2, 4, 3, 3), scores=(2, 5), label=(2,))


def conv(fields, extra="", **blobs):
    return layer("Convolution", f"convolution_param {{ {fields} }} {extra}", **blobs)


def pool(fields):
    return layer("Pooling", f"pooling_param {{ {fields} }}")


def loss(fields, kind="SoftmaxWithLoss", bottom="scores label"):
    return layer(kind, f"loss_param {{ {fields} }}", bottom)


PLAIN = "num_output: 2 kernel_size: 1"
MISTAKES = [
    (layer("Convolutoin"), "Did you mean 'Convolution'?"),
    (layer("relu"), "Did you mean 'ReLU'?"),
    (layer("ReLU", bottom="smal"), "Did you mean 'small'?"),
    (layer("ReLU", bottom="z") + layer("ReLU", top="z"), "move this one down"),
    (layer("ReLU", top="small", name="y"), "has a top 'small' too"),
    (layer("ReLU", bottom="x x"), "at most 1 bottom"),
    (layer("Eltwise"), "at least 2 bottom"),
    (layer("ReLU", top="a b", name="y"), "makes 1 top(s) here, but 2"),
    (layer("ReLU", "loss_weight: [1, 2]"), "one loss_weight for each top"),
    (layer("ReLU", "propagate_down: [true, true]"), "one propagate_down for each bottom"),
    (layer("Eltwise", bottom="x small"), "'x' of shape (2, 4, 6, 6) and 'small' of shape (2, 4, 3, 3)"),
    (layer("Eltwise", "eltwise_param { coeff: 1 }", "x x"), "one coeff for each bottom"),
    (layer("Concat", bottom="x small"), "differ only along axis 1"),
    (layer("Scale", bottom="x scores"), "'scores' of shape (2, 5) do not fit"),
    (layer("Axpy", bottom="small x x"), "one value for each sample and channel"),
    (layer("Slice", top="a b c", name="y"), "no 3 equal parts"),
    (layer("Slice", "slice_param { slice_point: 4 }", top="a b", name="y"), "slice_point must be rising"),
    (layer("Reshape", "reshape_param { shape { dim: [5, -1] } }"), "does not fit the dims [5, -1]"),
    (layer("Softmax", "softmax_param { axis: 4 }"), "axis must be an axis of 'x'"),
    (layer("Permute", "permute_param { order: [0, 0] }"), "order must be different axes"),
    (layer("LRN", "lrn_param { local_size: 4 }"), "local_size must be odd"),
    (layer("Dropout", "dropout_param { dropout_ratio: 1 }"), "dropout_ratio must be at least 0 and below 1"),
    (layer("Log", "log_param { base: 1 }"), "base must be"),
    (layer("LSTM", "recurrent_param { num_output: 2 }", "x label"), "(time steps, streams)"),
    (layer("Accuracy", "accuracy_param { top_k: 6 }", "scores label"), "number of classes (5)"),
    (layer("Data", bottom=""), "the shape of 'y' is not known"),
    (layer("Input", "input_param { shape { dim: 0 } }", ""), "none empty"),
    (conv("kernel_size: 3"), "num_output must be set"),
    (conv("num_output: 2"), "kernel_size must be set"),
    (conv("num_output: 2 kernel_size: 7"), "kernel 7, stride 1, pad 0 leaves no output"),
    (conv("num_output: 2 kernel_size: [1, 1, 1]"), "only 2-D convolution"),
    (conv(PLAIN, bottom="scores"), "only 2-D convolution"),
    (conv(f"{PLAIN} kernel_h: 1"), "either kernel_size, or kernel_h and kernel_w"),
    (conv(f"{PLAIN} group: 3"), "group must be a divisor of the 4 channels"),
    (conv(f"{PLAIN} pad: 100000"), "pad must be at most 1024"),
    (conv(f'{PLAIN} weight_filler {{ type: "xaveir" }}'), "Did you mean 'xavier'?"),
    (conv(f"{PLAIN} bias_term: false", "param {} param {}"), "1 parameter blob(s), but 2 'param' entries"),
    (conv(PLAIN, top="a", name="y") + conv(PLAIN), "weights go by name"),
    (
        conv(PLAIN, 'param { name: "w" }', top="a") + conv(PLAIN, 'param { name: "w" }', bottom="a"),
        "needs shape",
    ),
    (
        conv(PLAIN, 'param { name: "w" lr_mult: 2 }', top="a")
        + conv(PLAIN, 'param { name: "w" lr_mult: 1 }'),
        "lr_mult 1",
    ),
    (pool("kernel_size: 1 stride: 2"), "the last window falls outside"),
    (pool("kernel_size: 7"), "larger than 'x'"),
    (pool("kernel_size: 2 pad: 2"), "pad must be below the kernel size"),
    (pool("global_pooling: true kernel_size: 2"), "global_pooling takes no"),
    (pool("pool: STOCHASTIC kernel_size: 2"), "Use MAX or AVE"),
    (loss("", bottom="x label"), "4 classes need 72 labels"),
    (loss("class_weight: [1, 2]"), "one class_weight for each class (5)"),
    (loss("label_smoothing: 1"), "label_smoothing must be"),
    (loss("", bottom="scores label label"), "mixup needs"),
    (loss("label_smoothing: 0.1", "HingeLoss"), "only in SoftmaxWithLoss"),
    (loss("", "EuclideanLoss"), "the same number of samples and of values"),
    *((layer(kind), f"'{kind}' is not supported. {remedy}") for kind, remedy in REFUSED.items()),
]


@pytest.mark.parametrize(("text", "cause"), MISTAKES, ids=[cause[:40] for _, cause in MISTAKES])
def test_a_mistake_is_named_with_its_layer(text, cause):
    with pytest.raises(ResnetError, match=f"^layer 'y': .*{re.escape(cause)}"):
        Model(parse(INPUTS + text), pb.TRAIN)


def test_the_error_has_the_file_and_the_fields_line(tmp_path):
    path = tmp_path / "net.cfg"
    path.write_text(INPUTS + conv("num_output: 2\nkernel_size: 1\nstride: 0\n"))
    with pytest.raises(ResnetError, match=r"net\.cfg:7: layer 'y': stride must be"):
        Model(load_net(path), pb.TRAIN)


def numeric_fields(message):
    for descriptor, value in message.ListFields():
        if descriptor.message_type:
            for part in value if is_repeated(message, descriptor.name) else [value]:
                yield from numeric_fields(part)
    for descriptor in message.DESCRIPTOR.fields:
        if descriptor.cpp_type <= FieldDescriptor.CPPTYPE_BOOL:
            yield message, descriptor.name


@given(st.integers(0, 999), st.randoms(use_true_random=True))
def test_a_mutated_net_runs_or_is_refused(seed, rng):
    definition = filter_net(random_net(seed).ours, rng.choice([pb.TRAIN, pb.TEST]))
    for _ in range(rng.randint(1, 2)):
        victim, other = rng.choices(definition.layer, k=2)
        message, name = rng.choice(list(numeric_fields(victim)))
        value = rng.choice([0, 1, 2, 3, 5, -1, -2, -9, 2**31 - 1, 0.5, 1e38, np.inf, np.nan])
        if rng.random() < 0.15:
            victim.type = other.type
        elif rng.random() < 0.15 and victim.bottom:
            victim.bottom[-1:] = other.top
        else:
            with contextlib.suppress(TypeError, ValueError):  # the field cannot hold the value
                if rng.random() < 0.7:
                    message.ClearField(name)
                message.MergeFrom(type(message)(**{name: [value] if is_repeated(message, name) else value}))
    backend = ReferenceBackend()
    backend.free_bytes = lambda: 10**8
    with contextlib.suppress(ResnetError), np.errstate(all="ignore"):
        Net(definition, definition.state.phase, backend=backend).forward_backward()


def wide_net(batch, outputs=64):
    text = conv(f"num_output: {outputs} kernel_size: 1") + layer("TanH", "loss_weight: 1", "y", "z")
    return parse(inputs(x=(batch, 3, 32, 32)) + text)


def test_too_large_a_batch_is_refused_at_once_with_one_that_fits(monkeypatch):
    monkeypatch.setattr(limits, "free_host_bytes", lambda: 50_000_000)
    start = time.perf_counter()
    with pytest.raises(ResnetError, match=r"at batch size 1000000000 needs .* 50.0 MB is free") as refusal:
        Net(wide_net(10**9), pb.TRAIN)
    assert time.perf_counter() - start < 2
    fitting = int(re.search(r"A batch size of (\d+) fits", str(refusal.value))[1])
    Net(wide_net(fitting), pb.TRAIN)
    with pytest.raises(ResnetError, match="is free"):
        Net(wide_net(2 * fitting), pb.TRAIN)


def test_parameters_that_no_machine_holds_are_refused():
    with pytest.raises(ResnetError, match="No batch size fits"):
        Net(wide_net(1, outputs=4 * 10**9), pb.TRAIN)


def test_missing_fillers_get_one_warning_unless_weights_were_loaded(caplog):
    net = build(conv(PLAIN, top="a") + conv(PLAIN, top="b"), x=normal(1, 2, 3, 3))
    check_weights(net)
    assert len(caplog.messages) == 1 and "layer 'a' (and 1 more): there is no weight_filler" in caplog.text
    net.store.values[...] = 1
    check_weights(net)
    assert len(caplog.messages) == 1


def test_batch_statistics_in_a_test_net_get_a_warning(caplog):
    text = layer("BatchNorm", "batch_norm_param { use_global_stats: false }")
    build(text, pb.TRAIN, x=normal(4, 2))
    assert not caplog.messages
    build(text, pb.TEST, x=normal(4, 2))
    assert "use_global_stats is false in a test net" in caplog.text


def test_statistics_that_nothing_trains_are_refused():
    x, frozen = normal(4, 2), layer("BatchNorm", "batch_norm_param { use_global_stats: true }")
    for net in (build(layer("BatchNorm"), pb.TEST, x=x), build(frozen, pb.TRAIN, x=x)):
        with pytest.raises(ResnetError, match="layer 'y': it uses stored statistics that were never trained"):
            check_weights(net)
        net.params["y"][2][...] = 1
        check_weights(net)
    check_weights(build(layer("BatchNorm"), pb.TEST, share=build(layer("BatchNorm"), x=x), x=x))


def test_a_test_layer_must_match_the_training_net(caplog):
    training = build(conv(PLAIN), x=normal(1, 2, 3, 3))
    with pytest.raises(
        ResnetError, match=re.escape("[(2, 3, 1, 1), (2,)], but in the training net it has [(2, 2,")
    ):
        build(conv(PLAIN), pb.TEST, share=training, x=normal(1, 3, 3, 3))
    build(conv(PLAIN, name="renamed"), pb.TEST, share=training, x=normal(1, 2, 3, 3))
    assert "layer 'renamed': the training net has no layer of this name" in caplog.text
