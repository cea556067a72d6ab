import { useContext } from "react";
import type { Catalogue } from "../api";
import { Outline } from "../canvas/Outline";
import { Palette } from "../canvas/Palette";
import { ProjectList } from "../project/ProjectList";
import { kindOf } from "../state/project";
import { JobContext, show, useStudio } from "../state/studio";
import { moveFocus, Tabs } from "./controls";

export function Sidebar({ catalogue }: { catalogue: Catalogue }) {
  const job = useContext(JobContext);
  const hasCanvas = job && ["job", "composite"].includes(kindOf(job.path, job.tree.text));
  const side = useStudio((studio) => (hasCanvas ? studio.side : "project"));
  const tabs: [typeof side, string][] = [
    ["project", "Project"],
    ["palette", "Palette"],
    ["outline", "Outline"],
  ];
  return (
    <nav
      className="sidebar"
      aria-label="Sidebar"
      onKeyDown={moveFocus("input[type=search], .item", "ArrowUp", "ArrowDown")}
    >
      <div className="bar">
        <Tabs
          label="Sidebar"
          tabs={hasCanvas ? tabs : tabs.slice(0, 1)}
          value={side}
          onChange={(side) => show({ side })}
        />
      </div>
      {side === "project" ? (
        <ProjectList />
      ) : side === "palette" ? (
        <Palette catalogue={catalogue} />
      ) : (
        <Outline />
      )}
    </nav>
  );
}
