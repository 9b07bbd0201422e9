"""Whatever happens during a save, the output is the old model or the new, and no edit is lost."""

import contextlib
import ctypes
import itertools
import locale
import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support import (
    BINARY,
    ROOT,
    full_check,
    onnxedit,
    parse,
    refusal,
    report,
    save,
    snapshot,
    weights,
)

import onnxedit as module

SIZE = 500_000


def filled(value, size=SIZE):
    model = parse(f"g (float[{size}] x) => (float[{size}] y) {{ y = Sum(x, w0, w1, w2) }}")
    for i in range(3):
        model.graph.initializer.append(
            numpy_helper.from_array(np.full(size, value, np.float32), f"w{i}")
        )
    return model


def value_in(path):
    """The one number that all its weights hold."""
    (value,) = {float(f(w)) for w in weights(onnx.load(path)).values() for f in (np.min, np.max)}
    return value


def start_fill(value, output, source="in.onnx"):
    return subprocess.Popen(
        [BINARY, "set-tensor", source, f"w?={value}", "--fill", "--all", "-o", output],
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


@pytest.mark.parametrize(
    "stop", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM], ids=lambda it: it.name
)
@pytest.mark.parametrize("data", [None, "in.onnx.data"])
@pytest.mark.parametrize("output", ["in.onnx", "out.onnx"])
def test_a_save_stopped_at_any_moment(output, data, stop):
    save(filled(0), data=data)
    start = time.monotonic()
    assert start_fill(0, output).wait() == 0
    duration, chance, held = time.monotonic() - start, random.Random(0), 0
    for value in range(1, 51 if stop == signal.SIGKILL else 16):
        with start_fill(value, output) as process:
            time.sleep(duration * chance.uniform(0.3, 1.1))
            process.send_signal(stop)
        assert process.returncode in (0, -stop)
        assert value_in(output) in ((value,) if process.returncode == 0 else (held, value))
        held = value_in(output)
        if stop != signal.SIGKILL:
            assert len(os.listdir()) == len({output, "in.onnx"}) * (2 if data else 1)
    assert output == "in.onnx" or value_in("in.onnx") == 0
    assert start_fill(0, output).wait() == 0
    if data:
        assert sum(path.stat().st_size for path in Path().iterdir()) < 2.1 * 12 * SIZE


def system_calls(*args):
    """Runs the command, and yields while it is stopped before and after each system call.

    Closing the generator kills the command there.
    """
    trace_me, run_to_next_call = 0, 24
    ptrace = ctypes.CDLL(None).ptrace
    ptrace.argtypes = [ctypes.c_long] * 4
    with subprocess.Popen(
        [BINARY, *args], stdout=subprocess.DEVNULL, preexec_fn=lambda: ptrace(trace_me, 0, 0, 0)
    ) as process:
        try:
            while os.WIFSTOPPED(status := os.waitpid(process.pid, 0)[1]):
                yield
                assert ptrace(run_to_next_call, process.pid, 0, 0) == 0
            assert status == 0
        finally:
            process.kill()


def listing():
    return {entry.name: entry.stat()[:7] for entry in os.scandir()}


def content(path):
    """The weights of a model that ONNX's checker and loader accept, each of which is one number."""
    full_check(path)
    return [(w.size, *np.unique(w)) for w in weights(onnx.load(path)).values()]


