// The parts that the panels are made of.
import type { ComponentChild, ComponentChildren, VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { afterEdits, edit, goTo } from "./actions";
import { call, messageOf } from "./api";
import type { Line } from "./lines";
import { state, update } from "./store";
import type { Listing, NodeLink, ValueLink } from "./types";

export const count = (number: number): string => number.toLocaleString("en");

/** Asks again whenever the request or the model changes. A string is an error. */
export function useAnswer<T extends object>(
  route: string,
  request: object | null,
): T | string | null {
  const [answer, setAnswer] = useState<T | string | null>(null);
  const key = JSON.stringify([request, state.snapshot?.version]);
  useEffect(() => {
    let current = true;
    const take = (result: T | string | null): void => void (current && setAnswer(result));
    if (request) call<T>(route, request).then(take, (error) => take(messageOf(error)));
    else take(null);
    return () => void (current = false);
  }, [route, key]);
  return answer;
}

interface FieldProps {
  label: string;
  value: string;
  hint?: string;
  choices?: string[];
  /** The edit that gives it the typed value. */
  to: (text: string) => Line;
}

/** Edits on Enter, or on leaving it. Escape takes the typing back. */
export function Field({ label, value, hint, choices, to }: FieldProps): VNode {
  const [typed, setTyped] = useState<string | null>(null);
  const [refused, setRefused] = useState(false);
  const reset = (): void => {
    setTyped(null);
    setRefused(false);
  };
  useLayoutEffect(reset, [value]);
  const commit = async (text: string): Promise<void> => {
    if (text === value) return reset();
    if ((await edit(to(text))) === null) reset();
    else setRefused(true);
  };
  if (choices) {
    return (
      <select
        aria-label={label}
        value={value}
        onChange={(event) => void commit(event.currentTarget.value)}
      >
        {[...new Set([value, ...choices])].map((choice) => (
          <option key={choice}>{choice}</option>
        ))}
      </select>
    );
  }
  return (
    <textarea
      rows={1}
      aria-label={label}
      aria-invalid={refused}
      value={typed ?? value}
      placeholder={hint}
      spellcheck={false}
      onInput={(event) => setTyped(event.currentTarget.value)}
      onChange={(event) => void commit(event.currentTarget.value)}
      onKeyDown={(event) => {
        if (event.key === "Escape") {
          event.currentTarget.value = value;
          reset();
        }
        if ((event.key !== "Escape" && event.key !== "Enter") || event.isComposing) return;
        event.preventDefault();
        event.currentTarget.blur();
      }}
    />
  );
}

export function Row({ label, children }: { label: string; children: ComponentChildren }): VNode {
  return (
    <div class="row">
      <span title={label}>{label}</span>
      <div>{children}</div>
    </div>
  );
}

export function FieldRow({
  children,
  ...field
}: FieldProps & { children?: ComponentChildren }): VNode {
  return (
    <Row label={field.label}>
      <Field {...field} />
      {children}
    </Row>
  );
}

export function Section({
  title,
  onAdd,
  children,
}: {
  title: string;
  onAdd?: () => void;
  children: ComponentChildren;
}): VNode {
  return (
    <section aria-label={title}>
      <h3>
        {title}
        {onAdd && <IconButton icon="+" label={`Add to ${title.toLowerCase()}`} onClick={onAdd} />}
      </h3>
      {children}
    </section>
  );
}

export function IconButton({
  icon,
  label,
  onClick,
}: {
  icon: string;
  label: string;
  onClick: () => void;
}): VNode {
  return (
    <button class="icon" aria-label={label} title={label} onClick={onClick}>
      {icon}
    </button>
  );
}

export type Action = Line[] | (() => void);

/** Buttons by their labels. Each runs a function, or makes the edit of its lines; false hides it. */
export function Actions({ of }: { of: Record<string, Action | false | null | undefined> }): VNode {
  const latest = useRef(of);
  latest.current = of;
  const run = (label: string): void => {
    const action = latest.current[label];
    if (Array.isArray(action)) void edit(...action);
    else if (action) action();
  };
  return (
    <div class="actions">
      {Object.entries(of).map(
        ([label, action]) =>
          action && (
            <button key={label} onClick={() => afterEdits(() => run(label))}>
              {label}
            </button>
          ),
      )}
    </div>
  );
}

/** Switches off the fields of what no script line can name. */
export function IfNameable({ is, children }: { is: boolean; children: ComponentChildren }): VNode {
  return (
    <fieldset disabled={!is}>
      {!is && (
        <p class="error">
          No script can tell this from a namesake. Rename the other, or a node's output, to edit it.
        </p>
      )}
      {children}
    </fieldset>
  );
}

export function List<T>({
  of,
  children,
}: {
  of: Listing<T>;
  children: (item: T, index: number) => ComponentChild;
}): VNode {
  const more = of.total - of.items.length;
  return (
    <>
      {of.items.map(children)}
      {more > 0 && <p class="faint">and {count(more)} more</p>}
    </>
  );
}

export function Op({ node }: { node: NodeLink }): VNode {
  return (
    <b class="op-name">
      <svg width="10" height="10">
        <rect class={node.family} width="10" height="10" rx="3" />
      </svg>
      {node.op}
    </b>
  );
}

export function Summary({ of }: { of: NodeLink | ValueLink }): VNode {
  return "op" in of ? (
    <>
      <Op node={of} />
      <span class="name">{of.name}</span>
    </>
  ) : (
    <>
      <span class="name">{of.name}</span>
      <code>{of.type}</code>
    </>
  );
}

export function Link({ to }: { to: NodeLink | ValueLink }): VNode {
  return (
    <a
      class="link"
      role="button"
      tabindex={0}
      onClick={() => goTo(to.id)}
      onKeyDown={(event) => event.key === "Enter" && goTo(to.id)}
    >
      <Summary of={to} />
    </a>
  );
}

export function PickButton({ label, to }: { label: string; to: (name: string) => Line }): VNode {
  return (
    <IconButton
      icon="◎"
      label={`Pick ${label} in the graph`}
      onClick={() => update({ picking: (name) => void edit(to(name)) })}
    />
  );
}

export function OpCounts({ ops }: { ops: Listing<[string, number]> }): VNode {
  return (
    <Section title="Ops">
      <div class="chips">
        <List of={ops}>
          {([op, number]) => (
            <span key={op}>
              {op} <b>{count(number)}</b>
            </span>
          )}
        </List>
      </div>
    </Section>
  );
}
