import numpy as np
import pytest
from PIL import Image

from resnet_cli.config import array_to_blob
from resnet_cli.config import schema as pb
from resnet_cli.data.order import SampleOrder
from resnet_cli.data.transforms.geometry import _random_size
from resnet_cli.errors import ResnetError
from tests.support.data_sets import data_layer, image_layer, lmdb_of, noise, raw_datum, read, save

IMAGE = np.arange(1, 3 * 7 * 8 + 1, dtype=np.uint8).reshape(3, 7, 8)  # every value tells its place


@pytest.fixture(params=[None, 0], ids=["in memory", "streamed"])
def transformed(request, tmp_path):
    source = lmdb_of(tmp_path / "db", [raw_datum(IMAGE)])

    def run(phase=pb.TRAIN, count=600, **transform):
        return read(data_layer(source, transform, cache_mb=request.param), phase, count=count)[0]

    return run


def crops(image, height, width):
    places = [(y, x) for y in range(image.shape[1] - height + 1) for x in range(image.shape[2] - width + 1)]
    return [image[:, y : y + height, x : x + width] for y, x in places]


def with_mirrors(images):
    return images + [image[..., ::-1] for image in images]


def assert_draws_evenly_from(batch, possible):
    matches = np.array([np.isclose(batch, image, atol=1e-5).all(axis=(1, 2, 3)) for image in possible])
    assert matches.any(axis=0).all()
    counts, expected = matches.sum(axis=1), len(batch) / len(possible)
    assert counts.min() > 0 and np.abs(counts - expected).max() < 4 * np.sqrt(expected)


def test_mean_scale_and_std(transformed):
    mean, std = np.array([10, 20, 30]), np.array([2, 4, 8])
    batch = transformed(count=2, mean_value=mean, std_value=std, scale=0.5)
    np.testing.assert_allclose(batch[1], (IMAGE - mean[:, None, None]) * 0.5 / std[:, None, None])


def test_training_crops_and_mirrors_are_uniform(transformed):
    assert_draws_evenly_from(transformed(crop_size=5, mirror=True), with_mirrors(crops(IMAGE, 5, 5)))


def test_alternate_mirror_shows_each_image_both_ways_in_any_two_epochs(tmp_path):
    source = lmdb_of(tmp_path / "db", [raw_datum(IMAGE, label) for label in range(100)])
    layer = data_layer(source, dict(mirror=True, alternate_mirror=True), shuffle=True)
    images, labels = read(layer, pb.TRAIN, position=100, count=300)
    flipped = (images[:, 0, 0, 0] != IMAGE[0, 0, 0]).reshape(3, 100)
    first, second, third = np.take_along_axis(flipped, labels.reshape(3, 100).argsort(), axis=1)
    assert (first != second).all() and (first == third).all() and 30 < first.sum() < 70


def test_a_test_crop_is_central_and_is_not_augmented(transformed):
    batch = transformed(pb.TEST, crop_size=5, mirror=True, pad=2, cutout=3, color_jitter={"contrast": 0.5})
    assert_draws_evenly_from(batch, with_mirrors([IMAGE[:, 1:6, 1:6]]))


def test_the_mean_image_is_cropped_and_mirrored_with_the_sample(transformed, tmp_path):
    mean = noise(1, 3, 7, 8).astype(np.float32)
    (tmp_path / "mean").write_bytes(array_to_blob(mean).SerializeToString())
    batch = transformed(crop_size=6, mirror=True, mean_file=str(tmp_path / "mean"))
    assert_draws_evenly_from(batch, with_mirrors(crops(IMAGE - mean[0], 6, 6)))


@pytest.mark.parametrize(("pad_mode", "numpy_mode"), [("ZERO", "constant"), ("REFLECT", "reflect")])
@pytest.mark.parametrize(("crop_size", "size"), [(0, (7, 8)), (9, (9, 9))])
def test_padding_is_as_if_done_after_normalising(transformed, pad_mode, numpy_mode, crop_size, size):
    batch = transformed(pad=2, pad_mode=pad_mode, crop_size=crop_size, mirror=True, mean_value=[0.5])
    padded = np.pad(IMAGE - 0.5, [(0, 0), (2, 2), (2, 2)], numpy_mode)
    assert_draws_evenly_from(batch, with_mirrors(crops(padded, *size)))


@pytest.mark.parametrize("side", [3, 4])
def test_cutout_zeroes_a_square_around_any_pixel(transformed, side):
    possible = []
    for y, x in np.ndindex(7, 8):
        top, left, image = y - side // 2, x - side // 2, IMAGE - 0.5
        image[:, max(top, 0) : top + side, max(left, 0) : left + side] = 0
        possible.append(image)
    assert_draws_evenly_from(transformed(cutout=side, mean_value=[0.5]), possible)


@pytest.mark.parametrize("name", ["brightness", "contrast", "saturation"])
def test_colour_jitter_blends_with_a_uniform_factor(transformed, name):
    grey = np.tensordot([0.114, 0.587, 0.299], IMAGE, 1)  # the Datums are BGR
    anchor = {"brightness": 0, "contrast": grey.mean(), "saturation": grey}[name]
    batch = transformed(color_jitter={name: 0.4})
    factors = (batch - anchor)[:, 2, -1, -1] / (IMAGE - anchor)[2, -1, -1]
    expected = anchor + factors[:, None, None, None] * (IMAGE - anchor)
    np.testing.assert_allclose(batch, expected.clip(0, 255), atol=1e-2)
    np.testing.assert_allclose(np.quantile(factors, [0, 0.5, 1]), [0.6, 1, 1.4], atol=0.05)


