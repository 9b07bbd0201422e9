import type { VNode } from "preact";
import { edit } from "./actions";
import { addConstant, addInput, addMetadata, addNode, setBatch, setClips } from "./forms";
import { line } from "./lines";
import { state } from "./store";
import type { ModelDetails } from "./types";
import {
  Actions,
  count,
  FieldRow,
  IconButton,
  Link,
  List,
  OpCounts,
  Row,
  Section,
} from "./widgets";

export function ModelPanel({ model }: { model: ModelDetails }): VNode {
  return (
    <>
      <h2>{state.snapshot?.name}</h2>
      <Row label="Size">
        {count(model.nodes)} nodes, {model.weights}
      </Row>
      <Row label="Parameters">{count(model.parameters)}</Row>
      {model.producer.trim() && <Row label="Producer">{model.producer}</Row>}
      <FieldRow
        label="Opset"
        value={String(model.opset)}
        to={(opset) => line("convert", [], { opset })}
      />
      {model.opsets.total > 1 && <Row label="Imports">{model.opsets.items.join(", ")}</Row>}
      <FieldRow
        label="IR version"
        value={String(model.irVersion)}
        to={(version) => line("convert", [], { "ir-version": version })}
      />
      {model.doc && <p class="doc">{model.doc}</p>}
      {model.faults.total > 0 && (
        <Section title="Faults">
          <List of={model.faults}>
            {({ message, node }) => (
              <div key={message}>
                <p class="error">{message}</p>
                {node && <Link to={node} />}
              </div>
            )}
          </List>
        </Section>
      )}
      <Section title="Edit">
        <Actions
          of={{
            Simplify: [line("simplify")],
            "Set batch…": setBatch,
            "Set Clips…": model.ops.items.some(([op]) => op === "Clip") && setClips,
            "Add node…": addNode,
            "Add constant…": addConstant,
            "Record shapes": [line("infer-shapes")],
            "To float16": [line("convert", [], { float16: true })],
            Quantize: [line("quantize")],
          }}
        />
      </Section>
      <Section title="Inputs" onAdd={addInput}>
        <List of={model.inputs}>{(input) => <Link key={input.id} to={input} />}</List>
      </Section>
      <Section title="Outputs">
        <List of={model.outputs}>{(output) => <Link key={output.id} to={output} />}</List>
      </Section>
      <Section title="Metadata" onAdd={addMetadata}>
        <List of={model.metadata}>
          {([key, value]) => (
            <FieldRow
              key={key}
              label={key}
              value={value}
              to={(text) => line("set-metadata", [`${key}=${text}`])}
            >
              <IconButton
                icon="×"
                label={`Remove ${key}`}
                onClick={() => void edit(line("set-metadata", [], { remove: key }))}
              />
            </FieldRow>
          )}
        </List>
      </Section>
      <OpCounts ops={model.ops} />
    </>
  );
}
