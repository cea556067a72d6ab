// A job as its text has it, with what the kernel has told of it. It can be drawn however many mistakes it has.

import type { Catalogue, Check, Column, Descriptor, Message, Ports } from "../api";
import { type Data, get, listAt, type Path, type Table, tableAt, textAt, textsAt } from "../toml/data";
import type { Range, Tree } from "../toml/tree";
import { portName, splitPort } from "./names";
import { walk } from "./shape";

export const TRIGGERS = {
  on_subjob_ok: "subjob ok",
  on_subjob_error: "subjob error",
  on_component_ok: "component ok",
  on_component_error: "component error",
  on_all_ok: "all ok",
  run_if: "if",
  iterate: "for each",
} as const;
export type Trigger = keyof typeof TRIGGERS;
export const isTrigger = (key: string): key is Trigger => Object.hasOwn(TRIGGERS, key);

export interface Mistake extends Message {
  /** Its place in the job's text and among its keys, unless it is in another file. */
  range: Range | null;
  path: Path | null;
}

/** What the kernel has said of one text. */
export interface Analysis extends Omit<Check, "mistakes"> {
  path: string;
  text: string;
  mistakes: Mistake[];
}

export interface Step {
  name: string;
  type: string;
  path: Path;
  /** Its own keys, laid over those that it takes through `use`. */
  settings: Table;
  descriptor: Descriptor | undefined;
  ports: Ports;
  role: "reads" | "writes" | "controls" | "computes";
  mistakes: Mistake[];
}

export interface Link {
  id: string;
  kind: "rows" | "lookup" | Trigger;
  from: string;
  port: string;
  to: string;
  /** Where `to` names it. */
  path: Path;
}

export interface Job {
  path: string;
  tree: Tree;
  /** The job's own file, and then those that it includes. */
  files: Map<string, Tree>;
  catalogue: Catalogue;
  steps: Map<string, Step>;
  links: Link[];
  /** It may be of a slightly older text. */
  analysis: Analysis | undefined;
}

export function descriptorOf(catalogue: Catalogue, type: string): Descriptor | undefined {
  return catalogue.components.find(({ name, pack }) => type === name || type === `${pack}:${name}`)
    ?.descriptor;
}

export function readJob(
  path: string,
  tree: Tree,
  files: Job["files"],
  catalogue: Catalogue,
  analysis?: Analysis,
): Job {
  const job: Job = { path, tree, files, catalogue, steps: new Map(), links: [], analysis };
  for (const [name, written] of tableAt(tree.root, "components")) {
    const step = readStep(job, name, written);
    job.steps.set(name, step);
    job.links.push(...linksOf(step, tableAt(written)));
  }
  job.links = job.links.filter((link) => job.steps.has(link.from));
  for (const link of job.links.filter(carriesRows)) {
    const ports = job.steps.get(link.from)?.ports ?? {};
    ports[link.port] ??= null;
  }
  return job;
}

/** What a component is mainly for, which gives its box a colour. */
export function roleOf(descriptor: Descriptor | undefined, reach?: Descriptor["reach"]): Step["role"] {
  if (descriptor && descriptor.starts !== "InOrder") return "controls";
  if (reach === "Reads") return "reads";
  if (descriptor?.iterates) return "controls";
  return reach === "Writes" ? "writes" : "computes";
}

function readStep(job: Job, name: string, written: Data): Step {
  const shared = textsAt(written, "use").flatMap((used) => [
    ...tableAt(definition(job, "settings", used)?.value),
  ]);
  const settings = new Map([...shared, ...tableAt(written)]);
  const type = textAt(settings, "type");
  const planned =
    job.analysis && Object.hasOwn(job.analysis.steps, name) ? job.analysis.steps[name] : undefined;
  const descriptor = descriptorOf(job.catalogue, type);
  const mistakes = (job.analysis?.mistakes ?? []).filter(({ component, path }) =>
    path?.[0] === "components" ? path[1] === name : component?.split("/")[0] === name,
  );

  // The kernel plans no component that has a mistake or waits for data, so its ports are taken from its text.
  const named = ["outputs", "records"].flatMap((key) => [...tableAt(settings, key).keys()]);
  const likely = [...(named.length ? named : ["main"]), ...(descriptor?.rejects ? ["reject"] : [])];
  const told = Object.keys(planned?.ports ?? {}).length > 0;
  const hasRows = told || !planned || mistakes.length > 0 || descriptor?.inputs !== "None";
  const ports: Ports = told
    ? { ...planned?.ports }
    : Object.fromEntries(hasRows ? likely.map((port) => [port, null]) : []);

  const reach = told ? planned?.reach : descriptor?.reach;
  const role = descriptor && !hasRows ? "controls" : roleOf(descriptor, reach);
  return { name, type, path: ["components", name], settings, descriptor, ports, role, mistakes };
}

