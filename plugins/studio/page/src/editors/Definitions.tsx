// What a file defines besides components: context variables, named contexts, schemas and shared settings.

import { Columns3, FileSymlink } from "lucide-react";
import { useState } from "react";
import { Form, NewName } from "../form/Form";
import { Mistakes } from "../form/TextField";
import { TYPES } from "../model/guess";
import { descriptorOf, namesIn } from "../model/job";
import { counted } from "../model/names";
import { schemaOfShared } from "../model/references";
import { apply, attempt, open, show, useJob } from "../state/studio";
import { type Data, get, keysAt, Literal, type Path, tableAt, textAt, textsAt, typed } from "../toml/data";
import { remove, set } from "../toml/edit";
import { Button, Select } from "../ui/controls";
import { NameActions } from "./NameActions";

export function Definitions() {
  const job = useJob();
  const { root } = job.tree;
  const included = [...job.files.keys()].slice(1);
  return (
    <div className="page">
      {included.length > 0 && (
        <p className="about row wrap">
          It also has what is in
          {included.map((file) => (
            <Button key={file} className="quiet" icon={FileSymlink} onClick={() => attempt(() => open(file))}>
              {file}
            </Button>
          ))}
        </p>
      )}
      <Mistakes
        mistakes={job.analysis?.mistakes.filter(({ path }) => path && path[0] !== "components") ?? []}
      />
      <h2>Context</h2>
      <Variables />

      <h2>Schemas</h2>
      <div className="card">
        {[...tableAt(root, "schemas")].map(([name, columns]) => (
          <div key={name} className="row line">
            <button type="button" className="item" onClick={() => show({ screen: { kind: "schema", name } })}>
              <Columns3 aria-hidden />
              <span>{name}</span>
              <small>{counted(tableAt(columns).size, "column")}</small>
            </button>
            <NameActions
              target={{ kind: "schemas", name, file: job.path }}
              onRemove={() => apply(remove(["schemas", name]))}
            />
          </div>
        ))}
        <NewName
          label="Add a schema"
          taken={namesIn(job, "schemas")}
          onAdd={(name) => {
            apply(set(["schemas", name], {}));
            show({ screen: { kind: "schema", name } });
          }}
        />
      </div>

      <h2>Connections and shared settings</h2>
      {keysAt(root, "settings").map((name) => (
        <SharedSettings key={name} name={name} />
      ))}
      <div className="card">
        <NewName
          label="Add a connection"
          taken={namesIn(job, "settings")}
          onAdd={(name) => apply(set(["settings", name], {}))}
        />
      </div>
    </div>
  );
}

function SharedSettings({ name }: { name: string }) {
  const job = useJob();
  const path = ["settings", name];
  const keys = keysAt(job.tree.root, ...path);
  const user = [...job.steps.values()].find((step) => textsAt(step.settings, "use").includes(name));
  const isDatabase = !keys.length || /^(?!hub:|https?:)./.test(textAt(job.tree.root, ...path, "url"));
  const [type, setType] = useState(user?.type ?? (isDatabase ? "tDBConnection" : ""));
  const { properties = {} } =
    descriptorOf(job.catalogue, type)?.settings ?? schemaOfShared(job.catalogue, keys);
  const others = keys
    .filter((key) => !(key in properties))
    .map((key): [string, object] => [key, job.catalogue.common.properties?.[key] ?? { format: "value" }]);
  return (
    <section className="card padded" aria-label={name}>
      <div className="page-head">
        <h3>{name}</h3>
        <NameActions
          target={{ kind: "settings", name, file: job.path }}
          onRemove={() => apply(remove(path))}
        />
        <span className="spacer" />
        <Select
          label="Whose settings are offered"
          value={type}
          options={[["", "Offer the settings of…"], ...job.catalogue.components.map((kind) => kind.name)]}
          onChange={setType}
        />
      </div>
      <Form path={path} members={[...Object.entries(properties), ...others]} leading={keys.length ? 0 : 3} />
    </section>
  );
}

