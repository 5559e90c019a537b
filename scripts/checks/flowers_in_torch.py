"""Train the PyTorch twin of flower-resnet18 on DATA, which holds train/ and val/, and print its curve as CSV.

Only the net's layout is ours: PyTorch initialises, shuffles and updates, on a GPU if it has one.
"""

from pathlib import Path

import click
import numpy as np
import torch
from PIL import Image

from resnet_cli.config import filter_net
from resnet_cli.config import schema as pb
from resnet_cli.engine.model import Model
from resnet_cli.presets.generate import generate
from scripts.benchmarks.torch_net import torch_twin

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BATCH = 32

Photos = tuple[torch.Tensor, torch.Tensor]  # bytes of shape (N, H, W, C), and labels


def read(folder: Path) -> Photos:
    classes, files = sorted(folder.iterdir()), sorted(folder.glob("*/*.jpg"))
    images = [Image.open(file).convert("RGB").resize((224, 224), Image.Resampling.BILINEAR) for file in files]
    labels = [classes.index(file.parent) for file in files]
    return torch.tensor(np.stack(images), device=DEVICE), torch.tensor(labels, device=DEVICE)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("-epochs", default=50, show_default=True)
@click.option("-seed", default=1, show_default=True)
def main(data: Path, epochs: int, seed: int) -> None:
    torch.manual_seed(seed)
    deploy = filter_net(generate("flower-resnet18", Path()).deploy, pb.TEST)
    module = torch_twin(Model(deploy, pb.TEST)).to(DEVICE)
    optimizer = torch.optim.SGD(module.parameters(), lr=0.001, momentum=0.9)
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], device=DEVICE)
    train, val = read(data / "train"), read(data / "val")

    def scores(images: torch.Tensor) -> torch.Tensor:
        return module(((images / 255 - mean) / std).permute(0, 3, 1, 2))[0]

    @torch.no_grad()
    def accuracy(images: torch.Tensor, labels: torch.Tensor) -> float:
        predicted = torch.cat([scores(batch).argmax(1) for batch in images.split(BATCH)])
        return float((predicted == labels).float().mean())

    print("epoch,loss,train_accuracy,val_accuracy")
    for epoch in range(1, epochs + 1):
        losses = []
        for batch in torch.randperm(len(train[0]), device=DEVICE).split(BATCH):
            loss = torch.nn.functional.cross_entropy(scores(train[0][batch]), train[1][batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
        print(
            f"{epoch},{torch.stack(losses).mean():.4f},{accuracy(*train):.4f},{accuracy(*val):.4f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
