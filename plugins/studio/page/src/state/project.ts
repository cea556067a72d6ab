// What spans the project's files: finding the uses of a name, and renaming it.

import type { Catalogue } from "../api";
import { readPositions, writePositions } from "../model/layout";
import { extensionOf, folderOf, isIdentifier, layoutOf, resolve, stemOf } from "../model/names";
import { type Named, type Reference, referencesIn } from "../model/references";
import { get, tableAt, textAt } from "../toml/data";
import { all, renameKey, set } from "../toml/edit";
import {
  change,
  fileAt,
  moveHistory,
  refresh,
  refreshAll,
  type Texts,
  treeOf,
  useFiles,
  withIncludes,
} from "./files";
import { edited, open, select, show, useStudio } from "./studio";

export type FileKind = "job" | "composite" | "shared" | "routine" | "hub" | "other";

/** Told from the look of the text, since parsing every job of a large project would take seconds. */
export function kindOf(path: string, text: string | null | undefined): FileKind {
  if (path.endsWith(".hub")) return "hub";
  if (path.endsWith(".java")) return "routine";
  if (!path.endsWith(".toml")) return "other";
  if (typeof text !== "string") return "job";
  if (/^component\s*=/m.test(text.split(/^\[/m, 1)[0] ?? "")) return "composite";
  if (/^\s*\[?\s*components\b/m.test(text)) return "job";
  if (/^\s*\[?\s*(contexts?|schemas|settings|routines|jars|include)\b/m.test(text)) return "shared";
  return /^\s*(?!(name|description)\b)[^#\s]/m.test(text) ? "other" : "job";
}

const tomlFiles = (): string[] => useFiles.getState().names.filter((name) => name.endsWith(".toml"));

/** The files in which the target's name means the target. */
function scopeOf(target: Named): string[] {
  if (target.kind === "components" || target.kind === "port") return [target.file];
  if (target.kind === "file") return tomlFiles().filter((file) => fileAt(file).text?.includes(target.name));
  const families = tomlFiles()
    .map(withIncludes)
    .filter((family) => family.includes(target.file));
  const scope = new Set(families.flat());
  // A name that a job shares with its other includes is one name to that job.
  const defines = (file: string) => file !== target.file && get(treeOf(file)?.root, target.kind, target.name);
  const isBound = (family: string[]) => family.some((file) => scope.has(file) && defines(file));
  return [...new Set([...scope, ...tomlFiles().map(withIncludes).filter(isBound).flat()])];
}

/** By file. A file that is not valid TOML, and may use the target, has no list. */
export function usesOf(catalogue: Catalogue, target: Named): Map<string, Reference[] | undefined> {
  const scope = scopeOf(target);
  const uses = new Map<string, Reference[] | undefined>();
  for (const file of scope) {
    const tree = treeOf(file);
    uses.set(file, tree && referencesIn(file, tree, catalogue, target));
  }
  // A parent job gives values to its child's variables by name.
  for (const file of target.kind === "context" ? tomlFiles() : []) {
    for (const [step, settings] of tableAt(treeOf(file)?.root, "components")) {
      const path = ["components", step, "context", target.name];
      if (get(settings, "context", target.name) === undefined) continue;
      if (!scope.includes(resolve(file, textAt(settings, "job")))) continue;
      uses.set(file, [...(uses.get(file) ?? []), { path, rename: (name) => renameKey(path, name) }]);
    }
  }
  return new Map([...uses].filter(([, references]) => references?.length !== 0));
}

/** Renames something, with all that refers to it, as one step to undo. */
export async function rename(catalogue: Catalogue, target: Named, name: string): Promise<void> {
  if (name === target.name) return;
  const isFreeForm = target.kind === "file" && target.file.endsWith(".toml");
  if (!(isFreeForm ? /^[^./\\][^/\\]*$/.test(name) : isIdentifier(name))) {
    throw new Error(
      isFreeForm
        ? "A file's name can't start with a dot or hold a slash"
        : "A name has letters, digits and _, and starts with no digit",
    );
  }
  if (target.kind !== "components" && target.kind !== "port") await refreshAll();
  const clash = scopeOf(target).find((file) => get(treeOf(file)?.root, target.kind, name) !== undefined);
  if (clash) throw new Error(`The name \`${name}\` is taken in ${clash}`);

  const texts: Texts = {};
  for (const [file, references = []] of usesOf(catalogue, target)) {
    texts[file] = edited(file, all(...references.map((reference) => reference.rename(name))));
  }
  if (target.kind === "file") return renameFile(target.file, name, texts);

  const layout = layoutOf(target.file);
  const positions = readPositions(fileAt(layout).text);
  if (target.kind === "components" && positions.has(target.name)) {
    texts[layout] = writePositions(
      new Map([...positions].map(([step, at]) => [step === target.name ? name : step, at])),
    );
  }
  const { path, screen } = useStudio.getState();
  change(path, texts);
  if (target.kind === "components") select(name);
  if (target.kind === "schemas" && screen.kind === "schema") show({ screen: { ...screen, name } });
  if (target.kind === "contexts") show({ context: null });
}

async function renameFile(old: string, stem: string, others: Texts): Promise<void> {
  const renamed = folderOf(old) + stem + extensionOf(old);
  await refresh([renamed, layoutOf(renamed), layoutOf(old)]);
  if (fileAt(renamed).text !== null) throw new Error(`There is already a file ${renamed}`);
  let text = others[old] ?? fileAt(old).text ?? "";
  const texts: Texts = {};
  if (old.endsWith(".java")) {
    const className = new RegExp(`"(?:[^"\\\\\\n]|\\\\.)*"|\\b${stemOf(old)}\\b`, "g");
    const inJava = (java: string) =>
      java.replace(className, (found) => (found.startsWith('"') ? found : stem));
    const routines = useFiles
      .getState()
      .names.filter((file) => file.endsWith(".java") && folderOf(file) === folderOf(old));
    for (const file of routines) texts[file] = inJava(fileAt(file).text ?? "");
    text = inJava(text);
  } else {
    // A job's watermarks and history go by its name, which was that of its file.
    const needsName =
      kindOf(old, text) === "job" && !treeOf(old)?.root.has("name") && /tWatermark|tDBSync/.test(text);
    if (needsName) text = edited(old, set(["name"], stemOf(old)));
    Object.assign(texts, { [layoutOf(renamed)]: fileAt(layoutOf(old)).text, [layoutOf(old)]: null });
  }
  moveHistory(old, renamed);
  // Undo opens the first file that comes back, so that must be the renamed one.
  const own = { [renamed]: text, [old]: null };
  change(renamed, { ...own, ...others, ...texts, ...own });
  await open(renamed);
}

export async function createFile(path: string, text: string): Promise<void> {
  await refresh([path]);
  const { text: existing, error } = fileAt(path);
  if (error || existing !== null) throw new Error(error ?? `There is already a file ${path}`);
  change(path, { [path]: text });
  await open(path, kindOf(path, text) === "job" ? { side: "palette" } : {});
}
