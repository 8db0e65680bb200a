"""Runs a model in a runtime that has a Python package, for `onnx-run diff --against`.

    python_peer.py RUNTIME model.onnx inputs.npz outputs.npz

Beside this file, `inputs.json` and `outputs.json` name the values, which the archives hold under
their places in those lists. It writes `version` there once the runtime is loaded, so that a missing
package is not taken for a refusal. Any Python 3 must read it.
"""

from __future__ import annotations

import importlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent


def whole(stem: str, members: dict[str, Any]) -> Any:
    """An .npz holds a sequence x as x.0, x.1, ..., and a map as x.keys and x.values."""
    if stem in members:
        return members[stem]
    if f"{stem}.keys" in members:
        keys, values = members[f"{stem}.keys"].tolist(), members[f"{stem}.values"].tolist()
        return {key: values[place] for place, key in enumerate(keys)}
    items: list[Any] = []
    while any(f"{stem}.{len(items)}{part}" in members for part in ("", ".keys")):
        items.append(whole(f"{stem}.{len(items)}", members))
    return items


def with_objects(value: Any) -> Any:
    """ONNX Runtime would cut each of numpy's own strings at its first NUL."""
    if isinstance(value, list):
        return [with_objects(item) for item in value]
    return value.astype(object) if hasattr(value, "dtype") and value.dtype.kind == "U" else value


def run_onnxruntime(ort: Any, model: str, inputs: dict[str, Any], outputs: list[str]) -> Any:
    ort.disable_telemetry_events()
    ort.set_default_logger_severity(4)  # Its errors are raised too.
    session = ort.InferenceSession(model, providers=["CPUExecutionProvider"])
    feeds = {each.name: inputs.get(each.name) for each in session.get_inputs()}
    for each in session.get_overridable_initializers():
        if each.name in inputs:
            feeds[each.name] = inputs[each.name]
    return session.run(outputs, {name: with_objects(value) for name, value in feeds.items()})


def run_openvino(ov: Any, model: str, inputs: dict[str, Any], outputs: list[str]) -> Any:
    # On some processors it would compute in bfloat16.
    compiled = ov.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    feeds = {}
    for place, port in enumerate(compiled.inputs):
        # An input that is passed straight on takes the name of the output.
        names = [name for name in port.get_names() if name in inputs] or [list(inputs)[place]]
        feeds[place] = inputs[names[0]]
    results = compiled(feeds)
    return [results[place] for place in range(len(outputs))]


def run_opencv(cv2: Any, model: str, inputs: dict[str, Any], outputs: list[str]) -> Any:
    net = cv2.dnn.readNetFromONNX(model)
    for name, array in inputs.items():
        # It would take three axes for a picture with channels.
        net.setInput(cv2.Mat(array, wrap_channels=False) if array.ndim == 3 else array, name)
    return net.forward(outputs)


RUNTIMES = {
    "onnxruntime": ("onnxruntime", run_onnxruntime),
    "openvino": ("openvino", run_openvino),
    "opencv": ("cv2", run_opencv),
}


def tensors_of(np: Any, name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list):
        if not value:  # To tell it from an optional that holds nothing.
            yield f"{name}.empty", np.zeros(0)
        for place, item in enumerate(value):
            yield from tensors_of(np, f"{name}.{place}", item)
    elif isinstance(value, dict):
        yield f"{name}.keys", np.array(list(value))
        yield f"{name}.values", np.array(list(value.values()), np.float32)
    elif value is not None:
        array = np.asarray(value)
        yield name, array.astype(str) if array.dtype == object else array


def main(runtime: str, model: str, inputs_path: str, outputs_path: str) -> None:
    package, run = RUNTIMES[runtime]
    # OpenVINO reports its use over the network, unless it cannot import this.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    module = importlib.import_module(package)
    np = importlib.import_module("numpy")
    (HERE / "version").write_text(module.__version__.partition("-")[0])

    given, wanted = (
        json.loads((HERE / name).read_bytes()) for name in ("inputs.json", "outputs.json")
    )
    members = dict(np.load(inputs_path))
    inputs = {name: whole(str(place), members) for place, name in enumerate(given)}
    results = run(module, model, inputs, wanted)
    arrays: dict[str, Any] = {}
    for place, result in enumerate(results):
        arrays.update(tensors_of(np, str(place), result))
    np.savez(outputs_path, **arrays)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Exception as error:
        sys.exit(str(error).strip() or repr(error))
