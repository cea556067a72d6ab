// What the canvas, the palette and the outline do to the open job.

import { addStep, isMap, pasteSteps, removeSteps, unlink } from "../model/changes";
import type { Job, Step } from "../model/job";
import { aroundPinned, type Point, type Positions, readPositions, writePositions } from "../model/layout";
import { layoutOf } from "../model/names";
import { change, fileAt } from "../state/files";
import { apply, type Screen, select, show, useStudio } from "../state/studio";
import { offsetOf } from "../toml/tree";

export const DRAGGED_TYPE = "application/x-rowmill-component";

const pinnedOf = (job: Job): Positions => readPositions(fileAt(layoutOf(job.path)).text);

/** A component that is dropped keeps its place only if the job's boxes have been placed by hand. */
export function addToCanvas(job: Job, type: string, dropped?: Point): void {
  const { selected } = useStudio.getState();
  const { name, edit } = addStep(job, type, !dropped && selected.length === 1 ? selected[0] : undefined);
  const pinned = pinnedOf(job);
  const also =
    dropped && pinned.size
      ? { [layoutOf(job.path)]: writePositions(aroundPinned(job, pinned).set(name, dropped)) }
      : {};
  apply(edit, { also });
  show({ screen: { kind: "canvas" } });
  select(name);
}

export function paste(job: Job, text: string): void {
  const { names, edit } = pasteSteps(job, text);
  apply(edit);
  select(...names);
}

export function removeSelected(job: Job): void {
  const { selected, selectedLink } = useStudio.getState();
  const pinned = pinnedOf(job);
  const kept = new Map([...pinned].filter(([name]) => !selected.includes(name)));
  const also =
    kept.size < pinned.size ? { [layoutOf(job.path)]: kept.size ? writePositions(kept) : null } : {};
  apply(
    selected.length ? removeSteps(job, selected) : unlink(job.links.filter(({ id }) => id === selectedLink)),
    { also },
  );
  select();
}

/** Null goes back to the automatic layout. */
export function pin(job: Job, positions: Positions | null, key?: string): void {
  change(job.path, { [layoutOf(job.path)]: positions && writePositions(positions) }, key);
}

export function goToStep(job: Job, name: string): void {
  show({ screen: { kind: "canvas" }, reveal: { offset: offsetOf(job.tree, ["components", name]) } });
  select(name);
}

/** The editor that a component has besides its form. */
export function editorOf(step: Step): Screen | undefined {
  const settings = step.descriptor?.settings.properties ?? {};
  if (isMap(step.type)) return { kind: "map", step: step.name };
  if (settings.records && settings.indicator) return { kind: "records", step: step.name };
  return settings.schema ? { kind: "columns", setting: [...step.path, "schema"] } : undefined;
}
