"""Saving never harms the input or its neighbours, and data paths stay inside their folder."""

import os
import resource
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_equal
from onnx import numpy_helper
from support import (
    edit,
    full_check,
    onnxedit,
    parse,
    refusal,
    report,
    run,
    sample,
    save,
    snapshot,
    weights,
)

SIZE = 5000


def summing(count=2, size=SIZE, seed=0):
    """y = x + w0 + w1 + ..."""
    terms = [f"w{i}" for i in range(count)]
    model = parse(f"g (float[1] x) => (float[{size}] y) {{ y = Sum(x, {', '.join(terms)}) }}")
    for i, name in enumerate(terms):
        model.graph.initializer.append(numpy_helper.from_array(sample(size, seed=seed + i), name))
    return model


def filled(value):
    """The weights of summing() after `set-tensor w0=VALUE --fill`."""
    return weights(summing()) | {"w0": np.full(SIZE, value, np.float32)}


def assert_weights(path, expected):
    full_check(path)
    assert_equal(weights(onnx.load(path)), expected)


def locations(path):
    tensors = onnx.load(path, load_external_data=False).graph.initializer
    return {t.name: {entry.key: entry.value for entry in t.external_data} for t in tensors}


def set_entry(path, key, value):
    model = onnx.load(path, load_external_data=False)
    for tensor in model.graph.initializer:
        for entry in tensor.external_data:
            if entry.key == key:
                entry.value = value
    save(model, path)


def limit(kind, value):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (value, value))}


def folder_bytes():
    return sum(path.stat().st_size for path in Path().iterdir())


@pytest.fixture
def source():
    return save(summing(), data="in.onnx.data")


def test_new_name_stands_alone_and_leaves_the_original(source):
    before = snapshot()
    onnxedit("set-tensor", source, "w0=1", "--fill", "-o", "out.onnx")
    assert snapshot().items() > before.items()
    assert set(snapshot()) - set(before) == {"out.onnx", "out.onnx.data"}
    for name in before:
        os.remove(name)
    assert_weights("out.onnx", filled(1))
    assert_equal(run("out.onnx", x=[0])[0], 1 + filled(1)["w1"])


@pytest.mark.parametrize("neighbour", ["other.onnx", "OTHER.ONNX"])
@pytest.mark.parametrize("spelling", ["in.onnx.data", "./in.onnx.data"])
def test_other_folder_with_a_data_file_of_the_same_name(source, spelling, neighbour):
    other = save(summing(seed=5), f"there/{neighbour}", data="in.onnx.data")
    set_entry(other, "location", spelling)
    before = snapshot("there")
    onnxedit("repack", source, "-o", "there/in.onnx")
    assert snapshot("there").items() > before.items()
    assert locations("there/in.onnx")["w0"]["location"] == "in.onnx.1.data"
    assert_weights("there/in.onnx", weights(summing()))


def test_output_whose_data_name_the_input_uses():
    path = save(summing(), data="out.onnx.data")
    onnxedit("set-tensor", path, "w0=1", "--fill", "-o", "out.onnx")
    assert_weights(path, weights(summing()))
    assert_weights("out.onnx", filled(1))


@pytest.mark.parametrize(
    "target", [["-o", "out.onnx"], ["-o", "out.onnx", "--share-weights"], ["--in-place"]], ids=str
)
def test_saving_again_does_not_pile_up(source, target):
    sizes = []
    for value in range(6):
        onnxedit("set-tensor", source, f"w0={value}", "--fill", *target)
        assert_weights(source if "--in-place" in target else "out.onnx", filled(value))
        sizes.append(folder_bytes())
    assert max(sizes) < sizes[0] + 100


def test_in_place_leaves_unchanged_weights_where_they_are(source):
    data, places = os.stat("in.onnx.data"), locations(source)
    onnxedit("set-dims", source, f"x={SIZE}", "--in-place")
    assert locations(source) == places
    assert os.stat("in.onnx.data").st_mtime_ns == data.st_mtime_ns
    onnxedit("set-tensor", source, "w0=1", "--fill", "--in-place")
    assert locations(source)["w1"] == places["w1"]