@pytest.mark.parametrize("data", [False, True], ids=["embedded", "external"])
@pytest.mark.parametrize(
    ("words", "output"),
    [
        ("set-tensor a.onnx w0=3 --fill -o b.onnx", "b.onnx"),
        ("set-tensor a.onnx w0=3 --fill --share-weights -o b.onnx", "b.onnx"),
        ("set-tensor a.onnx w0=3 --fill --in-place", "a.onnx"),
        ("merge a.onnx b.onnx -o b.onnx", "b.onnx"),
        ("merge a.onnx b.onnx -o a.onnx", "a.onnx"),
        ("repack a.onnx --external --in-place", "a.onnx"),
        ("repack a.onnx --embed --in-place", "a.onnx"),
        ("repack a.onnx --external -o b.onnx", "b.onnx"),
        ("repack a.onnx --embed -o b.onnx", "b.onnx"),
    ],
)
def test_a_kill_at_each_system_call(words, output, data):
    def start():
        for name in os.listdir():
            os.remove(name)
        for value, name in enumerate(["a.onnx", "b.onnx"], 1):
            save(filled(value, 2000), name, data=f"{name}.data" if data else None)
        return system_calls(*words.split())

    (other,) = {"a.onnx", "b.onnx"} - {output}
    calls = start()
    old, untouched = content(output), content(other)
    assert sum(1 for _ in calls) > 100
    new = content(output)
    # Kills at two calls between which the folder does not change leave the same, so one will do.
    for changes in itertools.count(1):
        with contextlib.closing(start()) as calls:
            states = itertools.groupby(listing() for _ in calls)
            if next(itertools.islice(states, changes, None), None) is None:
                break
        assert content(output) in (old, new) and content(other) == untouched
        onnxedit("repack", output, "--external", "--in-place")
        assert len([name for name in os.listdir() if other not in name]) == 2
    assert changes > 2


def test_an_output_that_is_replaced_keeps_the_name_of_its_data():
    save(filled(0, 2000), data="in.onnx.data")
    for value in range(3):
        result = report("set-tensor", "in.onnx", f"w?={value}", "--fill", "--all", "-o", "out.onnx")
        assert [file["path"] for file in result["written"]] == ["out.onnx", "out.onnx.data"]
        assert (result["removed"], len(os.listdir()), value_in("out.onnx")) == ([], 4, value)


def test_a_data_file_stays_only_if_it_holds_the_right_bytes():
    save(filled(1, 50_000), data="in.onnx.data")
    onnxedit("rename", "in.onnx", "x=a", "-o", "out.onnx")
    first = os.stat("out.onnx.data").st_ino
    onnxedit("rename", "in.onnx", "x=b", "-o", "out.onnx")
    assert os.stat("out.onnx.data").st_ino == first
    assert onnx.load("out.onnx").graph.input[0].name == "b"
    with open("out.onnx.data", "r+b") as file:
        file.seek(-1, os.SEEK_END)
        file.write(b"\0")
    onnxedit("rename", "in.onnx", "x=b", "-o", "out.onnx")
    assert value_in("out.onnx") == 1


@pytest.mark.parametrize("data", [None, "in.onnx.data"])
def test_of_edits_in_place_at_once_each_is_kept_or_refused(data):
    targets = [["--in-place"], ["--in-place"], ["-o", "./in.onnx"]]
    for _ in range(8):
        for name in os.listdir():
            os.remove(name)
        save(filled(0, 50_000), data=data)
        processes = [
            subprocess.Popen([BINARY, "set-tensor", "in.onnx", f"w{i}=1", "--fill", *target])
            for i, target in enumerate(targets)
        ]
        statuses = [process.wait() for process in processes]
        assert 0 in statuses and set(statuses) <= {0, 2}
        assert content("in.onnx") == [(50_000, status == 0) for status in statuses]


@pytest.mark.parametrize("data", [None, "in.onnx.data"])
@pytest.mark.parametrize("merged", [False, True])
def test_a_save_does_not_undo_an_edit_made_since_the_load(data, merged):
    save(filled(0, 2000), data=data)
    model = module.load("in.onnx")
    if merged:
        model, second = module.from_proto(filled(1, 2000)), model
        model.merge(second)
    model.copy().save("in.onnx")
    model.save("in.onnx")
    onnxedit("set-metadata", "in.onnx", "by=another", "--in-place")
    before = snapshot()
    with pytest.raises(module.Error, match="would undo"):
        model.save("in.onnx")
    assert snapshot() == before
    model.save("other.onnx")
    assert content("other.onnx") == content("in.onnx")


@pytest.mark.parametrize("data", [None, "in.onnx.data"])
def test_saves_to_one_path_at_once(data):
    save(filled(0), data=data)
    for _ in range(10):
        processes = [start_fill(value, "out.onnx") for value in (1, 2, 3)]
        assert [process.wait() for process in processes] == [0, 0, 0]
        assert value_in("out.onnx") in (1, 2, 3)
        assert len(os.listdir()) == (4 if data else 2)


