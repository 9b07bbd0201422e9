"""Whatever an edit does not concern survives, in binary and in text."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support import CASES, case, edit, full_check, onnxedit, parse, refusal, sample, save

BACKEND_MODELS = sorted((Path(onnx.__file__).parent / "backend/test/data").rglob("*.onnx"))
# Field 1000, a string, which no message of ONNX has.
UNKNOWN_FIELD = b"\xc2\x3e\x05later"


def on_backend_models(problem_with):
    """The problems that a function finds, by model."""
    assert len(BACKEND_MODELS) == 1914
    with ThreadPoolExecutor(2) as pool:
        problems = zip(BACKEND_MODELS, pool.map(problem_with, BACKEND_MODELS), strict=True)
        return {f"{m.parent.name}/{m.name}": p for m, p in problems if p}


def test_backend_models_save_to_an_equal_message():
    def problem_with(path):
        out = Path(f"{path.parent.parent.name}-{path.parent.name}-{path.name}")
        result = onnxedit("repack", path, "-o", out, status=None)
        if result.returncode:
            return result.stderr
        same = onnx.load(out) == onnx.load(path)
        out.unlink()
        return None if same else "differs"

    assert on_backend_models(problem_with) == {}


def test_check_agrees_with_onnx_on_backend_models():
    def problem_with(path):
        result = onnxedit("check", path, status=None)
        try:
            # The model is sound, but ONNX infers it without the op's default attributes.
            if path.parent.name != "test_mvn":
                full_check(path)
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
            return None if result.returncode == 1 else f"missed: {error}"
        return result.stdout + result.stderr if result.returncode else None

    assert on_backend_models(problem_with) == {}


def sparse_tensor(name):
    values = numpy_helper.from_array(sample(600), name)
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.arange(600) * 2), [2000])


def decorated():
    """A model with something in every corner that tools tend to drop."""
    model = case("extract_local_functions")
    model.ir_version, model.model_version, model.domain = 11, 7, "org.example"
    model.producer_name, model.producer_version = "exporter", "1.2"
    graph = model.graph
    graph.initializer.append(numpy_helper.from_array(sample(5000), "large"))
    graph.sparse_initializer.append(sparse_tensor("sparse"))
    graph.node.append(helper.make_node("Constant", [], ["s"], sparse_value=sparse_tensor("")))
    graph.quantization_annotation.add(tensor_name="r")
    model.configuration.add(name="two", num_devices=2)
    branch = graph.node[0].attribute[0].g
    parts = [model, graph, branch, graph.node[0], graph.input[0], graph.output[0]]
    for part in [*parts, graph.initializer[0], model.functions[0]]:
        part.doc_string = "about this"
        part.metadata_props.add(key="key", value="value")
        part.MergeFromString(UNKNOWN_FIELD)
    graph.node[0].attribute[0].MergeFromString(UNKNOWN_FIELD)
    graph.input[0].type.denotation = "IMAGE"
    graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    return model


def test_repack_keeps_every_corner():
    model = decorated()
    assert edit("repack", model) == model


def test_an_edit_and_its_inverse_keep_every_corner():
    model = decorated()
    changed = edit("set-dims", model, "x=5")
    assert changed != model
    assert edit("set-dims", changed, "x=2") == model


def test_external_and_back_keeps_every_corner():
    model = decorated()
    onnxedit("repack", save(model), "--external", "-o", "external.onnx")
    full_check("external.onnx")
    out = edit("repack", "external.onnx", "--embed")
    out.graph.initializer[0].ClearField("data_location")
    assert out == model


def test_extract_keeps_only_the_sparse_tensors_it_needs():
    model = parse("g (float[2000] x) => (float[2000] y) { a = Add(x, p) y = Add(a, q) }")
    model.graph.sparse_initializer.extend([sparse_tensor("p"), sparse_tensor("q")])
    out = edit("extract", model, "--outputs", "a", check=False)
    assert list(out.graph.sparse_initializer) == [sparse_tensor("p")]


def normalised(message):
    """The message, with one spelling for each payload and for empty strings."""
    if isinstance(message, onnx.TensorProto):
        message.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(message), message.name))
        return message
    for field, value in message.ListFields():
        if value == "":
            message.ClearField(field.name)
        elif field.message_type:
            for child in value if field.is_repeated else [value]:
                normalised(child)
    return message


@pytest.mark.parametrize("path", sorted(CASES.glob("*.onnxtxt")), ids=lambda path: path.stem)
def test_text_in_and_out(path):
    model = normalised(case(path.stem))
    assert normalised(edit("repack", path, check=False)) == model
    onnxedit("repack", "out.onnx", "-o", "out.onnxtxt")
    assert normalised(parse(Path("out.onnxtxt").read_text())) == model


def test_text_keeps_real_names_and_exact_floats():
    model = parse("g (float[N] x) => (float[N] y) { y = LeakyRelu<alpha = 0.1>(x) }")
    graph, node = model.graph, model.graph.node[0]
    graph.input[0].name = node.input[0] = "input:0"
    graph.output[0].name = node.output[0] = '/layer.0/"Add"_output_0'
    graph.input[0].type.tensor_type.shape.dim[0].dim_param = "past + 1"
    node.name, node.attribute[0].f = "/layer.0/Act", 1 / 3
    onnxedit("repack", save(model), "-o", "out.onnxtxt")
    out = parse(Path("out.onnxtxt").read_text()).graph
    assert (out.input, out.output, out.node) == (graph.input, graph.output, graph.node)


@pytest.mark.parametrize("lost", ["sparse", "doc", "metadata", "unknown"])
def test_text_that_would_lose_something_is_refused(lost):
    model = case("dims_stale_value_info")
    node = model.graph.node[0]
    {
        "sparse": lambda: model.graph.sparse_initializer.append(sparse_tensor("s")),
        "doc": lambda: setattr(node, "doc_string", "about this"),
        "metadata": lambda: node.metadata_props.add(key="key", value="value"),
        "unknown": lambda: node.MergeFromString(UNKNOWN_FIELD),
    }[lost]()
    assert "text" in refusal("repack", save(model), "-o", "out.onnxtxt")


def test_print_elides_only_large_tensors():
    model = case("tensor_typed_fields")
    assert parse(onnxedit("print", save(model)).stdout).graph.node == model.graph.node
    model.graph.initializer.append(numpy_helper.from_array(sample(5000), "large"))
    text = onnxedit("print", save(model)).stdout
    assert "..." in text and "1.5" in text and len(text) < 1000