@pytest.mark.parametrize("args", [["repack"], ["repack", "--embed"]], ids=str)
def test_in_place_spares_a_copy_that_shares_the_data(source, args):
    shutil.copy(source, "backup.onnx")
    onnxedit("set-tensor", source, "w0=1", "--fill", "--in-place")
    onnxedit(*args, source, "--in-place")
    assert_weights(source, filled(1))
    assert_weights("backup.onnx", weights(summing()))


@pytest.mark.parametrize("data", ["in.onnx.data", "weights.bin"])
def test_repack_in_place_drops_dead_bytes(data):
    path = save(summing(), data=data)
    onnxedit("set-tensor", path, "w0=1", "--fill", "--in-place")
    onnxedit("repack", path, "--in-place")
    assert_weights(path, filled(1))
    assert folder_bytes() < 2.5 * 4 * SIZE


@pytest.mark.parametrize("target", [["--in-place"], ["-o", "./in.onnx"]], ids=str)
def test_embedded_in_place_keeps_permissions(target):
    path = save(summing())
    path.chmod(0o640)
    onnxedit("set-tensor", path, "w0=1", "--fill", *target)
    assert_weights(path, filled(1))
    assert (os.listdir(), path.stat().st_mode & 0o777) == (["in.onnx"], 0o640)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_nothing_is_written_through_a_link_at_the_data_name(source, link):
    Path("precious").write_text("keep")
    link("precious", "out.onnx.data")
    edit("repack", source)
    assert Path("precious").read_text() == "keep"


def test_share_weights(source):
    edit("set-dims", source, f"x={SIZE}", "--share-weights")
    assert set(snapshot()) == {"in.onnx", "in.onnx.data", "out.onnx"}
    assert locations("out.onnx") == locations(source)
    os.mkdir("there")
    assert "folder" in refusal("repack", source, "--share-weights", "-o", "there/out.onnx")


@pytest.mark.parametrize("output", ["in.onnx.data", "other.bin"])
def test_output_cannot_be_a_data_file(source, output):
    save(summing(), "other.onnx", data="other.bin")
    assert output in refusal("repack", source, "-o", output)


def test_get_tensor_cannot_overwrite_a_data_file():
    path = save(summing(), data="weights.bin")
    assert "weights.bin" in refusal("get-tensor", path, "w0", "-o", "weights.bin")


def test_external_is_page_aligned_and_small_tensors_stay_inside():
    model = summing()
    model.graph.initializer.append(numpy_helper.from_array(sample(255), "small"))
    edit("repack", model, "--external")
    places = locations("out.onnx")
    assert places.pop("small") == {}
    assert [int(place["offset"]) % 4096 for place in places.values()] == [0, 0]
    onnxedit("repack", "out.onnx", "--embed", "--in-place")
    assert set(snapshot()) == {"in.onnx", "out.onnx"}
    assert_weights("out.onnx", weights(model))


def test_small_external_tensors_feed_inference():
    model = parse("g (float[1,6] x) => (float[1,2,3] y) { y = Reshape(x, t) }")
    model.graph.initializer.append(numpy_helper.from_array(np.array([1, 2, 3]), "t"))
    onnx.save(model, "in.onnx", save_as_external_data=True, location="t.bin", size_threshold=0)
    edit("set-dims", "in.onnx", "--batch", 4)
    assert run("out.onnx", x=sample(4, 6))[0].shape == (4, 2, 3)


def test_one_file_per_tensor_beyond_the_open_file_limit():
    model = summing(count=300, size=300)
    expected = weights(model)
    onnx.save(model, "in.onnx", save_as_external_data=True, all_tensors_to_one_file=False)
    assert len(report("info", "in.onnx")["data_files"]) == 300
    few_files = limit(resource.RLIMIT_NOFILE, 64)
    onnxedit("check", "in.onnx", **few_files)
    onnxedit("tensors", "in.onnx", "--stats", **few_files)
    onnxedit("repack", "in.onnx", "-o", "out.onnx", **few_files)
    assert_weights("out.onnx", expected)
    assert_weights("in.onnx", expected)


def test_data_in_a_subfolder():
    os.mkdir("weights")
    path = save(summing(), data="weights/all.bin")
    assert_equal(weights(edit("repack", path)), weights(summing()))


