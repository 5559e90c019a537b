"""Compare our nets with timm's. Needs timm and the `pretrained` extra.

python -m scripts.checks.against_timm shapes              every architecture's names and shapes
python -m scripts.checks.against_timm steps [NAME ...]    logits and gradients, on random weights
python -m scripts.checks.against_timm photos FOLDER       `predict` and `export`, on pretrained weights
"""

import tempfile
from pathlib import Path

import click
import numpy as np
import timm
import torch
from PIL import Image

from resnet_cli import backends
from resnet_cli.exports.command import export
from resnet_cli.exports.pytorch import to_state_dict
from resnet_cli.prediction.classifier import Classifier
from resnet_cli.prediction.images import image_files
from resnet_cli.presets.backbones import BACKBONES
from tests.support.timm_twins import CLASSES, our_net, our_step, relative_error, their_step
from tests.support.torch_results import seeded_state

TOLERANCE = 1e-4
FAMILIES = [
    "resnet18d",
    "seresnet18",
    "seresnext26d_32x4d",
    "mobilenetv2_100",
    "mobilenetv3_large_100",
    "efficientnet_b0",
    "convnext_atto",
]
PRETRAINED = [
    "resnet18.a1_in1k",
    "mobilenetv3_small_100.lamb_in1k",
    "efficientnet_b0.ra_in1k",
    "convnext_atto.d2_in1k",
]


@click.group(help=__doc__)
def main() -> None:
    pass


def require(holds: bool, name: str) -> None:
    if not holds:
        raise click.ClickException(f"{name} differs from timm's")


@main.command()
def shapes() -> None:
    for name in BACKBONES:
        with torch.device("meta"):
            theirs = timm.create_model(name, num_classes=CLASSES).state_dict()
        ours = to_state_dict(our_net(name, np.zeros((1, 3, 32, 32)), backends.ReferenceBackend()), name)
        require({k: v.shape for k, v in ours.items()} == {k: v.shape for k, v in theirs.items()}, name)
    click.echo(f"All {len(BACKBONES)} architectures have timm's tensors, by name and shape.")


@main.command()
@click.argument("names", nargs=-1)
def steps(names: tuple[str, ...]) -> None:
    """timm runs in float64, and we in both precisions.

    Rounding to float32 can put a value on the other side of ReLU's kink, which moves the gradients of so
    small a batch by up to 1e-2. So those are shown, and only the others must be within the tolerance.
    """
    images = np.random.default_rng(0).normal(size=(4, 3, 64, 64)).astype(np.float32)
    for name in names or FAMILIES:
        model = timm.create_model(name, num_classes=CLASSES)
        state = seeded_state({key: tensor.shape for key, tensor in model.state_dict().items()})
        model.load_state_dict({key: torch.tensor(array) for key, array in state.items()})
        expected, slopes = their_step(model.double(), images.astype(np.float64))
        for backend in backends.ReferenceBackend(np.float64), backends.select():
            logits, gradients = our_step(our_net(name, images, backend), state)
            forward = relative_error(logits, expected)
            backward = relative_error(map(gradients.get, slopes), slopes.values())
            click.echo(f"{name}, {backend.name}: logits differ by {forward:.0e}, gradients by {backward:.0e}")
            require(forward < TOLERANCE and (backward < TOLERANCE or backend.dtype == np.float32), name)


@main.command()
@click.argument("folder")
@click.argument("names", nargs=-1)
def photos(folder: str, names: tuple[str, ...]) -> None:
    """timm reads what we export. Large JPEGs get other pixels, since we decode them at a reduced size."""
    files = image_files(folder)
    files = files[:: max(1, len(files) // 16)][:16]
    for name in names or PRETRAINED:
        classifier, settings = Classifier(f"hf://timm/{name}"), timm.get_pretrained_cfg(name).to_dict()
        with tempfile.TemporaryDirectory() as scratch:
            path = export(f"hf://timm/{name}", Path(scratch, "model.safetensors"))
            model = timm.create_model(name, checkpoint_path=path).eval()
        prepare = timm.data.create_transform(**timm.data.resolve_data_config(settings))
        theirs = np.stack([prepare(Image.open(file).convert("RGB")) for file in files])
        ours = classifier.preprocessor(files)
        same = int((np.abs(ours - theirs).max(axis=(1, 2, 3)) < TOLERANCE).sum())
        with torch.no_grad():
            expected = model(torch.tensor(ours)).softmax(1).numpy()
        error = relative_error(np.concatenate([classifier.probabilities([x], 1) for x in ours]), expected)
        click.echo(
            f"{name}: {same} of {len(files)} photos get timm's pixels; probabilities differ by {error:.0e}"
        )
        require(error < TOLERANCE and same > len(files) / 2, name)


if __name__ == "__main__":
    main()
