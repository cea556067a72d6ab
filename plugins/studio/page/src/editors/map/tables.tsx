// The tables of the tMap editor: one for each input, one for the variables, and one for each output.

import { ArrowUp, ListPlus, Settings2, WandSparkles, X } from "lucide-react";
import { type ReactNode, useContext, useState } from "react";
import { Form, NewName } from "../../form/Form";
import { namesIn, portsFor, type Step } from "../../model/job";
import {
  addColumns,
  columnsOfOutput,
  expressionPath,
  mapByName,
  type OutputColumn,
  qualified,
  removeColumn,
  renameInMap,
  type Source,
} from "../../model/map";
import { counted, freeName } from "../../model/names";
import { shapeOf } from "../../model/shape";
import { renameOutputColumn } from "../../state/renameColumn";
import { apply, attempt, show, useJob } from "../../state/studio";
import { get, keysAt, type Path, textAt } from "../../toml/data";
import { merge, remove, set, swap } from "../../toml/edit";
import { Button, classes, IconButton, matches, NameInput, Select } from "../../ui/controls";
import { NameActions } from "../NameActions";
import { Draggable, Expression, MapContext, SampleValue, useDrop } from "./cells";

interface TableProps {
  step: Step;
  /** Only the columns that match are shown. */
  search: string;
}

function Choice({ path, label, options }: { path: Path; label: string; options: [string, string][] }) {
  const value = textAt(useJob().tree.root, ...path);
  return (
    <Select
      label={label}
      value={value}
      options={options}
      onChange={(chosen) => apply(set(path, chosen || undefined))}
    />
  );
}

function Filter({ holder, label }: { holder: Path; label: string }) {
  const path = [...holder, "filter"];
  const expression = textAt(useJob().tree.root, ...path);
  return (
    <div className="map-row filter">
      <span className="map-name">Filter</span>
      <Expression path={path} expression={expression} label={label} hint="every row" optional />
      {expression && <SampleValue expression={expression} />}
    </div>
  );
}

/** The rarer settings of a lookup or an output, as a form. */
function useMoreSettings(step: Step, path: Path, shown: string[]): [button: ReactNode, form: ReactNode] {
  const [isOpen, setOpen] = useState(false);
  const holder = shapeOf(step.descriptor?.settings.properties?.[path[2] ?? ""] ?? {});
  const table = holder.kind === "map" ? shapeOf(holder.item) : undefined;
  const members = table?.kind === "table" ? table.members.filter(([key]) => !shown.includes(key)) : [];
  return [
    <IconButton
      key="button"
      className="small"
      icon={Settings2}
      label={`More settings of ${path.at(-1)}`}
      aria-expanded={isOpen}
      onClick={() => setOpen(!isOpen)}
    />,
    isOpen && (
      <div className="map-settings">
        <Form path={path} members={members} leading={members.length} />
      </div>
    ),
  ];
}

