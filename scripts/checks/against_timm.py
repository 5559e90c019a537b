"""Compare imported ImageNet weights with PyTorch on real photos. Needs timm and the `pretrained` extra.

python -m scripts.checks.against_timm FOLDER [COUNT]
"""

from pathlib import Path

import click
import numpy as np
import timm
import torch
from PIL import Image
from torchvision import transforms

from resnet_cli.config import schema as pb
from resnet_cli.engine.net import Net
from resnet_cli.prediction.classifier import Classifier
from resnet_cli.prediction.command import image_files

CONFIGS = Path(__file__).parents[2] / "configs"
TOLERANCE = 1e-3


def centre(image: Image.Image) -> Image.Image:
    """Caffe's crop rounds an odd margin down, where torchvision's CenterCrop rounds to even."""
    return transforms.functional.crop(image, (image.height - 224) // 2, (image.width - 224) // 2, 224, 224)


def their_logits(name: str, files: list[str]) -> np.ndarray:
    model = timm.create_model(name, pretrained=True).eval()
    normalise = transforms.Normalize(model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
    steps = [transforms.Resize(256), centre, transforms.ToTensor(), normalise]
    images = [transforms.Compose(steps)(Image.open(file).convert("RGB")) for file in files]
    with torch.no_grad():
        return model(torch.stack(images)).numpy()


def our_logits(name: str, files: list[str]) -> np.ndarray:
    classifier = Classifier(f"hf://timm/{name}", CONFIGS / name.partition(".")[0] / "deploy.cfg")
    images = classifier.preprocessor(files)
    layers = pb.NetParameter(layer=classifier.definition.layer[:-1])  # all but the Softmax
    net = Net(layers, pb.TEST, {"data": images.shape}, share=classifier.net)
    net.inputs["data"][...] = images
    return net.forward()["fc"]


@click.command()
@click.argument("folder")
@click.argument("count", default=16)
def main(folder: str, count: int) -> None:
    files = image_files(folder)
    files = files[:: max(1, len(files) // count)][:count]
    for name in "resnet18.a1_in1k", "resnet50.a1_in1k":
        difference = np.abs(our_logits(name, files) - their_logits(name, files)).max()
        click.echo(f"{name}: the logits of {len(files)} photos differ by at most {difference:.1e}")
        if not difference < TOLERANCE:
            raise click.ClickException(f"that is over {TOLERANCE}")


if __name__ == "__main__":
    main()
