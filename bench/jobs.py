"""Each command as one job, through the command line and through Python; jobs.cc has the C++.

As a program: jobs.py JOB MODEL OUT INPUT WEIGHT VALUE OUTPUT. It imports next to nothing, since
it is timed whole.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    import onnxedit

READS = (
    "info",
    "tensors",
    "get-tensor",
    "nodes",
    "print",
    "check",
    "diff",
    "run",
    "compare",
    "view",
)


def jobs(
    model: str, out: str, x: str, w: str, t: str, y: str
) -> dict[str, tuple[list[str], Callable[[onnxedit.Model], object]]]:
    """The names are those of an input, a float weight, an inner float value and an output."""

    node = f'added = Neg("{t}")'
    return {
        "info": ([], lambda m: m.info()),
        "tensors": (["--stats"], lambda m: [value.stats() for value in m.find_tensors()]),
        "get-tensor": ([w], lambda m: m.tensors[w]),
        "nodes": ([], lambda m: [[v.type for v in n.outputs if v] for n in m.nodes]),
        "print": ([], lambda m: m.to_text()),
        "check": ([], lambda m: m.check()),
        "diff": ([model], lambda m: onnxedit.diff(m, onnxedit.load(model))),
        "run": ([], lambda m: m.run()),
        "compare": ([model], lambda m: onnxedit.compare(m, onnxedit.load(model))),
        "view": (["-o", f"{out}.svg"], lambda m: m.to_svg()),
        "set-dims": (["--batch", "1"], lambda m: m.set_dims(batch=1)),
        "set-tensor": ([f"{w}=0.5", "--fill"], lambda m: m.set_tensor({w: 0.5}, fill=True)),
        "set-clip": (["--max", "5", "--all"], lambda m: m.set_clip(max=5, all=True)),
        "extract": (["--outputs", t], lambda m: m.extract(outputs=t)),
        "add-output": ([t], lambda m: m.add_output(t)),
        "remove-output": ([y], lambda m: m.remove_output(y)),
        "repack": ([], lambda m: None),
        "infer-shapes": ([], lambda m: m.infer_shapes()),
        "simplify": ([], lambda m: m.simplify()),
        "rename": ([f"{t}=cut"], lambda m: m.rename({t: "cut"})),
        "set-attr": (["alpha=2", "--op", "Gemm"], lambda m: m.set_attr({"alpha": 2}, op="Gemm")),
        "set-type": ([f"{y}=float16"], lambda m: m.set_type({y: "float16"})),
        "set-metadata": (["a=b"], lambda m: m.set_metadata({"a": "b"})),
        "remove-node": (["--nodes", t], lambda m: m.remove_node(t)),
        "insert-node": (["Relu", "--after", t], lambda m: m.insert_node("Relu", after=t)),
        "replace-node": (["--nodes", t, "--to", "Abs"], lambda m: m.replace_node(t, to="Abs")),
        "add-node": ([node], lambda m: m.add_node(node)),
        "add-input": (["added=int8[1]"], lambda m: m.add_input("added", "int8[1]")),
        "remove-input": ([x], lambda m: m.remove_input(x)),
        "add-tensor": (["added=1"], lambda m: m.add_tensor("added", 1)),
        "set-input": ([f"0={x}", "--nodes", y], lambda m: m.node(y).set_input(0, x)),
        "rewire": ([f"{t}={x}"], lambda m: m.rewire({t: x})),
        "merge": (
            [model, "--connect", f"{y}={x}"],
            lambda m: m.merge(onnxedit.load(model), {y: x}),
        ),
        "convert": (["--float16"], lambda m: m.convert(float16=True)),
        "quantize": ([], lambda m: m.quantize()),
    }


if __name__ == "__main__":
    # Not for run.py, whose own memory would show in every child's.
    import onnxedit

    job, path, out, *names = sys.argv[1:]
    model = onnxedit.load(path)
    jobs(path, out, *names)[job][1](model)
    if job not in READS:
        model.save(out)
