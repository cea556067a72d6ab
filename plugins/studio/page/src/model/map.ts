// A tMap as its editor shows it: rows of columns, each with its expression.

import type { Column } from "../api";
import { get, keysAt, type Path, tableAt, textAt, textsAt } from "../toml/data";
import { all, append, type Edit, merge, remove, renameKey, set } from "../toml/edit";
import { removeItem, withoutObstacles } from "./changes";
import { columnsAt, definition, type Job, type Step } from "./job";
import { freeName, isIdentifier } from "./names";

/** The main input, whose `alias` is empty, or a lookup. */
export interface Source {
  alias: string;
  port: string;
  columns: Column[] | undefined;
}

export interface OutputColumn {
  name: string;
  /** It is empty for a column of the output's schema that nothing sets. */
  expression: string;
  isComputed: boolean;
}

export const qualified = (alias: string, column: string): string => (alias ? `${alias}.${column}` : column);
const bare = (reference: string): string => reference.slice(reference.indexOf(".") + 1);

export function sourcesOf(job: Job, step: Step): Source[] {
  const lookups = [...tableAt(step.settings, "lookups")].map(([alias, lookup]) => ({
    alias,
    port: textAt(lookup, "input") || textAt(lookup, "reload"),
  }));
  const main = { alias: "", port: textAt(step.settings, "input") };
  return [main, ...lookups].map((source) => ({ ...source, columns: columnsAt(job, source.port) }));
}

/** A variable or a column is an expression, or a table with that as its `value`. */
export const expressionPath = (job: Job, path: Path): Path =>
  get(job.tree.root, ...path) instanceof Map ? [...path, "value"] : path;

export function columnsOfOutput(job: Job, step: Step, output: string, sources: Source[]): OutputColumn[] {
  const written = tableAt(step.settings, "outputs", output);
  const columns = new Map<string, OutputColumn>();
  const put = (name: string, expression: string, isComputed = false) =>
    columns.set(name, { name, expression, isComputed });
  const passed = textsAt(written, "pass");
  for (const item of passed.filter((item) => !item.startsWith("-"))) {
    const source = sources.find(({ alias }) => item === qualified(alias, "*"));
    const references = source?.columns?.map(({ name }) => qualified(source.alias, name)) ?? [item];
    const isLeftOut = (reference: string) =>
      passed.includes(`-${reference}`) || passed.includes(`-${bare(reference)}`);
    for (const reference of references) if (!isLeftOut(reference)) put(bare(reference), reference);
  }
  for (const [name, column] of tableAt(written, "columns"))
    put(name, textAt(column) || textAt(column, "value"), true);

  const schema = get(written, "schema");
  const fixed = keysAt(typeof schema === "string" ? definition(job, "schemas", schema)?.value : schema);
  const unset = (name: string) => ({ name, expression: "", isComputed: false });
  return [...new Set([...fixed, ...columns.keys()])].map((name) => columns.get(name) ?? unset(name));
}

/** Adds a column for each reference: passed if it can keep its name, and computed if not. */
export function addColumns(output: Path, existing: OutputColumn[], references: string[]): Edit {
  const taken = existing.filter(({ expression }) => expression).map(({ name }) => name);
  const passed: string[] = [];
  const computed = new Map<string, string>();
  for (const reference of references) {
    const name = taken.includes(bare(reference))
      ? freeName(reference.replace(".", "_"), taken)
      : bare(reference);
    if (name === bare(reference) && !reference.startsWith("Var.")) passed.push(reference);
    else computed.set(name, reference);
    taken.push(name);
  }
  const pass = [...output, "pass"];
  return (tree) => {
    // A column that was left out of a `*` comes back by no longer being left out.
    const listed = textsAt(tree.root, ...pass);
    const restored = listed.flatMap((item, position) =>
      passed.includes(item.slice(1)) && item[0] === "-" ? [position] : [],
    );
    return all(
      ...restored.reverse().map((position) => removeItem(pass, position)),
      append(pass, ...passed.filter((reference) => !listed.includes(`-${reference}`))),
      merge([...output, "columns"], computed),
    )(tree);
  };
}

