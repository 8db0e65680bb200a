"""diff and test against another runtime: ONNX Runtime, and onnx-run itself with faults put in."""

import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import onnxrun
import pytest
from cli_support import refusal, result, text_model
from product import BINARY, ROOT, onnx_run

ORT = ["--against", "onnxruntime", "--python", sys.executable]
RUN = f'{BINARY} "$1" -i "$2" -o "$3" --threads 1 2> /dev/null'
# The names are as long, so the file stays whole.
SWAP = 'LC_ALL=C sed -i s/Sin/Cos/g "$1"'
HANG = 'echo $$ >> "$0.pids"; sleep 600 & echo $! >> "$0.pids"; mktemp; wait'


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Every test also shows that no temporary file is left."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    yield folder
    assert os.listdir(folder) == []


def peer(folder, first="", last=RUN):
    script = folder / "my peer.sh"
    script.write_text(f"{first}\n{last}\n")
    return ["--against", "cmd:" + shlex.join(["sh", str(script)])]


def chain(folder, special, length=40):
    """Negations, but for the operators at some places."""
    nodes = [f"[n{i}] v{i + 1} = {special.get(i, 'Neg')}(v{i})" for i in range(length)]
    return text_model(folder, f"g (float[5] v0) => (float[5] v{length}) {{ {' '.join(nodes)} }}")


def report(*args, status=1):
    return result("diff", *args, status=status)["peer"]


def names(found):
    return [node["name"] for node in found["nodes"]]


def test_a_right_peer_is_run_once(tmp_path):
    found = report(chain(tmp_path, {}), *peer(tmp_path), status=0)
    assert (found["outcome"], found["runs"], found["nodes"]) == ("agrees", 1, [])


@pytest.mark.parametrize("place", [0, 17, 39])
def test_a_wrong_node_is_named_and_extracted(tmp_path, place):
    wrong = peer(tmp_path, SWAP)
    found = report(chain(tmp_path, {place: "Sin"}), *wrong, "--extract", tmp_path / "bug")
    assert (found["outcome"], names(found), found["runs"]) == ("differs", [f"n{place}"], 3)
    assert found["nodes"][0]["slots"] == f'input="v{place}"'
    data = tmp_path / "bug/test_data_set_0"
    x, y = (
        onnx.numpy_helper.to_array(onnx.load_tensor(data / f"{role}_0.pb"))
        for role in ("input", "output")
    )
    np.testing.assert_allclose(y, np.sin(x), rtol=1e-6)
    onnx.checker.check_model(tmp_path / "bug/model.onnx", full_check=True)
    assert onnx_run("test", tmp_path / "bug").returncode == 0
    assert result("test", tmp_path / "bug", *wrong, status=1)["cases"][0]["outcome"] == "differs"


def test_a_fault_of_a_fusion_keeps_both_nodes(tmp_path):
    # Its name is in the file a third time when the value between them is an output.
    fusing = '[ "$(grep -ao v18 "$1" | wc -l)" = 2 ] && grep -q Atan "$1" && grep -q n17 "$1"'
    done = result(
        "diff",
        chain(tmp_path, {17: "Sin", 18: "Atan"}),
        *peer(tmp_path, f"if {fusing}; then {SWAP}; fi"),
        status=1,
    )
    assert names(done["peer"]) == ["n17", "n18"]
    assert done["peer"]["runs"] <= 15
    assert "fusions" in done["notes"][0]


def test_nodes_between_the_two_at_fault_are_dropped(tmp_path):
    both = 'grep -q Sin "$1" && grep -q Atan "$1" && exit 1'
    assert names(report(chain(tmp_path, {9: "Sin", 20: "Atan"}), *peer(tmp_path, both))) == [
        "n9",
        "n20",
    ]


