import { type FormEvent, type ReactNode, useState } from "react";
import { type Catalogue, messageOf } from "../api";
import { counted, stemOf } from "../model/names";
import type { Named } from "../model/references";
import { useAnswer } from "../state/answers";
import { refreshAll, treeOf } from "../state/files";
import { createFile, rename, usesOf } from "../state/project";
import { attempt, open, show, useStudio } from "../state/studio";
import type { Path } from "../toml/data";
import { spellPath } from "../toml/spell";
import { offsetOf } from "../toml/tree";
import { Button, Failed, Modal, Prose, Select, Waiting } from "./controls";
import { KEYS } from "./keys";

const close = () => show({ dialog: undefined });

export function Dialogs({ catalogue }: { catalogue: Catalogue }) {
  const dialog = useStudio((studio) => studio.dialog);
  switch (dialog?.kind) {
    case "new":
      return <NewFile />;
    case "rename":
      return (
        <NameDialog
          title={`Rename ${dialog.target.name}`}
          action="Rename"
          initial={dialog.target.name}
          onSubmit={(name) => rename(catalogue, dialog.target, name)}
        >
          <Uses catalogue={catalogue} target={dialog.target} />
        </NameDialog>
      );
    case "uses":
      return (
        <Modal title={`Where ${dialog.target.name} is used`} onClose={close}>
          <Uses catalogue={catalogue} target={dialog.target} />
        </Modal>
      );
    case "keys":
      return (
        <Modal title="Keyboard shortcuts" onClose={close}>
          <dl className="keys">
            {KEYS.map(([keys, does]) => (
              <div key={keys}>
                <dt>{does}</dt>
                <dd>
                  {keys.split(", ").map((key) => (
                    <kbd key={key}>{key}</kbd>
                  ))}
                </dd>
              </div>
            ))}
          </dl>
        </Modal>
      );
    default:
      return null;
  }
}

interface NameDialogProps {
  title: string;
  action: string;
  initial: string;
  onSubmit: (name: string) => Promise<void>;
  children: ReactNode;
}

function NameDialog({ title, action, initial, onSubmit, children }: NameDialogProps) {
  const [name, setName] = useState(initial);
  const [error, setError] = useState("");
  const submit = (event: FormEvent) => {
    event.preventDefault();
    onSubmit(name.trim()).then(close, (cause) => setError(messageOf(cause)));
  };
  return (
    <Modal title={title} onClose={close}>
      <form onSubmit={submit}>
        <input
          aria-label="Name"
          required
          value={name}
          spellCheck={false}
          onChange={(event) => setName(event.target.value)}
        />
        {error && (
          <p className="mistake" role="alert">
            <Prose text={error} />
          </p>
        )}
        {children}
        <footer>
          <Button onClick={close}>Cancel</Button>
          <Button type="submit" className="primary">
            {action}
          </Button>
        </footer>
      </form>
    </Modal>
  );
}

const NEW_FILES = {
  job: { title: "A job", extension: ".toml", text: () => "" },
  shared: {
    title: "Shared schemas, connections and contexts",
    extension: ".toml",
    text: () => "[context]\n",
  },
  routine: {
    title: "A Java routine",
    extension: ".java",
    text: (name: string) => `public class ${name} {\n}\n`,
  },
};

function NewFile() {
  const [kind, setKind] = useState<keyof typeof NEW_FILES>("job");
  const { extension, text } = NEW_FILES[kind];
  const create = (name: string) => {
    const path = name.endsWith(extension) ? name : name + extension;
    return createFile(path, text(stemOf(path)));
  };
  return (
    <NameDialog title="New file" action="Create" initial="new_job" onSubmit={create}>
      <Select
        label="Kind of file"
        value={kind}
        options={Object.entries(NEW_FILES).map(([key, { title }]) => [key, title])}
        onChange={(key) => setKind(key as typeof kind)}
      />
      <p className="about">A name such as sales/load makes a folder too.</p>
    </NameDialog>
  );
}

function Uses({ catalogue, target }: { catalogue: Catalogue; target: Named }) {
  const { value: uses, error } = useAnswer(JSON.stringify(target), () =>
    refreshAll().then(() => usesOf(catalogue, target)),
  );
  if (error) return <Failed title="The project can't be searched" text={error} />;
  if (!uses) return <Waiting text="Looking through the project" />;
  const places = [...uses].flatMap(([file, references]) =>
    (references ?? [undefined]).map((reference) => ({ file, path: reference?.path })),
  );
  const goTo = async (file: string, path: Path = []) => {
    const tree = treeOf(file);
    const selected = path[0] === "components" ? path.slice(1, 2) : [];
    await open(file, {
      selected,
      aside: "text",
      dialog: undefined,
      reveal: { offset: tree ? offsetOf(tree, path) : 0 },
    });
  };
  return (
    <>
      <p className="about">
        {places.length
          ? `It is named in ${counted(places.length, "place")}, in ${counted(uses.size, "file")}.`
          : "Nothing names it."}
      </p>
      <ul className="uses">
        {places.map(({ file, path }, position) => (
          <li key={position}>
            <button type="button" className="item" onClick={() => attempt(() => goTo(file, path))}>
              <code>{path ? spellPath(path) : "not valid TOML, so it can't be searched"}</code>
              <small>{file}</small>
            </button>
          </li>
        ))}
      </ul>
    </>
  );
}
