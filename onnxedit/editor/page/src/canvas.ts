import { Camera, overlaps } from "./camera";
import type { Piece, Rect, Scene } from "./types";

const HEADER = 24;
/** Below this scale nobody can read the text, which is most of the cost of drawing. */
const LEGIBLE = 0.3;

function create<K extends keyof SVGElementTagNameMap>(
  tag: K,
  parent?: Element,
): SVGElementTagNameMap[K] {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  parent?.append(element);
  return element;
}

export function setRect(element: Element, { x, y, width, height }: Rect, margin = 0): void {
  const grown = {
    x: x - margin,
    y: y - margin,
    width: width + 2 * margin,
    height: height + 2 * margin,
  };
  for (const [name, value] of Object.entries(grown)) element.setAttribute(name, String(value));
}

/** What the eye takes for the piece: of a frame, its header. */
function face(piece: Piece): Rect {
  return piece.layer === "frame" ? { ...piece, height: HEADER } : piece;
}

/** Shows a scene. Only the pieces near the view are in the document. */
export class Canvas {
  readonly root = create("svg");
  readonly camera = new Camera(this.root, () => this.redraw());
  private readonly world = create("g", this.root);
  private readonly layers = {
    frame: create("g", this.world),
    line: create("g", this.world),
    box: create("g", this.world),
  };
  private readonly marks = create("g", this.world);
  readonly band = create("rect", this.world);
  /** Called after each drawing. */
  readonly listeners = new Set<() => void>();

  private pieces: Piece[] = [];
  private parts = new Map<string, Piece>();
  private readonly mounted = new Map<Piece, SVGGElement>();
  private selected: readonly string[] = [];
  private faulty: string | undefined;
  private frame = 0;

  constructor() {
    this.band.classList.add("band");
    new ResizeObserver(() => this.redraw()).observe(this.root);
  }

  part(id: string | undefined): Piece | undefined {
    return id === undefined ? undefined : this.parts.get(id);
  }

  /** The open groups around the middle of the view whose titles are out of sight, outermost first. */
  surroundings(): Piece[] {
    const view = this.camera.view();
    const middle = { x: view.x + view.width / 2, y: view.y + view.height / 2, width: 1, height: 1 };
    return this.pieces.filter(
      (piece) =>
        piece.layer === "frame" &&
        overlaps(piece, middle) &&
        (piece.y < view.y || piece.x < view.x),
    );
  }

  partsWithin(rect: Rect): Piece[] {
    return this.pieces.filter((piece) => piece.layer === "box" && overlaps(piece, rect));
  }

  /** Keeps `anchor`, or else what is in the middle of the view, in its place on the screen. */
  show(scene: Scene, anchor?: string): void {
    const isFirst = this.pieces.length === 0;
    const parts = new Map(scene.pieces.filter((p) => p.layer !== "line").map((p) => [p.id, p]));
    const view = this.camera.view();
    const held = this.part(anchor);
    const before =
      held && parts.has(held.id) && overlaps(held, view)
        ? held
        : this.central((piece) => parts.has(piece.id));
    const after = before && parts.get(before.id);
    this.pieces = scene.pieces;
    this.parts = parts;
    this.camera.scene = scene;
    for (const element of this.mounted.values()) element.remove();
    this.mounted.clear();
    if (isFirst || !before || !after) {
      this.camera.jump(this.startPose());
    } else {
      const { x, y, scale } = this.camera.pose;
      const shift = after.x + after.width / 2 - (before.x + before.width / 2);
      this.camera.jump({ x: x + shift, y: y + after.y - before.y, scale });
      if (!overlaps(face(after), this.camera.view()) && after.id === anchor)
        this.bringIntoView(after.id);
    }
    this.mark(this.selected, this.faulty);
    this.draw();
  }

  mark(selected: readonly string[], faulty: string | undefined): void {
    this.selected = selected;
    this.faulty = faulty;
    this.marks.replaceChildren();
    for (const id of new Set([...selected, faulty])) {
      const piece = this.part(id);
      if (!piece) continue;
      const mark = create("rect", this.marks);
      mark.classList.add(id === faulty ? "faulty" : "selected");
      setRect(mark, piece, 3);
    }
    for (const [piece, element] of this.mounted)
      element.classList.toggle("chosen", selected.includes(piece.id));
    this.redraw();
  }

