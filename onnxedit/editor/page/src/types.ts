// What the server sends; see editor.cc, details.cc and weights.cc.

export interface Rect {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Piece extends Rect {
  layer: "frame" | "line" | "box";
  id: string;
  /** Markup in which the server has escaped all text. */
  svg: string;
  title?: string;
  opens?: boolean;
}

export interface Scene {
  width: number;
  height: number;
  pieces: Piece[];
}

export interface Snapshot {
  version: number;
  name: string;
  folder: string;
  modelName: string;
  scriptName: string;
  steps: string[];
  undone: string[];
  unsaved: boolean;
  scene: Scene;
  /** After an edit: what it changed. */
  report?: string;
  /** After a fold: the box that shows what was asked for. */
  shown?: string;
}

export interface Listing<T> {
  items: T[];
  total: number;
}

export interface NodeLink {
  id: string;
  name: string;
  op: string;
  family: string;
}

export interface ValueLink {
  id: string;
  name: string;
  type: string;
  scope: string | null;
  isConstant: boolean;
  /** Of a constant that is small enough to type. */
  literal: string | null;
}

export interface ModelDetails {
  kind: "model";
  irVersion: number;
  opset: number;
  opsets: Listing<string>;
  producer: string;
  doc: string;
  nodes: number;
  parameters: number;
  weights: string;
  inputs: Listing<ValueLink>;
  outputs: Listing<ValueLink>;
  metadata: Listing<[string, string]>;
  ops: Listing<[string, number]>;
  faults: Listing<{ message: string; node: NodeLink | null }>;
}

/** The options that make a line mean these nodes alone. A list of none says that no line can. */
export type Target = { nodes: string[]; scope: string };

export interface NodeDetails extends NodeLink {
  kind: "node";
  targets: Target[];
  doc: string;
  scope: string | null;
  attributes: Listing<{ name: string; literal: string | null; text: string }>;
  otherAttributes: { name: string; usual: string | null }[] | null;
  inputs: Listing<{ role: string; value: ValueLink | null }>;
  outputs: Listing<ValueLink | null>;
  isClip?: boolean;
}

export interface ValueDetails extends ValueLink {
  kind: "value";
  isInput: boolean;
  isOutput: boolean;
  isNameable: boolean;
  tensor: { type: string | null; shape: (number | string | null)[] | null };
  producer: NodeLink | null;
  readers: Listing<NodeLink>;
}

export interface NodesDetails {
  kind: "nodes";
  name: string | null;
  count: number;
  isMain: boolean;
  targets: Target[];
  ops: Listing<[string, number]>;
}

export type Details = ModelDetails | NodeDetails | ValueDetails | NodesDetails;

export interface Slice {
  first: number;
  position: number[];
  page: number;
  total: number;
  values: string[];
}

export interface Statistics {
  min: number | null;
  max: number | null;
  mean: number | string | null;
  nan: number;
  inf: number;
  histogram: number[] | null;
}

export interface Saved {
  /** Files that it would replace; nothing was written. */
  exists?: string[];
  written?: string[];
  /** The verdict, if it was verified. */
  verified?: string;
}
