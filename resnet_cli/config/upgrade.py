"""Rewrite Caffe's older syntax in place, as Caffe does on loading a file."""

from itertools import zip_longest

from resnet_cli.config import schema_pb2 as pb
from resnet_cli.config.origins import error_at, inline_nets

# V1 types whose new name is not simply the old one in camel case.
_V1_TYPES = {
    "ABSVAL": "AbsVal",
    "ARGMAX": "ArgMax",
    "BNLL": "BNLL",
    "HDF5_DATA": "HDF5Data",
    "HDF5_OUTPUT": "HDF5Output",
    "IM2COL": "Im2col",
    "LRN": "LRN",
    "MVN": "MVN",
    "NONE": "",
    "RELU": "ReLU",
    "SOFTMAX_LOSS": "SoftmaxWithLoss",
    "TANH": "TanH",
}
_SOLVER_TYPES = ("SGD", "Nesterov", "AdaGrad", "RMSProp", "AdaDelta", "Adam")  # by SolverType's numbers
_V1_PARAM_FIELDS = ("param", "blob_share_mode", "blobs_lr", "weight_decay")


def upgrade_net(net: pb.NetParameter) -> None:
    """Turn V1 `layers` and top-level `input` into layers, and freeze BatchNorm's three blobs."""
    if net.layers:
        _upgrade_v1_layers(net)
    if net.input:
        _upgrade_inputs(net)
    for layer in net.layer:
        if layer.type == "BatchNorm" and len(layer.param) == 3:
            for param in layer.param:
                param.lr_mult = param.decay_mult = 0


def upgrade_solver(solver: pb.SolverParameter) -> None:
    """Turn `solver_type` into `type`, and upgrade the nets written inside the solver."""
    if solver.HasField("solver_type"):
        if solver.HasField("type"):
            raise error_at(solver, "both solver_type and type are set. Keep only type.", "solver_type")
        solver.type = _SOLVER_TYPES[solver.solver_type]
        solver.ClearField("solver_type")
    for _, net in inline_nets(solver):
        upgrade_net(net)


def _upgrade_v1_layers(net: pb.NetParameter) -> None:
    if net.layer:
        raise error_at(net, "the net mixes 'layer' with the older 'layers'. Use only 'layer'.", "layers")
    for index, old in enumerate(net.layers):
        if old.HasField("layer"):
            remedy = "Convert it with Caffe's upgrade_net_proto_text or upgrade_net_proto_binary."
            raise error_at(net, f"the V0 syntax, 'layers {{ layer {{', is not supported. {remedy}", "layers")
        layer = net.layer.add()
        _copy_v1_layer(old, layer)
        _move_transform_fields(layer)
        if net.origin.file:
            layer.origin.CopyFrom(pb.Origin(file=net.origin.file, key=f"{net.origin.key}.layers[{index}]"))
    net.ClearField("layers")


def _copy_v1_layer(old: pb.V1LayerParameter, layer: pb.LayerParameter) -> None:
    kind = pb.V1LayerParameter.LayerType.Name(old.type)
    layer.type = _V1_TYPES.get(kind, kind.title().replace("_", ""))
    kept = {f.name: value for f, value in old.ListFields() if f.name not in ("type", *_V1_PARAM_FIELDS)}
    layer.MergeFrom(pb.LayerParameter(**kept))
    for name, mode, lr_mult, decay_mult in zip_longest(*(getattr(old, f) for f in _V1_PARAM_FIELDS)):
        layer.param.add(name=name, share_mode=mode, lr_mult=lr_mult, decay_mult=decay_mult)


def _move_transform_fields(layer: pb.LayerParameter) -> None:
    source = {
        "Data": layer.data_param,
        "ImageData": layer.image_data_param,
        "WindowData": layer.window_data_param,
    }.get(layer.type)
    for field in ("scale", "mean_file", "crop_size", "mirror"):
        if source is not None and source.HasField(field):
            setattr(layer.transform_param, field, getattr(source, field))
            source.ClearField(field)


def _upgrade_inputs(net: pb.NetParameter) -> None:
    """Old weight files name their inputs without shapes; those are dropped."""
    if net.input_shape and net.input_dim:
        raise error_at(net, "both input_shape and input_dim are set. Keep only input_shape.", "input_dim")
    if net.input_dim and len(net.input_dim) != 4 * len(net.input):
        found = f"{len(net.input_dim)} input_dim for {len(net.input)} input"
        raise error_at(net, f"each input needs four input_dim, but there are {found}.", "input_dim")
    by_fours = [pb.BlobShape(dim=net.input_dim[i : i + 4]) for i in range(0, len(net.input_dim), 4)]
    if shapes := list(net.input_shape) or by_fours:
        settings = pb.InputParameter(shape=shapes)
        layer = pb.LayerParameter(name="input", type="Input", top=net.input, input_param=settings)
        if net.origin.file:
            layer.origin.CopyFrom(pb.Origin(file=net.origin.file, key=f"{net.origin.key}.input[0]"))
        net.layer.insert(0, layer)
    for field in ("input", "input_shape", "input_dim"):
        net.ClearField(field)
