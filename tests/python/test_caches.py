"""A cache that is given up grows where it is, and gives what one that is copied gives."""

import numpy as np
import onnxrun
import pytest
from differential import run_in_ort

HEADS, SIZE = 2, 32
DECLARED = f"""(float[1, {HEADS}, S, {SIZE}] x, float[1, {HEADS}, P, {SIZE}] past_k,
    float[1, {HEADS}, P, {SIZE}] past_v, int32[1] last) => (y, k, v)
    <int64[3] merged = {{0, 0, -1}}, int32[1] one = {{1}}, float half = {{0.5}}>"""
GROUPED = """t = Transpose<perm = [0, 2, 1, 3]>(x)  q = Reshape(t, merged)  total = Add(last, one)
    y, k, v = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 2{}>
        (q, q, q, past_k, past_v, last, total)"""
JOINED = "k = Concat<axis = -2>(past_k, x)  v = Concat<axis = 2>(past_v, x)"
GROWING = {
    "GroupQueryAttention": GROUPED.format(""),
    "Attention": 'y, k, v = Attention<is_causal = 1>(x, x, x, "", past_k, past_v)',
    "Concat, Attention": JOINED + " y = Attention(x, k, v)",
    "Concat, MatMul": JOINED
    + """ t = Transpose<perm = [0, 1, 3, 2]>(k)  h = Mul(t, half)
        s = MatMul(x, h)  p = Softmax(s)  y = MatMul(p, v)""",
}
FIXED = {
    "GroupQueryAttention": GROWING["GroupQueryAttention"],
    "TensorScatter": """at = Cast<to = 7>(last)  k = TensorScatter(past_k, x, at)
        v = TensorScatter(past_v, x, at)  n = Add(last, one)  count = Cast<to = 7>(n)
        y = Attention(x, k, v, "", "", "", count)""",
}


def model_of(body):
    header = '<ir_version: 11, opset_import: ["": 24, "com.microsoft": 1]>'
    return onnxrun.Model.from_text(f"{header} g {DECLARED} {{ {body} }}")


def tokens(count, seed=0):
    return np.random.default_rng(seed).normal(size=(1, HEADS, count, SIZE)).astype(np.float32)


def buffers(room, length):
    return {name: onnxrun.Buffer(tokens(room, seed), length) for seed, name in enumerate("kv")}


def step(session, caches, x, last):
    feeds = {"x": x, "last": np.array([last], np.int32)} | {
        f"past_{n}": c for n, c in caches.items()
    }
    if isinstance(caches["k"], onnxrun.Buffer):
        return session.run(None, feeds, into=caches)
    return run_in_ort(session.model.to_proto(), feeds)


@pytest.mark.parametrize("settings", [{}, {"optimize": False}])
@pytest.mark.parametrize("name", GROWING)
def test_steps_agree_with_onnx_runtime(name, settings):
    session = onnxrun.InferenceSession(model_of(GROWING[name]), **settings)
    caches, copies, total = buffers(12, 0), dict.fromkeys("kv", tokens(0)), 0
    for count in (4, 1, 1, 3, 1):
        total += count
        y, k, v = step(session, caches, tokens(count, total), total - 1)
        expected, copies["k"], copies["v"] = step(session, copies, tokens(count, total), total - 1)
        assert (k, v, k.length) == (caches["k"], caches["v"], total)
        np.testing.assert_allclose(y, expected, atol=1e-5)
        np.testing.assert_array_equal(v.array, copies["v"])


@pytest.mark.parametrize(
    ("body", "length"),
    [*((body, 2000) for body in GROWING.values()), *((body, 2048) for body in FIXED.values())],
)
def test_a_step_neither_copies_nor_allocates_the_past(body, length):
    caches = buffers(2048, length)
    plain = {name: cache.array.copy() for name, cache in caches.items()}
    session = onnxrun.InferenceSession(
        model_of(body), memory_limit=plain["k"].nbytes // 4, threads=1
    )
    y, k, _ = step(session, caches, tokens(1), 2000)
    expected, expected_k, _ = step(session, plain, tokens(1), 2000)
    np.testing.assert_allclose(y, expected, atol=1e-5)
    np.testing.assert_array_equal(k.array[:, :, :2001], expected_k[:, :, :2001])
    with pytest.raises(onnxrun.Error, match="out of memory"):
        session.run(
            None, {"x": tokens(1), "last": [2000], "past_k": plain["k"], "past_v": plain["v"]}
        )


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("room", [3, 5])
def test_a_cache_of_a_window_gives_what_a_whole_one_does(room, optimize):
    window = ", local_window_size = 3"
    whole = onnxrun.InferenceSession(model_of(GROUPED.format(window)))
    session = onnxrun.InferenceSession(
        model_of(GROUPED.format(window + ", sliding_window_cache = 1")), optimize=optimize
    )
    caches, all_of_it, total = buffers(room, room), buffers(20, 0), 0
    for count in (2, 1, 1, 1, 1, 7, 1, 2):
        total += count
        x = tokens(count, total)
        np.testing.assert_allclose(
            step(session, caches, x, total - 1)[0],
            step(whole, all_of_it, x, total - 1)[0],
            atol=1e-5,
        )


