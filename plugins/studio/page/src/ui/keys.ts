// The keys that work everywhere.

import { fileAt, saveAll } from "../state/files";
import { kindOf } from "../state/project";
import { startRun } from "../state/run";
import { attempt, notify, show, undoOrRedo, useStudio } from "../state/studio";

/** What the help lists. Ctrl is Command on a Mac. */
export const KEYS: [keys: string, does: string][] = [
  ["F6", "Run the job"],
  ["Ctrl+Z, Ctrl+Shift+Z", "Undo, redo"],
  ["Ctrl+K", "Add a component"],
  ["Ctrl+P", "Search the project"],
  ["Ctrl+E", "Show the text, or the settings"],
  ["Ctrl+Space", "Complete a name"],
  ["Tab, Enter", "Go to a box or a link, and select it"],
  ["Arrows", "Move the selected boxes"],
  ["Ctrl+C, Ctrl+X, Ctrl+V", "Copy, cut and paste boxes"],
  ["Ctrl+A, Shift+drag", "Select all boxes, or some"],
  ["F2, Delete", "Rename or remove what is selected"],
];

function search(side: "project" | "palette"): void {
  show({ side });
  setTimeout(() => document.querySelector<HTMLInputElement>("nav input[type=search]")?.select());
}

export function onKey(event: KeyboardEvent): void {
  const { path, aside, selected, dialog } = useStudio.getState();
  // A text that is not yet part of a file has the browser's own undo.
  const isDraft = event.target instanceof HTMLElement && event.target.hasAttribute("data-draft");
  const [step] = selected;
  const actions: Record<string, (() => unknown) | false> = {
    f6: kindOf(path, fileAt(path).text) === "job" && (() => startRun(path)),
    f2:
      step !== undefined &&
      (() => show({ dialog: { kind: "rename", target: { kind: "components", name: step, file: path } } })),
    "ctrl+z": !isDraft && (() => undoOrRedo(event.shiftKey ? "redo" : "undo")),
    "ctrl+y": !isDraft && (() => undoOrRedo("redo")),
    "ctrl+s": () => saveAll().then(() => notify("Saved, as each change is")),
    "ctrl+k": () => search("palette"),
    "ctrl+p": () => search("project"),
    "ctrl+e": () => show({ aside: aside === "text" ? "settings" : "text" }),
  };
  const action = actions[(event.ctrlKey || event.metaKey ? "ctrl+" : "") + event.key?.toLowerCase()];
  if (!action || event.altKey || dialog) return;
  event.preventDefault();
  event.stopPropagation();
  attempt(action);
}

export const isTyping = (target: EventTarget | null): boolean =>
  target instanceof Element && target.closest("input, textarea, select, .cm-editor, dialog") !== null;