  bringIntoView(id: string): void {
    const piece = this.part(id);
    if (!piece) return;
    const { x, y, width, height } = face(piece);
    const middle = { x: x + width / 2, y: y + height / 2, width: 1, height: 1 };
    const { scale } = this.camera.pose;
    if (overlaps(middle, this.camera.view(-0.1)) && scale >= 0.5) return;
    this.camera.fly(this.camera.centred(middle.x, middle.y, scale < 0.5 ? 1 : scale));
  }

  fit(): void {
    const { width, height } = this.camera.scene;
    this.camera.fly(
      this.camera.centred(width / 2, height / 2, this.camera.scaleFor(width, height)),
    );
  }

  /** The nearest part in that direction; with no start, the one in the middle of the view. */
  neighbour(id: string | undefined, right: number, down: number): Piece | undefined {
    const start = this.part(id);
    if (!start) return this.central(() => true);
    const from = face(start);
    return this.cheapest((piece) => {
      const to = face(piece);
      const dx = to.x + to.width / 2 - (from.x + from.width / 2);
      const dy = to.y + to.height / 2 - (from.y + from.height / 2);
      const ahead = dx * right + dy * down;
      return ahead > 8 ? ahead + Math.abs(dx * down) * 0.6 + Math.abs(dy * right) * 4 : Infinity;
    });
  }

  private central(admits: (piece: Piece) => boolean): Piece | undefined {
    const { x, y, width, height } = this.camera.view();
    return this.cheapest((piece) =>
      admits(piece)
        ? Math.hypot(piece.x + piece.width / 2 - x - width / 2, piece.y - y - height / 2)
        : Infinity,
    );
  }

  private cheapest(costOf: (piece: Piece) => number): Piece | undefined {
    let best: Piece | undefined;
    let least = Infinity;
    for (const piece of this.parts.values()) {
      const cost = costOf(piece);
      if (cost < least) [best, least] = [piece, cost];
    }
    return best;
  }

  // All of it if that stays legible, and else its top.
  private startPose(): Camera["pose"] {
    const { width, height } = this.camera.scene;
    const whole = this.camera.scaleFor(width, height);
    if (whole >= 0.8) return this.camera.centred(width / 2, height / 2, whole);
    const across = this.camera.scaleFor(width, 0);
    // Inputs may lie far to one side of what reads them.
    const top = this.cheapest(
      (piece) => piece.y + (piece.opens || piece.id.startsWith("n") ? 0 : 300),
    );
    const x = across >= 0.7 || !top ? width / 2 : top.x + top.width / 2;
    return { ...this.camera.centred(x, 0, Math.max(across, 0.7)), y: -6 };
  }

  private redraw(): void {
    this.frame ||= requestAnimationFrame(() => this.draw());
  }

  private draw(): void {
    cancelAnimationFrame(this.frame);
    this.frame = 0;
    const { x, y, scale } = this.camera.pose;
    this.world.setAttribute("transform", `scale(${scale}) translate(${-x} ${-y})`);
    this.root.classList.toggle("far", scale < LEGIBLE);
    const near = this.camera.view(0.15);
    const kept = this.camera.view(0.6);
    for (const [piece, element] of this.mounted) {
      if (overlaps(piece, kept)) continue;
      element.remove();
      this.mounted.delete(piece);
    }
    for (const piece of this.pieces) {
      if (overlaps(piece, near) && !this.mounted.has(piece)) this.mount(piece);
    }
    for (const listener of this.listeners) listener();
  }

  private mount(piece: Piece): void {
    const element = create("g");
    element.setAttribute("transform", `translate(${piece.x} ${piece.y})`);
    element.classList.add(piece.layer);
    element.classList.toggle("chosen", this.selected.includes(piece.id));
    element.dataset.id = piece.id;
    element.innerHTML = piece.svg;
    // A line is too thin to hit.
    const wire = element.querySelector(".wire")?.cloneNode() as Element | undefined;
    wire?.setAttribute("class", "reach");
    if (wire) element.append(wire);
    this.layers[piece.layer].append(element);
    this.mounted.set(piece, element);
  }
}

export const canvas = new Canvas();
