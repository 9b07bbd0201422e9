"""Helpers for tests that drive the command and judge it by Python's onnx and onnxruntime."""

import hashlib
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

ROOT = Path(__file__).resolve().parent.parent
BINARY = Path(os.environ.get("ONNXEDIT") or ROOT / "build" / "bin" / "onnxedit").resolve()
CASES = ROOT / "tests" / "cases"


def onnxedit(*args, status=0, **options):
    """Runs the command and checks its exit status, unless `status` is None."""
    result = subprocess.run(
        [BINARY, *map(str, args)], capture_output=True, encoding="utf-8", timeout=300, **options
    )
    assert status in (None, result.returncode), (
        f"onnxedit {' '.join(map(str, args))}: exit {result.returncode}, not {status}\n"
        f"{result.stdout[:2000]}{result.stderr[:2000]}"
    )
    return result


def report(*args, **options):
    """The command's --json report."""
    return json.loads(onnxedit(*args, "--json", **options).stdout)


def refusal(*args, **options):
    """The error of a command that must exit 2 and leave the current folder as it was."""
    before = snapshot()
    result = onnxedit(*args, status=2, **options)
    assert snapshot() == before
    assert result.stderr.strip()
    return result.stderr


def edit(command, model, *args, check=True):
    """Edits a ModelProto or a file into out.onnx, which must pass ONNX's full check."""
    source = save(model) if isinstance(model, onnx.ModelProto) else model
    onnxedit(command, source, *args, "-o", "out.onnx")
    if check:
        full_check("out.onnx")
    return onnx.load("out.onnx")


def parse(text, opset=17, ir_version=8):
    """A model from ONNX text, whose header may be left out."""
    if text.lstrip()[0] not in "<#":
        text = f'<ir_version: {ir_version}, opset_import: ["" : {opset}]>\n{text}'
    return onnx.parser.parse_model(text)


def case(name):
    """A model from tests/cases."""
    return parse((CASES / f"{name}.onnxtxt").read_text())


def save(model, path="in.onnx", data=None):
    """Writes a model, with its large tensors in the file `data` beside it if that is given."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if data is None:
        path.write_bytes(model.SerializeToString())
    else:
        copy = onnx.ModelProto.FromString(model.SerializeToString())
        # onnx refuses a location that names a file in the current folder, so it is set afterwards.
        onnx.external_data_helper.convert_model_to_external_data(
            copy, location=f"{path.name}.unsaved", convert_attribute=True
        )
        for tensor in onnx.external_data_helper._get_all_tensors(copy):
            for entry in tensor.external_data:
                if entry.key == "location":
                    entry.value = data
        onnx.save(copy, path)
    return path


def full_check(model):
    """ONNX's full check of a ModelProto or a file."""
    onnx.checker.check_model(model, full_check=True)


def run(model, **inputs):
    """The outputs of a ModelProto or a file in ONNX Runtime. Lists are fed as float32."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    feeds = {
        name: np.asarray(value, np.float32 if isinstance(value, list) else None)
        for name, value in inputs.items()
    }
    return session.run(None, feeds)


def sample(*shape, seed=0):
    """Repeatable float32 noise."""
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def graphs(graph):
    """A graph and all graphs inside it."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs(attribute.g)


def dims(value):
    """A ValueInfoProto's dims as numbers, symbols or None."""
    return [
        getattr(dim, kind) if (kind := dim.WhichOneof("value")) else None
        for dim in value.type.tensor_type.shape.dim
    ]


def shapes(model):
    """The declared dims of the values in all scopes, by name."""
    return {
        value.name: dims(value)
        for graph in graphs(model.graph)
        for value in [*graph.value_info, *graph.input, *graph.output]
        if value.type.tensor_type.HasField("shape")
    }


def weights(model):
    """The main graph's initializers as arrays, by name."""
    return {t.name: onnx.numpy_helper.to_array(t) for t in model.graph.initializer}


def names(items):
    return [item.name for item in items]


def ops(model):
    return [node.op_type for node in model.graph.node]


def snapshot(folder="."):
    """Everything under a folder: a digest for a file, the target for a link, None for a folder."""

    def state(path):
        if path.is_symlink():
            return os.readlink(path)
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha1").hexdigest()

    return {str(path.relative_to(folder)): state(path) for path in Path(folder).rglob("*")}
