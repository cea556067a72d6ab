import { CircleAlert, ListTree } from "lucide-react";
import { useState } from "react";
import { carriesRows, type Job, subjobsOf, TRIGGERS, type Trigger } from "../model/job";
import { useJob, useStudio } from "../state/studio";
import { Empty, matches, SearchBox } from "../ui/controls";
import { goToStep } from "./actions";
import { StepIcon } from "./StepIcon";

export function Outline() {
  const job = useJob();
  const selected = useStudio((studio) => studio.selected);
  const [search, setSearch] = useState("");
  if (!job.steps.size) return <Empty icon={ListTree} title="No components yet" />;
  return (
    <>
      <div className="tools">
        <SearchBox label="Search this job" value={search} onChange={setSearch} />
      </div>
      <div className="list">
        {subjobsOf(job).map((names, position) => {
          const steps = names
            .flatMap((name) => job.steps.get(name) ?? [])
            .filter(({ name, type }) => matches(`${name} ${type}`, search));
          return (
            <section key={names[0]} hidden={!steps.length}>
              <h2>{titleOfSubjob(job, names, position)}</h2>
              {steps.map((step) => (
                <button
                  key={step.name}
                  type="button"
                  className="item"
                  aria-current={selected.includes(step.name)}
                  onClick={() => goToStep(job, step.name)}
                >
                  <StepIcon type={step.type} tone={step.role} />
                  <span>
                    {step.name}
                    <small>{step.type}</small>
                  </span>
                  {step.mistakes.length > 0 && <CircleAlert className="bad" aria-label="has a mistake" />}
                </button>
              ))}
            </section>
          );
        })}
      </div>
    </>
  );
}

function titleOfSubjob(job: Job, names: string[], position: number): string {
  const trigger = job.links.find((link) => !carriesRows(link) && names.includes(link.to));
  const starts = names
    .map((name) => job.steps.get(name)?.descriptor?.starts)
    .find((when) => when && when !== "InOrder");
  const when = trigger
    ? `${TRIGGERS[trigger.kind as Trigger]}: ${trigger.from}`
    : { First: "first", Last: "last", OnEvent: "on each event", InOrder: "" }[starts ?? "InOrder"];
  return [`Subjob ${position + 1}`, when].filter(Boolean).join(" · ");
}
