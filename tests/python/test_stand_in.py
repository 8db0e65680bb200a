"""ONNX Runtime's calls: each test that takes `ort` runs on that runtime and on ours."""

import gc
import importlib
import json
import multiprocessing
import os
import pickle
import queue
import subprocess
import sys
import threading

import ml_dtypes
import numpy as np
import onnx
import onnxrun
import onnxruntime
import pytest
from bindings_support import floats, parse, same

TWO = """g (float[N,3] x) => (float[N,3] y, float total) {
  [flip] y = Neg(x)  [add] total = ReduceSum<keepdims = 0>(x) }"""
NOISE = "g (float[4] x) => (float[4] y) { y = RandomUniformLike(x) }"
X = np.arange(6, dtype=np.float32).reshape(2, 3)
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


@pytest.fixture(params=[onnxruntime, onnxrun], ids=["theirs", "ours"])
def ort(request):
    return request.param


def open_session(ort, text, *arguments, **keywords):
    model = parse(text, domains=', "mine": 1, "com.microsoft": 1').SerializeToString()
    return ort.InferenceSession(model, *arguments, **keywords)


def exceptions_of(ort):
    return importlib.import_module(f"{ort.__name__}.capi.onnxruntime_pybind11_state")


def test_an_ort_value_is_the_arrays_memory(ort):
    array = X.copy()
    value = ort.OrtValue.ortvalue_from_numpy(array)
    assert (value.shape(), value.data_type(), value.element_type()) == ([2, 3], "tensor(float)", 1)
    assert (value.data_ptr(), value.tensor_size_in_bytes()) == (array.ctypes.data, 24)
    assert (value.device_name(), value.is_tensor(), value.has_value()) == ("cpu", True, True)
    assert not value.is_sparse_tensor() and not value.is_tensor_sequence()
    value.update_inplace(-X)
    for view in (array, value.numpy(), np.asarray(value), np.from_dlpack(value)):
        same(view, -X)
    with pytest.raises(RuntimeError):
        value.update_inplace(floats(1))
    with pytest.raises(RuntimeError):
        ort.OrtValue.ortvalue_from_numpy(array, "cuda", 0)


def test_other_ways_to_make_an_ort_value(ort):
    make = ort.OrtValue
    same(make.ortvalue_from_numpy(X.T).numpy(), X.T)
    assert make.ortvalue_from_numpy(np.array(2.0)).shape() == []
    for element_type in (np.int64, onnx.TensorProto.INT64):
        blank = make.ortvalue_from_shape_and_type([4, 1], element_type)
        assert (blank.shape(), blank.data_type()) == ([4, 1], "tensor(int64)")
    for exported in (X, X.__dlpack__()):
        assert make.from_dlpack(exported).data_ptr() == X.ctypes.data
    bits = X.astype(ml_dtypes.bfloat16).view(np.uint16)
    halves = make.ortvalue_from_numpy_with_onnx_type(bits, onnx.TensorProto.BFLOAT16)
    session = open_session(ort, "g (bfloat16[2,3] x) => (float[2,3] y) { y = Cast<to = 1>(x) }")
    same(session.run(None, {"x": halves})[0], X)


def test_a_run_with_ort_values(ort):
    session = open_session(
        ort,
        "g (float[2,3] x) => (float[2,3] y, seq(float) s) { y = Neg(x)  s = SequenceConstruct(x) }",
    )
    y, s = session.run_with_ort_values(None, {"x": ort.OrtValue.ortvalue_from_numpy(X)})
    assert (s.is_tensor(), s.is_tensor_sequence(), s.data_type()) == (
        False,
        True,
        "seq(tensor(float))",
    )
    with pytest.raises(RuntimeError):
        s.numpy()
    same(session.run_with_ort_values(["y"], {"x": y})[0].numpy(), X)


def test_outputs_come_in_the_order_of_binding(ort):
    session = open_session(ort, TWO)
    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    binding.bind_output("total")
    binding.bind_output("y", "cpu")
    assert [value.has_value() for value in binding.get_outputs()] == [False, False]
    binding.synchronize_inputs()
    session.run_with_iobinding(binding, ort.RunOptions())
    binding.synchronize_outputs()
    total, y = binding.copy_outputs_to_cpu()
    same(total, np.array(15, np.float32))
    y[:] = 0
    same(binding.get_outputs()[1].numpy(), -X)


