import {
  Check,
  Keyboard,
  LoaderCircle,
  Play,
  Redo2,
  Square,
  SunMoon,
  TriangleAlert,
  Undo2,
} from "lucide-react";
import { useEffect } from "react";
import { useShallow } from "zustand/react/shallow";
import { call } from "../api";
import { fileNameOf, folderOf } from "../model/names";
import { hasUnsaved, lastValidTreeOf, useFiles, withIncludes } from "../state/files";
import { useHubHistories } from "../state/hub";
import { kindOf } from "../state/project";
import { followRun, startRun, useIsRunning } from "../state/run";
import { attempt, IMPORT, show, undoOrRedo, useStudio } from "../state/studio";
import { keysAt } from "../toml/data";
import { Button, IconButton, Select } from "./controls";

export function TopBar() {
  const path = useStudio((studio) => studio.path);
  const project = useFiles((files) => files.project);
  const ofFile = useFiles(({ histories }) => histories[path]);
  const history = useHubHistories((histories) => histories[path]) ?? ofFile;
  const isJob = useFiles(
    ({ files }) => typeof files[path]?.text === "string" && kindOf(path, files[path].text) === "job",
  );
  const title = path === IMPORT ? "Import" : fileNameOf(path);
  useEffect(() => {
    document.title = [title, "Rowmill Studio"].filter(Boolean).join(" · ");
  }, [title]);
  return (
    <header className="top-bar">
      <img src="icon.svg" alt="Rowmill Studio" />
      <h1>
        <span>
          {path ? `${project} / ${path === IMPORT ? "" : folderOf(path).replaceAll("/", " / ")}` : project}
        </span>
        {title}
      </h1>
      {/\.(toml|java)$/.test(path) && <SaveStatus />}
      <span className="spacer" />
      <IconButton
        icon={Undo2}
        label="Undo"
        disabled={!history?.done.length}
        onClick={() => undoOrRedo("undo")}
      />
      <IconButton
        icon={Redo2}
        label="Redo"
        disabled={!history?.undone.length}
        onClick={() => undoOrRedo("redo")}
      />
      <span className="divider" />
      <IconButton icon={SunMoon} label="Switch between light and dark" onClick={switchTheme} />
      <IconButton
        icon={Keyboard}
        label="Keyboard shortcuts"
        onClick={() => show({ dialog: { kind: "keys" } })}
      />
      {isJob && <RunControls path={path} />}
    </header>
  );
}

function switchTheme(): void {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", dataset.theme);
}

function SaveStatus() {
  const status = useFiles((state) => {
    const hasFailed = Object.values(state.files).some((file) => file.error && file.text !== file.saved);
    return hasFailed ? "Not saved" : hasUnsaved(state) ? "Saving" : "Saved";
  });
  const Icon = { "Not saved": TriangleAlert, Saving: LoaderCircle, Saved: Check }[status];
  return (
    <span className="save-status" data-status={status}>
      <Icon aria-hidden /> {status}
    </span>
  );
}

function RunControls({ path }: { path: string }) {
  const context = useStudio((studio) => studio.context);
  const contexts = useFiles(
    useShallow(() => withIncludes(path).flatMap((file) => keysAt(lastValidTreeOf(file)?.root, "contexts"))),
  );
  const isRunning = useIsRunning(path);
  useEffect(() => void followRun(path).catch(() => {}), [path]);
  return (
    <>
      <span className="divider" />
      {contexts.length > 0 && (
        <Select
          label="Context"
          value={context ?? ""}
          options={[["", "Default context"], ...contexts]}
          onChange={(name) => show({ context: name || null })}
        />
      )}
      {isRunning ? (
        <Button className="run danger" icon={Square} onClick={() => attempt(() => call("stop", { path }))}>
          Stop
        </Button>
      ) : (
        <Button
          className="run primary"
          icon={Play}
          title="Run (F6)"
          onClick={() => attempt(() => startRun(path))}
        >
          Run
        </Button>
      )}
    </>
  );
}
