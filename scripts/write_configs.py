"""Write every preset, with its default options, into ./configs. Run it as `make configs`."""

from pathlib import Path

import resnet_cli
from resnet_cli.presets.catalog import PRESETS
from resnet_cli.presets.generate import generate

PACKAGE = Path(resnet_cli.__file__).parent.as_posix().encode()

for name in PRESETS:
    run = generate(name, Path("configs", name))
    run.folder.mkdir(parents=True, exist_ok=True)
    for file, content in run.files.items():
        # The demo's images lie in the package; a committed file finds them from its own folder.
        (run.folder / file).write_bytes(content.replace(PACKAGE, b"../../resnet_cli"))
