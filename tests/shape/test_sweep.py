"""Inference, simplify and check agree with ONNX Runtime on random nodes of every op and opset.

ONNXEDIT_ROUNDS=100 draws more nodes of each.
"""

import itertools
import os
import random

import numpy as np
import onnx
import pytest
from onnx.printer import to_text
from shape.models import RUNTIME_ERRORS, build, clone, runner
from shape.op_cases import MAKERS, Setting, draw_node, model_of, versions
from shape.oracle import evaluate
from support import dims

import onnxedit

ROUNDS = int(os.environ.get("ONNXEDIT_ROUNDS", "10"))


def cases(domain, op):
    """Models that ONNX Runtime runs, each with its feeds and results."""
    for opset in versions(domain, op):
        for round in range(ROUNDS * (3 if domain else 1)):
            rng = random.Random(f"{op} {opset} {round}")
            node = draw_node(rng, domain, op, opset)
            model, feeds = model_of(rng, domain, op, opset, node, rng.choice([0, 0.5, 1]))
            try:
                yield model, feeds, runner(model)(feeds)
            except RUNTIME_ERRORS:
                continue


def node_faults(model):
    """The faults, other than that outputs have no type."""
    return [fault.message for fault in model.check() if "lacks a type" not in fault.message]


def onnx_refuses(proto):
    try:
        onnx.shape_inference.infer_shapes(proto, check_type=True, strict_mode=True)
    except onnx.shape_inference.InferenceError:
        return True
    return False


def is_short_pool(proto, feeds):
    """Whether a window is larger than the padded image, which the spec does not provide for."""
    node = proto.graph.node[0]
    given = {it.name: onnx.helper.get_attribute_value(it) for it in node.attribute}
    if "Pool" not in node.op_type or "kernel_shape" not in given:
        return False
    image = feeds["x0"].shape if "x0" in feeds else tuple(proto.graph.initializer[0].dims)
    image = image[1:-1] if given.get("channels_last") or "Nhwc" in node.op_type else image[2:]
    reach = (np.array(given["kernel_shape"]) - 1) * given.get("dilations", 1) + 1
    return any(reach > image + np.reshape(given.get("pads", [0, 0]), (2, -1)).sum(0))


def disagreements(proto, feeds, results):
    if not onnx_refuses(proto) and not is_short_pool(proto, feeds):
        yield from wrong_inferences(proto, feeds, results)
    yield from wrong_simplifications(proto, feeds, results)


def wrong_inferences(proto, feeds, results):
    model = onnxedit.from_proto(proto)
    yield from node_faults(model)
    symbols = {
        dim: size
        for value in proto.graph.input
        for dim, size in zip(dims(value), feeds[value.name].shape, strict=True)
    }
    for output, result in zip(model.outputs, results, strict=True):
        if output.dtype != result.dtype:
            yield f"{output.name} is {output.type}, not {result.dtype}"
        if output.shape is None:
            continue
        sizes = [evaluate(dim, symbols) for dim in output.shape]
        if len(sizes) != result.ndim or any(
            size not in (None, real) for size, real in zip(sizes, result.shape, strict=True)
        ):
            yield f"{output.name} is {output.type}, not {result.shape}"


def wrong_simplifications(proto, feeds, results):
    # Each size is read on its own, so that it is replaced wherever simplify thinks it knows it.
    probe = clone(proto)
    del probe.graph.output[:]
    for output, result in zip(proto.graph.output, results, strict=True):
        shape = f"{output.name}_shape"
        probe.graph.node.append(onnx.helper.make_node("Shape", [output.name], [shape]))
        probe.graph.output.add(name=shape)
        for axis in range(result.ndim):
            at, size = f"{shape}_at{axis}", f"{shape}_{axis}"
            probe.graph.initializer.append(onnx.helper.make_tensor(at, 7, [], [axis]))
            probe.graph.node.append(onnx.helper.make_node("Gather", [shape, at], [size]))
            probe.graph.output.add(name=size)
    simplified = onnxedit.from_proto(probe)
    simplified.simplify(skip="fold-constants")
    found = [value.tolist() for value in runner(simplified.to_proto())(feeds)]
    if found != [size for result in results for size in (list(result.shape), *result.shape)]:
        yield f"simplify gives {found}, not {[result.shape for result in results]}"


