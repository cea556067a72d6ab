// What is drawn on the canvas: a box for each component, a wire for each link, and a frame for each subjob.

import {
  BaseEdge,
  type Edge,
  EdgeLabelRenderer,
  type EdgeProps,
  getBezierPath,
  getSmoothStepPath,
  Handle,
  type Node,
  type NodeProps,
  Position,
} from "@xyflow/react";
import { memo } from "react";
import { carriesRows, type Link, type Step, TRIGGERS, type Trigger } from "../model/job";
import { BOX_WIDTH, heightOf, listedPorts, type Point } from "../model/layout";
import { counted, fileNameOf } from "../model/names";
import { useIsRunning, useRowCount } from "../state/run";
import { get, textAt } from "../toml/data";
import { classes } from "../ui/controls";
import { StepIcon } from "./StepIcon";

/** The handles that are no port. No port's name has a dot. */
export const HANDLES = { input: ".input", starts: ".starts", fires: ".fires" };

export type BoxNode = Node<ReturnType<typeof boxData>, "box">;
export type WireEdge = Edge<{ link: Link; job: string }, "wire">;

const boxData = (step: Step) => ({
  title: textAt(step.settings, "label") || step.name,
  type: step.type,
  tone: step.role,
  listed: listedPorts(step),
  ports: Object.keys(step.ports),
  takesRows: step.descriptor?.inputs !== "None" || step.settings.has("input"),
  isDisabled: get(step.settings, "enabled") === false,
  mistakes: step.mistakes.map(({ text }) => text),
});

export function boxOf(step: Step, [x, y]: Point, selected: boolean): BoxNode {
  const mistakes = step.mistakes.length ? `, with ${counted(step.mistakes.length, "mistake")}` : "";
  const ariaLabel = `${step.name}, a ${step.type}${mistakes}`;
  return {
    id: step.name,
    type: "box",
    position: { x, y },
    width: BOX_WIDTH,
    height: heightOf(step),
    data: boxData(step),
    selected,
    ariaLabel,
  };
}

export function wireOf(job: string, link: Link, selected: boolean): WireEdge {
  const { id, kind, from, port, to } = link;
  const isRows = carriesRows(link);
  const tone = isRows
    ? port === "reject"
      ? "reject"
      : kind
    : kind.endsWith("error")
      ? "error"
      : kind === "iterate"
        ? "loop"
        : kind === "run_if"
          ? "if"
          : "ok";
  return {
    id,
    type: "wire",
    source: from,
    target: to,
    sourceHandle: isRows ? port : HANDLES.fires,
    targetHandle: isRows ? HANDLES.input : HANDLES.starts,
    className: `wire as-${tone}`,
    ariaLabel: `${isRows ? `${kind} of ${from}.${port}` : `${kind} of ${from}`}, to ${to}`,
    data: { link, job },
    selected,
  };
}

export const Box = memo(({ data }: NodeProps<BoxNode>) => {
  const { title, type, tone, listed, ports, takesRows, isDisabled, mistakes } = data;
  // A long name is cut before its number, which may be all that tells two boxes apart.
  const [stem, number] = title.split(/(_\d+)$/);
  return (
    <div
      className={classes("box", isDisabled && "disabled", mistakes.length > 0 && "faulty")}
      title={mistakes.join("\n") || undefined}
    >
      <header>
        <StepIcon type={type} tone={tone} />
        <span>
          <b title={mistakes.length ? undefined : title}>
            <span>{stem}</span>
            {number}
          </b>
          <small>{fileNameOf(type) || "no type"}</small>
        </span>
        {takesRows && <Handle type="target" id={HANDLES.input} position={Position.Left} />}
        {!listed.length && ports.includes("main") && (
          <Handle type="source" id="main" position={Position.Right} title="Rows" />
        )}
      </header>
      {listed.map((port) => (
        <div key={port} className="port">
          <span>{port}</span>
          <Handle type="source" id={port} position={Position.Right} />
        </div>
      ))}
      {ports.includes("reject") && (
        <Handle
          type="source"
          id="reject"
          className="reject"
          position={Position.Right}
          title="Rejected rows"
        />
      )}
      <Handle type="target" id={HANDLES.starts} className="trigger" position={Position.Top} />
      <Handle
        type="source"
        id={HANDLES.fires}
        className="trigger"
        position={Position.Bottom}
        title="Start another subjob"
      />
      {mistakes.length > 0 && <span className="badge">{mistakes.length}</span>}
    </div>
  );
});

