"""The recurrent and attention operators against ONNX Runtime or onnx.reference."""

import pytest
from differential import (
    Case,
    array,
    assert_matches,
    assert_matches_ort,
    reference,
    shape,
    sometimes,
)

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
FUNCTION_COUNT = {"RNN": 1, "GRU": 2, "LSTM": 3}
# How many of alpha and beta each takes. Discontinuous ThresholdedRelu would amplify rounding.
FUNCTIONS = {
    "Relu": 0, "Tanh": 0, "Sigmoid": 0, "Softsign": 0, "Softplus": 0,
    "LeakyRelu": 1, "Elu": 1, "Affine": 2, "ScaledTanh": 2, "HardSigmoid": 2,
}  # fmt: skip


def some_of(rng, names):
    return [name for name in names if rng.random() < 0.6]


def draw_functions(rng, op, directions):
    # ONNX Runtime's RNN indexes the parameters by direction, whichever functions take one.
    pool = [name for name, count in FUNCTIONS.items() if op != "RNN" or count == 2]
    names = rng.choices(pool, k=FUNCTION_COUNT[op] * directions)
    alphas, betas = ([rng.uniform(0.1, 0.6) for n in names if FUNCTIONS[n] > i] for i in (0, 1))
    return {
        "activations": names,
        "activation_alpha": alphas or None,
        "activation_beta": betas or None,
    }


def draw_recurrent(rng, op):
    steps, batch, features = shape(rng, 3, longest=rng.choice([3, 8]), empty=0)
    hidden = rng.choice([1, 3, 8, 37])
    direction = rng.choice(["forward", "reverse", "bidirectional"])
    directions, width = 1 + (direction == "bidirectional"), GATES[op] * hidden

    def values(*dims, bound=0.5):
        return array(rng, dims, low=-bound, high=bound)

    inputs = {
        "X": values(steps, batch, features),
        "W": values(directions, width, features),
        "R": values(directions, width, hidden, bound=0.5 / hidden**0.5),
        "B": sometimes(rng, values(directions, 2 * width)),
        "sequence_lens": sometimes(rng, array(rng, [batch], "int32", 1, steps)),
        "initial_h": sometimes(rng, values(directions, batch, hidden)),
    }
    attributes = {"hidden_size": hidden, "direction": direction, "clip": sometimes(rng, 0.4)}
    outputs = ["Y", "Y_h"]
    if rng.random() < 0.4:
        attributes |= draw_functions(rng, op, directions) | {"clip": 0.9}
    if op == "GRU":
        attributes["linear_before_reset"] = rng.randint(0, 1)
    if op == "LSTM":
        inputs["initial_c"] = sometimes(rng, values(directions, batch, hidden))
        inputs["P"] = sometimes(rng, values(directions, 3 * hidden))
        attributes["input_forget"] = rng.randint(0, 1)
        outputs.append("Y_c")
    return Case(op, rng.choice([7, 14, 22]), inputs, attributes, some_of(rng, outputs) or outputs)


@pytest.mark.parametrize("op", GATES)
def test_recurrent(op, tmp_path):
    assert_matches_ort(lambda rng: draw_recurrent(rng, op), tmp_path)


def merged(x):
    batch, heads, length, size = x.shape
    return x.transpose(0, 2, 1, 3).reshape(batch, length, heads * size)


def draw_attention(rng):
    batch, kv_heads, group = shape(rng, 3, longest=3, empty=0)
    queries, keys, size, v_size = shape(rng, 4, longest=rng.choice([4, 20]), empty=0)
    if rng.random() < 0.05:
        queries, keys = 200, 210
    opset, heads, past = rng.choice([23, 24]), kv_heads * group, rng.choice([0, 0, 1, 5])
    inputs = {
        "Q": array(rng, [batch, heads, queries, size], low=-1, high=1),
        "K": array(rng, [batch, kv_heads, keys, size]),
        "V": array(rng, [batch, kv_heads, keys, v_size]),
    }
    mode = rng.randint(0, 3)
    attributes = {
        "is_causal": rng.randint(0, 1),
        "scale": sometimes(rng, 0.3),
        # In mode 0 the reference gives the product after the cap.
        "softcap": sometimes(rng, 2.0) if mode > 0 else None,
        "qk_matmul_output_mode": mode,
    }
    if rng.random() < 0.5:
        inputs = {name: merged(x) for name, x in inputs.items()}
        attributes |= {"q_num_heads": heads, "kv_num_heads": kv_heads}
    outputs = ["Y", *some_of(rng, ["qk_matmul_output"])]
    if past:
        inputs["past_key"] = array(rng, [batch, kv_heads, past, size])
        inputs["past_value"] = array(rng, [batch, kv_heads, past, v_size])
        outputs += ["present_key", "present_value"]
    elif opset == 24:
        inputs["nonpad_kv_seqlen"] = sometimes(rng, array(rng, [batch], "int64", 1, keys))
    if rng.random() < 0.6:
        leading = rng.choice([[], [batch, 1], [batch, heads], [1, heads]])
        # The reference turns a boolean mask under is_causal into NaN.
        dtype = "float32" if attributes["is_causal"] else rng.choice(["float32", "bool"])
        mask = array(rng, [*leading, queries, past + keys], dtype)
        mask[..., 0] = 1
        inputs["attn_mask"] = mask
    return Case("Attention", opset, inputs, attributes, outputs)


