import os
import subprocess

import pytest
from support import BINARY, onnxedit, parse, save


def complete_in_bash(line):
    script = """eval "$(onnxedit completion bash)"
        COMP_LINE=$1 COMP_POINT=${#1}; _onnxedit; printf '%s\\n' "${COMPREPLY[@]}" """
    environment = os.environ | {"PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
    return subprocess.check_output(
        ["bash", "-c", script, "bash", line], env=environment, text=True
    ).split()


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ("onnxedit set-t", ["set-tensor", "set-type"]),
        ("onnxedit info ", []),
        ("onnxedit set-clip in.onnx --where", ["--where-max", "--where-min"]),
        ("onnxedit set-dims in.onnx ", ["input:0="]),
        ("onnxedit set-dims in.onnx -o ", []),
        ("onnxedit extract in.onnx --outputs y onnx::", ["Relu_1"]),
        ("onnxedit extract in.onnx --outputs input:0,y", ["0,y"]),
        ("onnxedit simplify in.onnx --symbol ", ["n="]),
        ("onnxedit nodes in.onnx --op ", ["Abs", "Neg", "Relu"]),
        ("onnxedit add-output in.onnx ", ["input:0", "onnx::Relu_1", "y"]),
        ("onnxedit simplify in.onnx --skip dead", ["dead-code"]),
        ("onnxedit set-dims missing.onnx ", []),
    ],
)
def test_bash_completes(line, wanted):
    save(
        parse("""g (float[n] "input:0") => (float[1] y) {
        "onnx::Relu_1" = Relu("input:0")  "$(touch a)" = Neg("onnx::Relu_1")
        y = Abs("$(touch a)") }""")
    )
    assert complete_in_bash(line) == wanted


def test_an_unknown_shell_is_refused():
    assert "bash" in onnxedit("completion", "csh", status=2).stderr
