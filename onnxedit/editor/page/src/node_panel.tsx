import type { VNode } from "preact";
import { edit, fold } from "./actions";
import { canvas } from "./canvas";
import { addAttribute, insertNode, replaceNodes } from "./forms";
import { line, type Line } from "./lines";
import { state } from "./store";
import type { NodeDetails, NodesDetails, Target, ValueLink } from "./types";
import {
  Actions,
  count,
  FieldRow,
  IconButton,
  IfNameable,
  type Action,
  Link,
  List,
  Op,
  OpCounts,
  PickButton,
  Row,
  Section,
} from "./widgets";

function Attributes({ node }: { node: NodeDetails }): VNode {
  const [target] = node.targets;
  const set =
    (name: string) =>
    (text: string): Line =>
      line("set-attr", [`${name}=${text}`], target);
  return (
    <Section title="Attributes" onAdd={() => addAttribute(node)}>
      <List of={node.attributes}>
        {({ name, literal, text }) =>
          literal === null ? (
            <Row key={name} label={name}>
              {text}
            </Row>
          ) : (
            <FieldRow key={name} label={name} value={literal} to={set(name)}>
              <IconButton
                icon="×"
                label={`Remove ${name}`}
                onClick={() => void edit(line("set-attr", [], { remove: name, ...target }))}
              />
            </FieldRow>
          )
        }
      </List>
      {node.otherAttributes?.map(({ name, usual }) => (
        <FieldRow key={name} label={name} value="" hint={usual ?? "not set"} to={set(name)} />
      ))}
    </Section>
  );
}

function Input({
  node,
  slot,
  role,
  value,
}: {
  node: NodeDetails;
  slot: number;
  role: string;
  value: ValueLink | null;
}): VNode {
  const connect = (name: string): Line => line("set-input", [`${slot}=${name}`], node.targets[0]);
  return (
    <div class="input">
      <FieldRow label={role} value={value?.name ?? ""} hint="not connected" to={connect}>
        <PickButton label={role} to={connect} />
      </FieldRow>
      {value && (
        <Row label="">
          <Link to={{ ...value, name: value.literal ?? "" }} />
        </Row>
      )}
    </div>
  );
}

/** Set apart from the constants, which other nodes may share. */
function ClipBounds({ node }: { node: NodeDetails }): VNode {
  return (
    <Section title="Bounds">
      {["min", "max"].map((bound, index) => {
        const input = node.inputs.items[index + 1]?.value;
        const literal =
          input?.literal ?? node.attributes.items.find(({ name }) => name === bound)?.literal;
        return (
          <FieldRow
            key={bound}
            label={index === 0 ? "Lower" : "Upper"}
            value={literal ?? ""}
            hint={input ? "computed" : "not set"}
            to={(text) =>
              line("set-clip", [], {
                [bound]: text || (index === 0 ? "-inf" : "inf"),
                ...node.targets[0],
              })
            }
          />
        );
      })}
    </Section>
  );
}

function nodeActions(targets: Target[], isMain: boolean): Record<string, Action | false> {
  return {
    "Replace…": () => replaceNodes(targets),
    Remove: targets.map((target) => line("remove-node", [], target)),
    "Remove with all after": targets.map((target) =>
      line("remove-node", [], { ...target, downstream: true }),
    ),
    Extract: isMain && [line("extract", [], targets[0])],
  };
}

export function NodePanel({ node }: { node: NodeDetails }): VNode {
  const [target] = node.targets;
  const output = node.outputs.items[0];
  return (
    <IfNameable is={target !== undefined}>
      <h2>
        <Op node={node} />
      </h2>
      <FieldRow
        label="Name"
        value={node.name}
        to={(name) =>
          line("rename", [`${target?.nodes[0]}=${name}`], { kind: "node", scope: target?.scope })
        }
      />
      {node.scope && <Row label="Scope">{node.scope}</Row>}
      {node.doc && <p class="doc">{node.doc}</p>}
      {node.isClip && <ClipBounds node={node} />}
      {(node.attributes.total > 0 || node.otherAttributes?.length !== 0) && (
        <Attributes node={node} />
      )}
      <Section title="Inputs">
        <List of={node.inputs}>
          {(input, slot) => <Input key={slot} node={node} slot={slot} {...input} />}
        </List>
      </Section>
      <Section title="Outputs">
        <List of={node.outputs}>{(value) => value && <Link key={value.id} to={value} />}</List>
      </Section>
      <Section title="Edit">
        <Actions
          of={{
            "Insert after…": output && (() => insertNode(output)),
            ...nodeActions(node.targets, node.scope === null),
          }}
        />
      </Section>
    </IfNameable>
  );
}

export function NodesPanel({ nodes }: { nodes: NodesDetails }): VNode {
  const group = nodes.name === null ? undefined : canvas.part(state.selection[0]);
  const size = `${count(nodes.count)} ${nodes.count === 1 ? "node" : "nodes"}`;
  return (
    <>
      <h2>{nodes.name ?? size}</h2>
      {group && (
        <>
          <Row label="Holds">{size}</Row>
          <Actions
            of={{
              Open: group.layer === "box" && (() => fold("open", group.id)),
              Close: group.layer === "frame" && (() => fold("close-all", group.id)),
              "Open all inside": () => fold("open-all", group.id),
            }}
          />
        </>
      )}
      <OpCounts ops={nodes.ops} />
      {nodes.count > 0 && (
        <Section title="Edit">
          <IfNameable is={nodes.targets.length > 0}>
            <Actions of={nodeActions(nodes.targets, nodes.isMain)} />
          </IfNameable>
        </Section>
      )}
    </>
  );
}
