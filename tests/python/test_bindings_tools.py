"""The builder, operators written in Python, and check, fix and diff."""

import ast
import pickle
import re
from pathlib import Path

import numpy as np
import onnx
import onnxrun
import pytest
from bindings_support import floats, parse, same, session_of
from onnx.reference import ReferenceEvaluator
from product import ROOT


def run(g, operators=(), **feeds):
    return onnxrun.InferenceSession(g.build(), operators=operators).run(None, feeds)


def test_the_builder_leaves_slots_empty():
    g = onnxrun.GraphBuilder(opset=20)
    x = g.input("x", np.float32, ["N"])
    big = g.Resize(x, sizes=[4], name="up")
    g.output("y", g.Clip(big, max=6))
    assert (big.dtype, big.shape) == (np.float32, [4])
    proto = g.build().to_proto()
    onnx.checker.check_model(proto, full_check=True)
    assert [[bool(name) for name in node.input] for node in proto.graph.node] == [
        [True, False, False, True],
        [True, False, True],
    ]
    same(ReferenceEvaluator(proto).run(None, {"x": floats(-1, 9)})[0], floats(-1, -1, 6, 6))


def test_the_builders_mistakes_name_the_line():
    g = onnxrun.GraphBuilder()
    x = g.input("x", np.float32, [2])
    with pytest.raises(TypeError, match="name the rest: min=, max="):
        g.Clip(x, 6)
    with pytest.raises(onnxrun.Error, match=r"test_bindings_tools.py:\d+: .*'size'.*'sizes'"):
        g.Resize(x, size=[4])
    with pytest.raises(onnxrun.Error, match="given twice"):
        g.Relu(x, X=x)
    with pytest.raises(AttributeError, match="no operator 'Resise'"):
        g.Resise(x)
    with pytest.raises(onnxrun.Error, match="does not fit int32"):
        g.constant([1.5], np.int32)
    with pytest.raises(TypeError, match="no value until"):
        bool(x)


@pytest.mark.parametrize("opset", [11, 23])
def test_lists_outputs_and_arithmetic_at_any_opset(opset):
    g = onnxrun.GraphBuilder(opset)
    weights = floats(1, 2, 3, 4)
    x = g.input("x", np.float32, [2])
    both = weights * g.Concat(x, -x, axis=0)
    weights[:] = 0
    low, high = g.Split(both, split=[1, 3])
    top = g.TopK(high, 2)
    g.output("a", g.Concat([low, 1 - top / 2], axis=0))
    g.output("b", g.Cast(g.Unsqueeze(top.Indices, [0]), to=np.int32))
    a, b = run(g, x=floats(1, 2))
    same(a, floats(1, -1, 2.5))
    same(b, np.array([[0, 1]], np.int32))


def test_a_constant_has_the_type_that_is_asked_for():
    g = onnxrun.GraphBuilder()
    assert g.constant([0.5]).dtype == np.float32
    assert g.constant(np.zeros((0, 3)), np.int8).shape == [0, 3]
    g.output("y", g.constant([1, 2**64 - 1], np.uint64))
    assert run(g)[0].tolist() == [1, 2**64 - 1]


def test_bodies_and_functions():
    g = onnxrun.GraphBuilder()
    x = g.input("x", np.float32, [1])
    flag = g.defaulted_input("flag", True)

    def leaky(x, *, slope: float = 0.5):
        return g.LeakyRelu(x, alpha=slope)

    g.function("Leaky", leaky)
    (total,) = g.Loop(M=3, v_initial=x, body=lambda index, go_on, total: (go_on, total + x))
    branches = {"then_branch": lambda: g.Leaky(total), "else_branch": lambda: g.Leaky(x, slope=2)}
    g.output("y", g.If(flag, **branches)[0])
    same(run(g, x=floats(-3))[0], floats(-6))
    same(run(g, x=floats(-4), flag=False)[0], floats(-8))
    with pytest.raises(ZeroDivisionError):
        g.If(flag, then_branch=lambda: 1 / 0, else_branch=lambda: x)


def test_the_stub_types_every_operator():
    stub = Path(onnxrun.__file__).with_name("_operator_calls.pyi").read_text()
    compile(stub, "stub", "exec")  # That also refuses a parameter which is there twice.
    methods = ast.parse(stub).body[-1].body
    calls = {node.name: node.args for node in methods if isinstance(node, ast.FunctionDef)}
    assert {schema.name for schema in onnx.defs.get_all_schemas()} <= set(calls)
    assert [arg.arg for arg in calls["Resize"].args] == ["self", "X"]
    assert {"roi", "scales", "sizes", "mode"} <= {arg.arg for arg in calls["Resize"].kwonlyargs}


@onnxrun.operator("com.example.Affine", outputs={"Y": "X", "count": np.int64})
def affine(X, low=None, bias=None, *, scale: float = 2.0, axes: list[int] | None = None):
    assert low is None and not X.flags.writeable
    return X * scale + (0 if bias is None else bias), len(axes or [])


