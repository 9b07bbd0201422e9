"""The table of op facts agrees with ONNX's registry, and its claims hold in ONNX Runtime."""

import functools
import json
import subprocess
from collections import Counter

import numpy as np
import onnx
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as native
from shape.models import assert_close, backend_tests, clone, runner
from support import BINARY, save

# They need a training runtime or subgraphs of their own, so the cautious answer is the right one.
WITHOUT_ROWS = {"ai.onnx.preview", "ai.onnx.preview.training"}
# The names that ONNX gives these parameters where they are inputs.
INPUT_NAMES = {
    ("Pad", "value"): "constant_value",
    ("TopK", "k"): "K",
    ("ConstantOfShape", "shape"): "input",
}


def describe(*paths):
    text = subprocess.check_output([BINARY.with_name("describe_ops"), *paths], encoding="utf-8")
    return [json.loads(line) for line in text.splitlines()]


@functools.cache
def table():
    return {(row["domain"], row["name"]): row for row in describe()}


def schemas():
    every = onnx.defs.get_all_schemas_with_history()
    return [schema for schema in every if schema.domain not in WITHOUT_ROWS]


def test_every_op_has_a_row_and_every_row_an_op():
    standard = {(schema.domain, schema.name) for schema in schemas()}
    assert standard - set(table()) == set()
    runtime = {(schema.domain, schema.name) for schema in native.get_all_operator_schema()}
    assert set(table()) - standard - runtime == set()


def test_rows_fit_the_schemas():
    for schema in schemas():
        row = table()[schema.domain, schema.name]
        holds_graphs = any(a.type.name == "GRAPH" for a in schema.attributes.values())
        assert row["control"] == holds_graphs, schema.name
        assert not (row["pure"] and "seed" in schema.attributes), schema.name
        assert row["inputs"] <= len(onnx.defs.get_schema(schema.name, schema.domain).inputs)


def test_parameters_are_where_the_schemas_have_them():
    for schema in schemas():
        # Their first versions have other operands, and no runtime has them.
        if (schema.name, schema.since_version) in {("Tile", 1), ("Split", 1)}:
            continue
        inputs = [entry.name for entry in schema.inputs]
        for name, slots in table()[schema.domain, schema.name]["slots_by_opset"].items():
            spelled = INPUT_NAMES.get((schema.name, name), name)
            expected = inputs.index(spelled) if spelled in inputs else -1
            assert slots[schema.since_version - 1] == expected, (schema.name, name)


class OpTest:
    """One of ONNX's op tests."""

    def __init__(self, name, model, inputs, outputs):
        self.name, self.original, self.inputs, self.outputs = name, model, inputs, outputs
        self.node = model.graph.node[0]
        self.row = table()[self.node.domain, self.node.op_type]
        self.values = [n for i, n in enumerate(self.node.input) if n and self.row["is_value"][i]]
        self.run = runner(model)

    def with_settings_fixed(self):
        """The model with all but its values as constants, so that axes and sizes are known."""
        model = clone(self.original)
        for value in list(model.graph.input):
            if value.name not in self.values and model.ir_version >= 4:
                array = self.inputs[value.name]
                model.graph.initializer.append(onnx.numpy_helper.from_array(array, value.name))
                model.graph.input.remove(value)
        return model


@functools.cache
def op_tests():
    return [
        OpTest(name, model, inputs, outputs)
        for name, model, inputs, outputs in backend_tests()
        if len(model.graph.node) == 1
        and not model.graph.initializer
        and all(isinstance(value, np.ndarray) for value in [*inputs.values(), *outputs])
        and table().get((model.graph.node[0].domain, model.graph.node[0].op_type), {}).get("pure")
    ]


