"""Elementwise nodes that run as one step give the very bits of the nodes as written."""

import random

import numpy as np
import onnxrun
import pytest
from differential import MULTIPLIER, SEED, array
from product import steps_of

FUNCTIONS = ["Abs", "Cos", "Erf", "Exp", "Gelu", "HardSwish", "Log", "Neg", "Relu", "Sin", "Tanh"]


def link(g, rng, x, operand):
    choices = [
        lambda: getattr(g, rng.choice(FUNCTIONS))(x),
        lambda: g.Gelu(x, approximate="tanh"),
        lambda: g.LeakyRelu(x, alpha=0.3),
        lambda: g.HardSigmoid(g.Softplus(x), alpha=0.4, beta=0.1),
        lambda: g.Clip(x, max=0.5),
        lambda: g.Pow(x, np.float32(rng.choice([2, 3, 4]))),
    ]
    if rng.random() < 0.4:
        return rng.choice(choices)()
    return getattr(g, rng.choice(["Add", "Sub", "Mul", "Div"]))(*rng.sample([x, operand()], 2))


@pytest.mark.parametrize("index", range(80 * MULTIPLIER))
def test_a_chain_gives_what_its_nodes_do(index):
    rng = random.Random(f"{SEED}/{index}")
    shape = [rng.choice([1, 3, 19, 50]) for _ in range(rng.randint(0, 3))]
    if shape and index % 20 == 0:
        shape[0] = 0
    declared = [rng.choice([length, f"n{axis}"]) for axis, length in enumerate(shape)]
    g, feeds = onnxrun.GraphBuilder(), {"x": array(rng, shape)}
    first = y = g.input("x", np.float32, declared)

    def operand():
        lengths = [rng.choice([1, length]) for length in shape][rng.randint(0, len(shape)) :]
        if rng.random() < 0.6:
            return rng.choice([first, array(rng, lengths), array(rng, lengths)])
        name = f"x{len(feeds)}"
        feeds[name] = array(rng, lengths)
        return g.input(name, np.float32, lengths)

    for _ in range(rng.choice([2, 5, 40])):
        y = link(g, rng, y, operand)
    g.output("y", y)
    model = g.build()
    (plain,) = onnxrun.InferenceSession(model, optimize=False).run(None, feeds)
    (fused,) = onnxrun.InferenceSession(model, threads=2).run(None, feeds)
    np.testing.assert_array_equal(fused, plain, strict=True)


def test_what_exporters_spell_out_is_one_step(tmp_path):
    g, rng = onnxrun.GraphBuilder(), random.Random(0)
    x = g.input("x", np.float32, ["batch", 8, "time"])
    alpha = array(rng, (8, 1))
    snake = x + g.Pow(g.Sin(x * alpha), np.float32(2)) / alpha
    g.output("y", snake)
    assert steps_of(g.build(), tmp_path) == {"Chain"}
