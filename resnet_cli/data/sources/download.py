"""Fetching the standard data sets from their publishers."""

import shutil
import tarfile
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from resnet_cli.data.sources.text import write_class_names
from resnet_cli.errors import ResnetError
from resnet_cli.system import disk
from resnet_cli.system.shell import quoted


@dataclass(frozen=True)
class Published:
    folder: str
    url: str  # of the folder that holds the files
    files: Mapping[str, str]  # name to checksum
    class_names: tuple[str, ...] = ()  # when the files do not give them


FASHION_CLASSES = (
    "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot",
)  # fmt: skip
PUBLISHED = {
    "cifar10": Published(
        "cifar-10-batches-bin",
        "https://www.cs.toronto.edu/~kriz/",
        {"cifar-10-binary.tar.gz": "md5:c32a1d4ab5d03f1284b67883e8d87530"},
    ),
    "mnist": Published(
        "mnist",
        "https://storage.googleapis.com/cvdf-datasets/mnist/",
        {
            "train-images-idx3-ubyte.gz": "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "train-labels-idx1-ubyte.gz": "md5:d53e105ee54ea40749a09fcbcd1e9432",
            "t10k-images-idx3-ubyte.gz": "md5:9fb629c4189551a2d022fa330f9573f3",
            "t10k-labels-idx1-ubyte.gz": "md5:ec29112dd5afa0611ce80d1b7f02629c",
        },
    ),
    "fashion-mnist": Published(
        "fashion-mnist",
        "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
        {
            "train-images-idx3-ubyte.gz": "md5:8d4fb7e6c68d591d4c3dfef9ec88bf0d",
            "train-labels-idx1-ubyte.gz": "md5:25c81989df183df01b3e8a0aad5dffbe",
            "t10k-images-idx3-ubyte.gz": "md5:bef4ecab320f06d8554ea6380940ec79",
            "t10k-labels-idx1-ubyte.gz": "md5:bb300cfdad3c16e7a12a480ee83cd310",
        },
        FASHION_CLASSES,
    ),
    "flowers": Published(
        "flowers",
        "https://storage.googleapis.com/download.tensorflow.org/example_images/",
        {"flower_photos.tgz": "sha256:4c54ace7911aaffe13a365c34f650e71dd5bf1be0a58b464e5a7183e3e595d9c"},
    ),
}


def download_hint(missing: str) -> str:
    """The command that fetches a standard set, if the path `missing` is named after one."""
    path = Path(missing)
    for folder in (path, path.parent):
        for name, published in PUBLISHED.items():
            if folder.name == published.folder and not folder.exists():
                out = "" if folder.parent == Path("data") else f" -out {quoted(folder.parent)}"
                return f"\nGet it with: resnet data download {name}{out}"
    return ""


def download(
    published: Published, parent: Path, mirror: str | None = None, by_hand: Path | None = None
) -> Path:
    """Fetch a set into its folder in `parent`. The folder appears only when it is complete.

    `by_hand` is the published archive, or a folder with the published files, which are then not fetched.
    """
    target = parent / published.folder
    if target.is_dir() and any(target.iterdir()):
        return target
    parent.mkdir(parents=True, exist_ok=True)
    fetched = parent / f".{published.folder}-download"  # it outlasts a failure, for the next attempt
    files = _given_files(published, by_hand) if by_hand else _fetched_files(published, fetched, mirror)
    with tempfile.TemporaryDirectory(prefix=".unpacking-", dir=parent) as scratch:
        (folder := Path(scratch, published.folder)).mkdir()
        for name, file in files.items():
            if name.endswith((".tar.gz", ".tgz")):
                _unpack(file, folder)
            else:
                shutil.copyfile(file, folder / name)
        if published.class_names:
            write_class_names(folder, published.class_names)
        if target.is_dir():
            target.rmdir()
        disk.rename(folder, target)
    shutil.rmtree(fetched, ignore_errors=True)
    return target


def _given_files(published: Published, path: Path) -> dict[str, Path]:
    from resnet_cli.data.sources.fetching import has_checksum

    folder = path if path.is_dir() else path.parent
    is_the_archive = len(published.files) == 1 and not path.is_dir()  # a browser may have renamed it
    files = {name: path if is_the_archive else folder / name for name in published.files}
    for name, file in files.items():
        if not file.is_file():
            raise ResnetError(f"{file} was not found. Get it from {published.url}{name}")
        if not has_checksum(file, published.files[name]):
            raise ResnetError(f"{file} does not have the checksum of {published.url}{name}. Is it cut short?")
    return files


def _fetched_files(published: Published, folder: Path, mirror: str | None) -> dict[str, Path]:
    from resnet_cli.data.sources.fetching import fetch

    folder.mkdir(exist_ok=True)
    try:
        for name, checksum in published.files.items():
            fetch(f"{(mirror or published.url).rstrip('/')}/{name}", folder / name, checksum)
    except ResnetError as problem:
        if not any(folder.iterdir()):
            folder.rmdir()
        raise ResnetError(
            f"{problem}\nRun the command again to go on from here, give another -mirror, "
            "or fetch it by hand and give it to -from."
        ) from None
    return {name: folder / name for name in published.files}


def _unpack(archive: Path, folder: Path) -> None:
    """Write the plain files below the archive's top folder."""
    with tarfile.open(archive) as content:
        for member in content:
            parts = PurePosixPath(member.name).parts[1:]
            if member.isfile() and parts and ".." not in parts and (file := content.extractfile(member)):
                path = folder.joinpath(*parts)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(file.read())
