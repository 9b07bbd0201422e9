"""What the tests on random graphs share. ONNXEDIT_GRAPHS=5000 runs more graphs."""

import os

import numpy as np
import pytest
from random_graphs.builder import size_of
from random_graphs.programs import Program
from shape.models import assert_close

GRAPHS = int(os.environ.get("ONNXEDIT_GRAPHS", "300"))
AT_A_TIME = 100
USUAL = {"n": 2, "h": 5, "w": 7}
OTHER_SIZES = [USUAL, {"n": 1, "h": 1, "w": 1}, {"n": 3, "h": 2, "w": 3}]

each_round = pytest.mark.parametrize(
    "seeds", [range(first, first + AT_A_TIME) for first in range(0, GRAPHS, AT_A_TIME)], ids=str
)


def feed(program, seed=0):
    """Eighths, which float16 holds exactly. Half of them are negative, and some are 0."""
    noise = np.random.default_rng(seed)
    return {
        value.name: noise.integers(-12, 13, list(map(size_of, value.dims))).astype(np.float32) / 8
        for value in program.inputs
    }


def assert_same(actual, expected):
    assert_close(actual, expected, rtol=2e-3, atol=2e-3)


def runs(seed):
    return [feed(Program(seed, sizes)) for sizes in OTHER_SIZES]


def for_each(check, seeds):
    """The results for all seeds. It goes on past a failure, so as to name all that fail."""
    results, wrong = [], {}
    for seed in seeds:
        try:
            results.append(check(seed))
        except (Exception, pytest.fail.Exception) as error:
            wrong[seed] = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
    assert not wrong, "".join(f"\nseed {seed}: {error}" for seed, error in wrong.items())
    return results
