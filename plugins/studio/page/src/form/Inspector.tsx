// The settings of what is selected: a component, a link, or else the job.

import { ExternalLink, PencilLine, Shuffle, Trash2, X } from "lucide-react";
import type { ReactNode } from "react";
import type { JsonSchema } from "../api";
import { editorOf, removeSelected } from "../canvas/actions";
import { StepIcon } from "../canvas/StepIcon";
import { addToKey, linkRows, linkTrigger, removeItem, unlink } from "../model/changes";
import {
  carriesRows,
  definition,
  isTrigger,
  type Link,
  namesIn,
  portsFor,
  type Step,
  TRIGGERS,
} from "../model/job";
import { counted, portName, resolve, splitPort } from "../model/names";
import { summaryOf } from "../model/shape";
import { useFiles } from "../state/files";
import { apply, attempt, open, select, show, useJob, useStudio } from "../state/studio";
import { get, keysAt, type Path, tableAt, textAt, textsAt } from "../toml/data";
import { all, remove, set } from "../toml/edit";
import { spell } from "../toml/spell";
import { Button, IconButton, Prose, Select } from "../ui/controls";
import { Form, Labelled } from "./Form";
import { Mistakes, mistakesAt, TextField } from "./TextField";

export function Inspector() {
  const job = useJob();
  const selected = useStudio((studio) => studio.selected).flatMap((name) => job.steps.get(name) ?? []);
  const selectedLink = useStudio((studio) => studio.selectedLink);
  const link = job.links.find(({ id }) => id === selectedLink);
  const [step] = selected;
  return (
    <aside className="inspector" aria-label="Settings">
      {selected.length > 1 ? (
        <Head
          title={counted(selected.length, "component")}
          subtitle="Move, copy or remove them together"
          removes="components"
        />
      ) : step ? (
        <StepSettings key={step.name} step={step} />
      ) : link ? (
        <LinkSettings link={link} />
      ) : (
        <JobSettings />
      )}
    </aside>
  );
}

function Head({
  icon,
  title,
  subtitle,
  removes,
  children,
}: {
  icon?: ReactNode;
  title: string;
  subtitle: string;
  removes?: string;
  children?: ReactNode;
}) {
  const job = useJob();
  return (
    <header>
      {icon}
      <h2>
        {title}
        <small>{subtitle}</small>
      </h2>
      {children}
      {removes && (
        <IconButton icon={Trash2} label={`Remove the ${removes}`} onClick={() => removeSelected(job)} />
      )}
    </header>
  );
}

const TEXTS: JsonSchema = { type: "array", items: { type: "string" } };
const JOB_SETTINGS = [
  "description",
  "include",
  "routines",
  "name",
  "default_context",
  "timezone",
  "parallel",
  "assume_independent",
  "keep_going",
  "overlap",
  "overlap_wait",
  "wrap_integers",
  "project",
  "jars",
  "imports",
  "pure",
];

function JobSettings() {
  const job = useJob();
  const schemaOf = (key: string): JsonSchema => {
    const schema = job.catalogue.job.properties?.[key] ?? {};
    return "$ref" in schema ? { ...TEXTS, description: schema.description } : schema;
  };
  return (
    <>
      <Head title="Job" subtitle="Select a box to see its settings and rows" />
      <div className="settings">
        <Form path={[]} members={JOB_SETTINGS.map((key) => [key, schemaOf(key)])} leading={3} />
      </div>
    </>
  );
}

function LinkSettings({ link }: { link: Link }) {
  const isRows = carriesRows(link);
  return (
    <>
      <Head
        title={link.kind === "lookup" ? "Lookup" : isRows ? "Rows" : "Trigger"}
        subtitle={`${isRows ? portName(link.from, link.port) : link.from} → ${link.to}`}
        removes="link"
      />
      <div className="settings">
        {isRows ? (
          <p className="about">The rows that take this link are shown below.</p>
        ) : (
          <TriggerRow link={link} onChange={() => select(link.to)} />
        )}
      </div>
    </>
  );
}

