// The run of the open job: the one that is going on, or one from the history.

import { create } from "zustand";
import { call, type Progress, type RanStep, type RunRecord } from "../api";
import { saveAll } from "./files";
import { draftOf, show, useStudio } from "./studio";

interface Run {
  progress?: Progress;
  record?: RunRecord;
}

/** By the job's file. */
const useRuns = create<Record<string, Run>>(() => ({}));
const NO_RUN: Run = {};
const following = new Set<string>();

export const useRun = (path: string): Run => useRuns((runs) => runs[path] ?? NO_RUN);

export function stepsOf({ account }: RunRecord): RanStep[] {
  const { components = [], composites = [] } = account.jobs[0] ?? {};
  return [...components, ...composites.map(({ step }) => step)].filter(({ composite }) => !composite);
}

/** The rows that have left a port, if its component has run. */
export const useRowCount = (path: string, step: string, port: string): number | undefined =>
  useRuns((runs) => {
    const { progress, record } = runs[path] ?? NO_RUN;
    const sent = record
      ? stepsOf(record).find(({ name }) => name === step)?.tally?.ports
      : progress?.sent[step];
    return sent && (sent[port] ?? 0);
  });

export const useIsRunning = (path: string): boolean =>
  useRuns((runs) => runs[path]?.progress?.running ?? false);

export async function startRun(path: string): Promise<void> {
  await saveAll();
  const { context, values } = draftOf(path, "");
  await call("run", { path, context, values });
  show({ dock: "run" });
  await followRun(path);
}

/** Shows the job's latest run from this Studio, which another tab may have started, until it ends. */
export async function followRun(path: string): Promise<void> {
  if (following.has(path)) return;
  following.add(path);
  try {
    let progress = await call("progress", { path });
    while (progress?.running) {
      useRuns.setState({ [path]: { progress } });
      await new Promise((resume) => setTimeout(resume, 150));
      progress = await call("progress", { path });
    }
    if (!progress) return;
    const { process } = progress;
    const summary = (await call("history", { path })).findLast((run) => run.process === process);
    useRuns.setState({ [path]: { progress, record: summary && (await call("record", { id: summary.id })) } });
  } finally {
    following.delete(path);
  }
}

export async function showPastRun(id: string): Promise<void> {
  const { path } = useStudio.getState();
  useRuns.setState({ [path]: { record: await call("record", { id }) } });
  show({ dock: "run" });
}
