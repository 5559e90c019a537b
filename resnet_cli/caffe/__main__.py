"""Runs a pycaffe script: python -m resnet_cli.caffe SCRIPT [ARGUMENTS...], or -m MODULE for a module."""

import os
import runpy
import sys

from resnet_cli.caffe import install


def main(arguments: list[str]) -> None:
    is_module = arguments[:1] == ["-m"]
    sys.argv = arguments[1:] if is_module else arguments
    if not sys.argv or sys.argv[0].startswith("-"):
        print(__doc__)
        sys.exit(0 if sys.argv in (["-h"], ["--help"]) else 2)
    if is_module:
        install()
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    elif os.path.exists(script := sys.argv[0]):
        sys.path[0] = os.path.dirname(os.path.abspath(script))  # as for `python SCRIPT`
        install()
        runpy.run_path(script, run_name="__main__")
    else:
        sys.exit(f"There is no script {script}.")


if __name__ == "__main__":
    main(sys.argv[1:])
