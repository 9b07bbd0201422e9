"""Every standard op, with attributes and inputs that make no sense, gets a message and no crash."""

import contextlib
import os
import random
import re
import resource
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import onnxedit

FOLDER = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
MODELS = sorted(it for it in FOLDER.glob("*/model.onnx") if not re.search("_expanded", str(it)))
WILD = [0, -1, 1, 2, 7, -9, 2**31, 2**62, 2**63 - 1, -(2**63)]
ROUNDS = int(os.environ.get("ONNXEDIT_ROUNDS", "2"))


def damage(model, chance):
    graph, node = model.graph, chance.choice(model.graph.node)
    attribute = chance.choice(node.attribute) if node.attribute else onnx.AttributeProto()
    value = chance.choice(graph.input) if graph.input else onnx.ValueInfoProto()
    dims, numbers = value.type.tensor_type.shape.dim, chance.choices(WILD, k=chance.randrange(6))
    match chance.randrange(10):
        case 0 if node.attribute:
            node.attribute.remove(attribute)
        case 1:
            schema = onnx.defs.get_schema(node.op_type, domain=node.domain)
            for name, kind in chance.sample(
                sorted(schema.attributes.items()), min(len(schema.attributes), 1)
            ):
                kept = [it for it in node.attribute if it.name != name]
                node.ClearField("attribute")
                node.attribute.extend(kept)
                added = node.attribute.add(name=name, type=int(kind.type))
                if added.type == added.INT:
                    added.i = chance.choice(WILD)
                if added.type == added.INTS:
                    added.ints.extend(numbers)
        case 2:
            del dims[chance.randrange(len(dims) + 1) :]
        case 3:
            dims.add(dim_value=chance.choice(WILD))
        case 4 if dims:
            chance.choice(dims).dim_value = chance.choice(WILD)
        case 5:
            value.ClearField(
                "type"
            ) if chance.random() < 0.5 else value.type.tensor_type.ClearField("shape")
        case 6:
            del (node.input if chance.random() < 0.5 else node.output)[-1:]
        case 7 if node.input:
            node.input[chance.randrange(len(node.input))] = chance.choice(["", value.name])
        case 8 if graph.input and value.type.tensor_type.elem_type in (1, 6, 7):
            dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
            array = np.int64(numbers[0] if numbers and not dims else numbers).astype(dtype)
            graph.initializer.append(numpy_helper.from_array(array, value.name))
            graph.input.remove(value)
        case 9:
            model.opset_import[0].version = chance.randrange(1, 26)


def use(proto):
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    original = onnxedit.from_proto(proto)
    original.check()
    original.to_svg()
    for edit in (
        # Folding would try ONNX Runtime.
        lambda m: m.simplify(skip="fold-constants"),
        lambda m: m.set_dims(batch=3),
        lambda m: m.convert(opset=max(m.opset - 6, 7)),
        lambda m: m.convert(opset=24, float16=True),
        lambda m: m.quantize(),
    ):
        with contextlib.suppress(onnxedit.Error):
            edit(original.copy())


def survives(proto):
    if (child := os.fork()) == 0:
        status = 1
        try:
            use(proto)
            status = 0
        finally:
            os._exit(status)
    return os.waitpid(child, 0)[1] == 0


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("part", range(8))
def test_damaged_ops(part):
    assert len(MODELS) > 1000
    onnxedit.from_proto(onnx.load(MODELS[0])).check()
    fatal = []
    for path in MODELS[part::8]:
        for round in range(ROUNDS):
            chance, proto = random.Random(f"{path.parent.name} {round}"), onnx.load(path)
            for _ in range(chance.randrange(1, 4)):
                damage(proto, chance)
            if not survives(proto):
                fatal.append((path.parent.name, round))
    assert fatal == []
