import type { VNode } from "preact";
import { Constant } from "./constant";
import { feedFromInput, freezeInput, insertNode, TYPES } from "./forms";
import { line, type Line } from "./lines";
import type { ValueDetails } from "./types";
import { Actions, FieldRow, IfNameable, Link, List, PickButton, Row, Section } from "./widgets";

function Type({ value }: { value: ValueDetails }): VNode {
  const { name, tensor, isInput, isOutput } = value;
  if (value.scope !== null || !(isInput || isOutput) || !tensor.type)
    return (
      <Row label="Type">
        <code>{value.type}</code>
      </Row>
    );
  return (
    <>
      <FieldRow
        label="Type"
        value={tensor.type}
        choices={TYPES}
        to={(type) => line("set-type", [`${name}=${type}`])}
      />
      <FieldRow
        label="Dims"
        value={tensor.shape?.map((dim) => dim ?? "_").join(", ") ?? ""}
        hint="1, 3, H, W"
        to={(dims) => line("set-dims", [`${name}=${dims.replace(/\s*,\s*/g, ",").trim()}`])}
      />
    </>
  );
}

export function ValuePanel({ value }: { value: ValueDetails }): VNode {
  const { name, scope, isInput, isOutput, isConstant, producer, readers } = value;
  const isMain = scope === null;
  const rewire = (other: string): Line => line("rewire", [`${name}=${other}`], { scope });
  return (
    <IfNameable is={value.isNameable}>
      <h2>{isInput ? "Input" : isOutput ? "Output" : isConstant ? "Constant" : "Value"}</h2>
      <FieldRow
        label="Name"
        value={name}
        to={(text) => line("rename", [`${name}=${text}`], { scope })}
      />
      {scope && <Row label="Scope">{scope}</Row>}
      <Type value={value} />
      {isConstant && <Constant value={value} />}
      {producer && (
        <Section title="Producer">
          <Link to={producer} />
        </Section>
      )}
      {(readers.total > 0 || isOutput) && (
        <Section title="Readers">
          <List of={readers}>{(reader, index) => <Link key={index} to={reader} />}</List>
          <FieldRow label="Rewire to" value="" hint="another value" to={rewire}>
            <PickButton label="another value" to={rewire} />
          </FieldRow>
        </Section>
      )}
      <Section title="Edit">
        <Actions
          of={{
            "Insert after…": () => insertNode(value),
            "Make an output": isMain && !isOutput && [line("add-output", [name])],
            "Remove output": isMain && isOutput && [line("remove-output", [name])],
            "Remove input": isMain &&
              isInput &&
              readers.total === 0 && [line("remove-input", [name])],
            "Make a constant…":
              isMain && isInput && readers.total > 0 && (() => freezeInput(value)),
            "Feed from an input…":
              isMain && !isInput && readers.total > 0 && (() => feedFromInput(value)),
            "Extract up to here": isMain && producer && [line("extract", [], { outputs: name })],
            "Extract from here": isMain &&
              producer &&
              readers.total > 0 && [line("extract", [], { inputs: name })],
          }}
        />
      </Section>
    </IfNameable>
  );
}
