// The project's files, kept the same as those on disk. Each change is saved at once, and each can be undone.

import { create } from "zustand";
import { call, type Document, type Failure, messageOf, Unreachable } from "../api";
import { extensionOf, layoutOf, resolve } from "../model/names";
import { textsAt } from "../toml/data";
import { parse, type Tree } from "../toml/tree";

export interface File extends Document {
  /** The text that `version` stands for. */
  saved: string | null;
  /** Why it can't be read, or why its text can't be saved. */
  error?: string;
}

export interface Conflict {
  path: string;
  mine: string | null;
  /** The file that holds `mine`. */
  kept: string | null;
}

/** New texts by file. Null stands for no file. */
export type Texts = Record<string, string | null>;

interface UndoStep {
  before: Texts;
  after: Texts;
  /** Changes with the same key that come close together are undone together, as the letters of a word are. */
  key: string | undefined;
  time: number;
}

interface Files {
  project: string;
  names: string[];
  files: Record<string, File>;
  histories: Record<string, { undone: UndoStep[]; done: UndoStep[] }>;
  conflict: Conflict | undefined;
  /** Why Studio's process can't be reached. */
  lost: string | undefined;
}

const TYPING_PAUSE = 1500;
const MISSING: File = { text: null, saved: null, version: "", crlf: false, bom: false };

export const useFiles = create<Files>(() => ({
  project: "",
  names: [],
  files: {},
  histories: {},
  conflict: undefined,
  lost: undefined,
}));

export const fileAt = (path: string): File => useFiles.getState().files[path] ?? MISSING;
export const hasUnsaved = ({ files }: Files): boolean =>
  Object.values(files).some((file) => file.text !== file.saved);
const isFailure = (answer: Document | string | Failure): answer is Failure =>
  typeof answer === "object" && "error" in answer;

function patch(changes: Record<string, Partial<File>>): void {
  useFiles.setState(({ files }) => {
    const patched = Object.entries(changes).map(([path, change]) => [path, { ...fileAt(path), ...change }]);
    return { files: { ...files, ...Object.fromEntries(patched) } };
  });
}

const trees = new Map<string, { text: string; tree: Tree | undefined; lastValid: Tree | undefined }>();

function parsed(path: string) {
  const text = fileAt(path).text ?? "";
  const known = trees.get(path);
  if (known?.text === text) return known;
  let tree: Tree | undefined;
  try {
    tree = parse(text);
  } catch {
    // The kernel says what is wrong with it, and where.
  }
  const fresh = { text, tree, lastValid: tree ?? known?.lastValid };
  trees.set(path, fresh);
  return fresh;
}

/** There is none while the file's text is not TOML. */
export const treeOf = (path: string): Tree | undefined => parsed(path).tree;
export const lastValidTreeOf = (path: string): Tree | undefined => parsed(path).lastValid;

/** Spares `treeOf` the parsing of a text that an edit has just made. */
export function knowTree(path: string, tree: Tree): void {
  trees.set(path, { text: tree.text, tree, lastValid: tree });
}

/** A file, and all that it includes, with those that win first. */
export function withIncludes(path: string): string[] {
  const found = new Set([path]);
  for (const file of found) {
    const names = fileAt(file).text === null ? [] : textsAt(lastValidTreeOf(file)?.root, "include");
    for (const name of names.reverse()) found.add(resolve(file, name));
  }
  return [...found];
}

/** Changes some files, as one step in the history of the file `owner`. */
export function change(owner: string, texts: Texts, key?: string): void {
  const after = Object.fromEntries(
    Object.entries(texts).filter(([path, text]) => fileAt(path).text !== text),
  );
  if (!Object.keys(after).length) return;
  remember(owner, after, key);
  write(after);
}

