import type { VNode } from "preact";
import { edit, fold } from "./actions";
import { canvas } from "./canvas";
import { addAttribute, insertNode, replaceNodes } from "./forms";
import { line, type Line } from "./lines";
import { state } from "./store";
import type { NodeDetails, NodesDetails, ValueLink } from "./types";
import {
  Actions,
  count,
  FieldRow,
  IconButton,
  Link,
  List,
  Op,
  OpCounts,
  PickButton,
  Row,
  Section,
} from "./widgets";

function Attributes({ node }: { node: NodeDetails }): VNode {
  const nodes = node.key;
  const set =
    (name: string) =>
    (text: string): Line =>
      line("set-attr", [`${name}=${text}`], { nodes });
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
                onClick={() => void edit(line("set-attr", [], { remove: name, nodes }))}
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
  const connect = (name: string): Line =>
    line("set-input", [`${slot}=${name}`], { nodes: node.key });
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
            hint={input ? "computed" : "none"}
            to={(text) => line("set-clip", [], { [bound]: text, nodes: node.key })}
          />
        );
      })}
    </Section>
  );
}

function nodeActions(nodes: string[]): Record<string, Line | (() => void)> {
  return {
    "Replace…": () => replaceNodes(nodes),
    Remove: line("remove-node", [], { nodes }),
    "Remove with all after": line("remove-node", [], { nodes, downstream: true }),
    Extract: line("extract", [], { nodes }),
  };
}

export function NodePanel({ node }: { node: NodeDetails }): VNode {
  const output = node.outputs.items[0];
  return (
    <>
      <h2>
        <Op node={node} />
      </h2>
      <FieldRow
        label="Name"
        value={node.name}
        to={(name) => line("rename", [`${node.key}=${name}`], { kind: "node" })}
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
          of={{ "Insert after…": output && (() => insertNode(output)), ...nodeActions([node.key]) }}
        />
      </Section>
    </>
  );
}

export function NodesPanel({ nodes }: { nodes: NodesDetails }): VNode {
  const group = nodes.name === null ? undefined : canvas.part(state.selection[0]);
  const size = `${count(nodes.keys.length)} ${nodes.keys.length === 1 ? "node" : "nodes"}`;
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
      {nodes.keys.length > 0 && (
        <Section title="Edit">
          <Actions of={nodeActions(nodes.keys)} />
        </Section>
      )}
    </>
  );
}
