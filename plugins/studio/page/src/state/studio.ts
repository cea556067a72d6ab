// What the user is looking at, and the edits that every editor makes.

import { createContext, useContext } from "react";
import { create } from "zustand";
import { type Draft, messageOf } from "../api";
import type { Job } from "../model/job";
import { extensionOf } from "../model/names";
import type { Named } from "../model/references";
import type { Path } from "../toml/data";
import type { Edit } from "../toml/edit";
import {
  change,
  fileAt,
  knowTree,
  moveHistory,
  refresh,
  type Texts,
  travel,
  treeOf,
  withRelated,
} from "./files";
import { travelInHub } from "./hub";

/** What fills the middle of the window while a TOML file is open. */
export type Screen =
  | { kind: "canvas" | "definitions" }
  | { kind: "map" | "records"; step: string }
  /** `setting` is where a component has or names the columns. Without one, they are `[schemas.name]`. */
  | { kind: "columns"; setting: Path }
  | { kind: "schema"; name: string };

export type Dialog = { kind: "rename" | "uses"; target: Named } | { kind: "new" | "keys" };

interface Studio {
  /** The open file, or `IMPORT`. It is empty if there is none. */
  path: string;
  screen: Screen;
  selected: string[];
  selectedLink: string | undefined;
  /** The port of the selected component whose rows are shown, if it has that port. */
  port: string | undefined;
  side: "project" | "palette" | "outline";
  aside: "settings" | "text";
  dock: "rows" | "mistakes" | "run" | "history" | undefined;
  dialog: Dialog | undefined;
  /** Where the text should scroll to. A new object scrolls it again. */
  reveal: { offset: number } | undefined;
  context: string | null;
  /** Context values for previews and runs, which are not saved. */
  values: Record<string, string>;
  /** The jobs whose rows the user has asked for, though they come from more than local files. */
  trusted: string[];
  notice: { text: string; isError: boolean } | undefined;
}

/** Stands for the screen of an import, where `path` otherwise has a file. */
export const IMPORT = "/import";

export const useStudio = create<Studio>(() => ({
  path: "",
  screen: { kind: "canvas" },
  selected: [],
  selectedLink: undefined,
  port: undefined,
  side: "project",
  aside: "settings",
  dock: "rows",
  dialog: undefined,
  reveal: undefined,
  context: null,
  values: {},
  trusted: [],
  notice: undefined,
}));

export const show = useStudio.setState;
export const select = (...selected: string[]): void => show({ selected, selectedLink: undefined });
export const trust = (job: string): void => show(({ trusted }) => ({ trusted: [...trusted, job] }));
export const notify = (text: string): void => show({ notice: { text, isError: false } });

/** Does something that the user asked for, and tells them if it can't be done. */
export function attempt(action: () => unknown): void {
  const report = (error: unknown) => show({ notice: { text: messageOf(error), isError: true } });
  try {
    Promise.resolve(action()).catch(report);
  } catch (error) {
    report(error);
  }
}

export async function open(path: string, view: Partial<Studio> = {}): Promise<void> {
  if (path !== useStudio.getState().path) {
    await refresh(withRelated(path));
    // Only now is it known what the file includes.
    void refresh(withRelated(path)).catch(() => {});
    sessionStorage.setItem("open", path);
    const fresh = { selected: [], selectedLink: undefined, reveal: undefined, context: null, values: {} };
    show({ path, screen: { kind: "canvas" }, ...fresh, ...view });
  } else {
    show(view);
  }
}

/** The text that an edit would give a file. */
export function edited(path: string, edit: Edit): string {
  const tree = treeOf(path);
  if (!tree || fileAt(path).text === null) throw new Error(`${path} is not valid TOML. Mend its text first`);
  const result = edit(tree);
  knowTree(path, result);
  return result.text;
}

/** Edits the open file, or another on its behalf. Edits with the same `typing` are undone together. */
export function apply(edit: Edit, options: { typing?: Path; file?: string; also?: Texts } = {}): void {
  const { path } = useStudio.getState();
  const { file = path, typing, also } = options;
  attempt(() => change(path, { [file]: edited(file, edit), ...also }, typing?.join(".")));
}

export function undoOrRedo(way: "undo" | "redo"): void {
  attempt(async () => {
    const { path } = useStudio.getState();
    if (path.endsWith(".hub")) return travelInHub(path, way);
    const texts = travel(path, way);
    // After a file's renaming, the open file may be gone.
    const heir = Object.keys(texts).find(
      (other) => texts[other] !== null && other.endsWith(extensionOf(path)),
    );
    if (texts[path] === null && heir) {
      moveHistory(path, heir);
      await open(heir);
    }
  });
}

export function draftOf(path: string, text: string): Draft {
  const { context, values } = useStudio.getState();
  return { path, text, context, values: Object.entries(values).filter(([, value]) => value) };
}

export const JobContext = createContext<Job | undefined>(undefined);

/** The open TOML file. One that jobs include is a job with no components. */
export function useJob(): Job {
  const job = useContext(JobContext);
  if (!job) throw new Error("no job is open");
  return job;
}
