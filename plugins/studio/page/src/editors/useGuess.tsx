import { Sparkles } from "lucide-react";
import { useState } from "react";
import { call, messageOf } from "../api";
import { withoutObstacles } from "../model/changes";
import { canGuess, optionsOf, readGuess, schemaOf, setColumns, takeGuess } from "../model/guess";
import { type Job, type Step, withContext } from "../model/job";
import { previewOf } from "../state/answers";
import { apply, show, useJob, useStudio } from "../state/studio";
import { textAt } from "../toml/data";
import { all, remove } from "../toml/edit";
import { Button, Prose } from "../ui/controls";

/** Guesses a reader's columns from its file, its table or its query. Gives what the user should check. */
async function guess(job: Job, step: Step): Promise<string[]> {
  const [file, loop] = [
    withContext(job, textAt(step.settings, "file")),
    textAt(step.settings, "loop") || textAt(step.settings, "sheets"),
  ];
  const schema = [...step.path, "schema"];
  const isStillOpen = () => useStudio.getState().path === job.path;
  if (!step.descriptor?.settings.properties?.file) {
    // A database knows the types of its columns, and the job knows how to reach it.
    const readers = job.links.filter(({ from }) => from === step.name).map(({ to }) => to);
    const { columns, failure } = await previewOf(
      job,
      step.name,
      1,
      "guess",
      all(withoutObstacles(job, step.name, readers), remove(schema)),
    );
    if (!columns) throw new Error(failure?.text ?? "The job never came to this component");
    if (isStillOpen()) apply(setColumns(schema, schemaOf(columns)));
    return [];
  }
  if (!file) throw new Error("Name the `file` first, in the component's settings");
  const options = optionsOf(step);
  const hasRecords = step.descriptor.settings.properties.records !== undefined;
  if (hasRecords && !step.settings.has("indicator")) options.push("indicator=0");
  const found = readGuess(
    await call("infer", { path: job.path, source: loop ? `${file}#${loop}` : file, options }),
  );
  if (!isStillOpen()) return [];
  apply(takeGuess(job, step, found));
  if (found.reader.has("records")) show({ screen: { kind: "records", step: step.name } });
  return found.notes;
}

export function useGuess(step: Step | undefined, title: string) {
  const job = useJob();
  const [state, setState] = useState<{ isWaiting?: boolean; notes?: string[]; error?: string }>({});
  const start = async (step: Step) => {
    setState({ isWaiting: true });
    setState(
      await guess(job, step).then(
        (notes) => ({ notes }),
        (error) => ({ error: messageOf(error) }),
      ),
    );
  };
  const button = step && canGuess(step) && (
    <Button className="primary" icon={Sparkles} disabled={state.isWaiting} onClick={() => start(step)}>
      {state.isWaiting ? "Reading…" : title}
    </Button>
  );
  const outcome = (
    <div role="status" className="notes">
      {[...(state.notes ?? []), ...(state.error ? [state.error] : [])].map((note) => (
        <p key={note} className={state.error ? "mistake" : "about"}>
          <Prose text={note} />
        </p>
      ))}
    </div>
  );
  return { button, outcome };
}
