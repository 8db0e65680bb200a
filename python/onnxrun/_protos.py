"""Makes models of the protos that ReferenceEvaluator and the backend are given. Needs onnx."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import onnx
from onnx import helper, numpy_helper
from onnx.external_data_helper import ExternalDataInfo, uses_external_data
from onnx.model_container import ModelContainer

from . import _core
from ._arrays import as_array
from ._model import Model
from ._signatures import AttributeSlot, Signature, Slot, standard_signatures

_Attributes = Mapping[str, onnx.AttributeProto]


def copy(model: onnx.ModelProto) -> onnx.ModelProto:
    result = onnx.ModelProto()
    result.CopyFrom(model)
    return result


def without_external_data(model: Model) -> onnx.ModelProto:
    """The proto as its file has it: with the data inside, it might be past protobuf's 2 GB."""
    return onnx.load_model_from_string(_core.stored_bytes(model._model))


def load(source: Any) -> Any:
    """The proto itself."""
    if isinstance(source, bytes | Model):
        return Model(source).to_proto()
    if not isinstance(source, ModelContainer):
        return source
    model = copy(source.model_proto)
    for tensor in filter(uses_external_data, model.graph.initializer):
        array = source[ExternalDataInfo(tensor).location]
        tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
    return model


def as_model(
    proto: Any, opsets: Mapping[str, int] | None, functions: Sequence[onnx.FunctionProto] = ()
) -> onnx.ModelProto:
    """The inputs and outputs of a node or a function have no types yet."""
    if isinstance(proto, onnx.ModelProto):
        if opsets is not None or functions:
            raise ValueError("a ModelProto has its own opsets and functions")
        return proto
    if isinstance(proto, onnx.GraphProto):
        if opsets is None:
            raise TypeError("a GraphProto needs opsets, as in {'': 23}")
        graph = proto
    elif isinstance(proto, onnx.FunctionProto):
        opsets = {entry.domain: entry.version for entry in proto.opset_import}
        graph = _untyped_graph(proto.node, proto.input, proto.output)
    elif isinstance(proto, onnx.NodeProto):
        versions = standard_signatures(proto.op_type, proto.domain)
        newest = {proto.domain: versions[-1].version if versions else 1}
        # Its subgraphs and its function body may use the default domain.
        opsets = {**newest, "": onnx.defs.onnx_opset_version(), **(opsets or {})}
        graph = _untyped_graph([proto], dict.fromkeys(proto.input), proto.output)
    else:
        raise TypeError(f"expected a model, a graph, a function or a node, not {type(proto)}")
    imports = [helper.make_opsetid(*entry) for entry in opsets.items()]
    model = helper.make_model(graph, opset_imports=imports, functions=functions)
    model.ir_version = helper.find_min_ir_version_for(imports, ignore_unknown=True)
    model.ir_version = max(model.ir_version, onnx.IR_VERSION_2021_7_30)  # That has functions.
    return model


def _untyped_graph(
    nodes: Iterable[onnx.NodeProto], inputs: Iterable[str], outputs: Iterable[str]
) -> onnx.GraphProto:
    def untyped(names: Iterable[str]) -> list[onnx.ValueInfoProto]:
        return [onnx.ValueInfoProto(name=name) for name in names if name]

    return helper.make_graph(list(nodes), "main", untyped(inputs), untyped(outputs))


def _type_of(value: Any) -> onnx.TypeProto:
    if value is None:
        return helper.make_optional_type_proto(onnx.TypeProto())
    if isinstance(value, list | tuple):
        return helper.make_sequence_type_proto(_type_of(value[0]) if value else onnx.TypeProto())
    if isinstance(value, dict):
        key = _core.dtype_number(as_array(list(value), None).dtype)
        return helper.make_map_type_proto(key, _type_of(as_array(list(value.values()), None)))
    return helper.make_tensor_type_proto(_core.dtype_number(as_array(value, None).dtype), None)


def _fits(declared: onnx.TypeProto, value: Any) -> bool:
    if declared.HasField("optional_type"):
        return value is None or _fits(declared.optional_type.elem_type, value)
    if declared.HasField("sequence_type") and isinstance(value, list | tuple):
        return all(_fits(declared.sequence_type.elem_type, item) for item in value)
    if not declared.HasField("tensor_type"):
        return declared.WhichOneof("value") is not None
    tensor = declared.tensor_type
    if not hasattr(value, "dtype"):  # Python's lists and numbers take the declared type.
        return True
    array = as_array(value, None)
    if tensor.elem_type != _core.dtype_number(array.dtype):
        return False
    lengths = [dim.dim_value if dim.HasField("dim_value") else -1 for dim in tensor.shape.dim]
    return not tensor.HasField("shape") or (
        len(lengths) == array.ndim
        and all(a < 0 or a == b for a, b in zip(lengths, array.shape, strict=True))
    )


def _given_names(graph: onnx.GraphProto) -> list[str]:
    sparse = [tensor.values for tensor in graph.sparse_initializer]
    return [value.name for value in (*graph.input, *graph.initializer, *sparse)]


def _outer_names(graph: onnx.GraphProto) -> list[str]:
    """What it and its subgraphs read, but do not define."""
    defined = {"", *_given_names(graph), *(name for node in graph.node for name in node.output)}
    read = [value.name for value in graph.output]
    for node in graph.node:
        read += node.input
        read += [name for a in node.attribute if a.HasField("g") for name in _outer_names(a.g)]
    return [name for name in read if name not in defined]


