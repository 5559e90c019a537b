"""Where a command's one result file goes."""

from pathlib import Path

from resnet_cli.errors import ResnetError


def make_room(path: Path, *suffixes: str) -> None:
    """Create the folder of `path`. Only an earlier result, with one of `suffixes`, may be replaced."""
    if path.is_dir() or (path.exists() and path.suffix.lower() not in suffixes):
        raise ResnetError(f"{path} exists and is no {suffixes[0]} file. Give -out another name.")
    path.parent.mkdir(parents=True, exist_ok=True)
