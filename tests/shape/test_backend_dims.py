"""On ONNX's backend tests, each inferred dim is the size that ONNX Runtime produces."""

from collections import Counter

import numpy as np
from shape.models import RUNTIME_ERRORS, backend_tests, batches, side_by_side, with_constant_inputs
from shape.oracle import Oracle, inferred_shapes


def oracles(tests):
    for batch in batches(tests):
        together = inferred_shapes(side_by_side([model for _, model, _ in batch]))
        for index, (name, model, runs) in enumerate(batch):
            made = [output for node in model.graph.node for output in node.output if output]
            yield (
                name,
                Oracle(model, {value: together[f"t{index}_{value}"] for value in made}),
                runs,
            )


def check_all(variant):
    """`variant` gives a model and several sets of inputs for it; it must run on the first."""
    totals, faults = Counter(), {}
    tests = [(name, *variant(model, inputs)) for name, model, inputs, _ in backend_tests()]
    for name, oracle, runs in oracles(tests):
        for index, inputs in enumerate(runs):
            try:
                counts, wrong = oracle.check(inputs)
            except RUNTIME_ERRORS:
                continue
            totals += counts + Counter({f"run {index}": 1})
            if wrong:
                faults[name] = wrong[0]
    print(totals)
    assert not faults, "\n".join(f"{name}: {fault}" for name, fault in faults.items())
    return totals


def test_as_they_are():
    totals = check_all(lambda model, inputs: (model, [inputs]))
    assert totals["run 0"] >= 1500
    assert totals["known"] > totals["unknown"]


def test_with_constant_inputs():
    def variant(model, inputs):
        model, left = with_constant_inputs(model, inputs)
        return model, [left]

    totals = check_all(variant)
    assert totals["run 0"] >= 1500
    assert totals["known"] > 10 * totals["unknown"]


def test_with_symbolic_inputs():
    def variant(model, inputs):
        # Small integer inputs are axes, sizes and the like, which an export holds as constants.
        labelled = any(node.op_type.endswith("Loss") for node in model.graph.node)
        settings = {
            name: value
            for name, value in ([] if labelled else list(inputs.items())[1:])
            if isinstance(value, np.ndarray) and value.ndim <= 1 and value.dtype == np.int64
        }
        model, _ = with_constant_inputs(model, settings)
        inputs = {name: value for name, value in inputs.items() if name not in settings}
        tensors = [v for v in model.graph.input if isinstance(inputs.get(v.name), np.ndarray)]
        # Equal sizes share a symbol and grow together, so that most models still run.
        for value in tensors:
            for dim in value.type.tensor_type.shape.dim:
                if dim.dim_value > 1:
                    dim.dim_param = f"d{dim.dim_value}"

        def grown(array):
            for axis, size in enumerate(array.shape):
                if size > 1:
                    array = np.take(array, range(2 * size), axis, mode="wrap")
            return array

        larger = {v.name: grown(inputs[v.name]) for v in tensors if v.type.HasField("tensor_type")}
        return model, [inputs, inputs | larger]

    totals = check_all(variant)
    assert totals["run 0"] >= 1500
    assert totals["run 1"] >= 1300
    assert totals["known"] > totals["unknown"]
