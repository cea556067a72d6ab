// The schema editor.

import { ArrowDown, ArrowUp, Columns3, ExternalLink, Share2, X } from "lucide-react";
import { memo, useId } from "react";
import { NewName } from "../form/Form";
import { Mistakes } from "../form/TextField";
import { schemaOf, setColumns, setDetail, shareColumns, TYPES } from "../model/guess";
import { columnsAt, definition } from "../model/job";
import { counted } from "../model/names";
import { useLatest } from "../state/answers";
import { renameSchemaColumn } from "../state/renameColumn";
import { apply, attempt, open, useJob } from "../state/studio";
import {
  type Data,
  equal,
  get,
  type Path,
  samePath,
  startsWith,
  type Table,
  tableAt,
  textAt,
  typed,
} from "../toml/data";
import { remove, set, swap } from "../toml/edit";
import { Button, Empty, IconButton, NameInput } from "../ui/controls";
import { NameActions } from "./NameActions";
import { useGuess } from "./useGuess";

/** The columns of a component. */
export function ColumnsScreen({ setting }: { setting: Path }) {
  const job = useJob();
  const step =
    setting[0] === "components" && setting.length === 3 ? job.steps.get(setting[1] ?? "") : undefined;
  const { button, outcome } = useGuess(
    step,
    step?.descriptor?.settings.properties?.file ? "Guess from the file" : "Guess from the source",
  );
  const input = columnsAt(job, textAt(job.tree.root, ...setting.slice(0, 2), "input"));
  const own = get(job.tree.root, ...setting);
  return (
    <div className="page">
      <div className="page-head">
        <h2>Columns</h2>
        <span className="spacer" />
        {own instanceof Map && (
          <Button
            icon={Share2}
            title="Move them to a schema that other components can name"
            onClick={() => apply(shareColumns(setting, own))}
          >
            Give them a name
          </Button>
        )}
        {input && (
          <Button onClick={() => apply(setColumns(setting, schemaOf(input)))}>Copy the input's</Button>
        )}
        {button}
      </div>
      {outcome}
      <ColumnsOfSetting setting={setting} />
    </div>
  );
}

/** The columns that a setting has or names, which may be in an included file. */
export function ColumnsOfSetting({ setting }: { setting: Path }) {
  const job = useJob();
  const value = get(job.tree.root, ...setting);
  const named = typeof value === "string" ? definition(job, "schemas", value) : undefined;
  if (typeof value !== "string")
    return <ColumnTable file={job.path} path={setting} columns={tableAt(value)} />;
  if (!named) return <Empty icon={Columns3} title={`There is no schema named ${value}`} />;
  return (
    <>
      <p className="about row">
        <span>
          These are the columns of the schema <code>{value}</code>, and of all that name it.
        </span>
        {named.file !== job.path && (
          <Button
            className="quiet"
            icon={ExternalLink}
            onClick={() => attempt(() => open(named.file, { screen: { kind: "schema", name: value } }))}
          >
            {named.file}
          </Button>
        )}
      </p>
      <ColumnTable file={named.file} path={["schemas", value]} columns={tableAt(named.value)} />
    </>
  );
}

export function SchemaScreen({ name }: { name: string }) {
  const job = useJob();
  const columns = tableAt(job.tree.root, "schemas", name);
  return (
    <div className="page">
      <div className="page-head">
        <h2>
          {name} <small>{counted(columns.size, "column")}</small>
        </h2>
        <NameActions target={{ kind: "schemas", name, file: job.path }} />
      </div>
      <ColumnTable file={job.path} path={["schemas", name]} columns={columns} />
    </div>
  );
}

