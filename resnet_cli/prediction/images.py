"""From the images that a user names or holds to a net's inputs."""

import itertools
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from resnet_cli.data.in_memory import images_in
from resnet_cli.data.sources.folders import find_images
from resnet_cli.data.sources.screening import in_parallel_chunks
from resnet_cli.data.sources.source import Indices, chunks
from resnet_cli.data.transforms.preprocessor import AnyImage, HeldImage, Preprocessor
from resnet_cli.errors import ResnetError
from resnet_cli.files import PathName, as_list
from resnet_cli.ops.graph import Array

Places: TypeAlias = PathName | Sequence[PathName]
OneOrMore: TypeAlias = PathName | bytes | Image.Image | np.ndarray[Any, Any]
Images: TypeAlias = OneOrMore | Iterable[OneOrMore]
Skip: TypeAlias = Callable[[ResnetError], None]  # is told of an image that cannot be read
_VALUES_PER_TASK = 1 << 19  # small images are prepared together, since each call has a fixed cost


def gather_images(images: Images) -> list[AnyImage]:
    """An image in memory is named by its place among all, as in <image 0>."""
    found: list[AnyImage] = []
    is_single = isinstance(images, str | bytes | bytearray | np.ndarray) or not isinstance(images, Iterable)
    given: Any = [images] if is_single else images
    for item in given:
        contents: Sequence[Any] = []
        if isinstance(item, str | os.PathLike):
            found += image_files(item)
        elif isinstance(item, bytes | bytearray):
            contents = [bytes(item)]
        elif isinstance(item, Image.Image):
            item.load()  # now, since threads must not share its file
            contents = [item]
        elif isinstance(item, np.ndarray):
            contents = images_in(item)
        else:
            raise ResnetError(
                f"An image is a path, bytes, a PIL image or an array, not {type(item).__name__}."
            )
        found += [HeldImage(f"<image {index}>", each) for index, each in enumerate(contents, len(found))]
    return found


def image_files(places: Places) -> list[str]:
    files: list[str] = []
    for place in map(os.fsdecode, as_list(places)):
        if not os.path.exists(place):
            raise ResnetError(f"There is no image or folder {place}.")
        found = find_images(Path(place)) if os.path.isdir(place) else [place]
        if not found:
            raise ResnetError(f"There are no images in or below {place}.")
        files += found
    return files


def prepared(
    preprocessor: Preprocessor, files: Sequence[AnyImage], threads: int, skip: Skip | None = None
) -> Iterator[tuple[str, Array]]:
    """Each file with its input (C, h, w). Threads decode ahead of the net."""

    def prepare(indices: Indices) -> list[Array | ResnetError]:
        try:
            return list(preprocessor([files[index] for index in indices]))
        except ResnetError as problem:
            if len(indices) == 1:
                return [problem]
            return [image for alone in chunks(indices, 1) for image in prepare(alone)]

    per_task = max(1, min(_VALUES_PER_TASK // math.prod(preprocessor.shape), len(files) // threads, 64))
    images = itertools.chain.from_iterable(
        in_parallel_chunks(prepare, np.arange(len(files)), per_task, threads)
    )
    for file, image in zip(files, images, strict=True):
        if not isinstance(image, ResnetError):
            yield str(file), image
        elif skip:
            skip(image)
        else:
            raise image
