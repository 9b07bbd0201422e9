"""Drives the real page in Chromium."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from playwright.sync_api import expect
from support import (
    ROOT,
    case,
    full_check,
    graphs,
    names,
    onnxedit,
    ops,
    parse,
    sample,
    save,
    shapes,
    weights,
)

expect.set_options(timeout=20_000)


@pytest.fixture
def classifier():
    return save(parse((ROOT / "examples" / "classifier.onnxtxt").read_text()), "models/in.onnx")


def settle(page):
    expect(page.get_by_label("Graph", exact=True)).to_have_attribute("aria-busy", "false")


def box(page, text):
    return page.locator(".box", has=page.locator(f"text:text-is('{text}')"))


def click(page, text, **options):
    box(page, text).first.click(position={"x": 30, "y": 12}, **options)
    settle(page)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()
    settle(page)


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")
    settle(page)


def search(page, query):
    enter(page, "Search", query)
    expect(page.get_by_label("Graph", exact=True)).to_be_focused()
    settle(page)


def steps(page):
    return page.locator(".script li:not(.undone)")


def saved(page):
    """Saves the model and the script, which must give the same bytes on the command line."""
    for button in ("Save…", "Save script…"):
        press(page, button)
        press(page, "Save")
        expect(page.get_by_role("dialog")).to_have_count(0)
    onnxedit("apply", "models/in.onnx", "models/in.edits.txt", "-o", "replayed.onnx")
    assert Path("replayed.onnx").read_bytes() == Path("models/in.edited.onnx").read_bytes()
    full_check("replayed.onnx")
    return onnx.load("replayed.onnx")


def test_look(view, classifier):
    page = view(classifier)
    tops = [
        box(page, text).bounding_box()["y"] for text in ("input", "Conv", "Clip", "Gemm", "output")
    ]
    assert tops == sorted(tops)
    expect(box(page, "Conv")).to_contain_text("‹4×3×1×1›")
    expect(box(page, "Constant")).to_have_count(0)
    click(page, "Clip")
    expect(page.get_by_label("Name", exact=True)).to_have_value("relu6")
    page.get_by_label("Outputs").get_by_role("button").click()
    page.get_by_label("Readers").get_by_role("button", name="GlobalAveragePool").click()
    expect(page.locator(".details h2")).to_have_text("GlobalAveragePool")

    search(page, "fc.weight")
    values = weights(onnx.load(classifier))["fc.weight"]
    expect(page.get_by_label("Data")).to_contain_text(f"{values.min():g} to {values.max():g}")
    expect(page.get_by_label("Histogram")).to_be_visible()
    np.testing.assert_array_equal(
        np.float32(page.locator(".elements code").all_inner_texts()), values.ravel()
    )

    light = page.locator(".card").first.evaluate("card => getComputedStyle(card).fill")
    press(page, "Light or dark")
    expect(page.locator(".card").first).not_to_have_css("fill", light)
    with page.expect_download() as download:
        page.get_by_role("link", name="Export SVG").click()
    assert "Gemm" in ElementTree.parse(download.value.path()).getroot().itertext()


def test_pan_zoom_and_keys(view, classifier):
    page = view(classifier)
    before = box(page, "Clip").bounding_box()
    page.mouse.move(100, 400)
    page.mouse.down()
    page.mouse.move(160, 380, steps=3)
    page.mouse.up()
    page.wait_for_function("() => new Promise(done => requestAnimationFrame(() => done(true)))")
    after = box(page, "Clip").bounding_box()
    assert (after["x"] - before["x"], after["y"] - before["y"]) == pytest.approx((60, -20), abs=1)
    page.keyboard.press("-")
    page.wait_for_function("() => new Promise(done => requestAnimationFrame(() => done(true)))")
    assert box(page, "Clip").bounding_box()["width"] < before["width"]
    click(page, "Conv")
    page.keyboard.press("ArrowDown")
    expect(page.locator(".details h2")).to_have_text("Clip")
    settle(page)
    page.keyboard.press("Delete")
    expect(box(page, "Clip")).to_have_count(0)
    page.keyboard.press("Control+z")
    expect(box(page, "Clip")).to_have_count(1)


def test_a_verified_save(view, classifier):
    page = view(classifier)
    click(page, "input")
    enter(page, "Name", "image")
    expect(steps(page)).to_have_count(1)
    press(page, "Save…")
    page.get_by_label("Verify against the original first").check()
    page.get_by_label("Samples").fill("absent.npy")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("there is no file")
    page.get_by_label("Samples").fill("")
    press(page, "Save")
    expect(page.get_by_text("the result agrees with the original")).to_be_visible()


def test_edit_undo_save_and_replay(view, classifier):
    page = view(classifier)
    click(page, "input")
    enter(page, "Dims", "2, 3, 8, 8")
    expect(page.locator(".line", has_text="2×4×8×8")).to_have_count(2)
    enter(page, "Name", "it's an image")
    page.get_by_label("Type", exact=True).select_option("float16")
    expect(box(page, "Cast")).to_have_count(1)
    click(page, "Clip")
    enter(page, "Upper", "4")
    click(page, "Gemm")
    enter(page, "alpha", "0.5")
    press(page, "Insert after…")
    page.get_by_label("Op", exact=True).fill("Mul")
    enter(page, "Further inputs", "[1, 2, -3]")
    expect(box(page, "Mul")).to_contain_text("[1, 2, -3]")
    click(page, "Gemm")
    press(page, "Remove with all after")
    press(page, "Undo")
    press(page, "Undo")
    press(page, "Redo")
    search(page, "conv.bias")
    enter(page, "Values", "[1, 2, 3, 4]")
    search(page, "fc.weight")
    np.save("new.npy", sample(3, 4))
    page.get_by_label("From a file").set_input_files("new.npy")
    expect(steps(page)).to_have_count(8)
    search(page, "features")
    press(page, "Make an output")

    model = saved(page)
    assert [op for op in ops(model) if op != "Constant"] == [
        "Cast",
        "Conv",
        "Clip",
        "GlobalAveragePool",
        "Flatten",
        "Gemm",
        "Mul",
    ]
    assert shapes(model)["it's an image"] == [2, 3, 8, 8]
    assert names(model.graph.output) == ["output", "features"]
    assert weights(model)["conv.bias"].tolist() == [1, 2, 3, 4]
    np.testing.assert_array_equal(weights(model)["fc.weight"], sample(3, 4))


def test_select_and_extract(view, classifier):
    page = view(classifier)
    click(page, "Conv")
    click(page, "Clip", modifiers=["Shift"])
    expect(page.locator(".details h2")).to_have_text("2 nodes")
    press(page, "Extract")
    press(page, "in.onnx edited")
    press(page, "Simplify")
    assert ops(saved(page)) == ["Conv", "Clip"]


def test_rewire_by_pointing(view, classifier):
    page = view(classifier)
    click(page, "GlobalAveragePool")
    press(page, "Pick X in the graph")
    click(page, "Conv")
    expect(steps(page)).to_have_count(1)
    readers = {node.op_type: node.input for node in saved(page).graph.node}
    assert readers["GlobalAveragePool"] == ["convolved"] and "Clip" in readers


def test_an_edit_hits_no_namesake(view):
    branch = "b () => (float[2] r) { [n] r = Elu(t) }"
    page = view(
        save(
            parse(f"""g (float[2] x, bool c) => (float[2] y) {{
        [n] t = Elu(x)  y = If(c) <then_branch = {branch}, else_branch = {branch}> }}"""),
            "models/in.onnx",
        )
    )
    for alpha, node in enumerate(("n0", "n2", "n3"), 2):
        page.locator(f".box[data-id={node}]").click()
        settle(page)
        enter(page, "alpha", str(alpha))
    nodes = [node for graph in graphs(saved(page).graph) for node in graph.node]
    assert sorted(node.attribute[0].f for node in nodes if node.op_type == "Elu") == [2, 3, 4]


def test_a_click_comes_after_the_typing_that_it_ends(view, classifier):
    page = view(classifier)
    click(page, "Clip")
    page.get_by_label("Name", exact=True).fill("renamed")
    press(page, "Remove")
    expect(steps(page)).to_have_text(
        ["rename relu6=renamed --kind node", "remove-node --nodes renamed"]
    )


def test_a_refusal_shows_at_its_node(view, classifier):
    page = view(classifier)
    click(page, "input")
    enter(page, "Dims", "1, 5, 8, 8")
    expect(page.get_by_role("alert")).to_contain_text('Conv node "conv"')
    node, alert = box(page, "Conv").bounding_box(), page.get_by_role("alert").bounding_box()
    assert abs(alert["y"] - node["y"]) < 5 and 0 < alert["x"] - node["x"] - node["width"] < 30
    expect(steps(page)).to_have_count(0)


def test_it_asks_before_replacing_or_leaving_and_a_reload_loses_nothing(view, classifier):
    page, before = view(classifier), classifier.read_bytes()
    click(page, "Clip")
    enter(page, "Command", "set-clip --max 3")
    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))
    page.reload()
    assert asked == ["beforeunload"]
    expect(steps(page)).to_have_text(["set-clip --max 3"])
    expect(page.get_by_label("Upper")).to_have_value("3")
    press(page, "Save…")
    enter(page, "File name", "in.onnx")
    expect(page.get_by_role("dialog")).to_contain_text("in.onnx already exists")
    assert classifier.read_bytes() == before
    press(page, "Replace")
    expect(page.get_by_role("status")).to_contain_text("Saved in.onnx")
    assert classifier.read_bytes() != before
    page.reload()
    assert len(asked) == 1


def test_groups_and_bodies_open(view):
    body = "\n".join(
        f'["/encoder/layer.{i // 50}/Neg_{i}"] v{i + 1} = Neg(v{i})' for i in range(600)
    )
    page = view(save(parse(f"g (float[2] v0) => (float[2] v600) {{ {body} }}")))
    expect(box(page, "Neg")).to_have_count(0)
    box(page, "layer.1").dblclick()
    expect(page.locator(".frame", has_text="layer.1")).to_have_count(1)
    page.locator(".frame .toggle").click()
    expect(box(page, "Neg")).to_have_count(0)
    search(page, "neg_577")
    expect(page.locator(".box.chosen")).to_be_in_viewport()
    expect(page.get_by_label("Name", exact=True)).to_have_value("/encoder/layer.11/Neg_577")

    page = view(save(case("simplify_loop_const_inputs"), "loop.onnx"))
    inside = page.locator(".box").count()
    page.locator(".frame", has_text="Loop").locator(".toggle").click()
    expect(box(page, "Loop")).to_contain_text("inside")
    assert page.locator(".box").count() < inside


def test_text_from_a_model_stays_text(view):
    text = "</text></title><script>alert(1)</script><img src=x onerror=alert(1)>&amp;\"'"
    model = parse("g (float[2] x) => (float[2] y) { y = Op<a=1>(x) }")
    node = model.graph.node[0]
    node.name = node.op_type = node.doc_string = node.attribute[0].name = model.doc_string = text
    node.input[0] = model.graph.input[0].name = text
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = text
    model.metadata_props.add(key=text, value=text)
    page = view(save(model))
    expect(page.locator(".doc")).to_have_text(text)
    search(page, "onerror")
    expect(page.locator(".details h2")).to_have_text(text)
    enter(page, "Name", "plain")
    expect(page.get_by_label("Name", exact=True)).to_have_value("plain")
    expect(steps(page)).to_have_count(1)
    expect(page.locator("body script, body img")).to_have_count(0)
