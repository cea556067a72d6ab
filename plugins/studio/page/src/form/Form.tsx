// Forms that are made from a JSON Schema, so that any pack's components get theirs.

import { ArrowUp, ChevronDown, ChevronUp, Columns3, Ellipsis, Plus, X } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { JsonSchema } from "../api";
import { removeItem } from "../model/changes";
import { columnsAt, definition, type Job, namesIn, portsFor } from "../model/job";
import { counted } from "../model/names";
import { blank, longFormKey, type Shape, shapeFor, shapeOf, summaryOf } from "../model/shape";
import { apply, show, useJob } from "../state/studio";
import { type Data, get, listAt, type Path, tableAt, textAt, textsAt } from "../toml/data";
import { append, remove, renameKey, set, swap } from "../toml/edit";
import { spell } from "../toml/spell";
import { Button, classes, IconButton, NameInput, Prose, Select } from "../ui/controls";
import { Mistakes, mistakesAt, TextField } from "./TextField";

interface FormProps {
  path: Path;
  members: [string, JsonSchema][];
  required?: string[];
  /** How many members are shown, at the least, before the rest are asked for. */
  leading?: number;
}

const titleOf = (key: string): string =>
  key.replaceAll("_", " ").replace(/^./, (letter) => letter.toUpperCase());

/** The members of a table: those that are set or required, and on request the others. */
export function Form({ path, members, required = [], leading = 0 }: FormProps) {
  const table = tableAt(useJob().tree.root, ...path);
  const [showsAll, setShowsAll] = useState(false);
  const isMain = ([key, schema]: [string, JsonSchema], position: number) =>
    table.has(key) ||
    required.includes(key) ||
    position < leading ||
    members.length < 4 ||
    ["schema", "expression"].includes(schema.format ?? "");
  const hidden = members.length - members.filter(isMain).length;
  return (
    <div className="form">
      {members
        .filter((member, position) => showsAll || isMain(member, position))
        .map(([key, schema]) => (
          <Setting key={key} path={[...path, key]} schema={schema} isRequired={required.includes(key)} />
        ))}
      {hidden > 0 && (
        <Button
          className="quiet more"
          icon={showsAll ? ChevronUp : ChevronDown}
          aria-expanded={showsAll}
          onClick={() => setShowsAll(!showsAll)}
        >
          {showsAll ? "Fewer settings" : `${counted(hidden, "more setting")}`}
        </Button>
      )}
    </div>
  );
}

export function Labelled({
  title,
  about,
  action,
  children,
}: {
  title: string;
  about?: string;
  action?: ReactNode;
  children: ReactNode;
}) {
  return (
    <fieldset className="setting" aria-label={title}>
      <div className="setting-head">
        <span>{title}</span>
        {action}
      </div>
      {children}
      {about && (
        <p className="about" title={about}>
          <Prose text={about} />
        </p>
      )}
    </fieldset>
  );
}

function Setting({ path, schema, isRequired }: { path: Path; schema: JsonSchema; isRequired: boolean }) {
  const job = useJob();
  const title = titleOf(path.at(-1) ?? "");
  const isSet = get(job.tree.root, ...path) !== undefined;
  const shared =
    path[0] === "components" && !isSet
      ? get(job.steps.get(path[1] ?? "")?.settings, ...path.slice(2))
      : undefined;
  const reset = isSet && !isRequired && (
    <IconButton className="small" icon={X} label={`Unset ${title}`} onClick={() => apply(remove(path))} />
  );
  const usual =
    shared === undefined
      ? schema
      : { ...schema, default: typeof shared === "object" ? spell(shared) : shared };
  return (
    <Labelled
      title={title}
      about={shared === undefined ? summaryOf(schema) : "From its shared settings, unless it is set here."}
      action={reset || (isRequired && !isSet && shared === undefined && <em>required</em>)}
    >
      <Value path={path} schema={usual} label={title} optional />
    </Labelled>
  );
}

interface ValueProps {
  path: Path;
  schema: JsonSchema;
  label: string;
  optional?: boolean;
}

export function Value(props: ValueProps) {
  const job = useJob();
  const { path, schema, label } = props;
  const value = get(job.tree.root, ...path);
  const shape = shapeFor(schema, value);
  const longKey = value !== undefined && !(value instanceof Map) && longFormKey(schema);
  const isList = shape.kind === "list" && value !== undefined && !Array.isArray(value);
  return (
    <div className="value">
      <div className="row top">
        <Control {...props} shape={shape} value={value} />
        {longKey && (
          <IconButton
            className="small"
            icon={Ellipsis}
            label={`More about ${label}`}
            onClick={() => apply(set(path, { [longKey]: value }))}
          />
        )}
      </div>
      {!isList && <Mistakes mistakes={mistakesAt(job, path)} />}
    </div>
  );
}