function remember(owner: string, after: Texts, key?: string): void {
  const before = Object.fromEntries(Object.keys(after).map((path) => [path, fileAt(path).text]));
  useFiles.setState(({ histories }) => {
    const done = histories[owner]?.done ?? [];
    const last = done.at(-1);
    const time = Date.now();
    const continues = key !== undefined && last?.key === key && time - last.time < TYPING_PAUSE;
    const steps = continues
      ? done.with(-1, {
          before: { ...before, ...last.before },
          after: { ...last.after, ...after },
          key,
          time,
        })
      : [...done, { before, after, key, time }];
    return { histories: { ...histories, [owner]: { done: steps, undone: [] } } };
  });
}

function write(texts: Texts): void {
  const removed = Object.keys(texts).filter((path) => texts[path] === null);
  // A file that comes as another of its kind goes has been renamed, and is stored as that one was.
  const inherited = (path: string) => {
    const like =
      fileAt(path).text === null && removed.find((other) => extensionOf(other) === extensionOf(path));
    return like ? { like, crlf: fileAt(like).crlf, bom: fileAt(like).bom } : {};
  };
  patch(
    Object.fromEntries(Object.entries(texts).map(([path, text]) => [path, { text, ...inherited(path) }])),
  );
  useFiles.setState(({ names }) => {
    const all = new Set([...names, ...Object.keys(texts)]);
    return { names: [...all].filter((name) => texts[name] !== null).sort() };
  });
  for (const path of Object.keys(texts)) void save(path);
}

/** Undoes or redoes a step of a file's history, and gives the texts that it has put back. */
export function travel(owner: string, way: "undo" | "redo"): Texts {
  const { done = [], undone = [] } = useFiles.getState().histories[owner] ?? {};
  const step = (way === "undo" ? done : undone).at(-1);
  if (!step) return {};
  const [from, to] = way === "undo" ? [step.after, step.before] : [step.before, step.after];
  const edited = Object.keys(from).find((path) => fileAt(path).text !== from[path]);
  if (edited) throw new Error(`${edited} has changed since. Undo the changes in that file first`);
  const closed = { ...step, key: undefined };
  const history =
    way === "undo"
      ? { done: done.slice(0, -1), undone: [...undone, closed] }
      : { done: [...done, closed], undone: undone.slice(0, -1) };
  useFiles.setState(({ histories }) => ({ histories: { ...histories, [owner]: history } }));
  write(to);
  return to;
}

/** A file that gets another name takes its history along. */
export function moveHistory(from: string, to: string): void {
  useFiles.setState(({ histories: { [from]: moved, ...others } }) => ({
    histories: moved ? { ...others, [to]: moved } : others,
  }));
}

const saving = new Map<string, Promise<void>>();

/** Ends when the file on disk has the latest text, or can't be given it. */
function save(path: string): Promise<void> {
  const running = saving.get(path) ?? saveUntilSame(path).finally(() => saving.delete(path));
  saving.set(path, running);
  return running;
}

async function saveUntilSame(path: string): Promise<void> {
  try {
    for (let file = fileAt(path); file.text !== file.saved; file = fileAt(path)) {
      const { text, version, crlf, bom, like } = file;
      // A renamed file goes only once its text is safe under the new name.
      if (text === null) await saveWhere((other) => other.text !== null);
      const answer = await call("save", { path, document: { text, version, crlf, bom, like } });
      if ("version" in answer) {
        patch({ [path]: { saved: text, version: answer.version, error: undefined } });
      } else if (fileAt(path).text === text) {
        // What was typed meanwhile goes round again, and so is kept too.
        takeFromDisk(path, answer.theirs);
        useFiles.setState({ conflict: { path, mine: text, kept: answer.kept } });
      }
    }
  } catch (error) {
    patch({ [path]: { error: messageOf(error) } });
  }
}

/**
 * Sends what still waits behind another save, in requests that outlive the page. If that save has come first, the
 * text is kept as a conflict. Browsers allow such requests 64 KiB in all, so closing the tab also asks first.
 */
function saveWhileClosing(): void {
  for (const [path, { text, saved, version, crlf, bom, like }] of Object.entries(useFiles.getState().files)) {
    if (text === null || text === saved) continue;
    call("save", { path, document: { text, version, crlf, bom, like } }, { keepalive: true }).catch(() => {});
  }
}

