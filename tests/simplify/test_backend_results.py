"""ONNX's backend tests still give their expected outputs after simplify."""

import onnx
import pytest
from shape.models import (
    RUNTIME_ERRORS,
    assert_close,
    backend_tests,
    batches,
    runner,
    side_by_side,
    with_constant_inputs,
)
from support import onnxedit, save


def fault_in(batch):
    _, models, inputs, expected = zip(*batch, strict=True)
    fed = {f"t{i}_{name}": value for i, given in enumerate(inputs) for name, value in given.items()}
    try:
        onnxedit("simplify", save(side_by_side(models)), "-o", "out.onnx")
        result = onnx.load("out.onnx")
        onnx.checker.check_model(result)
        assert_close(runner(result)(fed), sum(expected, []), rtol=1e-3)
    except (*RUNTIME_ERRORS, AssertionError, onnx.checker.ValidationError) as error:
        return str(error)[:300] or repr(error)
    return None


@pytest.mark.parametrize("constant", [False, True], ids=["fed", "constant"])
def test_expected_outputs(constant):
    tests = [
        (name, *(with_constant_inputs(model, inputs) if constant else (model, inputs)), expected)
        for name, model, inputs, expected in backend_tests()
    ]
    ran, faults = 0, {}
    for batch in batches(tests):
        if together := fault_in(batch):
            alone = {test[0]: fault for test in batch if (fault := fault_in([test]))}
            faults |= alone or {f"the batch from {batch[0][0]}": together}
        ran += len(batch)
    assert not faults, "\n".join(f"{name}: {fault}" for name, fault in faults.items())
    assert ran >= 1500
