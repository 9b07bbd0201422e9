"""check finds every fault; edits are refused only for the faults that they would add."""

import os

import onnx
import pytest
from onnx import numpy_helper
from shape.models import RUNTIME_ERRORS, build, feeds, runner, untyped
from support import (
    case,
    edit,
    full_check,
    onnxedit,
    parse,
    refusal,
    report,
    run,
    sample,
    save,
    shapes,
)

ONNX_ERRORS = (onnx.checker.ValidationError, onnx.shape_inference.InferenceError)


def faults(model):
    result = report("check", save(model), status=1)
    assert result["ok"] is False
    return [fault["message"] for fault in result["faults"]]


def branch(body):
    return f"""y = If(c) <then_branch = t () => (float[2] r) {{ {body} }},
        else_branch = e () => (float[2] q) {{ q = Neg(x) }}>"""


def model_of(body):
    return parse(f"g (float[2] x, float[3] z, int64[2] i, bool c) => (float[2] y) {{ {body} }}")


BAD_NODES = {
    "undefined": "[bad] r = Add(x, nowhere)",
    "unknown op": "[bad] r = Nope(x)",
    "op of a later opset": "[bad] r = Gelu(x)",
    "domain not imported": "[bad] r = other.Op(x)",
    "too few inputs": "[bad] r = Add(x)",
    "too many inputs": "[bad] r = Neg(x, x)",
    "empty required input": '[bad] r = Add(x, "")',
    "too many outputs": "[bad] r, s = Neg(x)",
    "unknown attribute": "[bad] r = Neg<axis = 1>(x)",
    "missing attribute": "[bad] r = Cast(x)",
    "attribute type": "[bad] r = Softmax<axis = 1.5>(x)",
    "attribute twice": "[bad] r = Softmax<axis = 0, axis = 0>(x)",
    "axis": "[bad] r = Softmax<axis = 3>(x)",
    "broadcast": "[bad] r = Add(x, z)",
    "mixed types": "[bad] r = Add(x, i)",
    "type not allowed": "[bad] s = Sqrt(i) r = Neg(x)",
    "matmul": "[bad] s = MatMul(x, z) r = Neg(x)",
    "perm": "[bad] r = Transpose<perm = [1]>(x)",
    "order": "[bad] r = Neg(s) s = Neg(x)",
    "cycle": "[bad] r = Neg(s) [bad2] s = Neg(r)",
    "defined twice": "r = Neg(x) [bad] r = Abs(x)",
    "redefines an input": "[bad] z = Neg(x) r = Neg(x)",
}


@pytest.mark.parametrize("scope", ["main", "branch"])
@pytest.mark.parametrize("kind", BAD_NODES)
def test_bad_node(kind, scope):
    body = BAD_NODES[kind]
    model = model_of(branch(body) if scope == "branch" else body + " y = Identity(r)")
    with pytest.raises(ONNX_ERRORS):
        full_check(model)
    assert "bad" in " ".join(faults(model))


@pytest.mark.parametrize(
    "body", ["Add(a, nowhere)", "Nope(a)", "Add(a)", "Add(a, b)", "mine.F(a, b)"]
)
def test_bad_node_in_a_function(body):
    model = parse(f"""<ir_version: 8, opset_import: ["" : 17, "mine" : 1]>
        g (float[2] x, float[3] z) => (float[2] y) {{ y = mine.F(x, z) }}
        <domain: "mine", opset_import: ["" : 17, "mine" : 1]>
        F (a, b) => (r) {{ r = {body} }}""")
    with pytest.raises(ONNX_ERRORS):
        full_check(model)
    assert "F" in " ".join(faults(model))


