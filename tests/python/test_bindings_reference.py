"""ReferenceEvaluator gives what onnx.reference's gives."""

import os
import pickle

import numpy as np
import onnx
import onnx.reference
import onnxrun
import pytest
from bindings_support import floats, parse, same
from onnx.reference.op_run import OpRun

MODEL = parse(
    """g (float[2] x) => (float[2] y) <float[1] w = {3}> {
         t = Neg(x)  unused = Abs(w)  y = Mul(t, w) }"""
)
FREE = parse("g (float[2] x) => (float[2] y) { t = Neg(x)  y = Relu(t) }")
FUNCTION = onnx.parser.parse_function(
    """<domain: "mine", opset_import: ["": 20]>
       Scale <slope> (x) => (y) { t = Constant<value_float: float = @slope>()  y = Mul(x, t) }"""
)
CALLER = onnx.parser.parse_graph(
    "g (float[2] x) => (float[2] y) { y = mine.Scale<slope = 2.0>(x) }"
)
TEXT = np.array(["a", "b"], object)
X = {"x": floats(1, -2)}


class Shift(OpRun):
    op_domain = "mine"

    def _run(self, x, skipped=None, by=None, times=None):
        return (x + by * times,)


class Relu(OpRun):
    def _run(self, x):
        return (x + 1,)


CUSTOM = parse(
    'g (float[2] x) => (float[2] y) { a = mine.Shift<times = 2.0>(x, "", x)  y = Relu(a) }',
    domains=', "mine": 1',
)
BRANCHING = onnx.parser.parse_node(
    """y = If(c) <then_branch = t () => (float[2] a) { a = Neg(x) },
                  else_branch = e () => (float[2] b) { b = Abs(x) }>"""
)
OPEN = onnx.parser.parse_graph("g (float[2] x) => (float[2] y) { y = Add(x, outer) }")
CASES = {
    "fed initializer": (MODEL, {}, {**X, "w": floats(5)}, {}),
    "fed initializer of another shape": (MODEL, {}, {**X, "w": floats(5, 6)}, {}),
    "outer value": (OPEN, {"opsets": {"": 20}}, {**X, "outer": floats(7)}, {}),
    "feed that a node computes": (FREE, {}, {**X, "t": floats(9, 9)}, {}),
    "model": (MODEL, {}, X, {}),
    "bytes": (MODEL.SerializeToString(), {}, X, {}),
    "other type and shape": (FREE, {}, {"x": np.ones((3, 1))}, {}),
    "extra feed": (FREE, {}, {**X, "spare": floats(0)}, {}),
    "graph": (CALLER, {"opsets": {"": 20, "mine": 1}, "functions": [FUNCTION]}, X, {}),
    "function": (FUNCTION, {}, X, {"attributes": {"slope": np.float32(0.5)}}),
    "node": (onnx.helper.make_node("Add", ["x", "x"], ["y"]), {}, X, {}),
    "sequence": (
        onnx.helper.make_node("ConcatFromSequence", ["x"], ["y"], axis=0),
        {},
        {"x": [floats(1), floats(2)]},
        {},
    ),
    "sequence of another type": (
        parse("g (seq(float[2]) x) => (float[4] y) { y = ConcatFromSequence<axis = 0>(x) }"),
        {},
        {"x": [np.ones(2), np.full(2, 0.1)]},
        {},
    ),
    "optional of another type": (
        parse("g (optional(float[2]) x) => (float[2] y) { y = OptionalGetElement(x) }"),
        {},
        {"x": np.full(2, 0.1)},
        {},
    ),
    "strings": (onnx.helper.make_node("Identity", ["x"], ["y"]), {}, {"x": TEXT}, {}),
    "new_ops": (CUSTOM, {"new_ops": [Shift, Relu]}, X, {}),
}


@pytest.mark.parametrize("proto, options, feeds, extra", CASES.values(), ids=CASES)
def test_it_agrees_with_onnx_reference(proto, options, feeds, extra):
    theirs = onnx.reference.ReferenceEvaluator(proto, **options)
    ours = onnxrun.ReferenceEvaluator(proto, **options)
    assert ours.output_names == theirs.output_names
    assert set(ours.input_names) == set(theirs.input_names)
    same(ours.run(None, feeds, **extra), theirs.run(None, feeds, **extra))
    actual, expected = (
        each.run(None, feeds, intermediate=True, **extra) for each in (ours, theirs)
    )
    assert list(actual) == list(expected)
    for name in expected:
        same(actual[name], expected[name])


def test_a_subgraph_reads_a_fed_outer_value():
    same(onnxrun.ReferenceEvaluator(BRANCHING).run(None, {**X, "c": np.array(True)})[0], -X["x"])


def test_a_fed_initializer_lasts_for_one_run():
    evaluator = onnxrun.ReferenceEvaluator(MODEL)
    same(evaluator.run(None, {**X, "w": [10]})[0], floats(-10, 20))
    same(evaluator.run(None, X)[0], floats(-3, 6))


def test_a_python_operator_in_a_function_gets_the_callers_attributes():
    model = parse(
        """g (float[2] x) => (float[2] y) { y = mine.Outer<n = 5.0>(x) }
           <domain: "mine", opset_import: ["mine": 1]>
           Outer <n> (x) => (y) { y = mine.Shift<times: float = @n>(x, "", x) }""",
        domains=', "mine": 1',
    )
    same(onnxrun.ReferenceEvaluator(model, new_ops=[Shift]).run(None, X)[0], floats(6, -12))
    assert model.functions[0].node[0].domain == "mine"


def test_a_path_is_read_as_a_session_reads_it(tmp_path):
    text = '<ir_version: 10, opset_import: ["": 20]> g (float[1] x) => (float[1] y) { y = Neg(x) }'
    (tmp_path / "é m.onnxtxt").write_text(text, "utf-16")
    reader, writer = os.pipe()
    os.write(writer, text.encode())
    os.close(writer)
    for path in tmp_path, f"/dev/fd/{reader}":
        same(onnxrun.ReferenceEvaluator(path).run(None, {"x": floats(2)})[0], floats(-2))
    os.close(reader)


def test_a_file_with_external_data(tmp_path, capsys):
    g = onnxrun.GraphBuilder()
    g.output("y", g.input("x", np.float32, [1]) + g.initializer("w", np.ones(5000, np.float32)))
    g.build().save(tmp_path / "m.onnx", external_data=True)
    evaluator = onnxrun.ReferenceEvaluator(str(tmp_path / "m.onnx"), verbose=3)
    assert evaluator.run(["y"], {"x": floats(1)})[0].sum() == 10_000
    assert capsys.readouterr().out == "Add(x, w) -> y\n + y: float32:(5000,) in [2.0, 2.0]\n"
    evaluator = pickle.loads(pickle.dumps(evaluator))
    assert evaluator.run(None, {"x": np.ones((2, 1), np.float32)})[0].shape == (2, 5000)
