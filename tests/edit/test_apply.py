"""Scripts of edits."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from support import edit, names, onnxedit, ops, parse, refusal, report, run, save

MODEL = """g (float[1,2] x) => (float[1,2] y)
    <float[2,2] w = {1, 0, 0, 1}, float[2] b = {1, 1}> {
  [product] p = MatMul(x, w)
  [sum] s = Add(p, b)
  [last] y = Relu(s)
}"""
SCRIPT = """# A gain in front.
add-tensor 'gain=[3.0]'

add-node 'scaled = Mul(x, gain)'  # Nothing reads it yet.
rewire x=scaled
rename y=größe \\
    s=shifted
"""


def script(text, encoding="utf-8"):
    Path("edits.txt").write_bytes(text.encode(encoding))
    return "edits.txt"


def test_later_lines_see_earlier_ones():
    model = edit("apply", parse(MODEL), script(SCRIPT))
    assert names(model.graph.output) == ["größe"]
    assert_array_equal(run(model, x=[[1, 2]])[0], [[4, 7]])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_script_from_windows_runs_the_same(encoding, newline):
    expected = edit("apply", parse(MODEL), script(SCRIPT))
    text = SCRIPT.replace("\n", newline)
    assert edit("apply", parse(MODEL), script(text, encoding)) == expected


def test_utf_16_is_refused_with_the_way_out():
    assert "UTF-8" in refusal("apply", save(parse(MODEL)), script(SCRIPT, "utf-16"))


def test_standard_input():
    expected = edit("apply", parse(MODEL), script(SCRIPT))
    onnxedit("apply", "in.onnx", "-", "-o", "piped.onnx", input=SCRIPT.rstrip())
    assert onnx.load("piped.onnx") == expected
    onnxedit("apply", "in.onnx", "-", "--verify", "-o", "piped.onnx", input="rename s=t")
    assert onnx.load("piped.onnx").graph.node[1].output == ["t"]
    assert "line 2" in refusal("apply", "in.onnx", "-", input="\nrename nothing=z\n")


@pytest.mark.parametrize(
    ("word", "value"),
    [
        ("k='a b'", "a b"),
        ('"k=a # b"', "a # b"),
        ("k=a#b", "a#b"),
        (r"k=a\ b", "a b"),
        (r'k="say \"hi\""', 'say "hi"'),
        (r"k='C:\models\new'", r"C:\models\new"),
        (r'k="C:\models"', r"C:\models"),
        ("k=\"it's\"' so'", "it's so"),
        ("k=''", ""),
        ("k=$HOME*", "$HOME*"),
    ],
)
def test_quoting(word, value):
    model = edit("apply", parse(MODEL), script(f"\tset-metadata {word}\n"))
    assert model.metadata_props[0].value == value


def test_an_escaped_backslash_does_not_continue_the_line():
    model = edit("apply", parse(MODEL), script("set-metadata k=a\\\\\nrename y=z\n"))
    assert model.metadata_props[0].value == "a\\"
    assert names(model.graph.output) == ["z"]


def test_a_weight_and_its_bias_change_size_together():
    text = "set-tensor w=[[1,0,1],[0,1,1]]\nset-tensor b=[0,0,1]\n"
    assert_array_equal(run(edit("apply", parse(MODEL), script(text)), x=[[1, 2]])[0], [[1, 2, 4]])


def test_a_script_equals_its_commands():
    lines = [
        "insert-node Mul --after p --const 2",
        "replace-node --op Relu --to Abs",
        "set-dims x=N,2",
        "convert --opset 20",
        "set-type y=float16",
        "add-output s",
        "remove-node --op Mul",
    ]
    stepwise = parse(MODEL)
    for line in lines:
        command, *args = line.split()
        stepwise = edit(command, stepwise, *args)
    model = edit("apply", parse(MODEL), script("\n".join(lines)))
    assert ops(model) == ops(stepwise)
    assert model.graph.output == stepwise.graph.output
    x = np.float32([[1, -5], [2, 3]])
    assert_array_equal(run(model, x=x), run(stepwise, x=x))


@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("renam x=z", "rename"),
        ("rename nothing=z", "nothing"),
        ("rename p=w", '"w"'),
        ("rename 'p=z", "closing"),
        ("rename p=z -o other.onnx", "-o"),
        ("onnxedit rename in.onnx p=z", "onnxedit"),
        ("info", "info"),
        ("apply edits.txt", "apply"),
        ("rewire p=y", "cycle"),
        ("set-tensor b=[1,2,3]", "sum"),
        ("insert-node Cast --after p --attr to=int32", "sum"),
    ],
)
def test_an_error_names_its_line_and_nothing_is_written(line, word):
    text = f"# Edits\nset-metadata a=1 \\\n b=2\n\n{line}\nset-metadata c=3\nset-metadata d=4\n"
    error = refusal("apply", save(parse(MODEL)), script(text), "--in-place")
    assert "edits.txt, line 5:" in error and word in error


def test_the_line_is_found_though_the_node_is_renamed_later():
    text = "set-metadata a=1\nset-tensor b=[1,2,3]\nrename sum=total --kind node\n"
    assert "line 2:" in refusal("apply", save(parse(MODEL)), script(text))


def test_a_fault_that_was_mended_is_not_blamed():
    text = "set-tensor b=[1,2,3]\nset-tensor b=[1,2]\nset-metadata a=1\nset-tensor b=[1,2,3,4]\n"
    assert "line 4:" in refusal("apply", save(parse(MODEL)), script(text))


def test_the_report_covers_every_line():
    text = "rename p=first\nrename s=second\n"
    changes = str(report("apply", save(parse(MODEL)), script(text), "--dry-run"))
    assert "first" in changes and "second" in changes


def test_a_script_of_comments_changes_nothing():
    assert edit("apply", parse(MODEL), script("# Nothing yet.\n")) == parse(MODEL)
