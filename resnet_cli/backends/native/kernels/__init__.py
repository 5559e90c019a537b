"""Every kernel but convolution, and the fused formulas that all kernels compute."""
