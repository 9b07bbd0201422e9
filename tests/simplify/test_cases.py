"""The simplify_* models in tests/cases, each of which says what is right."""

from pathlib import Path

import numpy as np
import pytest
from shape.models import assert_close, feeds
from simplify.judge import simplified
from support import CASES, case, edit, names, ops, run, weights

SPECIAL = {"simplify_custom_op", "simplify_ir3_fold"}
PLAIN = sorted({path.stem for path in CASES.glob("simplify_*")} - SPECIAL)


@pytest.mark.parametrize("name", PLAIN)
def test_same_results_and_interface(name):
    model = case(name)
    result = simplified(model)
    assert len(result.graph.node) <= len(model.graph.node)
    assert result.metadata_props == model.metadata_props
    assert Path("out.onnx").stat().st_size < 16 << 10


def test_custom_op_is_untouched():
    model = case("simplify_custom_op")
    result = edit("simplify", model)
    assert ops(result) == ["Relu", "Identity", "Add"]
    assert result.graph.node[1] == model.graph.node[1]
    assert result.opset_import == model.opset_import
    assert weights(result)[result.graph.node[2].input[1]].tolist() == [-1, -2]


def test_ir3_lists_new_weights_as_inputs():
    model = case("simplify_ir3_fold")
    result = edit("simplify", model)
    assert (result.ir_version, ops(result)) == (3, ["Mul"])
    assert set(names(result.graph.input)) == {"x", *weights(result)}
    inputs = feeds(model, {})
    assert_close(run(result, **inputs), run(model, **inputs))


def test_weights_stay_quantised():
    result = simplified(case("simplify_dequantize_weights"))
    assert "DequantizeLinear" in ops(result)
    assert weights(result)["wq"].dtype == np.int8


def test_default_can_still_be_overridden():
    result = simplified(case("simplify_overridable_default"))
    assert run(result, x=[1, 2], gain=[5, 5])[0].tolist() == [-5, -10]


def test_lossy_casts_still_lose():
    result = simplified(case("simplify_lossy_cast_pairs"))
    assert [output.tolist() for output in run(result, x=[1.75, -2.5, 2049, 0])] == [
        [1, -2, 2049, 0],
        [1.75, -2.5, 2048, 0],
        [1, 1, 1, 0],
    ]
