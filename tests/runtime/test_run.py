"""`run` on files and folders: classes, inner values, saving and latency."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from support import onnxedit, parse, refusal, report, run, sample, save

LABELS = ["cat", "dog", "sea lion", "fox", "owl"]
PAIR = "g (float[2] a, float[2] b) => (float[2] y) { y = Sub(a, b) }"


def classifier(batch=1):
    model = parse(f"""g (float[{batch},6] x) => (float[{batch},5] y) {{
        logits = MatMul(x, w)
        y = Softmax(logits) }}""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(sample(6, 5, seed=99), "w"))
    save(model)
    return model


def write_samples(count, extension=".npy", folder="samples", shape=(1, 6), seed=0):
    Path(folder).mkdir()
    samples = {f"s{i}": sample(*shape, seed=seed + i) for i in range(count)}
    for name, array in samples.items():
        path = f"{folder}/{name}{extension}"
        np.save(path, array) if extension == ".npy" else array.tofile(path)
    return samples


def values(entry, name="y"):
    output = entry["outputs"][name]
    return np.reshape(output["values"], output["shape"])


@pytest.mark.parametrize("extension", [".bin", ".npy"])
@pytest.mark.parametrize("batch", [1, "N"])
def test_a_folder_gives_the_best_classes_of_each_file(extension, batch):
    model = classifier(batch)
    samples = write_samples(12, extension)
    Path("samples/labels.txt").write_text("\n".join(LABELS))
    Path(f"samples/._s0{extension}").write_bytes(b"resource fork")
    result = report(
        "run", "in.onnx", "--input", "samples", "--top", 3, "--labels", "samples/labels.txt"
    )
    assert [entry["name"] for entry in result["samples"]] == list(samples)
    for entry, x in zip(result["samples"], samples.values(), strict=True):
        scores = run(model, x=x)[0][0]
        best = np.argsort(-scores)[:3]
        assert [top["class"] for top in entry["top"]] == best.tolist()
        assert [top["label"] for top in entry["top"]] == [LABELS[i] for i in best]
        assert [top["score"] for top in entry["top"]] == pytest.approx(scores[best], rel=1e-4)


def test_the_table_has_a_line_for_each_class():
    model = classifier()
    samples = write_samples(2)
    Path("labels.txt").write_text("\n".join(LABELS))
    result = onnxedit("run", "in.onnx", "--input", "samples/", "--top", 1, "--labels", "labels.txt")
    for line, (name, x) in zip(result.stdout.splitlines()[1:], samples.items(), strict=True):
        assert line.startswith(name) and line.endswith(LABELS[run(model, x=x)[0].argmax()])
    assert not result.stderr


def test_each_row_of_a_batch_has_its_classes():
    model = classifier("N")
    sample(3, 6).tofile("x.bin")
    top = report("run", "in.onnx", "--input", "x.bin", "--top", 1)["samples"][0]["top"]
    assert [entry["class"] for entry in top] == run(model, x=sample(3, 6))[0].argmax(1).tolist()


def test_labels_must_be_as_many_as_the_classes():
    classifier()
    Path("labels.txt").write_text("a\nb\nc\n")
    error = refusal("run", "in.onnx", "--labels", "labels.txt")
    assert "3 labels" in error and "5 classes" in error


@pytest.mark.parametrize("batch", [1, "N"])
@pytest.mark.parametrize("size", [0, 20, 48])
def test_a_sample_of_the_wrong_size_does_not_stop_the_rest(batch, size):
    classifier(batch)
    write_samples(4, ".bin")
    Path("samples/s1.bin").write_bytes(bytes(size))
    result = onnxedit("run", "in.onnx", "--input", "samples", "--top", 1, status=2)
    assert all(part in result.stderr for part in ["s1.bin", f" {size} bytes", "24 bytes"])
    assert [line.split()[0] for line in result.stdout.splitlines()[1:]] == ["s0", "s2", "s3"]


def test_of_two_samples_the_odd_one_is_blamed():
    classifier()
    write_samples(2)
    np.save("samples/s0.npy", sample(1, 7))
    bad, good = report("run", "in.onnx", "--input", "samples", status=2)["samples"]
    assert "28 bytes" in bad["error"] and "24 bytes" in bad["error"]
    assert "error" not in good and good["outputs"]


def test_folders_pair_up_by_file_name():
    save(parse(PAIR))
    a = write_samples(3, folder="left", shape=(2,))
    b = write_samples(3, ".bin", folder="right", shape=(2,), seed=10)
    result = report("run", "in.onnx", "--input", "a=left", "b=right")["samples"]
    for entry, name in zip(result, a, strict=True):
        np.testing.assert_allclose(values(entry), a[name] - b[name], rtol=1e-6)
    Path("right/s1.bin").unlink()
    assert "s1" in refusal("run", "in.onnx", "--input", "a=left", "b=right")


def test_a_folder_with_one_file_left_does_not_serve_other_samples():
    save(parse(PAIR))
    write_samples(2, folder="left", shape=(2,))
    write_samples(1, folder="right", shape=(2,))
    assert "s1" in refusal("run", "in.onnx", "--input", "a=left", "b=right")


