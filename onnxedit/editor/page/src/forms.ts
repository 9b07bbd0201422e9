// The edits that need more than one field.
import { call } from "./api";
import { ask } from "./dialog";
import { line, option, words, type Line } from "./lines";
import type { NodeDetails, Target, ValueDetails, ValueLink } from "./types";

export const TYPES = "float32 float16 bfloat16 float64 int64 int32 int16 int8 uint8 bool".split(
  " ",
);

const DOMAIN = { label: "Domain", hint: "only for an op that ONNX does not know", optional: true };
const VALUE = { label: "Value", hint: "6, [1, 2, 3], or @FILE.npy in the model's folder" };

function askForOp(title: string, start: (op: string) => Line[]): void {
  const open = (choices: string[]): void =>
    ask(
      title,
      {
        op: { label: "Op", hint: "Relu", choices },
        attributes: { label: "Attributes", hint: "axis=1 perm=[0,2,1]", optional: true },
        inputs: {
          label: "Further inputs",
          hint: 'names, constants such as 6 or [1,2], or "" to omit one',
          optional: true,
        },
        domain: DOMAIN,
      },
      ({ op, attributes, inputs, domain }) =>
        start(op).map((head) => [
          ...head,
          ...option("attr", words(attributes)),
          ...words(inputs).flatMap((input) =>
            /^([-+.\d[@]|(true|false|inf)$)/.test(input)
              ? option("const", [input])
              : option("with", [input.replace(/^"(.*)"$/, "$1")]),
          ),
          ...option("domain", words(domain)),
        ]),
    );
  call<string[]>("ops").then(open, () => open([]));
}

export function insertNode({ name, scope }: ValueLink): void {
  askForOp(`Insert a node after ${name}`, (op) => [
    line("insert-node", [op], { after: name, scope }),
  ]);
}

export function replaceNodes(targets: Target[]): void {
  askForOp("Replace with another op", (to) =>
    targets.map((target) => line("replace-node", [], { ...target, to })),
  );
}

export function addAttribute({ targets, otherAttributes }: NodeDetails): void {
  ask(
    "Add an attribute",
    {
      name: { label: "Name", choices: otherAttributes?.map(({ name }) => name) },
      value: { label: "Value", hint: "1, 0.5, [1, 1], nearest" },
    },
    ({ name, value }) => [line("set-attr", [`${name}=${value}`], targets[0])],
  );
}

export function addNode(): void {
  ask(
    "Add a node",
    {
      text: { label: "Node, in ONNX text", hint: 'scores = Softmax<axis=1>("/fc/output")' },
      scope: {
        label: "Scope",
        hint: "only inside a subgraph, such as then_branch",
        optional: true,
      },
      domain: DOMAIN,
    },
    ({ text, scope, domain }) => [line("add-node", [text], { scope, domain })],
  );
}

export function addInput(): void {
  ask(
    "Add an input",
    { name: { label: "Name" }, type: { label: "Type", hint: "float32[1,3,N]" } },
    ({ name, type }) => [line("add-input", [`${name}=${type}`])],
  );
}

export function addConstant(): void {
  ask(
    "Add a constant",
    {
      name: { label: "Name" },
      value: VALUE,
      type: { label: "Type", choices: TYPES, optional: true },
    },
    ({ name, value, type }) => [line("add-tensor", [`${name}=${value}`], { type })],
  );
}

export function addMetadata(): void {
  ask(
    "Add metadata",
    { key: { label: "Key" }, value: { label: "Value", optional: true } },
    ({ key, value }) => [line("set-metadata", [`${key}=${value}`])],
  );
}

export function feedFromInput(value: ValueDetails): void {
  ask(
    `Feed the readers of ${value.name} from a new input`,
    { name: { label: "Name" }, type: { label: "Type", initial: value.type } },
    ({ name, type }) => [
      line("add-input", [`${name}=${type}`]),
      line("rewire", [`${value.name}=${name}`]),
    ],
  );
}

export function freezeInput(input: ValueDetails): void {
  const constant = `${input.name}_constant`;
  ask(`Make ${input.name} a constant`, { value: VALUE }, ({ value }) => [
    line("add-tensor", [`${constant}=${value}`], { type: input.tensor.type }),
    line("rewire", [`${input.name}=${constant}`]),
  ]);
}

export function setBatch(): void {
  ask(
    "Set the batch",
    { batch: { label: "Batch", hint: "1, or a symbol such as N" } },
    ({ batch }) => [line("set-dims", [], { batch })],
  );
}

export function setClips(): void {
  const bound = (label: string) => ({ label, optional: true });
  ask(
    "Set the bounds of all Clips",
    {
      min: bound("Lower bound"),
      max: bound("Upper bound"),
      now: bound("Only where the upper bound is"),
    },
    ({ min, max, now }) => [line("set-clip", [], { min, max, "where-max": now })],
  );
}
