"""Small models from terse text, and ONNX's backend tests."""

import ast
import functools
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as native
from support import dims, graphs, parse, sample

RUNTIME_ERRORS = (
    native.Fail,
    native.InvalidArgument,
    native.InvalidGraph,
    native.NotImplemented,
    native.RuntimeException,
    RuntimeError,
)
LITERAL = re.compile(r"\$([wv]\([\d, ]*\)|\[+[^\]]*\]+|-?[\d.]+(?:e-?\d+)?|True|False)(?::(\w+))?")
END = 2**63 - 1


def runner(model):
    """A function from a dict of inputs to the model's outputs in ONNX Runtime."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"], enable_fallback=0
    )
    return functools.partial(session.run, None)


def clone(model):
    return onnx.ModelProto.FromString(model.SerializeToString())


def literal(text, dtype, seed):
    if text[0] in "wv":
        array = sample(*map(int, re.findall(r"\d+", text)), seed=seed)
        array = np.abs(array) + 0.5 if text[0] == "v" else array
    else:
        array = np.array(ast.literal_eval(text))
    return np.asarray(array, dtype or (np.float32 if array.dtype.kind == "f" else None))


def untyped(inputs, body, outputs="y", opset=17, functions=""):
    """A model whose outputs have no types.

    In the body, $2, $0.5 and $[1,2] are initializers, $w(2,3) is noise of that shape, and $v(3) is
    positive noise. A suffix such as :float16 sets the type.
    """
    constants = []

    def name_of(match):
        array = literal(*match.groups(), seed=100 + len(constants))
        constants.append(numpy_helper.from_array(array, f"const{len(constants)}"))
        return constants[-1].name

    imports = f'"" : {opset}' + (', "local" : 1' if functions else "")
    model = parse(
        f"<ir_version: 9, opset_import: [{imports}]>\n"
        f"g ({inputs}) => ({outputs}) {{\n{LITERAL.sub(name_of, body).replace(';', ' ')}\n}}\n"
        + (f'<domain: "local", opset_import: ["" : {opset}]>\n{functions}' if functions else "")
    )
    model.graph.initializer.extend(constants)
    return model


def build(inputs, body, outputs="y", opset=17, functions="", sizes=None):
    """The same, with the types and ranks that a run at `sizes` gives."""
    model = untyped(inputs, body, outputs, opset, functions)
    results = runner(model)(feeds(model, sizes or {}))
    for output, result in zip(model.graph.output, results, strict=True):
        kind = helper.np_dtype_to_tensor_dtype(result.dtype)
        output.type.CopyFrom(helper.make_tensor_type_proto(kind, [None] * result.ndim))
    return model


def feeds(model, sizes, seed=0):
    """Noise for each input that has no default. A symbol that `sizes` lacks is 2."""
    defaults = {tensor.name for tensor in model.graph.initializer}
    result = {}
    for index, value in enumerate(model.graph.input):
        if value.name not in defaults:
            shape = [d if isinstance(d, int) else sizes.get(d, 2) for d in dims(value)]
            dtype = helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
            noise = sample(*shape, seed=seed + index) * 2
            noise = (
                noise > 0 if dtype.kind == "b" else np.abs(noise) if dtype.kind == "u" else noise
            )
            result[value.name] = np.asarray(noise).astype(dtype)
    return result


def assert_close(actual, expected, rtol=1e-4, atol=1e-4):
    """Compares tensors, or lists of them, in type, shape and value."""
    if isinstance(expected, list):
        assert len(actual) == len(expected)
        for one, other in zip(actual, expected, strict=True):
            assert_close(one, other, rtol, atol)
    elif expected is None:
        assert actual is None
    else:
        found, wanted = (actual.dtype, actual.shape), (expected.dtype, expected.shape)
        assert found == wanted, f"{found}, not {wanted}"
        if expected.dtype.kind == "f":
            least = 4 * float(np.finfo(expected.dtype).eps)
            np.testing.assert_allclose(actual, expected, max(rtol, least), max(atol, least))
        else:
            np.testing.assert_array_equal(actual, expected)


def read_value(path, value):
    kind = value.type.WhichOneof("value")
    message, convert = {
        "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
        "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
        "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
    }[kind]
    return convert(message.FromString(path.read_bytes()))


@functools.cache
def backend_tests():
    """(name, model, inputs, expected outputs) of the tests that ONNX Runtime passes."""
    tests = []
    for data in sorted((Path(onnx.__file__).parent / "backend/test/data").glob("*/*/*_set_0")):
        model = onnx.load(data.parent / "model.onnx")
        defaults = {tensor.name for tensor in model.graph.initializer}
        fed = [value for value in model.graph.input if value.name not in defaults]
        inputs = {v.name: read_value(data / f"input_{i}.pb", v) for i, v in enumerate(fed)}
        expected = [
            read_value(data / f"output_{i}.pb", v) for i, v in enumerate(model.graph.output)
        ]
        try:
            assert_close(runner(model)(inputs), expected, rtol=1e-3)
        except (*RUNTIME_ERRORS, AssertionError):
            continue
        tests.append((f"{data.parent.parent.name}/{data.parent.name}", model, inputs, expected))
    return tests


def with_constant_inputs(model, inputs):
    """The model with its tensor inputs as initializers, and the inputs that are left."""
    model = clone(model)
    left = dict(inputs)
    for value in list(model.graph.input):
        if value.name in inputs and value.type.HasField("tensor_type"):
            model.graph.initializer.append(
                numpy_helper.from_array(left.pop(value.name), value.name)
            )
            if model.ir_version >= 4:
                model.graph.input.remove(value)
    return model, left


def batches(tests, size=20):
    """Groups tuples whose second item is a model, so that each group can go side by side."""
    groups = defaultdict(list)
    for test in tests:
        groups[test[1].ir_version, str(test[1].opset_import)].append(test)
    return [group[i : i + size] for group in groups.values() for i in range(0, len(group), size)]


def side_by_side(models):
    """One model of several, to save starting the command for each. Names get "t0_", "t1_", ..."""
    whole = clone(models[0])
    whole.ClearField("graph")
    for index, model in enumerate(models):
        part, prefix = clone(model).graph, f"t{index}_"
        for graph in graphs(part):
            for item in [*graph.input, *graph.output, *graph.value_info, *graph.initializer]:
                item.name = prefix + item.name
            for node in graph.node:
                node.name = node.name and prefix + node.name
                for values in (node.input, node.output):
                    values[:] = [name and prefix + name for name in values]
        whole.graph.MergeFrom(part)
    return whole
