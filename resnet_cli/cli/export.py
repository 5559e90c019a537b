"""`resnet export`: a trained classifier as an ONNX model."""

from pathlib import Path
from typing import Any

import click

from resnet_cli.cli import options
from resnet_cli.cli.classifier_options import classifier_options
from resnet_cli.cli.output import say


@click.command("export", epilog="\b\nExample:\n  resnet export -weights run -out model.onnx")
@classifier_options
@click.option("-out", type=options.PATH, required=True, metavar="FILE", help="The .onnx file to write.")
@click.option("-raw", is_flag=True, help="Leave out the preprocessing: take 'data', float32 (N, C, h, w).")
def command(out: Path, raw: bool, **flags: Any) -> None:
    """Write a classifier as an ONNX model.

    It takes 'image', RGB or grey bytes of shape (N, H, W, C) and any size, and gives 'probabilities'.
    The class names are in its metadata.
    """
    from resnet_cli.exports.command import export

    say(f"Wrote {export(out=out, raw=raw, **flags)}")
