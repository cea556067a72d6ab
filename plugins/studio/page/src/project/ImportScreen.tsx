// Importing a Talend project, and its report as a list to work through.

import { FolderInput } from "lucide-react";
import { type FormEvent, useEffect, useState } from "react";
import { type Check, call, type ImportedJob, messageOf } from "../api";
import { MistakeItem } from "../dock/Dock";
import { counted } from "../model/names";
import { useAnswer } from "../state/answers";
import { fileAt, refreshAll } from "../state/files";
import { attempt, open } from "../state/studio";
import { Button, Prose, Waiting } from "../ui/controls";

export function ImportScreen() {
  const [imports, setImports] = useState(0);
  const [state, setState] = useState<{ isWaiting?: boolean; error?: string }>({});
  const { value: jobs } = useAnswer(String(imports), () => refreshAll().then(() => call("importReport", {})));
  const submit = async (event: FormEvent<HTMLFormElement>) => {
    event.preventDefault();
    const fields = new FormData(event.currentTarget);
    setState({ isWaiting: true });
    const request = { source: String(fields.get("source")).trim(), into: String(fields.get("into")).trim() };
    setState(
      await call("import", request).then(
        () => ({}),
        (error) => ({ error: messageOf(error) }),
      ),
    );
    setImports(imports + 1);
  };
  return (
    <div className="page narrow">
      <h2>Import from Talend</h2>
      <p className="about">
        Each job becomes a TOML file, and keeps its layout. A file that you have edited since an earlier
        import is left as it is.
      </p>
      <form className="card padded row bottom" onSubmit={submit}>
        <label className="setting grow">
          <span className="setting-head">Project, workspace, .item file or exported zip</span>
          <input
            name="source"
            data-draft
            required
            spellCheck={false}
            placeholder="its path on this machine"
          />
        </label>
        <label className="setting">
          <span className="setting-head">Into the folder</span>
          <input name="into" data-draft spellCheck={false} defaultValue="imported" />
        </label>
        <Button type="submit" className="primary" icon={FolderInput} disabled={state.isWaiting}>
          Import
        </Button>
      </form>
      {state.error && (
        <p className="mistake" role="alert">
          <Prose text={state.error} />
        </p>
      )}
      {state.isWaiting ? <Waiting text="Importing" /> : jobs && <Report jobs={jobs} />}
    </div>
  );
}

/** Each job is checked as it now stands, so a blocker leaves the list once it is mended. */
function Report({ jobs }: { jobs: ImportedJob[] }) {
  const [checks, setChecks] = useState<Record<string, Check["mistakes"]>>({});
  useEffect(() => {
    let isShown = true;
    attempt(async () => {
      for (const { path } of jobs) {
        if (!isShown) return;
        const { mistakes } = await call("check", {
          job: { path, text: fileAt(path).text ?? "", context: null, values: [] },
          connect: false,
        });
        setChecks((checks) => ({ ...checks, [path]: mistakes }));
      }
    });
    return () => {
      isShown = false;
    };
  }, [jobs]);
  const ready = jobs.filter(({ path }) => checks[path]?.length === 0).length;
  // The jobs that are nearest to running come first, and those that are ready last.
  const work = ({ path }: ImportedJob) => checks[path]?.length || Number.MAX_SAFE_INTEGER;
  return (
    <>
      <div className="page-head">
        <h2 role="status">
          {ready} of {counted(jobs.length, "job")} ready
        </h2>
        <progress aria-label="Jobs that are ready" value={ready} max={jobs.length} />
      </div>
      {jobs
        .toSorted((one, other) => work(one) - work(other))
        .map(({ path, notices }) => {
          const mistakes = checks[path];
          return (
            <section key={path} className="card" aria-label={path}>
              <button type="button" className="item" onClick={() => attempt(() => open(path))}>
                <span className={`outcome ${mistakes ? (mistakes.length ? "failed" : "succeeded") : ""}`}>
                  {mistakes ? (mistakes.length ? "blocked" : "ready") : "checking"}
                </span>
                <span>
                  <b>{path}</b>
                </span>
              </button>
              {mistakes?.map((mistake, position) => (
                <MistakeItem key={position} job={path} mistake={mistake} />
              ))}
              {notices.length > 0 && (
                <details>
                  <summary>{counted(notices.length, "thing")} to know</summary>
                  {notices.map(({ topic, text }) => (
                    <p key={topic + text} className="about">
                      <b>{topic.replace("_", " ")}:</b> <Prose text={text} />
                    </p>
                  ))}
                </details>
              )}
            </section>
          );
        })}
    </>
  );
}
