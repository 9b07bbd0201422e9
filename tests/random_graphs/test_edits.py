"""No edit gives a wrong result on seeded random graphs, with ONNX Runtime as the judge.

The graphs have functions and subgraphs, are at opsets 9 to 23, and run at several sizes.
"""

import faulthandler
import os
import random
import warnings

import numpy as np
import onnx.inliner
import pytest
from onnx.reference import ReferenceEvaluator
from random_graphs.builder import Open, size_of
from random_graphs.judge import OTHER_SIZES, USUAL, assert_same, each_round, feed, for_each, runs
from random_graphs.programs import Program
from shape.models import assert_close, clone, runner
from support import full_check, graphs

import onnxedit

NEW_SIZES = [{"n": 1, "h": 7, "w": 5}, {"n": 1, "h": 11, "w": 7}, {"n": 1, "h": 3, "w": 6}]
EMPTY = [{"n": 0, "h": 3, "w": 2}, {"n": 2, "h": 0, "w": 2}]

MIXES_SAMPLES = [
    "works across the batch",
    "picks samples by their position",
    "decides from the samples, or from their number",
    "would interleave the samples",
    "would merge the batch into another axis",
    "would deal the elements of different samples",
    "has an input that was made for the old batch",
    "has the old size of the batch baked in",
    "would keep the old batch in output",
    "follows the batch on one path and not on another",
    "computes with the size of the batch",
    "computes with each sample's position",
    "so the samples cannot be followed",
]
HAS_OLD_SIZES = [
    "has the old size baked in",
    "makes an axis of the old size",
    "at the old size",
    "which came from the old size",
    "which may mean the last",
    "which was the size of another axis",
    "laid out for the old sizes",
    "sizes do not broadcast",
    "Incompatible dimensions",
    "elements of its input",
    "works only if",
]


def edited(model, edit, refusals=()):
    """The model after `edit`, or None if that is refused in one of the accepted ways."""
    result = onnxedit.from_proto(model)
    try:
        edit(result)
    except onnxedit.RefusedError as error:
        if any(words in str(error) for words in refusals):
            return None
        raise
    full_check(proto := result.to_proto())
    return proto


def simplify(seed):
    model = Program(seed, USUAL).model
    before, after = runner(model), runner(edited(model, lambda m: m.simplify()))
    for inputs in runs(seed):
        assert_same(after(inputs), before(inputs))
    inputs = feed(Program(seed, EMPTY[seed % 2]))
    if runs_on(before, inputs):
        for actual, wanted in zip(after(inputs), before(inputs), strict=True):
            if wanted.size:
                assert_same(actual, wanted)
    return True


def runs_on(run, inputs):
    """Tried in a child, since some of the runtime's kernels divide by a size of 0."""
    if (child := os.fork()) == 0:
        faulthandler.disable()
        try:
            run(inputs)
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def simplify_traced(seed):
    program = Program(seed, USUAL, traced=True)
    result = edited(program.model, lambda m: m.simplify(opset=max(program.opset, 9 + seed % 15)))
    assert_same(runner(result)(feed(program)), runner(program.model)(feed(program)))
    return True


def fix_dims(seed):
    model, sizes = Program(seed, USUAL).model, OTHER_SIZES[seed % 3]
    program = Program(seed, sizes)
    dims = {value.name: list(map(size_of, value.dims)) for value in program.inputs}
    result = edited(model, lambda m: (m.set_dims(dims), seed % 2 and m.simplify()))
    assert_same(runner(result)(feed(program)), runner(model)(feed(program)))
    return True


def change_batch(seed):
    """Each group of rows gives what the original gives for it, however the batch is spelled."""
    rng = random.Random(seed)
    old, traced = rng.choice([1, 1, 2]), rng.random() < 0.7
    program = Program(seed, {**USUAL, "n": old}, traced)
    fixed = {value.name: list(map(size_of, value.dims)) for value in program.inputs}
    model = program.model if traced else edited(program.model, lambda m: m.set_dims(fixed))
    batch = rng.choice([3 * old, "N"])
    dims = {name: [batch, *sizes[1:]] for name, sizes in fixed.items()}
    spelling = rng.choice([{"batch": batch}, {"dims": dims}])
    result = edited(model, lambda m: m.set_dims(**spelling), MIXES_SAMPLES + HAS_OLD_SIZES)
    for groups in ([3] if batch != "N" else [1, 3]) if result else []:
        parts = [feed(program, seed=group) for group in range(groups)]
        expected = zip(*map(runner(model), parts), strict=True)
        stacked = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        for actual, rows in zip(runner(result)(stacked), expected, strict=True):
            grown = np.flatnonzero(np.subtract(actual.shape, rows[0].shape))
            assert_same(actual, np.concatenate(rows, grown[0] if grown.size else 0))
    return result is not None


def resize(seed):
    """A traced graph with new sizes computes what a new trace at those sizes does."""
    sizes = NEW_SIZES[seed % 3]
    old, new = (Program(seed, size, traced=True) for size in ({**USUAL, "n": 1}, sizes))
    dims = {value.name: list(map(size_of, value.dims)) for value in new.inputs}
    if result := edited(old.model, lambda m: m.set_dims(dims), HAS_OLD_SIZES):
        assert_same(runner(result)(feed(new)), runner(new.model)(feed(new)))
    return result is not None


def open_sizes(seed):
    """The same with symbols for the new sizes, unless the report says that one size alone works."""
    old = Program(seed, {**USUAL, "n": 1}, traced=True)
    dims = {v.name: [1, *(getattr(dim, "formula", dim) for dim in v.dims[1:])] for v in old.inputs}
    notes = []
    result = edited(old.model, lambda m: notes.extend(m.set_dims(dims).notes), HAS_OLD_SIZES)
    if result is None or any("works only if" in note for note in notes):
        return False
    for sizes in NEW_SIZES:
        new = Program(seed, sizes, traced=True)
        assert_same(runner(result)(feed(new)), runner(new.model)(feed(new)))
    return True


