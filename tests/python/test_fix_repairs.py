"""What `check` finds and `fix` mends with no flags."""

import random
import re

import numpy as np
import onnx
import onnxrun
import pytest
from deploy_support import complaints, fixed, in_onnx_runtime, model_of, operators, proto_of
from product import BACKEND_CASES, onnx_run

X = np.arange(-2, 4, dtype="f4").reshape(2, 3)
HEAD = "g (float[2,3] x) => (float[?,?] y) "
BRANCHING = """g (float[2,3] x) => (float[2,3] y) <bool c = {{1}}> {{
    t = Relu(x)
    y = If(c) <then_branch = {}, else_branch = b () => (float[2,3] v) {{ v = Neg(x) }}> }}"""

REPAIRS = {
    "float32 constant among halves": (
        "slot-type",
        model_of(
            HEAD + "<float k = {0.5}> { h = Cast<to=10>(x)  s = Mul(k, h)  y = Cast<to=1>(s) }"
        ),
        X / 2,
    ),
    "float32 ones among halves": (
        "slot-type",
        model_of(
            HEAD
            + "{ h = Cast<to=10>(x)  n = Shape(x)  k = ConstantOfShape<value = float[1] {1}>(n)"
            " s = Add(k, h)  y = Cast<to=1>(s) }"
        ),
        X + 1,
    ),
    "int32 shape": (
        "slot-type",
        model_of(HEAD + "<int32[2] s = {3, 2}> { y = Reshape(x, s) }"),
        X.reshape(3, 2),
    ),
    "computed int32 shape": (
        "slot-type",
        model_of(HEAD + "<int32[2] s = {-3, 2}> { a = Abs(s)  y = Reshape(x, a) }"),
        X.reshape(3, 2),
    ),
    "int32 among lengths": (
        "slot-type",
        model_of(
            HEAD + "<int32[1] one = {1}> { n = Shape<end=1>(x)  m = Shape<start=1>(x)"
            " all = Mul(n, m)  s = Concat<axis=0>(one, all)  y = Reshape(x, s) }"
        ),
        X.reshape(1, 6),
    ),
    "bounds of two widths": (
        "slot-type",
        model_of(HEAD + "<int32[1] a = {1}, int64[1] b = {2}> { y = Slice(x, a, b) }"),
        X[1:],
    ),
    "attribute for an input": (
        "attribute",
        model_of(HEAD + "{ y = ReduceMax<axes=[1], noop_with_empty_axes=0>(x) }", 18),
        X.max(1, keepdims=True),
    ),
    "attributes for bounds": (
        "attribute",
        model_of(HEAD + "{ y = Clip<max=1.0>(x) }"),
        np.minimum(X, 1),
    ),
    "required input as an attribute": (
        "empty-slot",
        model_of(HEAD + "{ y, i = TopK<k=1>(x) }"),
        X.max(1, keepdims=True),
    ),
    "input for an attribute": (
        "too-many-values",
        model_of(HEAD + "<int64[1] a = {0}> { y = ReduceMean(x, a) }", 13),
        X.mean(0, keepdims=True),
    ),
    "empty slot too many": ("extra-empty-slot", model_of(HEAD + '{ y = Neg(x, "") }'), -X),
    "parts not counted": ("uncounted-parts", model_of(HEAD + "{ y, z = Split(x) }", 18), X[:1]),
    "missing import": (
        "opset",
        model_of(HEAD + "{ y = ai.onnx.ml.Scaler<offset=[1.0], scale=[2.0]>(x) }"),
        (X - 1) * 2,
    ),
    "function not imported": (
        "missing-import",
        model_of(
            HEAD + '{ y = local.F(x) } <domain: "local", opset_import: ["": 17]>'
            " F (a) => (b) { b = Neg(a) }"
        ),
        -X,
    ),
    "input twice": (
        "defined-twice",
        model_of("g (float[2,3] x, float[2,3] x) => (float[2,3] y) { y = Neg(x) }"),
        -X,
    ),
    "initializer twice": (
        "defined-twice",
        model_of(HEAD + "<float k = {2}, float k = {2}> { y = Mul(x, k) }"),
        2 * X,
    ),
    "name reused": (
        "reused-name",
        model_of(BRANCHING.format("a () => (float[2,3] t) { t = Abs(x) }")),
        abs(X),
    ),
    "name read and reused": (
        "reused-name",
        model_of(BRANCHING.format("a () => (float[2,3] u) { t = Neg(t)  u = Add(t, t) }")),
        -2 * np.maximum(X, 0),
    ),
    "outer value returned": (
        "outer-output",
        model_of(BRANCHING.format("a () => (float[2,3] t) {}")),
        np.maximum(X, 0),
    ),
    "stale shape in a branch": (
        "stale-output-type",
        model_of(BRANCHING.format("a () => (float[7] u) { u = Abs(x) }")),
        abs(X),
    ),
    "IR 3": (
        "unlisted-initializer",
        model_of(HEAD + "<float k = {2}> { y = Mul(x, k) }", 8, 3),
        2 * X,
    ),
    "no shape": ("undeclared", model_of("g (float[2,3] x) => (float[] y) { y = Neg(x) }"), -X),
    "frozen length": (
        "frozen-length",
        model_of("g (float[N,3] x) => (float[2,3] y) { y = Concat<axis=0>(x, x) }"),
        np.tile(X, (2, 1)),
    ),
    "frozen count": (
        "frozen-length",
        model_of("g (float[2,3] x) => (int64[2,6] y) { y = NonZero(x) }"),
        np.nonzero(X),
    ),
    "batch of one": (
        "baked-batch",
        model_of(
            "g (float[N,3] x) => (float[N,3,1] y) <int64[3] s = {1,3,1}> { y = Reshape(x, s) }"
        ),
        X[..., None],
    ),
    "batch of one beside -1": (
        "baked-batch",
        model_of(
            "g (float[N,3] x) => (float[N,1] y) <int64[2] s = {1,-1}, float[3,1] w = {1,1,1}>"
            " { f = Reshape(x, s)  y = MatMul(f, w) }"
        ),
        X.sum(1, keepdims=True),
    ),
    "batch of one that any batch passes": (
        "baked-batch",
        model_of("g (float[N,3] x) => (float[N,3] y) <int64[2] s = {1,-1}> { y = Reshape(x, s) }"),
        X,
    ),
    "name of an initializer reused": (
        "reused-name",
        model_of(BRANCHING.format("a () => (float[2,3] u) <float t = {2}> { u = Mul(x, t) }")),
        2 * X,
    ),
    "batch of one in a product": (
        "baked-batch",
        model_of("g (float[N,3] x) => (float[?,1] y) <int64[2] s = {3,1}> { y = Reshape(x, s) }"),
        X.reshape(6, 1),
    ),
}


