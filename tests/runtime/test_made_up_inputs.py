"""Made-up inputs are repeatable, and valid for the model that gets them."""

import numpy as np
import onnx
import pytest
from support import names, onnxedit, parse, refusal, report, run, sample, save

TABLE = "<float[3] table = {1, 2, 3}, int64 one = {1}, int64 two = {2}>"
DECODER = """g (int64[batch,seq] input_ids, int64[batch,total] attention_mask,
                float[batch,2,past,4] past_key {flag})
    => (float[batch,2,?,4] y)
    <int64[1] one = {{1}}, int64[2] outer = {{1, 3}}> {{
  embedded = Gather(table, input_ids)
  new = Unsqueeze(embedded, one)
  heads = Concat<axis = 1>(new, new)
  flat = Cast<to = 1>(attention_mask)
  mask = Unsqueeze(flat, outer)
  {body}
}}"""
WITH_PAST = "keys = Concat<axis = 2>(past_key, heads) {out} = Mul(keys, mask)"


def made_up(model, *args):
    """The inputs that `run` chooses, which Python's runtime must take too."""
    inputs = names(model.graph.input)
    onnxedit("run", save(model), "--outputs", *inputs, "y", "--save", "out", *args)
    feeds = {name: np.load(f"out/sample/{name}.npy") for name in inputs}
    np.testing.assert_allclose(np.load("out/sample/y.npy"), run(model, **feeds)[0], rtol=1e-5)
    return feeds


def decoder(merged=False):
    body = WITH_PAST.format(out="y")
    if merged:
        body = f"""y = If(use_cache_branch) <
            then_branch = t () => (float[batch,2,?,4] a) {{ {WITH_PAST.format(out="a")} }},
            else_branch = e () => (float[batch,2,?,4] b) {{ b = Neg(heads) }}>"""
    model = parse(DECODER.format(body=body, flag=", bool[1] use_cache_branch" * merged))
    model.graph.initializer.append(onnx.numpy_helper.from_array(sample(11, 4), "table"))
    return model


def test_the_seed_decides():
    model = parse("g (float[64] a, float[64] b) => (float[64] y) { y = Add(a, b) }")
    first, again, other = made_up(model), made_up(model), made_up(model, "--seed", 1)
    assert (first["a"] == again["a"]).all()
    assert (first["a"] != other["a"]).any() and (first["a"] != first["b"]).any()


@pytest.mark.parametrize(
    ("body", "largest"),
    [
        ("y = Gather(table, i)", 2),
        ("c = Cast<to = 6>(i) j = Identity(c) y = Gather(table, j)", 2),
        ("j = Add(i, one) y = Gather(table, j)", 1),
        ("j = Mul(i, two) y = Gather(table, j)", 1),
        ("j = Add(i, one) k = Max(j, j) y = Gather(table, k)", 1),
        ("y = GatherElements(table, i)", 2),
        ("j = Add(i, two) a = Gather(table, j) b = Gather(table, i) y = Add(a, b)", 0),
        (
            """c = Less(one, two) y = If(c) <
            then_branch = t () => (float[64] a) { a = Gather(table, i) },
            else_branch = e () => (float[64] b) { b = Cast<to = 1>(i) }>""",
            2,
        ),
    ],
    ids=["direct", "cast", "offset", "stride", "max", "elements", "two_tables", "subgraph"],
)
def test_indices_stay_inside_their_table(body, largest):
    indices = made_up(parse(f"g (int64[64] i) => (float[64] y) {TABLE} {{ {body} }}"))["i"]
    assert indices.min() >= 0 and indices.max() <= largest


def test_indices_of_gather_nd_stay_inside_each_axis():
    model = parse("g (float[50,2] t, int64[64,2] i) => (float[64] y) { y = GatherND(t, i) }")
    assert (made_up(model)["i"] < [50, 2]).all()


def test_indices_spread_over_a_large_table():
    model = parse("g (float[1000] t, int64[64] i) => (float[64] y) { y = Gather(t, i) }")
    assert len(set(made_up(model)["i"])) > 32


def test_sequence_lengths_stay_inside_the_sequence():
    model = parse("""g (float[2,16,1] x, float[1,1,1] w, float[1,1,1] r, int32[16] lengths)
        => (float[2,1,16,1] y) { y = RNN<hidden_size = 1>(x, w, r, "", lengths) }""")
    assert made_up(model)["lengths"].max() <= 2


