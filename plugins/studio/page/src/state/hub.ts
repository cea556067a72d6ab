// Saving the records of a hub, and undoing that. The hub's journal has an undo as one more change.

import { create } from "zustand";
import { call } from "../api";

interface Save {
  container: string;
  /** The record's XML. */
  before: string;
  after: string;
}

/** By hub. */
export const useHubHistories = create<Record<string, { done: Save[]; undone: Save[] }>>(() => ({}));

const historyOf = (path: string) => useHubHistories.getState()[path] ?? { done: [], undone: [] };

/** Gives the XML as the hub has stored it. The hub refuses if the record is no longer `before`. */
async function put(path: string, { container, before, after }: Save): Promise<string> {
  const record = await call("hub", { path, action: "put", words: [container], input: { before, after } });
  return (record as { xml: string }).xml;
}

export async function saveRecord(path: string, save: Save): Promise<void> {
  const after = await put(path, save);
  useHubHistories.setState({ [path]: { done: [...historyOf(path).done, { ...save, after }], undone: [] } });
}

export async function travelInHub(path: string, way: "undo" | "redo"): Promise<void> {
  const [from, to] = way === "undo" ? (["done", "undone"] as const) : (["undone", "done"] as const);
  const save = historyOf(path)[from].at(-1);
  if (!save) return;
  // Each list holds the last change that was made, so going either way is making its reverse.
  const reverse = { ...save, before: save.after, after: save.before };
  const after = await put(path, reverse);
  const history = { ...historyOf(path) };
  history[from] = history[from].filter((other) => other !== save);
  history[to] = [...history[to], { ...reverse, after }];
  useHubHistories.setState({ [path]: history });
}
