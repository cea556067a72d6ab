// The project: its jobs and all that they share, and a search of their texts.

import {
  Blocks,
  Coffee,
  Columns3,
  Database,
  FileCog,
  FilePlus,
  FileText,
  FolderInput,
  type LucideIcon,
  Plug,
  SearchX,
  Variable,
  Workflow,
} from "lucide-react";
import { useDeferredValue, useState } from "react";
import { NameActions } from "../editors/NameActions";
import { folderOf, stemOf } from "../model/names";
import type { Named } from "../model/references";
import { type File, lastValidTreeOf, useFiles } from "../state/files";
import { type FileKind, kindOf } from "../state/project";
import { attempt, IMPORT, open, type Screen, show, useStudio } from "../state/studio";
import { keysAt } from "../toml/data";
import { Empty, IconButton, matches, SearchBox } from "../ui/controls";

const MOST_LINES = 100;

const FILE_GROUPS: [FileKind, string, LucideIcon][] = [
  ["job", "Jobs", Workflow],
  ["composite", "Components", Blocks],
  ["routine", "Routines", Coffee],
  ["hub", "Hubs", Database],
  ["shared", "Shared files", FileCog],
  ["other", "Other files", FileText],
];
const SHARED_GROUPS = [
  ["schemas", "Schemas", Columns3],
  ["settings", "Connections", Plug],
  ["context", "Context", Variable],
] as const;

interface Item {
  target: Named;
  note: string;
  screen?: Screen;
}

const kinds = new WeakMap<File, FileKind>();

function knownKindOf(name: string, file: File | undefined): FileKind {
  const kind = (file && kinds.get(file)) ?? kindOf(name, file?.text);
  if (file) kinds.set(file, kind);
  return kind;
}

export function ProjectList() {
  const names = useFiles((state) => state.names).filter((name) => !name.endsWith(".layout.json"));
  const files = useFiles((state) => state.files);
  const path = useStudio((studio) => studio.path);
  const [typed, setSearch] = useState("");
  const search = useDeferredValue(typed);
  const byKind = Map.groupBy(names, (name) => knownKindOf(name, files[name]));

  const ofFiles = FILE_GROUPS.map(([kind, title, icon]) => ({
    title,
    icon,
    items: (byKind.get(kind) ?? []).map(
      (file): Item => ({
        target: { kind: "file", name: stemOf(file), file },
        note: folderOf(file).slice(0, -1),
      }),
    ),
  }));
  const shared = SHARED_GROUPS.map(([kind, title, icon]) => ({
    title,
    icon,
    items: (byKind.get("shared") ?? []).flatMap((file) =>
      keysAt(lastValidTreeOf(file)?.root, kind).map(
        (name): Item => ({
          target: { kind, name, file },
          note: stemOf(file),
          screen: kind === "schemas" ? { kind: "schema", name } : { kind: "definitions" },
        }),
      ),
    ),
  }));
  const groups = ofFiles.toSpliced(2, 0, ...shared).map((group) => ({
    ...group,
    items: group.items.filter(({ target, note }) => matches(`${target.name} ${note}`, search)),
  }));
  const lines = search.length > 1 ? findLines(names, files, search) : [];

  return (
    <>
      <div className="tools">
        <SearchBox label="Search" value={typed} onChange={setSearch} />
        <IconButton icon={FilePlus} label="New file" onClick={() => show({ dialog: { kind: "new" } })} />
        <IconButton
          icon={FolderInput}
          label="Import from Talend"
          onClick={() => attempt(() => open(IMPORT))}
        />
      </div>
      <div className="list">
        {groups
          .filter(({ items }) => items.length)
          .map(({ title, icon: Icon, items }) => (
            <section key={title} aria-label={title}>
              <h2>{title}</h2>
              {items.map(({ target, note, screen }) => (
                <div key={`${target.file} ${target.name}`} className="row line">
                  <button
                    type="button"
                    className="item"
                    title={target.file}
                    aria-current={!screen && target.file === path}
                    onClick={() => attempt(() => open(target.file, { screen: screen ?? { kind: "canvas" } }))}
                  >
                    <Icon aria-hidden />
                    <span>{target.name}</span>
                    <small>{note}</small>
                  </button>
                  {!target.file.endsWith(".hub") && <NameActions target={target} />}
                </div>
              ))}
            </section>
          ))}
        {lines.length > 0 && (
          <section aria-label="In the text">
            <h2>In the text</h2>
            {lines.map(({ file, offset, line }) => (
              <button
                key={`${file} ${offset}`}
                type="button"
                className="item"
                onClick={() => attempt(() => open(file, { aside: "text", reveal: { offset } }))}
              >
                <span>
                  <code>{line}</code>
                  <small>{file}</small>
                </span>
              </button>
            ))}
          </section>
        )}
        {search && !lines.length && groups.every(({ items }) => !items.length) && (
          <Empty icon={SearchX} title="Nothing matches" />
        )}
      </div>
    </>
  );
}

function findLines(names: string[], files: Record<string, File>, search: string) {
  const pattern = new RegExp(
    `^.*${search.replace(/[^\p{L}\p{N}]/gu, (sign) => `\\u{${sign.codePointAt(0)?.toString(16)}}`)}.*$`,
    "gimu",
  );
  const found: { file: string; offset: number; line: string }[] = [];
  for (const file of names) {
    for (const { 0: line, index } of files[file]?.text?.matchAll(pattern) ?? []) {
      if (found.push({ file, offset: index, line: line.trim().slice(0, 120) }) === MOST_LINES) return found;
    }
  }
  return found;
}
