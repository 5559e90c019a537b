"""The kernels of fused groups, as CUDA C++ for their exact shapes.

A tensor is a matrix with a row for each pixel. A block of threads is WIDTH columns by HEIGHT rows, and
the grid is slices of the columns by PARTS of the rows. Sums are float64, and added in a fixed order.
If any is per sample, each sample has parts of its own.
"""

from __future__ import annotations

from dataclasses import dataclass

from resnet_cli.backends.base import ceil_div, rows_of
from resnet_cli.backends.cuda.formulas import compute, lines, load_fixed
from resnet_cli.backends.fusion import Formulas
from resnet_cli.backends.lowering import PartialSums
from resnet_cli.ops.graph import Shape
from resnet_cli.ops.pooling import LOWEST, Pooling

THREADS = 256
SUMMING_BLOCKS = 512  # enough to fill a large card, and few enough that their sums are quick to add up
PLAIN_BLOCKS = 2048
SUMMING_WIDTH = 16

_PRELUDE = """
#define inf (1e308 * 10)
#define nan (inf - inf)
#define EACH_LANE _Pragma("unroll") for (int i = 0; i < LANES; ++i)
struct alignas(4 * LANES) Pack { float at[LANES]; };

// Leaves the sums of a block's rows with the threads of its first row.
template <int COUNT> __device__ void add_up(double (&sums)[COUNT][LANES]) {
    __shared__ double shared[LANES][HEIGHT][WIDTH];
    const int x = threadIdx.x, y = threadIdx.y;
    _Pragma("unroll") for (int k = 0; k < COUNT; ++k) {
        _Pragma("unroll") for (int half = HEIGHT / 2; half > 0; half /= 2) {
            if (y >= half && y < 2 * half) EACH_LANE shared[i][y][x] = sums[k][i];
            __syncthreads();
            if (y < half) EACH_LANE sums[k][i] += shared[i][y + half][x];
        }
        __syncthreads();
    }
}
"""


