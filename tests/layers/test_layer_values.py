"""Results that the comparison with Caffe cannot show: our additions, randomness, ties and edge cases."""

import numpy as np
import pytest

from resnet_cli.config import schema as pb
from tests.support.small_nets import as_parameter, build, gradient, layer, normal

SCORES, LABELS, PARTNERS = normal(6, 4), np.array([0, 3, 1, 1, 2, 3]), np.array([1, 1, 0, 2, 2, 0])
WEIGHTS = np.array([0.5, 2, 0.125, 1])


def softmax_loss(fields, **values):
    text = as_parameter("x", "h") + layer(
        "SoftmaxWithLoss", f"loss_param {{ {fields} }}", " ".join(["h", *values])
    )
    net = build(text, x=SCORES, **values)
    net.forward_backward()
    return float(net.loss), gradient(net, "h")


def test_smoothing_class_weights_and_mixup_follow_their_definition():
    shares = np.linspace(0, 0.5, 6)
    hard = np.eye(4)[LABELS] * (1 - shares[:, None]) + np.eye(4)[PARTNERS] * shares[:, None]
    targets = (0.75 * hard + 0.25 / 4) * WEIGHTS / (hard * WEIGHTS).sum()
    probabilities = np.exp(SCORES) / np.exp(SCORES).sum(1, keepdims=True)
    fields = f"label_smoothing: 0.25 class_weight: {WEIGHTS.tolist()}"
    loss, slopes = softmax_loss(fields, label=LABELS, mix=np.stack([PARTNERS, shares], 1))
    assert loss == pytest.approx(-(targets * np.log(probabilities)).sum())
    np.testing.assert_allclose(slopes, probabilities * targets.sum(1, keepdims=True) - targets)


@pytest.mark.parametrize("smoothing", [0, 0.25])
@pytest.mark.parametrize("weights", [[], WEIGHTS.tolist()], ids=["even", "weighted"])
def test_smoothing_and_class_weights_are_pytorchs(smoothing, weights, from_torch):
    def loss_and_gradient():
        import torch

        scores, labels = torch.tensor(SCORES, requires_grad=True), torch.tensor(LABELS)
        class_weights = torch.tensor(WEIGHTS) if weights else None
        loss = torch.nn.functional.cross_entropy(
            scores, labels, class_weights, ignore_index=3, label_smoothing=smoothing
        )
        loss.backward()
        return loss, scores.grad

    expected_loss, expected_slopes = from_torch(loss_and_gradient)
    loss, slopes = softmax_loss(
        f"label_smoothing: {smoothing} class_weight: {weights} ignore_label: 3", label=LABELS
    )
    assert loss == pytest.approx(expected_loss)
    np.testing.assert_allclose(slopes, expected_slopes, atol=1e-12)


def test_a_label_that_is_no_class_makes_the_loss_nan_unless_it_is_ignored():
    assert np.isnan(softmax_loss("", label=[0, 1, 2, 3, 4, 0])[0])
    loss, slopes = softmax_loss("ignore_label: 255", label=[255] * 6)
    assert loss == 0 and not slopes.any()


def test_gelu_weighs_each_value_by_the_normal_distribution():
    x, share_below = np.array([-3, -1, 0, 0.5, 2]), [0.001349898, 0.158655254, 0.5, 0.691462461, 0.977249868]
    np.testing.assert_allclose(build(layer("GELU"), x=x).forward()["y"], x * share_below, rtol=1e-7)


def test_one_sample_costs_at_most_what_caffe_charges():
    net = build(layer("SoftmaxWithLoss", "", "x label", "loss p"), x=[[1000, 0]], label=[1])
    outputs = net.forward()
    assert outputs["loss"] == pytest.approx(87.3365, abs=1e-4)
    np.testing.assert_allclose(outputs["p"], [[1, 0]])


def test_a_loss_needs_no_top():
    net = build(layer("EuclideanLoss", "", "x target", "", name="loss"), x=[[3, 4]], target=[[0, 0]])
    assert net.forward() == {} and net.loss == 12.5


@pytest.mark.parametrize(
    ("scores", "label", "fields", "expected"),
    [
        ([1, 1, 1], 2, "", 1),
        ([1, 1, 1], 1, "", 0),
        ([1, 1, 1], 1, "top_k: 2", 1),
        ([0, np.nan, 1], 1, "top_k: 2", 0),
        ([0, 1, 2], 7, "top_k: 3", 0),
        ([0, 1, 2], 2, "ignore_label: 2", 0),
    ],
)
def test_accuracy_on_ties_nan_and_ignored_labels(scores, label, fields, expected):
    net = build(layer("Accuracy", f"accuracy_param {{ {fields} }}", "x label"), x=[scores], label=[label])
    assert net.forward()["y"] == expected


def test_threshold_is_strict():
    net = build(layer("Threshold", "threshold_param { threshold: 0.5 }"), x=[[0, 0.5, 0.75]])
    assert net.forward()["y"].tolist() == [[0, 0, 1]]


def dropout_masks(keys, seed=0):
    text = "".join(layer("Dropout", "dropout_param { dropout_ratio: 0.25 }", top=top) for top in "ab")
    net = build(text, seed=seed, x=np.ones((16, 64, 8, 8)))
    return [output.copy() for key in keys for output in net.forward(key).values()]


