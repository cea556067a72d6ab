// Where a name is used, and so what must change with it.

import type { Catalogue, JsonSchema } from "../api";
import { keysAt, type Path, tableAt, textAt } from "../toml/data";
import { all, type Edit, renameKey, set } from "../toml/edit";
import type { Tree } from "../toml/tree";
import { descriptorOf, isTrigger } from "./job";
import { fileNameOf, resolve, splitPort, stemOf } from "./names";
import { walk } from "./shape";

/** Something that others name. Each kind but `port` and `file` is the key of a job that holds such things. */
export type Named =
  | {
      kind: "components" | "schemas" | "settings" | "context" | "contexts" | "file";
      name: string;
      file: string;
    }
  | { kind: "port"; name: string; file: string; step: string; holder: string };

export interface Reference {
  path: Path;
  rename: (name: string) => Edit;
}

/** What a text or a key would be, if the thing had another name. */
type Rewrite = (text: string, name: string) => string;

/** The references in one file, the definition among them, in an order in which they can be renamed. */
export function referencesIn(file: string, tree: Tree, catalogue: Catalogue, target: Named): Reference[] {
  const found: Reference[] = [];
  // A name that nothing has shows whether a text mentions the target.
  const mentions = (text: string, rewrite: Rewrite) => rewrite(text, "\0") !== text;
  const inValue = (text: string, path: Path, rewrite: Rewrite) => {
    if (mentions(text, rewrite)) found.push({ path, rename: (name) => set(path, rewrite(text, name)) });
  };
  const inKeys = (holder: Path, rewrite: Rewrite) => {
    for (const key of keysAt(tree.root, ...holder).filter((key) => mentions(key, rewrite))) {
      const path = [...holder, key];
      found.push({ path, rename: (name) => renameKey(path, rewrite(key, name)) });
    }
  };
  const whole =
    (kind: Named["kind"]): Rewrite =>
    (text, name) =>
      target.kind === kind && text === target.name ? name : text;
  const port: Rewrite = (text, name) => {
    const [step, port] = splitPort(text);
    if (target.kind === "components" && step === target.name) return name + text.slice(step.length);
    const isTarget = target.kind === "port" && step === target.step && port === target.name;
    return isTarget ? (name === "main" ? step : `${step}.${name}`) : text;
  };
  const path: Rewrite = (text, name) =>
    target.kind === "file" && resolve(file, text) === target.file
      ? text.slice(0, -fileNameOf(target.file).length) + fileNameOf(target.file).replace(target.name, name)
      : text;
  const byRole: Record<string, Rewrite> = {
    port,
    "reloaded-port": port,
    component: whole("components"),
    schema: whole("schemas"),
    settings: whole("settings"),
    contexts: whole("contexts"),
    path,
  };

  const visit = (rows: string[]) => (text: string, at: Path, format: string | undefined) => {
    const role = roleOf(at) ?? format ?? "";
    const code: Rewrite = (java, name) => inJava(java, target, name, rows);
    const holes: Rewrite = (text, name) => text.replace(/\{\{.*?\}\}/gs, (hole) => code(hole, name));
    const plain: Rewrite = (text, name) => holes(byRole[role]?.(text, name) ?? text, name);
    inValue(text, at, role === "expression" || role === "code" ? code : plain);
  };
  for (const [key, value] of tree.root) {
    if (key !== "components" && key !== "settings") walk({}, value, [key], visit([]));
  }
  for (const [name, settings] of tableAt(tree.root, "settings")) {
    walk(schemaOfShared(catalogue, keysAt(settings)), settings, ["settings", name], visit([]));
  }
  for (const [name, settings] of tableAt(tree.root, "components")) {
    const schema = descriptorOf(catalogue, textAt(settings, "type"))?.settings ?? {};
    walk(schema, settings, ["components", name], visit(keysAt(settings, "lookups")));
  }

  if (target.kind === "port") {
    const ports = ["components", target.step, target.holder];
    for (const [name, settings] of tableAt(tree.root, ...ports))
      inValue(textAt(settings, "parent"), [...ports, name, "parent"], whole("port"));
  }
  for (const test of keysAt(tree.root, "tests")) {
    // A failure in given rows names their port.
    const inMessage: Rewrite = (text, name) =>
      text.replace(/(?<=\bgiven\.)\w+(\.\w+)?/g, (given) => port(given, name));
    inValue(textAt(tree.root, "tests", test, "fails"), ["tests", test, "fails"], inMessage);
    inKeys(["tests", test, "given"], port);
    inKeys(["tests", test, "expect"], port);
    inKeys(["tests", test, "context"], whole("context"));
  }
  for (const context of keysAt(tree.root, "contexts")) inKeys(["contexts", context], whole("context"));
  inKeys(
    target.kind === "port" ? ["components", target.step, target.holder] : [target.kind],
    whole(target.kind),
  );
  return found;
}

