"""The editor's server: its guards, its history and its saves."""

import json
import os
import random
import signal
import time
from pathlib import Path
from urllib.parse import quote

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support import CASES, case, graphs, onnxedit, parse, sample, save, snapshot, weights


@pytest.fixture
def model():
    proto = parse("g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }")
    proto.graph.initializer.append(numpy_helper.from_array(sample(300, 1000), "large"))
    return save(proto, "models/in.onnx", data="in.data")


def test_requests_need_the_token_and_a_loopback_host_and_origin(serve, model):
    served = serve(model)
    assert served.root != serve(model).root
    state, here = f"{served.root}api/state", f"127.0.0.1:{served.port}"
    assert served.request("POST", state, "{}", Origin=f"http://{here}")[0] == 200
    assert served.request("GET", served.root, Host="localhost:1234")[0] == 200
    for path in ("/", "/app.js", "/api/state", f"/{'0' * 32}/", served.root[:-2] + "/"):
        assert served.request("GET", path)[0] == served.request("POST", path, "{}")[0] == 403
    for host in ("example.test", "localhost.example.test", f"{here}@example.test", ""):
        assert served.request("POST", state, "{}", Host=host)[0] == 403
    for origin in ("http://example.test", "null", "http://127.0.0.1:1"):
        assert served.request("POST", state, "{}", Origin=origin)[0] == 403
    listening = [line.split()[1] for line in Path("/proc/net/tcp").read_text().splitlines()]
    assert {it for it in listening if it.endswith(f":{served.port:04X}")} == {
        f"0100007F:{served.port:04X}"
    }
    assert "cannot listen" in onnxedit("view", model, "--port", served.port, status=2).stderr


def test_the_browser_gets_a_url_that_works_once(serve, model):
    browser = Path("browser").resolve()
    browser.write_text('#!/bin/sh\necho "$1" > partial && mv partial url\n')
    browser.chmod(0o755)
    served = serve(model, options=(), env=os.environ | {"BROWSER": str(browser)})
    deadline = time.monotonic() + 60
    while not Path("url").exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    path = "/" + Path("url").read_text().strip().rsplit("/", 1)[1]
    assert [served.request("GET", path)[0] for _ in range(2)] == [302, 403]


def test_the_page_cannot_leave_the_folder(serve, model):
    np.save("outside.npy", np.float32([7, 8]))
    save(parse("g (float[2] a) => (float[2] b) { b = Neg(a) }"), "outside.onnx")
    Path("models/link.npy").symlink_to("../outside.npy")
    Path("models/up").symlink_to("..")
    served, before = serve(model), snapshot()
    for path in (
        "../outside.npy",
        Path("outside.npy").resolve(),
        "link.npy",
        "up/outside.npy",
        "../missing.npy",
        "no/../up/outside.npy",
    ):
        for line in (
            f"set-tensor w=@{path}",
            f"add-tensor t=@{path}",
            f"insert-node Add --after y --const @{path}",
        ):
            assert "model's folder" in served.call("edit", text=line)["error"]
    for line in ("merge ../outside.onnx", "repack", "apply -", "rename x=z -o ../out.onnx"):
        assert "error" in served.call("edit", text=line)
    for name in ("../out", str(Path("out").resolve()), "up/out", "a\0b"):
        assert "error" in served.call("save", name=f"{name}.onnx", replace=True)
        assert "error" in served.call("save-script", name=f"{name}.txt", replace=True)
    assert "error" in served.call("save", name="in.data", replace=True)
    for extension in ("/../../out.npy", ".onnx", ".npy"):
        request = quote(json.dumps({"lines": [["set-tensor", "w="]], "extension": extension}))
        assert (
            served.request("POST", f"{served.root}upload?request={request}", b"nonsense")[0] == 422
        )
    assert snapshot() == before

    Path("models/out.onnx").symlink_to("../outside.onnx")
    assert served.call("save", name="out.onnx") == {"exists": ["out.onnx"]}
    served.call("save", name="out.onnx", replace=True)
    assert snapshot()["outside.onnx"] == before["outside.onnx"]


@pytest.mark.parametrize(
    "body",
    ["", "[", "[]", '{"lines": 1}', '{"lines": [[]]}', '{"text": "#"}', "[" * 100_000],
    ids=lambda body: body[:20],
)
def test_a_malformed_request_gets_an_error(serve, model, body):
    served = serve(model)
    assert served.request("POST", f"{served.root}api/edit", body)[0] == 422
    assert served.call("state")["steps"] == []


def test_weights_come_as_slices_and_statistics(serve, model):
    served, values = serve(model), sample(300, 1000).ravel()
    found = served.call("search", query="large")["items"][0]
    assert len(json.dumps(served.call("details", ids=[found["id"]]))) < 1000
    part = served.call("slice", id=found["id"], index=123_456)
    np.testing.assert_array_equal(
        np.float32(part["values"]), values[part["first"] :][: part["page"]]
    )
    stats = served.call("statistics", id=found["id"])
    assert (stats["min"], stats["max"]) == (values.min(), values.max())
    assert stats["histogram"] == np.histogram(np.float64(values), 48)[0].tolist()


