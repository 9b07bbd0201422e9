// A constant's values, range and histogram.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { editFromFile } from "./actions";
import { line, option } from "./lines";
import type { Slice, Statistics, ValueDetails } from "./types";
import { count, FieldRow, IconButton, Row, Section, useAnswer } from "./widgets";

function short(number: number | string | null): string {
  return typeof number === "number" ? String(Number(number.toPrecision(5))) : (number ?? "none");
}

function Distribution({ id }: { id: string }): VNode {
  const stats = useAnswer<Statistics>("statistics", { id });
  if (stats === null || typeof stats === "string")
    return <p class="faint">{stats ?? "Reading…"}</p>;
  const { min, max, histogram } = stats;
  const tallest = Math.max(...(histogram ?? []));
  const edge = (bin: number): string =>
    short((min ?? 0) + (((max ?? 0) - (min ?? 0)) * bin) / (histogram?.length ?? 1));
  return (
    <>
      <Row label="Range">
        {short(min)} to {short(max)}
      </Row>
      <Row label="Mean">{short(stats.mean)}</Row>
      {stats.nan + stats.inf > 0 && (
        <p class="error">
          {count(stats.nan)} NaN, {count(stats.inf)} Inf
        </p>
      )}
      {histogram && (
        <svg
          class="histogram"
          role="img"
          aria-label="Histogram"
          viewBox={`0 0 ${histogram.length} 60`}
          preserveAspectRatio="none"
        >
          {histogram.map((number, bin) => {
            // A lone outlier stays visible.
            const height = number === 0 ? 0 : Math.max((60 * number) / tallest, 1.5);
            return (
              <rect key={bin} x={bin + 0.08} y={60 - height} width={0.84} height={height}>
                <title>
                  {count(number)} from {edge(bin)} to {edge(bin + 1)}
                </title>
              </rect>
            );
          })}
        </svg>
      )}
    </>
  );
}

function Elements({ id }: { id: string }): VNode {
  const [index, setIndex] = useState(0);
  const slice = useAnswer<Slice>("slice", { id, index });
  if (slice === null || typeof slice === "string") return <p class="faint">{slice}</p>;
  const { first, page, total, position, values } = slice;
  return (
    <>
      <div class="pager">
        <IconButton icon="‹" label="Earlier values" onClick={() => setIndex(first - page)} />
        <input
          type="number"
          aria-label="Index"
          min={0}
          max={total - 1}
          value={first}
          onChange={(event) => setIndex(Math.trunc(event.currentTarget.valueAsNumber) || 0)}
        />
        <span class="faint">
          of {count(total)}, at [{position.join(", ")}]
        </span>
        <IconButton icon="›" label="Later values" onClick={() => setIndex(first + page)} />
      </div>
      <div class="elements">
        {values.map((text, offset) => (
          <code key={offset} title={`${first + offset}: ${text}`}>
            {text}
          </code>
        ))}
      </div>
    </>
  );
}

export function Constant({ value }: { value: ValueDetails }): VNode {
  const { id, name, literal, tensor, readers } = value;
  const scope = value.scope ?? undefined;
  const isSeveral = tensor.shape?.some((dim) => dim !== 1) ?? false;
  const load = (input: HTMLInputElement): void => {
    const file = input.files?.[0];
    const options = [
      ...option("scope", scope ? [scope] : []),
      ...(name.startsWith("-") ? ["--"] : []),
    ];
    if (file)
      void editFromFile(["set-tensor", ...options, `${name}=`], file).then(
        () => (input.value = ""),
      );
  };
  return (
    <Section title="Data">
      {readers.total > 1 && (
        <p class="faint">A change reaches all {count(readers.total)} readers.</p>
      )}
      {literal !== null && (
        <FieldRow
          label="Values"
          value={literal}
          to={(text) => line("set-tensor", [`${name}=${text}`], { scope })}
        />
      )}
      {isSeveral && (
        <FieldRow
          label="Fill with"
          value=""
          hint="one number"
          to={(text) => line("set-tensor", [`${name}=${text}`], { scope, fill: true })}
        />
      )}
      <Row label="From a file">
        <input
          type="file"
          aria-label="From a file"
          accept=".npy,.pb,.bin"
          onChange={(event) => load(event.currentTarget)}
        />
      </Row>
      {isSeveral && tensor.type !== "string" && <Distribution id={id} />}
      {isSeveral && <Elements id={id} />}
    </Section>
  );
}