@pytest.mark.parametrize(("domain", "op"), sorted(MAKERS))
def test_shapes_are_the_runtimes(domain, op):
    ran = 0
    for model, feeds, results in cases(domain, op):
        sizes = {name: feed.shape for name, feed in feeds.items()}
        assert list(disagreements(model, feeds, results)) == [], (
            to_text(model),
            sizes,
        )
        ran += 1
    assert ran > 0


def test_each_op_is_swept_or_named():
    standard = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    left = {op for op in standard - {op for domain, op in MAKERS if not domain} if versions("", op)}
    # Sequences and subgraphs have tests of their own. Simplify knows no dims after the others.
    assert {op for op in left if not any(w in op for w in ("Sequence", "Optional", "String"))} == {
        "DeformConv",
        "If",
        "ImageDecoder",
        "Loop",
        "MelWeightMatrix",
        "RegexFullMatch",
        "Scan",
        "TensorScatter",
        "TfIdfVectorizer",
    }


@pytest.mark.parametrize("position", [0, 1, -1])
@pytest.mark.parametrize(
    "body",
    [
        "q = SequenceConstruct(x, $w(2,5))",
        "q = SequenceConstruct(x, $w(2))",
        "p = SequenceConstruct(x, x); q = SequenceInsert(p, $w(4,3), $1)",
        "p = SequenceConstruct(x, x, $w(1)); q = SequenceErase(p, $0)",
        "o = SequenceEmpty(); p = SequenceInsert(o, x); q = SequenceInsert(p, $w(7,3))",
        "p = SequenceConstruct(x, $w(2,3)); q = SequenceMap(p)"
        " <body = b (float[?,?] e) => (float[?,?] f)"
        " { g = Relu(e); h = NonZero(g); f = Cast<to = 1>(h) }>",
        'p = SequenceConstruct(x); q = Loop($2, "", p)'
        " <body = b (int64 i, bool c, seq(float[?,?]) s) => (bool d, t)"
        " { d = Identity(c); e = Concat<axis = 0>(x, x); t = SequenceInsert(s, e) }>",
        "c = Less($1, $0); q = If(c) <then_branch = t () => (a) { a = SequenceConstruct(x, x) },"
        " else_branch = e () => (b) { b = SequenceConstruct($w(1,3), x) }>",
    ],
)
def test_elements_of_sequences(body, position):
    model = build("float[2,3] x", f"{body}; y = SequenceAt(q, ${position})")
    feeds = {"x": np.ones((2, 3), np.float32)}
    assert list(disagreements(model, feeds, runner(model)(feeds))) == []


def damaged(rng, node):
    """The node with one dim or axis of one input changed."""
    inputs, attributes, outputs = node
    inputs = list(inputs)
    slot = rng.choice([slot for slot, operand in enumerate(inputs) if operand is not None])
    is_setting = isinstance(inputs[slot], Setting)
    array = inputs[slot].array if is_setting else inputs[slot]
    shape = list(array.shape)
    if shape and rng.random() < 0.7:
        shape[rng.randrange(len(shape))] += rng.choice([1, 2])
    else:
        shape.insert(rng.randint(0, len(shape)), rng.choice([1, 2]))
    array = np.resize(array, shape)
    inputs[slot] = Setting(array, array.dtype) if is_setting else array
    return inputs, attributes, outputs


# These take lists of sizes and positions, and so fail on values that check need not see.
SENSITIVE_TO_VALUES = {"ArgMax", "ArgMin", "Expand", "Gather", "Reshape"}
# The runtime lacks a form that the spec allows: other ranks, or a scale for each row.
NARROWER_THAN_THE_SPEC = {"ConvInteger", "LRN", "MatMulInteger", "QLinearMatMul"}


@pytest.mark.parametrize(
    "op",
    sorted(
        {op for domain, op in MAKERS if not domain} - SENSITIVE_TO_VALUES - NARROWER_THAN_THE_SPEC
    ),
)
def test_check_passes_no_dims_that_the_runtime_rejects(op):
    for opset, round in itertools.product(versions("", op), range(ROUNDS // 2)):
        rng = random.Random(f"{op} {opset} {round}")
        node = draw_node(rng, "", op, opset)
        if not node[0] or not runs(*model_of(rng, "", op, opset, node, 0)):
            continue
        model, feeds = model_of(rng, "", op, opset, damaged(rng, node), 0)
        assert node_faults(onnxedit.from_proto(model)) or runs(model, feeds), to_text(model)


def runs(model, feeds):
    try:
        runner(model)(feeds)
    except RUNTIME_ERRORS:
        return False
    return True
