"""For each rule, a graph that it shortens, and that graph in the settings that could mislead it."""

import re

import pytest
from shape.models import END, build
from simplify.judge import all_ops, simplified
from support import onnxedit

ROWS = "float[n,4] x"
CUBE = "float[n,3,4] x"
OPEN = "float[n,m,4] x"
IMAGE = "float[n,2,5,5] x"
NORM = "$w(3), $w(3), $w(3), $v(3)"

# The input, the nodes, the ops that are left, and the oldest opset in which the nodes are valid.
HITS = {
    "constant-nodes": (ROWS, "a = Constant<value = float {3}>(); y = Mul(x, a)", "Mul", 7),
    "known-values": (
        ROWS,
        "a = Shape(x); b = Gather(a, $1); c = Cast<to = 1>(b); y = Mul(x, c)",
        "Mul",
        7,
    ),
    "no-ops": (ROWS, "a = Dropout(x); b = Mul(a, $1.0); c = Identity(b); y = Sin(c)", "Sin", 7),
    "constant-if": (
        ROWS,
        "a = Sin(x); y = If($True) <then_branch = t () => (p) { p = Cos(a) },"
        " else_branch = e () => (q) { q = Neg(a) }>",
        "Sin Cos",
        11,
    ),
    "sequence-at": (
        ROWS,
        "S = SplitToSequence<axis = 1>(x, $[1,3]); a = SequenceAt(S, $-1); y = Sin(a)",
        "Split Sin",
        11,
    ),
    "cast-chains": (ROWS, "a = Cast<to = 11>(x); y = Cast<to = 6>(a)", "Cast", 7),
    "repeated-ops": (ROWS, "a = Neg(x); b = Neg(a); c = Relu(b); y = Relu(c)", "Relu", 7),
    "transpose-chains": (
        CUBE,
        "a = Transpose<perm = [1,0,2]>(x); y = Transpose<perm = [0,2,1]>(a)",
        "Transpose",
        7,
    ),
    "slice-chains": (
        OPEN,
        f"a = Slice(x, $[1], $[{END}], $[1]); y = Slice(a, $[1,0], $[3,-1], $[1,2])",
        "Slice",
        10,
    ),
    "concat-chains": (ROWS, "a = Concat<axis = 1>(x, x); y = Concat<axis = 1>(a, x)", "Concat", 7),
    "keep-axis": (OPEN, "a = Gather<axis = 2>(x, $-1); y = Unsqueeze(a, $[2])", "Gather", 13),
    "squeeze-chains": (OPEN, "a = Unsqueeze(x, $[0]); y = Unsqueeze(a, $[-2])", "Unsqueeze", 13),
    "reshape-chains": (CUBE, "a = Flatten(x); y = Reshape(a, $[-1,2,6])", "Reshape", 7),
    "reshape-targets": (
        OPEN,
        "a = Shape(x); b = Gather(a, $[0,1]); c = Concat<axis = 0>(b, $[2,2]); y = Reshape(x, c)",
        "Reshape",
        7,
    ),
    "expand-targets": (
        "float[n,1] x",
        "a = Shape(x); b = Gather(a, $[0]); c = Concat<axis = 0>(b, $[8]); y = Expand(x, c)",
        "Expand",
        8,
    ),
    "expand-before-broadcast": (
        ROWS,
        "a = Shape(x); b = Expand($w(4), a); y = Add(x, b)",
        "Add",
        8,
    ),
    "shape-pieces": (
        OPEN,
        "a = Shape(x); b = Gather(a, $[1]); c = Gather(a, $[0]); y = Concat<axis = 0>(b, c)",
        "Shape Gather",
        7,
    ),
    "fuse-pad": (
        IMAGE,
        "a = Pad(x, $[0,0,1,2,0,0,0,1]); y = Conv<pads = [1,0,0,1]>(a, $w(3,2,3,3))",
        "Conv",
        11,
    ),
    "fuse-batch-norm": (
        IMAGE,
        f"a = Conv(x, $w(3,2,3,3)); y = BatchNormalization(a, {NORM})",
        "Conv",
        7,
    ),
    "fuse-scale-and-shift": (
        IMAGE,
        "a = Conv(x, $w(3,2,3,3)); b = Div(a, $v(3,1,1)); y = Sub(b, $w(1,3,1,1))",
        "Conv",
        7,
    ),
    "fuse-matmul-scale": (
        CUBE,
        "a = MatMul(x, $w(4,5)); b = Add($w(5), a); y = Div(b, $8.0)",
        "MatMul Add",
        7,
    ),
    "fuse-reciprocal": (ROWS, "a = Exp(x); b = Div($1.0, a); y = Mul(x, b)", "Exp Div", 7),
    "fuse-gemm": (ROWS, "a = MatMul(x, $w(4,5)); y = Add($w(5), a)", "Gemm", 7),
    "fuse-gemm-between-reshapes": (
        "float[n,12] x",
        "a = Reshape(x, $[-1,3,4]); b = MatMul(a, $w(4,6)); c = Add(b, $w(6));"
        " y = Reshape(c, $[-1,3,2,3])",
        "Reshape Gemm Reshape",
        7,
    ),
    "fuse-gemm-transpose": (
        ROWS,
        "a = Transpose(x); y = Gemm<transA = 1>(a, $w(4,5), $w(5))",
        "Gemm",
        7,
    ),
    "fuse-layer-norm": (
        CUBE,
        "k = MatMul(x, $w(4,4));"
        " a = ReduceMean(k, $[2]); b = Sub(k, a); c = Pow(b, $2.0); d = ReduceMean(c, $[2]);"
        " f = Add(d, $0.01); g = Sqrt(f); h = Div(b, g); i = Mul(h, $w(4)); y = Add(i, $w(4))",
        "MatMul LayerNormalization",
        18,
    ),
    "fuse-gelu": (
        ROWS,
        "a = Div(x, $1.41421356); b = Erf(a); c = Add(b, $1.0); d = Mul(x, c); y = Mul(d, $0.5)",
        "Gelu",
        9,
    ),
    "fuse-hard-swish": (
        ROWS,
        "a = Add(x, $3.0); b = Clip(a, $0.0, $6.0); c = Mul(x, b); y = Div(c, $6.0)",
        "HardSwish",
        11,
    ),
    "dead-code": (ROWS, "a = Cos(x); b = Sin(a); y = Tanh(x)", "Tanh", 7),
    "duplicate-weights": (
        ROWS,
        "a = Mul(x, $[1.5,2,3,4]); b = Mul(x, $[1.5,2,3,4]); y = Add(a, b)",
        "Mul Add",
        7,
    ),
    "common-subexpressions": (ROWS, "a = Sin(x); b = Sin(x); y = Add(a, b)", "Sin Add", 7),
    "fold-constants": (ROWS, "a = Sin($w(4)); b = Exp(a); y = Add(x, b)", "Add", 7),
}
each_rule = pytest.mark.parametrize("rule", HITS)