MUTATIONS = {
    "no IR version": lambda m: m.ClearField("ir_version"),
    "future IR version": lambda m: setattr(m, "ir_version", 99),
    "IR 3 weight is no input": lambda m: setattr(m, "ir_version", 3),
    "no opsets": lambda m: m.ClearField("opset_import"),
    "metadata key twice": lambda m: [m.metadata_props.add(key="k", value=v) for v in "ab"],
    "unnamed graph": lambda m: m.graph.ClearField("name"),
    "input twice": lambda m: m.graph.input.append(m.graph.input[0]),
    "untyped input": lambda m: m.graph.input[0].ClearField("type"),
    "input without shape": lambda m: m.graph.input[0].type.tensor_type.ClearField("shape"),
    "untyped output": lambda m: m.graph.output[0].ClearField("type"),
    "undefined output": lambda m: setattr(m.graph.output[0], "name", "nowhere"),
    "output type": lambda m: setattr(m.graph.output[0].type.tensor_type, "elem_type", 7),
    "output rank": lambda m: m.graph.output[0].type.tensor_type.shape.dim.add(dim_value=1),
    "stale record": lambda m: m.graph.value_info.append(
        onnx.helper.make_tensor_value_info("s", 1, [5])
    ),
    "default of another shape": lambda m: m.graph.input.append(
        onnx.helper.make_tensor_value_info("wf", 1, [5])
    ),
    "initializer twice": lambda m: m.graph.initializer.append(m.graph.initializer[0]),
    "unnamed initializer": lambda m: m.graph.initializer.append(numpy_helper.from_array(sample(1))),
    "untyped tensor": lambda m: m.graph.initializer[0].ClearField("data_type"),
    "two payloads": lambda m: setattr(m.graph.initializer[0], "raw_data", bytes(8)),
    "no payload": lambda m: m.graph.initializer[0].ClearField("float_data"),
    "negative dim": lambda m: m.graph.initializer.add(name="n", data_type=1, dims=[-1]),
    "wrong field": lambda m: m.graph.initializer.add(name="n", data_type=1, int64_data=[1]),
    "raw strings": lambda m: m.graph.initializer.add(name="n", data_type=8, raw_data=b"a"),
    "no op type": lambda m: m.graph.node[0].ClearField("op_type"),
    "untyped attribute": lambda m: m.graph.node[0].attribute[0].ClearField("type"),
    "attribute with two values": lambda m: setattr(m.graph.node[0].attribute[0], "f", 1),
    "sparse index": lambda m: m.graph.sparse_initializer.append(
        onnx.helper.make_sparse_tensor(
            numpy_helper.from_array(sample(1), "v"), onnx.helper.make_tensor("", 7, [1], [9]), [2]
        )
    ),
}


@pytest.mark.parametrize("kind", MUTATIONS)
def test_mutated_model(kind):
    model = case("tensor_typed_fields")
    MUTATIONS[kind](model)
    with pytest.raises(ONNX_ERRORS):
        full_check(model)
    assert faults(model)


def test_every_fault_is_listed_once():
    model = model_of(f"""[n1] a = Nope(x) [n2] b = Add(x, z) [n3] d = Neg(nowhere)
        [fine] f = Add(b, d) [n4] g = Cast(x) {branch("[n5] r = Add(x, i)")}""")
    found = report("check", save(model), status=1)["faults"]
    assert sorted(fault["node"] for fault in found) == ["n1", "n2", "n3", "n4", "n5"]


def test_fault_after_a_custom_op():
    model = model_of("a = mine.Op(x) [bad] y = Add(x, z)")
    model.opset_import.add(domain="mine", version=1)
    (message,) = faults(model)
    assert "bad" in message


@pytest.mark.parametrize("target", ["4, 2", "4, -1", "0, 4", "-1, -1"])
def test_reshape_count(target):
    text = f"""g (float[2,3] x) => (float[?,?] y) <int64[2] t = {{{target}}}> {{
        [bad] y = Reshape(x, t) }}"""
    (message,) = faults(parse(text))
    assert "bad" in message


@pytest.mark.parametrize(
    ("op", "weight", "bias", "sound"),
    [
        ("Conv", (6, 4, 1, 1), 6, True),
        ("Conv", (6, 3, 1, 1), 6, False),
        ("Conv", (6, 4, 1, 1), 5, False),
        ("Conv<group = 2>", (6, 2, 1, 1), 6, True),
        ("Conv<group = 2>", (6, 4, 1, 1), 6, False),
        ("Conv<group = 2>", (5, 2, 1, 1), 5, False),
        ("ConvTranspose<group = 2>", (4, 3, 1, 1), 6, True),
        ("ConvTranspose", (3, 6, 1, 1), 6, False),
        ("ConvTranspose", (4, 6, 1, 1), 4, False),
    ],
)
def test_conv_channels_and_bias(op, weight, bias, sound):
    model = parse(f"g (float[1,4,2,2] x) => (float[1,?,2,2] y) {{ [conv] y = {op}(x, w, b) }}")
    model.graph.initializer.append(numpy_helper.from_array(sample(*weight), "w"))
    model.graph.initializer.append(numpy_helper.from_array(sample(bias), "b"))
    found = report("check", save(model), status=0 if sound else 1)["faults"]
    assert [fault["node"] for fault in found] == ([] if sound else ["conv"])


