// What the canvas does to a job, as edits of its text.

import {
  equal,
  get,
  type Input,
  keysAt,
  listAt,
  type Path,
  startsWith,
  tableAt,
  textsAt,
} from "../toml/data";
import { addSections, all, append, type Edit, remove, set } from "../toml/edit";
import { spell, spellSections } from "../toml/spell";
import { lineEnd, lineStart, parse, sectionsOf, type Tree } from "../toml/tree";
import { carriesRows, descriptorOf, type Job, type Link, reachable, type Trigger } from "./job";
import { freeName, nameForType, portName } from "./names";
import { renameIn } from "./references";
import { lookupKeys, walk } from "./shape";

/** Adds a component. If it takes rows and `after` gives some, it reads those. */
export function addStep(job: Job, type: string, after?: string): { name: string; edit: Edit } {
  const name = freeName(nameForType(type), job.steps.keys());
  const descriptor = descriptorOf(job.catalogue, type);
  const port = Object.keys(job.steps.get(after ?? "")?.ports ?? {}).find((port) => port !== "reject");
  const input = after && port && descriptor?.inputs !== "None" ? portName(after, port) : undefined;
  const outputs = isMap(type) ? { main: { pass: ["*"] } } : undefined;
  return { name, edit: set(["components", name], { type, input, outputs }) };
}

export const isMap = (type: string): boolean => type.replace(/^.*:/, "") === "tMap";

/** Has `to` read a port: as its input if it has room for one, and otherwise as a lookup. */
export function linkRows(job: Job, from: string, port: string, to: string): Edit {
  const target = job.steps.get(to);
  const source = portName(from, port);
  if (!target || reachable(job.links.filter(carriesRows), [to], "down").has(from)) {
    throw new Error("Rows can't flow in a circle");
  }
  const takes = target.descriptor?.inputs ?? "One";
  const input = [...target.path, "input"];
  if (takes === "Many" || (takes !== "None" && !target.settings.has("input"))) return addToKey(input, source);
  const name = freeName(port === "main" ? from : port, keysAt(target.settings, "lookups"));
  const keys = lookupKeys(target.descriptor?.settings ?? {}, name);
  // A lookup that is a table of its own is written on one line, to which its keys are then added.
  if (keys && keys.length > 1)
    return set([...target.path, ...keys.slice(0, -1)], { [keys.at(-1) ?? ""]: source });
  if (keys && !get(target.settings, ...keys)) return set([...target.path, ...keys], source);
  if (takes === "None") throw new Error(`A ${target.type} takes no rows. Start it with a trigger instead`);
  return set(input, source);
}

export function linkTrigger(job: Job, from: string, to: string, key?: Trigger): Edit {
  const trigger = key ?? (job.steps.get(from)?.descriptor?.iterates ? "iterate" : "on_subjob_ok");
  return addToKey(
    ["components", to, trigger],
    trigger === "run_if" ? { after: from, condition: "true" } : from,
  );
}

/** Adds to a key that takes one value or a list. */
export const addToKey =
  (path: Path, value: Input): Edit =>
  (tree) => {
    if (typeof value === "string" && textsAt(tree.root, ...path).includes(value)) return tree;
    return (get(tree.root, ...path) === undefined ? set(path, value) : append(path, value))(tree);
  };

/** A lookup keeps its keys and loses only its port, so that it can be given another. */
export const unlink =
  (links: Link[]): Edit =>
  (tree) => {
    const edited = remove(...links.map(({ path }) => path))(tree);
    const holders = links.map(({ path }) => path.slice(0, -1)).filter((holder) => holder.length > 2);
    const isEmpty = (holder: Path) =>
      [[], new Map()].some((empty) => equal(get(edited.root, ...holder), empty));
    return remove(...holders.filter(isEmpty))(edited);
  };

export function removeSteps(job: Job, names: string[]): Edit {
  const dangling = job.links.filter(({ from, to }) => names.includes(from) && !names.includes(to));
  return all(unlink(dangling), remove(...names.map((name) => ["components", name])));
}

