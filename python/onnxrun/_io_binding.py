"""ONNX Runtime's way to say where inputs are, and where outputs go."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._arrays import Array, as_array
from ._options import RunOptions
from ._ort_value import OrtValue, array_at, described, is_whole_bytes, require_host
from .capi.onnxruntime_pybind11_state import InvalidArgument

if TYPE_CHECKING:
    from ._session import InferenceSession


class IOBinding:
    """Inputs are read where they lie, anew in each run. An output that is bound to memory is
    written there, and any other is a new array after each run."""

    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._input_names = {*session.model.inputs, *session.model.defaulted_inputs}
        self._inputs: dict[str, Any] = {}
        self._targets: dict[str, Array | None] = {}  # In the order of binding.
        self._results: dict[str, Any] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        if name not in self._input_names:
            raise InvalidArgument(f"the model has no input {name!r} to bind", value=name)
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        is_ours = isinstance(ortvalue, OrtValue)
        self.bind_cpu_input(name, ortvalue._value if is_ours else ortvalue)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        require_host(device_type)
        self.bind_cpu_input(name, array_at(buffer_ptr, element_type, shape))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without an address, the output comes to the host whichever device is named."""
        if buffer_ptr is None:
            return self._bind_target(name, None)
        if element_type is None or shape is None:
            raise ValueError(f"output {name!r} has an address, so it needs element_type and shape")
        require_host(device_type)
        return self._bind_target(name, array_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        target = ortvalue.numpy() if isinstance(ortvalue, OrtValue) else as_array(ortvalue, None)
        if not target.flags.writeable:
            raise InvalidArgument(f"output {name!r} cannot go into a read-only array", value=name)
        self._bind_target(name, target)

    def _bind_target(self, name: str, target: Array | None) -> None:
        self._targets[name] = self._results[name] = target

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were first bound."""
        return self._session._as_ort_values(self._results.keys(), self._results.values())

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [copy.deepcopy(value) for value in self._results.values()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._targets.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """Nothing is ever pending."""

    def synchronize_outputs(self) -> None:
        """Nothing is ever pending."""

    def _run(self, run_options: RunOptions | None) -> None:
        if not self._targets:
            raise InvalidArgument("no output is bound: call bind_output() for each that is wanted")
        feeds, into = self._lend_shared_memory()
        values = self._session.run(list(self._targets), feeds, run_options, into=into)
        results = {
            name: into[name].array if name in into else value
            for name, value in zip(self._targets, values, strict=True)
        }
        # All is checked before anything is copied.
        targets = {name: array for name, array in self._targets.items() if array is not None}
        for name, target in targets.items():
            if not _is_alike(results[name], target):
                found, room = described(results[name]), described(target)
                raise InvalidArgument(
                    f"output {name!r} is {found}, but is bound to {room}", value=name
                )
        for name, target in targets.items():
            if name not in into:
                np.copyto(target, results[name])
        self._results = {**results, **targets}

    def _lend_shared_memory(self) -> tuple[dict[str, Any], dict[str, _core.Buffer]]:
        """A cache that is both one input and one output, the run updates where it lies. Any other
        result could turn out not to fit, and so must be checked before it is written."""
        feeds, into = dict(self._inputs), {}
        for output, target in self._targets.items():
            if target is None or not _can_lend(target):
                continue
            readers = [name for name, value in self._inputs.items() if _may_overlap(value, target)]
            if len(readers) != 1 or not _is_same(feeds[readers[0]], target):
                continue
            if (readers[0], output) in self._session._cache_updates:
                feeds[readers[0]] = into[output] = _core.Buffer(target)
        return feeds, into


def _can_lend(array: Array) -> bool:
    is_plain = array.flags.c_contiguous and array.flags.aligned and is_whole_bytes(array.dtype)
    return is_plain and array.ndim > 0 and array.size > 0


def _may_overlap(value: Any, array: Array) -> bool:
    return not isinstance(value, np.ndarray) or np.may_share_memory(value, array)


def _is_alike(value: Any, array: Array) -> bool:
    return isinstance(value, np.ndarray) and (value.dtype, value.shape) == (
        array.dtype,
        array.shape,
    )


def _is_same(value: Any, array: Array) -> bool:
    is_dense = _is_alike(value, array) and value.flags.c_contiguous
    return bool(is_dense and value.ctypes.data == array.ctypes.data)
