// Asking the pack, for as long as the question stays the same.

import { useEffect, useRef, useState } from "react";
import { call, messageOf, type Preview } from "../api";
import { type Job, readsOnlyFiles } from "../model/job";
import type { Edit } from "../toml/edit";
import { draftOf, useStudio } from "./studio";

export interface Answer<Value> {
  /** The latest that has come, which stays while the next is awaited. */
  value?: Value;
  error?: string;
  isWaiting: boolean;
}

/** Asks again whenever `key` changes, after `delay`. With no key nothing is asked. */
export function useAnswer<Value>(
  key: string | undefined,
  ask: () => Promise<Value>,
  delay = 0,
): Answer<Value> {
  const [answer, setAnswer] = useState<{ key?: string; value?: Value; error?: string }>({});
  const latest = useLatest(ask);
  useEffect(() => {
    if (key === undefined) return;
    let isWanted = true;
    const timer = setTimeout(async () => {
      try {
        const value = await latest.current();
        if (isWanted) setAnswer({ key, value });
      } catch (error) {
        if (isWanted) setAnswer({ key, error: messageOf(error) });
      }
    }, delay);
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [key, delay, latest]);
  return { value: answer.value, error: answer.error, isWaiting: key !== undefined && answer.key !== key };
}

/** The value of the last render, for a callback that outlives it. */
export function useLatest<Value>(value: Value): { readonly current: Value } {
  const latest = useRef(value);
  latest.current = value;
  return latest;
}

export const previewOf = (
  job: Job,
  port: string,
  rows: number,
  lane: string,
  variant: Edit,
): Promise<Preview> => call("preview", { job: draftOf(job.path, variant(job.tree).text), port, rows, lane });

/** Whether rows may be read without the user asking for them. */
export function useMayRehearse(job: Job): boolean {
  const isTrusted = useStudio(({ trusted }) => trusted.includes(job.path));
  return isTrusted || (job.analysis !== undefined && readsOnlyFiles(job));
}

/**
 * The first rows at a port of a variant of the job, kept up with its text. `also` is all else that the variant
 * depends on, and comes back with the rows.
 */
export function usePreview<Also = undefined>(
  job: Job,
  port: string | undefined,
  options: { rows: number; lane: string; variant: Edit; also?: Also },
): Answer<Preview & { of: Also | undefined }> {
  const { rows, lane, variant, also } = options;
  const mayRehearse = useMayRehearse(job);
  // The variant leaves out what has mistakes, so it waits for the check of this very text.
  const isChecked = job.analysis?.text === job.tree.text;
  const texts = [...job.files.values()].map(({ text }) => text);
  const key =
    port && mayRehearse && isChecked
      ? JSON.stringify([port, rows, also, job.analysis?.context, texts])
      : undefined;
  useEffect(() => () => void call("abandon", { lane }).catch(() => {}), [lane]);
  const answer = useAnswer(key, async () => ({
    ...(await previewOf(job, port ?? "", rows, lane, variant)),
    of: also,
  }));
  return { ...answer, isWaiting: answer.isWaiting || (port !== undefined && !isChecked) };
}