/** A variable with no `type` has that of its value. */
function typeOf(variable: Data): string {
  const value = get(variable, "value") ?? variable;
  const ofValue =
    value instanceof Literal
      ? /^-?\d+$/.test(value.text)
        ? "int"
        : /^\d{4}-/.test(value.text)
          ? "date"
          : "decimal"
      : typeof value === "boolean"
        ? "boolean"
        : "string";
  return textAt(variable, "type") || ofValue;
}

function Variables() {
  const job = useJob();
  const { root } = job.tree;
  const contexts = keysAt(root, "contexts");
  const retype = (name: string, variable: Data, type: string) =>
    apply(
      variable instanceof Map
        ? set(["context", name, "type"], type)
        : set(["context", name], { type, value: variable === "" ? undefined : variable }),
    );
  return (
    <div className="card">
      <table
        className="sheet"
        aria-label="Context variables"
        hidden={!tableAt(root, "context").size && !contexts.length}
      >
        <thead>
          <tr>
            <th>Variable</th>
            <th>Type</th>
            <th>From the environment</th>
            <th>Value</th>
            {contexts.map((name) => (
              <th key={name}>
                <span className="row">
                  In {name}
                  <NameActions
                    target={{ kind: "contexts", name, file: job.path }}
                    onRemove={() => apply(remove(["contexts", name]))}
                  />
                </span>
              </th>
            ))}
            <td className="actions" />
          </tr>
        </thead>
        <tbody>
          {[...tableAt(root, "context")].map(([name, variable]) => {
            const [type, path] = [typeOf(variable), ["context", name]];
            const isLong = variable instanceof Map;
            return (
              <tr key={name}>
                <th scope="row">{name}</th>
                <td>
                  <Select
                    label={`Type of ${name}`}
                    value={type}
                    options={[...TYPES, "path", "secret"]}
                    onChange={(type) => retype(name, variable, type)}
                  />
                </td>
                <td>
                  <input
                    aria-label={`Environment variable of ${name}`}
                    value={textAt(variable, "env")}
                    onChange={({ target: { value: env } }) =>
                      apply(
                        isLong
                          ? set([...path, "env"], env || undefined)
                          : set(path, { type, value: variable === "" ? undefined : variable, env }),
                        { typing: path },
                      )
                    }
                  />
                </td>
                <ValueCell
                  label={`Value of ${name}`}
                  path={isLong ? [...path, "value"] : path}
                  type={type}
                  declares={!isLong}
                />
                {contexts.map((context) => (
                  <ValueCell
                    key={context}
                    label={`${name} in ${context}`}
                    path={["contexts", context, name]}
                    type={type}
                  />
                ))}
                <td className="actions">
                  <NameActions
                    target={{ kind: "context", name, file: job.path }}
                    onRemove={() =>
                      apply(remove(path, ...contexts.map((context) => ["contexts", context, name])))
                    }
                  />
                </td>
              </tr>
            );
          })}
        </tbody>
      </table>
      <div className="row">
        <NewName
          label="Add a variable"
          taken={keysAt(root, "context")}
          onAdd={(name) => apply(set(["context", name], ""))}
        />
        <NewName
          label="Add a named context, such as prod"
          taken={contexts}
          onAdd={(name) => apply(set(["contexts", name], {}))}
        />
      </div>
    </div>
  );
}

/** If the value `declares` its variable's type, that type is written out before the value could change it. */
function ValueCell({
  label,
  path,
  type,
  declares,
}: {
  label: string;
  path: Path;
  type: string;
  declares?: boolean;
}) {
  const text = textAt(useJob().tree.root, ...path);
  const isText = ["string", "path", "secret", "char"].includes(type);
  const change = (value: string) => {
    const data = isText ? value : typed(value);
    const keepsType = !declares || typeOf(data) === type;
    apply(
      set(
        path,
        keepsType
          ? value === "" && !declares
            ? undefined
            : data
          : { type, value: value === "" ? undefined : data },
      ),
      { typing: path },
    );
  };
  return (
    <td>
      <input
        aria-label={label}
        type={type === "secret" && !text.includes("‹") ? "password" : "text"}
        autoComplete="off"
        spellCheck={false}
        value={text}
        onChange={({ target }) => change(target.value)}
      />
    </td>
  );
}
