"""run, compare and verify, threads and Ctrl-C."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import BINARY, ROOT, parse, run, sample, save

import onnxedit

CLASSIFIER = ROOT / "examples" / "classifier.onnxtxt"
ENDLESS = """g (float[1] x) => (float[1] y) <int64 trips = {9223372036854775807}, bool go = {1}> {
    y = Loop(trips, go, x) <body = b (int64 i, bool c, float[1] a) => (bool d, float[1] e) {
        d = Identity(c)  e = Neg(a) }> }"""


def test_run_agrees_with_onnxruntime():
    model, x = onnxedit.load(CLASSIFIER), sample(2, 3, 8, 8)
    model.set_clip(max=1)
    (wanted,) = run(model.to_proto(), input=x)
    np.testing.assert_array_equal(model.run({"input": x})["output"], wanted, strict=True)
    np.testing.assert_array_equal(model.run(x.astype(np.float64))["output"], wanted)
    assert model.run(x, outputs="feat*")["features"].max() == 1
    session = model.session()
    model.set_clip(max=6)
    output = session.run(x)["output"]
    np.testing.assert_allclose(output, wanted, rtol=1e-5)
    assert output.flags.writeable


def test_a_forgotten_input_is_not_made_up():
    model = onnxedit.from_proto(
        parse("g (float[n] a, float[n] b) => (float[n] y) { y = Add(a, b) }")
    )
    with pytest.raises(ValueError, match='"b"'):
        model.run({"a": [1, 2]})
    with pytest.raises(KeyError, match='"c"'):
        model.run({"a": [1], "b": [1], "c": [1]})
    inputs = model.make_inputs({"a": [1, 2]})
    np.testing.assert_array_equal(model.run(inputs)["y"], inputs["a"] + inputs["b"])
    assert model.run(dims={"a": [7]})["y"].shape == (7,)


def test_compare_and_verify_are_true_only_if_results_agree():
    original, x = onnxedit.load(CLASSIFIER), 5 * sample(1, 3, 8, 8)
    same, other = original.copy(), original.copy()
    same.simplify()
    other.set_clip(max=0.5)
    assert onnxedit.compare(original, same) and onnxedit.verify(original, same)
    assert not onnxedit.verify(original, other) and onnxedit.verify(original, other, "runs")
    result = onnxedit.compare(original, other, [{"input": x}, {"input": -x}], layers=True)
    assert not result and (result.samples, result.divergence.node) == (2, "relu6")
    (expected,) = run(original.to_proto(), input=x)
    np.savez("saved.npz", input=x, output=expected)
    assert onnxedit.compare(original, {"output": expected}, x)
    assert onnxedit.compare(original, "saved.npz", "saved.npz")
    assert not onnxedit.compare(original, {"output": expected + 0.1}, x)
    assert onnxedit.compare(original, expected + 0.1, x, atol=0.2)


@pytest.mark.parametrize(
    "call",
    [
        "model.run()",
        "onnxedit.compare(model, model)",
        "model.view(browser=False); raise KeyboardInterrupt",
    ],
)
def test_ctrl_c_stops_a_call_during_which_other_threads_run(call):
    script = f"""if True:
        import os, signal, threading, onnxedit
        signal.signal(signal.SIGINT, signal.default_int_handler)
        model = onnxedit.load("{save(parse(ENDLESS))}")
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            {call}
        except KeyboardInterrupt:
            model.rename({{"x": "z"}})
            print("stopped", model.inputs[0].name)"""
    environment = os.environ | {"PYTHONPATH": str(ROOT / "build" / "python")}
    output = subprocess.check_output(
        [sys.executable, "-c", script], env=environment, timeout=60, text=True
    )
    assert output.endswith("stopped z\n")


def test_ctrl_c_at_the_command_stops_a_run():
    process = subprocess.Popen(
        [BINARY, "run", save(parse(ENDLESS))],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    threading.Timer(0.5, process.send_signal, [signal.SIGINT]).start()
    assert process.wait(60) == -signal.SIGINT


def test_threads_share_a_model():
    model, x = onnxedit.load(CLASSIFIER), sample(1, 3, 4, 4)
    wanted = model.run(x)["output"]

    def work(index):
        for step in range(30):
            model.insert_node("Identity", after="output")
            with model.transaction():
                model.set_metadata({f"{index}.{step}": "done"})
            assert repr(model) and len(model.nodes) > 3
            if step % 10 == 0:
                model.simplify()
                np.testing.assert_allclose(model.run(x)["output"], wanted, rtol=1e-5)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert len(model.metadata) == 120 + len(onnxedit.load(CLASSIFIER).metadata)
    assert model.check() == []


@pytest.mark.parametrize(
    "names", [{"y": "out", "a": "in"}, {"y": "z", "z": "y", "a": "b", "b": "a"}]
)
def test_verify_tells_renames_from_the_graphs(names):
    original = onnxedit.from_proto(
        parse("""g (float[3] a, float[3] b) => (float[3] y, float[3] z) <float k = {2}> {
            d = Sub(a, b) y = Mul(d, k) z = Neg(d) }""")
    )
    edited = original.copy()
    edited.rename(names)
    assert len(onnxedit.verify(original, edited).comparison.outputs) == 2
    assert onnxedit.verify(original, edited, inputs={"a": sample(3), "b": sample(3, seed=1)})
    edited.tensors["k"] = np.float32(3)
    assert not onnxedit.verify(original, edited)


def test_sequences_go_in_and_come_out_as_their_parts():
    model = onnxedit.from_proto(
        parse("g (seq(float[1]) s) => (seq(float[1]) t) { t = Identity(s) }")
    )
    assert model.run({"s[0]": [1], "s[1]": [2]})["t[1]"] == 2
    assert list(model.run({"s[]": []})) == ["t[]"]


@pytest.mark.parametrize(("factor", "passes"), [(0.9, True), (0.51, False)])
def test_a_quantised_result_is_judged_as_a_whole(factor, passes):
    text = "g (float[9] x) => (float[9] y) <float k = {K}> { y = Mul(x, k) }"
    original, edited = (onnxedit.from_proto(parse(text.replace("K", str(k)))) for k in (1, factor))
    assert onnxedit.verify(original, edited, "quantized").passed == passes