@pytest.mark.parametrize("body", FIXED.values())
def test_an_ordinary_run_writes_to_no_input(body):
    feeds = {"x": tokens(1, 5), "last": [2], "past_k": tokens(4), "past_v": tokens(4)}
    onnxrun.InferenceSession(model_of(body)).run(None, feeds)
    np.testing.assert_array_equal(feeds["past_k"], tokens(4))


def test_a_cache_that_two_nodes_read_is_right_for_both():
    body = """n = Neg(x)  k = Concat<axis = 2>(past_k, x)  y = Concat<axis = 2>(past_k, n)
        early = Identity(past_v)  written = TensorScatter(past_v, x)  v = Sub(written, early)"""
    caches = {"past_k": onnxrun.Buffer(tokens(9), 2), "past_v": onnxrun.Buffer(tokens(4))}
    x = tokens(1, 5)
    y, k, v = onnxrun.InferenceSession(model_of(body)).run(None, {"x": x, "last": [0]} | caches)
    np.testing.assert_array_equal(y[:, :, 2:], -x)
    np.testing.assert_array_equal(k, np.concatenate([tokens(9)[:, :, :2], x], 2))
    np.testing.assert_array_equal(v[:, :, :1], x - tokens(4)[:, :, :1])


def test_a_cache_that_outgrows_its_room_is_refused_and_kept():
    caches = buffers(4, 4)
    with pytest.raises(onnxrun.Error, match=r'output "k" is float32\[1,2,5,32\].*\[1,2,4,32\]'):
        step(onnxrun.InferenceSession(model_of(GROWING["Attention"])), caches, tokens(1), 4)
    np.testing.assert_array_equal(caches["k"].array, tokens(4))


@pytest.mark.parametrize(
    "room", [tokens(4).T, np.broadcast_to(tokens(4), (1, HEADS, 4, SIZE)), [[1.0]]]
)
def test_a_buffer_is_never_a_copy(room):
    with pytest.raises(onnxrun.Error, match="writable, C-contiguous"):
        onnxrun.Buffer(room)


def test_an_ordinary_input_may_not_lie_in_a_buffer():
    caches = buffers(4, 2)
    with pytest.raises(onnxrun.Error, match='"x" shares memory with the buffer of "past_k"'):
        step(onnxrun.InferenceSession(model_of(GROWING["Attention"])), caches, caches["k"].room, 5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_step_on_a_long_cache_is_the_softmax_of_the_keys_in_use(dtype):
    rng = np.random.default_rng(0)
    counts = np.array([700, 1, 128, 257])
    q, k, v = (rng.normal(size=(4, *dims, 24)).astype(dtype) for dims in [(6, 1), *[(3, 700)] * 2])
    mask = rng.normal(size=(4, 1, 1, 700)).astype(dtype)
    expected = np.empty_like(q)
    for sample, count in enumerate(counts):
        k[sample, :, count:] = v[sample, :, count:] = np.nan
        keys, values = (np.repeat(x[sample, :, :count], 2, axis=0) for x in (k, v))
        scores = np.exp(q[sample] @ keys.swapaxes(1, 2) / 24**0.5 + mask[sample, ..., :count])
        expected[sample] = scores / scores.sum(-1, keepdims=True) @ values
    g = onnxrun.GraphBuilder(24)
    y, *_ = g.Attention(g.input("q", dtype, q.shape), k, v, attn_mask=mask, nonpad_kv_seqlen=counts)
    g.output("y", y)
    one, three = (
        onnxrun.InferenceSession(g.build(), threads=n).run(None, {"q": q})[0] for n in (1, 3)
    )
    np.testing.assert_allclose(one, expected, atol=16 * np.finfo(dtype).eps)
    np.testing.assert_array_equal(three, one)
