"""Models that a forked process inherits."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support import parse, save, weights

import onnxedit

FORK = multiprocessing.get_context("fork")
SIZE = 3 << 20  # Three such tensors pass the 32 MiB that a model keeps in memory.
NAMES = ["w0", "w1", "w2", "w3"]
X = np.zeros(1, np.float32)


def summing(size):
    proto = parse(f"g (float[1] x) => (float[{size}] y) {{ y = Sum(x, {', '.join(NAMES)}) }}")
    proto.graph.initializer.extend(numpy_helper.from_array(np.zeros(size, "f4"), n) for n in NAMES)
    return onnxedit.load(save(proto))


def values_in(path):
    return [float(np.unique(w).item()) for w in weights(onnx.load(path)).values()]


def start(work, *args):
    child = FORK.Process(target=work, args=args, daemon=True)
    child.start()
    return child


def assert_succeed(*children):
    for child in children:
        child.join(120)
        child.kill()
    assert [child.exitcode for child in children] == [0] * len(children)


def test_parent_and_children_keep_their_own_tensors():
    model = summing(SIZE)
    for name in NAMES:
        model.tensors[name] = np.ones(SIZE, "f4")
    all_have_set = FORK.Barrier(3)

    def work(value):
        model.tensors["w0"] = np.full(SIZE, value, "f4")
        all_have_set.wait(120)
        model.save(f"{value}.onnx")

    children = [start(work, value) for value in (2, 3)]
    work(4)
    assert_succeed(*children)
    for value in (2, 3, 4):
        assert values_in(f"{value}.onnx") == [value, 1, 1, 1]


def test_of_two_children_that_save_in_place_the_second_is_refused():
    model = summing(1000)

    def work(name):
        model.tensors[name] = np.ones(1000, "f4")
        model.save("in.onnx")

    assert_succeed(start(work, "w0"))
    assert_succeed(start(lambda: pytest.raises(onnxedit.Error, work, "w1").match("would undo")))
    assert values_in("in.onnx") == [1, 0, 0, 0]


def test_a_fork_while_other_threads_edit_and_save():
    model, done = summing(100_000), threading.Event()

    def keep_busy(work):
        while not done.is_set():
            work()

    def in_child():
        model.tensors["w1"] = np.full(100_000, 7, "f4")
        model.save("child.onnx")
        assert values_in("child.onnx")[1] == model.run(X)["y"][0] == 7

    with ThreadPoolExecutor() as pool:
        jobs = [
            pool.submit(keep_busy, lambda: model.save("parent.onnx")),
            pool.submit(keep_busy, lambda: model.set_tensor({"w0": 0}, fill=True)),
        ]
        try:
            for _ in range(8):
                assert_succeed(start(in_child))
        finally:
            done.set()
    for job in jobs:
        job.result()


def test_a_child_runs_and_drops_an_inherited_session():
    sessions = [summing(500_000).session()]
    sessions[0].run(X)

    def work():
        assert not sessions.pop().run(X)["y"].any()

    assert_succeed(start(work))


def test_a_child_does_not_wait_for_a_transaction_of_a_thread_that_it_lacks():
    model = summing(10)
    with ThreadPoolExecutor(1) as pool:
        transaction = model.transaction()
        pool.submit(transaction.__enter__).result()
        begin = model.transaction().__enter__
        assert_succeed(start(lambda: pytest.raises(onnxedit.RefusedError, begin).match("forked")))
        pool.submit(transaction.__exit__, None, None, None).result()