function linksOf(step: Step, written: Table): Link[] {
  const links: Link[] = [];
  const add = (kind: Link["kind"], source: string, path: Path) => {
    const [from, port] = splitPort(source);
    links.push({ id: path.join("\n"), kind, from, port, to: step.name, path });
  };
  for (const [key, value] of written) {
    if (key !== "input" && !isTrigger(key)) continue;
    for (const [position, item] of listAt(value).entries()) {
      const path = [...step.path, key, ...(Array.isArray(value) ? [String(position)] : [])];
      add(isTrigger(key) ? key : "rows", key === "run_if" ? textAt(item, "after") : textAt(item), path);
    }
  }
  walk(step.descriptor?.settings ?? {}, written, step.path, (text, path, format) => {
    if (format === "port" || format === "reloaded-port") add("lookup", text, path);
  });
  return links;
}

export const carriesRows = (link: Link): boolean => link.kind === "rows" || link.kind === "lookup";

/** The schema, the shared settings or the variable with this name, and the file that has it. */
export function definition(
  job: Job,
  section: string,
  name: string,
): { file: string; value: Data } | undefined {
  for (const [file, tree] of job.files) {
    const value = get(tree.root, section, name);
    if (value !== undefined) return { file, value };
  }
  return undefined;
}

export const namesIn = (job: Job, section: string): string[] => [
  ...new Set([...job.files.values()].flatMap((tree) => [...tableAt(tree.root, section).keys()])),
];

/** Every port that `reader` can read without making a circle, as `input` would name it. */
export function portsFor(job: Job, reader: string): string[] {
  const below = reachable(job.links.filter(carriesRows), [reader], "down");
  return [...job.steps.values()]
    .filter((step) => !below.has(step.name))
    .flatMap((step) => Object.keys(step.ports).map((port) => portName(step.name, port)));
}

export function columnsAt(job: Job, written: string): Column[] | undefined {
  const [step, port] = splitPort(written);
  return job.steps.get(step)?.ports[port] ?? undefined;
}

/** `names`, and all that can be reached from them along `links`, with or against the flow. */
export function reachable(links: Link[], names: string[], ...ways: ("up" | "down")[]): Set<string> {
  return spread(neighboursOf(links, ways), names);
}

function neighboursOf(links: Link[], ways: ("up" | "down")[]): Map<string, [string, string][]> {
  const steps = ways.flatMap((way) =>
    links.map(({ from, to }): [string, string] => (way === "down" ? [from, to] : [to, from])),
  );
  return Map.groupBy(steps, ([start]) => start);
}

function spread(neighbours: ReturnType<typeof neighboursOf>, names: string[]): Set<string> {
  const found = new Set(names);
  // A set's iterator also visits what is added on the way.
  for (const name of found) for (const [, next] of neighbours.get(name) ?? []) found.add(next);
  return found;
}

/** The components that are joined by rows, in file order. */
export function subjobsOf(job: Job): string[][] {
  const neighbours = neighboursOf(job.links.filter(carriesRows), ["up", "down"]);
  const left = new Set(job.steps.keys());
  const subjobs: string[][] = [];
  for (const name of left) {
    const joined = spread(neighbours, [name]);
    subjobs.push([...left].filter((other) => joined.has(other)));
    for (const member of joined) left.delete(member);
  }
  return subjobs;
}

/** Whether a rehearsal would only read local files. Any other waits until the user asks for it. */
export function readsOnlyFiles(job: Job): boolean {
  const variables = [...job.files.values()].flatMap((tree) => [...tableAt(tree.root, "context").values()]);
  const usesJars = [...job.files.values()].some((tree) => tree.root.has("jars"));
  const isLocal = (step: Step) => {
    const planned = job.analysis?.steps[step.name];
    if (planned?.hasParts) return false;
    if (planned?.reach !== "Reads" && step.descriptor?.reach !== "Reads") return true;
    const place = withContext(job, textAt(step.settings, "file") || textAt(step.settings, "directory"));
    return (
      !step.settings.has("url") && !step.settings.has("connection") && place !== "-" && !place.includes("://")
    );
  };
  return (
    !usesJars &&
    variables.every((variable) => !get(variable, "command")) &&
    [...job.steps.values()].every(isLocal)
  );
}

/** `text` with each plain `{{ context.name }}` filled in. */
export function withContext(job: Job, text: string): string {
  const values = new Map(job.analysis?.context);
  return text.replace(/\{\{\s*context\.(\w+)\s*\}\}/g, (hole, name) => values.get(name) ?? hole);
}