/** A trigger that goes further down than this would pass behind other boxes. */
const LONGEST_DROP = 150;

/** Gives the path, and the place of its label. A long one goes down the left side of the subjobs. */
function triggerPath(ends: Parameters<typeof getSmoothStepPath>[0]): [string, number, number, ...unknown[]] {
  const { sourceX, sourceY, targetX, targetY } = ends;
  const side = Math.min(sourceX, targetX) - BOX_WIDTH / 2 - FRAME_PADDING - 14;
  const [top, bottom] = [sourceY + 10, targetY - 52];
  if (targetY - sourceY < LONGEST_DROP || sourceX > targetX + BOX_WIDTH) {
    return getSmoothStepPath({ ...ends, borderRadius: 12, offset: 28 });
  }
  const out = `M${sourceX} ${sourceY}V${top - 8}q0 8 -8 8H${side + 8}q-8 0 -8 8`;
  return [`${out}V${bottom - 8}q0 8 8 8H${targetX - 8}q8 0 8 8V${targetY}`, (side + targetX) / 2, bottom];
}

export const Wire = memo(({ data, ...ends }: EdgeProps<WireEdge>) => {
  const { job = "", link } = data ?? {};
  const count = useRowCount(job, link?.from ?? "", link?.port ?? "");
  const isRunning = useIsRunning(job);
  if (!link) return null;
  const isRows = carriesRows(link);
  const [path, x, y] = isRows ? getBezierPath(ends) : triggerPath(ends);
  const role = isRows
    ? link.kind === "lookup"
      ? "lookup"
      : link.port === "reject"
        ? "reject"
        : ""
    : TRIGGERS[link.kind as Trigger];
  const rows = isRows && count !== undefined ? count.toLocaleString("en") : "";
  const { targetX, targetY } = ends;
  const arrow = isRows ? `M${targetX + 3} ${targetY}l-8 -4.5v9z` : `M${targetX} ${targetY + 4}l-4.5 -8h9z`;
  return (
    <>
      <BaseEdge path={path} className={classes(isRunning && rows && "moving")} />
      <path d={arrow} className="arrow" />
      {(role || rows) && (
        <EdgeLabelRenderer>
          <span
            className="wire-label"
            data-link={`${link.from} ${link.to}`}
            style={{ transform: `translate(-50%, -50%) translate(${x}px, ${y}px)` }}
          >
            {role} {rows && <b>{rows}</b>}
          </span>
        </EdgeLabelRenderer>
      )}
    </>
  );
});

const FRAME_PADDING = 20;
const FRAME_TITLE = 18;

export function frameAround(boxes: BoxNode[]) {
  const left = Math.min(...boxes.map(({ position }) => position.x)) - FRAME_PADDING;
  const top = Math.min(...boxes.map(({ position }) => position.y)) - FRAME_PADDING - FRAME_TITLE;
  const right = Math.max(...boxes.map(({ position }) => position.x)) + BOX_WIDTH + FRAME_PADDING;
  const bottom = Math.max(...boxes.map(({ position, height = 0 }) => position.y + height)) + FRAME_PADDING;
  return { left, top, width: right - left, height: bottom - top };
}

export const Frame = memo(({ title, ...place }: { title: string } & ReturnType<typeof frameAround>) => (
  <div className="frame" style={place}>
    {title}
  </div>
));
