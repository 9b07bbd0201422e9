"""`view -o`, and the geometry of the scenes behind it."""

import itertools
import random
from collections import Counter
from xml.etree import ElementTree

import onnx
import pytest
from support import CASES, case, graphs, onnxedit, parse, refusal, save

SVG = "{http://www.w3.org/2000/svg}"


def draw(model, *options):
    onnxedit("view", save(model), "-o", "graph.svg", *options)
    return ElementTree.parse("graph.svg").getroot()


def texts(svg, kind):
    return [text.text for text in svg.iter(f"{SVG}text") if text.get("class") == kind]


@pytest.mark.parametrize("name", sorted(path.stem for path in CASES.glob("*.onnxtxt")))
def test_every_node_is_drawn_once(name):
    model = case(name)
    bodies = [body for root in [model.graph, *model.functions] for body in graphs(root)]
    wanted = Counter(node.op_type for body in bodies for node in body.node)
    drawn = Counter(texts(draw(model), "op"))
    del wanted["Constant"], drawn["Constant"]
    assert drawn == wanted


def test_text_stays_text():
    model = parse("g (float[2] xxxx) => (float[2] y) { y = Neg(xxxx) }")
    model.graph.node[0].name = model.graph.node[0].op_type = "]]></text><script/>&\x00\x1b\uffff"
    model = onnx.ModelProto.FromString(model.SerializeToString().replace(b"xxxx", b"\xff<b>"))
    svg = draw(model)
    assert texts(svg, "op")[0].startswith("]]></text><script/>&\\x00\\x1b")
    assert {element.tag.removeprefix(SVG) for element in svg.iter()} <= {
        "svg",
        "style",
        "g",
        "rect",
        "path",
        "text",
        "title",
    }


def test_it_writes_only_svg():
    assert ".svg" in refusal("view", save(case("dims_shared_symbol")), "-o", "in.onnx")


def random_graph(seed, size):
    """Scopes that interleave, values that are read far away, and some nodes with no scope."""
    chance = random.Random(seed)
    scopes = [[], ["a", "b", "c/d", "c/e", ""]][seed % 2]
    lines = []
    for i in range(1, size + 1):
        scope = (
            chance.choice(scopes)
            if scopes and (i == 1 or chance.random() < 0.2)
            else lines[-1][0]
            if lines
            else ""
        )
        far = chance.choice([0, chance.randrange(i), max(i - 3, 0), i - 1])
        lines.append((scope, f'["{scope}{"/" * bool(scope)}n{i}"] v{i} = Add(v{i - 1}, v{far})'))
    return parse(
        f"g (float[2] v0) => (float[2] v{size}) {{ {' '.join(text for _, text in lines)} }}"
    )


@pytest.mark.parametrize(("seed", "size"), [(1, 40), (2, 150), (3, 300), (4, 700), (5, 700)])
def test_boxes_are_apart_and_below_their_producers(serve, seed, size):
    model = random_graph(seed, size)
    pieces = serve(save(model)).call("fold", how="open-all")["scene"]["pieces"]
    boxes = {piece["id"]: piece for piece in pieces if piece["layer"] == "box"}
    for a, b in itertools.combinations(boxes.values(), 2):
        assert any(
            low[start] + low[extent] <= high[start]
            for start, extent in (("x", "width"), ("y", "height"))
            for low, high in ((a, b), (b, a))
        )
    assert all(boxes[f"n{i}"]["y"] < boxes[f"n{i + 1}"]["y"] for i in range(size - 1))
    assert sum('class="arrow"' in piece["svg"] for piece in pieces) == 1 + sum(
        len(set(node.input)) for node in model.graph.node
    )


def test_a_large_graph_without_scopes_is_grouped_by_position():
    body = " ".join(f"v{i + 1} = Neg(v{i})" for i in range(50_000))
    model = parse(f"g (float[2] v0) => (float[2] v50000) {{ {body} }}")
    counts = [int(text.split()[0].replace(",", "")) for text in texts(draw(model), "faint")]
    assert sum(counts) == 50_000 and len(counts) < 40
    assert "20,000" in refusal("view", "in.onnx", "-o", "all.svg", "--expand")
