// The values of a TOML file.

/** A number or a date as it is spelled, so that `40.00` stays `40.00`. */
export class Literal {
  constructor(readonly text: string) {}
}

/** A map keeps its order, where an object would put a column named `2024` first. */
export type Table = Map<string, Data>;
export type Data = string | boolean | Literal | Data[] | Table;
/** Keys from the top of a file. An item of a list has its position as its key. */
export type Path = readonly string[];

/** What may be written: data, or its plain spelling in JavaScript. Undefined members are left out. */
export type Input = Data | number | Input[] | Map<string, Input> | { [key: string]: Input | undefined };

export function toData(input: Input): Data {
  if (typeof input === "number") return new Literal(String(input));
  if (typeof input !== "object" || input instanceof Literal) return input;
  if (Array.isArray(input)) return input.map(toData);
  const members = input instanceof Map ? [...input] : Object.entries(input);
  return new Map(members.flatMap(([key, value]) => (value === undefined ? [] : [[key, toData(value)]])));
}

export function get(data: Data | undefined, ...path: Path): Data | undefined {
  let found = data;
  for (const key of path) {
    found = found instanceof Map ? found.get(key) : Array.isArray(found) ? found[Number(key)] : undefined;
  }
  return found;
}

export function tableAt(data: Data | undefined, ...path: Path): Table {
  const found = get(data, ...path);
  return found instanceof Map ? found : new Map();
}

/** A single value as text. Anything else is empty. */
export function textAt(data: Data | undefined, ...path: Path): string {
  const found = get(data, ...path);
  return found instanceof Literal ? found.text : typeof found === "object" ? "" : String(found ?? "");
}

/** Where a job takes a list, a single value is a list of one. */
export function listAt(data: Data | undefined, ...path: Path): Data[] {
  const found = get(data, ...path);
  return found === undefined ? [] : Array.isArray(found) ? found : [found];
}

export const textsAt = (data: Data | undefined, ...path: Path): string[] =>
  listAt(data, ...path).map((item) => textAt(item));

export const keysAt = (data: Data | undefined, ...path: Path): string[] => [...tableAt(data, ...path).keys()];

export const startsWith = (path: Path, prefix: Path): boolean =>
  path.length >= prefix.length && prefix.every((key, depth) => path[depth] === key);

export const samePath = (one: Path, other: Path): boolean =>
  one.length === other.length && startsWith(one, other);

export function equal(one: Data | undefined, other: Data | undefined): boolean {
  if (one instanceof Literal && other instanceof Literal) return one.text === other.text;
  if (one instanceof Map && other instanceof Map) return equal([...one].flat(), [...other].flat());
  if (Array.isArray(one) && Array.isArray(other)) {
    return one.length === other.length && one.every((item, position) => equal(item, other[position]));
  }
  return one === other;
}

/** What someone means by typing `text` where any value may stand. */
export function typed(text: string): Data {
  if (text === "true" || text === "false") return text === "true";
  return /^-?(0|[1-9]\d{0,17})(\.\d+)?$/.test(text) ? new Literal(text) : text;
}
