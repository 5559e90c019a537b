"""`resnet export`: a trained classifier as an ONNX model, or as weights for timm."""

from pathlib import Path
from typing import Any

import click

from resnet_cli.cli import options
from resnet_cli.cli.classifier_options import classifier_options
from resnet_cli.cli.output import say, say_table

NOTABLE_LOSS = 0.01


@click.command("export", epilog="\b\nExample:\n  resnet export run -out model.onnx")
@click.argument("run", type=click.Path(readable=False), required=False)
@classifier_options
@click.option("-out", type=options.PATH, required=True, metavar="FILE", help="An .onnx or .safetensors file.")
@click.option("-raw", is_flag=True, help="Leave out the preprocessing, and take float32 inputs. For any net.")
@click.option("-int8", is_flag=True, help="Store 8-bit weights, and test the result beside the original.")
@click.option("-data", type=options.PATH, help="For -int8, labelled images to use.  [default: the run's own]")
def command(run: str | None, out: Path, raw: bool, int8: bool, data: Path | None, **flags: Any) -> None:
    """Write a classifier for ONNX or for PyTorch.

    An ONNX model takes 'image', RGB or grey bytes of shape (N, H, W, C) and any size, and gives
    'probabilities'. The class names are in its metadata. With -raw, a net that is no classifier keeps its
    own inputs and results.

    A .safetensors file has the weights, under timm's names.
    """
    if bool(run) == bool(flags["weights"]):
        raise click.UsageError("Give either RUN or -weights FILE.")
    flags["weights"] = run or flags["weights"]
    if data and not int8:
        raise click.UsageError("-data goes with -int8.")
    if int8:
        return _export_int8(out, raw=raw, data=data, **flags)
    from resnet_cli.exports.command import export
    from resnet_cli.runs.pretrained import is_pretrained
    from resnet_cli.runs.timm_config import find_config

    say(f"Wrote {export(out=out, raw=raw, **flags)}")
    if is_pretrained(str(out)) and (config := find_config(str(out))):
        arguments = f"{config.architecture!r}, num_classes={config.classes}, checkpoint_path={str(out)!r}"
        say(f"Load it with: timm.create_model({arguments})")


def _export_int8(out: Path, **flags: Any) -> None:
    from resnet_cli.exports.command import export_int8

    result = export_int8(out=out, **flags)
    shown = "{:.2%}" if result.figure == "accuracy" else "{:.4f}"
    say(f"Wrote {out}, and tested it on {result.samples:,} images:")
    rows = [
        ["", f"test {result.figure}", "bytes"],
        ["original", shown.format(result.original), f"{result.original_bytes:,}"],
        ["int8", shown.format(result.quantized), f"{result.quantized_bytes:,}"],
    ]
    say_table(rows, "<>>")
    if result.original - result.quantized > NOTABLE_LOSS:
        say("It loses over a point in 8 bits. If that matters, export without -int8.")
