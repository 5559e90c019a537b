"""`python -m resnet_cli` is the `resnet` command."""

from resnet_cli.cli.main import main

main(prog_name="resnet")
