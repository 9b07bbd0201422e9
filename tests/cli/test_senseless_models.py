"""Models that parse but make no sense get a message from every command, never a crash or a hang."""

import re
import resource
import subprocess
from pathlib import Path

import pytest
from support import BINARY, onnxedit, parse, save

HEADER = '<ir_version: 8, opset_import: ["" : 17, "f" : 1]>'
FUNCTION = '<domain: "f", opset_import: ["" : 17, "f" : 1]>'


def graph(body, inputs="float[1,4] x", functions=""):
    return parse(f"""{HEADER} g ({inputs}) => (float[?,?] y) <float[4] w = {{1, 2, 3, 4}}>
        {{ {body} }} {functions}""")


def changed(change, body="t = Add(x, w)  y = Clip(t)"):
    model = graph(body)
    change(model)
    return model


def with_dims(*dims):
    return changed(
        lambda m: (m.graph.initializer[0].dims.clear(), m.graph.initializer[0].dims.extend(dims))
    )


def doubling_functions(depth):
    bodies = (
        f"{FUNCTION} F{i} (a) => (b) {{ c = f.F{i + 1}(a)  b = f.F{i + 1}(c) }}"
        for i in range(depth)
    )
    return graph(
        "t = f.F0(x)  y = Neg(t)",
        functions=" ".join(bodies) + f"{FUNCTION} F{depth} (a) => (b) {{ b = Neg(a) }}",
    )


IMAGE = "float[1,1,4,4] x, float[1,1,2,2] k"
MODELS = {
    "cycle": lambda: graph("t = Add(x, y)  y = Clip(t)"),
    "own input": lambda: graph("t = Identity(t)  y = Reshape(y, t)"),
    "cycle through a body": lambda: graph(
        "y = If(c) <then_branch = a () => (float[1,4] p) { p = Neg(y) },"
        "else_branch = b () => (float[1,4] q) { q = Neg(t) }>  t = Neg(y)",
        "float[1,4] x, bool c",
    ),
    "duplicate values": lambda: graph(
        "t = Neg(x)  t = Clip(t)  y, y = Split(t)  w = Neg(x)  x = Neg(w)"
    ),
    "duplicate inputs": lambda: graph("t = Neg(x)  y = Neg(t)", "float[1,4] x, int64[2] x"),
    "dangling": lambda: graph("t = MatMul(x, nothing)  y = Reshape(t, nowhere)"),
    "undefined output": lambda: graph("t = Neg(x)"),
    "no inputs or outputs": lambda: changed(
        lambda m: [(n.input.clear(), n.output.clear()) for n in m.graph.node]
    ),
    "empty names": lambda: changed(
        lambda m: [
            setattr(it, "name", "")
            for it in (*m.graph.input, *m.graph.output, *m.graph.initializer)
        ]
    ),
    "empty graph": lambda: changed(lambda m: m.graph.Clear()),
    "negative input dims": lambda: graph("t = Flatten(x)  y = Add(t, w)", "float[-3,-4] x"),
    "overflowing input dims": lambda: graph(
        "t = Concat<axis=0>(x, x)  y = Flatten<axis=0>(t)", f"float[{2**62},{2**62}] x"
    ),
    "negative tensor dims": lambda: with_dims(-2, -2),
    "overflowing tensor dims": lambda: with_dims(2**32, 2**32),
    "huge tensor dims": lambda: with_dims(2**40),
    "huge rank": lambda: with_dims(*[1] * 200_000, 4),
    "huge computed rank": lambda: graph(
        "s = Constant<value_ints=[1000000000]>() "
        "o = ConstantOfShape<value=int64[1] {1}>(s)  t = Reshape(x, o)  y = Neg(t)"
    ),
    "huge constant": lambda: graph(
        "s = Constant<value_ints=[1000000,1000000]>()  t = ConstantOfShape(s)  y = ReduceSum(t)"
    ),
    "unknown type": lambda: changed(lambda m: setattr(m.graph.initializer[0], "data_type", 99)),
    "no types": lambda: changed(
        lambda m: [it.ClearField("type") for it in (*m.graph.input, *m.graph.output)]
    ),
    "no opset": lambda: changed(lambda m: m.opset_import.clear()),
    "negative opset": lambda: changed(lambda m: setattr(m.opset_import[0], "version", -1)),
    "huge opset": lambda: changed(lambda m: setattr(m.opset_import[0], "version", 2**62)),
    "missing attributes": lambda: graph(
        "a = Cast(x)  b = Concat(a)  c = Constant()  d = MaxPool(b) "
        "t = If(c)  e = Loop(d)  y = Scan(t)"
    ),
    "mistyped attributes": lambda: graph(
        't = Transpose<perm="a">(x)  c = Constant<value=1>() '
        "y = If<then_branch=1, else_branch=[2]>(t)"
    ),
    "zero strides": lambda: graph(
        "t = Conv<strides=[0,0]>(x, k)  y = MaxPool<kernel_shape=[0,0], strides=[0,0]>(x)", IMAGE
    ),
    "zero groups": lambda: graph(
        "t = Conv<group=0>(x, k)  y = ConvTranspose<group=0>(x, k)", IMAGE
    ),
    "countless outputs": lambda: parse(
        "g (float[8] x) => (float[4] y) { t, y = Split<num_outputs = 2147483648>(x) }", opset=18
    ),
    "wild axes": lambda: graph(
        "t = Transpose<perm=[5,-9]>(x)  y = Gather<axis=9223372036854775807>(t, x)"
    ),
    "recursive function": lambda: graph(
        "t = f.A(x)  y = Neg(t)", functions=f"{FUNCTION} A (a) => (b) {{ b = f.A(a) }}"
    ),
    "mutual functions": lambda: graph(
        "t = f.A(x)  y = Neg(t)",
        functions=f"{FUNCTION} A (a) => (b) {{ c = f.B(a)  b = f.B(c) }}"
        f"{FUNCTION} B (a) => (b) {{ c = f.A(a)  b = f.A(c) }}",
    ),
    "mismatched call": lambda: graph(
        "t, y = f.A(x, x, x)", functions=f"{FUNCTION} A (a) => (b) {{ c = Neg(z) }}"
    ),
    "doubling functions": lambda: doubling_functions(60),
    "deep functions": lambda: graph(
        "t = f.F0(x)  y = Neg(t)",
        functions=" ".join(
            f"{FUNCTION} F{i} (a) => (b) {{ b = f.F{i + 1}(a) }}" for i in range(20_000)
        ),
    ),
}