def test_dropout_keeps_the_mean_and_draws_independent_masks():
    masks = dropout_masks(keys=[0, 1]) + dropout_masks(keys=[0], seed=1)
    assert set(np.unique(masks[0])) == {0, 4 / 3}
    np.testing.assert_allclose([mask.mean() for mask in masks], 1, atol=0.01)
    masks += [np.roll(masks[0], 1, axis) for axis in range(4)]
    correlations = np.corrcoef([mask.ravel() for mask in masks])
    np.testing.assert_allclose(correlations, np.eye(len(masks)), atol=0.016)  # four standard errors


def test_dropout_is_a_function_of_the_key_and_off_in_tests():
    np.testing.assert_array_equal(dropout_masks(keys=[3, 9])[2:], dropout_masks(keys=[9]))
    np.testing.assert_array_equal(build(layer("Dropout"), pb.TEST, x=SCORES).forward()["y"], SCORES)


def test_dummy_data_redraws_only_its_random_tops():
    fields = """dummy_data_param { num: 4 channels: 5 height: 6 width: 7
        data_filler { type: "gaussian" } data_filler { value: 3 } }"""
    net = build(layer("DummyData", fields, "", "noise three"))
    first = net.forward(0)["noise"].copy()
    assert first.shape == (4, 5, 6, 7) and first.std() == pytest.approx(1, abs=0.1)
    assert (net.forward(1)["noise"] != first).all() and (net.outputs["three"] == 3).all()


def test_batch_norm_of_one_axis_and_of_one_sample():
    np.testing.assert_allclose(build(layer("BatchNorm"), x=[1, 3]).forward()["y"], [-1, 1], atol=1e-5)
    net = build(layer("BatchNorm"), x=[[5, 7]])
    net.forward()
    assert [blob.tolist() for blob in net.params["y"]] == [[5, 7], [0, 0], [1]]


def filled(filler, kernel=3):
    fields = f"num_output: 100 kernel_size: {kernel} weight_filler {{ {filler} }}"
    bias = 'bias_filler { type: "fan_in_uniform" }'
    net = build(layer("Convolution", f"convolution_param {{ {fields} {bias} }}"), x=np.zeros((1, 40, 4, 4)))
    return net.params["y"]


@pytest.mark.parametrize(
    ("filler", "mean", "variance", "bound"),
    [
        ("value: 2", 2, 0, 2),
        ('type: "uniform"', 0.5, 1 / 12, 1),
        ('type: "uniform" min: -3 max: 1', -1, 16 / 12, 3),
        ('type: "gaussian" mean: 1 std: 2', 1, 4, None),
        ('type: "gaussian" sparse: 25', 0, 0.25, None),
        ('type: "xavier"', 0, 1 / 360, (3 / 360) ** 0.5),
        ('type: "xavier" variance_norm: AVERAGE std: 9', 0, 1 / 630, (3 / 630) ** 0.5),
        ('type: "msra"', 0, 2 / 360, None),
        ('type: "msra" variance_norm: FAN_OUT', 0, 2 / 900, None),
        ('type: "fan_in_uniform"', 0, 1 / 1080, 360**-0.5),
        ('type: "positive_unitball"', 1 / 360, 1 / 360**2 / 3, None),
    ],
)
def test_fillers_have_their_distributions(filler, mean, variance, bound):
    weights, bias = filled(filler)
    assert weights.mean() == pytest.approx(mean, abs=0.02 * variance**0.5)
    assert weights.var() == pytest.approx(variance, rel=0.06)
    assert bound is None or np.abs(weights).max() == pytest.approx(bound, rel=0.001)
    assert np.abs(bias).max() == pytest.approx(360**-0.5, rel=0.1)


@pytest.mark.parametrize(("kernel", "ramp"), [(4, [0.25, 0.75, 0.75, 0.25]), (3, [0.25, 0.75, 0.75])])
def test_the_bilinear_filler_is_caffes(kernel, ramp):
    np.testing.assert_allclose(filled('type: "bilinear"', kernel)[0][7, 9], np.outer(ramp, ramp))


def test_the_identity_filler_passes_the_first_channels_through():
    x, fields = normal(2, 3, 5, 5), 'num_output: 5 kernel_size: 3 pad: 1 weight_filler { type: "identity" }'
    y = build(layer("Convolution", f"convolution_param {{ {fields} }}"), x=x).forward()["y"]
    np.testing.assert_allclose(y[:, :3], x)
    assert y[:, 3:].all()


def test_convolution_takes_several_bottoms_and_more_leading_axes():
    x = normal(2, 3, 4, 5, 5)
    fields = 'num_output: 2 kernel_size: 1 axis: 2 weight_filler { type: "msra" }'
    net = build(layer("Convolution", f"convolution_param {{ {fields} }}", "a b", "p q", name="c"), a=x, b=-x)
    expected = np.einsum("ntchw,kc->ntkhw", x, net.params["c"][0][:, :, 0, 0])
    np.testing.assert_allclose(list(net.forward().values()), [expected, -expected])
