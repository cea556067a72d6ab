// Reading the JSON Schema of a component's settings.

import type { JsonSchema } from "../api";
import type { Data, Input, Path } from "../toml/data";

export type Shape =
  | { kind: "format"; format: string }
  | { kind: "choice"; choices: { value: string; about: string }[] }
  | { kind: "table"; members: [string, JsonSchema][]; required: string[] }
  | { kind: "map" | "list"; item: JsonSchema }
  | { kind: "either"; branches: JsonSchema[] }
  | { kind: "boolean" | "number" | "text" };

const branchesOf = (schema: JsonSchema): JsonSchema[] =>
  [schema.anyOf, schema.oneOf, schema.allOf]
    .flatMap((some) => some ?? [])
    .filter(({ type }) => type !== "null");

function choicesOf(schema: JsonSchema): { value: string; about: string }[] | undefined {
  if (schema.const !== undefined) return [{ value: schema.const, about: schema.description ?? "" }];
  if (schema.enum) return schema.enum.flatMap((value) => (value === null ? [] : [{ value, about: "" }]));
  const inner = branchesOf(schema).map(choicesOf);
  return inner.length && inner.every((choices) => choices !== undefined) ? inner.flat() : undefined;
}

export function shapeOf(schema: JsonSchema): Shape {
  const is = (type: string) => [schema.type].flat().includes(type);
  const [choices, branches] = [choicesOf(schema), branchesOf(schema)];
  if (is("integer") || (is("number") && !is("string"))) return { kind: "number" };
  if (schema.format) return { kind: "format", format: schema.format };
  if (is("object") && typeof schema.additionalProperties === "object") {
    return { kind: "map", item: schema.additionalProperties };
  }
  if (is("object")) {
    return {
      kind: "table",
      members: Object.entries(schema.properties ?? {}),
      required: schema.required ?? [],
    };
  }
  if (is("array")) return { kind: "list", item: schema.items ?? {} };
  if (choices) return { kind: "choice", choices };
  if (branches.length > 1) return { kind: "either", branches };
  if (branches[0]) return shapeOf(branches[0]);
  return { kind: schema.type === "boolean" || (is("boolean") && !is("string")) ? "boolean" : "text" };
}

const isNested = (schema: JsonSchema): boolean => ["table", "map"].includes(shapeOf(schema).kind);

/** The shape that `value` has, where the schema allows several. */
export function shapeFor(schema: JsonSchema, value: Data | undefined): Shape {
  const shape = shapeOf(schema);
  if (shape.kind !== "either") return shape;
  const fitting = shape.branches.find((branch) => isNested(branch) === value instanceof Map);
  return shapeFor(fitting ?? shape.branches[0] ?? {}, value);
}

/** The key that a short form stands for, if the setting may also be written as a table. */
export function longFormKey(schema: JsonSchema): string | undefined {
  const shape = shapeOf(schema);
  const long =
    shape.kind === "either" ? shape.branches.map(shapeOf).find(({ kind }) => kind === "table") : undefined;
  return long?.kind === "table" ? long.required[0] : undefined;
}

/** Calls `visit` for each single value in a setting, with its `format` if the schema gives one. */
export function walk(
  schema: JsonSchema,
  value: Data,
  path: Path,
  visit: (text: string, path: Path, format: string | undefined) => void,
): void {
  const shape = shapeFor(schema, value);
  if (shape.kind === "list" && !Array.isArray(value)) {
    walk(shape.item, value, path, visit);
  } else if (Array.isArray(value)) {
    const item = shape.kind === "list" ? shape.item : schema;
    for (const [position, inner] of value.entries()) walk(item, inner, [...path, String(position)], visit);
  } else if (value instanceof Map) {
    const members = new Map(shape.kind === "table" ? shape.members : []);
    const others = shape.kind === "map" ? shape.item : {};
    for (const [key, inner] of value) walk(members.get(key) ?? others, inner, [...path, key], visit);
  } else if (typeof value === "string") {
    visit(value, path, shape.kind === "format" ? shape.format : undefined);
  }
}

/** The keys that lead to the first setting that takes a lookup. `name` stands in for a name that the user picks. */
export function lookupKeys(schema: JsonSchema, name: string): Path | undefined {
  const shape = shapeOf(schema);
  if (shape.kind === "format") return shape.format === "port" ? [] : undefined;
  const members: [string, JsonSchema][] =
    shape.kind === "table" ? shape.members : shape.kind === "map" ? [[name, shape.item]] : [];
  for (const [key, member] of members) {
    const rest = lookupKeys(member, name);
    if (rest) return [key, ...rest];
  }
  return undefined;
}

/** What a new item of a list or a table starts as. */
export function blank(schema: JsonSchema): Input {
  const shape = shapeFor(schema, undefined);
  switch (shape.kind) {
    case "table":
    case "map":
      return {};
    case "list":
      return [];
    case "choice":
      return shape.choices[0]?.value ?? "";
    case "boolean":
      return true;
    case "number":
      return 0;
    default:
      return "";
  }
}

/** The first paragraph of a description, on one line. */
export const summaryOf = (schema: JsonSchema | undefined): string =>
  (schema?.description ?? "").split("\n\n")[0]?.replaceAll("\n", " ") ?? "";
