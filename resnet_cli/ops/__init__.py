"""The operations that layers lower to: their shapes, gradients and reference array code."""
