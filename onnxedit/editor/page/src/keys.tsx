import type { VNode } from "preact";
import { afterEdits, dismiss, edit, redo, select, toggle, undo } from "./actions";
import { canvas } from "./canvas";
import { Dialog } from "./dialog";
import { line } from "./lines";
import { openSave } from "./save";
import { state, update } from "./store";

const { camera } = canvas;

export const zoom = (factor: number): void => camera.fly(camera.zoomed(factor));

function move(right: number, down: number, event: KeyboardEvent): void {
  if (event.shiftKey) return camera.pan(right * 120, down * 120);
  const next = canvas.neighbour(state.shown ?? state.selection.at(-1), right, down);
  if (!next) return;
  select([next.id]);
  canvas.bringIntoView(next.id);
}

function page(down: number): void {
  camera.fly({ ...camera.pose, y: camera.pose.y + down * camera.view().height * 0.85 });
}

function remove(): void {
  afterEdits(() => {
    const { details } = state;
    if (details?.kind !== "node" && details?.kind !== "nodes") return;
    if (details.targets.length > 0)
      void edit(...details.targets.map((target) => line("remove-node", [], target)));
  });
}

const search = (): void => document.querySelector<HTMLInputElement>(".search input")?.select();

const HELP = [
  ["Drag, wheel", "Move about"],
  ["Ctrl + wheel, + −", "Zoom"],
  ["0, F", "Life size, fit all"],
  ["Arrows", "Select a neighbour; with Shift, move about"],
  ["Home, End, Page Up, Page Down", "Move up and down"],
  ["Enter, double click", "Open or close a group"],
  ["Shift + click or drag", "Select several"],
  ["/, Ctrl + F", "Search by name or op"],
  ["Delete", "Remove the selected nodes"],
  ["Ctrl + Z, Ctrl + Y", "Undo, redo"],
  ["Ctrl + S", "Save"],
  ["Escape", "Select nothing"],
];

function Help(): VNode {
  return (
    <Dialog title="Keys">
      <dl>
        {HELP.flatMap(([keys, what]) => [<dt key={keys}>{keys}</dt>, <dd key={what}>{what}</dd>])}
      </dl>
    </Dialog>
  );
}

export const openHelp = (): void => update({ dialog: <Help /> });

type Keys = Record<string, ((event: KeyboardEvent) => void) | undefined>;

const ANYWHERE: Keys = { "ctrl+s": openSave, "ctrl+f": search };

const OUTSIDE_FIELDS: Keys = {
  "ctrl+z": (event) => (event.shiftKey ? redo() : undo()),
  "ctrl+y": redo,
  "/": search,
  "?": openHelp,
  "+": () => zoom(1.3),
  "=": () => zoom(1.3),
  "-": () => zoom(1 / 1.3),
  "0": () => zoom(1 / camera.pose.scale),
  f: () => canvas.fit(),
  escape: () => (state.refusal || state.picking ? dismiss() : select([])),
};

const ON_CANVAS: Keys = {
  arrowup: (event) => move(0, -1, event),
  arrowdown: (event) => move(0, 1, event),
  arrowleft: (event) => move(-1, 0, event),
  arrowright: (event) => move(1, 0, event),
  pageup: () => page(-1),
  pagedown: () => page(1),
  home: () => camera.fly({ ...camera.pose, y: -6 }),
  end: () => camera.fly({ ...camera.pose, y: camera.scene.height - camera.view().height }),
  enter: () => state.selection.forEach(toggle),
  delete: remove,
  backspace: remove,
};

export function listenToKeys(): void {
  addEventListener("keydown", (event) => {
    if (state.dialog || event.altKey || !(event.target instanceof Element)) return;
    const key = (event.ctrlKey || event.metaKey ? "ctrl+" : "") + event.key.toLowerCase();
    const isTyping = event.target.matches("input, textarea, select");
    const action = {
      ...ANYWHERE,
      ...(!isTyping && OUTSIDE_FIELDS),
      ...(event.target.matches("body, .stage") && ON_CANVAS),
    }[key];
    if (!action) return;
    event.preventDefault();
    action(event);
  });
}
