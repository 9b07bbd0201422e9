"""convert --opset, --ir-version and --inline-functions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper, numpy_helper
from support import (
    case,
    edit,
    full_check,
    graphs,
    names,
    onnxedit,
    ops,
    parse,
    refusal,
    run,
    sample,
    save,
)

FUNCTIONS = """<ir_version: 9, opset_import: ["" : 12, "local" : 1]>
g (float[2,3] x, bool c) => (float[2,1] y) {
  t = local.Outer<slope = 0.5>(x)
  y = If(c) <then_branch = a () => (float[2,1] p) { p = local.Sum(t) },
             else_branch = b () => (float[2,1] q) { q = ReduceSum<axes = [1]>(x) }>
}
<domain: "local", opset_import: ["" : 12, "local" : 1]>
Outer <slope> (u) => (v) { t = LeakyRelu<alpha: float = @slope>(u)  s = local.Sum(t)  v = Add(t,s) }
<domain: "local", opset_import: ["" : 12]>
Sum (u) => (v) { v = ReduceSum<axes = [1]>(u) }"""


def assert_same(original, model, **inputs):
    for old, new in zip(run(original, **inputs), run(model, **inputs), strict=True):
        assert_allclose(new, old, rtol=1e-5, atol=1e-6, strict=True)


def assert_converts(original, opset, **inputs):
    model = edit("convert", original, "--opset", opset)
    assert model.opset_import[0].version == opset
    assert_same(original, model, **inputs)
    return model


def assert_same_or_refused(original, opset, op, **inputs):
    run(original, **inputs)
    result = onnxedit("convert", save(original), "--opset", opset, "-o", "out.onnx", status=None)
    if result.returncode:
        assert result.returncode == 2 and op in result.stderr
    else:
        full_check("out.onnx")
        assert_same(original, "out.onnx", **inputs)


def test_softmax_keeps_its_old_meaning():
    model = edit("convert", case("node_merge_softmax_opset11"), "--opset", 13)
    assert_array_equal(run(model, x=np.zeros((1, 2, 2), "f4"))[0], np.full((1, 2, 2), 0.25))


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax", "Hardmax"])
@pytest.mark.parametrize("axis", ["", "<axis = 0>", "<axis = 1>", "<axis = -2>", "<axis = 2>"])
@pytest.mark.parametrize(("old", "new"), [(12, 13), (11, 21), (13, 12), (17, 9)])
def test_softmax_family_across_13(op, axis, old, new):
    model = parse(f"g (float[N,3,4] x) => (float[N,3,4] y) {{ y = {op}{axis}(x) }}", old)
    if "= 2" in axis and (op != "Hardmax" or new > old):
        assert ops(assert_converts(model, new, x=sample(2, 3, 4))) == [op]
    else:
        assert_same_or_refused(model, new, op, x=sample(2, 3, 4))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("scales", ["2.0, 2.0", "1.5, 2.6", "0.6, 0.4", "0.6, 1.7"])
@pytest.mark.parametrize("new", [11, 19])
@pytest.mark.parametrize("fed", [False, True])
def test_resize_up_across_11(mode, scales, new, fed):
    stored = "" if fed else f"<float[4] s = {{1, 1, {scales}}}>"
    model = parse(
        f"""g (float[1,1,5,7] x {", float[4] s" * fed}) => (float[A,B,H,W] y) {stored} {{
          y = Resize<mode = "{mode}">(x, s)
        }}""",
        opset=10,
    )
    inputs = {"s": [1, 1, *map(float, scales.split(","))]} if fed else {}
    assert_same_or_refused(model, new, "Resize", x=sample(1, 1, 5, 7), **inputs)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize(("old", "new"), [(7, 9), (7, 10), (7, 13), (9, 8), (9, 11), (9, 18)])
def test_upsample(mode, old, new):
    scales = "[1.0, 1.0, 1.5, 3.0]"
    body = f'y = Upsample<mode = "{mode}", scales = {scales}>(x)'
    if old == 9:
        constant = "s = Constant<value = float[4] {1, 1, 1.5, 3}>()"
        body = f'{constant} y = Upsample<mode = "{mode}">(x, s)'
    model = parse(f"g (float[1,1,4,5] x) => (float[1,1,6,15] y) {{ {body} }}", old, ir_version=4)
    assert_converts(model, new, x=sample(1, 1, 4, 5))


@pytest.mark.parametrize("old", [11, 13, 19])
def test_resize_down_across_11(old):
    model = parse(
        """g (float[1,1,2,2] x) => (float[1,1,4,4] y) <float[0] r = {}, float[4] s = {1,1,2,2}> {
          y = Resize<mode = "linear">(x, r, s)
        }""",
        old,
    )
    assert_same_or_refused(model, 10, "Resize", x=sample(1, 1, 2, 2))


@pytest.mark.parametrize(
    "node",
    [
        "Clip<min = -0.5, max = 0.5>(x)",
        "Clip<max = 0.5>(x)",
        "Pad<pads = [0, 0, 1, 0, 0, 0, 0, 2], value = 1.5>(x)",
        'Pad<pads = [0, 0, 1, 0, 0, 0, 0, 2], mode = "reflect">(x)',
        "Slice<starts = [1], ends = [3], axes = [2]>(x)",
        "ReduceSum<axes = [1]>(x)",
        "ReduceMean<axes = [2, 3]>(x)",
        "ReduceMax(x)",
        "Dropout<ratio = 0.3>(x)",
        "AveragePool<kernel_shape = [2, 2], pads = [1, 1, 0, 0]>(x)",
        "DepthToSpace<blocksize = 2>(x)",
    ],
)
@pytest.mark.parametrize("new", [11, 13, 21])
def test_attributes_become_inputs_and_back(node, new):
    original = parse(f"g (float[1,4,4,4] x) => (float[A,B,C,D] y) {{ y = {node} }}", 8, 3)
    raised = assert_converts(original, new, x=sample(1, 4, 4, 4))
    assert names(raised.graph.input) == ["x"]
    assert_same_or_refused(raised, 9, ops(original)[0], x=sample(1, 4, 4, 4))


@pytest.mark.parametrize(
    ("old", "new", "body"),
    [
        (18, 17, "y = ReduceMean<noop_with_empty_axes = 1>(x)"),
        (13, 12, "y = ReduceSum<noop_with_empty_axes = 1>(x)"),
        (19, 18, "y = AveragePool<kernel_shape = [2, 2], dilations = [2, 2]>(x)"),
        (11, 10, 'y = DepthToSpace<blocksize = 2, mode = "CRD">(x)'),
        (13, 18, "y, z = Split<axis = 1>(x)"),
        (18, 13, "y, z, u = Split<axis = 1, num_outputs = 3>(x)"),
        (10, 21, "y, z, u = Split<axis = 1, split = [1, 2, 5]>(x)"),
        (16, 20, 'y = GridSample<mode = "bicubic">(x, grid)'),
        (20, 16, 'y = GridSample<mode = "linear">(x, grid)'),
        (17, 20, "y = DFT(grid)"),
        (20, 17, "y = DFT(grid)"),
        (10, 16, "y = RoiAlign<output_height = 2, output_width = 2>(x, box, index)"),
        (16, 15, "y = RoiAlign<output_height = 2, output_width = 2>(x, box, index)"),
        (18, 21, "y = GroupNormalization<num_groups = 2>(x, two, two)"),
    ],
)
def test_ops_that_changed_meaning(old, new, body):
    model = parse(
        f"""g (float[1,8,4,4] x, float[1,3,4,2] grid) => (float[A,B,C,D] y)
          <float[1,4] box = {{0, 0, 2, 3}}, int64[1] index = {{0}}, float[2] two = {{2, 3}}>
          {{ {body} }}""",
        old,
    )
    inputs = {"x": sample(1, 8, 4, 4), "grid": sample(1, 3, 4, 2)}
    assert_same_or_refused(model, new, ops(model)[0], **inputs)


def test_a_default_does_not_become_an_attribute():
    model = parse("""g (float[2,2] x, int64[1] axes) => (float[A,B] y) <int64[1] axes = {0}> {
      y = ReduceSum(x, axes)
    }""")
    assert_same_or_refused(model, 12, "ReduceSum", x=sample(2, 2), axes=np.int64([1]))


def test_an_op_that_the_opset_lacks_is_refused_by_name():
    model = parse("g (float[2] x) => (float[2] y) { [activation] y = Erf(x) }")
    error = refusal("convert", save(model), "--opset", 7)
    assert "Erf" in error and "activation" in error and "would work is 9" in error
    assert "99" in refusal("convert", "in.onnx", "--opset", 99)


@pytest.mark.parametrize("opset", [11, 13, 21])
@pytest.mark.parametrize("branch", [True, False])
def test_subgraphs_and_functions_are_converted(opset, branch):
    model = assert_converts(parse(FUNCTIONS), opset, x=sample(2, 3), c=np.array(branch))
    assert names(model.functions) == ["Outer", "Sum"]


def test_metadata_plugins_and_external_weights_survive():
    original = parse("g (float[N,32] x) => (float[N] y) { [sum] y = ReduceSum(p) }", 12, 10)
    (node,) = original.graph.node
    node.attribute.extend([helper.make_attribute("axes", [1])])
    node.attribute.extend([helper.make_attribute("keepdims", 0)])
    original.graph.node.insert(0, helper.make_node("Plugin", ["x", "w"], ["p"], gain=2))
    original.graph.initializer.append(numpy_helper.from_array(sample(32, 32), "w"))

    def carriers(model):
        graph = model.graph
        return [model, graph, graph.node[-1], graph.input[0], graph.initializer[0]]

    for message in carriers(original):
        message.doc_string = "Kept."
        message.metadata_props.add(key="k", value="v")
    model = edit("convert", save(original, data="weights"), "--opset", 21, check=False)
    for message in carriers(model):
        assert (message.doc_string, message.metadata_props[0].value) == ("Kept.", "v")
    assert model.graph.node[0] == original.graph.node[0]
    assert (model.graph.node[-1].name, len(model.graph.node[-1].input)) == ("sum", 2)
    assert_array_equal(numpy_helper.to_array(model.graph.initializer[0]), sample(32, 32))


def test_ir_version_3_lists_weights_as_inputs():
    original = parse("g (float[2] x) => (float[2] y) <float[2] w = {2, 3}> { y = Mul(x, w) }", 8)
    old = edit("convert", original, "--ir-version", 3)
    assert (old.ir_version, names(old.graph.input)) == (3, ["x", "w"])
    assert_same(original, old, x=sample(2))
    assert edit("convert", old, "--ir-version", 8) == original


@pytest.mark.parametrize(
    ("element", "opset", "needed"), [("float8e4m3fn", 19, 9), ("int4", 21, 10), ("bfloat16", 13, 4)]
)
def test_ir_version_too_old_for_a_type(element, opset, needed):
    model = parse(f"g ({element}[2] x) => (float[2] y) {{ y = Cast<to = 1>(x) }}", opset, 11)
    assert element in refusal("convert", save(model), "--ir-version", needed - 1)
    assert edit("convert", model, "--ir-version", needed).ir_version == needed


def test_ir_version_too_old_for_functions_unless_they_are_inlined():
    assert "functions" in refusal("convert", save(parse(FUNCTIONS)), "--ir-version", 7)
    assert edit("convert", "in.onnx", "--ir-version", 7, "--inline-functions").ir_version == 7


@pytest.mark.parametrize("branch", [True, False])
def test_inline_functions_everywhere(branch):
    model = edit("convert", parse(FUNCTIONS), "--inline-functions")
    assert not model.functions
    assert not any(node.domain for graph in graphs(model.graph) for node in graph.node)
    assert_same(parse(FUNCTIONS), model, x=sample(2, 3), c=np.array(branch))


def test_inline_functions_uses_default_attributes():
    original = parse("""<ir_version: 9, opset_import: ["" : 17, "local" : 1]>
    g (float[2] x) => (float[2] y) { y = local.F(x) }
    <domain: "local", opset_import: ["" : 17]>
    F <slope: float = 0.5> (p) => (q) { q = LeakyRelu<alpha: float = @slope>(p) }""")
    assert_same(original, edit("convert", original, "--inline-functions"), x=[-2, 2])


def test_inline_functions_takes_over_their_imports():
    original = parse("""<ir_version: 9, opset_import: ["" : 17, "local" : 1]>
    g (float[2] x) => (float[2] y) { y = local.F(x) }
    <domain: "local", opset_import: ["com.microsoft" : 1]>
    F (p) => (q) { q = com.microsoft.Gelu(p) }""")
    model = edit("convert", original, "--inline-functions")
    assert_allclose(run(model, x=[0, 9])[0], [0, 9])


@pytest.mark.parametrize("node", ['Attention(x, "", x)', "RotaryEmbedding(x)"])
def test_a_faulty_node_is_not_spelled_out(node):
    model = parse(f"g (float[1,2,3,4] x) => (float[1,2,3,4] y) {{ y = {node} }}", 23, 11)
    assert node[:6] in refusal("convert", save(model), "--opset", 22)


@pytest.mark.parametrize("side", [4, 5])
def test_a_last_window_that_would_be_averaged_differently(side):
    pool = "AveragePool<kernel_shape = [2], strides = [2], ceil_mode = 1, count_include_pad = 1>"
    model = parse(f"g (float[1,1,{side}] x) => (float[1,1,W] y) {{ y = {pool}(x) }}")
    if side == 4:
        assert_converts(model, 19, x=sample(1, 1, side))
    else:
        assert "last window" in refusal("convert", save(model), "--opset", 19)


def test_softmax_of_unknown_rank_goes_to_13():
    text = "g (float[24] x, int64[K] s) => (float[A,B,C] y) { t = Reshape(x, s) y = Softmax(t) }"
    assert_converts(parse(text, 12), 13, x=sample(24), s=np.int64([2, 3, 4]))