def test_bound_memory_is_read_and_written_in_each_run(ort):
    session = open_session(ort, TWO)
    x, y = X.copy(), np.zeros_like(X)
    total = ort.OrtValue.ortvalue_from_shape_and_type([], np.float32)
    binding = ort.IOBinding(session)
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
    binding.bind_ortvalue_output("total", total)
    for scale in (1, 2):
        x[:] = scale * X
        session.run_with_iobinding(binding)
        same(y, -scale * X)
        assert total.numpy() == 15 * scale
    assert [value.data_ptr() for value in binding.get_outputs()] == [
        y.ctypes.data,
        total.data_ptr(),
    ]


def test_a_state_that_is_both_input_and_output(ort):
    session = open_session(ort, "g (float[2,3] s, float[3] x) => (float[2,3] t) { t = Add(s, x) }")
    state = ort.OrtValue.ortvalue_from_numpy(X.copy())
    binding = session.io_binding()
    binding.bind_ortvalue_input("s", state)
    binding.bind_cpu_input("x", floats(1, 1, 1))
    binding.bind_ortvalue_output("t", state)
    for _ in range(3):
        session.run_with_iobinding(binding)
    same(state.numpy(), X + 3)


@pytest.mark.parametrize("end", [3, 4], ids=["it is shorter", "another does not fit"])
def test_a_refused_run_leaves_a_state_as_it_was(end):
    text = """g (float[N] s, int64[1] end) => (float[M] t, float[N] y) <int64[1] zero = {0}> {
      y = Neg(s)  t = Slice(y, zero, end) }"""
    session, state = open_session(onnxrun, text), floats(1, 2, 3, 4)
    binding, value = session.io_binding(), onnxrun.OrtValue.ortvalue_from_numpy(state)
    binding.bind_ortvalue_input("s", value)
    binding.bind_cpu_input("end", np.array([end]))
    binding.bind_ortvalue_output("t", value)
    binding.bind_ortvalue_output("y", np.zeros(4 if end == 3 else 5, np.float32))
    with pytest.raises(onnxrun.Error, match="is bound to"):
        session.run_with_iobinding(binding)
    same(state, floats(1, 2, 3, 4))


def test_a_shared_cache_takes_no_memory_of_the_runs():
    text = """g (float[1,1,P,16] past, float[1,1,1,16] row, int64[1] at) => (float[1,1,P,16] now) {
      now = TensorScatter(past, row, at) }"""
    model = onnx.parser.parse_model('<ir_version: 11, opset_import: ["": 24]>' + text)
    cache = np.zeros((1, 1, 100_000, 16), np.float32)
    session = onnxrun.InferenceSession(model, memory_limit=cache.nbytes // 2)
    binding = session.io_binding()
    binding.bind_cpu_input("past", cache)
    binding.bind_cpu_input("row", np.ones((1, 1, 1, 16), np.float32))
    binding.bind_cpu_input("at", np.array([7]))
    binding.bind_ortvalue_output("now", cache)
    session.run_with_iobinding(binding)
    assert cache.sum() == cache[0, 0, 7].sum() == 16


def test_attention_updates_a_shared_cache_as_theirs_does():
    text = """g (float[1,1,16] q, float[1,1,16] k, float[1,1,16] v, float[1,1,P,16] keys,
                 float[1,1,P,16] values, int32[1] last, int32 length)
        => (float[1,1,16] y, float[1,1,P,16] more_keys, float[1,1,P,16] more_values) {
      y, more_keys, more_values = com.microsoft.GroupQueryAttention
          <num_heads = 1, kv_num_heads = 1> (q, k, v, keys, values, last, length) }"""

    def generate(ort):
        session, random = open_session(ort, text), np.random.default_rng(0)
        binding = session.io_binding()
        binding.bind_output("y")
        for name in ("keys", "values"):
            cache = ort.OrtValue.ortvalue_from_numpy(np.zeros((1, 1, 5, 16), np.float32))
            binding.bind_ortvalue_input(name, cache)
            binding.bind_ortvalue_output(f"more_{name}", cache)
            kept.append(cache)
        for step in range(4):
            for name in "qkv":
                binding.bind_cpu_input(name, random.standard_normal((1, 1, 16), np.float32))
            binding.bind_cpu_input("last", np.array([step], np.int32))
            binding.bind_cpu_input("length", np.array(step + 1, np.int32))
            session.run_with_iobinding(binding)
        return binding.copy_outputs_to_cpu()

    kept = []
    for ours, theirs in zip(generate(onnxrun), generate(onnxruntime), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)
    np.testing.assert_array_equal(kept[0].numpy(), kept[2].numpy())


def test_mistakes_in_a_binding(ort):
    session = open_session(ort, TWO)
    binding = session.io_binding()
    with pytest.raises(RuntimeError, match="xx"):
        binding.bind_cpu_input("xx", X)
    with pytest.raises(ValueError, match="element_type"):
        binding.bind_output("y", buffer_ptr=X.ctypes.data)
    binding.bind_cpu_input("x", X)
    with pytest.raises(RuntimeError, match="output"):
        session.run_with_iobinding(binding)
    for wrong in (np.ones((3, 3), np.float32), np.ones((2, 3), np.int32)):
        binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_numpy(wrong))
        with pytest.raises(RuntimeError, match=r"3, ?3|int32"):
            session.run_with_iobinding(binding)
        assert (wrong == 1).all()
    binding.clear_binding_outputs()
    binding.bind_output("y")
    with pytest.raises(ValueError, match="session"):
        open_session(ort, TWO).run_with_iobinding(binding)
    binding.clear_binding_inputs()
    with pytest.raises(RuntimeError, match="x"):
        session.run_with_iobinding(binding)


