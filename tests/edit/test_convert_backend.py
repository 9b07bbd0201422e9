"""`convert` over ONNX's backend tests: what it accepts must still compute the same."""

import functools
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as runtime
from support import full_check, graphs, onnxedit, run

DATA = Path(onnx.__file__).parent / "backend/test/data"
RUNTIME_ERRORS = (
    runtime.Fail,
    runtime.InvalidArgument,
    runtime.InvalidGraph,
    runtime.NotImplemented,
    runtime.RuntimeException,
    RuntimeError,
)
CHECK_ERRORS = (onnx.checker.ValidationError, onnx.shape_inference.InferenceError)
# Random ones, and the long function bodies that repeat what the plain models cover.
LEFT_OUT = re.compile("bernoulli|training_dropout|_expanded")


class Sample:
    """A backend model with its first set of inputs, and the runtime's results for them."""

    def __init__(self, path):
        self.path, self.name, self.model = path, path.parent.name, onnx.load(path)
        weights = {tensor.name for tensor in self.model.graph.initializer}
        inputs = [value.name for value in self.model.graph.input if value.name not in weights]
        folder = path.parent / "test_data_set_0"
        self.inputs = {
            name: numpy_helper.to_array(onnx.load_tensor(folder / f"input_{i}.pb"))
            for i, name in enumerate(inputs)
        }
        self.outputs = run(self.model, **self.inputs)
        self.opset = max(
            (entry.version for entry in self.model.opset_import if not entry.domain), default=0
        )
        self.ops = {node.op_type for graph in graphs(self.model.graph) for node in graph.node}


def has_plain_interface(model):
    values = [*model.graph.input, *model.graph.output]
    return all(0 < value.type.tensor_type.elem_type <= TensorProto.UINT64 for value in values)


@functools.cache
def samples():
    """The valid, repeatable models that the runtime can run."""
    found = []
    for path in sorted(DATA.glob("*/*/model.onnx")):
        if LEFT_OUT.search(path.parent.name) or not has_plain_interface(onnx.load(path)):
            continue
        try:
            full_check(path)
            found.append(Sample(path))
        except (*RUNTIME_ERRORS, *CHECK_ERRORS):
            continue
    assert len(found) > 800
    return found


def difference(expected, actual, tolerance):
    for old, new in zip(expected, actual, strict=True):
        if old.shape != new.shape:
            return f"shape {old.shape} became {new.shape}"
        if old.dtype.kind != "f":
            if not np.array_equal(old, new):
                return "differs"
            continue
        scale = np.abs(old[np.isfinite(old)]).max(initial=1).astype(float)
        if not np.allclose(new, old, rtol=0, atol=tolerance * scale, equal_nan=True):
            return "differs"
    return None


def judge(sample, inputs, tolerance):
    """What is wrong with out.onnx, if anything."""
    try:
        full_check("out.onnx")
        return difference(sample.outputs, run("out.onnx", **inputs), tolerance)
    except (*RUNTIME_ERRORS, *CHECK_ERRORS) as error:
        return str(error)[:300]


# Rounding their inputs changes the first two outright. The runtime's float16 Attention is faulty.
VALID_ONLY = re.compile("softmax_large_number|iou_threshold_boundary|attention")


@pytest.mark.parametrize("convert_io", [False, True])
def test_float16_is_valid_and_close(convert_io):
    problems, converted = {}, 0
    for sample in samples()[convert_io::2]:
        if sample.opset < 6 or all(x.dtype != np.float32 for x in sample.inputs.values()):
            continue
        flags = ["--convert-io"] * convert_io
        onnxedit("convert", sample.path, "--float16", *flags, "-o", "out.onnx")
        converted += 1
        if VALID_ONLY.search(sample.name):
            full_check("out.onnx")
            continue
        # Inputs that hold scales or indices stay float32.
        halves = {
            value.name
            for value in onnx.load("out.onnx").graph.input
            if convert_io and value.type.tensor_type.elem_type == TensorProto.FLOAT16
        }
        with np.errstate(over="ignore"):
            inputs = {
                name: value.astype("f2") if name in halves else value
                for name, value in sample.inputs.items()
            }
        if problem := judge(sample, inputs, 2e-2):
            problems[sample.name] = problem
    assert not problems, "\n".join(f"{name}: {text}" for name, text in problems.items())
    assert converted > 250