def test_mixup_blends_images_and_names_the_partner(tmp_path):
    images = noise(4, 3, 5, 5)
    source = lmdb_of(tmp_path / "db", [raw_datum(image, label) for label, image in enumerate(images)])
    mixed, labels, partners = read(data_layer(source, {"mixup": 4}, tops=3), pb.TRAIN)
    weights = partners[:, 1, None, None, None]
    assert labels.tolist() == [0, 1, 2, 3] and (partners[:, 0] != labels).all() and 0 < weights.min() < 1
    expected = (1 - weights) * images + weights * images[partners[:, 0].astype(int)]
    np.testing.assert_allclose(mixed, expected, rtol=1e-5)
    unmixed, _, partners = read(data_layer(source, {"mixup": 4}, tops=3), pb.TEST)
    assert (unmixed == images).all() and not partners[:, 1].any()


def test_mixup_weights_follow_the_beta_distribution():
    weights = [SampleOrder(10, seed=1).mixup_weight(position, alpha=0.4) for position in range(1500)]
    assert np.mean(weights) == pytest.approx(0.5, abs=0.03)
    assert np.var(weights) == pytest.approx(1 / (4 * (2 * 0.4 + 1)), rel=0.1)


def test_random_resized_crop_keeps_its_bounds(tmp_path):
    ramps = np.dstack([*np.mgrid[:200, :200], np.zeros((200, 200))]).astype(np.uint8)
    (tmp_path / "list").write_text(f"{save(tmp_path / 'a.png', ramps)} 0")
    transform = {"crop_size": 20, "channel_order": "RGB", "random_resized_crop": {"min_area": 0.25}}
    batch = read(image_layer(tmp_path / "list", transform), pb.TRAIN, count=300)[0]
    heights = (batch[:, 0, 18, 0] - batch[:, 0, 1, 0]) * 20 / 17
    widths = (batch[:, 1, 0, 18] - batch[:, 1, 0, 1]) * 20 / 17
    np.testing.assert_allclose(np.quantile(heights * widths / 200**2, [0, 1]), [0.25, 0.97], atol=0.04)
    np.testing.assert_allclose(np.quantile(widths / heights, [0, 1]), [3 / 4, 4 / 3], atol=0.03)
    assert batch[:, :2, 0, 0].min() < 8 and batch[:, :2, -1, -1].max() > 191


def test_resize_and_centre_crop_are_torchvisions(tmp_path, from_torch):
    image = Image.fromarray(noise(30, 45, 3))

    def cropped():
        from torchvision import transforms

        return transforms.CenterCrop(12)(transforms.Resize(16)(image))

    (tmp_path / "list").write_text(f"{save(tmp_path / 'a.png', image)} 0")
    ours = read(image_layer(tmp_path / "list", {"resize": 16, "crop_size": 12, "channel_order": "RGB"}))[0][0]
    np.testing.assert_array_equal(ours.transpose(1, 2, 0), from_torch(cropped))


def test_random_window_sizes_are_torchvisions(from_torch):
    levels = [0.1, 0.5, 0.9]

    def quantiles():
        import torch
        from torchvision.transforms import RandomResizedCrop

        torch.manual_seed(0)
        image = torch.zeros(3, 60, 90)
        sizes = [RandomResizedCrop.get_params(image, (0.08, 1), (3 / 4, 4 / 3))[2:] for _ in range(2000)]
        return np.quantile(sizes, levels, axis=0)

    ours = [_random_size(60, 90, pb.RandomResizedCrop(), draw) for draw in SampleOrder(1, 0).draws(0, 2000)]
    np.testing.assert_allclose(np.quantile(ours, levels, axis=0), from_torch(quantiles), atol=3)


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        ({"crop_size": 8}, "7x8, too small for crop_size 8"),
        ({"mean_value": [1, 2]}, "mean_value is given 2 times"),
        ({"mean_value": [1], "mean_file": "m"}, "not both"),
        ({"mean_file": "absent"}, "mean_file 'absent' was not found"),
        ({"std_value": [0]}, "above 0"),
        ({"resize": 8}, "needs a crop_size"),
        ({"pad": 1 << 30}, "the limit is"),
        ({"mixup": 0.2}, "third top"),
        ({"color_jitter": {"contrast": -1}}, "contrast is -1"),
    ],
)
def test_bad_fields_are_named(transformed, transform, message):
    with pytest.raises(ResnetError, match=message):
        transformed(**transform)


@pytest.mark.parametrize(
    ("shape", "message"), [((1, 3, 5, 5), "mean_file is 5x5"), ((1, 1, 7, 8), "has shape")]
)
def test_the_mean_image_must_fit_before_the_crop(transformed, tmp_path, shape, message):
    (tmp_path / "mean").write_bytes(array_to_blob(np.zeros(shape)).SerializeToString())
    with pytest.raises(ResnetError, match=message):
        transformed(crop_size=5, mean_file=str(tmp_path / "mean"))