@pytest.mark.parametrize("data", [None, "in.onnx.data"])
@pytest.mark.parametrize("damage", ["truncate", "overwrite"])
@pytest.mark.parametrize("output", ["in.onnx", "out.onnx"])
def test_an_input_that_changes_between_load_and_save(output, damage, data):
    source = data or "in.onnx"
    save(filled(1), data=data)
    os.utime(source, (0, 0))
    model = module.load("in.onnx")
    model.rename({"x": "z"})
    with open(source, "r+b") as file:
        file.seek(5000)
        file.truncate() if damage == "truncate" else file.write(b"changed")
    before = snapshot()
    for use in (lambda: model.save(output), model.run, model.to_proto, lambda: model.tensors["w2"]):
        with pytest.raises(module.Error, match="changed after it was opened"):
            use()
    assert snapshot() == before


def without_privileges():
    """The command, run so that file modes bind it even as root."""
    drop = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    return [*drop, BINARY]


@pytest.mark.parametrize("output", [["--in-place"], ["-o", "models/out.onnx"], ["--dry-run"]])
def test_a_read_only_folder(output):
    save(filled(1), "models/in.onnx", data="in.onnx.data")
    before = snapshot()
    with contextlib.ExitStack() as stack:
        os.chmod("models", 0o555)
        stack.callback(os.chmod, "models", 0o755)
        result = subprocess.run(
            [*without_privileges(), "rename", "models/in.onnx", "x=z", *output],
            capture_output=True,
            text=True,
        )
    assert (result.returncode, "Permission denied" in result.stderr) == (2, True)
    assert snapshot() == before


def test_spaces_and_korean_names_change_nothing():
    save(filled(1, 2000), "plain/in.onnx", data="in.onnx.data")
    save(filled(1, 2000), "내 모델/입력 파일.onnx", data="가중치 1.data")
    np.save("내 모델/새 값.npy", np.full(2000, 2, np.float32))
    for source, output in (
        ("plain/in.onnx", "plain/결과 1.onnx"),
        ("내 모델/입력 파일.onnx", "내 모델/결과 1.onnx"),
    ):
        result = onnxedit(
            "set-tensor",
            source,
            "w?=@내 모델/새 값.npy",
            "--all",
            "--verify",
            "-o",
            output,
            env=os.environ | {"LC_ALL": "C"},
        )
        assert output in result.stdout and value_in(output) == 2
        onnxedit("run", output, "--save", "출력 폴더")
    assert snapshot("plain")["결과 1.onnx"] == snapshot("내 모델")["결과 1.onnx"]
    assert "없는 파일.onnx" in refusal("info", "없는 파일.onnx")


@pytest.fixture
def comma_locale(monkeypatch):
    """Builds a locale that differs from C in its numbers alone."""
    characters = "".join(f"<U{code:04X}> /x{code:02x}\n" for code in range(128))
    Path("ascii").write_text(
        f"<code_set_name> ANSI_X3.4-1968\n<escape_char> /\nCHARMAP\n{characters}END CHARMAP\n"
    )
    Path("source").write_text(
        'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n'
    )
    subprocess.run(
        [shutil.which("localedef"), "-c", "-f", "./ascii", "-i", "./source", "./comma"],
        capture_output=True,
    )
    monkeypatch.setenv("LOCPATH", os.getcwd())
    monkeypatch.setenv("LC_NUMERIC", "comma")
    monkeypatch.delenv("LC_ALL", raising=False)
    yield
    locale.setlocale(locale.LC_NUMERIC, "C")


def test_a_decimal_comma_changes_nothing(comma_locale):
    script = """set-clip --min -0.5 --max 1234.5
        set-attr alpha=0.25 --op Gemm
        add-node 'z = Elu<alpha=1.5>(output)'
        add-output z
        simplify"""

    def everything():
        model = module.load(ROOT / "examples" / "classifier.onnxtxt")
        report = model.apply(script)
        return (
            model.to_bytes(),
            model.to_text(max_elements=None),
            model.to_svg(),
            repr(report),
            model.run()["z"].tolist(),
        )

    usual = everything()
    locale.setlocale(locale.LC_NUMERIC, "")
    assert locale.localeconv()["decimal_point"] == ","
    assert everything() == usual
    onnxedit("apply", ROOT / "examples" / "classifier.onnxtxt", "-", "-o", "out.onnx", input=script)
    assert Path("out.onnx").read_bytes() == usual[0]