@pytest.mark.parametrize(
    ("deed", "outcome", "words"),
    [
        (r"printf 'no \033[1mSin' >&2; exit 3", "refuses", r"no \x1b[1mSin"),
        ("echo dying; kill -s ILL $$", "crashes", "signal 4 (Illegal instruction)\ndying"),
        ("exit 134", "crashes", "signal 6"),
    ],
)
def test_a_failure_is_bisected(tmp_path, deed, outcome, words):
    failing = peer(tmp_path, f'if grep -q Sin "$1"; then {deed}; fi')
    found = report(chain(tmp_path, {23: "Sin"}), *failing)
    assert (found["outcome"], names(found)) == (outcome, ["n23"])
    assert words in found["message"]
    assert found["runs"] <= 8


def test_a_peer_that_refuses_everything_blames_no_node(tmp_path):
    done = result("diff", chain(tmp_path, {}), *peer(tmp_path, "exit 1"), status=1)
    assert (done["peer"]["outcome"], done["peer"]["nodes"]) == ("refuses", [])
    assert "lone Relu" in done["notes"][0]


def test_a_peer_that_cannot_run_parts_still_differs(tmp_path):
    whole_only = peer(tmp_path, f'grep -q part "$1" && exit 0; {SWAP}')
    found = report(chain(tmp_path, {1: "Sin"}, 3), *whole_only)
    assert (found["outcome"], names(found)) == ("differs", ["n0", "n1", "n2"])


def is_alive(pid):
    status = Path(f"/proc/{pid}/stat")
    try:
        return status.read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def started(folder):
    path = folder / "my peer.sh.pids"
    return path.read_text().split() if path.exists() else []


def test_a_hang_is_a_finding_and_its_processes_end(tmp_path):
    hanging = peer(tmp_path, f'if grep -q Sin "$1"; then {HANG}; fi')
    found = report(chain(tmp_path, {1: "Sin"}, 2), *hanging, "--timeout", 1.5)
    assert (found["outcome"], names(found)) == ("hangs", ["n1"])
    assert started(tmp_path)
    wait_until(lambda: not any(map(is_alive, started(tmp_path))))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("front", ["command", "python"])