def test_ops_treat_each_position_on_a_labelled_axis_alone():
    """Reordering the inputs along a label reorders the outputs, and changes nothing else."""
    tests = op_tests()
    paths = [save(test.with_settings_fixed(), f"{i}.onnx") for i, test in enumerate(tests)]
    checked = Counter()
    for test, axes in zip(tests, describe(*paths), strict=True):
        if test.row["elementwise"] and test.outputs[0].ndim:
            assert -1 not in axes["outputs"][0] or "axis" in str(test.node), test.name
        named = [
            (n, labels) for n, labels in zip(test.node.input, axes["inputs"], strict=True) if n
        ]
        made = [labels for n, labels in zip(test.node.output, axes["outputs"], strict=True) if n]
        for label in {label for _, labels in named for label in labels} - {-1}:

            def reorder(array, labels, label=label):
                for axis in (axis for axis, own in enumerate(labels) if own == label):
                    # Neither a shift nor a reversal, which some ops would commute with.
                    order = np.random.default_rng(1).permutation(array.shape[axis])
                    array = np.take(array, order[::-1] if len(order) == 2 else order, axis)
                return array

            sizes = {test.inputs[n].shape[ls.index(label)] for n, ls in named if label in ls}
            if len(sizes - {1} if axes["broadcasts"] else sizes) > 1:
                # Indices may cover a corner of the data only.
                assert test.node.op_type.startswith(("Gather", "Scatter")), test.name
                continue
            results = test.run(
                {**test.inputs, **{n: reorder(test.inputs[n], ls) for n, ls in named}}
            )
            print(test.name, label)
            for result, before, labels in zip(results, test.outputs, made, strict=True):
                if label in labels:
                    assert_close(result, reorder(before, labels), rtol=2e-3)
                    checked[test.node.op_type] += 1
    assert len(checked) >= 140


def real(test):
    return all(test.inputs[name].dtype.kind in "fiub" for name in test.values)


def elements(test):
    attributes = [attribute.f for attribute in test.node.attribute]
    return np.concatenate([[0, *attributes], *(test.inputs[name].ravel() for name in test.values)])


def moves(test):
    assert np.isin(test.outputs[0], elements(test)).all()


def reshapes(test):
    np.testing.assert_array_equal(test.outputs[0].ravel(), test.inputs[test.values[0]].ravel())


def keeps_range(test):
    low, high = np.nanmin(elements(test)), np.nanmax(elements(test))
    # An empty reduction gives an infinity.
    if test.inputs[test.values[0]].size:
        assert ((test.outputs[0] >= low - 1e-3) & (test.outputs[0] <= high + 1e-3)).all()


def bounded(test):
    floats = [name for name in test.values if test.inputs[name].dtype.kind == "f"]
    larger = {name: np.asarray(test.inputs[name] * 100, test.inputs[name].dtype) for name in floats}
    result = test.run({**test.inputs, **larger})[0]
    assert not (np.abs(result.astype(np.float64)) > 4).any()


def commutative(test):
    swapped = clone(test.original)
    swapped.graph.node[0].input.reverse()
    assert_close(runner(swapped)(test.inputs), test.outputs)


def idempotent(test):
    assert_close(test.run({test.values[0]: test.outputs[0]}), test.outputs)


def involution(test):
    assert_close(test.run({test.values[0]: test.outputs[0]})[0], test.inputs[test.values[0]])


@pytest.mark.parametrize(
    "claim", [moves, reshapes, keeps_range, bounded, commutative, idempotent, involution]
)
def test_claim_holds(claim):
    tests = [test for test in op_tests() if test.row[claim.__name__] and real(test)]
    assert tests
    for test in tests:
        print(test.name)
        claim(test)


def test_inputs_that_give_only_a_shape_are_not_read():
    checked = 0
    for test in op_tests():
        for slot, name in enumerate(test.node.input):
            if name and test.row["is_shape_only"][slot]:
                assert_close(
                    test.run({**test.inputs, name: np.ones_like(test.inputs[name])}),
                    test.outputs,
                    1e-3,
                )
                checked += 1
    assert checked >= 20
