"""`resnet export`: a trained classifier as an ONNX model, or as weights for timm."""

from pathlib import Path
from typing import Any

import click

from resnet_cli.cli import options
from resnet_cli.cli.classifier_options import classifier_options
from resnet_cli.cli.output import say


@click.command("export", epilog="\b\nExample:\n  resnet export run -out model.onnx")
@click.argument("run", type=click.Path(readable=False), required=False)
@classifier_options
@click.option("-out", type=options.PATH, required=True, metavar="FILE", help="An .onnx or .safetensors file.")
@click.option("-raw", is_flag=True, help="Leave out the preprocessing, and take float32 inputs. For any net.")
def command(run: str | None, out: Path, raw: bool, **flags: Any) -> None:
    """Write a classifier for ONNX or for PyTorch.

    An ONNX model takes 'image', RGB or grey bytes of shape (N, H, W, C) and any size, and gives
    'probabilities'. The class names are in its metadata. With -raw, a net that is no classifier keeps its
    own inputs and results.

    A .safetensors file has the weights, under timm's names.
    """
    if bool(run) == bool(flags["weights"]):
        raise click.UsageError("Give either RUN or -weights FILE.")
    flags["weights"] = run or flags["weights"]
    from resnet_cli.exports.command import export
    from resnet_cli.runs.pretrained import is_pretrained
    from resnet_cli.runs.timm_config import find_config

    say(f"Wrote {export(out=out, raw=raw, **flags)}")
    if is_pretrained(str(out)) and (config := find_config(str(out))):
        arguments = f"{config.architecture!r}, num_classes={config.classes}, checkpoint_path={str(out)!r}"
        say(f"Load it with: timm.create_model({arguments})")
