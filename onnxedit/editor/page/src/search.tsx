import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { goTo, pick } from "./actions";
import { call } from "./api";
import { state } from "./store";
import type { Listing, NodeLink, ValueLink } from "./types";
import { List, Summary, useAnswer } from "./widgets";

type Matches = Listing<NodeLink | ValueLink>;

export function Search(): VNode {
  const [typed, setTyped] = useState("");
  const [isOpen, setOpen] = useState(false);
  const [active, setActive] = useState(0);
  const list = useRef<HTMLDivElement>(null);
  const query = typed.trim();
  const answer = useAnswer<Matches>("search", query && isOpen ? { query } : null);
  const matches = typeof answer === "string" ? null : answer;
  useLayoutEffect(
    () => list.current?.children[active]?.scrollIntoView({ block: "nearest" }),
    [active],
  );

  const choose = (id: string | undefined): void => {
    if (id === undefined) return;
    document.querySelector<HTMLElement>(".stage")?.focus();
    (state.picking ? pick : goTo)(id);
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const step = Number(event.key === "ArrowDown") - Number(event.key === "ArrowUp");
    if (step !== 0) event.preventDefault();
    setActive(Math.max(Math.min(active + step, (matches?.items.length ?? 0) - 1), 0));
    // The list on view may still be that of an earlier keystroke.
    if (event.key === "Enter" && query)
      void call<Matches>("search", { query }).then(({ items }) => choose(items[active]?.id));
    if (event.key === "Escape") document.querySelector<HTMLElement>(".stage")?.focus();
  };

  return (
    <div class="search">
      <input
        type="search"
        aria-label="Search"
        placeholder="Search by name or op  ( / )"
        spellcheck={false}
        value={typed}
        onInput={(event) => {
          setTyped(event.currentTarget.value);
          setActive(0);
        }}
        onFocus={() => setOpen(true)}
        onBlur={() => setOpen(false)}
        onKeyDown={onKeyDown}
      />
      {isOpen && query && matches && (
        <div
          class="matches"
          role="listbox"
          ref={list}
          onMouseDown={(event) => event.preventDefault()}
        >
          <List of={matches}>
            {(match, index) => (
              <div
                key={match.id}
                class="link"
                role="option"
                aria-selected={index === active}
                onClick={() => choose(match.id)}
              >
                <Summary of={match} />
              </div>
            )}
          </List>
          {matches.total === 0 && <p class="faint">Nothing has that name or op.</p>}
        </div>
      )}
    </div>
  );
}
