// The tMap editor: inputs on the left, variables in the middle, outputs on the right.

import { ChevronLeft, ChevronRight } from "lucide-react";
import { useEffect, useState } from "react";
import { NewName } from "../../form/Form";
import { Mistakes } from "../../form/TextField";
import { linkRows } from "../../model/changes";
import { type Job, portsFor, type Step } from "../../model/job";
import {
  columnsOfOutput,
  expressionPath,
  isUsable,
  qualified,
  SAMPLE_PORT,
  type Source,
  sampling,
  sourcesOf,
} from "../../model/map";
import { splitPort } from "../../model/names";
import { useMayRehearse, usePreview } from "../../state/answers";
import { apply, attempt, select, trust, useJob } from "../../state/studio";
import { keysAt, type Path, textAt } from "../../toml/data";
import { set } from "../../toml/edit";
import { Button, IconButton, SearchBox, Select } from "../../ui/controls";
import { MapContext, type MapView } from "./cells";
import { InputTable, OutputTable, VariableTable } from "./tables";
import { Wires } from "./Wires";

const SAMPLE_ROWS = 20;
/** Mistakes under these keys are shown at their expressions. */
const EXPRESSIONS = /\n(filter|on\n[^\n]+|(columns|vars)\n[^\n]+(\nvalue)?)$/;

/** Every expression that has a value to show, once. One with a mistake would stop the rehearsal. */
function expressionsOf(job: Job, step: Step, sources: Source[], mistakeAt: MapView["mistakeAt"]): string[] {
  const inputs = sources.flatMap(({ alias, columns = [] }) =>
    columns.map(({ name }) => qualified(alias, name)),
  );
  const variables = keysAt(step.settings, "vars").map((name) => `Var.${name}`);
  const outputs = keysAt(step.settings, "outputs").flatMap((output) => {
    const path = [...step.path, "outputs", output];
    const computed = columnsOfOutput(job, step, output, sources).filter(({ isComputed }) => isComputed);
    const places = [
      [...path, "filter"],
      ...computed.map(({ name }) => expressionPath(job, [...path, "columns", name])),
    ];
    return places.filter((place) => !mistakeAt(place)).map((place) => textAt(job.tree.root, ...place));
  });
  return [...new Set([...[...inputs, ...variables].filter(isUsable), ...outputs.filter(Boolean)])];
}

export function MapEditor({ step }: { step: Step }) {
  const job = useJob();
  const [picked, setPicked] = useState<string[]>([]);
  const [search, setSearch] = useState("");
  const [wantedRow, setRow] = useState(0);
  useEffect(() => select(step.name), [step.name]);

  const sources = sourcesOf(job, step);
  const mistakes = new Map(step.mistakes.map(({ path, text }) => [path?.join("\n"), text]));
  const mistakeAt = (path: Path) => mistakes.get(path.join("\n"));
  const expressions = expressionsOf(job, step, sources, mistakeAt);
  const port = expressions.length ? `${step.name}.${SAMPLE_PORT}` : undefined;
  const { value: sample, error } = usePreview(job, port, {
    rows: SAMPLE_ROWS,
    lane: "sample",
    variant: sampling(job, step, expressions),
    also: expressions,
  });
  const mayRehearse = useMayRehearse(job);
  const count = sample?.rows.length ?? 0;
  const row = Math.min(wantedRow, Math.max(count - 1, 0));
  // The sample may be of an older text, whose expressions were others.
  const sampled = new Map(sample?.of?.map((expression, position) => [expression, position]));
  const sampleOf = (expression: string) => {
    const position = sampled.get(expression) ?? -1;
    const column = sample?.columns?.[position];
    return column && { type: column.type, value: sample?.rows[row]?.[position] };
  };
  const whyNone =
    error ?? sample?.failure?.text ?? "No row gets through the filter, the joins and every expression";

  return (
    <MapContext value={{ sampleOf, mistakeAt, picked, setPicked }}>
      <div className="map">
        <div className="tools">
          <SearchBox label="Find a column" value={search} onChange={setSearch} />
          <span className="spacer" />
          {!mayRehearse ? (
            <Button onClick={() => trust(job.path)}>Show sample values</Button>
          ) : (
            <>
              <span className="about" title={count ? undefined : whyNone}>
                {count
                  ? `Sample row ${row + 1} of ${count}`
                  : sample || error
                    ? "No sample row"
                    : "Reading a sample…"}
              </span>
              <IconButton
                icon={ChevronLeft}
                label="Previous sample row"
                disabled={row === 0}
                onClick={() => setRow(row - 1)}
              />
              <IconButton
                icon={ChevronRight}
                label="Next sample row"
                disabled={row + 1 >= count}
                onClick={() => setRow(row + 1)}
              />
            </>
          )}
        </div>
        <Mistakes mistakes={step.mistakes.filter(({ path }) => !EXPRESSIONS.test(path?.join("\n") ?? ""))} />
        <div className="map-board">
          <Wires />
          <div className="map-column">
            {sources.map((source) => (
              <InputTable key={source.alias} step={step} source={source} search={search} />
            ))}
            <Select
              label="Add a lookup"
              className="unset"
              value=""
              disabled={!sources[0]?.port}
              options={[["", "Add a lookup"], ...portsFor(job, step.name)]}
              onChange={(port) => attempt(() => apply(linkRows(job, ...splitPort(port), step.name)))}
            />
          </div>
          <div className="map-column">
            <VariableTable step={step} search={search} />
          </div>
          <div className="map-column">
            {keysAt(step.settings, "outputs").map((name) => (
              <OutputTable key={name} step={step} name={name} sources={sources} search={search} />
            ))}
            <NewName
              label="Add an output"
              taken={keysAt(step.settings, "outputs")}
              onAdd={(name) => apply(set([...step.path, "outputs", name], {}))}
            />
          </div>
        </div>
      </div>
    </MapContext>
  );
}
