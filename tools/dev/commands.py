"""The commands of ./dev. To add one, write a function and list it in COMMANDS.

This folder runs on the machine's own Python, so it needs only the standard library of 3.8.
"""

from __future__ import annotations

import argparse
import os
import platform
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from build_tree import BUILD, DEFAULT, STABLE_ABI
from environment import Environment
from lint import lint
from process import ROOT, DevError, become, say
from sanitizers import FUZZ_TARGETS, fuzz, sanitize


def run_command(arguments: list[str]) -> None:
    """ARGS...: build onnx-run, then run it"""
    wants_cuda = any(word.rpartition("=")[2].partition(":")[0] == "cuda" for word in arguments)
    module = ["onnxrun_cuda"] if wants_cuda and arguments[0] != "inspect" else []
    DEFAULT.build(["onnx-run"], tests=False, if_defined=module)
    become([BUILD / "bin/onnx-run", *arguments], DEFAULT.variables())


def build_command(targets: list[str]) -> None:
    """[TARGET...]: build everything, or those CMake targets"""
    DEFAULT.build(targets or ["all"], tests=True)


def test_command(arguments: list[str]) -> None:
    """[ARGS...]: build everything and run the tests; ARGS go to ctest, as in -R Resize"""
    DEFAULT.build(["all"], tests=True)
    become(DEFAULT.ctest(arguments), DEFAULT.variables())


def sanitize_command(arguments: list[str]) -> None:
    """[address|thread] [ARGS...]: run the tests under ASan and UBSan, then under TSan"""
    if arguments[:1] in (["address"], ["thread"]):
        sanitize(arguments[:1], arguments[1:])
    else:
        sanitize(["address", "thread"], arguments)
    say("the sanitizers found nothing")


def fuzz_command(arguments: list[str]) -> None:
    """model|values [ARGS...]: fuzz for 15 minutes; ARGS go to libFuzzer"""
    if not arguments or arguments[0] not in FUZZ_TARGETS:
        raise DevError(f"fuzz needs a target: {' or '.join(FUZZ_TARGETS)}")
    fuzz(arguments[0], arguments[1:])


def lint_command(arguments: list[str]) -> None:
    """[--fix] [PATH...]: run clang-format, clang-tidy, ruff and mypy"""
    parser = argparse.ArgumentParser("./dev lint")
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="default: everything")
    parser.add_argument("--fix", action="store_true", help="format, and apply ruff's safe fixes")
    options = parser.parse_intermixed_args(arguments)
    failed = lint(options.paths, fix=options.fix)
    say(f"lint failed: {', '.join(failed)}" if failed else "lint passed")
    sys.exit(1 if failed else 0)


def exec_command(command: list[str]) -> None:
    """CMD...: run CMD with the project's tools, onnx-run and its Python package at hand"""
    if not command:
        raise DevError("exec needs a command, as in: ./dev exec python")
    DEFAULT.build(["onnx-run"], tests=True, if_defined=["onnxrun_python"])
    variables = DEFAULT.variables()
    if os.getenv("PYTHONPATH"):
        variables["PYTHONPATH"] += f":{os.environ['PYTHONPATH']}"
    become(command, variables)


def package_command(arguments: list[str]) -> None:
    """[--verify]: make an archive and two wheels in dist/, and try each way to install"""
    targets, files = ["onnx-run", "onnxrun_python"], ["tools/package/environment.yml"]
    DEFAULT.build(targets, tests=True)
    Environment(".env-stable-abi", files).ensure(files)
    STABLE_ABI.build(targets, tests=False)  # All but the bindings comes from ccache.
    become(["python", ROOT / "tools/package/package.py", *arguments], DEFAULT.variables())


def gpu_bundle_command(arguments: list[str]) -> None:
    """[FOLDER]: pack the CUDA tests and timings for a machine that has a GPU"""
    DEFAULT.build(["onnx-run", "backend_cases"], tests=True, if_defined=["gpu_bundle_programs"])
    become(["python", "-B", ROOT / "tests/cuda/bundle/make.py", *arguments], DEFAULT.variables())


def run_with_peers(script: str, arguments: list[str]) -> None:
    files = ["bench/environment.yml"]
    environment = Environment(".env-models", files)
    environment.ensure(files)
    variables = {**environment.variables(), "PYTHONPATH": str(BUILD / "python")}
    become([environment.bin / "python", ROOT / script, *arguments], variables)


def models_command(arguments: list[str]) -> None:
    """[NAME...]: fetch or export real networks into bench/models"""
    run_with_peers("bench/models.py", arguments)


def bench_command(arguments: list[str]) -> None:
    """[GROUP...]: time onnx-run against ONNX Runtime and OpenVINO"""
    DEFAULT.build(["onnxrun_python"], tests=True)
    run_with_peers("bench/speed.py", arguments)


# Each docstring is the command's line in the help: "its arguments: what it does".
COMMANDS: dict[str, Callable[[list[str]], None]] = {
    "run": run_command,
    "build": build_command,
    "test": test_command,
    "lint": lint_command,
    "sanitize": sanitize_command,
    "fuzz": fuzz_command,
    "exec": exec_command,
    "package": package_command,
    "gpu-bundle": gpu_bundle_command,
    "models": models_command,
    "bench": bench_command,
}


def usage() -> str:
    lines = ["usage: ./dev COMMAND, which first installs what it needs inside the checkout", ""]
    for name, command in COMMANDS.items():
        arguments, _, summary = (command.__doc__ or "").partition(": ")
        lines.append(f"  {name + ' ' + arguments:37}{summary}")
    return "\n".join(lines)


def main(arguments: list[str]) -> int:
    name = arguments[0] if arguments else "--help"
    has_no_help = name in ("build", "test", "sanitize", "fuzz", "exec")
    wants_help = arguments[1:2] in (["-h"], ["--help"]) and has_no_help
    if name in ("-h", "--help", "help") or wants_help:
        print(usage())
        return 0
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if name not in COMMANDS:
            raise DevError(f"no command '{name}'\n{usage()}")
        if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
            raise DevError("./dev sets up x86-64 Linux only; see docs/development.md for CMake")
        COMMANDS[name](arguments[1:])
    except (DevError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        say("interrupted; running it again resumes")
        return 128 + signal.SIGINT
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
