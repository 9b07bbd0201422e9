"""Loading, saving and editing from Python, held against the command and the onnx package."""

import copy
import errno
import inspect
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
import support
from support import ROOT, case, full_check, names, ops, parse, run, sample, save, shapes, weights

import onnxedit

CLASSIFIER = ROOT / "examples" / "classifier.onnxtxt"


@pytest.fixture
def model():
    return onnxedit.load(CLASSIFIER)


def test_a_script_from_load_to_save(model):
    original = parse(CLASSIFIER.read_text())
    report = model.set_dims({"input": [1, 3, 8, 8]})
    assert [(c.kind, c.name, c.new) for c in report.changes] == [
        ("input", "input", "float32[1,3,8,8]"),
        ("output", "output", "float32[1,3]"),
    ]
    model.set_clip(min=0, max=1)
    model.tensors["fc.bias"] = model.tensors["fc.bias"] * 2
    model.simplify()
    (written,) = model.save(Path("out.onnx")).written
    assert (written.path, written.bytes) == (Path("out.onnx"), Path("out.onnx").stat().st_size)
    full_check("out.onnx")
    x, w = sample(1, 3, 8, 8), weights(original)
    convolved = (
        np.einsum("nchw,oc->nohw", x, w["conv.weight"][..., 0, 0]) + w["conv.bias"][:, None, None]
    )
    expected = convolved.clip(0, 1).mean((2, 3)) @ w["fc.weight"].T + 2 * w["fc.bias"]
    np.testing.assert_allclose(run("out.onnx", input=x)[0], expected, rtol=1e-5)


TAIL = "g (float[?,3] x) => (float[?,3] y) { y = Sigmoid(x) }"
EDITS = [
    ("set-dims input=1,3,H,_", lambda m: m.set_dims({"input": (np.int64(1), 3, "H", "_")})),
    ("set-dims --batch 4", lambda m: m.set_dims(batch=4)),
    ("set-clip --max 2.5 --nodes relu6", lambda m: m.set_clip(max=2.5, nodes=m.node("relu6"))),
    ("set-tensor fc.b*=0.1 --fill", lambda m: m.set_tensor({"fc.b*": 0.1}, fill=True)),
    ("extract --inputs convolved --outputs features",
     lambda m: m.extract("convolved", [m.value("features")])),
    ("extract --op Conv Clip", lambda m: m.extract(op=["Conv", "Clip"])),
    ("add-output features", lambda m: m.add_output("features")),
    ("add-output features\nremove-output output",
     lambda m: (m.add_output("features"), m.remove_output("output"))),
    ("infer-shapes", lambda m: m.infer_shapes()),
    ("simplify --opset 20 --skip dead-code", lambda m: m.simplify(opset=20, skip="dead-code")),
    ("rename input=image", lambda m: m.rename({m.inputs[0]: "image"})),
    ("rename relu6=clip --kind node", lambda m: m.rename({"relu6": "clip"}, kind="node")),
    ("set-attr alpha=2 --op Gemm", lambda m: m.set_attr({"alpha": 2}, op="Gemm")),
    ("set-type input=float16", lambda m: m.set_type({"input": np.float16})),
    ("set-metadata a=b", lambda m: m.set_metadata({"a": "b"})),
    ("remove-node --op Clip", lambda m: m.remove_node(op="Clip")),
    ("remove-node --op Clip --downstream", lambda m: m.remove_node(op="Clip", downstream=True)),
    ("insert-node Mul --after features --const 2",
     lambda m: m.insert_node("Mul", after="features", inputs=[2])),
    ("insert-node Cast --after features --attr to=float32",
     lambda m: m.insert_node("Cast", after=m.value("features"), attributes={"to": np.float32})),
    ("replace-node --op Clip --to LeakyRelu --attr alpha=0.2",
     lambda m: m.replace_node(op="Clip", to="LeakyRelu", attributes={"alpha": 0.2})),
    ("add-node 'z = Neg(output)'", lambda m: m.add_node("z = Neg(output)")),
    ("add-input gain=float32[1]", lambda m: m.add_input("gain", "float32[1]")),
    ("add-input a=int8[1]\nremove-input a",
     lambda m: (m.add_input("a", "int8[1]"), m.remove_input("a"))),
    ("add-tensor mean=[0.5,1.0]", lambda m: m.add_tensor("mean", [0.5, 1.0])),
    ("set-input 2= --nodes relu6", lambda m: m.node("relu6").set_input(2, None)),
    ("rewire features=convolved", lambda m: m.rewire({"features": "convolved"})),
    ("merge tail.onnx", lambda m: m.merge(onnxedit.load("tail.onnx"))),
    ("convert --opset 19 --float16", lambda m: m.convert(opset=19, float16=True)),
    ("quantize", lambda m: m.quantize()),
    ("rename input=x", lambda m: m.apply("rename input=x")),
    ("rename input=x", lambda m: m.apply(Path("edits.txt"))),
]  # fmt: skip


