"""Quantised graphs run in integers: exactly, and within a step of the nodes as written."""

import pickle
import random

import numpy as np
import onnxrun
import pytest
from differential import MULTIPLIER, SEED, array
from product import steps_of


def both_results(model, feeds, threads=2):
    """What an optimised and a plain session give."""
    session = onnxrun.InferenceSession(model, threads=threads)
    (fast,) = session.run(None, feeds)
    # Restored from their packed form.
    (plain,) = onnxrun.InferenceSession(
        pickle.loads(pickle.dumps(session.model)), optimize=False
    ).run(None, feeds)
    return fast, plain


def byte_type(rng):
    return rng.choice(["int8", "uint8"])


def extreme_codes(rng, dims, dtype):
    """Often only the ends of the range, where products that are added in 16 bits saturate."""
    limits = np.iinfo(dtype)
    codes = array(rng, dims, dtype, -128, 255)
    ends = np.where(codes % 4 < rng.choice([0, 2, 4]), limits.min, limits.max).astype(dtype)
    return rng.choice([codes, codes // 2, ends])


def convolution(rng):
    """The shapes of an image and of weights, and the attributes."""
    rank, groups = rng.choice([1, 2, 2, 2]), rng.choice([1, 1, 2, 19])
    depth, columns = rng.choice([(1, 1), (3, 17), (8, 70), (5, 2)])
    taps = [rng.randint(1, 4) for _ in range(rank)]
    attributes = {
        name: [rng.randint(1, 2) for _ in range(rank)] for name in ("strides", "dilations")
    }
    attributes |= {"pads": [rng.randint(0, 3) for _ in range(2 * rank)], "group": groups}
    image = [rng.randint(1, 2), groups * depth, *(rng.randint(7, 26) for _ in range(rank))]
    return image, [groups * columns, depth, *taps], attributes


def seeds(count):
    return pytest.mark.parametrize(
        "rng", [random.Random(f"{SEED}/{i}") for i in range(count * MULTIPLIER)]
    )


@seeds(60)
def test_convolutions_sum_exactly(rng):
    image, filters, attributes = convolution(rng)
    x, w = extreme_codes(rng, image, byte_type(rng)), extreme_codes(rng, filters, byte_type(rng))
    zeros = {
        "x_zero_point": array(rng, (), x.dtype, -128, 255),
        "w_zero_point": array(rng, rng.choice([(), filters[:1]]), w.dtype, 0, rng.choice([0, 255])),
    }
    g = onnxrun.GraphBuilder()
    g.output("y", g.ConvInteger(g.input("x", x.dtype, x.shape), w, **zeros, **attributes))
    np.testing.assert_array_equal(*both_results(g.build(), {"x": x}))


@seeds(60)
def test_products_sum_exactly(rng):
    rows, depth, columns = (
        rng.choice([1, 7, 150]),
        rng.choice([1, 30, 67, 600]),
        rng.choice([1, 16, 41]),
    )
    a = extreme_codes(rng, (2, rows, depth), byte_type(rng))
    b = extreme_codes(rng, (*rng.choice([(), (), (2,)]), depth, columns), byte_type(rng))
    a_zero = array(rng, (), a.dtype, -128, 255)
    b_zero = array(rng, rng.choice([(), (columns,)]), b.dtype, 0, rng.choice([0, 255]))
    g = onnxrun.GraphBuilder()
    g.output(
        "y",
        g.MatMulInteger(
            g.input("a", a.dtype, a.shape), b, a_zero_point=a_zero, b_zero_point=b_zero
        ),
    )
    for y in both_results(g.build(), {"a": a}):
        np.testing.assert_array_equal(y, (a.astype(int) - a_zero) @ (b.astype(int) - b_zero))


class Quantizer:
    def __init__(self, rng):
        self.rng, self.g, self.feeds, self.dtype = rng, onnxrun.GraphBuilder(), {}, byte_type(rng)

    def parameters(self, scale):
        middle = 0 if self.dtype == "int8" else 128
        return np.float32(scale * self.rng.uniform(0.7, 1.4)), np.array(
            middle + self.rng.randint(-20, 20), self.dtype
        )

    def input(self, dims, parameters=None):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = array(self.rng, dims, self.dtype, -128, 255)
        scale, zero = parameters or self.parameters(0.02)
        return self.g.DequantizeLinear(
            self.g.input(name, self.dtype, dims), scale, x_zero_point=zero
        )

    def weights(self, dims, axis):
        scales = array(self.rng, self.rng.choice([(), (dims[axis],)]), low=0.001, high=0.002)
        return self.g.DequantizeLinear(array(self.rng, dims, "int8", -128, 127), scales, axis=axis)


def layer(q, kind):
    g, rng, image = q.g, q.rng, (2, 4, 9, 11)
    if kind == "Conv":
        image, filters, attributes = convolution(rng)
        y = g.Conv(q.input(image), q.weights(filters, 0), B=array(rng, filters[:1]), **attributes)
        return rng.choice([lambda: y, lambda: g.Relu(y), lambda: g.Clip(y, min=-0.3, max=0.7)])()
    if kind == "ConvTranspose":
        image, (columns, depth, *taps), attributes = convolution(rng)
        image[1] = depth
        attributes |= {"group": 1, "output_padding": [s - 1 for s in attributes["strides"]]}
        weights = q.weights((depth, columns, *taps), 1)
        return g.ConvTranspose(q.input(image), weights, B=array(rng, [columns]), **attributes)
    if kind == "GlobalAveragePool":
        return g.GlobalAveragePool(q.input(image[: rng.randint(3, 4)]))
    if kind == "AveragePool":
        padding = rng.choice([{}, {"pads": [1, 0, 2, 1], "count_include_pad": 1}])
        return g.AveragePool(q.input(image), kernel_shape=[3, 2], strides=[2, 1], **padding)
    if kind == "MatMul":
        right = rng.choice([lambda: q.weights((11, 21), 1), lambda: q.input((4, 11, 5))])()
        return g.MatMul(q.input(image), right)
    if kind == "Gemm":
        return g.Gemm(q.input((5, 30)), q.weights((21, 30), 0), C=array(rng, (21,)), transB=1)
    if kind in ("Add", "Mul"):
        return getattr(g, kind)(q.input(image), q.input(rng.choice([image, (4, 1, 1), (11,), ()])))
    if kind == "Concat":
        return g.Concat([q.input(image), q.input(image)], axis=rng.randint(0, 3))
    if kind == "table":
        return g.Clip(g.LeakyRelu(g.Tanh(q.input(image))), max=0.5)
    x = q.input(image, q.result)
    if kind == "Resize":
        return g.Resize(x, sizes=[2, 4, 14, 20], mode=rng.choice(["nearest", "linear", "cubic"]))
    return g.MaxPool(x, kernel_shape=[3, 2], strides=[2, 1], pads=[1, 0, 1, 1])[0]


@pytest.mark.parametrize(
    "kind",
    [
        *("Conv", "ConvTranspose", "MatMul", "Gemm", "Add", "Mul", "Concat", "table", "Resize"),
        *("MaxPool", "AveragePool", "GlobalAveragePool"),
    ],
)
def test_a_layer_is_one_integer_step_within_a_step_of_its_nodes(kind, tmp_path):
    for index in range(12 * MULTIPLIER):
        q = Quantizer(random.Random(f"{SEED}/{index}"))
        scale, zero = q.result = q.parameters(0.03)
        q.g.output("y", q.g.QuantizeLinear(layer(q, kind), scale, y_zero_point=zero))
        fast, plain = both_results(q.g.build(), q.feeds, 1 + index % 2)
        np.testing.assert_allclose(fast.astype(int), plain, rtol=0, atol=1)
        assert np.mean(fast != plain) < 0.1
    assert not {"DequantizeLinear", "QuantizeLinear"} & steps_of(q.g.build(), tmp_path)


@pytest.mark.parametrize("edges", [{"pads": [1] * 4}, {"auto_pad": "SAME_UPPER"}, {"ceil_mode": 1}])
def test_means_of_fewer_pixels_at_the_edges_are_as_written(edges):
    q = Quantizer(random.Random(0))
    x = q.input((1, 4, 8, 8))
    q.g.output("y", q.g.AveragePool(x, kernel_shape=[3, 3], strides=[2, 2], **edges))
    np.testing.assert_allclose(*both_results(q.g.build(), q.feeds), atol=1e-6)


@seeds(10)
def test_a_dynamic_convolution_is_one_step(rng, tmp_path):
    image, filters, attributes = convolution(rng)
    g = onnxrun.GraphBuilder()
    codes, scale, zero = g.DynamicQuantizeLinear(g.input("x", np.float32, image))
    sums = g.ConvInteger(
        codes, array(rng, filters, "int8", -128, 127), x_zero_point=zero, **attributes
    )
    bias = array(rng, [filters[0], *[1] * (len(image) - 2)])
    g.output("y", g.Clip(g.Cast(sums, to=np.float32) * (scale * 0.002) + bias, min=0, max=6))
    np.testing.assert_allclose(*both_results(g.build(), {"x": array(rng, image)}), atol=1e-5)
    assert not {"Cast", "Add", "Clip"} & steps_of(g.build(), tmp_path)


@pytest.mark.parametrize("dtype", ["int2", "int4", "uint4", "int8", "uint8"])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_blocks_before_a_product_are_read_as_they_are(dtype, has_zeros, tmp_path):
    rng = random.Random(0)
    codes, zeros = (
        array(rng, dims, "int8", -128, 127).astype(dtype) for dims in [(70, 21), (3, 21)]
    )
    g = onnxrun.GraphBuilder(25)
    w = g.DequantizeLinear(
        codes,
        array(rng, (3, 21), low=0, high=0.01),
        x_zero_point=zeros if has_zeros else None,
        axis=0,
        block_size=32,
    )
    g.output("y", g.MatMul(g.input("x", np.float32, ["rows", 70]), w))
    for rows in (1, 9):
        np.testing.assert_allclose(
            *both_results(g.build(), {"x": array(rng, (rows, 70))}), atol=1e-4
        )
    assert steps_of(g.build(), tmp_path) == {"MatMulNBits"}


def test_a_sum_too_long_for_int32_stays_in_floats():
    g, full = onnxrun.GraphBuilder(), np.full((40_000, 4), 255, np.uint8)
    x = g.DequantizeLinear(g.input("x", np.uint8, [4, 40_000]), np.float32(1))
    g.output("y", g.MatMul(x, g.DequantizeLinear(full, np.float32(1))))
    np.testing.assert_allclose(both_results(g.build(), {"x": full.T})[0], 40_000 * 255**2, 1e-4)
