"""Checking, repairing and cutting models, as `onnx-run check`, `fix` and `extract` do."""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._errors import Error
from ._model import Model, ModelSource
from ._options import Settings, core_options


@dataclass(frozen=True)
class Finding:
    """Something that is wrong or may surprise. A field that does not apply is empty."""

    severity: Literal["error", "warning", "note"]
    code: str
    node: str
    op_type: str
    slot: str
    value: str
    message: str
    fits: list[str]
    """The slots that `value` would fit."""
    advice: str
    fixable: bool
    text: str = field(repr=False)

    def __str__(self) -> str:
        return f"{self.severity}: {self.text}"


@dataclass(frozen=True)
class Change:
    code: str
    node: str
    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class FixResult:
    model: Model
    changes: list[Change]
    remaining: list[Finding]
    """The errors and warnings that are left."""
    verified: bool
    verification: str
    """How running the result went, or why it was not run."""
    samples: int = 0
    """On how many sets of inputs."""
    difference: float = 0.0
    """The most that an output moved, as a share of its scale."""


@dataclass(frozen=True)
class ExtractResult:
    model: Model
    verified: bool
    verification: str


def check(model: ModelSource, **settings: Unpack[Settings]) -> list[Finding]:
    """Errors first, then warnings, then notes. Of the settings, only `operators` matters."""
    return [Finding(*row) for row in _core.check(Model(model)._model, core_options(settings))]


def infer_shapes(model: ModelSource, **settings: Unpack[Settings]) -> Model:
    """A copy of the model whose value_info and outputs have every type and shape that is known."""
    return Model._wrap(_core.infer_shapes(Model(model)._model, core_options(settings)))


def fix(
    model: ModelSource,
    *,
    shapes: Mapping[str, Sequence[int]] | None = None,
    dims: Mapping[str, int] | None = None,
    bind: Sequence[str] = (),
    resize_4d: bool = False,
    verify: bool = True,
    inputs: Mapping[str, Any] | None = None,
    simplify: bool = False,
    opset: int | None = None,
    ir_version: int | None = None,
    standard: bool = False,
    dtypes: Mapping[DTypeLike, DTypeLike] | None = None,
    keep_io: bool | None = None,
    tolerance: float | None = None,
    **settings: Unpack[Settings],
) -> FixResult:
    """Repairs what check() finds, pins `shapes` and `dims`, and moves each "NODE:VALUE=SLOT".

    With `verify` the model is run before and after, on `inputs` or seeded ones. The arguments
    from `simplify` on rewrite it for a target, as the command's options do; `dtypes` is like
    {"float32": "float16"}.
    """
    if not isinstance(keep_io, bool | np.bool_ | None):
        raise Error(f"keep_io is True, False or None, not {keep_io!r}")
    if not isinstance(tolerance, numbers.Real | None):
        raise Error(f"tolerance is a number, not {tolerance!r}")
    target = {
        "simplify": bool(simplify),
        "opset": opset,
        "ir_version": ir_version,
        "standard": bool(standard),
        "dtypes": {np.dtype(old): np.dtype(new) for old, new in (dtypes or {}).items()},
        "keep_io": None if keep_io is None else bool(keep_io),
        "tolerance": tolerance,
    }
    fixed, changes, remaining, *verification = _core.fix(
        Model(model)._model,
        dict(shapes or {}),
        dict(dims or {}),
        bind,
        bool(resize_4d),
        bool(verify),
        dict(inputs or {}),
        core_options(settings),
        target,
    )
    return FixResult(
        Model._wrap(fixed),
        [Change(*row) for row in changes],
        [Finding(*row) for row in remaining],
        *verification,
    )


def extract(
    model: ModelSource,
    from_values: str | Sequence[str] = (),
    to_values: str | Sequence[str] = (),
    *,
    verify: bool = True,
    inputs: Mapping[str, Any] | None = None,
    **settings: Unpack[Settings],
) -> ExtractResult:
    """The part that leads from some values to others, or to the outputs. Names may be globs.

    With `verify` the whole and the part are run, from `inputs` or seeded ones.
    """
    first, last = (
        [names] if isinstance(names, str) else names for names in (from_values, to_values)
    )
    part, *verification = _core.extract(
        Model(model)._model, first, last, bool(verify), dict(inputs or {}), core_options(settings)
    )
    return ExtractResult(Model._wrap(part), *verification)


def seeded_inputs(
    model: ModelSource,
    given: Mapping[str, Any] | None = None,
    *,
    shapes: Mapping[str, Sequence[int]] | None = None,
    dims: Mapping[str, int] | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """The given inputs, and for each other the value that `onnx-run` would make up."""
    seed = core_options({"seed": seed}).seed  # For its checks.
    lengths = dict(shapes or {}), dict(dims or {})
    return _core.seeded_inputs(Model(model)._model, dict(given or {}), *lengths, seed)
