"""--simplify and --dtype."""

import numpy as np
import onnx
import onnxrun
import pytest
from cli_support import result as json_result
from deploy_support import (
    assert_same_answers,
    fixed,
    in_onnx_runtime,
    model_of,
    normal,
    operators,
    proto_of,
    with_weights,
)

IMAGE = "g (float[N,2,4,4] x) => (float[?,?,?,?] y) "
FLAT = "g (float[N,2,4,4] x) => (float[?,?] y) "

SIMPLER = [
    (FLAT + "<int64[1] rest = {-1}> { n = Shape<end=1>(x)  s = Concat<axis=0>(n, rest)"
            " y = Reshape(x, s) }", ["Reshape"]),
    (IMAGE + "<float one = {1}> { a = Identity(x)  b = Mul(one, a)  c = Dropout(b)"
             " d = Cast<to=1>(c)  e = Relu(d)  dead = Exp(e)  y = Identity(e) }", ["Relu"]),
    ("g (float[40,40] x) => (float[40,40] y) <int64[2] s = {40,40}> { mask = ConstantOfShape(s)"
     " a = Add(x, mask)  y = Neg(a) }", ["Neg"]),
    (IMAGE + "{ a = Exp(x)  b = Exp(x)  y = Add(a, b) }", ["Exp", "Add"]),
    (IMAGE + "{ a = Transpose<perm=[0,2,3,1]>(x)  b = Transpose<perm=[0,3,1,2]>(a)"
             " y = Neg(b) }", ["Neg"]),
    (IMAGE + "{ a = Cast<to=10>(x)  y = Cast<to=1>(a) }", ["Cast", "Cast"]),
    (IMAGE + "{ a = Cast<to=11>(x)  b = Cast<to=1>(a)  y = Neg(b) }", ["Neg"]),
    (IMAGE + "<int64[1] a = {1}, int64[1] b = {3}, int64[1] c = {2}> { s = Slice(x, a, b, c)"
             " y = Slice(s, a, b, b) }", ["Slice"]),
    (IMAGE + "<int64[1] a = {-1}, int64[1] b = {-9}> { y = Slice(x, a, b, a, a) }", ["Slice"]),
    (IMAGE + "<int64[8] p = {0,0,1,2,0,0,0,1}> { a = Pad(x, p)  c = Conv(a, w)"
             " y = BatchNormalization(c, v, v, v, v) }", ["Conv"]),
    (FLAT + "{ f = Flatten(x)  p = MatMul(f, m)  y = Add(v, p) }", ["Flatten", "Gemm"]),
    (IMAGE + "<int64 i = {1}> { s = SplitToSequence<axis=1>(x)  y = SequenceAt(s, i) }", ["Slice"]),
    (IMAGE + """<int64[1] two = {2}> { n = Shape<start=1, end=2>(x)  c = Equal(n, two)
        z = If(c) <then_branch = t () => (float[?,?,?,?] p) <float k = {3}>
                     { y = Mul(x, k)  p = Abs(y) },
                   else_branch = e () => (float[?,?,?,?] q) { q = Exp(x) }>
        y = Neg(z) }""", ["Mul", "Abs", "Neg"]),
]  # fmt: skip


@pytest.mark.parametrize(("graph", "expected"), SIMPLER)
def test_a_graph_gets_simpler_and_keeps_its_answers(graph, expected):
    model = with_weights(model_of(graph), w=normal(3, 2, 3, 3), m=normal(32, 3), v=normal(3) ** 2)
    result = fixed(model, simplify=True)
    assert operators(result) == expected
    assert_same_answers(result, model, dims={"N": 3} if "[N" in graph else None, tolerance=1e-4)


@pytest.mark.parametrize(
    "body",
    [
        "<float k = {2}, int64[2] s = {64, 64}> { w = Expand(k, s)",
        "<float k = {2}> { w = DequantizeLinear(codes, k)",
        "<float k = {2}> { real = Cast<to=1>(codes)  w = Mul(real, k)",
    ],
)
def test_folding_never_grows_the_file(body):
    graph = f"g (float[1,64] x) => (float[1,64] y) {body}  y = MatMul(x, w) }}"
    model = with_weights(
        model_of(graph), **{"codes": np.ones((64, 64), "i1")} if "codes" in body else {}
    )
    assert operators(proto_of(onnxrun.fix(model, simplify=True))) == operators(model)


def test_lengths_are_not_equal_for_sharing_a_name():
    model = model_of(
        "g (float[N] x, float[N] z) => (float[N] y) { s = Shape(z)  y = Expand(x, s) }"
    )
    assert operators(proto_of(onnxrun.fix(model, simplify=True))) == ["Shape", "Expand"]


def test_the_report_says_how_it_was_verified(tmp_path):
    onnx.save(model_of(IMAGE + "{ a = Identity(x)  y = Exp(a) }"), tmp_path / "model.onnx")
    flags = "--simplify", "--dtype", "float32=float16", "--dry-run"
    report = json_result("fix", tmp_path / "model.onnx", *flags)
    assert report["samples"] == 2 and 0 < report["difference"] < 2e-3
    assert "two sizes differ from before by at most" in report["verification"]


def halved(model, **options):
    result = onnxrun.fix(model, dtypes={"float32": "float16"}, **options)
    assert result.verified and not result.remaining
    return proto_of(result), [
        change.node for change in result.changes if change.code == "dtype-kept"
    ]


@pytest.mark.parametrize("is_given", [True, False])
def test_what_would_overflow_stays_in_float32(is_given):
    model = model_of("""g (float[4] x) => (float[4] y) <float gain = {100}> {
        [big] b = Mul(x, gain)  [square] s = Mul(b, b)  [total] t = ReduceSum(s)
        [share] r = Div(s, t)  [root] y = Sqrt(r) }""")
    inputs = {"x": np.float32([1, 2, 3, 4])}
    result, kept = halved(model, inputs=inputs if is_given else None)
    assert kept == ["square", "total", "share"]
    assert_same_answers(result, model, inputs, 2e-3)