# A node that runs with each of the first values in the place of @, and with none of the second.
CHOICES = [
    ('Conv<auto_pad = "@">(x, $w(1,4,1,1))', "NOTSET VALID SAME_UPPER SAME_LOWER", "same SAME"),
    ('Conv<auto_pad = "@", pads = [0,0,0,0]>(x, $w(1,4,1,1))', "NOTSET", "VALID SAME_UPPER"),
    ('ConvTranspose<auto_pad = "@", pads = [0,0,0,0]>(x, $w(4,1,1,1))', "NOTSET", "VALID"),
    ('MaxPool<auto_pad = "@", pads = [0,0,0,0], kernel_shape = [1,1]>(x)', "VALID", "valid"),
    ("MaxPool<pads = [@,0,0,0], kernel_shape = [2,2]>(x)", "0 1", "2"),
    ('Pad<mode = "@">(x, $[0,0,1,1,0,0,1,1])', "constant reflect edge wrap", "zeros"),
    ('Resize<mode = "@">(x, , $[1.0,1,2,2])', "nearest linear cubic", "bilinear"),
    ('Resize<nearest_mode = "@">(x, , $[1.0,1,2,2])', "floor round_prefer_ceil", "round"),
    ('Resize<coordinate_transformation_mode = "@">(x, , $[1.0,1,2,2])', "asymmetric", "half"),
    ('Resize<mode = "@", antialias = 1>(x, , $[1.0,1,2,2])', "linear cubic", "nearest"),
    ('Resize<mode = "@", exclude_outside = 1>(x, , $[1.0,1,2,2])', "cubic", "linear"),
    ("Resize(x, , $[1.0,1,@,2])", "0.5 2", "0 -1"),
    ('DepthToSpace<blocksize = 2, mode = "@">(x)', "DCR CRD", "dcr"),
    ("SpaceToDepth<blocksize = @>(x)", "1 2", "3"),
    ('Gelu<approximate = "@">(x)', "none tanh", "erf"),
    ('GridSample<mode = "@">(x, $w(1,2,2,2))', "linear nearest cubic", "bilinear"),
    ('GridSample<padding_mode = "@">(x, $w(1,2,2,2))', "zeros border reflection", "edge"),
    ('RoiAlign<mode = "@">(x, $[[0.0,0,2,2]], $[0])', "avg max MAX", "min"),
    ("LpNormalization<p = @>(x)", "1 2", "3"),
    ("Mod<fmod = @>(x, $2.0)", "1", "0 2"),
    ('BitShift<direction = "@">($1:uint8, $1:uint8)', "LEFT RIGHT", "left"),
    ('RNN<hidden_size = 1, direction = "@">($w(1,1,1), $w(1,1,1), $w(1,1,1))', "reverse", "back"),
    ('RNN<hidden_size = 1, activations = ["@"]>($w(1,1,1), $w(1,1,1), $w(1,1,1))', "Relu", "Gelu"),
    ("CumSum(x, $@)", "3 -4", "4 -5"),
    ("Slice(x, $[0], $[1], $[0], $[@])", "1 -1", "0"),
    ("ScatterND(x, $[[0,1]], $w(@))", "1,4,4", "1,4 2,4,4 4,4"),
    ("ScatterElements(x, $[[[[@]]]], $w(1,1,1,1))", "0 -1", "1"),
    ("LayerNormalization(x, $w(4), $w(@))", "4 1 4,4", "2 2,2"),
    (
        "If($@) <then_branch = t () => (p) { p = Neg(x) },"
        " else_branch = e () => (q) { q = Abs(x) }>",
        "True [[True]]",
        "[True,True]",
    ),
]


@pytest.mark.parametrize(("node", "good", "bad"), CHOICES)
def test_attributes_and_operands_as_the_runtime_takes_them(node, good, bad):
    for value in good.split():
        model = build("float[1,4,4,4] x", f"y = {node.replace('@', value)}", opset=20)
        assert report("check", save(model))["faults"] == []
    for value in bad.split():
        model = untyped("float[1,4,4,4] x", f"y = {node.replace('@', value)}", opset=20)
        with pytest.raises(RUNTIME_ERRORS):
            runner(model)(feeds(model, {}))
        assert any(' node "y"' in message for message in faults(model))


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("check_auto_pad", "set-attr auto_pad=same --op Conv"),
        ("check_auto_pad", "set-attr auto_pad=SAME_UPPER --op Conv"),
        ("check_layer_norm_bias", "set-tensor b=[[1],[2]]"),
    ],
)
def test_an_edit_that_the_runtime_would_reject(name, command):
    verb, *arguments = command.split()
    assert "would break" in refusal(verb, save(case(name)), *arguments, "-o", "out.onnx")