@pytest.mark.parametrize(
    "arguments, text",
    [
        (("cpu", 0, np.float32, [2, 3], 0), "null"),
        (("cpu", 0, np.float32, [-2, 3], 64), "negative"),
        (("cpu", 0, onnx.TensorProto.INT4, [2], 64), "int4"),
        (("cpu", 0, object, [2], 64), "raw memory"),
        (("cpu", 0, 999, [2], 64), "999"),
        (("cuda", 0, np.float32, [2, 3], 64), "cuda"),
    ],
)
def test_an_address_that_cannot_be_read_is_refused(arguments, text):
    with pytest.raises(onnxrun.Error, match=text):
        open_session(onnxrun, TWO).io_binding().bind_input("x", *arguments)


def test_an_asynchronous_run_calls_back_on_another_thread(ort):
    options, calls = ort.SessionOptions(), queue.Queue()
    options.intra_op_num_threads = 2
    session = open_session(ort, TWO, options)

    def callback(*arguments):
        calls.put((*arguments, threading.get_ident()))

    session.run_async(["y"], {"x": X}, callback, "mine")
    (y,), user_data, failure, thread = calls.get(timeout=300)
    same(y, -X)
    assert (user_data, failure) == ("mine", "") and thread != threading.get_ident()
    wrong = floats(1)
    session.run_async(None, {"x": wrong}, callback, 7)
    results, user_data, failure, _ = calls.get(timeout=300)
    assert (results, user_data) == ([], 7) and "x" in failure
    with pytest.raises(ValueError, match="'x'"):
        session.run_async(None, {}, callback, None)


def profiled(ort, folder):
    options = ort.SessionOptions()
    options.enable_profiling = True
    options.profile_file_prefix = str(folder / "mine")
    return open_session(ort, TWO, options)


def test_a_profile_is_a_chrome_trace(ort, tmp_path):
    session = profiled(ort, tmp_path)
    for _ in range(2):
        session.run(None, {"x": X})
    path = session.end_profiling()
    assert path.startswith(str(tmp_path / "mine_2")) and path.endswith(".json")
    assert session.get_profiling_start_time_ns() > 0 and session.end_profiling() == ""
    same(session.run(["y"], {"x": X})[0], -X)
    with open(path) as file:
        events = json.load(file)
    assert {(event["ph"], event["pid"]) for event in events} == {("X", os.getpid())}
    assert "session_initialization" in [event["name"] for event in events]
    runs = [event for event in events if event["name"] == "model_run"]
    flips = [event for event in events if event["name"] == "flip_kernel_time"]
    assert len(runs) == 2
    for run, flip in zip(runs, flips, strict=True):
        assert run["ts"] <= flip["ts"] <= flip["ts"] + flip["dur"] <= run["ts"] + run["dur"] + 1
        details = flip["args"]
        assert (flip["cat"], details["op_name"], details["provider"]) == ("Node", "Neg", CPU)
        assert details["input_type_shape"] == details["output_type_shape"] == [{"float": [2, 3]}]


