"""Heavy weights stay out of memory, and long graphs do not overflow the stack."""

import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support import BINARY, full_check, names, onnxedit, parse, report, save, shapes

MIB = 2**20
# A child starts with the peak memory of its parent, so a small process has to launch it.
LAUNCHER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(os.waitstatus_to_exitcode(status), usage.ru_maxrss)
"""


def peak_mib(*args):
    command = [sys.executable, "-S", "-c", LAUNCHER, BINARY, *args]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    status, kib = map(int, result.stdout.splitlines()[-1].split())
    assert status == 0, result.stderr
    return kib / 1024


def test_weights_are_lazy_wherever_they_sit():
    count = 16 * MIB  # Any one of these tensors alone would break the limit.
    model = parse(f"""<ir_version: 8, opset_import: ["" : 17, "mine" : 1]>
        g (float[1,1] x, bool c) => (float[1,{count}] y) <float hi = {{6}}> {{
          node = Constant<value = float {{0}}>()
          r = If(c) <then_branch = t () => (float[1,{count}] a) {{ a = Add(x, inner) }},
                     else_branch = e () => (float[1,{count}] b) {{ b = mine.F(x) }}>
          s = Sum(r, raw, typed, node)
          y = Clip(s, "", hi) }}
        <domain: "mine", opset_import: ["" : 17]>
        F (a) => (b) {{ k = Constant<value = float {{0}}>() b = Add(a, k) }}""")
    payload = np.arange(count, dtype=np.float32).tobytes()
    graph = model.graph
    for tensor in [
        graph.initializer.add(name="raw"),
        graph.node[0].attribute[0].t,
        graph.node[1].attribute[0].g.initializer.add(name="inner"),
        model.functions[0].node[0].attribute[0].t,
    ]:
        tensor.ClearField("float_data")
        tensor.MergeFrom(onnx.TensorProto(data_type=1, dims=[count], raw_data=payload))
    # A packed float_data (field 4) is raw_data (field 9) under another tag.
    packed = b"\x22" + onnx.TensorProto(raw_data=payload).SerializeToString()[1:]
    graph.initializer.add(name="typed", data_type=1, dims=[count]).MergeFromString(packed)
    save(model)

    peaks = {
        name: peak_mib(name, "in.onnx") for name in ["info", "tensors", "nodes", "print", "check"]
    }
    for command in [
        "tensors --stats",
        "get-tensor typed -o typed.npy",
        "set-dims x=2,1 -o out.onnx",
        "set-tensor hi=4 -o out.onnx",
        "set-clip --max 4 -o out.onnx",
        "extract --outputs s -o out.onnx",
        "repack --external -o external.onnx",
        "repack -o out.onnx",
    ]:
        name, *args = command.split()
        peaks[command] = peak_mib(name, "in.onnx", *args)
    peaks["embed"] = peak_mib("repack", "external.onnx", "--embed", "--in-place")
    assert onnx.load("out.onnx") == model
    assert np.load("typed.npy").tobytes() == payload
    assert {command: peak for command, peak in peaks.items() if peak >= 64} == {}


def test_extraction_of_more_than_2_gib():
    size = 1100 * MIB
    model = parse(f"""g (uint8[1] x) => (uint8[{size}] y) {{
        a = Add(x, w0) b = Add(a, w1) y = Add(b, w2) }}""")
    with open("in.data", "wb") as file:  # Sparse, but for the ends of each tensor.
        for i in range(3):
            tensor = model.graph.initializer.add(name=f"w{i}", data_type=2, dims=[size])
            tensor.data_location = onnx.TensorProto.EXTERNAL
            for key, value in {"location": "in.data", "offset": i * size, "length": size}.items():
                tensor.external_data.add(key=key, value=str(value))
            for position in [i * size, (i + 1) * size - 1]:
                file.seek(position)
                file.write(bytes([i + 1]))
    save(model)
    assert "2 GiB" in onnxedit("repack", "in.onnx", "--embed", status=2).stderr
    assert peak_mib("extract", "in.onnx", "--inputs", "a", "-o", "out.onnx") < 64
    assert sorted(os.listdir()) == ["in.data", "in.onnx", "out.onnx", "out.onnx.data"]
    full_check("out.onnx")
    tensors = onnx.load("out.onnx", load_external_data=False).graph.initializer
    assert names(tensors) == ["w1", "w2"]
    data = np.memmap("out.onnx.data", np.uint8, "r")
    assert len(data) == 2 * size
    for mark, tensor in enumerate(tensors, 2):
        start = onnx.external_data_helper.ExternalDataInfo(tensor).offset
        assert (data[start], data[start + 1], data[start + size - 1]) == (mark, 0, mark)


LENGTH = 100_000


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    model = parse(f"g (float[1,2] v0) => (float[1,2] v{LENGTH}, float[1,2] v1) {{}}")
    model.graph.initializer.append(numpy_helper.from_array(np.float32(6), "six"))
    for i in range(LENGTH):
        op, rest = ("Clip", ["", "six"]) if i % 2 else ("Add", ["six"])
        model.graph.node.append(helper.make_node(op, [f"v{i}", *rest], [f"v{i + 1}"]))
    return save(model, tmp_path_factory.mktemp("chain") / "chain.onnx")


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("info", "Clip"),
        ("tensors", "six"),
        ("get-tensor six", "6"),
        ("nodes", "v99999"),
        ("print", "v99999"),
        ("check", "No faults"),
    ],
)
def test_reading_a_long_chain(chain, command, expected):
    name, *args = command.split()
    assert expected in onnxedit(name, chain, *args).stdout


@pytest.mark.parametrize(
    ("command", "nodes", "value", "dims"),
    [
        ("set-dims v0=N,2", LENGTH, f"v{LENGTH}", ["N", 2]),
        ("set-tensor six=4", LENGTH, f"v{LENGTH}", [1, 2]),
        ("set-clip --max 4", LENGTH, f"v{LENGTH}", [1, 2]),
        ("extract --inputs v10 --outputs v99990", LENGTH - 20, "v99990", [1, 2]),
        ("extract --op Add", LENGTH // 2, "v99999", [1, 2]),
        ("add-output v*", LENGTH, "v500", [1, 2]),
        (f"remove-output v{LENGTH}", 1, "v1", [1, 2]),
        ("infer-shapes", LENGTH, "v500", [1, 2]),
        ("repack", LENGTH, "v1", [1, 2]),
    ],
)
def test_editing_a_long_chain(chain, command, nodes, value, dims):
    name, *args = command.split()
    onnxedit(name, chain, *args, "-o", "out.onnx")
    out = onnx.load("out.onnx")
    assert (len(out.graph.node), shapes(out)[value]) == (nodes, dims)


def test_a_long_chain_in_reverse_order_is_sorted(chain):
    model = onnx.load(chain)
    model.graph.node.reverse()
    assert report("check", save(model), status=1)["faults"]
    onnxedit("set-dims", "in.onnx", "v0=3,2", "-o", "out.onnx")
    assert onnx.load("out.onnx").graph.node == onnx.load(chain).graph.node


def test_sparse_weights_stay_sparse():
    size = 40 * 2**30
    model = parse("g (int64[3] i) => (uint8[3] y) { y = Gather(table, i) }")
    table = model.graph.initializer.add(name="table", data_type=2, dims=[size], data_location=1)
    table.external_data.add(key="location", value="in.data")
    save(model)
    with open("in.data", "wb") as data:
        data.truncate(size)
        data.seek(2**33 + 5)
        data.write(b"\x07")
    assert peak_mib("rename", "in.onnx", "y=z", "-o", "out.onnx") < 64
    assert os.path.getsize("out.onnx.data") == size
    assert os.stat("out.onnx.data").st_blocks * 512 < 4 * MIB
    with open("out.onnx.data", "rb") as data:
        data.seek(2**33 - MIB)
        assert data.read(2 * MIB) == bytes(MIB + 5) + b"\x07" + bytes(MIB - 6)


def test_filling_a_large_tensor_takes_no_memory():
    count = 25 * MIB + 3
    model = parse(f"g (float[1] x) => (float[{count}] y) {{ y = Add(x, w) }}")
    model.graph.initializer.append(numpy_helper.from_array(np.zeros(count, np.float32), "w"))
    assert peak_mib("set-tensor", save(model), "w=0.1", "--fill", "-o", "out.onnx") < 64
    filled = numpy_helper.to_array(onnx.load("out.onnx").graph.initializer[0])
    assert filled.shape == (count,) and (filled == np.float32(0.1)).all()
