"""--opset, --ir-version and --standard."""

import numpy as np
import onnx
import onnxrun
import pytest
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
from product import BACKEND_CASES, onnx_run

IMAGE = "g (float[N,4,H,6] x) => (float[?,?,?,?] y) "
MICROSOFT = ', "com.microsoft": 1'

# Each runs in ONNX Runtime at its own opset, and must give the same at the others.
MOVES = [
    (11, "{ y = Softmax<axis=1>(x) }"),
    (13, "{ y = LogSoftmax<axis=1>(x) }"),
    (11, "{ y, z = Split<axis=1>(x) }"),
    (18, "{ z, y = Split<axis=2, num_outputs=2>(x) }"),
    (18, "{ a, b, y = Split<axis=3, num_outputs=3>(x) }"),
    (6, "{ y = Clip<max=0.25>(x) }"),
    (9, "{ p = Pad<pads=[0,0,1,0,0,0,2,1], value=3.0>(x)"
        " y = Slice<starts=[1], ends=[3], axes=[2]>(p) }"),
    (9, '<float[4] s = {1,1,1.5,2}> { y = Upsample<mode="linear">(x, s) }'),
    (9, "{ y, mask = Dropout<ratio=0.3>(x) }"),
    (10, "<float[4] s = {1,1,0.6,1.7}> { y = Resize(x, s) }"),
    (13, '<int64[4] s = {2,4,5,9}> { y = Resize<mode="cubic">(x, "", "", s) }'),
    (19, '<int64[2] s = {9,4}> { y = Resize<mode="linear", axes=[3,2]>(x, "", "", s) }'),
    (19, '<float[1] s = {2}> { y = Resize<mode="linear", axes=[-1], antialias=1>(x, "", s) }'),
    (18, '<int64[2] p = {1,2}, int64[1] a = {-2}> { y = Pad(x, p, "", a) }'),
    (19, '<int64[8] p = {0,0,1,0,0,0,2,3}> { y = Pad<mode="wrap">(x, p) }'),
    (18, "<int64[2] a = {1,-1}> { y = ReduceL2<noop_with_empty_axes=1>(x, a) }"),
    (17, "<float[6] w = {1,2,3,4,5,6}> { y = LayerNormalization(x, w, w) }"),
    (23, "<float[6] w = {1,2,3,4,5,6}> { y = RMSNormalization(x, w) }"),
    (21, "<float[4] w = {1,2,3,4}> { y = GroupNormalization<num_groups=2>(x, w, w) }"),
    (20, '{ h = HardSwish(x)  m = Mish(h)  y = Gelu<approximate="tanh">(m) }'),
    (14, "<int64 k = {-1}> { y = Trilu<upper=0>(x, k) }"),
    (15, "{ s = Shape<start=1, end=-1>(x)  f = CastLike(s, x)  m = ReduceSum(f)  y = Mul(x, m) }"),
    (12, '{ y = Einsum<equation="bhqd,bhkd->bhkq">(x, x) }'),
    (12, '{ y = Einsum<equation="bchw,bdhv->bcdv">(x, x) }'),
    (12, "{ i = ArgMax<axis=3, select_last_index=1>(x)  y = Cast<to=1>(i) }"),
    (23, "{ y = Attention<is_causal=1>(x, x, x) }"),
    (20, "<float[1,1,2,2] p = {-1.1,0.2,0.5,0.9}> { n = Shape<end=1>(x)"
         " r = Constant<value_ints=[1,2,2]>()  s = Concat<axis=0>(n, r)  at = Expand(p, s)"
         " y = GridSample(x, at) }"),
    (13, "<float[4] s = {0.01,0.02,0.03,0.04}, int8[4] z = {1,2,3,4}>"
         " { q = QuantizeLinear(x, s, z)  y = DequantizeLinear(q, s, z) }"),
    (14, "{ b = Greater(x, x)  u = Cast<to=2>(b)  v = Add(u, u)  y = Cast<to=1>(v) }"),
]  # fmt: skip


@pytest.mark.parametrize(("opset", "body"), MOVES)
def test_a_node_keeps_its_answers_at_other_opsets(opset, body):
    model = model_of(IMAGE + body, opset)
    for target in {11, 13, 18, 23} - {opset}:
        result = fixed(model, opset=target)
        assert result.opset_import[0].version == target
        assert all(node.overload == "" for node in result.graph.node)
        if opset > 6:
            assert_same_answers(result, model, dims={"N": 2, "H": 5})


def test_empty_slots_survive_both_ways():
    model = model_of(IMAGE + '<int64[4] s = {1,4,5,9}> { y = Resize(x, "", "", s) }', 19)
    older = fixed(model, opset=11)
    assert [list(t.dims) for t in older.graph.initializer if t.name != "s"] == [[0], [0]]
    assert fixed(older, opset=19).graph.node[0].input == ["x", "", "", "s"]


