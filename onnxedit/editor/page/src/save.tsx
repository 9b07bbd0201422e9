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
  const [verify, setVerify] = useState(false);
  const [samples, setSamples] = useState("");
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
      const saved = await call<Saved>(route, {
        name: name.trim(),
        replace: exists !== undefined,
        verify,
        samples: samples.trim(),
      });
      setExists(saved.exists);
      if (!saved.written) return;
      await refresh();
      const verdict = saved.verified ? `: ${saved.verified}` : "";
      update({ dialog: null, notice: `Saved ${saved.written.join(" and ")}${verdict}` });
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
      {route === "save" && (
        <label class="check">
          <input
            type="checkbox"
            checked={verify}
            disabled={share !== null}
            onChange={(event) => setVerify(event.currentTarget.checked)}
          />
          Verify against the original first
        </label>
      )}
      {verify && (
        <label>
          Samples
          <input
            value={samples}
            placeholder="A file or folder here; made up if empty"
            spellcheck={false}
            disabled={share !== null}
            onInput={(event) => setSamples(event.currentTarget.value)}
          />
        </label>
      )}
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
