"""Seeded random graphs give the same results after simplify, and their inferred dims are right.

ONNXEDIT_SEEDS=2000 runs more of them.
"""

import os
import random

import pytest
from shape.models import END, RUNTIME_ERRORS, build, feeds, runner
from shape.oracle import Oracle
from simplify.judge import simplified

INPUTS = "float[n,m,4] x, float[n,2,m,4] image, float[n,4] rows"
SEEDS = int(os.environ.get("ONNXEDIT_SEEDS", "150"))


def ints(values):
    return f"${list(values)}:int64"


def noise(shape, kind="w"):
    return f"${kind}({','.join(map(str, shape))})"


class Steps:
    """Each public method gives nodes that make `@` from `x`; `@a` and the like are scratch."""

    def __init__(self, rng, x, shape, other):
        self.rng, self.x, self.shape, self.other = rng, x, shape, other
        self.rank = len(shape)
        self.pick = rng.choice

    def _axis(self, extra=0):
        return self.rng.randrange(-self.rank - extra, self.rank + extra) if self.rank else 0

    def _size(self, tag, axis, of=None):
        """Nodes that put one dim in the vector @tag, in one of the ways that exporters do."""
        shape = f"@{tag}s = Shape({of or self.x});"
        return shape + self.pick(
            [
                f"@{tag} = Gather(@{tag}s, $[{axis}]);",
                f"@{tag}g = Gather(@{tag}s, ${axis}); @{tag} = Unsqueeze(@{tag}g, $[0]);",
                f"@{tag} = Slice(@{tag}s, $[{axis}], $[{axis + 1 or END}]);",
            ]
        )

    def _computed(self):
        """Nodes that put arithmetic on a dim in @k."""
        op = self.pick(["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max"])
        number = self.pick([1, 2, 3, -2])
        return self._size("d", self._axis()) + self.pick(
            [
                f"@k = {op}(@d, $[{number}]);",
                f"@k = Sub($[{number}], @d);",
                self._size("e", 0, self.other)
                + f"@k = {self.pick(['Add', 'Sub', 'Min'])}(@d, @e);",
                f"@f = Cast<to = 1>(@d); @g = {self.pick(['Mul', 'Div'])}(@f, $[{number * 0.5}]);"
                f"@h = {self.pick(['Floor', 'Ceil', 'Identity'])}(@g); @k = Cast<to = 7>(@h);",
                f"@f = {self.pick(['Equal', 'Less', 'Greater'])}(@d, $[{number - 1}]);"
                "@k = Where(@f, $[1], @d);",
            ]
        )

    def unary(self):
        op = self.pick(["Relu", "Neg", "Abs", "Identity", "Dropout", "Tanh"])
        return f"@a = {op}({self.x}); @ = {self.pick([op, 'Neg'])}(@a)"

    def casts(self):
        return f"@a = Cast<to = {self.pick([1, 11])}>({self.x}); @ = Cast<to = 1>(@a)"

    def with_constant(self):
        shape = [self.pick([1, size or 1]) for size in self.shape[self.rng.randint(0, self.rank) :]]
        constant = self.pick(["$1.0", "$[1.0]", "$0.5", noise(shape, "v"), noise(shape, "v")])
        op = self.pick(["Add", "Sub", "Mul", "Div"])
        swapped = op != "Div" and self.pick([0, 1])
        return f"@ = {op}({constant}, {self.x})" if swapped else f"@ = {op}({self.x}, {constant})"

    def binary(self):
        return f"@ = {self.pick(['Add', 'Sub', 'Max'])}({self.x}, {self.other})"

    def transpose(self):
        return f"@ = Transpose<perm = {self.rng.sample(range(self.rank), self.rank)}>({self.x})"

    def unsqueeze(self):
        return f"@ = Unsqueeze({self.x}, $[{self._axis(1)}])"

    def squeeze(self):
        return f"@ = Squeeze({self.x}, $[{self.shape.index(1) if 1 in self.shape else 0}])"

    def flatten(self):
        return f"@ = Flatten<axis = {self._axis()}>({self.x})"

    def reshape(self):
        target = self.pick(
            [[-1], [0, -1], [-1, 2], [0, 0, -1], [0, -1, 2], [-1, 1, 4], [0, 0, 2, 2]]
        )
        return f"@ = Reshape({self.x}, {ints(target)})"

    def computed_reshape(self):
        axes = list(range(self.rank))
        if self.pick([0, 0, 1]):
            self.rng.shuffle(axes)
        parts = [f"@p{axis}" for axis in axes]
        if parts and self.pick([0, 1]):
            at = self.rng.randrange(self.rank)
            parts[at : at + self.pick([1, 2])] = ["$[-1]"]
        parts.insert(self.rng.randint(0, len(parts)), "$[1]" if self.pick([0, 1]) else "")
        return (
            "".join(self._size(f"p{axis}", axis) for axis in axes)
            + f"@t = Concat<axis = 0>({', '.join(filter(None, parts))});"
            + f"@ = Reshape<allowzero = {self.pick([0, 0, 1])}>({self.x}, @t)"
        )

    def slice(self):
        step = self.pick([1, 1, 1, 2, -1, -2])
        start = self.pick([0, 0, 1, 2, -1, -3])
        end = self.pick([END, END, 1, 3, -1] if step > 0 else [-END, 0, -3])
        return f"@ = Slice({self.x}, $[{start}], $[{end}], $[{self._axis()}], $[{step}])"

    def computed_slice(self):
        bounds = self.pick(["$[0], @k", f"@k, $[{END}]"])
        return f"{self._computed()} @ = Slice({self.x}, {bounds}, $[{self._axis()}])"

    def size_as_number(self):
        return f"{self._computed()} @c = Cast<to = 1>(@k); @ = Add({self.x}, @c)"

    def range(self):
        return (
            f"{self._computed()} @l = Squeeze(@k);"
            f"@r = Range(${self.pick([0, 1])}, @l, ${self.pick([1, 2, -1])}); @ = Cast<to = 1>(@r)"
        )

    def expand(self):
        return f"@s = Shape({self.other}); @ = Expand({self.x}, @s)"

    def filled(self):
        return f"@s = Shape({self.x}); @c = ConstantOfShape(@s); @ = Add({self.other}, @c)"

    def concat(self):
        return f"@ = Concat<axis = {self._axis()}>({self.x}, {self.pick([self.x, self.other])})"

    def gather(self):
        axis = self._axis()
        added = self.pick([axis, 0])
        return f"@a = Gather<axis = {axis}>({self.x}, $-1); @ = Unsqueeze(@a, $[{added}])"

    def reduce(self):
        # ONNX Runtime ignores a negative axis of an empty tensor.
        axis = self._axis() % max(self.rank, 1)
        return f"@a = ReduceSum<keepdims = 0>({self.x}, $[{axis}]); @ = Unsqueeze(@a, $[{axis}])"

    def linear(self):
        width = self.pick([2, 4])
        weights = noise([*self.shape[-1:], width])
        return f"@a = MatMul({self.x}, {weights}); @ = Add(@a, {noise([width])})"

    def conv(self):
        weights = noise([2, *self.shape[1:2], 1, 2])
        pads = [0, 0, *self.rng.choices([0, 1], k=2), 0, 0, *self.rng.choices([0, 1, 2], k=2)]
        return (
            f"@a = Pad({self.x}, {ints(pads)});"
            f"@b = Conv<strides = [{self.pick([1, 2])}, 1]>(@a, {weights});"
            "@ = BatchNormalization(@b, $w(2), $w(2), $w(2), $v(2))"
        )

    def pool(self):
        pads = [0, 0, 0, self.pick([0, 1]), 0, 0, self.pick([0, 1]), 0]
        op = self.pick(["MaxPool", "AveragePool"])
        window = f"strides = [{self.pick([1, 2])},1], ceil_mode = {self.pick([0, 0, 1])}"
        return f"@a = Pad({self.x}, {ints(pads)}); @ = {op}<kernel_shape = [2,2], {window}>(@a)"

    def gelu(self):
        return (
            f"@a = Div({self.x}, $1.41421356); @b = Erf(@a); @c = Add(@b, $1.0);"
            f"@d = Mul({self.x}, $0.5); @ = Mul(@d, @c)"
        )

    def branch(self):
        return (
            f"{self._size('d', self._axis())} @c = Greater(@d, $[2]);"
            f"@ = If(@c) <then_branch = t () => (@p) {{ @p = Identity({self.x}) }},"
            f" else_branch = e () => (@q) {{ @q = Concat<axis = 0>({self.x}, {self.x}) }}>"
        )