def test_attention(tmp_path):
    def draw(rng):
        case = draw_attention(rng)
        # In stage 2, ONNX Runtime shows the lowest float where the causal mask has -inf.
        if case.attributes["qk_matmul_output_mode"] == 2:
            case.attributes["is_causal"] = 0
        if case.inputs["Q"].shape[-2] == 1:  # It ignores is_causal for a single query.
            case.attributes["is_causal"] = 0
        return case

    assert_matches_ort(draw, tmp_path)


def test_attention_stages(tmp_path):
    def draw(rng):
        case = draw_attention(rng)
        if case.opset == 24 and rng.random() < 0.6:
            case.opset = 25
            for side in ("left", "right"):
                case.attributes[f"{side}_window_size"] = sometimes(rng, rng.randint(-1, 4))
        return case

    assert_matches(reference, draw, tmp_path, count=150)


def test_rotary_embedding(tmp_path):
    def draw(rng):
        batch, heads, length, half = shape(rng, 4, empty=0)
        pairs = rng.randint(1, half)
        x = array(rng, [batch, heads, length, 2 * half])
        ids = sometimes(rng, array(rng, [batch, length], "int64", 0, 8))
        cache = [batch, length, pairs] if ids is None else [9, pairs]
        attributes = {
            "interleaved": rng.randint(0, 1),
            "rotary_embedding_dim": 2 * pairs % (2 * half),
        }
        if rng.random() < 0.5:
            x, attributes["num_heads"] = merged(x), heads
        inputs = {
            "X": x,
            "cos_cache": array(rng, cache),
            "sin_cache": array(rng, cache),
            "position_ids": ids,
        }
        return Case("RotaryEmbedding", 23, inputs, attributes)

    assert_matches_ort(draw, tmp_path, count=40)


def test_linear_attention(tmp_path):
    def draw(rng):
        batch, heads, group, length = shape(rng, 4, longest=3, empty=0)
        size, v_size = shape(rng, 2, longest=rng.choice([4, 40]), empty=0)
        rule = rng.choice(["linear", "gated", "delta", "gated_delta"])

        def tokens(width, low=-0.5, high=0.5):
            return array(rng, [batch, length, width], low=low, high=high)

        inputs = {
            "query": tokens(heads * group * size),
            "key": tokens(heads * size),
            "value": tokens(heads * v_size),
            "past_state": sometimes(rng, array(rng, [batch, heads, size, v_size], low=-1, high=1)),
            "decay": tokens(heads * rng.choice([1, size]), -1, 0) if "gated" in rule else None,
            "beta": tokens(rng.choice([1, heads]), 0, 1) if "delta" in rule else None,
        }
        attributes = {
            "q_num_heads": heads * group,
            "kv_num_heads": heads,
            "update_rule": rule,
            "scale": sometimes(rng, 0.7),
        }
        if rng.random() < 0.5:
            return Case("LinearAttention", 27, inputs, attributes, outputs=2)
        if rng.random() < 0.5:  # Several heads of value to each of query and key.
            wide = heads * group
            attributes |= {"q_num_heads": heads, "v_num_heads": wide}
            inputs = {
                "query": tokens(heads * size),
                "key": tokens(heads * size),
                "value": tokens(wide * v_size),
                "past_state": sometimes(rng, array(rng, [batch, wide, size, v_size])),
                "decay": tokens(wide * rng.choice([1, size]), -1, 0) if "gated" in rule else None,
                "beta": tokens(rng.choice([1, wide]), 0, 1) if "delta" in rule else None,
            }
        return Case("LinearAttention", 29, inputs, attributes, outputs=rng.randint(2, 3))

    assert_matches(reference, draw, tmp_path, count=80)