function Control({
  path,
  schema,
  label,
  optional,
  shape,
  value,
}: ValueProps & { shape: Shape; value: Data | undefined }) {
  const job = useJob();
  const usual = ["string", "number", "boolean"].includes(typeof schema.default)
    ? JSON.stringify(schema.default).replace(/^"|"$/g, "")
    : "";
  const choose = (options: (string | [string, string])[]) => (
    <Select
      label={label}
      value={textAt(value)}
      className={classes(value === undefined && "unset")}
      options={[["", usual || "None"], ...options]}
      onChange={(chosen) => apply(set(path, chosen || (optional ? undefined : "")))}
    />
  );
  const text = (format?: string) => (
    <TextField
      path={path}
      label={label}
      format={format}
      hint={usual}
      optional={optional}
      words={inputColumns(job, path)}
    />
  );
  if (typeof value === "string" && value.includes("{{") && shape.kind !== "list" && shape.kind !== "format")
    return text("value");

  switch (shape.kind) {
    case "boolean":
      return (
        <input
          type="checkbox"
          role="switch"
          aria-label={label}
          aria-checked={(value ?? schema.default) === true}
          checked={(value ?? schema.default) === true}
          onChange={({ target }) => apply(set(path, target.checked))}
        />
      );
    case "choice":
      return choose(shape.choices.map((choice) => choice.value));
    case "table":
      return (
        <div className="nested">
          {value === undefined && optional ? (
            <AddButton label={`Set ${label.toLowerCase()}`} onClick={() => apply(set(path, {}))} />
          ) : (
            <Form path={path} members={shape.members} required={shape.required} leading={2} />
          )}
        </div>
      );
    case "map":
      return <Members path={path} item={shape.item} label={label} />;
    case "list":
      return <Items path={path} item={shape.item} label={label} />;
    case "format":
      if (shape.format === "schema") return <SchemaChoice path={path} label={label} />;
      if (shape.format.endsWith("port")) return choose(portsFor(job, path[1] ?? ""));
      if (shape.format === "component")
        return choose([...job.steps.keys()].filter((name) => name !== path[1]));
      return text(shape.format);
    default:
      return text(shape.kind === "number" ? "number" : undefined);
  }
}

function inputColumns(job: Job, path: Path): string[] {
  const [input = ""] = textsAt(job.tree.root, ...path.slice(0, 2), "input");
  return columnsAt(job, input)?.map(({ name }) => name) ?? [];
}

export const AddButton = ({ label, onClick }: { label: string; onClick: () => void }) => (
  <Button className="quiet add" icon={Plus} onClick={onClick}>
    {label}
  </Button>
);

/** So many items of a list or a table are shown until all are asked for. */
const FIRST_ITEMS = 30;

function useFirst<Item>(items: Item[]): [Item[], ReactNode] {
  const [showsAll, setShowsAll] = useState(false);
  const isCut = !showsAll && items.length > FIRST_ITEMS;
  const more = isCut && (
    <Button className="quiet more" icon={ChevronDown} onClick={() => setShowsAll(true)}>
      All {items.length}
    </Button>
  );
  return [isCut ? items.slice(0, FIRST_ITEMS) : items, more];
}

function Items({ path, item, label }: { path: Path; item: JsonSchema; label: string }) {
  const { root } = useJob().tree;
  const isList = Array.isArray(get(root, ...path));
  const [items, more] = useFirst(listAt(root, ...path));
  const at = (position: number) => (isList ? [...path, String(position)] : path);
  return (
    <div className="items">
      {items.map((_, position) => (
        <div key={position} className="row top">
          <Value path={at(position)} schema={item} label={`${label} ${position + 1}`} />
          <IconButton
            className="small"
            icon={ArrowUp}
            label={`Move ${label} ${position + 1} up`}
            disabled={!position}
            onClick={() => apply(swap(at(position), at(position - 1)))}
          />
          <IconButton
            className="small"
            icon={X}
            label={`Remove ${label} ${position + 1}`}
            onClick={() => apply(removeItem(path, position))}
          />
        </div>
      ))}
      {more || (
        <AddButton label={`Add to ${label.toLowerCase()}`} onClick={() => apply(append(path, blank(item)))} />
      )}
    </div>
  );
}

function Members({ path, item, label }: { path: Path; item: JsonSchema; label: string }) {
  const table = tableAt(useJob().tree.root, ...path);
  const [members, more] = useFirst([...table]);
  return (
    <div className="items">
      {members.map(([key, value]) => (
        <div
          key={key}
          className={classes("member", (value instanceof Map || shapeOf(item).kind === "list") && "wide")}
        >
          <NameInput
            label={`Name of ${key}`}
            value={key}
            onCommit={(name) => apply(renameKey([...path, key], name))}
          />
          <Value path={[...path, key]} schema={item} label={key} />
          <IconButton
            className="small"
            icon={X}
            label={`Remove ${key}`}
            onClick={() => apply(remove([...path, key]))}
          />
        </div>
      ))}
      {more}
      <NewName
        label={`Add to ${label.toLowerCase()}`}
        taken={[...table.keys()]}
        onAdd={(name) => apply(set([...path, name], blank(item)))}
      />
    </div>
  );
}

/** A field in which a name is typed to add something. */
export function NewName({
  label,
  taken,
  onAdd,
}: {
  label: string;
  taken: string[];
  onAdd: (name: string) => void;
}) {
  const add = (name: string) =>
    taken.includes(name)
      ? show({ notice: { text: `The name \`${name}\` is taken`, isError: true } })
      : onAdd(name);
  return (
    <span className="new-name">
      <Plus aria-hidden />
      <NameInput label={label} placeholder={label} value="" onCommit={add} />
    </span>
  );
}

function SchemaChoice({ path, label }: { path: Path; label: string }) {
  const job = useJob();
  const value = get(job.tree.root, ...path);
  const columns = tableAt(typeof value === "string" ? definition(job, "schemas", value)?.value : value);
  const own = value instanceof Map ? counted(value.size, "column") : "None";
  // Leaving a shared schema keeps a copy of its columns.
  const choose = (name: string) => apply(set(path, name || (columns.size ? columns : undefined)));
  return (
    <>
      <Select
        label={label}
        value={textAt(value)}
        className={classes(!value && "unset")}
        options={[["", typeof value === "string" ? "Its own columns" : own], ...namesIn(job, "schemas")]}
        onChange={choose}
      />
      <Button icon={Columns3} onClick={() => show({ screen: { kind: "columns", setting: path } })}>
        Edit columns
      </Button>
    </>
  );
}
