// The page's state. The model, the script and the open groups are the server's.
import type { ComponentChild } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import type { Details, Snapshot } from "./types";

export interface State {
  snapshot: Snapshot | null;
  selection: string[];
  /** The box that shows the selection, where that is a value. */
  shown?: string;
  details: Details | null;
  refusal: { message: string; at?: string } | null;
  notice: string | null;
  /** While the user is to point at a value. */
  picking: ((name: string) => void) | null;
  dialog: ComponentChild;
  busy: number;
  theme: "light" | "dark";
}

export const state: State = {
  snapshot: null,
  selection: [],
  details: null,
  refusal: null,
  notice: null,
  picking: null,
  dialog: null,
  busy: 0,
  theme: matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light",
};

const listeners = new Set<() => void>();

export function update(change: Partial<State>): void {
  Object.assign(state, change);
  for (const listener of listeners) listener();
}

/** Renders the component again whenever `source` calls its listeners. */
export function useChanges(source: Set<() => void> = listeners): void {
  const [, setCount] = useState(0);
  useLayoutEffect(() => {
    const listener = (): void => setCount((count) => count + 1);
    source.add(listener);
    return () => void source.delete(listener);
  }, [source]);
}
