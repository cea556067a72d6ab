// A file with several types of record: their codes, parents, keys and rows.

import { CornerDownRight, Layers } from "lucide-react";
import { useEffect, useState } from "react";
import { Labelled, NewName } from "../form/Form";
import { Mistakes, TextField } from "../form/TextField";
import type { Step } from "../model/job";
import { apply, select, show, useJob } from "../state/studio";
import { keysAt, textAt } from "../toml/data";
import { all, remove, set } from "../toml/edit";
import { Empty, Select } from "../ui/controls";
import { ColumnsOfSetting } from "./Columns";
import { NameActions } from "./NameActions";
import { useGuess } from "./useGuess";

export function RecordsEditor({ step }: { step: Step }) {
  const job = useJob();
  const ports = keysAt(step.settings, "records");
  const [position, choose] = useState(0);
  const port = ports[position] ?? ports[0];
  const { button, outcome } = useGuess(step, "Find the record codes");
  const parentOf = (name: string) => textAt(step.settings, "records", name, "parent");
  // The rows below are those of the type that is chosen here.
  useEffect(() => {
    select(step.name);
    show({ port });
  }, [step.name, port]);

  const path = [...step.path, "records", port ?? ""];
  const removeRecord = () =>
    apply(
      all(
        ...ports
          .filter((other) => parentOf(other) === port)
          .map((child) => remove([...step.path, "records", child, "parent"])),
        remove(path),
      ),
    );
  return (
    <div className="page">
      <div className="page-head">
        <h2>Types of record</h2>
        <span className="spacer" />
        {button}
      </div>
      {outcome}
      <div className="records">
        <div className="card">
          {ports.map((name, position) => (
            <button
              key={name}
              type="button"
              className="item"
              aria-current={name === port}
              onClick={() => choose(position)}
            >
              {parentOf(name) && <CornerDownRight aria-label={`child of ${parentOf(name)}`} />}
              <span>{name}</span>
              <code>{textAt(step.settings, "records", name, "code")}</code>
            </button>
          ))}
          <NewName
            label="Add a type"
            taken={ports}
            onAdd={(name) =>
              apply(set([...step.path, "records", name], { code: "", schema: { code: "string" } }))
            }
          />
        </div>
        {port === undefined ? (
          <Empty icon={Layers} title="No types of record yet">
            <p>Studio can find them in the file.</p>
          </Empty>
        ) : (
          <section key={port} aria-label={port}>
            <div className="row top fields">
              <Labelled title="Port">
                <span className="row">
                  <b>{port}</b>
                  <NameActions
                    target={{ kind: "port", name: port, file: job.path, step: step.name, holder: "records" }}
                    onRemove={removeRecord}
                  />
                </span>
              </Labelled>
              <Labelled title="Code">
                <TextField path={[...path, "code"]} label="Code" />
              </Labelled>
              <Labelled title="Parent">
                <Select
                  label="Parent"
                  value={parentOf(port)}
                  options={[["", "None"], ...ports.filter((other) => other !== port)]}
                  onChange={(parent) => apply(set([...path, "parent"], parent || undefined))}
                />
              </Labelled>
              <Labelled title="How many">
                <TextField path={[...path, "cardinality"]} label="How many" hint="0..*" optional />
              </Labelled>
            </div>
            <Mistakes mistakes={step.mistakes.filter(({ path }) => path?.[4] !== "schema")} />
            <ColumnsOfSetting setting={[...path, "schema"]} />
            <p className="about">The rows of a child end with its parent's key columns.</p>
          </section>
        )}
      </div>
    </div>
  );
}
