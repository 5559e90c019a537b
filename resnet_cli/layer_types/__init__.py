"""What each Caffe layer means: its checks, its parameters, and the ops that it lowers to.

Importing a module registers its layer types.
"""

from resnet_cli.layer_types import (  # noqa: F401
    activations,
    arithmetic,
    convolution,
    inputs,
    losses,
    measurements,
    normalization,
    pooling,
    recurrent,
    scores,
    shaping,
)
from resnet_cli.layer_types.layer import Generated, Layer, Parameter, Scoring
from resnet_cli.layer_types.python import lowering  # noqa: F401
from resnet_cli.layer_types.registry import LAYER_TYPES, lower

__all__ = ["LAYER_TYPES", "Generated", "Layer", "Parameter", "Scoring", "lower"]
