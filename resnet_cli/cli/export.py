"""`resnet export`: a trained classifier as an ONNX model."""

from pathlib import Path
from typing import Any

import click

from resnet_cli.cli import options, trained


@click.command("export", epilog="\b\nExample:\n  resnet export -weights run -out model.onnx")
@trained.classifier
@click.option("-out", type=options.PATH, required=True, metavar="FILE", help="The .onnx file to write.")
@click.option("-raw", is_flag=True, help="Leave out the preprocessing: take 'data', float32 (N, C, h, w).")
def command(out: Path, raw: bool, **flags: Any) -> None:
    """Write a classifier as an ONNX model.

    It takes 'image', RGB or grey bytes of shape (N, H, W, C) and any size, and gives 'probabilities'.
    The class names are in its metadata.
    """
    from resnet_cli.deploy.export import export
    from resnet_cli.training.log import printable

    click.echo(printable(f"Wrote {export(out=out, raw=raw, **flags)}"))