@pytest.mark.parametrize("name", REPAIRS)
def test_a_fault_is_found_and_mended(name):
    code, model, expected = REPAIRS[name]
    assert code in [finding.code for finding in complaints(model)]
    result = fixed(model)
    (y,) = in_onnx_runtime(result, {"x": X})
    np.testing.assert_array_equal(y, expected)
    declared = result.graph.output[0].type.tensor_type.shape.dim
    assert all(dim.dim_value in (0, n) for dim, n in zip(declared, y.shape, strict=True))


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        ("g (float[2] a, float16[2] b) => (float[2] y) { y = Add(a, b) }", "float32 or float16"),
        ("g (float16[2] a) => (float[2] y) <float b = {1}> { y = Add(a, b) }", "neither"),
        ("g (float16[2] a) => (float16[2] y) <float b = {1e9}> { y = Add(a, b) }", "cannot hold"),
        ("g (int32[2] a) => (int32[2] y) <float b = {0.5}> { y = Mul(a, b) }", "cannot hold"),
        (
            BRANCHING.format("a () => (float[2,3] u) { u = Neg(t)  t = Abs(x) }"),
            "either could be meant",
        ),
        (HEAD + "<float k = {2}, float k = {3}> { y = Mul(x, k) }", "either could be meant"),
        (HEAD + "<int64[1] a = {0}> { y = ReduceSum<axes=[1]>(x, a) }", "either could be meant"),
    ],
)
def test_where_two_repairs_are_possible_neither_is_made(graph, words):
    result = onnxrun.fix(model_of(graph))
    assert result.changes == []
    assert words in result.remaining[0].advice


def test_a_true_length_that_onnx_infers_otherwise_is_left_open():
    graph = """g (float[1,1,4] x) => (float[1,1,2] y) {
        y = MaxPool<kernel_shape=[2], strides=[2], pads=[0,1], ceil_mode=1>(x) }"""
    assert [finding.code for finding in complaints(model_of(graph))] == ["onnx-checker"]
    (y,) = in_onnx_runtime(fixed(model_of(graph)), {"x": np.float32([[[1, 2, 4, 3]]])})
    assert y.tolist() == [[[2, 4]]]


def test_flattening_a_whole_batch_is_no_fault():
    graph = "g (float[N,3] x) => (float[1,?] y) <int64[2] s = {1,-1}> { y = Reshape(x, s) }"
    assert complaints(model_of(graph)) == []


def test_a_missing_default_import_is_chosen_only_if_it_cannot_matter():
    plain, flattening = (model_of(HEAD + f"{{ y = {op}(x) }}", 12, 7) for op in ("Relu", "Softmax"))
    for model in (plain, flattening):
        del model.opset_import[:]
    assert fixed(plain).opset_import[0].version == 14
    assert "--opset" in onnxrun.fix(flattening).remaining[0].advice
    assert fixed(flattening, opset=12).opset_import[0].version == 12


