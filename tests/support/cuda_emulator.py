"""The generated CUDA kernels, compiled for the host. A block's threads take turns at each barrier."""

import ctypes
import functools
import subprocess
import tempfile

import numpy as np

from resnet_cli.backends.cuda.lowering import KernelBackend
from resnet_cli.ops.convolution import ConvolutionBackward

BEFORE = """
#include <ucontext.h>
#define __global__
#define __device__ static  // else kernels of different sizes would share a template's arrays
#define __shared__ static
#define __launch_bounds__(threads)
#define BUILT_IN(f) template <class... T> auto f(T... x) { return __builtin_##f(x...); }
BUILT_IN(fabs) BUILT_IN(sqrt) BUILT_IN(exp) BUILT_IN(log) BUILT_IN(tanh) BUILT_IN(erf) BUILT_IN(pow)
static int min(int a, int b) { return a < b ? a : b; }
static struct { unsigned x, y; } threadIdx, blockIdx;
static ucontext_t scheduler, threads[256];
static int current, finished;
static void __syncthreads() { swapcontext(&threads[current], &scheduler); }
"""
AFTER = """
static void** arguments;
static char stacks[256][1 << 14];
static void thread() { %s; ++finished; }
extern "C" void launch(void** given, int slices) {
    arguments = given;
    for (int block = 0; block < slices * PARTS; ++block) {
        blockIdx = {unsigned(block %% slices), unsigned(block / slices)};
        for (int t = 0; t < WIDTH * HEIGHT; ++t) {
            getcontext(&threads[t]);
            threads[t].uc_link = &scheduler;
            threads[t].uc_stack.ss_sp = stacks[t], threads[t].uc_stack.ss_size = sizeof stacks[t];
            makecontext(&threads[t], thread, 0);
        }
        for (finished = 0; !finished;)
            for (current = 0; current < WIDTH * HEIGHT; ++current) {
                threadIdx = {unsigned(current %% WIDTH), unsigned(current / WIDTH)};
                swapcontext(&scheduler, &threads[current]);
            }
    }
}
"""


@functools.cache
def compiled(kernel):
    call = "(double*)arguments[0]" + "".join(
        f", (Pack*)arguments[{k + 1}]" for k in range(kernel.formulas.operands)
    )
    source = BEFORE + kernel.source + AFTER % f"{kernel.name}({call})"
    with tempfile.TemporaryDirectory() as folder:
        command = ["c++", "-std=c++17", "-w", "-shared", "-fPIC", "-nostdlib", "-x", "c++", "-", "-lc", "-lm"]
        subprocess.run([*command, "-o", f"{folder}/kernel.so"], input=source.encode(), check=True)
        return ctypes.CDLL(f"{folder}/kernel.so").launch


class EmulatedBackend(KernelBackend):
    """The reference's array code stands in for cuDNN."""

    name = "emulated"

    def bind_kernel(self, kernel, arguments):
        addresses = (ctypes.c_void_p * len(arguments))(*(array.ctypes.data for array in arguments))
        return functools.partial(compiled(kernel), addresses, kernel.grid[0])

    def bind_convolution(self, op, arrays, result):
        x, w, y = (arrays[role] for role in "xwy")
        backward = ConvolutionBackward(op, x.shape, result == "x", result == "w")
        return lambda: np.copyto(
            arrays[result], op.forward(np, x, w) if result == "y" else backward.forward(np, y, w, x)[0]
        )
