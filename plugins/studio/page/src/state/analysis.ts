// Keeping the kernel's view of the open job up with its text.

import { useLayoutEffect, useMemo, useRef, useState } from "react";
import { useShallow } from "zustand/react/shallow";
import { type Catalogue, type Check, call, messageOf } from "../api";
import { type Analysis, type Job, readJob, readsOnlyFiles } from "../model/job";
import { resolve } from "../model/names";
import { tableAt, textAt } from "../toml/data";
import { parse, pathAt, type Tree } from "../toml/tree";
import { useAnswer, useLatest } from "./answers";
import { fileAt, lastValidTreeOf, treeOf, useFiles, withIncludes } from "./files";
import { draftOf, useStudio } from "./studio";

const EMPTY = parse("");

/** The packs' components, and the composites that a job names by their files. */
function useCatalogueOf(path: string, packs: Catalogue): Catalogue {
  const typesOf = () =>
    [...tableAt(lastValidTreeOf(path)?.root, "components").values()].map((step) => textAt(step, "type"));
  const named = useFiles(useShallow(() => [...new Set(typesOf().filter((type) => type.endsWith(".toml")))]));
  const versions = useFiles(({ files }) => named.map((type) => files[resolve(path, type)]?.version).join());
  const describe = async (name: string) => ({
    name,
    pack: "",
    descriptor: await call("describe", { path: resolve(path, name) }),
  });
  // The check says what is wrong with one that can't be described.
  const { value: composites } = useAnswer(
    named.length ? `${path} ${named} ${versions}` : undefined,
    async () =>
      (await Promise.allSettled(named.map(describe))).flatMap((outcome) =>
        outcome.status === "fulfilled" ? outcome.value : [],
      ),
  );
  return useMemo(
    () => ({ ...packs, components: [...packs.components, ...(composites ?? [])] }),
    [packs, composites],
  );
}

export function useOpenJob(path: string, packs: Catalogue): Job {
  const catalogue = useCatalogueOf(path, packs);
  const texts = useFiles(useShallow(({ files }) => withIncludes(path).map((file) => files[file]?.text)));
  const [latest, setAnalysis] = useState<Analysis>();
  const analysis = latest?.path === path ? latest : undefined;
  // biome-ignore lint/correctness/useExhaustiveDependencies: the trees are those of `texts`
  const job = useMemo(() => {
    const files = new Map(withIncludes(path).map((file) => [file, lastValidTreeOf(file) ?? EMPTY]));
    return readJob(path, files.get(path) ?? EMPTY, files, catalogue, analysis);
  }, [path, texts, catalogue, analysis]);

  // The kernel reads every other file from disk, so their saved versions count too.
  const others = useFiles(({ files }) =>
    Object.entries(files)
      .flatMap(([name, file]) => (name === path ? [] : file.version))
      .join(),
  );
  const settings = useStudio(({ context, values }) => JSON.stringify([context, values]));
  const check = useSerial(() => analyse(job, setAnalysis));
  // biome-ignore lint/correctness/useExhaustiveDependencies: these are what the check depends on
  useLayoutEffect(check, [path, texts, others, settings]);
  return job;
}

/** Runs `work` when asked, but one at a time: all who ask meanwhile share the next run. */
function useSerial(work: () => Promise<void>): () => void {
  const latest = useLatest(work);
  const state = useRef({ isRunning: false, isAsked: false }).current;
  const run = async () => {
    state.isRunning = true;
    while (state.isAsked) {
      state.isAsked = false;
      await latest.current();
    }
    state.isRunning = false;
  };
  return () => {
    state.isAsked = true;
    if (!state.isRunning) void run();
  };
}

async function analyse(job: Job, tell: (analysis: Analysis) => void): Promise<void> {
  const { path } = job;
  const [text, tree] = [fileAt(path).text ?? "", treeOf(path)];
  const draft = draftOf(path, text);
  const placed = (check: Check): Analysis => ({
    ...check,
    path,
    text,
    // A text that is not TOML tells nothing of the boxes, which stay as they were.
    steps: tree ? check.steps : (job.analysis?.steps ?? {}),
    mistakes: check.mistakes.map((mistake) => ({ ...mistake, path: pathOf(tree, mistake.range) })),
  });
  try {
    const check = await call("check", { job: draft, connect: false });
    const planned = Object.values(check.steps);
    const awaitsData = planned.some(({ ports }) => Object.values(ports).includes(null));
    const mayOpen = awaitsData && readsOnlyFiles({ ...job, analysis: placed(check) });
    tell(placed(mayOpen ? withData(check, await call("check", { job: draft, connect: true })) : check));
  } catch (error) {
    const mistake = {
      text: messageOf(error),
      help: null,
      component: null,
      file: null,
      line: null,
      range: null,
    };
    tell(placed({ mistakes: [mistake], steps: job.analysis?.steps ?? {}, context: [] }));
  }
}

const pathOf = (tree: Tree | undefined, range: [number, number] | null) =>
  tree && range ? pathAt(tree, range[0]) : null;

/** Adds what the headers of files have told. A file that is missing may yet be made, so that is no mistake. */
function withData(check: Check, opened: Check): Check {
  const isReader = (name: string | null) => check.steps[name ?? ""]?.reach === "Reads";
  const ofReaders = check.mistakes.filter(({ component }) => isReader(component));
  const readers = Object.entries(check.steps).filter(
    ([name]) => !Object.keys(opened.steps[name]?.ports ?? {}).length,
  );
  return {
    ...opened,
    steps: { ...opened.steps, ...Object.fromEntries(readers) },
    mistakes: [...ofReaders, ...opened.mistakes.filter(({ component }) => !isReader(component))],
  };
}
