"""Writes each fuzzer's first inputs to FOLDER/NAME/, from the tests' models and the docs."""

import io
import re
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

ROOT = Path(__file__).resolve().parents[2]


def models():
    for path in sorted(ROOT.glob("tests/cases/*.onnxtxt")):
        yield onnx.parser.parse_model(path.read_text()).SerializeToString()


def field(number, payload):
    """A delimited field, whose length is spelled as that of raw_data."""
    return bytes([number << 3 | 2]) + onnx.TensorProto(raw_data=payload).SerializeToString()[1:]


def wires():
    """Payloads large enough to be left in the file, in fields that repeat or are unknown."""
    unknown = b"\xf8\x07\x01\xfb\x07\x08\x01\xfc\x07"
    tensors = [
        numpy_helper.from_array(np.arange(260, dtype=np.float32), "w"),
        *(helper.make_tensor("w", kind, [600], range(128, 728)) for kind in (1, 6, 7, 11, 13)),
    ]
    for tensor in (it.SerializeToString() for it in tensors):
        attribute = field(1, b"value") + field(5, tensor)
        for graph in (
            field(5, tensor),
            field(5, unknown + tensor + b"\x70\x00"),
            field(5, tensor + tensor),
            field(1, field(5, attribute)),
            field(1, field(5, attribute + attribute)),
            field(1, field(5, field(6, field(5, tensor)) * 2)),
            field(15, field(1, tensor)),
        ):
            yield b"\x08\x08" + field(7, graph) + unknown
            yield field(7, graph) + b"\x08\x08" + field(7, field(2, b"again"))
    yield from list(models())[::10]


def arrays():
    for dtype in ("<f4", ">i2", "?", "<c8", "<f2", "<U3", "S2", ">u8"):
        for array in (np.ones((), dtype), np.ones((2, 3), dtype).T, np.ones((0, 2), dtype)):
            for version in ((1, 0), (3, 0)):
                file = io.BytesIO()
                np.lib.format.write_array(file, array, version)
                yield file.getvalue()


def scripts():
    text = "".join(page.read_text() for page in sorted(ROOT.glob("docs/*.md")))
    text += (ROOT / "tests/python/test_model.py").read_text().replace("\\n", "\n")
    lines = re.findall(r"^onnxedit (\S+) model\.onnx(.*?)(?: -o .*)?$", text, re.M)
    yield from ("".join(line).encode() for line in lines)
    yield from (it.encode() for it in re.findall(r'\(\s*"([a-z-]+ [^"]*)",\s+lambda', text))


def literals():
    yield from (word.partition(b"=")[2] for line in scripts() for word in line.split())
    yield from (b"[[1, 2], [3, 4e-3]]", b"-inf", b"1+2j", b'["a", "\\x00"]', b"true", b"1x3x224")
    yield from (b"float32[1,N,?]", b"floor((h + 1)/2)*3 - min(a, b)")


if __name__ == "__main__":
    makers = {"wire": wires, "npy": arrays, "literal": literals, "script": scripts, "model": models}
    for name, make in makers.items():
        folder = Path(sys.argv[1], name)
        folder.mkdir(parents=True, exist_ok=True)
        for index, seed in enumerate(make()):
            (folder / f"seed{index}").write_bytes(seed)
