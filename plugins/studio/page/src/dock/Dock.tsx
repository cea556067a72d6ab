// The pane under the canvas.

import { CircleAlert, CircleCheck, PanelBottomClose, PanelBottomOpen } from "lucide-react";
import { type PointerEvent, useState } from "react";
import type { Mistake } from "../model/job";
import { treeOf } from "../state/files";
import { attempt, open, show, useJob, useStudio } from "../state/studio";
import { Empty, IconButton, moveFocus, Prose, Tabs, Waiting } from "../ui/controls";
import { Rows } from "./Rows";
import { History, RunLog } from "./Runs";

export function Dock() {
  const job = useJob();
  const dock = useStudio((studio) => studio.dock);
  const [height, setHeight] = useState<number>();
  const count = job.analysis?.mistakes.length ?? 0;
  const resize = ({ currentTarget, pointerId, clientY }: PointerEvent) => {
    if (currentTarget.hasPointerCapture(pointerId))
      setHeight(Math.min(Math.max(innerHeight - clientY, 120), innerHeight - 220));
  };
  const mistakes = <>Mistakes {count > 0 && <span className="badge">{count}</span>}</>;
  return (
    <section className="dock" aria-label="Results" style={{ height: dock ? height : "auto" }}>
      {dock && (
        <div
          className="grip"
          onPointerDown={({ currentTarget, pointerId }) => currentTarget.setPointerCapture(pointerId)}
          onPointerMove={resize}
        />
      )}
      <div className="bar">
        <Tabs
          label="Results"
          tabs={[
            ["rows", "Rows"],
            ["mistakes", mistakes],
            ["run", "Run"],
            ["history", "History"],
          ]}
          value={dock}
          onChange={(dock) => show({ dock })}
        />
        <span className="spacer" />
        <IconButton
          icon={dock ? PanelBottomClose : PanelBottomOpen}
          label={dock ? "Hide the results" : "Show the results"}
          onClick={() => show({ dock: dock ? undefined : "rows" })}
        />
      </div>
      {dock === "rows" ? (
        <Rows />
      ) : dock === "mistakes" ? (
        <MistakeList />
      ) : dock === "run" ? (
        <RunLog />
      ) : (
        dock && <History />
      )}
    </section>
  );
}

/** Opens the file that a mistake is in, at its place. */
export async function goToMistake(
  job: string,
  { file, line, component, path, range }: Pick<Mistake, "file" | "line" | "component"> & Partial<Mistake>,
): Promise<void> {
  const step = path?.[0] === "components" ? path[1] : component?.split("/")[0];
  await open(file ?? job, { selected: step ? [step] : [], screen: { kind: "canvas" } });
  const lines = treeOf(file ?? job)?.text.split("\n", (line ?? 1) - 1) ?? [];
  show({
    reveal: { offset: range?.[0] ?? lines.join("\n").length + 1 },
    ...(step && (file ?? job) === job ? {} : { aside: "text" }),
  });
}

function MistakeList() {
  const { analysis, path } = useJob();
  if (!analysis) return <Waiting text="Checking the job" />;
  if (!analysis.mistakes.length) return <Empty icon={CircleCheck} title="No mistakes" />;
  return (
    <ul className="list" onKeyDown={moveFocus(".item", "ArrowUp", "ArrowDown")}>
      {analysis.mistakes.map((mistake, position) => (
        <li key={position}>
          <MistakeItem job={path} mistake={mistake} />
        </li>
      ))}
    </ul>
  );
}

export function MistakeItem({ job, mistake }: { job: string; mistake: Omit<Mistake, "path"> }) {
  const { component, text, help, file, line } = mistake;
  return (
    <button type="button" className="item wraps" onClick={() => attempt(() => goToMistake(job, mistake))}>
      <CircleAlert className="bad" aria-hidden />
      <span>
        {component && <b>{component}: </b>}
        <Prose text={text} />
        {help && (
          <small>
            <Prose text={help} />
          </small>
        )}
      </span>
      {line && <small>{file && file !== job ? `${file}, line ${line}` : `line ${line}`}</small>}
    </button>
  );
}
