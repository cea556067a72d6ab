// Taking what `rowmill infer` or a reader itself has found into a job.

import type { Column } from "../api";
import { type Data, get, type Input, keysAt, type Path, type Table, tableAt, textAt } from "../toml/data";
import { all, type Edit, merge, set } from "../toml/edit";
import { spellPair } from "../toml/spell";
import { parse } from "../toml/tree";
import type { Job, Step } from "./job";
import { freeName } from "./names";

export const TYPES = [
  "string",
  "int",
  "long",
  "decimal",
  "decimal(10,2)",
  "double",
  "boolean",
  "date",
  "datetime",
  "instant",
  "byte",
  "short",
  "float",
  "char",
  "bytes",
];
/** The reader's settings that `infer` takes as options. */
const KNOWN = ["separator", "encoding", "skip", "indicator"];
const WIDEST_INLINE = 110;

export const optionsOf = ({ settings }: Step): string[] => [
  ...KNOWN.filter((key) => settings.has(key)).map((key) => `${key}=${textAt(settings, key)}`),
  ...(settings.get("header") === false ? ["no-header"] : []),
];

/** Whether `infer` knows the reader's kind of file, or the reader's source knows its own columns. */
export const canGuess = ({ type, descriptor }: Step): boolean =>
  descriptor?.reach === "Reads" &&
  (!descriptor.settings.properties?.file || /Delimited|Excel|JSON|XML|Parquet/.test(type));

export interface Guess {
  /** The reader, with each schema in place of its name. */
  reader: Table;
  /** What `infer` is unsure of. */
  notes: string[];
}

export function readGuess(text: string): Guess {
  const { root } = parse(text);
  const reader = tableAt([...tableAt(root, "components").values()][0]);
  for (const holder of [reader, ...tableAt(reader, "records").values()]) {
    if (holder instanceof Map && holder.has("schema"))
      holder.set("schema", tableAt(root, "schemas", textAt(holder, "schema")));
  }
  const comments = [...text.matchAll(/^(?:(\w+) = .* {2})?# (.*)$/gm)];
  return {
    reader,
    notes: comments.map(([, column, note]) => (column ? `\`${column}\`: ${note}` : (note ?? ""))),
  };
}

export const schemaOf = (columns: Column[]): Table => new Map(columns.map(({ name, type }) => [name, type]));

/** Gives a setting its columns: in the schema that it names, in place if they fit a line, or else in a new schema. */
export function setColumns(setting: Path, columns: Table): Edit {
  return (tree) => {
    const old = get(tree.root, ...setting);
    if (typeof old === "string" && get(tree.root, "schemas", old))
      return set(["schemas", old], columns)(tree);
    if (spellPair(["schema"], columns).length <= WIDEST_INLINE) return set(setting, columns)(tree);
    return shareColumns(setting, columns)(tree);
  };
}

/** Moves columns to `[schemas]`, under the name of the component or of its port. */
export const shareColumns =
  (setting: Path, columns: Table): Edit =>
  (tree) => {
    const name = freeName(setting.at(-2) ?? "rows", keysAt(tree.root, "schemas"));
    return all(set(setting, name), set(["schemas", name], columns))(tree);
  };

/** Takes a guess, with the reader's type and settings. A type of record that is there already keeps all that it has. */
export function takeGuess(job: Job, step: Step, { reader }: Guess): Edit {
  const settings = new Map([...reader].filter(([key]) => !["file", "schema", "records"].includes(key)));
  const known = [...tableAt(step.settings, "records").values()].map((record) => textAt(record, "code"));
  const records = [...tableAt(reader, "records")].filter(
    ([, record]) => !known.includes(textAt(record, "code")),
  );
  const addRecord = ([port, record]: [string, Data]) => {
    const path = [...step.path, "records", freeName(port, keysAt(job.tree.root, ...step.path, "records"))];
    return all(
      set(path, { code: get(record, "code") as Input }),
      setColumns([...path, "schema"], tableAt(record, "schema")),
    );
  };
  return all(
    merge(step.path, settings),
    reader.has("schema")
      ? setColumns([...step.path, "schema"], tableAt(reader, "schema"))
      : set([...step.path, "schema"], undefined),
    ...records.map(addRecord),
  );
}

/** Sets one detail of a column. A column that has nothing but a type is written as that type. */
export const setDetail =
  (column: Path, key: string, value: Input | undefined): Edit =>
  (tree) => {
    const old = get(tree.root, ...column);
    if (!(old instanceof Map))
      return set(
        column,
        key === "type" ? value : value === undefined ? old : { type: old, [key]: value },
      )(tree);
    const leavesOnlyType =
      value === undefined && [...old.keys()].every((other) => other === "type" || other === key);
    return (leavesOnlyType ? set(column, old.get("type")) : set([...column, key], value))(tree);
  };
