"""The error that users are meant to read."""

import importlib
from types import ModuleType


class ResnetError(Exception):
    """Bad input or a failed run. The message names the cause and the remedy; the CLI shows no traceback."""


def require(module: str, extra: str) -> ModuleType:
    """Import a module that only an optional extra installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ResnetError(
            f"This needs {module}, which could not be imported ({error}).\n"
            f"Install the '{extra}' extra from the project's folder: pip install \".[{extra}]\""
        ) from error
