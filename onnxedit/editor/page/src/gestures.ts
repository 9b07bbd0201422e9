// The mouse, the touchpad and fingers on the canvas.
import { pick, select, toggle } from "./actions";
import { canvas, setRect } from "./canvas";
import { state } from "./store";
import type { Rect } from "./types";

const { root, camera, band } = canvas;
const NOTHING: Rect = { x: 0, y: 0, width: 0, height: 0 };

function idAt(target: EventTarget | null): string | undefined {
  return target instanceof Element
    ? target.closest<SVGElement>("[data-id]")?.dataset.id
    : undefined;
}

function isToggle(target: EventTarget | null): boolean {
  return target instanceof Element && target.closest(".toggle") !== null;
}

function click(down: PointerEvent): void {
  const id = idAt(down.target);
  if (id === undefined) return select([]);
  if (isToggle(down.target)) return toggle(id);
  if (state.picking) return pick(id);
  if (!(down.shiftKey || down.ctrlKey || down.metaKey) || !canvas.part(id)) return select([id]);
  const others = state.selection.filter((other) => other !== id && canvas.part(other));
  select(state.selection.includes(id) ? others : [...others, id]);
}

function between(from: PointerEvent, to: PointerEvent): Rect {
  const [a, b] = [camera.toScene(from), camera.toScene(to)];
  return {
    x: Math.min(a.x, b.x),
    y: Math.min(a.y, b.y),
    width: Math.abs(a.x - b.x),
    height: Math.abs(a.y - b.y),
  };
}

function distance(a: PointerEvent, b: PointerEvent): number {
  return Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
}

export function listenToPointers(): void {
  const pointers = new Map<number, PointerEvent>();
  let down: PointerEvent | null = null;
  let dragged = false;

  root.addEventListener("pointerdown", (event) => {
    if (event.button > 1) return;
    pointers.set(event.pointerId, event);
    down = event;
    dragged = pointers.size > 1;
  });
  addEventListener("pointermove", (event) => {
    const last = pointers.get(event.pointerId);
    if (!down || !last || !(dragged ||= distance(event, down) > 4)) return;
    pointers.set(event.pointerId, event);
    root.classList.add("dragged");
    const other = [...pointers.values()].find((pointer) => pointer !== event);
    if (other)
      camera.jump(
        camera.zoomed(distance(event, other) / distance(last, other), camera.toScene(other)),
      );
    else if (down.shiftKey) setRect(band, between(down, event));
    else camera.pan(last.clientX - event.clientX, last.clientY - event.clientY);
  });
  for (const type of ["pointerup", "pointercancel"] as const) {
    addEventListener(type, (event) => {
      if (!pointers.delete(event.pointerId) || !down || pointers.size > 0) return;
      root.classList.remove("dragged");
      setRect(band, NOTHING);
      if (type === "pointercancel") return;
      if (!dragged) click(down);
      else if (down.shiftKey) select(canvas.partsWithin(between(down, event)).map(({ id }) => id));
    });
  }
  root.addEventListener("dblclick", (event) => {
    const id = idAt(event.target);
    if (id !== undefined && !isToggle(event.target)) toggle(id);
  });
  root.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 32;
      const [right, downwards] = [event.deltaX * unit, event.deltaY * unit];
      // A pinch on a touchpad comes with the Control key.
      if (event.ctrlKey || event.metaKey) {
        const step = Math.min(Math.max(-downwards, -25), 25);
        camera.jump(camera.zoomed(Math.exp(step / 110), camera.toScene(event)));
      } else if (event.shiftKey) camera.pan(right + downwards, 0);
      else camera.pan(right, downwards);
    },
    { passive: false },
  );
}