def test_a_sample_named_like_the_input_does_not_hide_the_others():
    save(parse(PAIR))
    Path("left").mkdir()
    for name in "acd":
        np.save(f"left/{name}.npy", sample(2))
    result = report("run", "in.onnx", "--input", "a=left")
    assert [entry["name"] for entry in result["samples"]] == ["a", "c", "d"]


def test_inputs_that_were_made_up_are_named():
    np.save("a.npy", sample(2))
    assert report("run", save(parse(PAIR)), "--input", "a=a.npy")["made_up"] == ["b"]


def test_a_file_for_one_of_several_inputs_needs_its_name():
    np.save("f.npy", sample(2))
    assert "NAME=" in refusal("run", save(parse(PAIR)), "--input", "f.npy")


def test_a_mistyped_input_gets_the_nearest_name():
    np.save("f.npy", sample(2))
    save(parse("g (float[2] pixels) => (float[2] y) { y = Neg(pixels) }"))
    assert "pixels" in refusal("run", "in.onnx", "--input", "pixles=f.npy")


def test_raw_bytes_with_several_open_dims_need_dims():
    save(parse("g (float[N,H,W] x) => (float[N,H,W] y) { y = Neg(x) }"))
    sample(1, 2, 3).tofile("x.bin")
    assert "--dims" in refusal("run", "in.onnx", "--input", "x.bin")
    entry = report("run", "in.onnx", "--input", "x.bin", "--dims", "x=1,2,3")["samples"][0]
    np.testing.assert_allclose(values(entry), -sample(1, 2, 3), rtol=1e-6)


def test_a_default_value_can_be_overridden():
    save(parse("g (float[2] x, float k) => (float[2] y) <float k = {2}> { y = Mul(x, k) }"))
    np.save("x.npy", np.float32([1, 2]))
    np.save("k.npy", np.float32(5))
    assert values(report("run", "in.onnx", "--input", "x.npy")["samples"][0]).tolist() == [2, 4]
    entry = report("run", "in.onnx", "--input", "x=x.npy", "k=k.npy")["samples"][0]
    assert values(entry).tolist() == [5, 10]


def test_any_value_can_be_printed_and_saved():
    classifier()
    x = sample(1, 6)
    np.save("one.npy", x)
    args = ["--input", "one.npy", "--outputs", "log*,x", "w", "--save", "out"]
    entry = report("run", "in.onnx", *args)["samples"][0]
    for name, wanted in {"logits": x @ sample(6, 5, seed=99), "x": x}.items():
        np.testing.assert_allclose(values(entry, name), wanted, rtol=1e-5)
        np.testing.assert_allclose(np.load(f"out/one/{name}.npy"), wanted, rtol=1e-5)
    np.testing.assert_array_equal(np.load("out/one/w.npy"), sample(6, 5, seed=99))
    assert "logits" in refusal("run", "in.onnx", "--outputs", "logit")


@pytest.mark.parametrize("name", ["/layer.0/Add_0", "../../up", "out:0", "..", "a=b", "n" * 300])
def test_saved_names_stay_in_the_folder_and_are_read_back(name):
    model = parse("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    model.graph.output[0].name = model.graph.node[0].output[0] = name
    onnxedit("run", save(model), "--save", "out")
    assert [str(path.parent) for path in Path().rglob("*.npy")] == ["out/sample"]
    assert report("compare", "in.onnx", "--expect", "out")["outputs"][0]["name"] == name


@pytest.mark.parametrize(
    "text",
    [
        "g (string[2] x) => (string[2] y) { y = Identity(x) }",
        "g (float[2] x) => (bfloat16[2] y) { y = Cast<to = 16>(x) }",
        "g (bool[3] x) => (bool[3] y) { y = Not(x) }",
        "g (float x) => (float y) { y = Neg(x) }",
        "g (float[2] x) => (seq(float[2]) y) { y = SequenceConstruct(x, x) }",
    ],
    ids=["string", "bfloat16", "bool", "scalar", "sequence"],
)
def test_expect_reads_what_save_wrote(text):
    onnxedit("run", save(parse(text)), "--save", "out")
    assert report("compare", "in.onnx", "--expect", "out")["ok"]


def test_saved_samples_pair_up_with_their_inputs():
    classifier()
    write_samples(10)
    onnxedit("run", "in.onnx", "--input", "samples", "--save", "out")
    args = ["compare", "in.onnx", "--input", "samples", "--expect", "out"]
    assert report(*args)["samples"] == 10
    np.save("out/s7/y.npy", np.load("out/s7/y.npy") + 0.5)
    assert report(*args, status=1)["outputs"][0]["worst_sample"] == "s7"


def test_repeat_reports_latency():
    classifier()
    latency = report("run", "in.onnx", "--repeat", 7)["latency_ms"]
    assert latency["runs"] == 7 and latency["min"] <= latency["median"] <= latency["max"]
    assert "latency" in onnxedit("run", "in.onnx", "--repeat", 2).stdout


@pytest.mark.parametrize("args", [["--repeat", "0"], ["--top", "0"], ["--seed", "x"]])
def test_bad_numbers_are_refused(args):
    classifier()
    assert args[0] in refusal("run", "in.onnx", *args)