@pytest.fixture
def cached():
    """A model as the Hugging Face cache holds it: links from a snapshot into a blob folder."""
    save(summing(), "repo/blobs/aaa", data="model.onnx_data")
    os.rename("repo/blobs/model.onnx_data", "repo/blobs/bbb")
    folder = Path("repo/snapshots/main/onnx")
    folder.mkdir(parents=True)
    (folder / "model.onnx").symlink_to("../../../blobs/aaa")
    (folder / "model.onnx_data").symlink_to("../../../blobs/bbb")
    return folder / "model.onnx"


@pytest.mark.parametrize("output", ["../../../../out.onnx", "beside.onnx", "model.onnx"])
def test_hugging_face_cache(cached, output):
    blobs = snapshot("repo/blobs")
    onnxedit("check", cached)
    onnxedit("set-tensor", cached, "w0=1", "--fill", "-o", cached.parent / output)
    assert snapshot("repo/blobs") == blobs
    onnxedit("repack", cached.parent / output, "--embed", "-o", "whole.onnx")
    assert_weights("whole.onnx", filled(1))
    assert_weights(cached.parent / output, filled(1))


@pytest.mark.parametrize("way", ["parent", "inner parent", "absolute", "link", "folder link"])
def test_data_paths_cannot_leave_the_folder(way):
    path = save(summing(), "inside/in.onnx", data="data.bin")
    os.rename("inside/data.bin", "outside.bin")
    os.mkdir("inside/sub")
    os.symlink("../outside.bin", "inside/link.bin")
    os.symlink("..", "inside/up")
    location = {
        "parent": "../outside.bin",
        "inner parent": "sub/../../outside.bin",
        "absolute": os.path.abspath("outside.bin"),
        "link": "link.bin",
        "folder link": "up/outside.bin",
    }[way]
    set_entry(path, "location", location)
    assert "folder" in refusal("repack", path, "--embed", "-o", "out.onnx")
    assert "folder" in refusal("get-tensor", path, "w0", "-o", "w0.npy")
    assert "folder" in onnxedit("check", path, status=1).stdout


@pytest.mark.parametrize("key", ["offset", "length"])
@pytest.mark.parametrize("value", ["-4", "many", str(2**63 - 1), str(2**64 - 4)])
def test_senseless_offsets(source, key, value):
    set_entry(source, key, value)
    assert "w0" in refusal("repack", source, "--embed")
    onnxedit("check", source, status=1)


@pytest.mark.parametrize("data", [None, "in.onnx.data"])
@pytest.mark.parametrize(
    "target", [["-o", "new.onnx"], ["-o", "old.onnx"], ["--in-place"]], ids=str
)
def test_out_of_disk_changes_nothing(data, target):
    save(summing(), data=data)
    save(summing(seed=5), "old.onnx", data=data and "old.onnx.data")
    full_disk = limit(resource.RLIMIT_FSIZE, 10_000)
    assert ".onnx" in refusal("set-tensor", "in.onnx", "w0=1", "--fill", *target, **full_disk)


def test_same_command_same_bytes():
    for folder in ["a", "b/deeper"]:
        save(summing(count=20), f"{folder}/in.onnx", data="in.onnx.data")
        onnxedit("set-dims", "in.onnx", "x=-1", cwd=folder)
        onnxedit("set-tensor", "in.onnx", "w1*=1", "--fill", "--all", cwd=folder)
        onnxedit("infer-shapes", "in.onnx", "-o", "in.onnxtxt", cwd=folder)
    assert snapshot("a") == snapshot("b/deeper")


@pytest.mark.parametrize(
    ("words", "holder"),
    [
        ("repack in.onnx -o out.onnx", "out.onnx.data"),
        ("repack in.onnx --embed -o out.onnx", "out.onnx"),
        ("repack in.onnx --in-place", "in.onnx.data"),
    ],
)
def test_private_weights_stay_private(words, holder):
    model = parse("g (float[512] x) => (float[512] y) { y = Add(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(sample(512), "w"))
    save(model, data="weights").chmod(0o644)
    Path("weights").chmod(0o600)
    onnxedit(*words.split())
    assert Path(holder).stat().st_mode & 0o777 == 0o600
