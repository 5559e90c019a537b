"""Writing one of this folder's templates as an offline page, in which a user's text stays text."""

from functools import partial
from pathlib import Path
from typing import Any

from resnet_cli.errors import ResnetError, require
from resnet_cli.files import make_room, may_replace, own_name, write_atomically
from resnet_cli.reports import charts
from resnet_cli.terminal import printable


class Page:
    """Making one checks that it can be written, before the work that fills it. `kind` ends its title."""

    def __init__(self, template: str, kind: str, out: Path | None, default: Path) -> None:
        jinja = require("jinja2", extra="report")
        is_ours = partial(_has_title, kind)
        self.path, self._kind = out or own_name(default, is_ours), kind
        make_room(self.path, ".html", ".htm")
        if not may_replace(self.path, is_ours):
            raise ResnetError(
                f"{self.path} exists, and is not a page that this command wrote. Give -out another name."
            )
        loader = jinja.FileSystemLoader(Path(__file__).parent)
        environment = jinja.Environment(
            loader=loader, autoescape=True, trim_blocks=True, finalize=_without_controls
        )
        self._template = environment.get_template(template)

    def write(self, **values: Any) -> Path:
        text = self._template.render(kind=self._kind, charts=charts, **values)
        write_atomically(self.path, [text.encode(errors="backslashreplace")])
        return self.path


def _has_title(kind: str, path: Path) -> bool:
    with path.open("rb") as file:
        return f"· {kind}</title>".encode() in file.read(1 << 16)


def _without_controls(value: object) -> object:
    return printable(value) if type(value) is str else value  # markup is a subclass