COMMANDS = """
info; tensors --stats; get-tensor w; nodes; print; check; diff in.onnx; run
compare in.onnx --layers; view -o out.svg --expand; set-dims --batch 2; set-dims x=N,4
set-tensor w=1 --fill; set-clip --max 1 --all; extract --outputs t; extract --inputs t
extract --op *; add-output *; remove-output y; repack --external; repack -o out.onnxtxt
infer-shapes; simplify --verify; rename t=u; set-attr axis=0 --nodes t; set-type x=float16
set-metadata a=b; remove-node --nodes t; remove-node --nodes t --downstream
insert-node Add --after t --const 1; replace-node --nodes t --to Abs; add-node z=Neg(t)
add-input z=int8[1]; remove-input x; add-tensor z=1; set-input 0=w --nodes y; rewire t=x
merge in.onnx; convert --opset 21; convert --opset 11; convert --float16 --convert-io
convert --inline-functions; convert --ir-version 4; quantize; apply edits.txt
"""
LINES = [line.split() for line in re.split("[;\n]", COMMANDS.strip())]


def capped(*words):
    """Runs the command in 4 GiB of address space and 4 s of processor time."""

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (4, 4))

    return subprocess.run(
        [BINARY, *words], capture_output=True, text=True, preexec_fn=cap, timeout=300
    )


def test_all_commands_are_tried():
    assert {line[0] for line in LINES} == set(
        re.findall(r"^  ([a-z-]+)  ", onnxedit("--help").stdout, re.M)
    )


@pytest.mark.parametrize("name", MODELS)
def test_every_command_gives_a_message(name):
    save(MODELS[name]())
    Path("edits.txt").write_text("rename x=z\nsimplify")
    failures = {}
    for command, *words in LINES:
        result = capped(command, "in.onnx", *words)
        if (
            result.returncode not in (0, 1, 2)
            or (result.returncode != 0 and not result.stdout + result.stderr)
            or re.search("out of memory|crashed", result.stderr)
        ):
            failures[" ".join([command, *words])] = (result.returncode, result.stderr[:200])
    assert failures == {}


def field(number, size):
    """The tag and length of a delimited field."""
    length = bytearray()
    while size >= 128:
        length.append(size & 127 | 128)
        size >>= 7
    return bytes([number << 3 | 2, *length, size])


def nested(numbers, content):
    for number in reversed(numbers):
        content = field(number, len(content)) + content
    return content


def sparse_doc_strings(file):
    file.write(b"\x08\x08" + nested([7, 2], b"g"))
    for _ in range(3000):
        file.write(field(6, 1 << 20))
        file.seek(1 << 20, 1)
    file.truncate()


PAST_LIMITS = {
    "2 GiB": sparse_doc_strings,
    "5 million": lambda file: file.write(b"\x08\x08" + nested([7], b"\x0a\x00" * 60_000_000)),
    "50 million": lambda file: file.write(
        b"\x08\x08" + nested([7, 11, 2, 1, 2], b"\x0a\x00" * 60_000_000)
    ),
    "nest": lambda file: file.write(b"\x08\x08" + nested([7, *[1, 5, 6] * 3000], b"")),
}


@pytest.mark.parametrize("limit", PAST_LIMITS)
def test_past_a_limit_the_refusal_is_cheap(limit):
    with open("in.onnx", "wb") as file:
        PAST_LIMITS[limit](file)
    for command in ("info", "simplify"):
        result = onnxedit(
            command,
            "in.onnx",
            status=2,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (400 << 20,) * 2),
        )
        assert limit in result.stderr


def test_a_model_is_not_read_as_a_script():
    with open("huge.onnx", "wb") as file:
        file.truncate(8 << 30)
    save(graph("y = Neg(x)"))
    assert "256" in capped("apply", "in.onnx", "huge.onnx").stderr
