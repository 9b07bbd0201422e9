import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { afterEdits, refresh } from "./actions";
import { call, messageOf } from "./api";
import { closeDialog, Dialog } from "./dialog";
import { state, update } from "./store";
import type { Saved } from "./types";

function SaveDialog({
  route,
  title,
  initial,
}: {
  route: string;
  title: string;
  initial: string;
}): VNode {
  const [name, setName] = useState(initial);
  const [exists, setExists] = useState<string[]>();
  const [share, setShare] = useState<number | null>(null);
  const [error, setError] = useState<string | null>(null);

  const save = async (): Promise<void> => {
    setShare(0);
    setError(null);
    let going = true;
    const watch = setInterval(() => {
      call<number>("progress").then(
        (done) => going && setShare(done),
        () => undefined,
      );
    }, 120);
    try {
      const saved = await call<Saved>(route, { name: name.trim(), replace: exists !== undefined });
      setExists(saved.exists);
      if (!saved.written) return;
      await refresh();
      update({ dialog: null, notice: `Saved ${saved.written.join(" and ")}` });
    } catch (failure) {
      setError(messageOf(failure));
    } finally {
      going = false;
      clearInterval(watch);
      setShare(null);
    }
  };
  const cancel = (): void => {
    if (share !== null) void call("progress", { cancel: true });
    closeDialog();
  };

  return (
    <Dialog
      title={title}
      action={exists ? "Replace" : "Save"}
      disabled={share !== null}
      error={error}
      onSubmit={() => void save()}
      onCancel={cancel}
    >
      <label>
        File name
        <input
          value={name}
          required
          spellcheck={false}
          disabled={share !== null}
          onInput={(event) => {
            setName(event.currentTarget.value);
            setExists(undefined);
          }}
        />
      </label>
      <p class="faint">In {state.snapshot?.folder}</p>
      {exists && (
        <p class="error">
          {exists.join(" and ")} already {exists.length > 1 ? "exist" : "exists"}. Replace?
        </p>
      )}
      {share !== null && <progress value={share} />}
    </Dialog>
  );
}

export function openSave(): void {
  // A field that is being typed in gives up its edit first.
  if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
  afterEdits(() =>
    update({
      dialog: (
        <SaveDialog route="save" title="Save the model" initial={state.snapshot?.modelName ?? ""} />
      ),
    }),
  );
}

export function openSaveScript(): void {
  update({
    dialog: (
      <SaveDialog
        route="save-script"
        title="Save the script"
        initial={state.snapshot?.scriptName ?? ""}
      />
    ),
  });
}
