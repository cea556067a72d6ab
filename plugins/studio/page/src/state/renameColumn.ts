// Renaming a column, with its uses in every job that has it, as one step to undo.

import { withoutObstacles } from "../model/changes";
import { type Job, readJob, readsOnlyFiles, type Step } from "../model/job";
import { consequencesOf, type Renaming, renameInSchema } from "../model/lineage";
import { type OutputColumn, renameColumn } from "../model/map";
import type { Path } from "../toml/data";
import { all } from "../toml/edit";
import { parse } from "../toml/tree";
import { previewOf } from "./answers";
import { change, fileAt, refreshAll, type Texts, treeOf, useFiles, withIncludes } from "./files";
import { edited, notify } from "./studio";

/** The open job, and the others that can name a schema of `file`. */
function jobsWith(open: Job, { file, holder }: Renaming): Job[] {
  const names = holder[0] === "schemas" ? useFiles.getState().names : [];
  const others = names.filter((path) => path.endsWith(".toml") && withIncludes(path).includes(file));
  return [...new Set([open.path, ...others])].map((path) => {
    const tree = treeOf(path);
    if (!tree) throw new Error(`${path} is not valid TOML. Mend its text first`);
    const files = new Map(withIncludes(path).map((other) => [other, treeOf(other) ?? parse("")]));
    const analysis = path === open.path && open.analysis?.text === tree.text ? open.analysis : undefined;
    return readJob(path, tree, files, open.catalogue, analysis);
  });
}

/** Whether the reader's file lacks the column, in which case the new name mends a slip. */
async function isMissing(job: Job, reader: Step, column: string): Promise<boolean> {
  if (!job.analysis || !readsOnlyFiles(job)) return false;
  const variant = withoutObstacles(job, reader.name);
  const preview = await previewOf(job, reader.name, 1, "rename", variant).catch(() => undefined);
  const failure = preview?.failure?.text ?? "";
  return failure.includes("has no column") && failure.includes(`\`${column}\``);
}

function tellOf(unchanged: string[], old: string): void {
  if (unchanged.length) notify(`The schema of ${unchanged.join(", ")} is another, and still has \`${old}\``);
}

export async function renameSchemaColumn(open: Job, renaming: Renaming): Promise<void> {
  const { file, holder, old, name } = renaming;
  if (holder[0] === "schemas") await refreshAll();
  const [reader] = consequencesOf(open, renaming).readers;
  const isSlip = reader !== undefined && (await isMissing(open, reader, old));

  // The texts are read only now, since they may have been edited during the wait.
  const followed = jobsWith(open, renaming).map((job) => ({ job, ...consequencesOf(job, renaming) }));
  const keepsSource = !isSlip && followed.some(({ readers, isWritten }) => readers.length > 0 || isWritten);
  const texts: Texts = Object.fromEntries(followed.map(({ job, edit }) => [job.path, edit(job.tree).text]));
  texts[file] = renameInSchema(
    holder,
    old,
    name,
    keepsSource,
  )(parse(texts[file] ?? fileAt(file).text ?? "")).text;
  change(open.path, texts);
  tellOf(
    followed.flatMap(({ unchanged }) => unchanged),
    old,
  );
}

export function renameOutputColumn(job: Job, output: Path, column: OutputColumn, name: string): void {
  const { edit, unchanged } = consequencesOf(job, { file: job.path, holder: output, old: column.name, name });
  change(job.path, { [job.path]: edited(job.path, all(edit, renameColumn(output, column, name))) });
  tellOf(unchanged, column.name);
}
