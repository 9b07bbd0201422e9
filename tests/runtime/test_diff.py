"""`diff` says what differs, and nothing else."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support import CASES, onnxedit, parse, refusal, report, sample, save

BRANCHES = """g (float[2] x, bool c) => (float[2] y) {
  y = If(c) <
    then_branch = t () => (float[2] a) <float[2] k = {1, 2}> { a = Add(x, k) },
    else_branch = e () => (float[2] b) <float[2] k = {3, 4}> {
      m = Mul(x, k)
      b = LeakyRelu<alpha = 0.5>(m) }>
}"""


def network(**changed):
    """Two branches that differ only in their weights."""
    model = parse("""g (float[N,200] x) => (float[N,200] y) {
        [left] a = MatMul(x, w1)
        [right] b = MatMul(x, w2)
        [sum] c = Add(a, b)
        [act] d = LeakyRelu<alpha = 0.25>(c)
        [skip] y = Sub(d, x) }""")
    arrays = {"w1": sample(200, 200), "w2": sample(200, 200, seed=1), **changed}
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in arrays.items())
    return model


def renamed(model):
    def new(name):
        return name if name in ("x", "y") else f"/other/{name}"

    for node in model.graph.node:
        node.name = new(node.name)
        node.input[:] = map(new, list(node.input))
        node.output[:] = map(new, list(node.output))
    for tensor in model.graph.initializer:
        tensor.name = new(tensor.name)
    return model


def differences(a, b):
    result = onnxedit("diff", save(a, "a.onnx"), save(b, "b.onnx"), status=None)
    entries = report("diff", "a.onnx", "b.onnx", status=result.returncode)["differences"]
    assert result.returncode == (1 if entries else 0)
    return entries


def places(a, b):
    return [(entry["kind"], entry["name"]) for entry in differences(a, b)]


def test_every_case_equals_its_binary_form():
    for path in sorted(CASES.glob("*.onnxtxt")):
        assert report("diff", path, save(parse(path.read_text())))["same"], path.name


def test_other_names_are_no_difference():
    assert differences(network(), renamed(network())) == []
    assert report("diff", "a.onnx", "b.onnx")["renamed"] == 5


def test_another_order_of_nodes_is_no_difference():
    model = renamed(network())
    model.graph.node.insert(0, model.graph.node.pop(1))
    model.graph.initializer.reverse()
    assert differences(network(), model) == []


@pytest.mark.parametrize("rename", [renamed, lambda model: model], ids=["renamed", "same_names"])
class TestOneEdit:
    @pytest.mark.parametrize("position", [(0, 0), (199, 7)])
    def test_weight(self, rename, position):
        w2 = sample(200, 200, seed=1)
        w2[position] += 0.5
        (entry,) = differences(network(), rename(network(w2=w2)))
        assert (entry["kind"], entry["name"], entry["unequal"]) == ("weight", "w2", 1)
        assert entry["max_abs"] == pytest.approx(0.5)
        assert tuple(entry["max_abs_at"]) == position

    def test_attribute(self, rename):
        model = network()
        model.graph.node[3].attribute[0].f = 0.5
        assert differences(network(), rename(model)) == [
            {"kind": "attribute", "name": "act alpha", "old": "0.25", "new": "0.5"}
        ]

    def test_inserted_node(self, rename):
        model = network()
        model.graph.node.insert(3, onnx.helper.make_node("Tanh", ["c"], ["t"]))
        model.graph.node[4].input[0] = "t"
        entries = {entry["kind"]: entry for entry in differences(network(), rename(model))}
        assert len(differences(network(), model)) == 2
        assert (entries["node"]["old"], entries["node"]["new"]) == (None, "Tanh")
        assert entries["connection"]["name"] == "act input 0"

    def test_swapped_operands(self, rename):
        model = network()
        model.graph.node[4].input.reverse()
        assert places(network(), rename(model)) == [
            ("connection", "skip input 0"),
            ("connection", "skip input 1"),
        ]

    def test_other_op(self, rename):
        model = network()
        model.graph.node[2].op_type = "Mul"
        nodes = [e for e in differences(network(), rename(model)) if e["kind"] == "node"]
        assert {e[side] for e in nodes for side in ("old", "new")} - {None} == {"Add", "Mul"}


@pytest.mark.parametrize(
    "w1",
    [
        sample(200, 200).astype("f8"),
        sample(200, 200).reshape(100, 400),
        np.full((200, 200), np.nan, "f4"),
    ],
    ids=["type", "shape", "nan"],
)
def test_a_weight_of_another_kind(w1):
    assert places(network(), network(w1=w1)) == [("weight", "w1")]


def test_equal_nans_are_no_difference():
    nans = np.full((200, 200), np.nan, "f4")
    assert differences(network(w1=nans), network(w1=nans)) == []


def test_the_sign_of_zero_is_a_difference():
    text = "g (float x) => (float y) <float k = {ZERO}> { y = Div(x, k) }"
    a, b = (parse(text.replace("ZERO", zero)) for zero in ["0.0", "-0.0"])
    assert places(a, b) == [("weight", "k")]


def test_an_unused_weight():
    assert places(network(), network(spare=sample(2))) == [("weight", "spare")]


def test_external_data_is_no_difference():
    assert report("diff", save(network()), save(network(), "other/b.onnx", data="b.data"))["same"]


def test_typed_fields_and_constant_nodes_are_no_difference():
    model = network()
    w1, w2 = model.graph.initializer
    w1.CopyFrom(onnx.helper.make_tensor("w1", 1, [200, 200], sample(200, 200).ravel()))
    model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["w2"], value=w2))
    del model.graph.initializer[1]
    assert differences(network(), model) == []


def test_recorded_shapes_are_no_difference():
    assert differences(network(), onnx.shape_inference.infer_shapes(network())) == []


def test_missing_data_is_not_taken_for_equal():
    save(network(), "a.onnx", data="a.data")
    save(network(), "b.onnx")
    Path("a.data").unlink()
    assert "a.data" in refusal("diff", "a.onnx", "b.onnx")
    assert "a.data" in refusal("diff", "b.onnx", "a.onnx")


def test_interface_and_metadata():
    model = network()
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
    model.graph.output.append(onnx.helper.make_tensor_value_info("c", 1, None))
    model.opset_import[0].version = 18
    model.metadata_props.add(key="author", value="Kim")
    assert sorted(places(network(), model)) == [
        ("input", "x"),
        ("metadata", "author"),
        ("opset", "ai.onnx"),
        ("output", "c"),
    ]


@pytest.mark.parametrize(
    ("old", "new", "kind"), [("{3, 4}", "{3, 5}", "weight"), ("0.5", "0.75", "attribute")]
)
def test_one_edit_in_a_subgraph(old, new, kind):
    (entry,) = differences(parse(BRANCHES), parse(BRANCHES.replace(old, new)))
    assert entry["kind"] == kind


def test_a_weight_in_a_subgraph_is_told_from_its_namesake():
    (entry,) = differences(parse(BRANCHES), parse(BRANCHES.replace("{3, 4}", "{3, 5}")))
    assert "else_branch" in str(entry)


def test_swapped_branches():
    model = parse(BRANCHES)
    first, second = model.graph.node[0].attribute
    first.name, second.name = second.name, first.name
    assert differences(parse(BRANCHES), model)


def test_an_edit_in_a_function():
    text = """<ir_version: 8, opset_import: ["" : 17, "local" : 1]>
        g (float[2] x) => (float[2] y) { y = local.Act(x) }
        <domain: "local", opset_import: ["" : 17]>
        Act (p) => (q) { q = Elu<alpha = 0.5>(p) }"""
    assert places(parse(text), parse(text.replace("0.5", "2.0"))) == [("attribute", "q alpha")]


def test_renamed_twins_that_start_alike_are_told_apart():
    def heads(order):
        body = {"p": "p = MatMul(x, w1)", "q": "q = MatMul(x, w2)"}
        model = parse(f"""g (float[1,64] x) => (float[1,64] y) {{
            {body[order[0]]} {body[order[1]]} y = Sub(p, q) }}""")
        for seed, name in enumerate(["w1", "w2"]):
            array = sample(64, 64, seed=seed)
            array[0] = 0
            model.graph.initializer.append(numpy_helper.from_array(array, name))
        return model

    assert differences(heads("pq"), renamed(heads("qp"))) == []
