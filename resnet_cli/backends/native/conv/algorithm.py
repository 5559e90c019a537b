"""What the ways of computing a sweep share: how work is cut into blocks and tasks.

A block is some whole images, or a band of one image's rows. Its source pixels are staged, zero padding
included, in a thread's scratch space, and its product is left there. A task computes a part of the blocks for
a slice of one group's channels. Weights are packed in panels, each as wide as the register tile.
"""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, TypeVar, cast

from resnet_cli.backends.base import ceil_div, round_up
from resnet_cli.backends.native.conv.multiply import tile_shape
from resnet_cli.backends.native.conv.sweep import Sweep, Tap
from resnet_cli.backends.native.jit.target import Target
from resnet_cli.backends.native.jit.trace import LINE, Index, Pointer, Trace, Value
from resnet_cli.backends.native.kernels.pointwise import TASKS_PER_THREAD

MOST_SCRATCH_FLOATS = 2 << 20
Offset = TypeVar("Offset", bound=Index)


def padded_pitch(floats: int) -> int:
    """A pitch of at least `floats` that keeps neighbouring rows out of one set of the cache."""
    return floats + LINE if floats % (4 * LINE) == 0 else floats


class Work(NamedTuple):
    """Counts of what takes time in a convolution. The cost model has a price in cycles for each."""

    products: float = 0  # vector multiply-adds, and the slots that are lost in waiting for one
    product_tiles: float = 0  # accumulators that are cleared and stored
    gradients: float = 0  # the same two for the weight gradient
    gradient_tiles: float = 0
    transforms: float = 0  # vectors that Winograd's transforms load and store
    staged: float = 0  # vectors moved between a tensor and scratch space
    fetched: float = 0  # floats that were not in cache in time
    packed: float = 0  # floats of packed weights
    blocks: float = 0


class Region(NamedTuple):
    """A map in scratch space."""

    images: int
    rows: int
    columns: int
    pitch: int

    @property
    def pixels(self) -> int:
        return self.images * self.rows * self.columns

    @property
    def floats(self) -> int:
        return round_up(self.pixels * self.pitch + LINE, LINE)  # whole-vector stores may overshoot

    def offset(self, image: Offset, row: Offset, column: Offset) -> Offset:
        return cast(Offset, ((image * self.rows + row) * self.columns + column) * self.pitch)


class Block(NamedTuple):
    """Where an algorithm finds its operands and leaves its results."""

    source: Pointer
    grid: Pointer  # holds the grid map on entry and the product on return
    workspace: Pointer
    weights: Pointer  # the slice's panels
    gradient: Pointer  # the same layout
    resume: Value  # whether `gradient` holds sums from the task's earlier blocks
    prefetch: Callable[[], None]  # to be called before each register tile