@dataclass(frozen=True)
class Pass:
    """Its argument holds float64 partial sums of shape (sums, channels, parts)."""

    formulas: Formulas

    name = "pointwise"
    arguments = ("sums",)
    real = "float"

    @property
    def lanes(self) -> int:
        return 1 if rows_of(self.formulas.shape)[1] % 4 else 4

    @property
    def columns(self) -> int:
        return rows_of(self.formulas.shape)[1] // self.lanes

    @property
    def block(self) -> tuple[int, int]:
        """Its height is a power of two."""
        width = min(self.columns, SUMMING_WIDTH if self.formulas.sums else THREADS)
        return width, 1 << (THREADS // width).bit_length() - 1

    @property
    def grid(self) -> tuple[int, int]:
        (width, height), blocks = self.block, SUMMING_BLOCKS if self.formulas.sums else PLAIN_BLOCKS
        slices, samples = ceil_div(self.columns, width), self.formulas.samples
        rows = rows_of(self.formulas.shape)[0] // samples
        return slices, samples * min(ceil_div(rows, height), ceil_div(blocks, slices * samples))

    @property
    def parts(self) -> int:
        return self.grid[1]

    @property
    def source(self) -> str:
        formulas, (width, height) = self.formulas, self.block
        return f"""
            typedef {self.real} Real;
            constexpr int LANES = {self.lanes}, WIDTH = {width}, HEIGHT = {height}, PARTS = {self.parts};
            constexpr long long ROWS = {rows_of(formulas.shape)[0]}, COLUMNS = {self.columns};
            {_PRELUDE}
            extern "C" __global__ void __launch_bounds__(WIDTH * HEIGHT)
            {self.name}(double* partial{"".join(f", Pack* p{k}" for k in range(formulas.operands))}) {{
                const long long own = (long long)blockIdx.x * WIDTH + threadIdx.x;
                const bool inside = own < COLUMNS;  // the others must still reach every barrier
                const long long column = inside ? own : 0;
                {load_fixed([*formulas.prologue, *formulas.epilogue])}
                {self._body()}
            }}"""

    def _body(self) -> str:
        count, samples = len(self.formulas.sums), self.formulas.samples
        shares = self.parts // samples  # of one sample
        start = f"blockIdx.y / {shares} * (ROWS / {samples})" if samples > 1 else "0"
        loop = f"""
            for (long long row = {start} + blockIdx.y % {shares} * HEIGHT + threadIdx.y;
                 row < {start} + ROWS / {samples}; row += {shares} * HEIGHT) {{
                {self._anchor()}
                {self._finish()}
            }}"""
        if not count:
            return f"if (inside) {loop}"
        return f"""
            double sums[{count}][LANES] = {{}};
            if (inside) _Pragma("unroll 4") {loop}
            add_up(sums);
            if (inside && threadIdx.y == 0)
                _Pragma("unroll") for (int k = 0; k < {count}; ++k) EACH_LANE
                    partial[((k * COLUMNS + column) * LANES + i) * PARTS + blockIdx.y] = sums[k][i];"""

    def _anchor(self) -> str:
        """Define `anchored`, the results of the group's anchor in `row`."""
        return ""

    def _finish(self) -> str:
        stores, sums = self.formulas.stores, self.formulas.sums
        storing = (f"p{place}[row * COLUMNS + column] = results[{k}];" for k, (place, _) in enumerate(stores))
        summing = (
            f"EACH_LANE {{ const double x = results[{len(stores) + k}].at[i]; "
            f"sums[{k}][i] += {'x * x' if total.squared else 'x'}; }}"
            for k, total in enumerate(sums)
        )
        return lines([compute(self.formulas.epilogue, "row", "results"), *storing, *summing])


@dataclass(frozen=True)
class Totals(Pass):
    """A column of threads adds up one result's partial sums, and hands them to the formulas."""

    partial: PartialSums

    name = "totals"
    arguments = ("partial_sums",)
    real = "double"

    @property
    def lanes(self) -> int:
        return 1

    @property
    def block(self) -> tuple[int, int]:
        """A sample has few parts, and the whole batch has many."""
        return (min(self.columns, THREADS), 1) if rows_of(self.formulas.shape)[0] > 1 else (1, 64)

    @property
    def grid(self) -> tuple[int, int]:
        return ceil_div(self.columns, self.block[0]), rows_of(self.formulas.shape)[0]

    def _body(self) -> str:
        parts, wanted = self.partial.parts, self.partial.wanted
        adding = (
            f"anchored[{k}][0] += partial[({index} * COLUMNS + column) * {parts} + row * SHARES + part];"
            for k, index in enumerate(wanted)
        )
        return f"""
            constexpr int SHARES = {parts} / ROWS;
            const int row = blockIdx.y;
            double anchored[{len(wanted)}][1] = {{}};
            _Pragma("unroll 8") for (int part = threadIdx.y; part < SHARES; part += HEIGHT) {{
                {lines(adding)}
            }}
            add_up(anchored);
            if (inside && threadIdx.y == 0) {{ {self._finish()} }}"""


@dataclass(frozen=True)
class _Windows(Pass):
    pooling: Pooling
    input_shape: Shape

    def _geometry(self) -> str:
        """The image is H by W and has OH by OW windows. `area` is the divisor of one of them."""
        window = self.pooling.window
        pairs = {"": self.input_shape[2:], "O": self.pooling.positions}
        pairs |= {"K": window.kernel, "S": window.stride, "P": window.pad, "C": self.pooling.counted_pad}
        sizes = ", ".join(f"{name}H = {pair[0]}, {name}W = {pair[1]}" for name, pair in pairs.items())
        return f"""
            constexpr int {sizes};
            auto area = [=](int oy, int ox) {{
                const int top = oy * SH - PH, left = ox * SW - PW;
                const int rows = min(top + KH, H + CH) + min(-top, CH);
                return float(rows * (min(left + KW, W + CW) + min(-left, CW)));
            }};"""


class PoolingForward(_Windows):
    name = "pooling"

    def _anchor(self) -> str:
        if self.pooling.average:
            start, take = 0.0, "anchored[0][i] += taps[0].at[i];"
        else:
            start = LOWEST
            take = """if (taps[0].at[i] > anchored[0][i])
                anchored[0][i] = taps[0].at[i], anchored[1][i] = ky * KW + kx;"""
        return f"""
            {self._geometry()}
            const int oy = row / OW % OH, ox = row % OW;
            float anchored[2][LANES];
            EACH_LANE anchored[0][i] = {start}f, anchored[1][i] = -1;
            for (int ky = 0; ky < KH; ++ky)
                _Pragma("unroll 8") for (int kx = 0; kx < KW; ++kx) {{
                    const int y = oy * SH - PH + ky, x = ox * SW - PW + kx;
                    if (y < 0 || y >= H || x < 0 || x >= W) continue;
                    {compute(self.formulas.prologue, "(row / (OH * OW) * H + y) * W + x", "taps")}
                    EACH_LANE {take}
                }}
            {"EACH_LANE anchored[0][i] /= area(oy, ox);" if self.pooling.average else ""}"""


class PoolingGradient(_Windows):
    """Each pixel gathers from the windows that cover it. The prologue gives dy, and MAX's chosen taps."""

    name = "pooling_gradient"

    def _anchor(self) -> str:
        if self.pooling.average:
            share = "windows[0].at[i] / area(oy, ox)"
        else:
            share = "windows[1].at[i] == (y - oy * SH) * KW + x - ox * SW ? windows[0].at[i] : 0"
        return f"""
            {self._geometry()}
            const int y = row / W % H + PH, x = row % W + PW;  // in the padded image
            float anchored[1][LANES] = {{}};
            for (int oy = min(y / SH, OH - 1); oy >= 0 && y - oy * SH < KH; --oy)
                for (int ox = min(x / SW, OW - 1); ox >= 0 && x - ox * SW < KW; --ox) {{
                    {compute(self.formulas.prologue, "(row / (H * W) * OH + oy) * OW + ox", "windows")}
                    EACH_LANE anchored[0][i] += {share};
                }}"""