@pytest.mark.parametrize("element", ["int64", "int32", "bool", "float"])
def test_masks_are_ones(element):
    text = (
        f"g ({element}[B,S] attention_mask) => (float[B,S] y) {{ y = Cast<to=1>(attention_mask) }}"
    )
    assert (made_up(parse(text))["attention_mask"] == 1).all()


def test_symbols_take_small_distinct_sizes():
    model = parse("g (float[B,M,K] a, float[B,K,N] b) => (float[B,M,N] y) { y = MatMul(a, b) }")
    feeds = made_up(model)
    sizes = {*feeds["a"].shape, *feeds["b"].shape}
    assert len(sizes) == 4 and min(sizes) > 1 and max(sizes) <= 32


def test_symbols_that_the_graph_ties_are_equal():
    model = parse("g (float[2,P] a, float[Q,4] b) => (float[2,4] y) { y = MatMul(a, b) }")
    feeds = made_up(model)
    assert feeds["a"].shape[1] == feeds["b"].shape[0]


def test_a_picture_is_large_enough_for_its_kernel():
    model = parse("""g (float[N,1,H,W] x) => (float[N,1,?,?] y) {
        y = MaxPool<kernel_shape = [40, 40]>(x) }""")
    assert min(made_up(model)["x"].shape[2:]) >= 40


def test_dims_reach_every_input_with_that_symbol():
    model = parse("g (float[B,S] a, float[B,S] b) => (float[B,S] y) { y = Add(a, b) }")
    assert made_up(model, "--dims", "a=4,9")["b"].shape == (4, 9)
    assert "do not fit" in refusal("run", "in.onnx", "--dims", "a=4")


def test_a_given_input_sizes_the_others():
    model = parse("g (float[B,S] a, float[B,S] b) => (float[B,S] y) { y = Add(a, b) }")
    np.save("sample.npy", sample(1, 13))
    assert made_up(model, "--input", "a=sample.npy")["b"].shape == (1, 13)


@pytest.mark.parametrize("op", ["Log", "Sqrt"])
def test_what_must_be_positive_is(op):
    assert made_up(parse(f"g (float[256] x) => (float[256] y) {{ y = {op}(x) }}"))["x"].min() > 0


@pytest.mark.parametrize("merged", [False, True])
@pytest.mark.parametrize("args", [[], ["--dims", "input_ids=1,1"], ["--dims", "past_key=1,2,9,4"]])
def test_a_decoders_mask_covers_past_and_new_tokens(merged, args):
    feeds = made_up(decoder(merged), *args)
    past, new = feeds["past_key"].shape[2], feeds["input_ids"].shape[1]
    assert past > 0 and feeds["attention_mask"].shape[1] == past + new


def test_a_merged_decoder_whose_mask_is_declared_as_long_as_the_new_tokens():
    # optimum's merge_decoders keeps the declaration of the model without a past.
    model = decoder(merged=True)
    model.graph.input[1].type.tensor_type.shape.dim[1].dim_param = "seq"
    feeds = made_up(model)
    past, new = feeds["past_key"].shape[2], feeds["input_ids"].shape[1]
    assert past > 0 and feeds["attention_mask"].shape[1] == past + new


def test_compare_takes_both_branches_of_a_merged_decoder():
    model = decoder(merged=True)
    save(model, "a.onnx")
    branches = {attribute.name: attribute.g for attribute in model.graph.node[-1].attribute}
    branches["else_branch"].node[0].op_type = "Abs"
    assert not report("compare", "a.onnx", save(model, "b.onnx"), status=1)["ok"]


def test_an_input_without_a_shape_asks_for_dims():
    model = parse("g (float[2] x) => (float[] y) { y = Neg(x) }")
    model.graph.input[0].type.tensor_type.ClearField("shape")
    assert "--dims" in refusal("run", save(model))
    assert made_up(model, "--dims", "x=2,3")["x"].shape == (2, 3)


def test_a_list_of_settings_is_near_one():
    model = parse("""g (float[16] scales) => (float y) <int64 i = {0}, int64 j = {1}> {
        a = Gather(scales, i) b = Gather(scales, j) y = Mul(a, b) }""")
    assert made_up(model)["scales"].min() > 0
