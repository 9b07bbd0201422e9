"""What all commands share: help, reports, output names and escaping."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support import BINARY, case, full_check, onnxedit, parse, report, save, snapshot

READS = ["info", "tensors", "get-tensor", "nodes", "print", "check"]
EDITS = [
    "set-dims",
    "set-tensor",
    "set-clip",
    "extract",
    "add-output",
    "remove-output",
    "repack",
    "infer-shapes",
]


@pytest.fixture
def model():
    """model.onnx, with the names that the examples in --help use."""
    model = parse("""g (float[N,3,H,W] input) => (float[N,2] logits, float[N,3] pooled)
        <float lo = {0}, float hi = {6}, float[3,2] "fc.weight" = {1, 2, 3, 4, 5, 6},
         float[2] "fc.bias" = {1, 2}> {
        features = Clip(input, lo, hi)
        mean = GlobalAveragePool(features)
        pooled = Flatten<axis = 1>(mean)
        [fc] logits = Gemm(pooled, "fc.weight", "fc.bias") }""")
    save(model, "model.onnx")
    return model


def example(command):
    line = re.search(r"Examples?:\n\s*onnxedit (.*)", onnxedit(command, "--help").stdout)
    return shlex.split(line[1])


@pytest.mark.parametrize("command", READS + EDITS)
def test_example_in_help_works(model, command):
    assert command in onnxedit("--help").stdout
    result = onnxedit(*example(command))
    assert result.stdout and not result.stderr
    assert "\x1b" not in result.stdout
    assert isinstance(report(*example(command)), dict)


@pytest.mark.parametrize("command", EDITS)
def test_dry_run_foretells_the_default_output(model, command):
    before = snapshot()
    foretold = report(*example(command), "--dry-run")
    assert snapshot() == before
    done = report(*example(command))
    assert foretold == done | {"dry_run": True}
    output = f"model.{command}.onnx"
    assert done["written"] == [{"path": output, "bytes": os.path.getsize(output)}]
    assert snapshot().items() > before.items()
    full_check(output)


def test_default_output_is_beside_the_input(model):
    onnxedit("repack", save(model, "some folder/v1.2.onnx"))
    assert Path("some folder/v1.2.repack.onnx").exists()


def test_report_has_old_and_new(model):
    changes = report("set-dims", "model.onnx", "input=1,3,8,8")["changes"]
    assert changes[0] == {
        "kind": "input",
        "name": "input",
        "old": "float32[N,3,H,W]",
        "new": "float32[1,3,8,8]",
    }
    assert [change["name"] for change in changes[1:]] == ["logits", "pooled"]


def test_options_may_come_first(model):
    onnxedit("set-clip", "--min=-1", "-o", "out.onnx", "--max", "1e1", "model.onnx")
    assert [t["values"] for t in report("tensors", "out.onnx", "??")["tensors"]] == [-1, 10]


def test_info(model):
    info = report("info", "model.onnx")
    assert info["inputs"][0]["shape"] == ["N", 3, "H", "W"]
    assert [output["name"] for output in info["outputs"]] == ["logits", "pooled"]
    assert info["ops"] == {node.op_type: 1 for node in model.graph.node}
    assert (info["parameters"], info["weight_bytes"]) == (10, 40)
    assert info["file_bytes"] == model.ByteSize()


def test_nodes(model):
    (flatten,) = report("nodes", "model.onnx", "--op", "Flatten")["nodes"]
    assert (flatten["name"], flatten["attributes"]) == ("pooled", {"axis": 1})
    assert flatten["inputs"][0]["shape"] == ["N", 3, 1, 1]
    (gemm,) = report("nodes", "model.onnx", "--nodes", "fc")["nodes"]
    assert gemm["inputs"][2]["value"] == [1, 2]


def test_json_stays_valid_with_nan_and_bytes_that_are_not_utf8(model):
    model.graph.initializer.append(numpy_helper.from_array(np.array([np.nan, np.inf]), "odd"))
    model.graph.initializer.add(name="bytes", data_type=8, string_data=[b"\xff\xfe"])
    for command in ["tensors", "print"]:
        text = onnxedit(command, save(model), "--json").stdout
        assert json.loads(text, parse_constant=pytest.fail)


@pytest.mark.parametrize("control", ["\x1b[2J", "\x9b2J", "\r", "\u202e"])
def test_text_from_a_model_is_escaped(control):
    model = case("tensor_clip_shared_bound")
    graph, name = model.graph, f"a{control}b"
    model.producer_name = model.doc_string = graph.name = graph.node[0].name = name
    model.metadata_props.add(key=name, value=name)
    graph.input[0].name = graph.node[0].input[0] = name
    graph.input[0].type.tensor_type.shape.dim[0].dim_param = name
    graph.initializer.add(name=f"s{name}", data_type=8, string_data=[name.encode()])
    graph.node.append(onnx.helper.make_node(name, [name], ["q"], **{name: name}))
    graph.node.append(onnx.helper.make_node("Neg", [name], ["r"], **{name: name}))
    save(model)
    for command in [
        *["info", "tensors", "nodes", "print", "check", "get-tensor s?*b", "get-tensor sab"],
        *["set-dims a*=4", "set-dims ab=4", "set-clip --max 1", "extract --outputs c"],
    ]:
        verb, *args = command.split()
        result = subprocess.run([BINARY, verb, "in.onnx", *args], capture_output=True)
        assert result.returncode in (0, 1, 2)
        assert control.encode() not in result.stdout + result.stderr, command


def test_a_report_that_cannot_be_written_is_an_error(model):
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [BINARY, "print", "model.onnx"], stdout=full, stderr=subprocess.PIPE
        )
    assert result.returncode == 2


def test_no_arguments_shows_usage():
    result = onnxedit(status=2)
    assert "Usage" in result.stdout + result.stderr