@pytest.mark.parametrize(("script", "method"), EDITS, ids=[script for script, _ in EDITS])
def test_a_method_writes_the_same_bytes_as_its_command(model, script, method):
    save(parse(TAIL), "tail.onnx")
    Path("edits.txt").write_text(script)
    support.onnxedit("apply", CLASSIFIER, "edits.txt", "-o", "command.onnx")
    method(model)
    model.save("python.onnx")
    assert Path("python.onnx").read_bytes() == Path("command.onnx").read_bytes()
    full_check("python.onnx")


def test_every_command_has_a_counterpart():
    elsewhere = {"get-tensor": "tensors", "print": "to_text", "repack": "save"}
    commands = re.findall(r"^  ([a-z-]+)  ", support.onnxedit("--help").stdout, re.M)
    assert len(commands) > 25
    for command in commands:
        name = elsewhere.get(command, command.replace("-", "_"))
        owner = onnxedit.Node if command == "set-input" else onnxedit.Model
        assert inspect.getdoc(getattr(owner, name, None) or getattr(onnxedit, name))


def test_what_it_tells(model):
    proto = parse(CLASSIFIER.read_text())
    assert (model.path, model.ir_version, model.opset) == (
        CLASSIFIER,
        proto.ir_version,
        proto.opset_import[0].version,
    )
    assert names(model.inputs) == names(proto.graph.input)
    assert model.info().parameters == sum(array.size for array in model.tensors.values())
    assert sorted(model.info().ops) == sorted(set(ops(proto)))
    assert model.check() == []
    assert "classifier.onnxtxt" in repr(model) and "input: float32[" in repr(model)
    with pytest.raises(TypeError):
        model.metadata["a"] = "b"


def test_faults_lead_to_their_nodes():
    model = onnxedit.from_proto(
        parse("g (float[2] a, float[3] b) => (float[2] y) { [add] y = Add(a, b) }")
    )
    assert model.check()[0].node == model.node("add")


def test_protos_bytes_and_text_go_both_ways():
    proto = case("extract_local_functions")
    proto.graph.initializer.append(onnx.numpy_helper.from_array(sample(64, 64), "large"))
    model = onnxedit.from_proto(proto)
    assert model.to_proto() == proto
    assert onnx.load_from_string(model.to_bytes()) == proto
    assert onnxedit.from_bytes(proto.SerializeToString()).to_proto() == proto
    assert onnxedit.diff(onnxedit.from_text(model.to_text(max_elements=None)), model).same
    save(proto, "models/in.onnx", data="in.data")
    bare = onnx.load("models/in.onnx", load_external_data=False)
    np.testing.assert_array_equal(
        onnxedit.from_proto(bare, data_folder="models").tensors["large"], sample(64, 64)
    )


