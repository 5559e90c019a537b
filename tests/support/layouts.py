"""Building data sets in miniature from a short description, and running gen-net on them."""

import re
import zlib
from pathlib import Path

from click.testing import CliRunner

from resnet_cli.cli.main import main
from resnet_cli.config import load_net
from resnet_cli.config import schema as pb
from resnet_cli.data.feeds.fields import source_spec
from resnet_cli.data.sources.open import open_source
from tests.support.data_sets import noise, save


def expanded(pattern):
    """As a shell does: a{b,c}{0..1} gives ab0, ab1, ac0 and ac1."""
    if not (match := re.search(r"\{(.*?)\}", pattern)):
        return [pattern]
    first, dots, last = match[1].partition("..")
    choices = range(int(first), int(last) + 1) if dots else match[1].split(",")
    return [x for each in choices for x in expanded(pattern.replace(match[0], str(each), 1))]


def build(*images):
    """In the folder d, write an image for each name in a pattern, and the lines of each file in a dict."""
    for item in images:
        for name, lines in item.items() if isinstance(item, dict) else ():
            Path("d", name).parent.mkdir(parents=True, exist_ok=True)
            text = "".join(f"{line}\n" for pattern in lines for line in expanded(pattern))
            Path("d", name).write_text(text, encoding="utf-8")
        for name in expanded(item) if isinstance(item, str) else ():
            save(Path("d", name), noise(8, 8, 3, seed=zlib.crc32(name.encode())))


def resnet(line, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def gen_net(arguments="d", status=0):
    return resnet(f"gen-net cifar10-lenet -out run -force -data {arguments}", status)


def parts():
    """What the layers that gen-net wrote read: for each phase, the class of each file below d."""
    found, names = [], ()
    for layer, phase in zip(load_net("run/net.cfg").layer, (pb.TRAIN, pb.TEST), strict=False):
        source = open_source(source_spec(layer, phase, names))
        names, classes = source.class_names, dict(enumerate(source.class_names))
        files = [
            source.file_of(index).absolute().relative_to(Path("d").absolute()) for index in range(source.size)
        ]
        assert all(Path("d", file).is_file() for file in files)
        labels = [classes.get(label, label) for label in source.all_labels().tolist()]
        found.append(dict(zip((file.as_posix() for file in files), labels, strict=True)))
    return found
