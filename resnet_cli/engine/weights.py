"""Loading a net's weights from Caffe's messages, by layer name, and checking them."""

from collections.abc import Collection

from resnet_cli.config import blob_fits, blob_shape, blob_to_array
from resnet_cli.config import schema as pb
from resnet_cli.engine.model import warn_about
from resnet_cli.engine.net import Net
from resnet_cli.errors import ResnetError
from resnet_cli.layer_types import Layer


def copy_weights(net: Net, weights: pb.NetParameter, origin: str) -> list[str]:
    """Copy in the layers that `net` has too, and return their names. `origin` names the file in errors."""
    targets = net.model.weighted_layers
    offered = {source.name: source for source in weights.layer if source.blobs}
    loaded = [name for name in targets if name in offered]
    if targets and not loaded:
        found = f"it has weights for {listed(offered)}" if offered else "it has no weights at all"
        raise ResnetError(
            f"{origin} matches no layer: {found}, and the net needs them for {listed(targets)}. "
            "Is it a .caffemodel of this net?"
        )
    for name in loaded:
        _check_fit(targets[name], offered[name], origin)
    for name in loaded:
        for array, blob in zip(net.params[name], offered[name].blobs, strict=True):
            try:
                net.backend.assign(array, blob_to_array(blob).reshape(array.shape))
            except ResnetError as problem:
                raise ResnetError(f"{origin}: layer '{name}': {problem}") from None
    return loaded


def _check_fit(layer: Layer, source: pb.LayerParameter, origin: str) -> None:
    shapes, blobs = layer.blob_shapes, source.blobs
    if len(blobs) != len(shapes) or not all(map(blob_fits, blobs, shapes)):
        raise layer.error(
            f"it needs weights of shapes {shapes}, but {origin} has {[blob_shape(blob) for blob in blobs]}. "
            "To train this layer afresh, rename it; otherwise check the input size and the layer's fields."
        )


def fresh_layers(net: Net, loaded: Collection[str]) -> list[str]:
    """The layers with a parameter that none of the `loaded` layers has set."""
    layers = net.model.weighted_layers
    filled = {parameter for name in loaded for parameter in layers[name].parameters}
    return [name for name, layer in layers.items() if not filled.issuperset(layer.parameters)]


def require_loaded(net: Net, loaded: Collection[str]) -> None:
    if fresh := fresh_layers(net, loaded):
        raise net.model.weighted_layers[fresh[0]].error(
            f"the weights have nothing for {listed(fresh)}, so the results would be random. "
            "Give the weights that were trained with this net, whose layers have the same names."
        )


def check_weights(net: Net) -> None:
    """Find weights that cannot work as they stand. Call this once any weight files are loaded."""
    layers = net.model.weighted_layers.values()
    for layer in layers:
        if layer.uses_stored_statistics:
            _, weight_sum = net.homes[layer.parameters[2]]
            if not weight_sum.updated and not net.params[layer.name][2].any():
                raise layer.error(
                    "it uses stored statistics that were never trained, which would multiply its input by "
                    "hundreds. Load weights that hold them, or train with use_global_stats left unset.",
                    "use_global_stats",
                )
    if net.phase == pb.TRAIN:
        warn_about(
            [layer for layer in layers if layer.lacks_filler and not net.params[layer.name][0].any()],
            "there is no weight_filler, so the weights start at zero, and hidden layers then learn little or "
            'nothing. Add weight_filler { type: "msra" }.',
        )


def listed(names: Collection[str], most: int = 5) -> str:
    shown = ", ".join(f"'{name}'" for name in list(names)[:most])
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown
