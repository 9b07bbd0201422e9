export class Refusal extends Error {
  constructor(
    message: string,
    /** The node that the message names. */
    readonly at?: string,
    /** Another tab has changed the model. */
    readonly stale = false,
  ) {
    super(message);
  }
}

async function post<T>(path: string, body: BodyInit): Promise<T> {
  const response = await fetch(path, { method: "POST", body }).catch(() => {
    throw new Refusal("The editor has stopped. Its terminal shows any edits that were not saved.");
  });
  if (response.ok) return (await response.json()) as T;
  if (response.status !== 422) throw new Refusal(`The editor answered ${response.statusText}.`);
  const failure = (await response.json()) as { error: string; at?: string; stale?: boolean };
  throw new Refusal(failure.error, failure.at, failure.stale);
}

export function call<T>(route: string, request: object = {}): Promise<T> {
  return post(`api/${route}`, JSON.stringify(request));
}

export function upload<T>(request: object, file: File): Promise<T> {
  const extension = file.name.slice(file.name.lastIndexOf(".")).toLowerCase();
  const query = encodeURIComponent(JSON.stringify({ ...request, extension }));
  return post(`upload?request=${query}`, file.slice(0, file.size, "application/octet-stream"));
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