function StepSettings({ step }: { step: Step }) {
  const job = useJob();
  const { name, type, path, descriptor } = step;
  const editor = editorOf(step);
  const inEditor =
    editor?.kind === "map"
      ? ["lookups", "vars", "outputs", "filter"]
      : editor?.kind === "records"
        ? ["records"]
        : [];
  const own = Object.entries(descriptor?.settings.properties ?? {});
  const applies = (key: string) =>
    key !== "commit_state" && (descriptor?.rejects || !["die_on_error", "max_rejects"].includes(key));
  const common = Object.entries(job.catalogue.common.properties ?? {}).filter(
    ([key]) => applies(key) && !own.some(([other]) => other === key),
  );
  const enabled: [string, JsonSchema] = [
    "enabled",
    { type: "boolean", default: true, description: "Whether it is part of the job." },
  ];
  const members = [...own, ...common, enabled].filter(([key]) => !inEditor.includes(key));
  const isShown = (key: string | undefined) => key === "input" || members.some(([member]) => member === key);
  const unknown = [...tableAt(job.tree.root, ...path)].filter(
    ([key]) => !isShown(key) && !isTrigger(key) && ![...inEditor, "type", "use"].includes(key),
  );
  const file = resolve(job.path, type.endsWith(".toml") ? type : textAt(step.settings, "job"));
  const hasFile = useFiles(({ names }) => names.includes(file));
  const used = textsAt(step.settings, "use");
  const shared = namesIn(job, "settings").filter(
    (name) => used.includes(name) || keysAt(definition(job, "settings", name)?.value).every(isShown),
  );

  return (
    <>
      <Head icon={<StepIcon type={type} tone={step.role} />} title={name} subtitle={type} removes="component">
        <IconButton
          icon={PencilLine}
          label="Rename"
          onClick={() =>
            show({ dialog: { kind: "rename", target: { kind: "components", name, file: job.path } } })
          }
        />
      </Head>
      <div className="settings">
        <p className="about">
          <Prose text={summaryOf(descriptor?.settings)} />
        </p>
        <Mistakes
          mistakes={step.mistakes.filter(
            (mistake) => !isShown(mistake.path?.[0] === "components" ? mistake.path[2] : undefined),
          )}
        />
        {editor && editor.kind !== "columns" && (
          <Button className="primary" icon={Shuffle} onClick={() => show({ screen: editor })}>
            {editor.kind === "map" ? "Open the map" : "Edit the types of record"}
          </Button>
        )}
        {hasFile && (
          <Button icon={ExternalLink} onClick={() => attempt(() => open(file))}>
            Open {file}
          </Button>
        )}
        {!descriptor && (
          <Labelled title="Type">
            <Select
              label="Type"
              value={type}
              options={job.catalogue.components.map((kind) => kind.name)}
              onChange={(chosen) => apply(set([...path, "type"], chosen))}
            />
          </Labelled>
        )}
        {descriptor?.inputs !== "None" && <Inputs step={step} />}
        {shared.length + used.length > 0 && (
          <Names
            path={[...path, "use"]}
            title="Shared settings"
            options={shared}
            invitation={used.length ? "Use more" : "None"}
            onAdd={(name) => apply(addToKey([...path, "use"], name))}
          />
        )}
        <Form
          path={path}
          members={members}
          required={descriptor?.settings.required}
          leading={Math.min(own.length - inEditor.length, descriptor?.settings.required?.length ? 0 : 3)}
        />
        {unknown.map(([key, value]) => (
          <Labelled
            key={key}
            title={key}
            action={
              <IconButton
                className="small"
                icon={X}
                label={`Remove ${key}`}
                onClick={() => apply(remove([...path, key]))}
              />
            }
          >
            <code className="raw">{spell(value)}</code>
          </Labelled>
        ))}
        <Triggers step={step} />
      </div>
    </>
  );
}

/** With this and `Triggers`, the keyboard can make every link that the mouse can. */
function Inputs({ step }: { step: Step }) {
  const job = useJob();
  const hasRoom = !step.settings.has("input") || step.descriptor?.inputs === "Many";
  const link = (port: string) => attempt(() => apply(linkRows(job, ...splitPort(port), step.name)));
  return (
    <Names
      path={[...step.path, "input"]}
      title="Input"
      options={portsFor(job, step.name)}
      invitation="Choose a port"
      onAdd={hasRoom ? link : undefined}
    />
  );
}

interface NamesProps {
  path: Path;
  title: string;
  options: string[];
  /** What the choice that adds a name says. */
  invitation: string;
  onAdd: ((name: string) => void) | undefined;
}

/** A key that holds a name or a list of names, with a choice for each. */
function Names({ path, title, options, invitation, onAdd }: NamesProps) {
  const job = useJob();
  const isList = Array.isArray(get(job.tree.root, ...path));
  const at = (position: number): Path => (isList ? [...path, String(position)] : path);
  return (
    <Labelled title={title}>
      {textsAt(job.tree.root, ...path).map((name, position) => (
        <div key={position}>
          <Select
            label={title}
            value={name}
            options={[["", "None"], ...options]}
            onChange={(chosen) => apply(chosen ? set(at(position), chosen) : removeItem(path, position))}
          />
          <Mistakes mistakes={mistakesAt(job, at(position))} />
        </div>
      ))}
      {onAdd && (
        <Select
          label={`Add to ${title.toLowerCase()}`}
          className="unset"
          value=""
          options={[["", invitation], ...options]}
          onChange={onAdd}
        />
      )}
    </Labelled>
  );
}

function Triggers({ step }: { step: Step }) {
  const job = useJob();
  const others = [...job.steps.keys()].filter((name) => name !== step.name);
  return (
    <div className="triggers">
      <Labelled title="Starts after">
        {job.links
          .filter((link) => link.to === step.name && !carriesRows(link))
          .map((link) => (
            <TriggerRow key={link.id} link={link} />
          ))}
        <Select
          label="Add a trigger"
          className="unset"
          value=""
          options={[["", "Add a trigger"], ...others]}
          onChange={(from) => apply(linkTrigger(job, from, step.name))}
        />
      </Labelled>
    </div>
  );
}

function TriggerRow({ link, onChange }: { link: Link; onChange?: () => void }) {
  const job = useJob();
  const condition = [...link.path, "condition"];
  const retype = (key: string) => {
    if (isTrigger(key)) apply(all(unlink([link]), linkTrigger(job, link.from, link.to, key)));
    onChange?.();
  };
  return (
    <>
      <div className="row">
        <span className="grow">{link.from}</span>
        <Select
          label={`Trigger after ${link.from}`}
          value={link.kind}
          options={Object.entries(TRIGGERS)}
          onChange={retype}
        />
        <IconButton
          className="small"
          icon={X}
          label={`Remove the trigger after ${link.from}`}
          onClick={() => apply(unlink([link]))}
        />
      </div>
      {link.kind === "run_if" && <TextField path={condition} label="Condition" format="expression" />}
      <Mistakes mistakes={mistakesAt(job, condition)} />
    </>
  );
}
