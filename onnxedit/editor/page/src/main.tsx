import { render, type VNode } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { fold, redo, refresh, select, undo } from "./actions";
import "./app.css";
import type { Pose } from "./camera";
import { canvas } from "./canvas";
import { listenToPointers } from "./gestures";
import { listenToKeys, openHelp } from "./keys";
import { ModelPanel } from "./model_panel";
import { NodePanel, NodesPanel } from "./node_panel";
import { openSave } from "./save";
import { Script } from "./script";
import { Search } from "./search";
import { Stage } from "./stage";
import { state, update, useChanges, type State } from "./store";
import type { Details } from "./types";
import { ValuePanel } from "./value_panel";
import { IconButton } from "./widgets";

function Toolbar(): VNode {
  const { snapshot, theme } = state;
  const name = snapshot?.name ?? "";
  return (
    <header>
      <button class="title" title="About the model" onClick={() => select([])}>
        {name} {snapshot?.unsaved && <span class="unsaved">edited</span>}
      </button>
      <Search />
      <button onClick={() => fold("open-all")}>Open all</button>
      <button onClick={() => fold("close-all")}>Close all</button>
      <span class="gap" />
      <button onClick={undo} disabled={!snapshot?.steps.length}>
        Undo
      </button>
      <button onClick={redo} disabled={!snapshot?.undone.length}>
        Redo
      </button>
      <a
        class="button"
        href={`picture.svg?theme=${theme}`}
        download={`${name.replace(/\.[^.]*$/, "")}.svg`}
      >
        Export SVG
      </a>
      <button class="primary" onClick={openSave}>
        Save…
      </button>
      <IconButton
        icon="◐"
        label="Light or dark"
        onClick={() => update({ theme: theme === "dark" ? "light" : "dark" })}
      />
      <IconButton icon="?" label="Keys" onClick={openHelp} />
    </header>
  );
}

function Panel({ details }: { details: Details }): VNode {
  switch (details.kind) {
    case "model":
      return <ModelPanel model={details} />;
    case "node":
      return <NodePanel key={details.id} node={details} />;
    case "value":
      return <ValuePanel key={details.id} value={details} />;
    case "nodes":
      return <NodesPanel nodes={details} />;
  }
}

function App(): VNode {
  useChanges();
  const { snapshot, details, theme, dialog } = state;
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
    document.title = snapshot ? `${snapshot.name} · onnxedit` : "onnxedit";
  });
  return (
    <>
      <Toolbar />
      <Stage />
      <aside>
        <div class="details" role="region" aria-label="Details">
          {details && <Panel details={details} />}
        </div>
        {snapshot && <Script snapshot={snapshot} />}
      </aside>
      {dialog}
    </>
  );
}

// The server keeps the edits through a reload, and the tab keeps the view.
type View = Pick<State, "selection" | "shown" | "theme"> & { pose: Pose };
const { pose, ...chosen } = JSON.parse(
  sessionStorage.getItem(location.pathname) ?? "{}",
) as Partial<View>;
addEventListener("pagehide", () => {
  const { selection, shown, theme } = state;
  sessionStorage.setItem(
    location.pathname,
    JSON.stringify({ selection, shown, theme, pose: canvas.camera.pose } satisfies View),
  );
});
addEventListener("beforeunload", (event) => {
  if (state.snapshot?.unsaved) event.preventDefault();
});

update(chosen);
render(<App />, document.body);
listenToPointers();
listenToKeys();
void refresh().then(() => pose && canvas.camera.jump(pose));
