"""Handles to nodes, values and graphs."""

import gc
import random

import numpy as np
import onnx
import pytest
from support import CASES, ROOT, case, full_check, names, ops, parse, run

import onnxedit

CLASSIFIER = ROOT / "examples" / "classifier.onnxtxt"


@pytest.mark.parametrize("name", sorted(path.stem for path in CASES.glob("*.onnxtxt")))
def test_a_walk_sees_what_the_proto_holds(name):
    proto = case(name)
    nodes = onnxedit.from_proto(proto).graph.nodes
    assert [node.op_type for node in nodes] == ops(proto)
    for node, wanted in zip(nodes, proto.graph.node, strict=True):
        assert [value.name if value else "" for value in node.inputs] == wanted.input
        assert all(node in value.readers for value in node.inputs if value)
        assert all(value.producer == node for value in node.outputs if value)
        assert list(node.attributes) == names(wanted.attribute)
        for attribute in wanted.attribute:
            ours, theirs = (
                node.attributes[attribute.name],
                onnx.helper.get_attribute_value(attribute),
            )
            if attribute.HasField("g"):
                assert [inner.op_type for inner in ours.nodes] == [n.op_type for n in theirs.node]
            elif attribute.HasField("t"):
                np.testing.assert_array_equal(ours, onnx.numpy_helper.to_array(theirs), strict=True)
            else:
                assert ours == (theirs.decode() if isinstance(theirs, bytes) else theirs)


def test_shapes_follow_edits():
    model = onnxedit.from_proto(
        parse("g (float[n,?] x) => (float[?,?] y) { y = Concat<axis=0>(x, x) }")
    )
    y = model.value("y")
    assert (y.shape, y.dtype) == (("2*n", None), np.float32)
    model.set_dims({"x": [2, 5]})
    assert (y.shape, y.type) == ((4, 5), "float32[4,5]")


def test_edits_through_handles():
    model = onnxedit.from_proto(
        parse("""g (float[2] a, float[2] b) => (float[2] y) {
        t = LeakyRelu(a)  u = Neg(t)  y = Mul(u, u) }""")
    )
    leaky, neg, mul = model.nodes
    leaky.attributes["alpha"] = 0.5
    leaky.name = "leaky"
    leaky.outputs[0].name = "leaked"
    neg.remove()
    mul.set_input(1, model.value("b"))
    proto = model.to_proto()
    full_check(proto)
    assert (proto.graph.node[0].name, proto.graph.node[1].input) == ("leaky", ["leaked", "b"])
    np.testing.assert_array_equal(run(proto, a=[-2, 2], b=[3, 4])[0], [-3, 8])
    assert leaky.attributes.setdefault("alpha", 1) == 0.5
    leaky.attributes.clear()
    assert dict(leaky.attributes) == {}
    with pytest.raises(TypeError):
        mul.inputs[0] = model.value("a")


def test_nodes_of_one_name_are_told_apart():
    model = onnxedit.from_proto(
        parse("g (float[2] x) => (float[2] y) { [n] t = Elu(x) [n] y = Elu(t) }")
    )
    model.nodes[1].attributes["alpha"] = 2.0
    model.set_attr({"alpha": 3}, nodes="t")
    assert [node.attribute[0].f for node in model.to_proto().graph.node] == [3, 2]


def test_a_tensor_attribute_keeps_its_dtype():
    model = onnxedit.from_proto(parse("g (int64[1] n) => (float[?] y) { y = ConstantOfShape(n) }"))
    model.nodes[0].attributes["value"] = np.float16([3])
    np.testing.assert_array_equal(
        run(model.to_proto(), n=np.int64([2]))[0], np.float16([3, 3]), strict=True
    )


def test_names_that_are_not_utf8_go_both_ways():
    data = parse("g (float[2] xxxx) => (float[2] y) { y = Neg(xxxx) }").SerializeToString()
    model = onnxedit.from_bytes(data.replace(b"xxxx", b"x\xff\xfex"))
    model.rename({model.inputs[0].name: "xxxx"})
    assert model.to_bytes() == data


def test_a_handle_keeps_its_model_alive():
    node = onnxedit.load(CLASSIFIER).node("relu6")
    gc.collect()
    assert node.inputs[0].producer.op_type == "Conv"


def test_a_handle_to_a_removed_part_raises():
    model = onnxedit.load(CLASSIFIER)
    clip = model.node("relu6")
    bound, attributes = clip.inputs[2], clip.attributes
    clip.remove()
    assert clip.is_removed and "removed" in repr(clip)
    for use in (
        lambda: clip.inputs,
        clip.remove,
        lambda: bound.array,
        lambda: len(attributes),
        lambda: model.remove_node(clip),
    ):
        with pytest.raises(onnxedit.RemovedError):
            use()


@pytest.mark.parametrize("seed", range(20))
def test_handles_survive_any_edits(seed):
    pick = random.Random(seed).choice
    model = onnxedit.from_proto(case(pick(sorted(path.stem for path in CASES.glob("*.onnxtxt")))))

    def taken_back():
        with model.transaction():
            model.insert_node("Identity", after=model.outputs[0])
            handles.extend([*model.nodes, *model.nodes[-1].outputs])
            raise onnxedit.Error

    edits = [
        taken_back,
        model.simplify,
        lambda: model.convert(opset=21, inline_functions=True),
        lambda: model.convert(float16=True),
        lambda: pick(model.nodes).remove(),
        lambda: model.extract(nodes=pick(model.nodes)),
    ]
    handles = []
    for _ in range(6):
        if not model.nodes:
            break
        for node in model.nodes:
            handles += [node, node.graph, *filter(None, node.inputs + node.outputs)]
        try:
            pick(edits)()
        except onnxedit.Error:
            assert model.nodes
        live = set(model.nodes)
        for handle in handles:
            if isinstance(handle, onnxedit.Node):
                assert handle.is_removed == (handle not in live)
            for field in set(dir(type(handle))) - {"is_removed"} - set(dir(object)):
                if not isinstance(getattr(type(handle), field), property):
                    continue
                if handle.is_removed:
                    with pytest.raises(onnxedit.RemovedError):
                        getattr(handle, field)
                elif field != "array" or handle.is_constant:
                    repr(getattr(handle, field))


def test_a_search_keeps_its_matches_when_others_miss():
    model = onnxedit.load(CLASSIFIER)
    assert [node.op_type for node in model.find_nodes(op=["Clip", "Nms"])] == ["Clip"]
    assert [node.name for node in model.find_nodes(["nothing", "fc"])] == ["fc"]
    assert not model.find_nodes("fc", op="Clip")