def test_what_would_lose_the_result_stays_in_float32():
    model = model_of("""g (float[8] x) => (float[8] y) <float k = {2000}> {
        a = Tanh(x)  [up] b = Add(a, k)  [down] c = Sub(b, k)  y = Sin(c) }""")
    assert halved(model)[1] == ["up", "down"]


def test_a_row_that_is_all_masked_stays_finite():
    model = model_of("""g (float[2,3] x, int64[2,3] mask) => (float[2,3] y)
        <float one = {1}, float low = {-3e38}> {
        m = Cast<to=1>(mask)  n = Sub(one, m)  p = Mul(n, low)  s = Add(x, p)  y = Softmax(s) }""")
    inputs = {"x": normal(2, 3), "mask": np.int64([[1, 1, 0], [0, 0, 0]])}
    assert_same_answers(halved(model)[0], model, inputs, 2e-3)


def test_scales_stay_float32_and_weights_do_not():
    graph = IMAGE + '<float[4] s = {1,1,1.7,1.7}> { c = Conv(x, w)  y = Resize(c, "", s) }'
    result, _ = halved(with_weights(model_of(graph), w=normal(3, 2, 1, 1)), keep_io=False)
    assert operators(result) == ["Conv", "Resize"]
    assert {t.name: t.data_type for t in result.graph.initializer} == {"s": 1, "w": 10}


def test_doubles_go_from_loops_and_sequences_too():
    model = model_of("""g (double[2] x) => (double[2] y) <int64 n = {3}, int64 first = {0}> {
        l = Loop(n, "", x) <body = b (int64 i, bool c, double[2] v) => (bool d, double[2] w) {
          d = Identity(c)  k = Constant<value = double {1.5}>()  w = Mul(v, k) }>
        s = SequenceConstruct(l, x)  y = SequenceAt(s, first) }""")
    result = fixed(model, dtypes={"float64": "float32"})
    assert "double" not in onnx.printer.to_text(result)
    assert in_onnx_runtime(result, {"x": np.float32([8, 16])})[0].tolist() == [27, 54]


def test_int64_is_narrowed_where_the_schema_allows_and_the_values_fit():
    model = model_of("""g (int64[N] ids) => (float[?,1] y, int64[N] wide, int64[?] top)
        <float[3] table = {5,6,7}, int64[2] shape = {-1,1}, int64 far = {5000000000}> {
        rows = Gather(table, ids)  y = Reshape(rows, shape)
        wide = Add(ids, far)  top = ArgMax(rows) }""")
    result = fixed(model, dtypes={"int64": "int32"})
    y, wide, top = in_onnx_runtime(result, {"ids": np.int32([2, 0])})
    assert (y.tolist(), wide.tolist()) == ([[7], [5]], [5000000002, 5000000000])
    assert (top.dtype, top.tolist()) == (np.int32, [0])


def test_an_unknown_operator_cannot_be_verified():
    graph = "g (float[2] x) => (float[2] y) { a = Identity(x)  y = acme.Plugin(a) }"
    model = model_of(graph, imports=', "acme": 1')
    with pytest.raises(onnxrun.Error, match=r"cannot verify(.|\n)*acme.Plugin"):
        onnxrun.fix(model, simplify=True)
    assert operators(proto_of(onnxrun.fix(model, simplify=True, verify=False))) == ["Plugin"]


NOISY = {
    "uniform": "r = RandomUniformLike<high = 0.001>(x)",
    "dropout": "r = Dropout(x, half, trains)",
    "in a branch": """r = If<then_branch = a () => (float[64] p) { p = RandomNormalLike(x) },
                             else_branch = b () => (float[64] q) { q = Neg(x) }>(trains)""",
    "in a function": "r = mine.Noise(x)",
}


@pytest.mark.parametrize("noise", NOISY.values(), ids=NOISY)
def test_noise_does_not_hide_what_float16_loses(noise):
    model = model_of(
        f"""g (float[64] x) => (float[64] y) <float b = {{3000}}, float half = {{0.5}},
            bool trains = {{1}}> {{ {noise}  [up] t = Add(x, b)  u = Sub(t, b)  y = Add(u, r) }}
            <domain: "mine", opset_import: ["": 17]> Noise (v) => (w) {{ w = RandomNormalLike(v) }}
        """,
        imports=', "mine": 1',
    )
    result = onnxrun.fix(model, dtypes={"float32": "float16"})
    assert result.verified and "compared" not in result.verification
    assert "up" in [change.node for change in result.changes if change.code == "dtype-kept"]
    assert "seed" not in result.model.to_text()


@pytest.mark.parametrize(
    ("body", "reason"),
    [("y = Log(v)", "all NaN"), ("is_large = Greater(v, c)  y = Compress(v, is_large)", "empty")],
)
def test_an_output_that_shows_nothing_is_not_called_verified(body, reason):
    def fix(outputs, **options):
        nodes = f"<float c = {{50}}> {{ i = Identity(x)  v = Sub(i, c)  {body} }}"
        model = model_of(f"g (float[4] x) => ({outputs}) {nodes}")
        return onnxrun.fix(model, simplify=True, **options)

    alone, beside = fix("float[M] y"), fix("float[M] y, float[4] v")
    assert (alone.verified, beside.verified) == (False, True)
    for result in (alone, beside):
        assert f'compared, since "y" is {reason}' in result.verification
    real = fix("float[M] y", inputs={"x": np.full(4, 200, "f4")})
    assert real.verified and "compared" not in real.verification
