// A run's log, counts and rejected rows, and the list of earlier runs.

import { History as HistoryIcon, Play } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { call, type Progress, type RunRecord, type RunSummary } from "../api";
import { definition } from "../model/job";
import { useAnswer } from "../state/answers";
import { showPastRun, stepsOf, useIsRunning, useRun } from "../state/run";
import { attempt, show, useJob, useStudio } from "../state/studio";
import { get, textAt } from "../toml/data";
import { Empty, Failed, moveFocus, Tabs, Waiting } from "../ui/controls";
import { Grid } from "../ui/Grid";

const COUNTS = [
  { name: "component" },
  ...["in", "out", "rejected", "dropped"].map((name) => ({ name, isNumber: true })),
  { name: "dropped as" },
];

const when = ({ started }: RunSummary): string =>
  new Date(started).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
const duration = ({ seconds }: RunSummary): string =>
  seconds === null ? "" : `${seconds.toFixed(seconds < 10 ? 2 : 0)} s`;

const Outcome = ({ outcome }: { outcome: string }) => <span className={`outcome ${outcome}`}>{outcome}</span>;

export function RunLog() {
  const { progress, record } = useRun(useJob().path);
  const [wanted, setView] = useState("log");
  if (!progress && !record) {
    return (
      <>
        <Values />
        <Empty icon={Play} title="Press F6 to run the job">
          <p>Its counts move on the links, and its log comes here.</p>
        </Empty>
      </>
    );
  }
  const faulty = (record ? stepsOf(record) : []).filter(
    ({ tally }) => tally?.rejects.length || tally?.causes.length,
  );
  const tabs: [string, string][] = [];
  if (progress) tabs.push(["log", "Log"]);
  if (record) tabs.push(["counts", "Counts"]);
  for (const { name } of faulty) tabs.push([`of ${name}`, `Rejected by ${name}`]);
  const view = tabs.find(([key]) => key === wanted)?.[0] ?? tabs[0]?.[0];
  const step = faulty.find(({ name }) => view === `of ${name}`);

  return (
    <div className="rows">
      <div className="tools">
        <span role="status">
          <Outcome
            outcome={
              progress?.running
                ? "running"
                : (record?.run.outcome ?? (progress?.succeeded ? "succeeded" : "failed"))
            }
          />
        </span>
        {record && (
          <span className="about">
            {[when(record.run), duration(record.run)].filter(Boolean).join(" · ")}
          </span>
        )}
        <Tabs label="Run" tabs={tabs} value={view} onChange={setView} />
      </div>
      <Values />
      {view !== "log" && record?.run.error && <p className="mistake strip">{record.run.error}</p>}
      {view === "log" && progress && <Log progress={progress} />}
      {view === "counts" && record && <Counts record={record} />}
      {step?.tally &&
        (step.tally.rejects.length ? (
          <Grid
            label={`The first rows that ${step.name} rejected`}
            columns={step.ports.reject ?? []}
            rows={step.tally.rejects}
          />
        ) : (
          <Grid
            label={`The first bad rows of ${step.name}`}
            columns={[{ name: "cause" }]}
            rows={step.tally.causes.map((cause) => [cause])}
          />
        ))}
    </div>
  );
}

/** Fields for the variables that the job leaves to its caller. A secret comes from the environment instead. */
function Values() {
  const job = useJob();
  const values = useStudio((studio) => studio.values);
  const isAskedFor = ([name, value]: [string, string | null]) => {
    const variable = definition(job, "context", name)?.value;
    return (
      (value === null || name in values) && textAt(variable, "type") !== "secret" && !get(variable, "env")
    );
  };
  const names = job.analysis?.context.filter(isAskedFor).map(([name]) => name) ?? [];
  return (
    <div className="tools wrap" hidden={!names.length}>
      {names.map((name) => (
        <label key={name} className="row about">
          {name}
          <input
            data-draft
            placeholder="a value for this run"
            value={values[name] ?? ""}
            onChange={({ target }) => show({ values: { ...values, [name]: target.value } })}
          />
        </label>
      ))}
    </div>
  );
}

function Log({ progress: { log, omitted } }: { progress: Progress }) {
  const pane = useRef<HTMLPreElement>(null);
  const followsEnd = useRef(true);
  useEffect(() => {
    if (followsEnd.current) pane.current?.scrollTo({ top: pane.current.scrollHeight });
  });
  return (
    <pre
      ref={pane}
      className="log"
      role="log"
      aria-label="Log"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard scrolls it
      tabIndex={0}
      onScroll={({ currentTarget: { scrollTop, scrollHeight, clientHeight } }) => {
        followsEnd.current = scrollTop + clientHeight > scrollHeight - 24;
      }}
    >
      {omitted > 0 && <div className="info">{omitted.toLocaleString("en")} earlier lines are left out</div>}
      {log.map(({ level, text }, position) => (
        <div key={omitted + position} className={level}>
          {text || " "}
        </div>
      ))}
    </pre>
  );
}

function Counts({ record }: { record: RunRecord }) {
  const rows = stepsOf(record).flatMap(({ name, tally }) => {
    if (!tally) return [];
    const dropped = Object.entries(tally.dropped);
    const counts = [
      tally.rows_in,
      tally.out,
      tally.rejected,
      dropped.reduce((sum, [, count]) => sum + count, 0),
    ];
    return [
      [
        name,
        ...counts.map((count) => count.toLocaleString("en")),
        dropped.map(([reason, count]) => `${reason}: ${count}`).join(", "),
      ],
    ];
  });
  return <Grid label="Counts" columns={COUNTS} rows={rows} />;
}

export function History() {
  const { path } = useJob();
  const isRunning = useIsRunning(path);
  const { value: runs, error } = useAnswer(`${path} ${isRunning}`, () => call("history", { path }));
  if (error) return <Failed title="The history can't be read" text={error} />;
  if (!runs) return <Waiting text="Reading the history" />;
  if (!runs.length) return <Empty icon={HistoryIcon} title="This job has not run yet" />;
  return (
    <ul className="list" aria-label="Earlier runs" onKeyDown={moveFocus(".item", "ArrowUp", "ArrowDown")}>
      {runs.toReversed().map((run) => (
        <li key={run.id}>
          <button type="button" className="item" onClick={() => attempt(() => showPastRun(run.id))}>
            <Outcome outcome={run.outcome} />
            <span>
              {when(run)} <span className="about">{run.error ?? run.context}</span>
            </span>
            <small>{duration(run)}</small>
          </button>
        </li>
      ))}
    </ul>
  );
}