@pytest.mark.parametrize("field", ["raw_data", "float_data"])
@pytest.mark.parametrize(("declared", "held"), [(3, 2), (3, 4), (5000, 4999), (5000, 5001)])
@pytest.mark.parametrize("place", ["initializer", "node"])
def test_payload_against_dims(place, declared, held, field):
    payload = bytes(4 * held) if field == "raw_data" else [0] * held
    tensor = onnx.TensorProto(name="odd", data_type=1, dims=[declared], **{field: payload})
    model = model_of("y = Neg(x)")
    if place == "node":
        model.graph.node.append(onnx.helper.make_node("Constant", [], ["odd"], value=tensor))
    else:
        model.graph.initializer.append(tensor)
    (message,) = faults(model)
    assert "odd" in message
    assert "odd" in refusal("get-tensor", "in.onnx", "odd", "-o", "odd.npy")


@pytest.mark.parametrize("damage", [os.remove, lambda path: os.truncate(path, 19999)])
def test_missing_or_short_data_beside_another_fault(damage):
    model = model_of("[bad] y = Add(x, z)")
    model.graph.initializer.append(numpy_helper.from_array(sample(5000), "w"))
    save(model, data="weights.bin")
    damage("weights.bin")
    text = onnxedit("check", "in.onnx", status=1).stdout
    assert "weights.bin" in text and "bad" in text


@pytest.mark.parametrize("kind", BAD_NODES)
def test_an_old_fault_does_not_block_an_edit(kind):
    model = parse(f"""g (float[2] x, float[3] z, int64[2] i, float[1] u) => (float[2] r, float[1] v)
        {{ {BAD_NODES[kind]} v = Neg(u) }}""")
    assert shapes(edit("set-dims", model, "u=4", check=False))["v"] == [4]


def test_an_old_fault_does_not_excuse_a_new_one():
    model = model_of("[old] a = Add(x, z) k = Cast<to = 1>(i) [new] y = Add(x, k)")
    error = refusal("set-dims", save(model), "i=5")
    assert '"new"' in error and '"old"' not in error


def test_an_edit_repairs_a_model():
    model = model_of("y = Add(x, z)")
    assert faults(model)
    edit("set-dims", model, "z=2")
    assert report("check", "out.onnx")["ok"]


@pytest.mark.parametrize(
    ("inputs", "node", "right", "wrong"),
    [
        ("float[2,@,3,8] q, float[2,2,5,8] k", "Attention(q, k, k)", "4", "3"),
        (
            "float[2,3,24] q, float[2,5,24] w, float[2,5,16] k",
            "Attention<q_num_heads = 3, kv_num_heads = @)",
            "3>(q, w, w",
            "2>(q, k, k",
        ),
        ("float[2,2,3,8] q, float[2,2,5,8] k, float[@,5] m", "Attention(q, k, k, m)", "3", "4"),
        ("float[2,2,3,8] q, float[2,2,5,8] k, float[3,@] m", "Attention(q, k, k, m)", "5", "7"),
        ("float[2,2,3,8] x, float[5,@] c, int64[2,3] p", "RotaryEmbedding(x, c, c, p)", "4", "3"),
        ("float[2,3,16] x, float[2,3,@] c", "RotaryEmbedding<num_heads = 2>(x, c, c)", "4", "8"),
        (
            "float[2,2,3,8] x, float[2,3,@] c",
            "RotaryEmbedding<rotary_embedding_dim = 4>(x, c, c)",
            "2",
            "4",
        ),
    ],
)
def test_heads_masks_and_rotary_caches(inputs, node, right, wrong):
    dims = "?,?,?,?" if inputs.split()[0].count(",") == 3 else "?,?,?"
    text = f"""<ir_version: 11, opset_import: ["" : 23]>
        g ({inputs}) => (float[{dims}] y) {{ [bad] y = {node} }}"""
    sound, faulty = (parse(text.replace("@", choice)) for choice in (right, wrong))
    onnxedit("check", save(sound))
    onnxedit("run", save(sound))
    assert "bad" in faults(faulty)[0]
    with pytest.raises(RUNTIME_ERRORS):
        run(faulty, **{name: abs(value) for name, value in feeds(faulty, {}).items()})