/** The text of some components, with the schemas and the shared settings of this file that they name. */
export function copySteps(job: Job, names: string[]): string {
  const needed = new Map<string, Path>();
  const need = (...path: Path) => needed.set(path.join("."), path);
  const steps = [...job.steps.values()].filter(({ name }) => names.includes(name));
  for (const { descriptor, settings } of steps) {
    for (const used of textsAt(settings, "use")) need("settings", used);
    walk(
      descriptor?.settings ?? {},
      settings,
      [],
      (text, _, format) => format === "schema" && need("schemas", text),
    );
  }
  const paths = [...needed.values(), ...steps.map(({ path }) => path)];
  return paths
    .filter((path) => get(job.tree.root, ...path))
    .map((path) => sourceOf(job.tree, path))
    .join("\n");
}

/** The sections of a table as they are written, or as they would be if it is written another way. */
function sourceOf(tree: Tree, path: Path): string {
  const sections = sectionsOf(tree).filter((section) => startsWith(section.path, path));
  if (!sections.some((section) => section.path.length === path.length))
    return spellSections(path, tableAt(tree.root, ...path));
  const lines = sections.map(({ range, entries }) =>
    tree.text.slice(lineStart(tree.text, range[0]), lineEnd(tree.text, (entries.at(-1)?.range ?? range)[1])),
  );
  return lines.map((text) => `${text.trimEnd()}\n`).join("\n");
}

/** Adds what `copySteps` gave, under new names where the job has those already. */
export function pasteSteps(job: Job, text: string): { names: string[]; edit: Edit } {
  let pasted = parse(text);
  const kinds = ["schemas", "settings", "components"] as const;
  for (const kind of kinds) {
    for (const [name, value] of tableAt(pasted.root, kind)) {
      const existing = get(job.tree.root, kind, name);
      if (existing === undefined) continue;
      const free = freeName(name, [...keysAt(job.tree.root, kind), ...keysAt(pasted.root, kind)]);
      const isShared = kind !== "components" && equal(existing, value);
      const edit = isShared
        ? remove([kind, name])
        : renameIn(job.path, job.catalogue, { kind, name, file: job.path }, free);
      pasted = edit(pasted);
    }
  }
  const paths = kinds.flatMap((kind) => keysAt(pasted.root, kind).map((name) => [kind, name]));
  return {
    names: keysAt(pasted.root, "components"),
    edit: all(...paths.map((path) => addSections(path, sourceOf(pasted, path)))),
  };
}

/** Leaves out what would keep `target` from being rehearsed: other components with mistakes, and all that needs them. */
export function withoutObstacles(job: Job, target: string, alsoLeftOut: string[] = []): Edit {
  const needed = reachable(job.links, [target], "up");
  const faulty = [...job.steps.values()].filter(({ mistakes }) => mistakes.length).map(({ name }) => name);
  const leftOut = new Set([...faulty, ...alsoLeftOut].filter((name) => !needed.has(name)));
  // A set's iterator also visits what is added on the way.
  for (const gone of leftOut) {
    const mention = new RegExp(`\\b${gone.replace(/\W/g, ".")}[._][A-Z]{2}`);
    const readers = job.links.filter(({ from }) => from === gone).map(({ to }) => to);
    const namers = [...job.steps.values()].filter(
      ({ settings }) => settings.get("connection") === gone || mention.test(spell(settings)),
    );
    for (const name of [...readers, ...namers.map(({ name }) => name)])
      if (!needed.has(name)) leftOut.add(name);
  }
  return remove(...[...leftOut].map((name) => ["components", name]));
}

/** Removes an item of a list, and the list with its last item. */
export const removeItem =
  (list: Path, position: number): Edit =>
  (tree) =>
    remove(listAt(tree.root, ...list).length > 1 ? [...list, String(position)] : list)(tree);