def test_an_interruption_leaves_nothing_behind(tmp_path, scratch, ending, front):
    model, hanging = chain(tmp_path, {}), peer(tmp_path, HANG)
    call = "import onnxrun, sys; onnxrun.diff(sys.argv[1], sys.argv[3])"
    words = [BINARY, "diff"] if front == "command" else [sys.executable, "-c", call]
    with subprocess.Popen(
        [*words, model, *hanging],
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_until(lambda: len(started(tmp_path)) == 2)
        process.send_signal(ending)
        assert process.wait(timeout=60) == -ending
    if ending == signal.SIGINT:
        assert os.listdir(scratch) == []
    wait_until(lambda: not any(map(is_alive, started(tmp_path))) and not os.listdir(scratch))


def test_what_is_no_peer_is_refused(tmp_path):
    model = chain(tmp_path, {}, 2)
    assert "wrote nothing" in refusal("diff", model, "--against", "cmd:true")
    assert "No such file" in refusal("diff", model, "--against", "cmd:no-such-runtime")
    assert "no program" in refusal("diff", model, "--against", "cmd: ")
    assert "closing" in refusal("diff", model, "--against", "cmd:run 'a b")
    assert "could not start" in refusal("diff", model, *peer(tmp_path, last="no-such-runtime"))
    assert 'wrote no "v2"' in refusal("diff", model, *peer(tmp_path, last='cp "$2" "$3"'))
    assert "cannot read" in refusal("diff", model, *peer(tmp_path, last='echo 1 > "$3"'))
    assert "onnxruntime" in refusal("diff", model, "--against", "onnxruntim")
    assert "no-python" in refusal("diff", model, *ORT[:2], "--python", tmp_path / "no-python")
    (tmp_path / "cv2.py").write_text("raise ImportError('libGL is missing')")
    message = refusal(
        "diff",
        model,
        *("--against", "opencv", "--python", sys.executable),
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
    )
    assert "not installed" in message
    assert "libGL" in message


def test_the_command_is_split_but_not_expanded(tmp_path):
    words = r"""plain 'a b' "c \"d\"" e\ f '' $HOME ; * `id` x"y"z"""
    _, command = peer(tmp_path, """printf '%s\\n' "$@" > "$0.words"; shift 10""")
    report(chain(tmp_path, {}, 1), "--against", f"{command} {words}", status=0)
    assert (tmp_path / "my peer.sh.words").read_text().split("\n")[:10] == shlex.split(words)


def test_a_known_point_is_cited(tmp_path):
    model = text_model(
        tmp_path,
        """g (uint8[1,1,1,N] x) => (uint8[1,1,1,4] y) <int64[4] s = {1, 1, 1, 4}> {
          a = Abs(x)  [up] y = Resize<mode = "linear">(a, "", "", s) }""",
    )
    done = onnx_run("diff", model, *peer(tmp_path, last=f"{RUN} --compat ort"), "-i", "[[[[0,7]]]]")
    assert done.returncode == 1
    for words in '"up"', 'X="a"  roi=-  scales=-  sizes="s"', "rule 13", "under --compat ort":
        assert words in done.stdout


def test_a_repair_is_tried_on_onnx_runtime():
    found = report(ROOT / "examples/resize_empty_scales_through_cast.onnxtxt", *ORT)
    assert found["outcome"] == "refuses"
    assert [node["op_type"] for node in found["nodes"]][-1] == "Resize"
    assert [ruling["code"] for ruling in found["rulings"]] == ["resize-empty-operand"]
    assert [(each["flags"], each["outcome"]) for each in found["repairs"]] == [([], "agrees")]


def test_onnx_runtime_takes_sequences_strings_and_any_name(tmp_path):
    model = text_model(
        tmp_path,
        """g (seq(float[2]) s, string[2] "a/b") => (seq(float[2]) t, string[2] file) {
          first = SequenceAt(s, zero)  zero = Constant<value_int = 0>()
          t = SequenceInsert(s, first)  file = Identity("a/b") }""",
    )
    found = report(model, *ORT, "-i", "s=[[1, 2], [3, 4]]", "-i", 'a/b=["é", ""]', status=0)
    assert found["runtime"].startswith("onnxruntime 1.")


PAIR = np.array([1, 2], np.float32)
AWKWARD = {
    "empty sequence in": (
        "g (optional(seq(float[2])) x) => (bool y) { y = OptionalHasElement(x) }",
        {"x": []},
    ),
    "empty sequence out": (
        "g () => (optional(seq(float[2])) y) { s = SequenceEmpty()  y = Optional(s) }",
        {},
    ),
    "part's name in": (
        'g (seq(float[2]) x, float[2] "x.1") => (int64 y) { y = SequenceLength(x) }',
        {"x": [PAIR, PAIR]},
    ),
    "part's name out": (
        """g (float[2] x) => (seq(float[2]) y, float[2] "y.1") {
             y = SequenceConstruct(x, x)  "y.1" = Neg(x) }""",
        {},
    ),
    "next part's name": (
        'g (seq(float[2]) x, float[2] "x.1") => (int64 y) { y = SequenceLength(x) }',
        {"x": [PAIR]},
    ),
    "file's name": ('g (float[2] x, float[2] "x.npy") => (float[2] y) { y = Sub(x, "x.npy") }', {}),
    "nothing in": (
        "g (optional(float[2]) x) => (bool y) { y = OptionalHasElement(x) }",
        {"x": None},
    ),
    "NUL inside": (
        "g (string[1] x) => (string[1] y) { y = Identity(x) }",
        {"x": np.array(["a\0b"], object)},
    ),
}


@pytest.mark.parametrize(("graph", "inputs"), AWKWARD.values(), ids=AWKWARD)
def test_awkward_values_reach_onnx_runtime_whole(tmp_path, graph, inputs):
    found = onnxrun.diff(text_model(tmp_path, graph), "onnxruntime", inputs=inputs)
    assert found.peer.outcome == "agrees", found.peer.message


@pytest.mark.parametrize("case", list(AWKWARD)[:4])
def test_what_a_program_could_not_read_or_write_is_refused(tmp_path, case):
    graph, inputs = AWKWARD[case]
    name = "x" if case.endswith("in") else "y"
    with pytest.raises(onnxrun.Error, match=f'"{name}" .* cannot carry'):
        onnxrun.diff(text_model(tmp_path, graph), peer(tmp_path)[1], inputs=inputs)


@pytest.mark.parametrize("name", ["x", "y"])
def test_a_string_that_ends_in_nul_is_refused(name):
    g = onnxrun.GraphBuilder(opset=20)
    x = g.input("x", str, [1])
    ends_in_nul, plain = np.array(["a\0"], object), np.array(["a"], object)
    g.output("y", g.Shape(x) if name == "x" else g.Concat(x, ends_in_nul, axis=0))
    with pytest.raises(onnxrun.Error, match=f'"{name}" has a string that ends in NUL'):
        onnxrun.diff(g.build(), "onnxruntime", inputs={"x": ends_in_nul if name == "x" else plain})


def test_random_numbers_are_no_difference(tmp_path):
    model = text_model(
        tmp_path, "g (float[5] x) => (float[5] y) { r = RandomNormalLike(x)  y = Add(x, r) }"
    )
    done = result("diff", model, *peer(tmp_path, last=f"{RUN} --seed 7"))
    assert "random" in done["notes"][0]


def test_isolation_finds_what_the_outputs_hide(tmp_path):
    model = text_model(
        tmp_path, "g (float[5] x) => (float[5] y) { [hidden] a = Sin(x)  y = Sub(a, a) }"
    )
    report(model, *peer(tmp_path, SWAP), status=0)
    assert names(report(model, *peer(tmp_path, SWAP), "--isolate")) == ["hidden"]


def test_samples_stop_at_the_first_that_is_wrong(tmp_path):
    model = text_model(tmp_path, "g (float[1] x) => (float[1] y) { y = Sin(x) }")
    samples = [{"x": np.float32([x])} for x in (np.pi / 4, 1, 2)]
    found = onnxrun.diff(model, peer(tmp_path, SWAP)[1], samples=samples, html=tmp_path / "a.html")
    assert (found.samples, found.first.sample, found.peer.outcome) == (2, "1", "differs")
    assert found.peer.nodes[0].slots == 'input="x"'
    assert "differs" in (tmp_path / "a.html").read_text()


def test_a_peer_is_scored(tmp_path):
    for op_type, expected in ("Neg", -1), ("Sin", np.sin(1)), ("Abs", 1), ("Exp", np.e):
        data = tmp_path / "cases" / op_type / "test_data_set_0"
        data.mkdir(parents=True)
        text_model(data.parent, f"g (float x) => (float y) {{ y = {op_type}(x) }}")
        for role, value in ("input", 1), ("output", expected):
            tensor = onnx.numpy_helper.from_array(np.array(value, np.float32))
            onnx.save_tensor(tensor, data / f"{role}_0.pb")
    faults = f'grep -q Abs "$1" && exit 1; grep -q Exp "$1" && kill -s ABRT $$; {SWAP}'
    against = peer(tmp_path, faults)
    done = onnx_run("test", tmp_path / "cases", *against)
    assert done.returncode == 1
    assert done.stdout.endswith("1 passed, 3 failed: it differs on 1, refuses 1, crashes on 1\n")
    cases = onnxrun.run_backend_tests(tmp_path / "cases", against[1])
    assert [case.outcome for case in cases] == ["refuses", "crashes", "agrees", "differs"]
    assert all(case.passed for case in onnxrun.run_backend_tests(tmp_path / "cases"))
    assert "wrote nothing" in refusal("test", tmp_path / "cases", "--against", "cmd:true")