def random_model(seed):
    """A model, two sets of sizes, and those of them that formulas cover.

    A step stays if the model still runs at both. Formulas do not cover a Reshape entry that is 0 by
    chance and copies another dim, nor a pool's input that is shorter than its kernel.
    """
    rng = random.Random(seed)
    sizes = [{"n": 2, "m": 3}, rng.choice([{"n": n, "m": m} for n in (0, 1, 3) for m in (0, 1, 5)])]
    opset = rng.choice([14, 17, 20])
    shapes = {"x": (2, 3, 4), "image": (2, 2, 3, 4), "rows": (2, 4)}
    kinds = [name for name in vars(Steps) if not name.startswith("_")]
    body, last, kind = "", rng.choice(list(shapes)), "unary"
    regular = list(sizes)
    for step in range(20):
        x = last if rng.random() < 0.8 else rng.choice(list(shapes))
        kind = kind if rng.random() < 0.25 else rng.choice(kinds)
        steps = Steps(rng, x, shapes[x], rng.choice(list(shapes)))
        name = f"v{step}_"
        longer = f"{body}{getattr(steps, kind)().replace('@', name)};\n"
        try:
            scratch = {"computed_reshape": "t", "pool": "a"}.get(kind)
            watched = f"{name}, {name}{scratch}" if scratch else name
            model = build(INPUTS, longer, watched, opset, sizes=sizes[0])
            run = runner(model)
            results = [run(feeds(model, size)) for size in sizes]
        except (*RUNTIME_ERRORS, ValueError):
            continue
        for size, (y, *inner) in zip(sizes, results, strict=True):
            copies = kind == "computed_reshape" and any((inner[0] == 0) & (inner[0] != y.shape))
            if size in regular and (copies or (kind == "pool" and min(inner[0].shape[2:]) < 2)):
                regular.remove(size)
        first = results[0][0]
        if 0 < first.ndim <= 5 and 0 < first.size < 2000:
            body, last, shapes[name] = longer, name, first.shape
    made = list(shapes)[3:]
    outputs = dict.fromkeys([last, *rng.sample(made, min(len(made), rng.randint(0, 3)))])
    print(sizes, opset, list(outputs), body, sep="\n")
    return build(INPUTS, body, ", ".join(outputs), opset, sizes=sizes[0]), sizes, regular


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_graph(seed):
    model, sizes, regular = random_model(seed)
    simplified(model, sizes=sizes, rtol=1e-3, atol=1e-3)
    oracle = Oracle(model)
    for size in regular:
        assert oracle.check(feeds(model, size))[1] == []