export function InputTable({ step, source, search }: TableProps & { source: Source }) {
  const job = useJob();
  const { alias, port, columns } = source;
  const path = alias ? [...step.path, "lookups", alias] : step.path;
  const [more, settings] = useMoreSettings(step, path, ["input", "on", "join", "match", "filter"]);
  const keys = keysAt(job.tree.root, ...path, "on");
  const known = columns ?? keys.map((name) => ({ name, type: "" }));
  const lost = keys
    .filter((key) => !known.some(({ name }) => name === key))
    .map((name) => ({ name, type: "?" }));
  return (
    <section
      className={alias ? "map-table lookup" : "map-table"}
      aria-label={alias ? `Lookup ${alias}` : "Main input"}
    >
      <header>
        {alias ? (
          <NameInput
            label={`Name of the lookup ${alias}`}
            value={alias}
            onCommit={(name) => apply(renameInMap(step, ["lookups", alias], alias, name))}
          />
        ) : (
          <h3>Main input</h3>
        )}
        <Select
          label={alias ? `Port of ${alias}` : "Port of the main input"}
          value={port}
          options={portsFor(job, step.name)}
          onChange={(port) =>
            apply(set([...path, get(job.tree.root, ...path, "reload") ? "reload" : "input"], port))
          }
        />
        {alias && more}
        {alias && (
          <IconButton
            className="small"
            icon={X}
            label={`Remove the lookup ${alias}`}
            onClick={() => apply(remove(path))}
          />
        )}
      </header>
      {alias && (
        <div className="map-options">
          <Choice
            path={[...path, "join"]}
            label={`Join of ${alias}`}
            options={[
              ["", "Left join"],
              ["inner", "Inner join"],
            ]}
          />
          <Choice
            path={[...path, "match"]}
            label={`Match model of ${alias}`}
            options={[
              ["", keys.length ? "Unique match" : "All rows"],
              ["first", "First match"],
              ["all", "All matches"],
            ]}
          />
        </div>
      )}
      {settings}
      <Filter holder={path} label={alias ? `Filter of ${alias}` : "Filter of the main input"} />
      {!columns && (
        <p className="about">
          {port
            ? "Its columns are not known yet. Mend its mistakes, or give it a schema."
            : "Choose the port that it reads."}
        </p>
      )}
      {[...known, ...lost]
        .filter(({ name }) => matches(name, search))
        .map(({ name, type }) => {
          const [reference, key] = [qualified(alias, name), [...path, "on", name]];
          return (
            <InputRow key={name} reference={reference} joinKey={alias ? key : undefined}>
              <Draggable reference={reference}>{name}</Draggable>
              {alias && (
                <Expression
                  path={key}
                  expression={textAt(job.tree.root, ...key)}
                  label={`Join key ${reference}`}
                  hint="join on…"
                  optional
                />
              )}
              <SampleValue expression={reference} type={type} />
            </InputRow>
          );
        })}
    </section>
  );
}

/** A column that is dropped anywhere on a lookup's row becomes its join key. */
function InputRow({
  reference,
  joinKey,
  children,
}: {
  reference: string;
  joinKey: Path | undefined;
  children: ReactNode;
}) {
  const drop = useDrop((references) => {
    if (joinKey && !references.includes(reference)) apply(set(joinKey, references.join(" + ")));
  });
  return (
    <div className="map-row" data-source={reference} {...(joinKey && drop)}>
      {children}
    </div>
  );
}

export function VariableTable({ step, search }: TableProps) {
  const job = useJob();
  const path = [...step.path, "vars"];
  const names = keysAt(job.tree.root, ...path);
  const drop = useDrop((references) =>
    apply(
      merge(
        path,
        new Map(references.map((reference) => [freeName(reference.replace(/^.*\./, ""), names), reference])),
      ),
    ),
  );
  return (
    <section className="map-table variables" aria-label="Variables" {...drop}>
      <header>
        <h3>Variables</h3>
      </header>
      {names.map((name, position) => {
        const at = expressionPath(job, [...path, name]);
        return (
          <div key={name} className="map-row" data-source={`Var.${name}`} hidden={!matches(name, search)}>
            <Draggable reference={`Var.${name}`}>Var.</Draggable>
            <NameInput
              label={`Name of the variable ${name}`}
              value={name}
              onCommit={(renamed) =>
                apply(renameInMap(step, ["vars", name], `Var.${name}`, `Var.${renamed}`))
              }
            />
            <IconButton
              className="small"
              icon={ArrowUp}
              label={`Move ${name} up`}
              disabled={!position}
              onClick={() => apply(swap([...path, name], [...path, names[position - 1] ?? ""]))}
            />
            <IconButton
              className="small"
              icon={X}
              label={`Remove the variable ${name}`}
              onClick={() => apply(remove([...path, name]))}
            />
            <Expression
              path={at}
              expression={textAt(job.tree.root, ...at)}
              label={`Variable ${name}`}
              hint="expression"
            />
            <SampleValue expression={`Var.${name}`} />
          </div>
        );
      })}
      <NewName label="Add a variable" taken={names} onAdd={(name) => apply(set([...path, name], ""))} />
    </section>
  );
}

const CATCHES: [string, string][] = [
  ["", "Joined rows"],
  ["lookup", "Rejects of inner joins"],
  ["filter", "Rejects of filters"],
  ["both", "Both kinds of reject"],
];

