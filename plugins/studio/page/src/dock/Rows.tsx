// The rows at the selected link or component, from a rehearsal that writes nothing.

import { Database, FlaskConical, MousePointerClick, Rows3 } from "lucide-react";
import { useState } from "react";
import { withoutObstacles } from "../model/changes";
import { carriesRows, type Job, reachable, type Step } from "../model/job";
import { counted, portName, splitPort } from "../model/names";
import { useMayRehearse, usePreview } from "../state/answers";
import { keepAsTest } from "../state/keepTest";
import { attempt, notify, show, trust, useJob, useStudio } from "../state/studio";
import { Button, classes, Empty, Failed, Prose, Tabs, Waiting } from "../ui/controls";
import { Grid } from "../ui/Grid";

const ROWS = 100;

/** The ports that can be shown for a component. One that writes or prints shows what it is given. */
function portsOf(job: Job, step: Step): string[] {
  const own = Object.keys(step.ports).map((port) => portName(step.name, port));
  const inputs = job.links
    .filter(({ to, kind }) => to === step.name && kind === "rows")
    .map(({ from, port }) => portName(from, port));
  return step.role === "writes" || !own.length || step.mistakes.length ? [...inputs, ...own] : own;
}

export function Rows() {
  const job = useJob();
  const selected = useStudio((studio) => studio.selected);
  const selectedLink = useStudio((studio) => studio.selectedLink);
  const chosen = useStudio((studio) => studio.port);
  const link = job.links.filter(carriesRows).find(({ id }) => id === selectedLink);
  const step = selected.length === 1 ? job.steps.get(selected[0] ?? "") : undefined;
  const ports = link ? [portName(link.from, link.port)] : step ? portsOf(job, step) : [];
  const port = ports.find((port) => chosen && port === portName(step?.name ?? "", chosen)) ?? ports[0];
  if (port) return <PortRows key={port} port={port} ports={ports} owner={step?.name} />;
  if (step) return <Empty icon={Rows3} title={`No rows go in or out of ${step.name}`} />;
  return (
    <Empty icon={MousePointerClick} title="Select a box or a link to see its rows">
      <p>They come from a rehearsal, which writes nothing.</p>
    </Empty>
  );
}

function PortRows({ port, ports, owner }: { port: string; ports: string[]; owner: string | undefined }) {
  const job = useJob();
  const [step] = splitPort(port);
  const [limit, setLimit] = useState(ROWS);
  const mayRehearse = useMayRehearse(job);
  const faulty = [...reachable(job.links, [step], "up")].find((name) => job.steps.get(name)?.mistakes.length);
  const { value, error, isWaiting } = usePreview(job, faulty ? undefined : port, {
    rows: limit,
    lane: "rows",
    variant: (tree) => withoutObstacles(job, step)(tree),
  });
  const count = value?.rows.length ?? 0;
  const failure =
    error ?? (value?.failure && [value.failure.text, value.failure.help].filter(Boolean).join("\n"));
  const choose = (port: string) =>
    show({ port: splitPort(port)[0] === owner ? splitPort(port)[1] : undefined });

  const body = () => {
    if (faulty && !value)
      return <Empty icon={Rows3} title={`The rows come once the mistakes of ${faulty} are mended`} />;
    if (!job.analysis) return <Waiting text="Checking the job" />;
    if (!mayRehearse) {
      return (
        <Empty icon={Database} title="This job reads more than local files">
          <p>A rehearsal runs its queries and requests, and writes nothing.</p>
          <Button onClick={() => trust(job.path)}>Show rows</Button>
        </Empty>
      );
    }
    if (failure && !count) return <Failed title="The rows can't be read" text={failure} />;
    if (!value) return <Waiting text="Reading the rows" />;
    if (!value.columns) return <Empty icon={Rows3} title="The job never came to this port" />;
    return <Grid label={`Rows at ${port}`} columns={value.columns} rows={value.rows} />;
  };
  return (
    <div className={classes("rows", (isWaiting || faulty) && "stale")} aria-busy={isWaiting}>
      <div className="tools">
        <Tabs label="Ports" tabs={ports.map((name) => [name, name])} value={port} onChange={choose} />
        {value?.columns && (
          <span className="about">
            {faulty
              ? `From before the mistake in ${faulty}`
              : count === limit
                ? `The first ${counted(count, "row")}`
                : counted(count, "row")}
          </span>
        )}
        {count === limit && limit < ROWS * 100 && (
          <Button className="quiet" onClick={() => setLimit(limit * 10)}>
            More
          </Button>
        )}
        <span className="spacer" />
        {value?.columns && (
          <Button
            className="quiet"
            icon={FlaskConical}
            onClick={() => attempt(async () => notify(`Kept as the test \`${await keepAsTest(job, port)}\``))}
          >
            Keep as a test
          </Button>
        )}
      </div>
      {count > 0 && failure && (
        <p className="mistake strip">
          The job fails after these rows: <Prose text={failure} />
        </p>
      )}
      {value?.log && !failure && (
        <p className="about strip" title={value.log}>
          {value.log.trim().split("\n").at(-1)}
        </p>
      )}
      {body()}
    </div>
  );
}