function ColumnTable({ file, path, columns }: { file: string; path: Path; columns: Table }) {
  const job = useJob();
  const types = useId();
  const names = [...columns.keys()];
  // A row is not drawn again when only the rest of the job changes.
  const latest = useLatest(job);
  const rename = (old: string, name: string) =>
    attempt(() => renameSchemaColumn(latest.current, { file, holder: path, old, name }));
  const mistakes =
    file === job.path
      ? job.analysis?.mistakes.filter((mistake) => mistake.path && startsWith(mistake.path, path))
      : [];
  return (
    <>
      <datalist id={types}>
        {TYPES.map((type) => (
          <option key={type} value={type} />
        ))}
      </datalist>
      <div className="card">
        <table className="sheet" aria-label="Columns" hidden={!names.length}>
          <thead>
            <tr>
              <th>Name</th>
              <th>Type</th>
              <th className="narrow">Key</th>
              <th className="narrow">Nullable</th>
              {DETAILS.map(([key, title]) => (
                <th key={key}>{title}</th>
              ))}
              <td className="actions" />
            </tr>
          </thead>
          <tbody>
            {[...columns].map(([name, column], position) => (
              <ColumnRow
                key={name}
                file={file}
                path={[...path, name]}
                column={column}
                above={names[position - 1]}
                below={names[position + 1]}
                types={types}
                onRename={rename}
              />
            ))}
          </tbody>
        </table>
        <NewName
          label="Add a column"
          taken={names}
          onAdd={(name) => apply(set([...path, name], "string"), { file })}
        />
      </div>
      <Mistakes mistakes={mistakes ?? []} />
    </>
  );
}

const DETAILS = [
  ["pattern", "Pattern"],
  ["default", "Default"],
  ["length", "Length"],
  ["source", "Source"],
] as const;

interface RowProps {
  file: string;
  path: Path;
  column: Data;
  above: string | undefined;
  below: string | undefined;
  /** The id of the list of types. */
  types: string;
  onRename: (old: string, name: string) => void;
}

const isSameRow = (one: RowProps, other: RowProps): boolean =>
  one.file === other.file &&
  samePath(one.path, other.path) &&
  equal(one.column, other.column) &&
  one.above === other.above &&
  one.below === other.below;

const ColumnRow = memo(({ file, path, column, above, below, types, onRename }: RowProps) => {
  const name = path.at(-1) ?? "";
  const change = (key: string, value: Data | undefined) =>
    apply(setDetail(path, key, value), { file, typing: [...path, key] });
  const moveTo = (other = "") => apply(swap(path, path.with(-1, other)), { file });
  return (
    <tr>
      <td>
        <NameInput label={`Name of ${name}`} value={name} onCommit={(renamed) => onRename(name, renamed)} />
      </td>
      <td>
        <input
          aria-label={`Type of ${name}`}
          list={types}
          spellCheck={false}
          value={textAt(column) || textAt(column, "type")}
          onChange={({ target }) => change("type", target.value)}
        />
      </td>
      <td className="narrow">
        <input
          type="checkbox"
          aria-label={`${name} is a key`}
          checked={get(column, "key") === true}
          onChange={({ target }) => change("key", target.checked || undefined)}
        />
      </td>
      <td className="narrow">
        <input
          type="checkbox"
          aria-label={`${name} may be null`}
          checked={get(column, "nullable") !== false}
          onChange={({ target }) => change("nullable", target.checked ? undefined : false)}
        />
      </td>
      {DETAILS.map(([key, title]) => (
        <td key={key}>
          <input
            aria-label={`${title} of ${name}`}
            spellCheck={false}
            value={textAt(column, key)}
            onChange={({ target: { value } }) =>
              change(key, value === "" ? undefined : key === "length" ? typed(value) : value)
            }
          />
        </td>
      ))}
      <td className="actions">
        <IconButton
          className="small"
          icon={ArrowUp}
          label={`Move ${name} up`}
          disabled={above === undefined}
          onClick={() => moveTo(above)}
        />
        <IconButton
          className="small"
          icon={ArrowDown}
          label={`Move ${name} down`}
          disabled={below === undefined}
          onClick={() => moveTo(below)}
        />
        <IconButton
          className="small"
          icon={X}
          label={`Remove ${name}`}
          onClick={() => apply(remove(path), { file })}
        />
      </td>
    </tr>
  );
}, isSameRow);
