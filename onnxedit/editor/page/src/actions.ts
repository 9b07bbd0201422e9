// All that the user can ask of the server.
import { call, messageOf, Refusal, upload } from "./api";
import { canvas } from "./canvas";
import type { Line } from "./lines";
import { state, update } from "./store";
import type { Details, Snapshot } from "./types";

let queue: Promise<string | null> = Promise.resolve(null);

/** Runs tasks in the order asked. Gives null, or the reason for a failure, which it also shows. */
function inTurn(task: () => Promise<void>): Promise<string | null> {
  update({ busy: state.busy + 1 });
  const done = queue
    .then(task)
    .then(() => null, refuse)
    .finally(() => update({ busy: state.busy - 1 }));
  queue = done;
  return done;
}

/** For a click that may have just ended the typing in a field. Dropped if that edit is refused. */
export function afterEdits(action: () => void): void {
  if (state.busy === 0) return action();
  // The timer lets the panels render first.
  void queue.then((refusal) => refusal ?? setTimeout(action));
}

function mark(): void {
  canvas.mark([...state.selection, ...(state.shown ? [state.shown] : [])], state.refusal?.at);
}

function show(snapshot: Snapshot, anchor = state.shown ?? state.selection[0]): void {
  update({ snapshot });
  canvas.show(snapshot.scene, anchor);
}

async function reveal(id: string): Promise<string | undefined> {
  if (canvas.part(id)) return id;
  const snapshot = await call<Snapshot>("fold", { id, how: "reveal" });
  show(snapshot);
  return snapshot.shown;
}

async function refuse(error: unknown): Promise<string> {
  const refusal = error instanceof Refusal ? error : undefined;
  const message = messageOf(error);
  try {
    if (refusal?.stale) show(await call<Snapshot>("state"));
    if (refusal?.stale) await loadDetails();
    const at = refusal?.at ? await reveal(refusal.at) : (state.shown ?? state.selection[0]);
    update({ refusal: { message, at }, notice: null });
    if (at) canvas.bringIntoView(at);
  } catch {
    update({ refusal: { message } });
  }
  mark();
  return message;
}

/** Of the model, if an edit has removed what was selected. */
async function loadDetails(): Promise<void> {
  const ids = state.selection;
  const details = await call<Details>("details", { ids }).catch(() => null);
  if (ids !== state.selection) return;
  if (details) return update({ details });
  update({ selection: [], shown: undefined, details: await call<Details>("details", { ids: [] }) });
}

function change(send: (request: object) => Promise<Snapshot>): Promise<string | null> {
  return inTurn(async () => {
    const snapshot = await send({ version: state.snapshot?.version });
    update({ refusal: null, notice: snapshot.report || null });
    show(snapshot);
    await loadDetails();
    mark();
  });
}

/** The lines are one step, to be undone together. */
export const edit = (...lines: Line[]): Promise<string | null> =>
  change((request) => call("edit", { ...request, lines }));
export const editAsTyped = (text: string): Promise<string | null> =>
  change((request) => call("edit", { ...request, text }));
/** The name of the file is added to the line's last word. */
export const editFromFile = (words: Line, file: File): Promise<string | null> =>
  change((request) => upload({ ...request, lines: [words] }, file));

export function undo(): void {
  if (state.snapshot?.steps.length) void change((request) => call("undo", request));
}

export function redo(): void {
  if (state.snapshot?.undone.length) void change((request) => call("redo", request));
}

export function refresh(): Promise<string | null> {
  return inTurn(async () => {
    show(await call<Snapshot>("state"));
    await loadDetails();
    mark();
  });
}

export function fold(how: "open" | "close" | "open-all" | "close-all", id = ""): void {
  void inTurn(async () => show(await call<Snapshot>("fold", { id, how }), id || undefined));
}

export function toggle(id: string): void {
  const piece = canvas.part(id);
  if (piece?.opens) fold(piece.layer === "frame" ? "close" : "open", id);
}

export function select(selection: string[], shown?: string): void {
  update({ selection, shown, refusal: null, picking: null });
  mark();
  void inTurn(loadDetails);
}

/** Selects a node or value, and opens the groups around it. */
export function goTo(id: string): void {
  void inTurn(async () => {
    const shown = await reveal(id);
    select([id], shown);
    if (shown) canvas.bringIntoView(shown);
  });
}

/** Answers a request to point at a value; a node stands for its first output. */
export function pick(id: string): void {
  const { picking } = state;
  void inTurn(async () => {
    const details = await call<Details>("details", { ids: [id] });
    const value = details.kind === "node" ? details.outputs.items[0] : details;
    if (!value || !("type" in value)) return;
    update({ picking: null });
    picking?.(value.name);
  });
}

export function dismiss(): void {
  update({ refusal: null, notice: null, picking: null });
  mark();
}
