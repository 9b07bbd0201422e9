"""ONNX's test_data_set_N folders, and the names inside .pb files."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support import onnxedit, parse, refusal, report, sample, save

NEG = "g (float[3] x) => (float[3] y) { y = Neg(x) }"
SUB = """g (float[3] a, float[3] b) => (float[3] y, float[3] z) { y = Sub(a, b) z = Sub(b, a) }"""
NODE_TESTS = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"


def write(folder, **files):
    """Each file is an array, or an array and the name to put inside."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    for stem, content in files.items():
        array, name = content if isinstance(content, tuple) else (content, None)
        proto = numpy_helper.from_array(array, name)
        Path(folder, f"{stem}.pb").write_bytes(proto.SerializeToString())


@pytest.mark.parametrize("path", ["m", "m/", "m/test_data_set_1", "m/test_data_set_1/"])
@pytest.mark.parametrize("wrong", [False, True])
def test_inputs_and_outputs_are_told_apart(path, wrong):
    save(parse(NEG), "m/model.onnx")
    Path("m/weights.bin").write_bytes(bytes(12))
    for i in range(2):
        x = sample(3, seed=i)
        write(f"m/test_data_set_{i}", input_0=x, output_0=x if wrong and i == 1 else -x)
    count = 1 if "set" in path else 2
    assert len(report("run", "m/model.onnx", "--input", path)["samples"]) == count
    for inputs in [["--input", path], []]:
        result = report("compare", "m/model.onnx", *inputs, "--expect", path, status=int(wrong))
        assert result["samples"] == count and not result["made_up"]


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("folder", ["test_data_set_0", "data"])
def test_files_go_by_their_own_names_or_else_by_number(named, folder):
    a, b = sample(3), sample(3, seed=1)
    if named:
        files = {"input_0": (b, "b"), "input_1": (a, "a")}
        files |= {"output_0": (b - a, "z"), "output_1": (a - b, "y")}
    else:
        files = {"input_0": a, "input_1": b, "output_0": a - b, "output_1": b - a}
    write(folder, **files)
    inputs, outputs = (sorted(Path(folder).glob(f"{it}_*")) for it in ["input", "output"])
    for args in [[folder, "--expect", folder], [*inputs, "--expect", *outputs]]:
        result = report("compare", save(parse(SUB)), "--input", *args)
        assert (result["samples"], len(result["outputs"])) == (1, 2)


def test_any_pb_file_goes_by_its_own_name():
    a, b = sample(3), sample(3, seed=1)
    write("in", first=(b, "b"), second=(a, "a"))
    write(".", result=(a - b, "y"))
    for inputs in [["in"], ["in/first.pb", "in/second.pb"]]:
        assert report("compare", save(parse(SUB)), "--input", *inputs, "--expect", "result.pb")[
            "ok"
        ]


def test_numbered_files_in_another_folder_are_samples_of_the_only_input():
    write("many", input_0=sample(3), input_1=sample(3, seed=1))
    assert len(report("run", save(parse(NEG)), "--input", "many")["samples"]) == 2


def test_test_data_that_does_not_fit_is_refused():
    write("test_data_set_0", input_0=sample(3), input_1=sample(3))
    assert "input_1.pb" in refusal("run", save(parse(NEG)), "--input", "test_data_set_0")
    Path("test_data_set_0/input_1.pb").unlink()
    assert '"y"' in refusal("compare", "in.onnx", "--expect", "test_data_set_0")


@pytest.mark.parametrize(
    "name",
    [
        "sequence_insert_at_back",
        "sequence_map_add_2_sequences",
        "identity_sequence",
        "identity_opt",
        "if_opt",
        "loop13_seq",
        "optional_has_element_empty_optional_input",
        "optional_get_element_optional_sequence",
        "split_to_sequence_1",
        "castlike_FLOAT_to_INT2",
        "castlike_UINT2_to_FLOAT",
        "blackmanwindow",
    ],
)
def test_onnxs_own_test_data(name):
    folder = NODE_TESTS / f"test_{name}"
    result = report("compare", folder / "model.onnx", "--expect", folder)
    assert result["ok"] and not result["made_up"]


def test_a_wrong_sequence_is_found():
    save(parse("g (seq(float[3]) s) => (seq(float[3]) t) { t = Identity(s) }"))
    folder = Path("test_data_set_0")
    folder.mkdir()
    x = sample(3)
    for given, expected in [([x], [x]), ([], []), ([x], []), ([], [x]), ([x, x], [x, -x])]:
        for stem, arrays in [("input_0", given), ("output_0", expected)]:
            (folder / f"{stem}.pb").write_bytes(numpy_helper.from_list(arrays).SerializeToString())
        status = int(not np.array_equal(given, expected))
        onnxedit("compare", "in.onnx", "--expect", folder, status=status)
    write(folder, output_0=(x, "t"))
    assert "SequenceProto" in refusal("compare", "in.onnx", "--expect", folder)
