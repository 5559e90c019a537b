"""Caffe's file formats: the schema, and reading, upgrading, filtering and writing its messages."""

from resnet_cli.config import schema_pb2 as schema
from resnet_cli.config.blobs import array_to_blob, blob_fits, blob_shape, blob_to_array
from resnet_cli.config.loading import load_net, load_solver, load_weights, read_binary
from resnet_cli.config.origins import (
    error_at,
    find_input,
    locate,
    suggest,
    with_absolute_inputs,
    without_origins,
)
from resnet_cli.config.phases import filter_net, solver_nets
from resnet_cli.config.text import to_text
from resnet_cli.config.upgrade import upgrade_net

__all__ = [
    "array_to_blob", "blob_fits", "blob_shape", "blob_to_array", "error_at", "filter_net", "find_input",
    "load_net", "load_solver", "load_weights", "locate", "read_binary", "schema", "solver_nets", "suggest",
    "to_text", "upgrade_net", "with_absolute_inputs", "without_origins",
]  # fmt: skip
