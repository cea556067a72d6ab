// Keeping a preview as one of the job's tests.

import { call, type Preview } from "../api";
import { withoutObstacles } from "../model/changes";
import { carriesRows, type Job, reachable } from "../model/job";
import { portName, splitPort } from "../model/names";
import { keysAt } from "../toml/data";
import { set } from "../toml/edit";
import { previewOf } from "./answers";
import { change, refresh, saveAll } from "./files";
import { draftOf, edited } from "./studio";

/** A reader with up to so many rows is copied into the test. Of a longer main input, the test gets the first few. */
const MOST_ROWS = 200;
const FIRST_ROWS = 20;

function toCsv({ columns, rows }: Preview, count: number): string {
  const field = (text: string | null) =>
    text === null
      ? "<null>"
      : /[",;|\t\r\n]|^\s|\s$|^$/.test(text)
        ? `"${text.replaceAll('"', '""')}"`
        : text;
  const lines = [columns?.map(({ name }) => name) ?? [], ...rows.slice(0, count)];
  return lines.map((line) => `${line.map(field).join(",")}\n`).join("");
}

/** The test is given the readers' rows, and `rowmill test --update` fills in what comes of them. Gives its name. */
export async function keepAsTest(job: Job, port: string): Promise<string> {
  if (job.analysis?.mistakes.length)
    throw new Error("Mend the job's mistakes first, since its tests can't run until then");
  const [target] = splitPort(port);
  const rows = job.links.filter(carriesRows);
  const needed = reachable(rows, [target], "up");
  const main = reachable(
    rows.filter(({ kind }) => kind === "rows"),
    [target],
    "up",
  );
  const given = new Map<string, string>();
  for (const step of job.steps.values()) {
    if (!needed.has(step.name) || step.name === target || step.role !== "reads" || step.settings.has("input"))
      continue;
    const previews = new Map<string, Preview>();
    for (const { port } of rows.filter(({ from }) => from === step.name)) {
      const source = portName(step.name, port);
      previews.set(
        source,
        await previewOf(job, source, MOST_ROWS + 1, "test", withoutObstacles(job, step.name)),
      );
    }
    const isShort = [...previews.values()].every(({ rows }) => rows.length <= MOST_ROWS);
    // A part of a lookup would match other rows than the whole does, so a long one is still read.
    if (!isShort && !main.has(step.name)) continue;
    for (const [source, preview] of previews) {
      if (preview.failure) throw new Error(preview.failure.text);
      given.set(source, toCsv(preview, isShort ? MOST_ROWS : FIRST_ROWS));
    }
  }
  if (
    !given.size &&
    (await previewOf(job, port, MOST_ROWS + 1, "test", withoutObstacles(job, target))).rows.length > MOST_ROWS
  ) {
    throw new Error(
      `A test of a reader expects all its rows, and this one has over ${MOST_ROWS}. Keep a later port instead`,
    );
  }

  // `rowmill test -k` takes each test whose name holds this one.
  const others = keysAt(job.tree.root, "tests");
  const stem = `rows_at_${port.replace(/\W/g, "_")}`;
  let name = stem;
  for (let number = 2; others.some((other) => other.includes(name)); number++) name = `${stem}_${number}`;
  const { context, values } = draftOf(job.path, "");
  const test = {
    context_name: context ?? undefined,
    context: values.length ? new Map(values) : undefined,
    given: given.size ? given : undefined,
    expect: new Map([[port, ""]]),
  };
  change(job.path, { [job.path]: edited(job.path, set(["tests", name], test)) }, name);
  await saveAll();
  await call("completeTest", { path: job.path, name });
  await refresh([job.path], name);
  return name;
}
