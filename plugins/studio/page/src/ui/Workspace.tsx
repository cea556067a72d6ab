// The window while a TOML file is open.

import { ChevronRight, FileCode } from "lucide-react";
import type { Catalogue } from "../api";
import { Canvas } from "../canvas/Canvas";
import { Dock } from "../dock/Dock";
import { ColumnsScreen, SchemaScreen } from "../editors/Columns";
import { Definitions } from "../editors/Definitions";
import { MapEditor } from "../editors/map/MapEditor";
import { RecordsEditor } from "../editors/RecordsEditor";
import { Inspector } from "../form/Inspector";
import { useOpenJob } from "../state/analysis";
import { treeOf, useFiles } from "../state/files";
import { kindOf } from "../state/project";
import { JobContext, type Screen, show, useJob, useStudio } from "../state/studio";
import { get } from "../toml/data";
import { Button, classes, Tabs } from "./controls";
import { FileText } from "./FileText";
import { Sidebar } from "./Sidebar";

export function Workspace({ path, catalogue }: { path: string; catalogue: Catalogue }) {
  const job = useOpenJob(path, catalogue);
  return (
    <JobContext value={job}>
      <Sidebar catalogue={catalogue} />
      <Panes key={path} />
    </JobContext>
  );
}

function Panes() {
  const job = useJob();
  const { path, tree } = job;
  const isValid = useFiles(() => treeOf(path) !== undefined);
  const hasCanvas = ["job", "composite"].includes(kindOf(path, tree.text));
  const wanted = useStudio((studio) => studio.screen);
  const subject = subjectOf(wanted);
  // What an editor shows may have been removed, by undo or on disk.
  const exists = subject === undefined || get(tree.root, subject[0], subject[1]) !== undefined;
  const screen: Screen =
    exists && (hasCanvas || subject) ? wanted : { kind: hasCanvas ? "canvas" : "definitions" };
  const showsText = useStudio(({ aside }) => aside === "text") || !isValid;
  const tabs: [Screen["kind"], string][] = [
    ["canvas", "Canvas"],
    ["definitions", "Context and schemas"],
  ];

  return (
    <>
      <main className={classes(screen.kind === "map" && "roomy")}>
        <div className="bar">
          <Tabs
            label="View"
            tabs={tabs.slice(hasCanvas ? 0 : 1)}
            value={screen.kind}
            onChange={(kind) => show({ screen: { kind } as Screen })}
          />
          {exists && subject && (
            <h2 className="crumb">
              <ChevronRight aria-hidden /> {subject[1]}
            </h2>
          )}
          <span className="spacer" />
          <Button
            className="quiet"
            icon={FileCode}
            aria-pressed={showsText}
            title="Show the text (Ctrl+E)"
            onClick={() => show({ aside: showsText ? "settings" : "text" })}
          >
            Text
          </Button>
        </div>
        <div className="stage">
          {!isValid && <p className="stage-note">The text is not valid TOML just now. Mend it, or undo.</p>}
          <div className="screen" inert={!isValid}>
            <CurrentScreen screen={screen} />
          </div>
        </div>
        {hasCanvas && <Dock />}
      </main>
      {showsText ? (
        <aside className="text" aria-label="Text">
          <FileText path={path} analysis={job.analysis} />
        </aside>
      ) : (
        screen.kind === "canvas" && <Inspector />
      )}
    </>
  );
}

function subjectOf(screen: Screen): [section: string, name: string] | undefined {
  if (screen.kind === "schema") return ["schemas", screen.name];
  if (screen.kind === "columns") return [screen.setting[0] ?? "", screen.setting[1] ?? ""];
  return "step" in screen ? ["components", screen.step] : undefined;
}

function CurrentScreen({ screen }: { screen: Screen }) {
  const step = useJob().steps.get("step" in screen ? screen.step : "");
  switch (screen.kind) {
    case "canvas":
      return <Canvas />;
    case "definitions":
      return <Definitions />;
    case "map":
      return step && <MapEditor key={step.name} step={step} />;
    case "records":
      return step && <RecordsEditor key={step.name} step={step} />;
    case "columns":
      return <ColumnsScreen setting={screen.setting} />;
    case "schema":
      return <SchemaScreen name={screen.name} />;
  }
}
