"""Simplify acts only on what holds in every run, whatever names and formulas suggest."""

import numpy as np
import pytest
from shape.models import assert_close, build, runner
from simplify.judge import all_ops, simplified
from support import case, edit, ops, parse, run, sample, shapes

STRETCH = "s = Shape(z); a = Expand(x, s); y = Relu(a)"


def stays(model, **sizes):
    feeds = {name: sample(*dims) for name, dims in sizes.items()}
    result = edit("simplify", model)
    assert_close(run(result, **feeds), run(model, **feeds))
    assert list(result.graph.input) == list(model.graph.input)
    return result


def test_two_dims_of_one_input():
    stays(case("simplify_repeated_symbol"), x=(1, 1, 2, 3))


def test_dims_of_one_name_that_no_node_lines_up():
    body = "s = Shape(z); t = Shape(x); y = Sub(s, t)"
    stays(build("float[batch,length] x, float[batch,length] z", body), x=(1, 3), z=(2, 5))


@pytest.mark.parametrize("name", ["dynamic", "Unknown"])
def test_a_name_that_only_says_open(name):
    stays(build(f"float[{name},4] x, float[{name},4] z", STRETCH), x=(1, 4), z=(3, 4))


def test_a_name_that_one_input_repeats_promises_nothing_for_another():
    stays(build("float[d,1] x, float[d,d] z", STRETCH), x=(1, 1), z=(3, 1))


def test_dims_of_one_name_that_meet_are_equal():
    assert ops(simplified(build("float[n,4] x, float[n,4] z", STRETCH))) == ["Relu"]


def test_a_repeated_name_can_still_be_set():
    result = edit("simplify", case("simplify_repeated_symbol"), "--symbol", "dynamic=3")
    assert (ops(result), shapes(result)["y"]) == (["Relu"], [1, 1, 3, 3])


def test_pad_before_a_pool_of_an_empty_signal():
    stays(case("simplify_pad_empty"), x=(1, 1, 0))


@pytest.mark.parametrize(
    ("inputs", "target", "size"),
    [
        ("float[3,m,4] x", "m, $[-1]", (3, 0, 4)),
        ("float[n,2,m] x", "n, m, $[2]", (0, 2, 0)),
    ],
)
def test_a_reshape_entry_that_is_0_copies_a_dim(inputs, target, size):
    body = (
        "n = Shape<end = 1>(x); k = Shape(x); m = Gather(k, $[{}]);".format(1 + target.count("n,"))
        + f" t = Concat<axis = 0>({target}); a = Reshape(x, t); y = Shape(a)"
    )
    stays(build(inputs, body), x=size)


def test_a_pool_that_is_shorter_than_its_kernel():
    body = (
        "a = MaxPool<kernel_shape = [2], strides = [2]>(x); b = Shape<start = 2>(a);"
        " c = Shape<start = 2>(x); d = Div(c, $2); y = Sub(b, d)"
    )
    stays(build("float[1,1,m] x", body), x=(1, 1, 1))


def test_an_empty_cache_need_not_have_the_batch():
    model = build(
        "float[b,p] past, float[n,m] x",
        "a = Concat<axis = 1>(past, x); y = Shape<end = 1>(a); z = Shape<end = 1>(past)",
        "y, z",
    )
    stays(model, past=(1, 0), x=(3, 2))


def test_a_loop_that_takes_no_turn():
    body = (
        'k = Size(z); a = Loop(k, "") <body = b (int64 i, bool go) => (bool on, float[?] r)'
        " { on = Identity(go); r = Neg(x) }>; y = Shape<start = 1>(a); w = Shape(x)"
    )
    stays(build("float[n] x, float[m] z", body, "y, w"), x=(3,), z=(0,))


def test_a_declared_size_behind_an_unknown_op_may_be_stale():
    model = parse("""<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]>
        g (float[n,2,2] x) => (int64[3] y) <float[1,2,2] a> {
        a = com.microsoft.Inverse(x)  y = Shape(a) }""")
    assert all_ops(stays(model, x=(3, 2, 2))) == ["Inverse", "Shape"]


def test_tensors_in_a_sequence_need_not_have_their_declared_dims():
    model = parse("""g (seq(float[2]) q) => (int64[1] y) <int64 at = {0}> {
        a = SequenceAt(q, at)  y = Shape(a) }""")
    result = edit("simplify", model)
    assert runner(result)({"q": [sample(5)]})[0].tolist() == [5]


def test_a_slice_to_a_billion_is_shown_to_reach_the_end_but_stays():
    model = build("float[n,0] x", "y = Slice(x, $[0], $[1000000000], $[0])")
    assert shapes(edit("infer-shapes", model))["y"] == ["n", 0]
    x = np.zeros((10**9 + 1, 0), np.float32)
    assert run(edit("simplify", model), x=x)[0].shape == (10**9, 0)