def inner_values(body):
    """The tensors between the nodes, which are named a to i."""
    return re.findall(r"(?:^|; )([a-i]) = ", body)


def test_every_rule_has_a_hit():
    listed = onnxedit("simplify", "--list-rules").stdout.splitlines()
    assert {line.split()[0] for line in listed} == set(HITS)


@each_rule
def test_hit(rule):
    inputs, body, left, _ = HITS[rule]
    model = build(inputs, body, opset=20)
    assert all_ops(simplified(model)) == left.split()


@each_rule
def test_empty_tensors(rule):
    inputs, body, _, _ = HITS[rule]
    simplified(build(inputs, body, opset=20), sizes=[{"n": 0, "m": 3}, {"n": 2, "m": 0}])
    simplified(build(inputs.replace("[n", "[0"), body, opset=20))


@each_rule
def test_oldest_opset(rule):
    inputs, body, _, opset = HITS[rule]
    simplified(build(inputs, body, opset=opset))


@each_rule
@pytest.mark.parametrize("use", ["output", "reader", "capture"])
def test_inner_value_is_also_used(rule, use):
    inputs, body, _, _ = HITS[rule]
    for value in inner_values(body):
        more = {
            "output": "",
            "reader": f"z = Add({value}, {value})",
            "capture": f"z = If(flag) <then_branch = u () => (z1) {{ z1 = Identity({value}) }},"
            f" else_branch = v () => (z2) {{ z2 = Add({value}, {value}) }}>",
        }[use]
        outputs = f"y, {'z' if more else value}"
        simplified(build(f"{inputs}, bool flag", f"{body}; {more}", outputs, opset=20))


@each_rule
def test_inside_a_loop(rule):
    inputs, body, _, _ = HITS[rule]
    loop = (
        'z = Loop($2, "") <body = loop (int64 turn, bool go) => (bool on, y) {'
        f" on = Identity(go); {body} }}>"
    )
    simplified(build(inputs, loop, "z", opset=20))