export function OutputTable({
  step,
  name,
  sources,
  search,
}: TableProps & { name: string; sources: Source[] }) {
  const job = useJob();
  const { picked, setPicked, sampleOf } = useContext(MapContext);
  const path = [...step.path, "outputs", name];
  const columns = columnsOfOutput(job, step, name, sources);
  const types = new Map(step.ports[name]?.map((column) => [column.name, column.type]));
  const schema = get(job.tree.root, ...path, "schema");
  const [more, settings] = useMoreSettings(step, path, ["filter", "catch"]);
  const [filter, catches] = ["filter", "catch"].map((key) => textAt(job.tree.root, ...path, key));
  const missesSample = catches === "lookup" || sampleOf(filter ?? "")?.value === "false";
  const add = (references: string[]) => {
    apply(addColumns(path, columns, references));
    setPicked([]);
  };
  const rename = (column: OutputColumn, renamed: string) => {
    if (columns.some((other) => other.name === renamed && other.expression))
      throw new Error(`The name \`${renamed}\` is taken`);
    renameOutputColumn(job, path, column, renamed);
  };
  return (
    <section
      className={classes("map-table", missesSample && "misses-sample")}
      aria-label={`Output ${name}`}
      {...useDrop(add)}
    >
      <header>
        <h3>
          <button type="button" title="Show its rows" onClick={() => show({ port: name, dock: "rows" })}>
            {name}
          </button>
        </h3>
        <Button
          className="quiet"
          icon={WandSparkles}
          onClick={() => apply(mapByName(path, columns, sources, schema !== undefined))}
        >
          Map by name
        </Button>
        {more}
        <NameActions
          target={{ kind: "port", name, file: job.path, step: step.name, holder: "outputs" }}
          onRemove={() => apply(remove(path))}
        />
      </header>
      <div className="map-options">
        <Choice path={[...path, "catch"]} label={`Rows of ${name}`} options={CATCHES} />
        {!(schema instanceof Map) && namesIn(job, "schemas").length > 0 && (
          <Choice
            path={[...path, "schema"]}
            label={`Schema of ${name}`}
            options={[
              ["", "Any columns"],
              ...namesIn(job, "schemas").map((schema): [string, string] => [schema, `Schema ${schema}`]),
            ]}
          />
        )}
      </div>
      {settings}
      <Filter holder={path} label={`Filter of ${name}`} />
      {columns
        .filter((column) => matches(column.name, search))
        .map((column) => (
          <OutputRow
            key={column.name}
            output={path}
            at={expressionPath(job, [...path, "columns", column.name])}
            column={column}
            type={types.get(column.name)}
            onRename={(renamed) => attempt(() => rename(column, renamed))}
          />
        ))}
      <div className="row">
        <NewName
          label="Add a column, or drop some here"
          taken={columns.map((column) => column.name)}
          onAdd={(column) => apply(set([...path, "columns", column], ""))}
        />
        {picked.length > 0 && (
          <Button className="quiet" icon={ListPlus} onClick={() => add(picked)}>
            Add {counted(picked.length, "column")}
          </Button>
        )}
      </div>
    </section>
  );
}

function OutputRow({
  output,
  at,
  column,
  type,
  onRename,
}: {
  output: Path;
  at: Path;
  column: OutputColumn;
  type: string | undefined;
  onRename: (name: string) => void;
}) {
  const { name, expression, isComputed } = column;
  return (
    <div className="map-row">
      <Expression
        path={at}
        expression={expression}
        label={`Expression of ${name}`}
        hint="null"
        optional={!isComputed}
      />
      <NameInput
        label={`Name of the column ${name}`}
        value={name}
        disabled={!expression && !isComputed}
        onCommit={onRename}
      />
      <SampleValue expression={expression} type={type} />
      <IconButton
        className="small"
        icon={X}
        label={`Remove the column ${name}`}
        disabled={!expression && !isComputed}
        onClick={() => apply(removeColumn(output, column))}
      />
    </div>
  );
}