def feedable_names(graph: onnx.GraphProto) -> list[str]:
    return list(dict.fromkeys([*_given_names(graph), *_outer_names(graph)]))


def types_that_differ(graph: onnx.GraphProto, feeds: Mapping[str, Any]) -> dict[str, Any]:
    """For each feed that no input takes as it is declared, a type that takes it."""
    declared = {value.name: value.type for value in graph.input}
    types = {}
    for name, value in feeds.items():
        if name in declared and _fits(declared[name], value):
            continue
        # In an initializer's place too, Python's lists and numbers take its type.
        stored = () if hasattr(value, "dtype") else graph.initializer
        number = next((tensor.data_type for tensor in stored if tensor.name == name), None)
        types[name] = helper.make_tensor_type_proto(number, None) if number else _type_of(value)
        if name in declared and declared[name].HasField("optional_type"):
            types[name] = helper.make_optional_type_proto(types[name])
    return types


def retype(graph: onnx.GraphProto, types: Mapping[str, onnx.TypeProto]) -> None:
    """Makes these the inputs' types, adding any that is no input yet, and
    forgets those that may have followed from the old ones."""
    if not types:
        return
    inputs = {value.name for value in graph.input}
    graph.input.extend(onnx.ValueInfoProto(name=name) for name in types if name not in inputs)
    for value in graph.input:
        if value.name in types:
            value.type.CopyFrom(types[value.name])
    for tensor in [tensor for tensor in graph.initializer if tensor.name in types]:
        graph.initializer.remove(tensor)
    for sparse in [each for each in graph.sparse_initializer if each.values.name in types]:
        graph.sparse_initializer.remove(sparse)
    inner = [a.g for node in _all_nodes(graph.node) for a in node.attribute if a.HasField("g")]
    for each in (graph, *inner):
        del each.value_info[:]
        for value in each.output:
            value.ClearField("type")


def _all_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from _all_nodes(attribute.g.node)


def as_attributes(proto: Any, values: Mapping[str, Any]) -> dict[str, onnx.AttributeProto]:
    """What a FunctionProto is called with, over its defaults."""
    if not isinstance(proto, onnx.FunctionProto):
        return {}
    kinds = {a.ref_attr_name: a.type for node in _all_nodes(proto.node) for a in node.attribute}
    attributes = {default.name: default for default in proto.attribute_proto}
    for name, value in values.items():
        kind = kinds.get(name)
        if kind == onnx.AttributeProto.TENSOR:
            value = numpy_helper.from_array(as_array(value, None))
        elif kind in (onnx.AttributeProto.FLOAT, onnx.AttributeProto.FLOATS):
            value = as_array(value, None).astype(float).tolist()
        if kind is not None and value is not None:
            attributes[name] = helper.make_attribute(name, value, attr_type=kind or None)
    return attributes


def resolve_references(nodes: Iterable[onnx.NodeProto], given: _Attributes) -> None:
    """Puts a caller's attributes in the body of a function."""
    for node in _all_nodes(nodes):
        for attribute in [a for a in node.attribute if a.ref_attr_name]:
            if attribute.ref_attr_name in given:
                name = attribute.name
                attribute.CopyFrom(given[attribute.ref_attr_name])
                attribute.name = name
            else:
                node.attribute.remove(attribute)


def hand_over(
    model: onnx.ModelProto, classes: Sequence[Any], evaluator: type
) -> list[Callable[..., Any]]:
    """Makes an operator of each node that one of onnx.reference's OpRun classes implements.

    Such a class is made for one node and knows no schema, so the node gets a domain of its own.
    """
    by_name = {(each.op_domain, each.__name__): each for each in reversed(classes)}
    context = {
        "log": lambda *_: None,
        "opsets": {entry.domain: entry.version for entry in model.opset_import},
        "verbose": 0,
        "new_ops": by_name,
        "evaluator_cls": evaluator,
    }
    operators: list[Callable[..., Any]] = []
    for owner, nodes in [(model, model.graph.node), *((f, f.node) for f in model.functions)]:
        for node in _all_nodes(nodes):
            if implementation := by_name.get((node.domain, node.op_type)):
                original = onnx.NodeProto.FromString(node.SerializeToString())
                node.domain = f"python.{len(operators)}"
                for importer in [model] if owner is model else [model, owner]:
                    importer.opset_import.add(domain=node.domain, version=1)
                operators.append(_wrap(implementation(original, context), node))
    return operators


def _wrap(instance: Any, node: onnx.NodeProto) -> Callable[..., Any]:
    # The instance has read the attributes, but for those that a function's caller gives.
    linked = {a.ref_attr_name: a.type for a in node.attribute if a.ref_attr_name}
    del node.attribute[:]
    slots = []
    for name, number in linked.items():
        node.attribute.add(name=name, ref_attr_name=name, type=number)
        kind = onnx.AttributeProto.AttributeType.Name(number).lower()
        slots.append(AttributeSlot(name, kind.removeprefix("sparse_").replace("_proto", "")))
    count = len(node.output)

    def run(*inputs: Any, **attributes: Any) -> Any:
        return instance.run(*inputs, linked_attributes=attributes if linked else None)[:count]

    vars(run)["onnx_signature"] = Signature(
        node.domain,
        node.op_type,
        1,
        tuple(Slot(f"input{at}", "optional") for at in range(len(node.input))),
        tuple(Slot(f"output{at}", "optional") for at in range(count)),
        tuple(slots),
    )
    return run