def test_a_proto_past_two_gib_goes_both_ways():
    proto = parse("g (uint8[1] x) => (uint8[1] y) { y = Identity(x) }")
    size = 750 << 20
    for i in range(3):
        proto.graph.initializer.add(
            name=f"w{i}", data_type=2, dims=[size], raw_data=bytes([i]) * size
        )
    model = onnxedit.from_proto(proto)
    del proto
    assert model.tensors["w2"][-1] == 2
    assert [(t.name, t.raw_data[-1]) for t in model.to_proto().graph.initializer] == [
        ("w0", 0),
        ("w1", 1),
        ("w2", 2),
    ]


def test_a_copy_is_apart(model):
    for twin in (model.copy(), copy.copy(model), copy.deepcopy(model)):
        twin.set_dims(batch=3)
        assert shapes(twin.to_proto())["output"] == [3, 3]
        assert names(onnxedit.diff(model, twin).entries) == ["input", "output"]
    assert not onnxedit.diff(model, onnxedit.load(CLASSIFIER))


def test_a_copy_may_undo_a_save_but_a_second_load_may_not(model):
    model.save("m.onnx")
    edited, other = onnxedit.load("m.onnx"), onnxedit.load("m.onnx")
    before = edited.copy()
    edited.set_dims(batch=3)
    edited.save("m.onnx")
    with pytest.raises(onnxedit.Error, match="would undo"):
        other.save("m.onnx")
    before.save("m.onnx")
    assert not onnxedit.diff(model, onnxedit.load("m.onnx"))


def test_a_transaction_stands_or_falls_whole(model):
    before = model.to_bytes()
    with pytest.raises(onnxedit.RefusedError, match="Gemm"):
        model.tensors["fc.bias"] = np.zeros(5)
    with pytest.raises(ZeroDivisionError), model.transaction():
        model.rename({"input": "x"})
        raise ZeroDivisionError
    with pytest.raises(onnxedit.RefusedError), model.transaction():
        model.rename({"input": "x"})
        model.tensors["fc.bias"] = np.zeros(5)
    assert model.to_bytes() == before
    with model.transaction() as edit:
        model.tensors["fc.bias"] = np.zeros(5)
        model.tensors["fc.weight"] = np.ones((5, 4))
    assert {"fc.bias", "fc.weight", "output"} == set(names(edit.report.changes))
    assert run(model.to_proto(), input=sample(1, 3, 4, 4))[0].shape == (1, 5)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda m: onnxedit.load("missing.onnx"), FileNotFoundError, "missing.onnx"),
        (lambda m: onnxedit.load("a\0b"), ValueError, "null"),
        (lambda m: onnxedit.from_bytes(b"nonsense"), ValueError, "not an ONNX model"),
        (lambda m: onnxedit.from_proto(m), TypeError, "ModelProto"),
        (lambda m: m.set_dims({"inptu": [1, 3, 4, 4]}), KeyError, 'Did you mean "input"'),
        (lambda m: m.set_dims({"input": [1.5, 3, 4, 4]}), TypeError, "float"),
        (lambda m: m.set_dims({"input": [None, 3, 4, 4]}), ValueError, "-1"),
        (lambda m: m.set_dims([1, 3, 4, 4]), TypeError, "dict"),
        (lambda m: m.set_tensor({"fc.bias": 0}), onnxedit.RefusedError, "fill=True"),
        (lambda m: m.set_clip(max=1, nodes=[]), ValueError, "empty"),
        (lambda m: m.remove_node(m.copy().nodes[0]), ValueError, "another model"),
    ],
)
def test_errors_are_exceptions(model, call, error, words):
    before = model.to_bytes()
    with pytest.raises(error) as raised:
        call(model)
    assert words in str(raised.value)
    assert model.to_bytes() == before


def test_a_failed_save_has_its_errno(model):
    with pytest.raises(OSError) as raised:
        model.save("no/such/folder.onnx")
    assert raised.value.errno == errno.ENOENT


def test_a_picture_is_the_commands(model):
    support.onnxedit("view", CLASSIFIER, "-o", "graph.svg")
    assert model.to_svg() == Path("graph.svg").read_text()