def test_a_second_tab_cannot_edit_what_it_has_not_seen(serve, model):
    served = serve(model)
    version = served.call("state")["version"]
    served.call("edit", text="rename x=z", version=version)
    assert served.call("undo", version=version)["stale"]


def test_saving_over_the_input_again_and_again(serve, model):
    served = serve(model)
    for number in (3, 4):
        served.call("edit", text=f"set-tensor large={number} --fill")
        served.call("save", name="in.onnx", replace=True)
        assert (weights(onnx.load(model))["large"] == number).all()
    served.call("undo")
    served.call("undo")
    served.call("save", name="in.onnx", replace=True)
    np.testing.assert_array_equal(weights(onnx.load(model))["large"], sample(300, 1000))


def test_a_save_does_not_undo_an_edit_made_elsewhere(serve, model):
    served = serve(model)
    served.call("edit", text="rename x=z")
    onnxedit("rename", model, "y=other", "--in-place")
    assert "would undo" in served.call("save", name="in.onnx", replace=True)["error"]
    assert served.call("save", name="out.onnx")["written"]
    assert onnx.load(model).graph.output[0].name == "other"


def test_a_save_refuses_a_file_that_changed_since_its_step(serve, model):
    served = serve(model)
    np.save("models/w.npy", np.float32([3, 4]))
    os.utime("models/w.npy", (0, 0))
    served.call("edit", text="set-tensor w=@w.npy")
    np.save("models/w.npy", np.float32([7, 8]))
    assert "w.npy" in served.call("save", name="out.onnx")["error"]


def test_ctrl_c_prints_the_edits_that_were_not_saved(serve, model):
    served = serve(model)
    served.call("edit", lines=[["rename", "x=a b"]])
    served.process.send_signal(signal.SIGINT)
    assert served.process.stdout.read().endswith("\nrename 'x=a b'\n")


def values_on_view(served):
    found = served.call("search", query="*")["items"]
    links = [it for it in found if "type" in it]
    for node in (it for it in found if "op" in it):
        links += filter(None, served.call("details", ids=[node["id"]])["outputs"]["items"])
    return {link["name"] for link in links}


@pytest.mark.parametrize("name", sorted(path.stem for path in CASES.glob("*.onnxtxt")))
def test_after_any_edits_and_undos_the_script_gives_what_is_on_view(serve, name):
    served, pick = serve(save(case(name))), random.Random(name).choice
    for _ in range(25):
        value = pick(sorted(values_on_view(served)))
        lines = [
            ["insert-node", "Identity", "--after", value],
            ["insert-node", "Mul", "--after", value, "--const", "2"],
            ["remove-node", "--nodes", value],
            ["rename", f"{value}={value}x"],
            ["add-output", value],
            ["set-type", f"{value}=float64"],
            ["set-dims", "--batch", pick(["1", "3", "N"])],
            ["simplify"],
            ["convert", "--opset", "21"],
        ]
        served.call(pick(["edit", "edit", "edit", "undo", "redo"]), lines=[pick(lines)])
    served.call("save", name="out.onnx")
    served.call("save-script", name="edits.txt")
    onnxedit("apply", "in.onnx", "edits.txt", "-o", "replayed.onnx")
    assert Path("replayed.onnx").read_bytes() == Path("out.onnx").read_bytes()
    result = onnx.load("out.onnx")
    if not result.functions:
        everything = {
            it.name for graph in graphs(result.graph) for it in [*graph.input, *graph.initializer]
        }
        everything |= {
            it for graph in graphs(result.graph) for node in graph.node for it in node.output if it
        }
        assert values_on_view(served) == everything


def test_a_save_can_be_verified(serve):
    text = "g (float[1,3] x) => (float[1,3] y) { y = Softmax<axis = 0>(x) }"
    served = serve(save(parse(text), "models/in.onnx"))
    for path in ("models/x.npy", "outside.npy"):
        np.save(path, sample(1, 3))
    Path("models/links").mkdir()
    Path("models/links/x.npy").symlink_to("../../outside.npy")
    served.call("edit", text="rename y=z")
    assert (
        "1 sample;" in served.call("save", name="a.onnx", verify=True, samples="x.npy")["verified"]
    )
    for samples in ("../outside.npy", "links"):
        answer = served.call("save", name="b.onnx", verify=True, samples=samples)
        assert "model's folder" in answer["error"]
    served.call("edit", text="set-dims --batch 3 --keep-targets")
    assert "differs" in served.call("save", name="b.onnx", verify=True)["error"]
    assert not Path("models/b.onnx").exists()
