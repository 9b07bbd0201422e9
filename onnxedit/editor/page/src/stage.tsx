// The canvas, with what floats over it.
import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { dismiss, goTo } from "./actions";
import { canvas } from "./canvas";
import { zoom } from "./keys";
import { state, update, useChanges } from "./store";
import { IconButton } from "./widgets";

const { camera } = canvas;
const BALLOON_WIDTH = 340;

function Balloon({ message, at }: { message: string; at?: string }): VNode {
  useChanges(canvas.listeners);
  const piece = canvas.part(at);
  const { x, y, scale } = camera.pose;
  const { clientWidth, clientHeight } = canvas.root;
  const within = (wanted: number, most: number): string =>
    `${Math.max(Math.min(wanted, most), 12)}px`;
  const style = {
    width: `${BALLOON_WIDTH}px`,
    left: within(
      piece ? (piece.x + piece.width - x) * scale + 14 : (clientWidth - BALLOON_WIDTH) / 2,
      clientWidth - BALLOON_WIDTH - 20,
    ),
    top: within(piece ? (piece.y - y) * scale : 0, clientHeight - 160),
  };
  return (
    <div class="balloon" role="alert" style={style}>
      <p>{message}</p>
      <IconButton icon="×" label="Dismiss" onClick={dismiss} />
    </div>
  );
}

function ScrollBar(): VNode | null {
  useChanges(canvas.listeners);
  const { y, height } = camera.view();
  const total = camera.scene.height;
  if (height >= total) return null;
  const size = Math.max(height / total, 0.04);
  const start = Math.min(Math.max(y / (total - height), 0), 1) * (1 - size);
  const follow = (event: PointerEvent & { currentTarget: HTMLElement }): void => {
    if (event.buttons !== 1) return;
    event.currentTarget.setPointerCapture(event.pointerId);
    const bar = event.currentTarget.getBoundingClientRect();
    const share = ((event.clientY - bar.top) / bar.height - size / 2) / (1 - size);
    camera.jump({ ...camera.pose, y: Math.min(Math.max(share, 0), 1) * (total - height) });
  };
  return (
    <div
      class="scrollbar"
      onPointerDown={follow}
      onPointerMove={(event) =>
        event.currentTarget.hasPointerCapture(event.pointerId) && follow(event)
      }
    >
      <div style={{ top: `${start * 100}%`, height: `${size * 100}%` }} />
    </div>
  );
}

function Trail(): VNode | null {
  useChanges(canvas.listeners);
  const frames = canvas.surroundings();
  if (frames.length === 0) return null;
  return (
    <nav class="trail" aria-label="Groups around">
      {frames.map(({ id, title }) => (
        <button key={id} onClick={() => goTo(id)}>
          {title}
        </button>
      ))}
    </nav>
  );
}

export function Stage(): VNode {
  const { refusal, notice, picking, busy } = state;
  const host = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => host.current?.append(canvas.root), []);
  useEffect(() => {
    const timer = setTimeout(
      () => update({ notice: null }),
      notice?.includes("note: ") ? 20000 : 6000,
    );
    return () => clearTimeout(timer);
  }, [notice]);
  return (
    <main
      class={picking ? "stage picking" : "stage"}
      tabindex={0}
      aria-label="Graph"
      aria-busy={busy > 0}
    >
      <div class="host" ref={host} />
      <ScrollBar />
      <Trail />
      <div class="zoom">
        <IconButton icon="+" label="Zoom in" onClick={() => zoom(1.3)} />
        <IconButton icon="−" label="Zoom out" onClick={() => zoom(1 / 1.3)} />
        <IconButton icon="▢" label="Fit all" onClick={() => canvas.fit()} />
      </div>
      {refusal && <Balloon {...refusal} />}
      {(picking || notice) && (
        <pre class="notice" role="status">
          {picking ? "Click a node or a line, or search. Escape cancels." : notice}
        </pre>
      )}
    </main>
  );
}
