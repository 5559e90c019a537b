"""What the ways of computing a sweep share: how work is cut into blocks and tasks.

A block is some whole images, or a band of one image's rows. Its source pixels are staged, zero padding
included, in a thread's scratch space, and its product is left there. A task computes a part of the blocks for
a slice of one group's channels, or for several whole groups.
Weights are packed in panels, each as wide as the register tile.
"""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, TypeVar, cast

from resnet_cli.backends.base import ceil_div, round_up
from resnet_cli.backends.native.conv.multiply import tile_shape
from resnet_cli.backends.native.conv.prefetch import TRANSFORM_SLOTS, Prefetcher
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

    products: float = 0  # vector multiply-adds
    stalls: float = 0  # slots that are lost in waiting for one
    product_tiles: float = 0  # accumulators that are cleared and stored
    weight_loads: float = 0
    gradients: float = 0  # multiply-adds and accumulators for the weight gradient
    gradient_tiles: float = 0
    transforms: float = 0  # vectors that Winograd's transforms load and store
    rereads: float = 0  # vectors of the source that a further panel fetches again
    staged: float = 0  # vectors moved between a tensor and scratch space
    unfetched: float = 0  # those of them that are not prefetched
    past_first_cache: float = 0  # vectors of scratch space, times the share that does not fit
    past_second_cache: float = 0
    past_third_cache: float = 0
    streamed_weights: float = 0  # vectors, from the third cache
    distant_weights: float = 0  # and from memory
    packed: float = 0  # vectors of packed weights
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
    prefetch: Prefetcher  # to be advanced along with the work


@dataclass(frozen=True)
class Algorithm(ABC):
    sweep: Sweep
    target: Target
    unit: int  # a block's rows and columns of cells are multiples of this
    images: int = 1  # in a block
    rows: int = 1  # of cells in a block
    slices: int = 1
    parts: int = 1
    span: int = 1  # the groups of a task

    name: ClassVar[str]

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
        """(row, column) of every tap."""
        return list(itertools.product(self.sweep.y.taps, self.sweep.x.taps))

    @cached_property
    def bundle(self) -> int:
        """So many narrow groups act as one that fills a vector, with zeros among its weights."""
        most = max(1, self.target.lanes // self.sweep.width)
        return max(count for count in range(1, most + 1) if self.sweep.groups % count == 0)

    @cached_property
    def groups(self) -> int:
        return self.sweep.groups // self.bundle

    @cached_property
    def depth(self) -> int:
        return self.sweep.depth * self.bundle

    @cached_property
    def width(self) -> int:
        return self.sweep.width * self.bundle

    @property
    def source_channels(self) -> int:
        """Those that a task reads."""
        return self.span * self.depth

    @property
    def prefetches_source(self) -> bool:
        """A block is fetched during the one before only if it is one stretch of memory."""
        return self.source_channels >= self.sweep.groups * self.sweep.depth and self.sweep.y.skip == 1

    @property
    def prefetches_grid(self) -> bool:
        return self.pieces == 1

    def first_channel(self, panel: Index) -> Index:
        """Of the source's channels that one of a task's panels reads."""
        return panel // (self.slice_panels // self.span) * self.depth if self.span > 1 else 0

    @cached_property
    def tile(self) -> tuple[int, int]:
        return tile_shape(self.target, self.width)

    @property
    def panel_width(self) -> int:
        return self.tile[1] * self.target.lanes

    @property
    def plane_floats(self) -> int:
        """Packed weights are (groups, panels, planes, depth, panel width)."""
        return self.depth * self.panel_width

    @property
    def panel_floats(self) -> int:
        return self.planes * self.plane_floats

    @cached_property
    def slice_panels(self) -> int:
        return self.span * ceil_div(ceil_div(self.width, self.panel_width), self.slices)

    @property
    def slice_width(self) -> int:
        return self.slice_panels * self.panel_width

    @property
    def slice_floats(self) -> int:
        return self.slice_panels * self.panel_floats

    @property
    def pieces(self) -> int:
        """How many tasks share a part of the blocks."""
        return self.groups // self.span * self.slices

    @property
    def packed_floats(self) -> int:
        return self.pieces * self.slice_floats

    def for_any_maps(self, parts: int) -> Algorithm:
        """Without what has no bearing on the packed weights, so that other batches share their kernels."""
        y, x = (replace(axis, source=1, grid=1) for axis in (self.sweep.y, self.sweep.x))
        return replace(self, sweep=replace(self.sweep, batch=1, y=y, x=x), images=1, rows=1, parts=parts)

    @property
    def streams_weights(self) -> bool:
        """Whether every block has to fetch its slice of the weights again."""
        return self.slice_floats * self.passes * 8 > self.target.cache_bytes

    def prefetching_weights(self, block: Block, offset: Index, floats: int, slots: float) -> Prefetcher:
        """The block's prefetcher, which also fetches these weights and their gradient if they need that."""
        used = [(block.weights, self.sweep.product), (block.gradient, self.sweep.gradient)]
        pays = self.streams_weights and 4 * floats * self.passes <= self.target.cache_bytes // 2
        starts = [start + offset for start, is_used in used if is_used and pays]
        return block.prefetch.also(starts, floats, slots)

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
        return self.parts * self.pieces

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
        count = rows * self.slice_panels * self.planes * self.depth * self.tile[1]
        products, gradients = count * self.sweep.product, count * self.sweep.gradient
        return Work(
            products=products,
            stalls=products * (stalls - 1),
            product_tiles=products / depth,
            weight_loads=products / rows * ceil_div(rows, self.tile[0]),
            gradients=gradients,
            gradient_tiles=gradients / rows,
        )

    @property
    def block_slots(self) -> float:
        """How far `compute` advances its prefetcher."""
        work = self.block_work
        return work.products + work.gradients + work.transforms * TRANSFORM_SLOTS

    @classmethod
    def choices(cls, sweep: Sweep, target: Target, threads: int) -> Iterator[Algorithm]:
        """Every reasonable way to cut up the work."""
        for unit in cls.units(sweep):
            height = ceil_div(sweep.y.cells, unit)
            blocks = [(1, rows * unit) for rows in _shares(height)]
            blocks += [(images, height * unit) for images in _shares(sweep.batch)[1:]]
            for slices, span in cls(sweep, target, unit)._channel_cuts(threads * TASKS_PER_THREAD):
                for images, rows in blocks:
                    whole = cls(sweep, target, unit, images, rows, slices, span=span)
                    for tasks in (threads, threads * TASKS_PER_THREAD):
                        yield replace(whole, parts=min(whole.blocks, ceil_div(tasks, whole.tasks)))
                    if whole.scratch_floats > MOST_SCRATCH_FLOATS:
                        break

    def _channel_cuts(self, enough: int) -> Iterator[tuple[int, int]]:
        """Each (slices, span), up to the first with `enough` slices."""
        if self.width % self.panel_width == 0:  # then the panels of neighbouring groups leave no gaps
            yield from ((1, span) for span in _shares(self.groups)[1:] if self.groups % span == 0)
        for slices in sorted({ceil_div(self.slice_panels, share) for share in _shares(self.slice_panels)}):
            yield slices, 1
            if slices >= enough:
                break


def _shares(total: int) -> list[int]:
    """Sizes, from 1 to `total` in steps of about a fifth, that cut `total` into nearly equal pieces."""
    counts = {min(total, round(1.2**power)) for power in range(4 * total.bit_length() + 1)}
    return sorted({ceil_div(total, count) for count in counts} | {2**n for n in range(total.bit_length())})