def extract(seed):
    """The parts before and after a value give that value, and from it the outputs."""
    program = Program(seed, USUAL)
    cut = program.inner[seed % len(program.inner)]
    watched = clone(program.model)
    watched.graph.output.append(program.b.declare(cut))
    head = edited(program.model, lambda m: m.extract(outputs=cut.name))
    given = [cut.name, *(value.name for value in program.inputs)]
    tail = edited(program.model, lambda m: m.extract(inputs=given))
    whole, run_head, run_tail = runner(watched), runner(head), runner(tail)
    for inputs in runs(seed):
        *outputs, middle = whole(inputs)
        known = {**inputs, cut.name: middle}
        assert_same(run_head({v.name: known[v.name] for v in head.graph.input}), [middle])
        assert_same(run_tail({v.name: known[v.name] for v in tail.graph.input}), outputs)
    return True


def merge(seed):
    """Two graphs, mostly of different opsets, give together what they give in turn."""
    first = Program(seed, USUAL)
    joint = first.outputs[0]
    symbols = iter(["n", "h", "w", "a", "b"])
    dims = [next(symbols) if isinstance(dim, Open) else dim for dim in joint.dims]
    sizes = {d: size_of(size) for d, size in zip(dims, joint.dims, strict=True)}
    second = Program(1_000_000 + seed, sizes, input_dims=dims).model
    connect = {joint.name: "x"}
    result = edited(first.model, lambda m: m.merge(onnxedit.from_proto(second), connect))
    run_first, run_second, run_both = runner(first.model), runner(second), runner(result)
    names = [value.name for value in result.graph.input]
    for inputs in runs(seed):
        middle, *others = run_first(inputs)
        more = [middle[::-1].copy()] * (len(second.graph.input) - 1)
        expected = run_second(dict(zip("xz", [middle, *more], strict=False)))
        both = run_both(dict(zip(names, [*inputs.values(), *more], strict=True)))
        assert_same(both, others + expected)
    return True


def float16(seed):
    """Judged in onnx.reference too, since the runtime computes most float16 ops in float32."""
    program = Program(seed, USUAL)
    result = edited(program.model, lambda m: m.convert(float16=True))
    exact = runner(program.model)
    rounded = [runner(with_rounding_errors(program, frequency)) for frequency in (0, 977)]
    for inputs in [*runs(seed), {name: x * 0 for name, x in feed(program).items()}]:
        expected = exact(inputs)
        # How far the model itself moves when its values are off by float16's rounding.
        noise = np.random.default_rng(0)
        nudged = [
            exact(
                {
                    k: x + noise.normal(0, 1e-3, x.shape).astype(np.float32)
                    for k, x in inputs.items()
                }
            )
            for _ in range(2)
        ]
        nudged += [run(inputs) for run in rounded]
        judges = [runner(result)(inputs)]
        if agrees_with_runtime(program.model, inputs, expected):
            judges.append(in_reference(result, inputs))
        for outputs in judges:
            for actual, wanted, *moved in zip(outputs, expected, *nudged, strict=True):
                slack = 0.03 * (1 + np.abs(wanted).max()) + 10 * np.abs(moved - wanted).max()
                assert_close(actual, wanted, rtol=0, atol=slack)
    return True


def with_rounding_errors(program, frequency):
    """With some results off by one rounding of float16, so that x - mean(x) no longer cancels.

    At a frequency of 0 all are off in one direction; at a high one, in either.
    """
    model = clone(program.model)
    inner = [
        graph for node in (n for f in model.functions for n in f.node) for graph in bodies(node)
    ]
    for graph in [*graphs(model.graph), *model.functions, *inner]:
        for index, node in reversed(list(enumerate(graph.node))):
            if node.op_type not in ("ReduceSum", "ReduceMean", "ReduceMax", "MatMul", "Tanh"):
                continue
            y = node.output[0]
            node.output[0] = f"{y}a"
            error = onnx.parser.parse_graph(f"""g () => () {{
                {y}b = Constant<value = float {{{frequency}}}>()
                {y}c = Mul({y}a, {y}b)  {y}d = Cos({y}c)
                {y}e = Constant<value = float {{0.0005}}>()  {y}f = Mul({y}d, {y}e)
                {y}g = Mul({y}a, {y}f)  {y} = Add({y}a, {y}g) }}""")
            for part in reversed(error.node):
                graph.node.insert(index + 1, part)
    return model


def bodies(node):
    return [graph for entry in node.attribute if entry.HasField("g") for graph in graphs(entry.g)]


def in_reference(model, inputs):
    with warnings.catch_warnings(action="ignore"):
        return ReferenceEvaluator(onnx.inliner.inline_local_functions(model)).run(None, inputs)


def agrees_with_runtime(model, inputs, expected):
    """onnx.reference lacks some ops and old meanings."""
    try:
        assert_same(in_reference(model, inputs), expected)
    except Exception:
        return False
    return True


# Each with the least share of the graphs that it must not refuse.
CHECKS = {
    simplify: 1,
    simplify_traced: 1,
    fix_dims: 1,
    change_batch: 0.4,
    resize: 0.5,
    open_sizes: 0.4,
    extract: 1,
    merge: 1,
    float16: 1,
}


@each_round
@pytest.mark.parametrize("check", CHECKS)
def test_no_wrong_result(check, seeds):
    done = sum(for_each(check, seeds))
    print(check.__name__, "did", done, "of", len(seeds))
    assert done >= CHECKS[check] * len(seeds)
