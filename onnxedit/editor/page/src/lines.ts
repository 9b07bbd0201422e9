/** The words of one line of an `apply` script. The server quotes them. */
export type Line = string[];

type Options = Record<string, string | string[] | boolean | null | undefined>;

/** An option. A value that starts with a dash must be joined to its name. */
export function option(name: string, values: string[]): string[] {
  if (values.some((value) => value.startsWith("-"))) return values.map((v) => `--${name}=${v}`);
  return values.length > 0 ? [`--${name}`, ...values] : [];
}

export function line(command: string, positionals: string[] = [], options: Options = {}): Line {
  const named = Object.entries(options).flatMap(([name, value]) => {
    if (value === true) return [`--${name}`];
    return value ? option(name, [value].flat()) : [];
  });
  return positionals.some((word) => word.startsWith("-"))
    ? [command, ...named, "--", ...positionals]
    : [command, ...positionals, ...named];
}

/** Splits at the spaces outside brackets and quotes. */
export function words(text: string): string[] {
  const found = [""];
  let depth = 0;
  let quoted = false;
  for (const character of text) {
    if (character === '"') quoted = !quoted;
    if (!quoted) depth += Number(character === "[") - Number(character === "]");
    if (/\s/.test(character) && depth <= 0 && !quoted) found.push("");
    else found.push(`${found.pop() ?? ""}${character}`);
  }
  return found.filter((word) => word !== "");
}
