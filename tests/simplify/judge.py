"""Simplifies a model and compares the result with the original in ONNX Runtime."""

from shape.models import assert_close, feeds, runner
from support import edit, graphs, names

SIZES = [{"n": 2, "m": 5}, {"n": 3, "m": 4}]


def simplified(model, *args, sizes=SIZES, **tolerance):
    result = edit("simplify", model, *args)
    assert list(result.graph.input) == list(model.graph.input)
    assert names(result.graph.output) == names(model.graph.output)
    assert "--opset" in args or result.opset_import[0] == model.opset_import[0]
    before, after = runner(model), runner(result)
    for size in sizes:
        inputs = feeds(model, size)
        assert_close(after(inputs), before(inputs), **tolerance)
    return result


def all_ops(model):
    return [node.op_type for graph in graphs(model.graph) for node in graph.node]