export const renameIn =
  (file: string, catalogue: Catalogue, target: Named, name: string): Edit =>
  (tree) =>
    all(...referencesIn(file, tree, catalogue, target).map((reference) => reference.rename(name)))(tree);

/** What the keys that the kernel reads refer to. */
function roleOf(path: Path): string | undefined {
  const [top, , key = ""] = path;
  if (top === "include" || top === "routines") return "path";
  if (top === "outputs" || top === "variables") return path.at(-1) === "description" ? undefined : "port";
  if (top === "default_context" || (top === "tests" && key === "context_name")) return "contexts";
  if (top === "inputs" && key === "schema") return "schema";
  if (top !== "components" && top !== "settings") return undefined;
  if (key === "run_if" && path.at(-1) === "condition") return "expression";
  if (isTrigger(key)) return "component";
  return new Map([
    ["input", "port"],
    ["use", "settings"],
    ["type", "path"],
  ]).get(key);
}

/** Shared settings have no type, so they are read as those of the component that has the most of their keys. */
export function schemaOfShared(catalogue: Catalogue, keys: string[]): JsonSchema {
  const schemas = catalogue.components.map(({ descriptor }) => descriptor.settings);
  const fit = ({ properties = {} }: JsonSchema) =>
    keys.filter((key) => key in properties).length - Object.keys(properties).length / 1000;
  return schemas.reduce((best, schema) => (fit(schema) > fit(best) ? schema : best), {});
}

/** A literal, a comment, or a name with the member that follows it. */
const JAVA =
  /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)'|\/\/.*|\/\*[\s\S]*?\*\/|(?<![\w.])(?:routines\.)?([\p{L}_][\p{L}\p{N}_]*)\.([\p{L}\p{N}_]+)(\s*\((?:"(\w+)")?)?/gu;

/** `rows` are the names that hide those of components. */
export function inJava(java: string, target: Named, name: string, rows: string[] = []): string {
  const old = target.name;
  return java.replace(JAVA, (token: string, owner?: string, member?: string, call?: string, key?: string) => {
    // Talend's jobs reach a component's variables through `globalMap`, as in "orders_NB_LINE".
    const asKey = (text: string) =>
      target.kind === "components"
        ? text.replace(/"(\w+?)(_[A-Z][A-Z_]+)"$/, (all, step, variable) =>
            step === old ? `"${name}${variable}"` : all,
          )
        : text;
    if (target.kind === "context" && owner === "context") {
      if (member === old && !call) return `context.${name}`;
      return key === old ? token.replace(`"${old}"`, `"${name}"`) : token;
    }
    const isStep = target.kind === "components" && !call && !rows.includes(old);
    const isRoutine = target.kind === "file" && target.file.endsWith(".java") && stemOf(target.file) === old;
    return owner === old && (isStep || isRoutine) ? token.replace(`${old}.`, `${name}.`) : asKey(token);
  });
}