def test_a_forked_child_ends_a_profile_of_its_own(tmp_path):
    session = profiled(onnxrun, tmp_path)

    def work():
        session.run(None, {"x": X})
        os.rename(session.end_profiling(), tmp_path / "child.json")

    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(300)
    child.kill()
    assert "flip_kernel_time" in (tmp_path / "child.json").read_text()
    with open(session.end_profiling()) as file:
        assert [event["name"] for event in json.load(file)] == ["session_initialization"]


def test_a_profile_is_written_when_its_session_goes(ort, tmp_path):
    profiled(ort, tmp_path).run(None, {"x": X})
    gc.collect()
    (path,) = tmp_path.iterdir()
    assert "add_kernel_time" in path.read_text()


def test_no_profile_unless_one_is_asked_for(ort, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = ort.SessionOptions()
    options.enable_profiling = False
    assert open_session(ort, TWO, options).end_profiling() == ""
    assert not list(tmp_path.iterdir())


def test_a_profile_with_nowhere_to_go_is_refused_at_once(tmp_path):
    with pytest.raises(onnxrun.Error, match="nowhere/mine"):
        profiled(onnxrun, tmp_path / "nowhere")


def test_free_lengths_can_be_overridden(ort):
    model = parse("g (float[N,C,W] x) => (float[N,C,W] y) { y = Neg(x) }")
    model.graph.input[0].type.tensor_type.shape.dim[1].denotation = "DATA_CHANNEL"
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("N", 2)
    options.add_free_dimension_override_by_name("nobodys", 5)
    options.add_free_dimension_override_by_denotation("data_channel", 3)
    session = ort.InferenceSession(model.SerializeToString(), options)
    assert session.get_inputs()[0].shape == session.get_outputs()[0].shape == [2, 3, "W"]
    same(session.run(None, {"x": X[..., None]})[0], -X[..., None])
    with pytest.raises(exceptions_of(ort).InvalidArgument):
        session.run(None, {"x": X[:1, :, None]})

    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 4
    with pytest.raises(exceptions_of(ort).InvalidArgument, match=r"override|already 4"):
        ort.InferenceSession(model.SerializeToString(), options)


def test_outputs_have_inferred_shapes(ort):
    session = open_session(
        ort,
        """g (float[N,3] x, int64[K] s)
             => (float[] y, float[] z, float[A,B] w, float[?,?] v, float[] u, int64[] n) {
           y = Relu(x)  z = Reshape(x, s)  w = Neg(x)  v = Concat<axis = 0>(x, x)
           u = Gather(x, s)  n = Shape(x) }""",
    )
    shapes = [output.shape for output in session.get_outputs()]
    assert shapes == [["N", 3], [], ["A", 3], [None, 3], ["K", 3], [2]]


def test_an_output_without_a_type_gets_one(ort):
    model = parse(TWO)
    model.graph.output[0].ClearField("type")
    output = ort.InferenceSession(model.SerializeToString()).get_outputs()[0]
    assert (output.type, output.shape) == ("tensor(float)", ["N", 3])


def test_options_and_providers_can_be_read_back(ort, tmp_path):
    onnx.save(parse(TWO), tmp_path / "m.onnx")
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.execution_order = ort.ExecutionOrder.PRIORITY_BASED
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = ort.InferenceSession(
        tmp_path / "m.onnx", options, [CPU], [{}], disabled_optimizers=[]
    )
    options.intra_op_num_threads = 2
    kept = session.get_session_options()
    assert kept.intra_op_num_threads == 1
    assert kept.get_session_config_entry("session.intra_op.allow_spinning") == "0"
    assert session._model_path == str(tmp_path / "m.onnx")
    session.disable_fallback()
    session.enable_fallback()
    session.set_providers([(CPU, {})])
    assert (session.get_providers(), session.get_provider_options()) == ([CPU], {CPU: {}})

    run_options = ort.RunOptions()
    run_options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    assert run_options.get_run_config_entry("memory.enable_memory_arena_shrinkage") == "cpu:0"
    same(session.run(["y"], {"x": X}, run_options)[0], -X)
    for read in (run_options.get_run_config_entry, options.get_session_config_entry):
        with pytest.raises(RuntimeError, match="absent"):
            read("absent")


def test_without_a_gpu_the_cpu_is_used(ort):
    if onnxrun.get_device() == "GPU":
        pytest.skip("this machine has a GPU")
    assert CUDA not in ort.get_available_providers() and CUDA in ort.get_all_providers()
    with pytest.warns(UserWarning, match=CUDA):
        session = open_session(ort, TWO, providers=[(CUDA, {"device_id": 0}), CPU])
    with pytest.warns(UserWarning, match=CUDA):
        session.set_providers([CUDA])
    assert (session.get_providers(), ort.get_device()) == ([CPU], "CPU")
    same(session.run(["y"], {"x": X})[0], -X)
    with pytest.raises(onnxrun.Error, match=r"(?i)cuda"):
        open_session(onnxrun, TWO, device="cuda")


def test_rarer_spellings_are_accepted(ort):
    options = ort.SessionOptions()
    options.intra_op_num_threads = -1
    model = parse(TWO).SerializeToString()
    session = ort.InferenceSession(model, options, [CPU], read_config_from_model=0)
    same(session.run(["y"], {"x": X})[0], -X)
    assert sorted(arg.name for arg in set(session.get_outputs())) == ["total", "y"]


def test_their_options_object_is_read_too(tmp_path):
    options = onnxruntime.SessionOptions()
    options.enable_profiling = True
    options.profile_file_prefix = str(tmp_path / "p")
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    with pytest.warns(UserWarning, match="optimized_model_filepath"):
        session = open_session(onnxrun, TWO, options)
    assert pickle.loads(pickle.dumps(session)).end_profiling() != session.end_profiling() != ""


def test_their_binding_on_our_session_says_what_to_do():
    with pytest.raises(AttributeError, match="replace_onnxruntime"):
        onnxruntime.IOBinding(open_session(onnxrun, TWO))


def test_the_seed_decides_later_sessions(ort, monkeypatch):
    monkeypatch.setitem(onnxrun._options.process_defaults, "seed", 0)

    def first_draws(seed):
        ort.set_seed(seed)
        return open_session(ort, NOISE).run(None, {"x": floats(0, 0, 0, 0)})[0].tolist()

    assert first_draws(5) == first_draws(5) != first_draws(6)


def test_fresh_draws_differ_from_run_to_run_but_follow_the_seed():
    text = """g (float[64] x) => (float[64] y) <float half = {0.5}, bool on = {1}> {
                y = Dropout(x, half, on) }"""

    def samples(**settings):
        session = open_session(onnxrun, text, **settings)
        return [session.run(None, {"x": np.ones(64, "f")})[0].tobytes() for _ in range(200)]

    fresh = samples(fresh_draws=True)
    assert len(set(fresh)) == 200 and set(samples()) == {fresh[0]}
    assert fresh == samples(fresh_draws=True, optimize=False)
    assert not set(fresh) & set(samples(fresh_draws=True, seed=1))
    assert np.frombuffer(b"".join(fresh), "f").mean() == pytest.approx(1, abs=0.04)


BROKEN_MODELS = {
    "y = Foo(x)": "InvalidGraph",
    "y = mine.Foo(x)": "Fail",
    "y = Relu(q)": "InvalidArgument",
    "y = Relu<a = 1>(x)": "InvalidGraph",
}


@pytest.mark.parametrize("node, name", BROKEN_MODELS.items())
def test_the_class_for_a_broken_model(ort, node, name):
    with pytest.raises(getattr(exceptions_of(ort), name)):
        open_session(ort, f"g (float[2] x) => (float[2] y) {{ {node} }}")


def test_the_classes_for_files_and_runs(ort, tmp_path):
    classes = exceptions_of(ort)
    assert ort.capi.onnxruntime_pybind11_state is classes
    with pytest.raises(classes.NoSuchFile):
        ort.InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(classes.InvalidProtobuf):
        ort.InferenceSession(b"junk junk")
    for op_type, kind in [("Reshape", classes.Fail), ("Gather", classes.InvalidArgument)]:
        session = open_session(
            ort, f"g (float[N,3] x, int64[K] s) => (float[] y) {{ y = {op_type}(x, s) }}"
        )
        feeds = {"x": X, "s": np.array([7])}
        with pytest.raises(kind, match=op_type):
            session.run(None, feeds)
    for names, more in [(None, {"x": X.T}), (None, {"x": X > 0}), (None, {"q": X}), (["q"], {})]:
        with pytest.raises(classes.InvalidArgument) as raised:
            session.run(names, feeds | more)
        assert not isinstance(raised.value, classes.Fail)
    with pytest.raises(ValueError, match="s"):
        session.run(None, {"x": X})
    stopped = ort.RunOptions()
    stopped.terminate = True
    with pytest.raises(classes.Fail):
        session.run(None, feeds, stopped)


def test_a_session_of_the_first_release_unpickles():
    class Released:
        def __reduce__(self):
            state = (onnxrun.Model(parse(TWO)), {"threads": 1, "operators": ()})
            return object.__new__, (onnxrun.InferenceSession,), state

    session = pickle.loads(pickle.dumps(Released()))
    same(session.run(["y"], {"x": X})[0], -X)
    assert (session.get_outputs()[0].shape, session.end_profiling()) == (["N", 3], "")


@pytest.mark.parametrize("kind", [onnxrun.SessionOptions, onnxrun.RunOptions])
def test_options_of_the_first_release_get_the_newer_fields(kind):
    class Released:
        def __reduce__(self):
            return object.__new__, (kind,), (None, {"logid": "mine"})

    assert pickle.loads(pickle.dumps(Released())) == kind(logid="mine")


def python(script, *arguments):
    command = [sys.executable, "-c", f"if True:{script}", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_asynchronous_runs_outlive_the_main_thread(tmp_path):
    onnx.save(parse(TWO), tmp_path / "m.onnx")
    script = """
        import os, sys, threading, onnxrun
        session = onnxrun.InferenceSession(sys.argv[1])

        def report(results, *_):
            os.write(1, b"%d " % results[0])

        def serve():
            threading.main_thread().join()
            for n in range(100):
                session.run_async(["total"], {"x": [[n, 0, 0]]}, report, None)

        threading.Thread(target=serve).start()
    """
    assert sorted(map(int, python(script, tmp_path / "m.onnx").split())) == list(range(100))


def test_their_calibrator_finds_the_same_ranges_with_our_sessions(tmp_path):
    g, random = onnxrun.GraphBuilder(opset=17), np.random.default_rng(0)
    x = g.input("x", np.float32, [1, 3, 8, 8])
    hidden = g.Relu(g.Conv(x, random.standard_normal((4, 3, 3, 3), np.float32)))
    g.output("y", g.MatMul(g.Flatten(hidden), random.standard_normal((144, 5), np.float32)))
    g.build().save(tmp_path / "m.onnx")
    script = """
        import json, sys, numpy, onnxrun
        from onnxruntime.quantization import CalibrationDataReader, CalibrationMethod
        from onnxruntime.quantization import create_calibrator
        class Reader(CalibrationDataReader):
            def __init__(self):
                self.images = iter(numpy.random.default_rng(1).random((4, 1, 3, 8, 8), "f"))
            def get_next(self):
                return next(({"x": image} for image in self.images), None)
        def ranges(method):
            calibrator = create_calibrator(sys.argv[1], None, sys.argv[1] + ".more", method)
            calibrator.collect_data(Reader())
            found = calibrator.compute_data().data
            values = [end.item() for name in sorted(found) for end in found[name].range_value]
            return isinstance(calibrator.infer_session, onnxrun.InferenceSession), values
        methods = CalibrationMethod.MinMax, CalibrationMethod.Percentile
        theirs = list(map(ranges, methods))
        onnxrun.replace_onnxruntime()
        print(json.dumps([theirs, list(map(ranges, methods))]))"""
    theirs, ours = json.loads(python(script, tmp_path / "m.onnx").splitlines()[-1])
    for (was_ours, expected), (is_ours, actual) in zip(theirs, ours, strict=True):
        assert (was_ours, is_ours, len(expected)) == (False, True, 10)
        np.testing.assert_allclose(actual, expected, rtol=1e-5)


@pytest.mark.parametrize("prelude", ["", "sys.modules['onnxruntime'] = None"])
def test_it_replaces_their_runtime_whether_or_not_that_is_installed(prelude):
    script = f"""
        import pickle, sys, onnxrun
        {prelude}
        onnxrun.replace_onnxruntime(fresh_draws=True)
        onnxrun.replace_onnxruntime(fresh_draws=True)
        from onnxruntime import GraphOptimizationLevel, InferenceSession, IOBinding, SessionOptions
        from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
        options = SessionOptions()
        options.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
        session = InferenceSession({parse(NOISE).SerializeToString()}, options)
        IOBinding(session)
        session = pickle.loads(pickle.dumps(session))
        print(len({{session.run(None, {{"x": [0] * 4}})[0][0] for _ in range(3)}}))
        try:
            session.run(None, {{"x": [0]}})
        except InvalidArgument as error:
            print(error.value)"""
    assert python(script) == "3\nx\n"
