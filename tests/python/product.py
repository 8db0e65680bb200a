"""The built product, as the tests reach it."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("ONNXRUN_BUILD_DIR", ROOT / "build"))
BINARY = BUILD / "bin/onnx-run"
BACKEND_CASES = BUILD / "tests/backend"  # See backend_cases.py.


def onnx_run(*args, program=BINARY, **options):
    """Runs the command, and returns its CompletedProcess with text streams."""
    command = [program, *map(str, args)]
    return subprocess.run(
        command, capture_output=True, text=True, errors="replace", check=False, **options
    )


def on_mock_gpu(**variables):
    """The environment in which "cuda" is the mock of tests/cuda/mock."""
    mock = BUILD / "tests/cuda/mock"
    found = {"LD_PRELOAD": str(mock / "libonnxrun.so"), "LD_LIBRARY_PATH": str(mock)}
    return {**os.environ, **found, **variables}


def cuda_cases(device, *args):
    """Like `onnx-run test`, on a device; see tests/cuda/programs/cases.cc."""
    if device == "mock":
        return onnx_run("cuda", *args, program=BUILD / "bin/cuda_cases", env=on_mock_gpu())
    return onnx_run(device, *args, program=BUILD / "bin/cuda_cases")


def steps_of(model, folder):
    """The operators that an optimised run executes."""
    model.save(folder / "model.onnx")
    report = json.loads(
        onnx_run("bench", folder / "model.onnx", "--profile", "--runs=1", "--json").stdout
    )
    return {each["op_type"] for each in report["profile"]["operators"]}
