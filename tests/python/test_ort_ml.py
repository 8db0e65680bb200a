"""ai.onnx.ml against ONNX Runtime, which settles what its terse specification leaves open.

Left out are the cases in which ORT skips a post_transform, or labels a row against its own scores.
tests/ml/ml_test.cc pins those.
"""

import numpy as np
import pytest
from differential import Case, array, assert_matches_ort, shape
from onnx import numpy_helper

TRANSFORMS = [None, "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
TESTS = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
NUMBERS = ["float32", "float64", "int32", "int64"]


def case(op, x, attributes, opset=1, outputs=1):
    return Case(op, opset, {"X": x}, attributes, outputs, "ai.onnx.ml", atol=1e-4)


def floats(rng, count, low=-1, high=1):
    return [rng.uniform(low, high) for _ in range(count)]


def rows(rng, dtypes=NUMBERS, low=-2, high=2):
    return array(rng, shape(rng, 2, 12, 0), rng.choice(dtypes), low, high)


def labels(rng, count, integers="classlabels_ints"):
    values = rng.sample(range(50), count)
    return rng.choice([{integers: values}, {"classlabels_strings": [f"c{v}" for v in values]}])


def words(numbers):
    return np.char.add("w", numbers.astype(str)).astype(object)


def array_feature_extractor(rng):
    x = array(rng, shape(rng, rng.randint(1, 3), empty=0), rng.choice(NUMBERS))
    indices = array(rng, shape(rng, rng.randint(0, 2), 3, 0), "int64", 0, x.shape[-1] - 1)
    return Case("ArrayFeatureExtractor", 1, {"X": x, "Y": indices}, domain="ai.onnx.ml")


def binarizer(rng):
    return case(
        "Binarizer", np.round(rows(rng, ["float32"])), {"threshold": rng.choice([None, 1.0])}
    )


def feature_vectorizer(rng):
    count, dtype = rng.randint(1, 4), rng.choice(NUMBERS)
    parts = [array(rng, [count, rng.randint(1, 4)], dtype) for _ in range(rng.randint(1, 3))]
    return case("FeatureVectorizer", parts, {"inputdimensions": [rng.randint(1, 4) for _ in parts]})


def imputer(rng):
    x = rows(rng, ["int64"])
    values = [rng.randint(5, 9) for _ in range(rng.choice([1, x.shape[1]]))]
    if rng.random() < 0.4:
        return case("Imputer", x, {"imputed_value_int64s": values, "replaced_value_int64": 1})
    attributes = {
        "imputed_value_floats": [float(value) for value in values],
        "replaced_value_float": rng.choice([None, np.nan, -1.0]),
    }
    return case("Imputer", np.where(x == 2, np.nan, x).astype("float32"), attributes)


def normalizer(rng):
    x = rows(rng)
    return case("Normalizer", rng.choice([x, x[0]]), {"norm": rng.choice(["MAX", "L1", "L2"])})


def scaler(rng):
    x = rows(rng)
    count = rng.choice([1, x.shape[1]])
    return case("Scaler", x, {"offset": floats(rng, count), "scale": floats(rng, count)})


def label_encoder(rng):
    kinds = {"int64s": lambda a: a, "floats": lambda a: a.astype("float32"), "strings": words}
    source, target = rng.choice(list(kinds)), rng.choice(list(kinds))
    attributes = {
        f"keys_{source}": kinds[source](np.array(rng.sample(range(-4, 5), 5))).tolist(),
        f"values_{target}": kinds[target](array(rng, [5], "int64")).tolist(),
        f"default_{target[:-1]}": rng.choice([None, *kinds[target](np.array([9])).tolist()]),
    }
    x = kinds[source](array(rng, shape(rng, 2), "int64"))
    return case("LabelEncoder", x, attributes, rng.choice([2, 4]))


def two_way_mapper(rng):
    x, keys = array(rng, shape(rng, 2), "int64"), np.array(rng.sample(range(-4, 5), 5))
    x, names = rng.choice([x, words(x)]), words(keys).tolist()
    if rng.random() < 0.5:
        return case("LabelEncoder", x, {"classes_strings": names, "default_int64": 7})
    attributes = {"cats_strings": names, "cats_int64s": keys.tolist(), "default_string": "?"}
    return case("CategoryMapper", x, attributes)


def one_hot_encoder(rng):
    x, keys = rows(rng, ["int64", "float32", "float64"]), np.array(rng.sample(range(-2, 3), 3))
    if x.dtype == "int64" and rng.random() < 0.5:
        return case("OneHotEncoder", words(x), {"cats_strings": words(keys).tolist()})
    return case("OneHotEncoder", x, {"cats_int64s": keys.tolist()})


def linear(rng):
    x, count = rows(rng), rng.randint(1, 4)
    attributes = {
        "coefficients": floats(rng, count * x.shape[1]),
        "intercepts": floats(rng, count),
        "post_transform": rng.choice(TRANSFORMS) if count > 1 else None,
    }
    if rng.random() < 0.4:
        return case("LinearRegressor", x.astype("float32"), attributes | {"targets": count})
    return case("LinearClassifier", x, attributes | labels(rng, max(count, 2)), outputs=2)


def support_vectors(rng, count, features):
    return {
        "kernel_type": rng.choice(["LINEAR", "POLY", "RBF", "SIGMOID"]),
        "kernel_params": [0.1, 0.5, float(rng.randint(1, 4))],
        "support_vectors": floats(rng, count * features) or None,
    }


def svm_regressor(rng):
    x, count = rows(rng, ["float32"]), rng.randint(0, 5)
    attributes = {
        "n_supports": count,
        "coefficients": floats(rng, count or x.shape[1]),
        "rho": floats(rng, 1),
        "one_class": rng.choice([0, 0, 1]),
    }
    return case("SVMRegressor", x, attributes | support_vectors(rng, count, x.shape[1]))


def svm_classifier(rng):
    x, classes = rows(rng), rng.randint(2, 5)
    counts, pairs = [rng.randint(1, 3) for _ in range(classes)], classes * (classes - 1) // 2
    attributes = {
        "vectors_per_class": counts,
        "coefficients": floats(rng, sum(counts) * (classes - 1)),
        "rho": floats(rng, pairs),
        "post_transform": rng.choice(TRANSFORMS) if classes > 2 else None,
    }
    if rng.random() < 0.5:
        attributes |= {"prob_a": floats(rng, pairs, -3, 0), "prob_b": floats(rng, pairs)}
    attributes |= support_vectors(rng, sum(counts), x.shape[1]) | labels(rng, classes)
    return case("SVMClassifier", x, attributes, outputs=2)


def with_gaps(x):
    """Whole numbers, which meet the thresholds, and NaN."""
    return np.where(x > 1.7, np.nan, np.round(x)).astype(x.dtype) if x.dtype.kind == "f" else x


def columns(prefix, names, records):
    lists = zip(*records, strict=True)
    return {prefix + name: list(values) for name, values in zip(names, lists, strict=True)}


def random_test(rng, features, modes=6):
    mode = rng.randrange(modes)
    # ORT sends NaN down the true side of BRANCH_NEQ, whatever the attribute says.
    return (
        mode,
        rng.randrange(features),
        float(rng.randint(-2, 2)),
        int(mode == 5 or rng.random() < 0.5),
    )


def numbered_trees(rng, features, prefix, targets, low):
    nodes, votes = [], []
    for tree in range(rng.randint(1, 11)):
        node, size = 0, 1
        while node < size:
            if size < 20 and rng.random() < 0.6:
                mode, *test = random_test(rng, features)
                nodes.append((tree, node, TESTS[mode], *test, size, size + 1))
                size += 2
            else:
                nodes.append((tree, node, "LEAF", 0, 0.0, 0, 0, 0))
                votes += [(tree, node, target, rng.uniform(low, 0.2)) for target in targets]
            node += 1
    names = ["treeids", "nodeids", "modes", "featureids", "values", "missing_value_tracks_true"]
    attributes = columns("nodes_", [*names, "truenodeids", "falsenodeids"], nodes)
    return attributes | columns(prefix, ["treeids", "nodeids", "ids", "weights"], votes)


def tree_regressor(rng):
    x, count = with_gaps(rows(rng, ["float32"])), rng.randint(1, 3)
    attributes = numbered_trees(rng, x.shape[1], "target_", range(count), -0.2) | {
        "n_targets": count,
        "aggregate_function": rng.choice([None, "AVERAGE", "MIN", "MAX"]),
        "base_values": rng.choice([None, floats(rng, count)]),
        "post_transform": rng.choice(TRANSFORMS) if count > 1 else None,
    }
    return case("TreeEnsembleRegressor", x, attributes, rng.choice([1, 3]))


def tree_classifier(rng):
    x, classes = with_gaps(rows(rng)), rng.choice([2, 2, 3, 4])
    voted = range(classes if classes > 2 else 1)
    attributes = numbered_trees(rng, x.shape[1], "class_", voted, -0.2)
    transforms = TRANSFORMS if classes > 2 else [None, "LOGISTIC"]
    attributes |= labels(rng, classes, "classlabels_int64s") | {
        "base_values": rng.choice([None, floats(rng, len(voted))]),
        "post_transform": rng.choice(transforms),
    }
    return case("TreeEnsembleClassifier", x, attributes, rng.choice([1, 3]), outputs=2)


def tree_ensemble(rng):
    x, count = with_gaps(rows(rng, ["float32", "float64"])), rng.randint(1, 3)
    nodes, leaves = [], []

    def grow(depth):
        if depth > 0 and rng.random() < depth / 4:
            leaves.append((rng.randrange(count), rng.uniform(-1, 1)))
            return len(leaves) - 1, 1
        index = len(nodes)
        nodes.append(None)
        nodes[index] = (*random_test(rng, x.shape[1], 7), *grow(depth + 1), *grow(depth + 1))
        return index, 0

    roots = [grow(0)[0] for _ in range(rng.randint(1, 5))]
    names = ["modes", "featureids", "splits", "missing_value_tracks_true", "truenodeids"]
    attributes = columns("nodes_", [*names, "trueleafs", "falsenodeids", "falseleafs"], nodes)
    attributes |= columns("leaf_", ["targetids", "weights"], leaves)
    if sets := attributes["nodes_modes"].count(6):
        members = [[*rng.sample(range(-2, 3), rng.randint(1, 3)), np.nan] for _ in range(sets)]
        attributes["membership_values"] = np.concatenate(members)
    for name in {"nodes_modes", "nodes_splits", "leaf_weights", "membership_values"} & {
        *attributes
    }:
        dtype = "uint8" if name == "nodes_modes" else x.dtype
        attributes[name] = numpy_helper.from_array(np.array(attributes[name], dtype))
    attributes |= {
        "tree_roots": roots,
        "n_targets": count,
        "aggregate_function": rng.randrange(4),
        # ORT swaps the numbers of SOFTMAX and LOGISTIC.
        "post_transform": rng.choice([0, 3]) if count > 1 else None,
    }
    return case("TreeEnsemble", x, attributes, 5)


DRAWS = [
    array_feature_extractor,
    binarizer,
    feature_vectorizer,
    imputer,
    normalizer,
    scaler,
    label_encoder,
    two_way_mapper,
    one_hot_encoder,
    linear,
    svm_regressor,
    svm_classifier,
    tree_regressor,
    tree_classifier,
    tree_ensemble,
]


@pytest.mark.parametrize("draw", DRAWS)
def test_matches_ort(draw, tmp_path):
    assert_matches_ort(draw, tmp_path, 30)