/** Fills each unset column of the output's schema from its namesake. With no schema, adds the main input's columns. */
export function mapByName(
  output: Path,
  existing: OutputColumn[],
  sources: Source[],
  hasSchema: boolean,
): Edit {
  const offered = (some: Source[]) =>
    some.flatMap(({ alias, columns = [] }) => columns.map(({ name }) => qualified(alias, name)));
  if (!hasSchema) {
    const names = new Set(existing.map(({ name }) => name));
    return addColumns(
      output,
      existing,
      offered(sources.slice(0, 1)).filter((name) => !names.has(name)),
    );
  }
  const loose = (name: string) => name.toLowerCase().replaceAll("_", "");
  const namesakes = Map.groupBy(offered(sources), (reference) => loose(bare(reference)));
  const matches = existing.flatMap(({ name, expression }): [string, string][] => {
    const candidates = expression ? [] : (namesakes.get(loose(name)) ?? []);
    const reference = candidates.find((candidate) => bare(candidate) === name) ?? candidates[0];
    return reference ? [[name, reference]] : [];
  });
  const isExact = ([name, reference]: [string, string]) => name === bare(reference);
  return all(
    append([...output, "pass"], ...matches.filter(isExact).map(([, reference]) => reference)),
    merge([...output, "columns"], new Map(matches.filter((match) => !isExact(match)))),
  );
}

export function removeColumn(output: Path, { name, expression, isComputed }: OutputColumn): Edit {
  if (isComputed) return remove([...output, "columns", name]);
  const pass = [...output, "pass"];
  return (tree) => {
    const position = textsAt(tree.root, ...pass).indexOf(expression);
    return (position < 0 ? append(pass, `-${expression}`) : removeItem(pass, position))(tree);
  };
}

export const renameColumn = (output: Path, column: OutputColumn, name: string): Edit =>
  column.isComputed
    ? renameKey([...output, "columns", column.name], name)
    : all(removeColumn(output, column), set([...output, "columns", name], column.expression));

/** The names in an expression that may be columns, outside its string literals. */
export function referencesOf(expression: string): string[] {
  const names =
    expression.replace(/"(?:[^"\\]|\\.)*"/g, "").match(/[\p{L}_][\p{L}\p{N}_]*(\.[\p{L}\p{N}_]+)?/gu) ?? [];
  return [...new Set(names.flatMap((name) => [name, name.split(".")[0] ?? ""]))];
}

/** Renames a variable or a lookup, with each use in this tMap. `old` and `name` are spelled as expressions have them. */
export function renameInMap(step: Step, key: Path, old: string, name: string): Edit {
  const use = new RegExp(
    `"(?:[^"\\\\]|\\\\.)*"|(?<![\\w.])${old.replace(".", "\\.")}(?=${old.includes(".") ? "\\b" : "\\."})`,
    "g",
  );
  return (tree) => {
    const isCode = (path: Path) =>
      path[1] === step.name &&
      path.some((part, depth) => depth > 1 && /^(filter|on|set|vars|columns|pass)$/.test(part));
    const uses = tree.entries
      .filter(({ path }) => path[0] === "components" && isCode(path))
      .map(({ path }) => {
        const text = get(tree.root, ...path);
        return (
          typeof text === "string" &&
          set(
            path,
            text.replace(use, (found) => (found === old ? name : found)),
          )
        );
      });
    return all(...uses, renameKey([...step.path, ...key], bare(name)))(tree);
  };
}

export const SAMPLE_PORT = "sample";

/** Makes the tMap give one port, with a column for each of `expressions`. */
export function sampling(job: Job, step: Step, expressions: string[]): Edit {
  const readers = job.links.filter(({ from }) => from === step.name).map(({ to }) => to);
  const columns = new Map(expressions.map((expression, position) => [`value_${position}`, expression]));
  return all(
    (tree) => withoutObstacles(job, step.name, readers)(tree),
    remove([...step.path, "outputs"], [...step.path, "max_rejects"]),
    merge(step.path, { die_on_error: false, outputs: { [SAMPLE_PORT]: { columns } } }),
  );
}

/** Whether an expression can name the column. */
export const isUsable = (reference: string): boolean => reference.split(".").every(isIdentifier);
