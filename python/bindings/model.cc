#include "onnxrun/model.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "bindings.h"
#include "onnxrun/free_lengths.h"
#include "onnxrun/infer_shapes.h"
#include "onnxrun/outline.h"

namespace onnxrun::python {
namespace {

nb::object shape_of(const Type& type) {
  if (!type.shape) return nb::none();
  nb::list lengths;
  for (const Dim& dim : *type.shape) {
    if (dim.is_fixed()) {
      lengths.append(dim.size);
    } else {
      lengths.append(dim.symbol.empty() ? nb::none() : nb::object(to_str(dim.symbol)));
    }
  }
  return lengths;
}

Dim to_dim(nb::handle length) {
  if (length.is_none()) return {};
  if (nb::isinstance<nb::str>(length)) return from_str(length);
  int64_t size = 0;
  if (nb::try_cast(length, size)) return size;
  throw Error("a length is an int, a str or None, not " + from_str(nb::repr(length)));
}

Type tensor_type(nb::handle dtype, nb::handle shape) {
  if (shape.is_none()) return Type::tensor(to_dtype(dtype));
  Dims dims;
  for (const nb::handle length : shape) dims.push_back(to_dim(length));
  return Type::tensor(to_dtype(dtype), std::move(dims));
}

const char* kind_of(const Type& type) {
  switch (type.kind) {
    case Type::Kind::Tensor: return "tensor";
    case Type::Kind::Sequence: return "sequence";
    case Type::Kind::Map: return "map";
    case Type::Kind::Optional: return "optional";
    default: return "unknown";
  }
}

nb::dict by_name(const std::vector<ValueInfo>& values) {
  nb::dict types;
  for (const ValueInfo& value : values) types[to_str(value.name)] = Type(value.type);
  return types;
}

// A name may be there twice.
nb::list in_order(const std::vector<ValueInfo>& values) {
  nb::list pairs;
  for (const ValueInfo& value : values)
    pairs.append(nb::make_tuple(to_str(value.name), Type(value.type)));
  return pairs;
}

nb::list inferred_outputs(const Model& model, const SessionOptions& options) {
  return in_order([&] {
    const ReleasedGil released;
    return infer_outputs(model, options.registry);
  }());
}

// Those of the main graph, each as its operator, what it reads and what it makes.
nb::list nodes_of(const Model& model) {
  const auto names_in = [](const std::vector<SlotOutline>& slots) {
    std::vector<std::string> names;
    for (const SlotOutline& slot : slots)
      names.insert(names.end(), slot.values.begin(), slot.values.end());
    return to_strs(names);
  };
  const ModelOutline whole = [&] {
    const ReleasedGil released;
    return outline(model, Registry::standard(), {.most_elements = 0});
  }();
  nb::list nodes;
  for (const NodeOutline& node : whole.graph.nodes)
    nodes.append(
        nb::make_tuple(to_str(node.op_type), names_in(node.inputs), names_in(node.outputs)));
  return nodes;
}

Model with_free_lengths(const Model& model, const nb::dict& by_name,
                        const nb::dict& by_denotation) {
  FreeLengths lengths;
  for (const auto [key, length] : by_name) lengths.by_name[from_str(key)] = to_dim(length).size;
  for (const auto [key, length] : by_denotation)
    lengths.by_denotation[from_str(key)] = to_dim(length).size;
  return with_lengths(model, lengths);
}

}  // namespace

void bind_model(nb::module_& module) {
  nb::class_<Type>(module, "Type", "What is known of a value before it is computed.")
      .def(nb::init<>())
      .def_static("tensor", &tensor_type, nb::arg("dtype").none(), nb::arg("shape") = nb::none())
      .def_static("sequence", &Type::sequence)
      .def_static("optional", &Type::optional)
      .def_static("map",
                  [](nb::handle key, const Type& value) { return Type::map(to_dtype(key), value); })
      .def_prop_ro("kind", &kind_of)
      .def_prop_ro("dtype", [](const Type& type) { return to_numpy(type.dtype); })
      .def_prop_ro("shape", &shape_of)
      .def_prop_ro("element",
                   [](const Type& type) {
                     return type.element ? nb::cast(Type(*type.element)) : nb::none();
                   })
      .def_prop_ro("_dtype_name", [](const Type& type) { return to_string(type.dtype); })
      .def("__repr__", [](const Type& type) { return to_str(to_string(type)); });

  nb::class_<Model>(module, "Model")
      .def_static("load",
                  [](nb::handle path) {
                    const std::string name = from_str(path);
                    const ReleasedGil released;
                    return Model::load(name);
                  })
      .def_static(
          "from_bytes",
          [](const nb::bytes& bytes) { return Model::from_bytes({bytes.c_str(), bytes.size()}); })
      .def_static("from_text", &Model::from_text, WithoutGil())
      .def("save",
           [](const Model& model, nb::handle path, bool external_data) {
             const std::string name = from_str(path);
             const ReleasedGil released;
             model.save(name, {.external_data = external_data});
           })
      .def("to_bytes",
           [](const Model& model) {
             const std::string bytes = model.to_bytes();
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def("to_text", [](const Model& model) { return to_str(model.to_text()); })
      .def("opset", &Model::opset)
      .def("path", [](const Model& model) { return to_str(model.path()); })
      .def("inputs", [](const Model& model) { return by_name(model.inputs()); })
      .def("defaulted_inputs", [](const Model& model) { return by_name(model.defaulted_inputs()); })
      .def("outputs", [](const Model& model) { return in_order(model.outputs()); })
      .def("inferred_outputs", &inferred_outputs)
      .def("nodes", &nodes_of)
      .def("with_lengths", &with_free_lengths);

  module.def("numbered_dtype", [](int64_t number) {
    return to_numpy(dtype_numbered(number).value_or(DType::Undefined));
  });
}

}  // namespace onnxrun::python
