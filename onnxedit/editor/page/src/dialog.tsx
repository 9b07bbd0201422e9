import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { edit } from "./actions";
import type { Line } from "./lines";
import { update } from "./store";

export const closeDialog = (): void => update({ dialog: null });

interface DialogProps {
  title: string;
  /** The button that submits it. */
  action?: string;
  disabled?: boolean;
  error?: string | null;
  onSubmit?: (form: FormData) => void;
  onCancel?: () => void;
  children: ComponentChildren;
}

export function Dialog({ onCancel = closeDialog, ...props }: DialogProps): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-label={props.title} onClose={onCancel}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          props.onSubmit?.(new FormData(event.currentTarget));
        }}
      >
        <h2>{props.title}</h2>
        {props.children}
        {props.error && <p class="error">{props.error}</p>}
        <footer>
          <button type="button" onClick={onCancel}>
            {props.action ? "Cancel" : "Close"}
          </button>
          {props.action && (
            <button class="primary" disabled={props.disabled}>
              {props.action}
            </button>
          )}
        </footer>
      </form>
    </dialog>
  );
}

export interface Question {
  label: string;
  hint?: string;
  initial?: string;
  optional?: boolean;
  choices?: string[];
}

interface FormProps<K extends string> {
  title: string;
  questions: Record<K, Question>;
  lines: (answers: Record<K, string>) => Line[];
}

function EditForm<K extends string>({ title, questions, lines }: FormProps<K>): VNode {
  const [error, setError] = useState<string | null>(null);
  const [waiting, setWaiting] = useState(false);
  const submit = async (form: FormData): Promise<void> => {
    setWaiting(true);
    const answers = Object.fromEntries(
      [...form].map(([key, text]) => [key, (text as string).trim()]),
    );
    const refusal = await edit(...lines(answers as Record<K, string>));
    setWaiting(false);
    setError(refusal);
    if (refusal === null) closeDialog();
  };
  return (
    <Dialog
      title={title}
      action="Apply"
      disabled={waiting}
      error={error}
      onSubmit={(form) => void submit(form)}
    >
      {Object.entries<Question>(questions).map(
        ([name, { label, hint, initial, optional, choices }]) => (
          <label key={name}>
            {label}
            <input
              name={name}
              placeholder={hint}
              defaultValue={initial}
              required={!optional}
              list={`${name}-choices`}
              autocomplete="off"
              spellcheck={false}
            />
            <datalist id={`${name}-choices`}>
              {choices?.map((choice) => (
                <option key={choice} value={choice} />
              ))}
            </datalist>
          </label>
        ),
      )}
    </Dialog>
  );
}

/** Asks the questions, and makes an edit of the answers. */
export function ask<K extends string>(
  title: string,
  questions: FormProps<K>["questions"],
  lines: FormProps<K>["lines"],
): void {
  update({ dialog: <EditForm title={title} questions={questions} lines={lines} /> });
}
