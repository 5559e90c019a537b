"""Convolutions and inner products through cuDNN, each by the fastest of its plans."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import cudnn
import cupy

from resnet_cli.backends.base import Call
from resnet_cli.backends.cache import cached
from resnet_cli.backends.cuda.capture import Recorder, Work
from resnet_cli.backends.cuda.lowering import Role
from resnet_cli.errors import ResnetError
from resnet_cli.ops.convolution import Convolution
from resnet_cli.ops.graph import Array, Shape
from resnet_cli.ops.window import map_shape

TIMED_PLANS = 8  # in the order of cuDNN's heuristics; the fastest is seldom a later one
TIMED_MILLISECONDS = 50  # the last plans can be a hundred times slower than the first
SMALL_VALUES = 1 << 24  # below this, one run is too short to time

_UIDS: Mapping[Role, int] = {"x": 1, "w": 2, "y": 3}
_REFUSALS = (cudnn.cudnnGraphNotSupportedError, RuntimeError)


class Convolutions:
    """The choice among plans is kept on disk, so that with deterministic plans a seed gives the same bits."""

    def __init__(self, recorder: Recorder, strict: bool, workspace_bytes: int) -> None:
        self._recorder, self._workspace_bytes = recorder, workspace_bytes
        notes = cudnn.numerical_note
        # Without tensor cores, only the weight gradients that add atomically are fast.
        self._barred = [notes.DOWN_CONVERT_INPUTS, notes.TENSOR_CORE if strict else notes.NONDETERMINISTIC]
        self._handles = {stream.ptr: cudnn.create_handle() for stream in recorder.streams}
        for stream, handle in self._handles.items():
            cudnn.set_stream(handle, stream)
        card = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"]
        versions = cudnn.backend_version(), cudnn.__version__
        self._identity = f"{card} {versions} {self._barred} {workspace_bytes} "
        self._plans: dict[str, tuple[Any, int]] = {}

    def bind(self, op: Convolution, arrays: Mapping[Role, Array], result: Role) -> Call:
        """A call for the recorder, which computes `arrays[result]` from the other two."""
        shapes = {role: array.shape for role, array in arrays.items()}
        problem = f"{result} of {op} for {shapes}"
        if problem not in self._plans:
            try:
                graph = self._graph(op, shapes, result)
                index = int(cached(self._identity + problem, partial(self._fastest, graph, arrays, result)))
                graph.build_plan_at_index(index)
            except _REFUSALS as error:
                raise ResnetError(f"cuDNN cannot compute {problem}: {error} Use the CPU.") from error
            self._plans[problem] = graph, index
        return partial(self._execute, *self._plans[problem], arrays)

    def _graph(self, op: Convolution, shapes: Mapping[Role, Shape], result: Role) -> Any:
        real, window = cudnn.data_type.FLOAT, op.window
        handle = next(iter(self._handles.values()))
        graph = cudnn.pygraph(handle=handle, io_data_type=real, compute_data_type=real)
        known = {
            role: graph.tensor(*_layout(shapes[role]), uid=_UIDS[role]) for role in shapes if role != result
        }
        geometry = {
            "padding": list(window.pad),
            "stride": list(window.stride),
            "dilation": list(window.dilation),
        }
        if result == "y":
            output = graph.conv_fprop(image=known["x"], weight=known["w"], **geometry)
        elif result == "x":
            output = graph.conv_dgrad(loss=known["y"], filter=known["w"], **geometry)
        else:
            output = graph.conv_wgrad(image=known["x"], loss=known["y"], **geometry)
        sizes, strides = _layout(shapes[result])
        output.set_output(True).set_dim(sizes).set_stride(strides).set_uid(_UIDS[result])
        graph.validate()
        graph.build_operation_graph()
        graph.create_execution_plans([cudnn.heur_mode.A, cudnn.heur_mode.FALLBACK])
        graph.deselect_numeric_notes(self._barred)
        graph.deselect_behavior_notes([cudnn.behavior_note.RUNTIME_COMPILATION])  # slow to build
        graph.deselect_workspace_greater_than(self._workspace_bytes)
        graph.check_support()
        return graph

    def _fastest(self, graph: Any, arrays: Mapping[Role, Array], result: Role) -> bytes:
        """The plan's index, as the cache holds it. The trials leave `arrays` as they are."""
        trial = {**arrays, result: cupy.empty_like(arrays[result])}
        runs = 4 if sum(array.size for array in trial.values()) < SMALL_VALUES else 1
        milliseconds: dict[int, float] = {}
        for index in range(graph.get_execution_plan_count()):
            with suppress(*_REFUSALS):
                graph.build_plan_at_index(index)
                milliseconds[index] = self._time([Work(partial(self._execute, graph, index, trial))] * runs)
            if len(milliseconds) == TIMED_PLANS or sum(milliseconds.values()) > TIMED_MILLISECONDS:
                break
        if not milliseconds:
            raise RuntimeError("none of its plans ran.")
        return b"%d" % min(milliseconds, key=milliseconds.__getitem__)

    def _time(self, works: Sequence[Work]) -> float:
        """Timing a CUDA graph leaves out Python's share, which is most of a small convolution's time."""
        trial, start, stop = self._recorder.record_trial(works), cupy.cuda.Event(), cupy.cuda.Event()
        for event in (start, stop):  # the first launch warms up
            trial.launch()
            event.record()
        stop.synchronize()
        return float(cupy.cuda.get_elapsed_time(start, stop))

    def _execute(self, graph: Any, index: int, arrays: Mapping[Role, Array]) -> None:
        workspace = cupy.cuda.alloc(graph.get_workspace_size_plan_at_index(index))
        addresses = {_UIDS[role]: array.data.ptr for role, array in arrays.items()}
        handle = self._handles[cupy.cuda.get_current_stream().ptr]
        graph.execute_plan_at_index(addresses, workspace.ptr, index, handle=handle)


def _layout(shape: Shape) -> tuple[list[int], list[int]]:
    """Sizes and strides, as (N, C, H, W)."""
    batch, height, width, channels = map_shape(shape)
    return [batch, channels, height, width], [height * width * channels, 1, width * channels, channels]
