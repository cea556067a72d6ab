// An MDM hub: search a view, open a record, see its changes, and edit it.

import { Database, MousePointerClick, Plus, SearchX } from "lucide-react";
import { type FormEvent, useState } from "react";
import { call, messageOf } from "../api";
import { counted } from "../model/names";
import { type HubField, readRecord, type Values, writeRecord } from "../model/record";
import { useAnswer } from "../state/answers";
import { saveRecord, useHubHistories } from "../state/hub";
import { notify } from "../state/studio";
import { Button, Empty, Failed, IconButton, Prose, SearchBox, Select, Waiting } from "../ui/controls";
import { Grid } from "../ui/Grid";

/** As many as `rowmill hub search` gives. */
const MOST_ROWS = 200;

interface Answers {
  views: { name: string; viewable: string[] }[];
  search: { container: string; rows: { entity: string; ids: string[]; cells: string[] }[] };
  get: HubRecord;
}

interface HubRecord {
  xml: string;
  fields: HubField[];
  changes: { time: number; user: string; source: string; action: string; record: string }[];
}

const ask = <Action extends keyof Answers>(path: string, action: Action, words: string[]) =>
  call("hub", { path, action, words }) as Promise<Answers[Action]>;

export function HubScreen({ path }: { path: string }) {
  const { value: views, error: broken } = useAnswer(path, () => ask(path, "views", []));
  const [viewName, setView] = useState("");
  const [words, setWords] = useState("");
  /** It differs after each save, undo and redo, so that the rows are read again. */
  const saves = useHubHistories((histories) => histories[path]?.done.length);
  /** The container, the entity and the ids of the open record. */
  const [opened, setOpened] = useState<string[]>();
  const view = views?.find(({ name }) => name === viewName) ?? views?.[0];
  const search = async () => ({
    ...(await ask(path, "search", [view?.name ?? "", words])),
    columns: view?.viewable.map((name) => ({ name: name.replace(/^[^/]*\//, "") })) ?? [],
  });
  const { value: found, error } = useAnswer(
    view && JSON.stringify([view.name, words, saves]),
    search,
    words ? 150 : 0,
  );
  const record = useAnswer(opened && JSON.stringify([opened, saves]), () => ask(path, "get", opened ?? []));

  if (broken) return <Failed title="The hub can't be opened" text={broken} />;
  if (!views) return <Waiting text="Opening the hub" />;
  if (!view) return <Empty icon={Database} title="This hub has no views" />;
  const keys = found?.rows.map(({ entity, ids }) => [found.container, entity, ...ids]) ?? [];
  return (
    <div className="hub">
      <div className="rows">
        <div className="tools">
          <Select label="View" value={view.name} options={views.map(({ name }) => name)} onChange={setView} />
          <SearchBox label="Search the view" value={words} onChange={setWords} />
          {found && (
            <span className="about">
              {keys.length === MOST_ROWS ? `The first ${MOST_ROWS} rows` : counted(keys.length, "row")}
            </span>
          )}
        </div>
        {error ? (
          <Failed title="The search has failed" text={error} />
        ) : !found ? (
          <Waiting text="Searching" />
        ) : keys.length ? (
          <Grid
            label={`Rows of ${view.name}`}
            columns={found.columns}
            rows={found.rows.map(({ cells }) => cells)}
            chosen={keys.findIndex((key) => key.join() === opened?.join())}
            onChoose={(row) => setOpened(keys[row])}
          />
        ) : (
          <Empty icon={SearchX} title="No record matches" />
        )}
      </div>
      <aside className="inspector" aria-label="Record">
        {record.error ? (
          <Failed title="The record can't be read" text={record.error} />
        ) : record.value && opened && !record.isWaiting ? (
          <RecordForm key={record.value.xml} path={path} opened={opened} record={record.value} />
        ) : opened ? (
          <Waiting text="Reading the record" />
        ) : (
          <Empty icon={MousePointerClick} title="Select a row to open its record" />
        )}
      </aside>
    </div>
  );
}

/** What has been typed into each record and not saved, so that it is still there after a look at another. */
const drafts = new Map<string, Values>();
addEventListener("beforeunload", (event) => drafts.size > 0 && event.preventDefault());

function RecordForm({ path, opened, record }: { path: string; opened: string[]; record: HubRecord }) {
  const [container = "", entity, ...ids] = opened;
  const { xml, fields, changes } = record;
  const stored = readRecord(xml, fields);
  const [values, setValues] = useState(drafts.get(path + xml) ?? stored);
  const isSame = (other: Values) => JSON.stringify([...other]) === JSON.stringify([...stored]);
  const [error, setError] = useState("");
  const put = (field: string, texts: string[]) => {
    const draft = new Map(values).set(field, texts);
    if (isSame(draft)) drafts.delete(path + xml);
    else drafts.set(path + xml, draft);
    setValues(draft);
  };
  const save = (event: FormEvent) => {
    event.preventDefault();
    const saved = () => {
      drafts.delete(path + xml);
      notify("The record is saved");
    };
    saveRecord(path, { container, before: xml, after: writeRecord(xml, values) }).then(saved, (cause) =>
      setError(messageOf(cause)),
    );
  };
  return (
    <>
      <header>
        <h2>
          {entity} {ids.join(", ")}
          <small>in {container}</small>
        </h2>
      </header>
      <form className="settings" onSubmit={save}>
        {fields.map(({ path: field, type, required, many, key }) => {
          const texts = values.get(field)?.length ? (values.get(field) ?? []) : [""];
          return (
            <fieldset key={field} className="setting">
              <div className="setting-head">
                <span>{field}</span>
                <em>{[key ? "key" : required && "required", type].filter(Boolean).join(" · ")}</em>
                {many && (
                  <IconButton
                    className="small"
                    icon={Plus}
                    label={`Add a ${field}`}
                    onClick={() => put(field, [...texts, ""])}
                  />
                )}
              </div>
              {texts.map((text, position) => (
                <textarea
                  key={position}
                  rows={1}
                  aria-label={field}
                  data-draft
                  readOnly={key}
                  value={text}
                  onChange={({ target }) => put(field, texts.with(position, target.value))}
                />
              ))}
            </fieldset>
          );
        })}
        {error && (
          <p className="mistake" role="alert">
            <Prose text={error} />
          </p>
        )}
        <Button type="submit" className="primary" disabled={isSame(values)}>
          Save the record
        </Button>
        <h3>Changes</h3>
        {!changes.length && <p className="about">The journal has none.</p>}
        <ol className="changes">
          {changes
            .map((_, position) => <Change key={position} record={record} position={position} />)
            .reverse()}
        </ol>
      </form>
    </>
  );
}

function Change({ record: { fields, changes }, position }: { record: HubRecord; position: number }) {
  const [change, earlier] = [changes[position], changes[position - 1]];
  if (!change) return null;
  const [before, after] = [earlier, change].map((entry) => entry && readRecord(entry.record, fields));
  const shown = (values: typeof after, field: string) => values?.get(field)?.join(", ") ?? "";
  const changed = before
    ? fields.map(({ path }) => path).filter((field) => shown(before, field) !== shown(after, field))
    : [];
  return (
    <li>
      <b>{change.action}</b>{" "}
      <small>
        {[new Date(change.time).toLocaleString(), change.user, change.source].filter(Boolean).join(" · ")}
      </small>
      {changed.map((field) => (
        <p key={field}>
          {field}: <del>{shown(before, field)}</del> <ins>{shown(after, field)}</ins>
        </p>
      ))}
    </li>
  );
}
