"""Sessions, with the calls of ONNX Runtime's."""

from __future__ import annotations

import functools
import os
import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn, Unpack

from . import _background, _core
from ._errors import Error, ModelWarning
from ._failures import MissingInput, RefusedModel, classify, classify_run
from ._io_binding import IOBinding
from ._model import Model, ModelMetadata, ModelSource, NodeArg, node_arg, output_arg
from ._observer import Observer, notify
from ._options import (
    RunOptions,
    SessionOptions,
    Settings,
    copy_options,
    core_options,
    process_defaults,
)
from ._ort_value import OrtValue
from ._profiling import Profile
from ._providers import CPU, Provider, device_for, providers_of

# They write a cache in place, and never make it shorter.
_CACHE_WRITERS = {"Attention", "GroupQueryAttention", "MultiHeadAttention", "TensorScatter"}


class InferenceSession:
    """A model, ready to run. Any number of threads may run it at once."""

    def __init__(
        self,
        path_or_bytes: ModelSource,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        disabled_optimizers: Iterable[str] | None = None,
        enable_fallback: bool = True,
        read_config_from_model: int = 0,
        **settings: Unpack[Settings],
    ) -> None:
        """The settings overrule `sess_options` and `providers`.

        The three other keywords are ONNX Runtime's, and do nothing.
        """
        options = copy_options(sess_options)
        if sess_options is not None:
            settings.setdefault("threads", max(options.intra_op_num_threads, 0))
            settings.setdefault("optimize", int(options.graph_optimization_level) != 0)
        if providers and "device" not in settings:
            settings["device"] = device_for(providers, provider_options)
        settings["operators"] = tuple(settings.get("operators", ()))
        path = os.fspath(path_or_bytes) if isinstance(path_or_bytes, str | os.PathLike) else None
        self.__setstate__((Model(path_or_bytes), process_defaults | settings, options, path))
        for warning in self._session.warnings():
            warnings.warn(warning, ModelWarning, stacklevel=2)

    def __getstate__(self) -> tuple[Any, ...]:
        return self.model, self._settings, self._options, self._model_path

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        model, settings, *rest = state  # A pickle of the first release has no more.
        options, path = rest or (SessionOptions(), None)
        self.model: Model = _with_free_lengths(model, options)
        self._options: SessionOptions = options
        self._model_path: str | None = path  # Libraries read it, under ONNX Runtime's name.
        self._profile: Profile | None = None
        if options.enable_profiling:
            # On a device, any step might be the CPU's.
            provider = CPU if settings.get("device", "cpu") == "cpu" else ""
            self._profile = Profile(options.profile_file_prefix, provider)
        self._timeline = self._profile.timeline if self._profile else None
        self._plan(settings)

    def _plan(self, settings: Settings) -> None:
        start = time.perf_counter()
        try:
            self._session = _core.Session(self.model._model, core_options(settings))
        except Error as error:
            classify(error, RefusedModel)
            raise
        self._settings = settings
        if self._timeline:
            self._timeline.add("session_initialization", time.perf_counter() - start)

    def run(
        self,
        output_names: Iterable[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
        *,
        observer: Observer | None = None,
        into: Mapping[str, _core.Buffer] | None = None,
    ) -> list[Any]:
        """Computes any values of the main graph, by name: for None, the model's outputs.

        The results share no memory with the inputs or with those of another run. `observer` is
        called after each of the model's nodes, and what it raises ends the run.

        An input that is a Buffer is given up to the run, and the outputs that `into` names are left
        in their Buffers. A cache that is both grows where it is.
        """
        feeds, given_up = {}, {}
        for name, value in dict(input_feed).items():
            if isinstance(value, _core.Buffer):
                given_up[name] = value
            else:
                feeds[name] = value._value if isinstance(value, OrtValue) else value
        bound = dict(into or {})
        for name, buffer in bound.items():
            if not isinstance(buffer, _core.Buffer):
                raise TypeError(f"output {name!r} goes into a Buffer, not {type(buffer).__name__}")
        callback = None if observer is None else functools.partial(notify, observer)
        try:
            return self._session.run(
                output_names, feeds, callback, run_options, given_up, bound, self._timeline
            )
        except Error as error:
            classify_run(error, lacks_input=bool(self._missing({**feeds, **given_up})))
            raise

    def run_with_ort_values(
        self,
        output_names: Iterable[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        names = _kept(output_names)
        values = self.run(names, input_dict_ort_values, run_options)
        return self._as_ort_values(names or [arg.name for arg in self.get_outputs()], values)

    def run_async(
        self,
        output_names: Iterable[str] | None,
        input_feed: Mapping[str, Any],
        callback: _background.Callback,
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Returns at once. Another thread then calls callback(results, user_data, ""), or with no
        results and an error's text. Do not change the inputs until then."""
        if missing := self._missing(input_feed):
            raise MissingInput(f"no value is given for input {', '.join(map(repr, missing))}")
        run = functools.partial(self.run, _kept(output_names), dict(input_feed), run_options)
        _background.start(run, callback, user_data)

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        if iobinding._session is not self:
            raise ValueError("this IOBinding was made for another session")
        iobinding._run(run_options)

    def get_inputs(self) -> list[NodeArg]:
        return [node_arg(*entry) for entry in self.model.inputs.items()]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [node_arg(*entry) for entry in self.model.defaulted_inputs.items()]

    def get_outputs(self) -> list[NodeArg]:
        """With the shapes that follow from those of the inputs."""
        return [NodeArg(arg.name, arg.type, list(arg.shape)) for arg in self._outputs]

    def get_modelmeta(self) -> ModelMetadata:
        return self.model.metadata

    def get_session_options(self) -> SessionOptions:
        """A copy of those that it was given."""
        return copy_options(self._options)

    def get_providers(self) -> list[str]:
        return list(self.get_provider_options())

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return providers_of(self._settings.get("device", "cpu"))

    def set_providers(
        self,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Plans the model again, for another device. Runs that are under way finish on the old."""
        self._plan({**self._settings, "device": device_for(providers or (), provider_options)})

    def disable_fallback(self) -> None:
        """For ONNX Runtime's scripts. A run that fails is never tried again elsewhere."""

    def enable_fallback(self) -> None:
        """Likewise."""

    def end_profiling(self) -> str:
        """Writes the profile and returns its path; "" if none is being taken."""
        if not (self._profile and self._timeline):
            return ""
        self._timeline = None
        return self._profile.end()

    def get_profiling_start_time_ns(self) -> int:
        return self._profile.start_time_ns if self._profile else 0

    def value_names(self) -> list[str]:
        """Every name that run() can be asked for, in the order of computation."""
        return self._session.value_names()

    @property
    def _sess(self) -> NoReturn:
        """ONNX Runtime's IOBinding asks for its own compiled session under this name."""
        raise AttributeError(
            "ONNX Runtime's classes cannot use an onnxrun session: call "
            "onnxrun.replace_onnxruntime() before importing the library that makes them"
        )

    @functools.cached_property
    def _outputs(self) -> list[NodeArg]:
        inputs = [*self.get_inputs(), *self.get_overridable_initializers()]
        symbols = {length for arg in inputs for length in arg.shape if isinstance(length, str)}
        model = self.model._model
        inferred = model.inferred_outputs(core_options(self._settings))
        return [
            output_arg(name, declared, found, symbols)
            for (name, declared), (_, found) in zip(model.outputs(), inferred, strict=True)
        ]

    @functools.cached_property
    def _output_args(self) -> dict[str, NodeArg]:
        return {arg.name: arg for arg in self._outputs}

    @functools.cached_property
    def _cache_updates(self) -> set[tuple[str, str]]:
        """Pairs of a value and an output that may be its past and its present."""
        return {
            (past, present)
            for op_type, inputs, outputs in self.model._model.nodes()
            if op_type in _CACHE_WRITERS
            for past in inputs
            for present in outputs
            if present in self._output_args
        }

    def _as_ort_values(self, names: Iterable[str], values: Iterable[Any]) -> list[OrtValue]:
        known = self._output_args
        return [
            OrtValue(value, known[name].type if name in known else "")
            for name, value in zip(names, values, strict=True)
        ]

    def _missing(self, feeds: Mapping[str, Any]) -> list[str]:
        inputs = self.model.inputs.items()
        return [name for name, type in inputs if name not in feeds and type.kind != "optional"]


def _kept(names: Iterable[str] | None) -> Iterable[str] | None:
    """To be read later, or twice. A lone string is left for run() to refuse."""
    return names if names is None or isinstance(names, str) else list(names)


def _with_free_lengths(model: Model, options: SessionOptions) -> Model:
    by_name, by_denotation = options._lengths_by_name, options._lengths_by_denotation
    if not by_name and not by_denotation:
        return model
    try:
        return Model._wrap(model._model.with_lengths(by_name, by_denotation))
    except Error as error:
        classify(error, RefusedModel)
        raise
