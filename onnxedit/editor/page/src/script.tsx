import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { editAsTyped } from "./actions";
import { openSaveScript } from "./save";
import type { Snapshot } from "./types";

const MOST_SHOWN = 2000;

const shorten = (step: string): string =>
  step.length > MOST_SHOWN ? `${step.slice(0, MOST_SHOWN)} …` : step;

export function Script({ snapshot: { steps, undone } }: { snapshot: Snapshot }): VNode {
  const list = useRef<HTMLOListElement>(null);
  useLayoutEffect(
    () => list.current?.children[steps.length - 1]?.scrollIntoView({ block: "nearest" }),
    [steps.length],
  );
  const run = async (field: HTMLTextAreaElement): Promise<void> => {
    const text = field.value;
    field.value = "";
    if (text.trim() && (await editAsTyped(text)) !== null) field.value ||= text;
  };
  return (
    <section class="script" aria-label="Script">
      <h3>
        Script
        <button onClick={openSaveScript} disabled={steps.length === 0}>
          Save script…
        </button>
      </h3>
      <ol ref={list}>
        {steps.map((step, index) => (
          <li key={index}>{shorten(step)}</li>
        ))}
        {undone.toReversed().map((step, index) => (
          <li key={`undone ${index}`} class="undone">
            {shorten(step)}
          </li>
        ))}
      </ol>
      <textarea
        aria-label="Command"
        rows={1}
        spellcheck={false}
        placeholder="Type an edit: set-dims --batch 1"
        onKeyDown={(event) => {
          if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
          event.preventDefault();
          void run(event.currentTarget);
        }}
      />
    </section>
  );
}