def test_a_custom_operator_builds_checks_runs_and_pickles():
    g = onnxrun.GraphBuilder()
    g.declare(affine)
    x = g.input("x", np.float32, [2])
    made = g.Affine(g.Affine(x), bias=x, scale=10, axes=[4, 5])
    g.output("y", g.Neg(made.Y))
    g.output("n", made.count)
    assert "error" in {finding.severity for finding in onnxrun.check(g.build())}
    assert "error" not in {f.severity for f in onnxrun.check(g.build(), operators=[affine])}
    session = pickle.loads(pickle.dumps(onnxrun.InferenceSession(g.build(), operators=[affine])))
    y, n = session.run(None, {"x": floats(1, 2)})
    same(y, floats(-21, -42))
    same(n, np.array(2))


def test_a_python_kernel_replaces_a_standard_one():
    buffer = floats(0, 0)

    @onnxrun.operator("Concat")
    def backwards(*inputs, axis):
        return np.concatenate(inputs[::-1], axis, out=buffer)

    session = session_of(
        """g (float[1] a, float[1] b) => (float[2] y, float[2] z) {
             y = Concat<axis = 0>(a, b)  z = Concat<axis = 0>(b, a) }""",
        operators=[backwards],
    )
    same(session.run(None, {"a": [1], "b": [2]}), [floats(2, 1), floats(1, 2)])


def run_as_relu(function):
    text = "g (float[1] x) => (float[1] y) { [mine] y = Relu(x) }"
    return session_of(text, operators=[onnxrun.operator("Relu")(function)]).run(None, {"x": [1]})


def test_an_operators_exception_is_the_cause():
    with pytest.raises(onnxrun.Error, match=r'"mine".*KeyError: 7') as raised:
        run_as_relu(lambda X: {}[7])
    assert isinstance(raised.value.__cause__, KeyError) and raised.value.__cause__.__traceback__

    def interrupted(X):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_as_relu(interrupted)


@pytest.mark.parametrize(
    "function, text",
    [
        (lambda X: None, "returns None"),
        (lambda X: (), "too few values to fill output 'Y'"),
        (lambda X: (X, X), "returns 2 values"),
        (lambda X: X.astype(int), "'Y' must be float32, but is int64"),
        (lambda x: x, "asks for 'x'"),
        (lambda: 1, "never asks for input 'X'"),
    ],
)
def test_an_operator_that_does_not_fit_is_refused(function, text):
    with pytest.raises(onnxrun.Error, match=text) as raised:
        run_as_relu(function)
    assert raised.value.node == "mine" and raised.value.__cause__ is None


def test_check_finds_what_fix_repairs():
    model = parse("g (float[N] x) => (float[2] y) <int64[1] s = {2}> { [up] y = Resize(x, s) }")
    finding = onnxrun.check(model)[0]
    assert (finding.severity, finding.node, finding.fits) == ("error", "up", ["sizes"])
    assert finding.fixable and str(finding).startswith('error: node "up"')
    result = onnxrun.fix(model, dims={"N": 1})
    assert result.verified and not result.remaining and len(result.changes) == 2
    assert list(result.model.to_proto().graph.node[0].input) == ["x", "", "", "s"]
    assert result.model.inputs["x"].shape == [1]


def test_diff_names_the_first_node_that_parts():
    text = "g (float[8] x) => (float[8] y) {{ a = Neg(x)  [odd] b = {}(a)  y = Exp(b) }}"
    relu, other = parse(text.format("Relu")), parse(text.format("Abs"))
    assert onnxrun.diff(relu, other).first.node == "odd"
    for against in (relu, "float64", "unoptimized"):
        result = onnxrun.diff(relu, against)
        assert result.first is None and result.values
    x = np.arange(8, dtype=np.float32)
    assert onnxrun.diff(relu, {"a": -x, "b": x}, {"x": x}).first.value == "b"


def test_messages_escape_names():
    text = 'g (float[1] "\x1bx") => (float[1] "\x1by") {{ "\x1by" = {}("\x1bx") }}'
    model, other = parse(text.format("Neg")), parse(text.format("Exp"))
    with pytest.raises(onnxrun.Error) as raised:
        onnxrun.InferenceSession(model).run(None, {"\x1bx": ["a"]})
    for message in str(raised.value), str(onnxrun.diff(model, other).first):
        assert r"\x1b" in message and "\x1b" not in message


def test_the_manuals_examples_run():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    names = {}
    exec("\n".join(blocks), names)
    same(names["y"], floats(-1, -1, 6, 6))
    same(names["custom"].run(["z"], {"x": floats(1, 2, 3, 4)})[0], floats(2, 4, 6, 8))
    assert names["fixed"].verified and names["first"] is None


@pytest.mark.parametrize(
    ("call", "name", "value"),
    [
        (onnxrun.fix, "keep_io", 1),
        (onnxrun.fix, "tolerance", "0.1"),
        (onnxrun.seeded_inputs, "seed", -1),
        (onnxrun.seeded_inputs, "seed", 2**64),
    ],
)
def test_a_wrong_argument_is_named(call, name, value):
    with pytest.raises(onnxrun.Error, match=f"{name} .*{value}"):
        call(parse("g (float[2] x) => (float[2] y) { y = Neg(x) }"), **{name: value})
