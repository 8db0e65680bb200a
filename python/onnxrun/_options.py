"""A session's settings, and ONNX Runtime's ways to give some of them."""

from __future__ import annotations

import copy
import enum
import operator
import warnings
from collections.abc import Callable, Sequence
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, Literal, TypedDict, TypeVar

from . import _core
from ._errors import Error
from ._failures import MissingEntry
from ._operators import signature_of

_Choice = TypeVar("_Choice", bound=enum.Enum)


class Settings(TypedDict, total=False):
    """The keywords that whatever runs a model takes. See docs/python.md."""

    threads: int
    device: str
    precision: Literal["declared", "float64"] | None
    optimize: bool
    compat: Literal["ort", "reference"] | None
    memory_limit: int
    seed: int
    fresh_draws: bool
    operators: Sequence[Callable[..., Any]]


def core_options(settings: Settings) -> _core.SessionOptions:
    options = _core.SessionOptions()
    given: dict[str, Any] = dict(settings)
    for function in given.pop("operators", ()):
        _core.add_operator(options, signature_of(function), function)
    options.precision = choice(_core.Precision, given.pop("precision", None) or "declared")
    options.compat = choice(_core.Compat, given.pop("compat", None) or "none")
    for name, value in given.items():
        if name not in Settings.__annotations__:
            known = ", ".join(Settings.__annotations__)
            raise TypeError(f"there is no setting {name!r}; there are {known}")
        try:
            setattr(options, name, value)
        except TypeError:
            raise Error(f"{name} cannot be {value!r}") from None
    return options


def choice(choices: type[_Choice], name: str) -> _Choice:
    if name not in choices.__members__:
        known = " or ".join(map(repr, choices.__members__))
        raise Error(f"{choices.__name__.lower()} must be {known}, not {name!r}")
    return choices[name]


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


_NO_OPTIMIZED_MODEL = "optimized_model_filepath is not supported: a session's plan is no ONNX model"


@dataclass(slots=True)
class _Options:
    def __setstate__(self, state: tuple[dict[str, Any] | None, dict[str, Any]]) -> None:
        """An older pickle lacks the newer fields, and a slot has no default in its class."""
        for each in fields(self):
            if each.default_factory is not MISSING:
                setattr(self, each.name, each.default_factory())
            elif each.default is not MISSING:
                setattr(self, each.name, each.default)
        attributes, slots = state
        for name, value in {**(attributes or {}), **slots}.items():
            setattr(self, name, value)


@dataclass(slots=True)
class SessionOptions(_Options):
    """ONNX Runtime's. docs/python.md says which have an effect: the rest tune that runtime."""

    intra_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    _entries: dict[str, str] = field(default_factory=dict)
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    use_per_session_threads: bool = True
    _lengths_by_name: dict[str, int] = field(default_factory=dict)
    _lengths_by_denotation: dict[str, int] = field(default_factory=dict)

    @property
    def optimized_model_filepath(self) -> str:
        return ""

    @optimized_model_filepath.setter
    def optimized_model_filepath(self, path: str) -> None:
        if path:
            raise AttributeError(_NO_OPTIMIZED_MODEL)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, length: int) -> None:
        self._lengths_by_name[name] = operator.index(length)

    def add_free_dimension_override_by_denotation(self, denotation: str, length: int) -> None:
        self._lengths_by_denotation[denotation] = operator.index(length)


def copy_options(given: SessionOptions | None) -> SessionOptions:
    """It may also be ONNX Runtime's own object, whose fields can be read but not its overrides
    or initializers."""
    own = SessionOptions()
    for each in fields(own):
        value = getattr(given, each.name, getattr(own, each.name))
        setattr(own, each.name, copy.copy(value))
    if getattr(given, "optimized_model_filepath", ""):
        warnings.warn(_NO_OPTIMIZED_MODEL, stacklevel=3)
    return own


@dataclass(slots=True)
class RunOptions(_Options):
    """ONNX Runtime's. Setting `terminate`, from any thread, stops the runs that were given it."""

    terminate: bool = False
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    only_execute_path_to_fetches: bool = False
    _entries: dict[str, str] = field(default_factory=dict)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise MissingEntry(key)
    return entries[key]


process_defaults: Settings = {}


def set_seed(seed: int) -> None:
    """The `seed` of the sessions that are made from now on, unless they are given one."""
    process_defaults["seed"] = operator.index(seed) % 2**64


def set_default_logger_severity(severity: int) -> None:
    """For ONNX Runtime's scripts. There is no log here; the `warnings` module filters warnings."""


def set_default_logger_verbosity(verbosity: int) -> None:
    """Likewise."""


def disable_telemetry_events() -> None:
    """For ONNX Runtime's scripts. There are none to disable."""
