"""Scripts of many lines keep the results, on random graphs with functions, subgraphs and faults.

A line that breaks the model is refused wherever it stands, whatever faults the model came with.
"""

import random
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from random_graphs.judge import USUAL, assert_same, each_round, for_each, runs
from random_graphs.programs import Program
from shape.models import clone, runner

import onnxedit


def with_checked_output(program):
    """The model with one more output, which adds the weight `w` to three numbers."""
    model = clone(program.model)
    graph = model.graph
    graph.initializer.append(numpy_helper.from_array(np.float32([1, 2, 3]), "w"))
    graph.input.append(helper.make_tensor_value_info("three", TensorProto.FLOAT, [3]))
    graph.output.append(helper.make_tensor_value_info("sum", TensorProto.FLOAT, [3]))
    graph.node.append(helper.make_node("Add", ["three", "w"], ["sum"]))
    return model


def with_fault(model, kind):
    """The model with an output `faulty` that no runtime can compute."""
    model = clone(model)
    if kind == "plugin":
        model.graph.node.append(helper.make_node("MyPlugin", ["three"], ["faulty"]))
    else:
        model.graph.input.append(helper.make_tensor_value_info("two", TensorProto.FLOAT, [2]))
        model.graph.node.append(helper.make_node("Add", ["three", "two"], ["faulty"]))
    model.graph.output.append(helper.make_tensor_value_info("faulty", TensorProto.FLOAT, [3]))
    return model


def without_fault(model):
    graph = model.graph
    for entries, is_faulty in [
        (graph.node, lambda node: "faulty" in node.output),
        (graph.output, lambda value: value.name == "faulty"),
        (graph.input, lambda value: value.name == "two"),
    ]:
        for entry in list(filter(is_faulty, entries)):
            entries.remove(entry)
    return model


def harmless_lines(rng, program):
    opset, output = program.opset, program.outputs[0].name
    for _ in range(rng.randint(3, 8)):
        opset = rng.randint(max(opset - 3, min(opset, 13)), min(opset + 4, 23))
        yield from rng.choice(
            [
                ["simplify"],
                [f"convert --opset {opset}"],
                [f"simplify --opset {opset}"],
                ["convert --inline-functions"],
                ["infer-shapes"],
                ["rename x=pixels", "rename pixels=x"],
                [f"insert-node Neg --after {output}"] * 2,
                ["insert-node Identity --after x"],
                ["set-tensor w=[1,2,3,4]", "set-tensor w=[1,2,3]"],
                ["set-metadata note=edited"],
            ]
        )


def check(seed):
    rng, program = random.Random(seed), Program(seed, USUAL)
    sound = with_checked_output(program)
    fault = rng.choice([None, "plugin", "shapes"])
    model = onnxedit.from_proto(with_fault(sound, fault) if fault else sound)
    lines = list(harmless_lines(rng, program))

    broken = list(lines)
    after_last_repair = max((i + 1 for i, x in enumerate(lines) if "set-tensor" in x), default=0)
    broken.insert(rng.randint(after_last_repair, len(lines)), "set-tensor w=[1,2,3,4,5]")
    Path("broken.txt").write_text("\n".join(broken))
    before = model.to_proto()
    with pytest.raises(onnxedit.RefusedError, match='would break the model.*Add node "sum"'):
        model.apply(Path("broken.txt"))
    assert model.to_proto() == before

    Path("script.txt").write_text("\n".join(lines))
    model.apply(Path("script.txt"))
    result = without_fault(model.to_proto())
    onnx.checker.check_model(result, full_check=True)
    expected, actual = runner(sound), runner(result)
    for inputs in runs(seed):
        inputs["three"] = np.ones(3, np.float32)
        assert_same(actual(inputs), expected(inputs))


@each_round
def test_scripts(seeds):
    assert len(for_each(check, seeds)) == len(seeds)