@pytest.mark.parametrize("simplify", [False, True])
def test_initializers_of_training_and_annotations_stay(simplify):
    model = model_of("""g (float[1,1,2,2] x) => (float[1,1,4,4] y)
        <float[4] noted = {1,1,2,2}, float[4] trained = {1,1,1,1}> {
        k = Mul(noted, trained)  y = Resize(x, "", k) }""")
    annotation = model.graph.quantization_annotation.add(tensor_name="x")
    annotation.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="noted")
    model.training_info.add().update_binding.add(key="trained", value="next")
    result = proto_of(onnxrun.fix(model, simplify=simplify))
    assert operators(result) == ["Resize"]
    assert {"noted", "trained"} <= {tensor.name for tensor in result.graph.initializer}


def test_comments_stay_in_text_and_their_loss_is_told(tmp_path):
    path = tmp_path / "model.onnxtxt"
    path.write_text("""# A heading.
        <ir_version: 8, opset_import: ["": 17]>
        g (float[2] x) => (float[] y) {
          # Above.
          "a#b" = Abs(x)
          [last] y = Neg("a#b")  # Beside.
        }""")
    assert "comments" in onnx_run("fix", path, "-o", tmp_path / "out.onnx").stderr
    assert onnx_run("fix", path, "-o", tmp_path / "out.onnxtxt").stderr == ""
    assert onnx_run("fix", path, "--in-place").returncode == 0
    assert path.read_text() == (tmp_path / "out.onnxtxt").read_text()
    lines = [line.strip() for line in path.read_text().splitlines()]
    assert lines[0] == "# A heading."
    assert "Abs" in lines[lines.index("# Above.") + 1]
    assert "Neg" in lines[lines.index("# Beside.") + 1]


COMMENTED = """<ir_version: 8, opset_import: ["": 17], doc_string: "Computes\ny = -x">
g (float[2] x) => (float[] y, string note) {
  note = Constant<value = string {"so \\" # \r\ny = -x"}>()
  # It has one ".
  y = Neg(x)
}"""


def assert_comment_and_strings_are_kept(path):
    text = path.read_bytes().decode()
    model = onnx.parser.parse_model(text)
    assert model.doc_string == "Computes\ny = -x"
    assert model.graph.node[0].attribute[0].t.string_data == [b'so " # \r\ny = -x']
    lines = [line.strip() for line in text.split("\n")]
    assert "Neg" in lines[lines.index('# It has one ".') + 1]


@pytest.mark.parametrize("end", ["\n", "\r", "\r\n"])
def test_a_line_ends_only_outside_strings(tmp_path, end):
    path = tmp_path / "model.onnxtxt"
    pieces = re.split(r"\n(?!y)", COMMENTED)
    path.write_bytes(end.join(pieces).encode())
    assert "wrote" in onnx_run("fix", path, "--in-place").stdout
    assert_comment_and_strings_are_kept(path)


def test_comments_come_through_a_pipe(tmp_path):
    assert onnx_run("fix", "-", "-o", tmp_path / "out.onnxtxt", input=COMMENTED).returncode == 0
    assert_comment_and_strings_are_kept(tmp_path / "out.onnxtxt")
    assert "comments" in onnx_run("fix", "-", "-o", tmp_path / "out.onnx", input=COMMENTED).stderr


def mutate(message, dice):
    """Clears, repeats or changes one field, somewhere inside."""
    field, value = dice.choice(message.ListFields() or [(None, None)])
    if field is None:
        return
    is_list = hasattr(value, "extend")
    if field.message_type and dice.random() < 0.85:
        mutate(dice.choice(value) if is_list else value, dice)
    elif is_list and dice.random() < 0.6:
        value.append(dice.choice(value)) if dice.random() < 0.5 else value.pop()
    elif field.name == "raw_data" or is_list or field.message_type or dice.random() < 0.3:
        message.ClearField(field.name)
    elif isinstance(value, int) and not field.enum_type:
        setattr(message, field.name, max(0, value + dice.choice([-5, -1, 1, 6])))
    elif isinstance(value, str):
        setattr(message, field.name, dice.choice(["", "x", "y", "ai.onnx"]))


def test_whatever_the_onnx_checker_refuses_is_reported():
    dice, refused = random.Random(18), 0
    paths = sorted(BACKEND_CASES.glob("*/*/model.onnx"))
    for path in dice.sample([path for path in paths if path.stat().st_size < 3000], 1200):
        model = onnx.load(path)
        mutate(model if dice.random() < 0.3 else model.graph, dice)
        try:
            onnx.checker.check_model(model, full_check=True)
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, ValueError):
            refused += 1
            try:
                assert complaints(model), path
            except onnxrun.Error as error:
                assert "cannot load" in str(error)
    assert refused > 400


def test_no_cast_is_added_that_the_opset_lacks():
    model = model_of("g (float[2] x, bfloat16[2] h) => (float[2] y) { y = Add(x, h) }", opset=11)
    result = onnxrun.fix(model, verify=False)
    assert operators(proto_of(result)) == ["Add"]
    assert [finding.code for finding in result.remaining] == ["slot-type"]
