"""Models, and what they say about their inputs and outputs."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from . import _core
from ._errors import Error
from ._failures import UnreadableModel, classify
from .capi.onnxruntime_pybind11_state import NoSuchFile

if TYPE_CHECKING:
    import onnx


class _Serializable(Protocol):
    def SerializeToString(self) -> bytes: ...


Path: TypeAlias = "str | os.PathLike[str]"
ModelSource: TypeAlias = "Path | bytes | bytearray | memoryview | _Serializable"


@dataclass(frozen=True)
class NodeArg:
    """An input or an output, as ONNX Runtime describes it."""

    name: str
    type: str
    """Such as "tensor(float)" or "seq(tensor(int64))"."""
    shape: list[int | str | None] = field(hash=False)
    """Empty for a scalar, and where the rank is not known."""


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class Model:
    """An immutable model: from a file or a folder, from bytes, or from an onnx.ModelProto."""

    _model: _core.Model

    def __init__(self, source: ModelSource) -> None:
        try:
            self._model = _load(source)
        except Error as error:
            is_missing = isinstance(source, str | os.PathLike) and not os.path.exists(source)
            classify(error, NoSuchFile if is_missing else UnreadableModel)
            raise

    @classmethod
    def _wrap(cls, loaded: _core.Model) -> Model:
        model = cls.__new__(cls)
        model._model = loaded
        return model

    @classmethod
    def from_text(cls, text: str) -> Model:
        """Parses ONNX's text syntax."""
        return cls._wrap(_core.Model.from_text(text))

    def save(self, path: Path, *, external_data: bool = False) -> None:
        """Writes text syntax if the path ends in .onnxtxt."""
        self._model.save(_encoded(path), external_data)

    def to_bytes(self) -> bytes:
        return self._model.to_bytes()

    def SerializeToString(self) -> bytes:
        """to_bytes(), for code that expects an onnx.ModelProto."""
        return self.to_bytes()

    def to_text(self) -> str:
        return self._model.to_text()

    def to_proto(self) -> onnx.ModelProto:
        import onnx

        return onnx.load_model_from_string(self.to_bytes())

    @property
    def inputs(self) -> dict[str, _core.Type]:
        """Those that a run must be given."""
        return self._model.inputs()

    @property
    def defaulted_inputs(self) -> dict[str, _core.Type]:
        """Those that have an initializer, which a run may override."""
        return self._model.defaulted_inputs()

    @property
    def outputs(self) -> dict[str, _core.Type]:
        return dict(self._model.outputs())

    @property
    def metadata(self) -> ModelMetadata:
        return ModelMetadata(*_core.metadata(self._model))

    def opset(self, domain: str = "") -> int:
        """The imported version of a domain, or 0."""
        return self._model.opset(domain)

    def __repr__(self) -> str:
        return f"<onnxrun.Model {self.inputs} -> {self.outputs}>"

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            return Model, (self.to_bytes(),)
        except Error:  # Past protobuf's 2 GB, only the name of the file can travel.
            if not self._model.path():
                raise
            return Model, (os.path.abspath(self._model.path()),)


def _encoded(path: Path) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise Error(f"the path {path!r} holds a null character")
    return encoded


def _load(source: ModelSource) -> _core.Model:
    if isinstance(source, Model):
        return source._model
    if isinstance(source, str | os.PathLike):
        return _core.Model.load(_encoded(source))
    if isinstance(source, bytes | bytearray | memoryview):
        return _core.Model.from_bytes(bytes(source))
    if type(source).__name__ == "ModelProto":
        return _core.Model.from_bytes(source.SerializeToString())
    raise TypeError(f"a model is a path, bytes or an onnx.ModelProto, not {type(source).__name__}")


def node_arg(name: str, declared: _core.Type) -> NodeArg:
    tensor = declared.element if declared.kind == "optional" and declared.element else declared
    return NodeArg(name, _spelling(declared), tensor.shape or [])


def output_arg(name: str, declared: _core.Type, inferred: _core.Type, symbols: set[str]) -> NodeArg:
    """As ONNX Runtime has it: an inferred number, else the declared name, else an input's name."""
    stated, found = node_arg(name, declared), node_arg(name, inferred)
    names = stated.shape if len(stated.shape) == len(found.shape) else [None] * len(found.shape)

    def chosen(own: int | str | None, length: int | str | None) -> int | str | None:
        if isinstance(length, int):
            return length
        return own if own is not None else length if length in symbols else None

    return NodeArg(name, found.type or stated.type, list(map(chosen, names, found.shape)))


def _spelling(declared: _core.Type | None) -> str:
    if declared is None or declared.kind == "unknown":
        return ""
    element = {"float32": "float", "float64": "double"}.get(name := declared._dtype_name, name)
    if declared.kind == "tensor":
        return f"tensor({element})"
    if declared.kind == "map":
        return f"map({element},{_spelling(declared.element)})"
    return f"{'seq' if declared.kind == 'sequence' else 'optional'}({_spelling(declared.element)})"
