// Where the boxes are. The tools pack lays a job out until someone moves a box. From then on the positions are in a
// file beside the job, so that they never clutter its diff.

import { carriesRows, type Job, type Step, subjobsOf } from "./job";

export type Point = [x: number, y: number];
export type Positions = Map<string, Point>;

export const BOX_WIDTH = 188;
const HEAD_HEIGHT = 54;
const PORT_HEIGHT = 22;
const GAP = 64;

/** The ports that get a line of their own. `main` and `reject` have their usual places on a box. */
export function listedPorts(step: Step): string[] {
  const ports = Object.keys(step.ports).filter((port) => port !== "reject");
  return ports.some((port) => port !== "main") ? ports : [];
}

export function heightOf(step: Step): number {
  const count = listedPorts(step).length;
  return HEAD_HEIGHT + (count ? count * PORT_HEIGHT + 8 : 0);
}

/** All that the automatic layout depends on. */
export function sketchOf(job: Job): { outline: object; sizes: Point[] } {
  const steps = [...job.steps.values()];
  const inputs = Map.groupBy(job.links.filter(carriesRows), (link) => link.to);
  const starts = (names: string[]) =>
    names.map((name) => job.steps.get(name)?.descriptor?.starts).find((when) => when && when !== "InOrder");
  return {
    outline: {
      components: steps.map(({ name }) => ({
        name,
        inputs: (inputs.get(name) ?? []).map(({ from }) => ({ component: from })),
      })),
      subjobs: subjobsOf(job).map((components) => ({ components, starts: starts(components) ?? "InOrder" })),
      triggers: job.links
        .filter((link) => !carriesRows(link))
        .map(({ kind, from, to }) => ({ key: kind, after: from, holder: to })),
    },
    sizes: steps.map((step) => [BOX_WIDTH, heightOf(step)]),
  };
}

/** A file that can't be understood pins nothing. */
export function readPositions(text: string | null | undefined): Positions {
  try {
    const isPoint = (entry: [string, unknown]): entry is [string, Point] =>
      Array.isArray(entry[1]) && entry[1].length === 2 && entry[1].every(Number.isFinite);
    return new Map(Object.entries(JSON.parse(text ?? "{}")).filter(isPoint));
  } catch {
    return new Map();
  }
}

/** A line for each box, so that moving one changes one line. */
export function writePositions(positions: Positions): string {
  const lines = [...positions].map(
    ([name, point]) => `  ${JSON.stringify(name)}: [${point.map(Math.round).join(", ")}]`,
  );
  return `{\n${lines.join(",\n")}\n}\n`;
}

/** The pinned positions, and for each other box a free place beside one that it is linked to. */
export function aroundPinned(job: Job, pinned: Positions): Positions {
  const placed: Positions = new Map([...pinned].filter(([name]) => job.steps.has(name)));
  const bottomOf = (name: string, [, top]: Point) => {
    const step = job.steps.get(name);
    return top + (step ? heightOf(step) : 0);
  };
  for (const step of job.steps.values()) {
    if (placed.has(step.name)) continue;
    const before = placed.get(
      job.links.find((link) => link.to === step.name && placed.has(link.from))?.from ?? "",
    );
    const after = placed.get(
      job.links.find((link) => link.from === step.name && placed.has(link.to))?.to ?? "",
    );
    const taken = [...placed];
    const below: Point = [
      Math.min(...taken.map(([, [x]]) => x)),
      Math.max(...taken.map(([name, point]) => bottomOf(name, point))) + GAP * 1.5,
    ];
    const stride = BOX_WIDTH + GAP * 1.5;
    const point: Point = before
      ? [before[0] + stride, before[1]]
      : after
        ? [after[0] - stride, after[1]]
        : below;
    const overlaps = ([name, other]: [string, Point]) =>
      Math.abs(other[0] - point[0]) < BOX_WIDTH + 16 &&
      point[1] < bottomOf(name, other) + 16 &&
      other[1] < point[1] + heightOf(step) + 16;
    while (taken.some(overlaps)) point[1] += GAP / 2;
    placed.set(step.name, point);
  }
  return placed;
}