def test_subgraphs_move_and_only_the_functions_in_the_way_are_inlined():
    model = model_of(
        """g (float[2,3] x, bool c) => (float[2,1] y) {
          a = local.Plain(x)
          y = If(c) <then_branch = t () => (float[2,1] p) { p = local.Mean<keep=1>(a) },
                     else_branch = e () => (float[2,1] q) { q = ReduceMax<axes=[1]>(a) }> }
        <domain: "local", opset_import: ["": 17]> Plain (a) => (b) { b = Relu(a) }
        <domain: "local", opset_import: ["": 17]> Mean <keep> (a) => (b) {
          b = ReduceMean<axes=[1], keepdims: int = @keep>(a) }""",
        imports=', "local": 1',
    )
    result = fixed(model, opset=18)
    assert [function.name for function in result.functions] == ["Plain"]
    assert not fixed(model, ir_version=7).functions
    for condition in (True, False):
        assert_same_answers(result, model, {"x": normal(2, 3), "c": np.array(condition)})


def test_a_slope_stays_with_its_channel():
    graph = "g (float[1,2,2] x) => (float[1,2,2] y) <float[2] s = {2, 3}> { y = PRelu(x, s) }"
    (y,) = in_onnx_runtime(fixed(model_of(graph, 6), opset=13), {"x": -np.ones((1, 2, 2), "f4")})
    assert y.tolist() == [[[-2, -2], [-3, -3]]]


def test_a_node_keeps_its_name_and_documentation():
    model = model_of(IMAGE + "{ [act] y = Gelu(x) }", 20)
    model.graph.node[0].doc_string = "Why it is here."
    last = fixed(model, opset=13).graph.node[-1]
    assert (last.name, last.doc_string) == ("act", "Why it is here.")


def test_an_operator_that_is_too_new_for_its_model_is_mended_by_a_move():
    assert operators(fixed(model_of(IMAGE + "{ y = Gelu(x) }"), opset=20)) == ["Gelu"]


def test_what_cannot_move_is_named_and_nothing_is_written(tmp_path):
    graph = "g (float[2,3] x, int64[1] a) => (float[?,?] y) { [top] y = ReduceMax(x, a) }"
    onnx.save(model_of(graph, 18), tmp_path / "model.onnx")
    done = onnx_run("fix", tmp_path, "--opset", 13, "-o", tmp_path / "out.onnx")
    assert done.returncode == 2
    assert 'node "top"' in done.stderr and '"a" is not a constant' in done.stderr
    assert not (tmp_path / "out.onnx").exists()


@pytest.mark.parametrize("opset", [11, 13, onnx.defs.onnx_opset_version()])
def test_backend_cases_keep_their_answers_or_are_refused(opset, tmp_path):
    failures = (BACKEND_CASES.parents[2] / "tests/python/backend_failures.txt").read_text()
    cases = [case for case in sorted(BACKEND_CASES.glob("node/*")) if "expanded" not in case.name]
    cases = [case for case in cases[opset % 4 :: 4] if f"{case.name} " not in failures]
    for case in cases:
        try:
            result = onnxrun.fix(case / "model.onnx", opset=opset, verify=False)
        except onnxrun.Error as error:
            assert f"opset {opset}" in str(error)
            continue
        (tmp_path / case.name).mkdir()
        result.model.save(tmp_path / case.name / "model.onnx")
        (tmp_path / case.name / "test_data_set_0").symlink_to(case / "test_data_set_0")
    assert len(list(tmp_path.iterdir())) > 0.7 * len(cases)
    done = onnx_run("test", tmp_path, "--rtol", "2e-3", "--atol", "1e-4")
    assert done.returncode == 0, [line for line in done.stdout.splitlines() if "FAIL" in line]


def test_the_ir_version_moves_as_far_as_the_content_allows():
    model = model_of("g (float[2] x) => (float[2] y) <float k = {2}> { y = Mul(x, k) }", 17, 13)
    oldest = fixed(model, ir_version=3)
    assert (oldest.ir_version, len(oldest.graph.input)) == (3, 2)
    assert len(fixed(oldest, ir_version=8).graph.input) == 1
    packed = model_of("g (int4[2] x) => (float[2] y) { y = Cast<to=1>(x) }", 21, 10)
    with pytest.raises(onnxrun.Error, match='10 is needed for "x", which is int4'):
        onnxrun.fix(packed, ir_version=9)