@dataclass(frozen=True)
class Algorithm(ABC):
    sweep: Sweep
    target: Target
    unit: int  # a block's rows and columns of cells are multiples of this
    images: int = 1  # in a block
    rows: int = 1  # of cells in a block
    slices: int = 1
    parts: int = 1

    name: ClassVar[str]
    sliced_waits: ClassVar[float] = 1  # for each float of a block's maps, when it has only some channels

    @staticmethod
    @abstractmethod
    def units(sweep: Sweep) -> Sequence[int]:
        """The values of `unit` that it can use; none if it cannot compute the sweep."""

    @abstractmethod
    def compute(self, t: Trace, block: Block) -> None:
        """Add a block to the weight gradient, then replace the grid map with the product."""

    @property
    @abstractmethod
    def block_work(self) -> Work:
        """What `compute` does, for the cost model."""

    @property
    @abstractmethod
    def register_tiles(self) -> int:
        """How many `compute` goes through."""

    @property
    @abstractmethod
    def source_pitch(self) -> int: ...

    @property
    def workspace_floats(self) -> int:
        return 0

    @property
    def planes(self) -> int:
        """How many (depth, width) matrices the packed weights have."""
        return self.sweep.taps

    def pack(self, taps: Sequence[Value]) -> Sequence[Value]:
        """The planes' values for one k and a vector of n, from the taps' in the order of `taps`."""
        return taps

    def unpack(self, planes: Sequence[Value]) -> Sequence[Value]:
        """The transpose of `pack`."""
        return planes

    @cached_property
    def taps(self) -> list[tuple[Tap, Tap]]:
        """(row, column) of every tap, ordered by phase."""
        pairs = itertools.product(self.sweep.y.taps, self.sweep.x.taps)
        return sorted(pairs, key=lambda pair: (pair[0].phase, pair[1].phase))

    @property
    def groups(self) -> int:
        return self.sweep.groups

    @property
    def width(self) -> int:
        return self.sweep.width

    @cached_property
    def tile(self) -> tuple[int, int]:
        return tile_shape(self.target, self.width)

    @property
    def panel_width(self) -> int:
        return self.tile[1] * self.target.lanes

    @property
    def plane_floats(self) -> int:
        """Packed weights are (groups, panels, planes, depth, panel width)."""
        return self.sweep.depth * self.panel_width

    @property
    def panel_floats(self) -> int:
        return self.planes * self.plane_floats

    @cached_property
    def slice_panels(self) -> int:
        return ceil_div(ceil_div(self.width, self.panel_width), self.slices)

    @property
    def slice_width(self) -> int:
        return self.slice_panels * self.panel_width

    @property
    def slice_floats(self) -> int:
        return self.slice_panels * self.panel_floats

    @property
    def packed_floats(self) -> int:
        return self.groups * self.slices * self.slice_floats

    @property
    def streams_weights(self) -> bool:
        """Whether every block has to fetch its slice of the weights again."""
        return self.slice_floats * self.passes * 8 > self.target.cache_bytes

    @property
    def columns(self) -> int:
        return round_up(self.sweep.x.cells, self.unit)

    @property
    def cells(self) -> int:
        return self.images * self.rows * self.columns

    @property
    def bands(self) -> int:
        return ceil_div(self.sweep.y.cells, self.rows)

    @property
    def blocks(self) -> int:
        return ceil_div(self.sweep.batch, self.images) * self.bands

    @property
    def tasks(self) -> int:
        return self.parts * self.groups * self.slices

    @property
    def passes(self) -> int:
        return self.sweep.product + self.sweep.gradient

    @cached_property
    def source(self) -> Region:
        rows, columns = self.sweep.y.reach(self.rows), self.sweep.x.reach(self.columns)
        return Region(self.images, rows, columns, self.source_pitch)

    @cached_property
    def grid(self) -> Region:
        rows, columns = self.rows * self.sweep.y.phases, self.columns * self.sweep.x.phases
        return Region(self.images, rows, columns, padded_pitch(self.slice_width))

    @property
    def scratch_floats(self) -> int:
        return self.source.floats + self.grid.floats + round_up(self.workspace_floats, LINE)

    def multiplying_work(self, rows: int, depth: int) -> Work:
        """For a block whose matrix products have `rows` rows, and sum `depth` terms in registers."""
        stalls = max(1, 8 / (min(rows, self.tile[0]) * self.tile[1]))  # few accumulators wait on each other
        count = rows * self.slice_floats / self.target.lanes
        products, gradients = count * self.sweep.product, count * self.sweep.gradient
        return Work(products * stalls, products / depth, gradients, gradients / rows)

    @classmethod
    def choices(cls, sweep: Sweep, target: Target, threads: int) -> Iterator[Algorithm]:
        """Every reasonable way to cut up the work."""
        for unit in cls.units(sweep):
            height, panels = ceil_div(sweep.y.cells, unit), cls(sweep, target, unit).slice_panels
            blocks = [(1, rows * unit) for rows in _shares(height)]
            blocks += [(images, height * unit) for images in _shares(sweep.batch)[1:]]
            for slices in sorted({ceil_div(panels, share) for share in _shares(panels)}):
                for images, rows in blocks:
                    whole = cls(sweep, target, unit, images, rows, slices)
                    for tasks in (threads, threads * TASKS_PER_THREAD):
                        yield replace(whole, parts=min(whole.blocks, ceil_div(tasks, whole.tasks)))
                    if whole.scratch_floats > MOST_SCRATCH_FLOATS:
                        break
                if slices >= threads * TASKS_PER_THREAD:
                    break


def _shares(total: int) -> list[int]:
    """Sizes, from 1 to `total` in steps of about a fifth, that cut `total` into nearly equal pieces."""
    counts = {min(total, round(1.2**power)) for power in range(4 * total.bit_length() + 1)}
    return sorted({ceil_div(total, count) for count in counts} | {2**n for n in range(total.bit_length())})