/** Settles a conflict for the page's side. The other side is kept in a file, as the page's was. */
export async function overrule({ path, mine }: Conflict): Promise<void> {
  await call("keep", { path });
  change(path, { [path]: mine });
  useFiles.setState({ conflict: undefined });
}

/** Throws unless all that has been edited is on disk. */
export const saveAll = (): Promise<void> => saveWhere(() => true);

async function saveWhere(isMeant: (file: File) => boolean): Promise<void> {
  const unsaved = () =>
    Object.entries(useFiles.getState().files).filter(([, file]) => file.text !== file.saved && isMeant(file));
  await Promise.all(unsaved().map(([path]) => save(path)));
  const [path, file] = unsaved()[0] ?? [];
  if (file) throw new Error(file.error ?? `${path} is not saved yet`);
}

function takeFromDisk(path: string, document: Document, key?: string): void {
  const known = useFiles.getState().files[path];
  const owner = path.replace(/\.layout\.json$/, ".toml");
  if (known && known.text !== document.text) remember(owner, { [path]: document.text }, key);
  patch({ [path]: { ...document, saved: document.text, error: undefined } });
}

/** Reads those of `paths` that are new or have changed on disk. A file with unsaved edits is left for its save. */
export async function refresh(paths: string[], key?: string): Promise<void> {
  const { files } = useFiles.getState();
  const known = paths.filter((path) => files[path]);
  const versions = known.length ? await call("versions", { paths: known }) : [];
  const changed = known.filter((path, position) => {
    const version = versions[position] ?? "";
    return isFailure(version)
      ? files[path]?.error !== version.error
      : version !== files[path]?.version || files[path]?.error;
  });
  const wanted = [...paths.filter((path) => !files[path]), ...changed];
  const documents = wanted.length ? await call("read", { paths: wanted }) : [];

  const fresh: Record<string, Partial<File>> = {};
  for (const [position, path] of wanted.entries()) {
    const [document, now] = [documents[position], useFiles.getState().files[path]];
    if (!document || now !== files[path] || now?.text !== now?.saved) continue;
    if (isFailure(document)) fresh[path] = { error: document.error };
    else if (now) takeFromDisk(path, document, key);
    else fresh[path] = { ...document, saved: document.text };
  }
  if (Object.keys(fresh).length) patch(fresh);
}

export async function refreshList(): Promise<void> {
  const { name, files } = await call("list", {});
  const state = useFiles.getState();
  if (!hasUnsaved(state) && files.join() !== state.names.join()) useFiles.setState({ names: files });
  if (!state.project) useFiles.setState({ project: name ?? "/" });
}

const textFiles = (): string[] => useFiles.getState().names.filter((name) => !name.endsWith(".hub"));

/** Brings every file up to date, as a search or a renaming needs. */
export async function refreshAll(): Promise<void> {
  await refreshList();
  await refresh(textFiles());
}

export const withRelated = (path: string): string[] =>
  path.endsWith(".toml") ? [layoutOf(path), ...withIncludes(path)] : path.endsWith(".java") ? [path] : [];

/** Follows the disk: closely for the file that is open, and now and then for new files. */
export function watch(openFile: () => string): void {
  const every = async (milliseconds: number, look: () => Promise<void>) => {
    for (;;) {
      try {
        await look();
        if (useFiles.getState().lost) useFiles.setState({ lost: undefined });
      } catch (error) {
        if (error instanceof Unreachable) useFiles.setState({ lost: error.message });
      }
      await new Promise((resume) => setTimeout(resume, milliseconds));
    }
  };
  void every(300, () => refresh(withRelated(openFile())));
  void every(2000, async () => {
    await refresh(textFiles().filter((name) => !useFiles.getState().files[name]));
    await refreshList();
    await saveAll();
  });
  addEventListener("focus", () => refreshAll().catch(() => {}));
  addEventListener("beforeunload", (event) => hasUnsaved(useFiles.getState()) && event.preventDefault());
  addEventListener("pagehide", saveWhileClosing);
}