@pytest.mark.parametrize("opset", [11, 17, 21])
def test_fused_layers_become_standard(opset):
    model = with_weights(
        model_of(
            """g (float[N,S,8] x) => (float[N,S,8] y) {
              a = com.microsoft.Attention<num_heads=2>(x, w, b)
              n = com.microsoft.SkipLayerNormalization(a, x, gamma)
              y = com.microsoft.BiasGelu(n, gamma) }""",
            opset,
            imports=MICROSOFT,
        ),
        w=normal(8, 24),
        b=normal(24),
        gamma=normal(8),
    )
    result = fixed(model, standard=True)
    assert [(entry.domain, entry.version) for entry in result.opset_import] == [("", opset)]
    assert_same_answers(result, model, dims={"N": 2, "S": 3}, tolerance=1e-4)


@pytest.mark.parametrize("opset", [13, 21])
@pytest.mark.parametrize("zeros", ["", ", zeros"])
def test_four_bit_weights_stay_quantised(opset, zeros):
    codes = np.random.default_rng(4).integers(0, 256, (64, 2, 16), dtype="u1")
    model = with_weights(
        model_of(
            "g (float[N,64] x) => (float[N,64] y) { y = com.microsoft.MatMulNBits"
            f"<K=64, N=64, bits=4, block_size=32>(x, codes, scales{zeros}) }}",
            opset,
            10,
            MICROSOFT,
        ),
        codes=codes,
        scales=normal(128),
        zeros=codes[:, 0, 0].copy(),
    )
    result = fixed(model, standard=True)
    assert sum(len(tensor.raw_data) for tensor in result.graph.initializer) < 2 * codes.size
    assert_same_answers(result, model, tolerance=1e-4)


def test_a_quantised_lstm_keeps_its_rounding():
    dice = np.random.default_rng(5)
    model = with_weights(
        model_of(
            """g (float[5,2,3] x) => (float[5,2,2,4] y, float[2,2,4] h) {
              y, h = com.microsoft.DynamicQuantizeLSTM<hidden_size=4, direction="bidirectional">
                (x, w, r, b, "", "", "", "", s, z, s, z) }""",
            imports=MICROSOFT,
        ),
        w=dice.integers(-60, 60, (2, 3, 16), dtype="i1"),
        r=dice.integers(-60, 60, (2, 4, 16), dtype="i1"),
        b=normal(2, 32),
        s=np.float32([0.02, 0.03]),
        z=np.int8([0, 0]),
    )
    assert_same_answers(fixed(model, standard=True), model, tolerance=1e-4)


def test_standard_takes_a_newer_opset_only_if_it_must():
    model = model_of(
        """g (float[4] x) => (int16[4] y) <float s = {0.001}, int16 z = {3}> {
          y = com.microsoft.QuantizeLinear(x, s, z) }""",
        imports=MICROSOFT,
    )
    result = onnxrun.fix(model, standard=True)
    assert "move from opset 17 to 21" in map(str, result.changes)
    assert_same_answers(proto_of(result), model)


@pytest.mark.parametrize(("count", "value"), [(70_000, 0.5), (1000, 100), (2049, 3)])
def test_a_mean_of_halves_is_summed_and_counted_widely(count, value):
    graph = "g (float16[N] x, int64[1] a) => (float16[1] y) { y = ReduceMean(x, a) }"
    axes = {"a": np.array([0])}
    result = fixed(model_of(graph, 18), opset=17, inputs=axes)
    (y,) = in_onnx_runtime(result, {"x": np.full(count, value, "f2"), **axes})
    assert (y.dtype, y.tolist()) == (np.float16, [value])


@pytest.mark.parametrize(
    ("declared", "base", "exponent"),
    [("int64", -1, np.int64(2049)), ("float", 100, np.float32(2.3337))],
)
def test_the_exponent_of_a_half_keeps_its_digits(declared, base, exponent):
    graph = f"g (float16[1] x, {declared}[1] e) => (float16[1] y) {{ y = Pow(x, e) }}"
    inputs = {"x": np.array([base], "f2"), "e": np.array([exponent])}
    result = fixed(model_of(graph), opset=11, inputs=inputs)
    (y,) = onnxrun.InferenceSession(result).run(None, inputs)
    assert (y.dtype, y.tolist()) == (np.float16, [np.float16(base ** float(exponent))])


@pytest.mark.parametrize(("attributes", "made"), [("", "float"), ("<seed=3.0, dtype=7>", "int64")])
def test_a_bernoulli_keeps_its_chances(attributes, made):
    graph = f"g (float[64] x) => ({made}[64] y) {{ p = Sigmoid(x)  y = Bernoulli{attributes}(p) }}"
    result = fixed(model_of(graph), opset=13)
    (y,) = in_onnx_runtime(result, {"x": np.array([-100, 100] * 32, "f4")})
    assert y.tolist() == [0, 1] * 32
