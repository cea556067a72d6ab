import {
  Background,
  type FinalConnectionState,
  type OnEdgesChange,
  type OnNodesChange,
  Panel,
  ReactFlow,
  ReactFlowProvider,
  useReactFlow,
  useUpdateNodeInternals,
  ViewportPortal,
} from "@xyflow/react";
import { Maximize, Minus, Plus, WandSparkles, Workflow } from "lucide-react";
import { type DragEvent, useEffect, useLayoutEffect, useMemo, useRef, useState } from "react";
import { call } from "../api";
import { copySteps, linkRows, linkTrigger } from "../model/changes";
import { type Job, subjobsOf } from "../model/job";
import { aroundPinned, BOX_WIDTH, type Positions, readPositions, sketchOf } from "../model/layout";
import { layoutOf } from "../model/names";
import { useAnswer, useLatest } from "../state/answers";
import { useFiles } from "../state/files";
import { apply, attempt, select, show, useJob, useStudio } from "../state/studio";
import { Button, Empty, Failed, IconButton, Waiting } from "../ui/controls";
import { isTyping } from "../ui/keys";
import { addToCanvas, DRAGGED_TYPE, editorOf, goToStep, paste, pin, removeSelected } from "./actions";
import { Box, type BoxNode, boxOf, Frame, frameAround, HANDLES, Wire, type WireEdge, wireOf } from "./parts";

const NODE_TYPES = { box: Box };
const EDGE_TYPES = { wire: Wire };
const FIT = { padding: 0.14, maxZoom: 1 };
/** A large job opens at its start, at a size that can be read. */
const SMALLEST_FIRST_ZOOM = 0.7;

export function Canvas() {
  const job = useJob();
  const { positions, isPinned, error } = usePositions(job);
  useEditingKeys(job);
  if (!job.steps.size) return <EmptyCanvas job={job} />;
  if (!positions?.size)
    return error ? (
      <Failed title="The job can't be laid out" text={error} />
    ) : (
      <Waiting text="Laying out the job" />
    );
  return (
    <ReactFlowProvider>
      <Flow job={job} positions={positions} isPinned={isPinned} />
    </ReactFlowProvider>
  );
}

function usePositions(job: Job) {
  const layout = useFiles(({ files }) => files[layoutOf(job.path)]?.text);
  const pinned = useMemo(
    () => new Map([...readPositions(layout)].filter(([name]) => job.steps.has(name))),
    [layout, job],
  );
  const sketch = useMemo(() => (pinned.size || !job.analysis ? undefined : sketchOf(job)), [job, pinned]);
  const { value: automatic, error } = useAnswer(JSON.stringify(sketch), async (): Promise<Positions> => {
    const corners = sketch ? await call("arrange", sketch) : [];
    return new Map([...job.steps.keys()].map((name, position) => [name, corners[position] ?? [0, 0]]));
  });
  const known = pinned.size ? pinned : automatic;
  const positions = useMemo(() => known && aroundPinned(job, known), [job, known]);
  return { positions, isPinned: pinned.size > 0, error };
}

const allowDrop = (event: DragEvent) =>
  event.dataTransfer.types.includes(DRAGGED_TYPE) && event.preventDefault();

function EmptyCanvas({ job }: { job: Job }) {
  return (
    <section
      className="canvas"
      aria-label="Canvas"
      onDragOver={allowDrop}
      onDrop={({ dataTransfer }) => addToCanvas(job, dataTransfer.getData(DRAGGED_TYPE))}
    >
      <Empty icon={Workflow} title="This job has no components yet">
        <p>Drag one from the palette, or start with a reader.</p>
        <div className="row">
          <Button onClick={() => addToCanvas(job, "tFileInputDelimited")}>Read a file</Button>
          <Button onClick={() => addToCanvas(job, "tDBInput")}>Query a database</Button>
        </div>
      </Empty>
    </section>
  );
}

/** Copying, pasting and removing work wherever the focus is, unless text is being typed or selected. */
function useEditingKeys(job: Job): void {
  const latest = useLatest(job);
  useEffect(() => {
    const stop = new AbortController();
    const options = { signal: stop.signal };
    const copy = (event: ClipboardEvent) => {
      const { selected } = useStudio.getState();
      if (isTyping(event.target) || !selected.length || getSelection()?.toString()) return;
      event.clipboardData?.setData("text/plain", copySteps(latest.current, selected));
      event.preventDefault();
      if (event.type === "cut") removeSelected(latest.current);
    };
    addEventListener("copy", copy, options);
    addEventListener("cut", copy, options);
    addEventListener(
      "paste",
      ({ target, clipboardData }) => {
        const text = clipboardData?.getData("text/plain").replaceAll("\r\n", "\n") ?? "";
        if (!isTyping(target) && text.includes("components")) attempt(() => paste(latest.current, text));
      },
      options,
    );
    addEventListener(
      "keydown",
      (event) => {
        const isOnCanvas =
          event.target instanceof Element && event.target.matches("body, .canvas *, .sidebar .item");
        if (isOnCanvas && (event.key === "Delete" || event.key === "Backspace"))
          removeSelected(latest.current);
        if (isOnCanvas && event.key === "a" && (event.ctrlKey || event.metaKey)) {
          event.preventDefault();
          select(...latest.current.steps.keys());
        }
      },
      options,
    );
    return () => stop.abort();
  }, [latest]);
}

/** Keeps each item that is as it was, so that React Flow draws only those that have changed. */
function keepSame<Item extends { id: string }>(old: Item[], items: Item[]): Item[] {
  const known = new Map(old.map((item) => [item.id, item]));
  const kept = items.map((item) => {
    const before = known.get(item.id);
    const merged = { ...before, ...item };
    return before && JSON.stringify(before) === JSON.stringify(merged) ? before : merged;
  });
  return kept.length === old.length && kept.every((item, position) => item === old[position]) ? old : kept;
}

function Flow({ job, positions, isPinned }: { job: Job; positions: Positions; isPinned: boolean }) {
  const flow = useReactFlow<BoxNode, WireEdge>();
  const frame = useRef<HTMLElement>(null);
  const selected = useStudio((studio) => studio.selected);
  const selectedLink = useStudio((studio) => studio.selectedLink);
  const wanted = useMemo(
    () =>
      [...job.steps.values()].map((step) =>
        boxOf(step, positions.get(step.name) ?? [0, 0], selected.includes(step.name)),
      ),
    [job, positions, selected],
  );
  const [boxes, setBoxes] = useState(wanted);
  // A drag changes the boxes faster than they are drawn.
  const current = useRef(boxes);
  const update = (changed: BoxNode[]) => {
    current.current = changed;
    setBoxes(changed);
  };
  const remeasure = useUpdateNodeInternals();
  // biome-ignore lint/correctness/useExhaustiveDependencies: only `wanted` replaces what the user has dragged
  useLayoutEffect(() => {
    const old = new Map(current.current.map((box) => [box.id, box]));
    const moving = wanted.map((box) =>
      old.get(box.id)?.dragging ? { ...box, position: old.get(box.id)?.position ?? box.position } : box,
    );
    update(keepSame(current.current, moving));
    const rewired = wanted.filter(
      ({ id, data }) => old.has(id) && old.get(id)?.data.ports.join() !== data.ports.join(),
    );
    if (rewired.length) remeasure(rewired.map(({ id }) => id));
  }, [wanted]);

  const lastWires = useRef<WireEdge[]>([]);
  const wires = useMemo(() => {
    lastWires.current = keepSame(
      lastWires.current,
      job.links.map((link) => wireOf(job.path, link, link.id === selectedLink)),
    );
    return lastWires.current;
  }, [job, selectedLink]);
  const subjobs = useMemo(
    () => subjobsOf(job).map((names, position) => ({ names, title: `Subjob ${position + 1}` })),
    [job],
  );
  const byName = new Map(boxes.map((box) => [box.id, box]));

  const onBoxes: OnNodesChange<BoxNode> = (changes) => {
    update(changes.applyTo(current.current));
    const names = current.current.filter((box) => box.selected).map(({ id }) => id);
    const before = useStudio.getState().selected;
    if (names.length !== before.length || names.some((name) => !before.includes(name)))
      show({ selected: names });
  };
  const onWires: OnEdgesChange<WireEdge> = (changes) => {
    const chosen = changes.applyTo(wires).filter((wire) => wire.selected);
    show({ selectedLink: (chosen.find(({ id }) => id !== selectedLink) ?? chosen[0])?.id });
  };
  const pinBoxes = (key?: string) => {
    const now: Positions = new Map(current.current.map(({ id, position }) => [id, [position.x, position.y]]));
    if ([...now].some(([name, point]) => String(point) !== String(positions.get(name)))) pin(job, now, key);
  };

  /** A link may be dropped anywhere on a box. */
  const onLinked = (
    event: MouseEvent | TouchEvent,
    { fromNode, fromHandle, toNode }: FinalConnectionState,
  ) => {
    const { clientX, clientY } =
      "changedTouches" in event ? (event.changedTouches[0] ?? { clientX: 0, clientY: 0 }) : event;
    const under = document.elementFromPoint(clientX, clientY)?.closest<HTMLElement>(".react-flow__node")
      ?.dataset.id;
    const [start, end, handle] = [fromNode?.id, under ?? toNode?.id, fromHandle?.id];
    if (!start || !end || !handle || start === end) return;
    const [from, to] = fromHandle?.type === "source" ? [start, end] : [end, start];
    const port =
      handle === HANDLES.input ? (Object.keys(job.steps.get(from)?.ports ?? {})[0] ?? "main") : handle;
    attempt(() =>
      apply(
        handle === HANDLES.fires || handle === HANDLES.starts
          ? linkTrigger(job, from, to)
          : linkRows(job, from, port, to),
      ),
    );
  };

  const showAll = (smallest = 0) => {
    const [around, room] = [frameAround(current.current), frame.current?.getBoundingClientRect()];
    if (!room) return;
    const zoom = Math.max(
      smallest,
      Math.min(1, (room.width - 48) / around.width, (room.height - 48) / around.height),
    );
    const [x, y] = [room.width - around.width * zoom, room.height - around.height * zoom].map((spare) =>
      Math.max(24, spare / 2),
    );
    void flow.setViewport({ x: (x ?? 0) - around.left * zoom, y: (y ?? 0) - around.top * zoom, zoom });
  };

  // A box that is chosen elsewhere, or is new, is brought into sight.
  const [only] = selected.length === 1 ? selected : [];
  const [left, top] = positions.get(only ?? "") ?? [];
  // biome-ignore lint/correctness/useExhaustiveDependencies: only a new place moves the view
  useEffect(() => {
    const room = frame.current?.getBoundingClientRect();
    if (left === undefined || top === undefined || !room) return;
    const [start, end] = [
      flow.flowToScreenPosition({ x: left, y: top }),
      flow.flowToScreenPosition({ x: left + BOX_WIDTH, y: top + 54 }),
    ];
    const isAcross = start.x > room.left && end.x < room.right;
    if (isAcross && start.y > room.top && end.y < room.bottom) return;
    const { width, height } = frameAround(current.current);
    const middle = flow.screenToFlowPosition({ x: room.left + room.width / 2, y: room.top });
    if (Math.min(room.width / width, room.height / height) > SMALLEST_FIRST_ZOOM) showAll();
    else
      void flow.setCenter(isAcross ? middle.x : left + BOX_WIDTH / 2, top, {
        zoom: flow.getZoom(),
        duration: 200,
      });
  }, [left, top]);

  return (
    <section
      ref={frame}
      className="canvas"
      aria-label="Canvas"
      onKeyUp={({ key }) => key.startsWith("Arrow") && pinBoxes("arrows")}
      onDragOver={allowDrop}
      onDrop={({ clientX, clientY, dataTransfer }) => {
        const { x, y } = flow.screenToFlowPosition({ x: clientX, y: clientY });
        addToCanvas(job, dataTransfer.getData(DRAGGED_TYPE), [x - BOX_WIDTH / 2, y - 24]);
      }}
    >
      <ReactFlow
        nodes={boxes}
        edges={wires}
        nodeTypes={NODE_TYPES}
        edgeTypes={EDGE_TYPES}
        onInit={() => showAll(SMALLEST_FIRST_ZOOM)}
        onNodesChange={onBoxes}
        onEdgesChange={onWires}
        onNodeDragStop={() => pinBoxes()}
        onSelectionDragStop={() => pinBoxes()}
        onConnectEnd={onLinked}
        onNodeClick={(event, { id }) =>
          !(event.shiftKey || event.ctrlKey || event.metaKey) && goToStep(job, id)
        }
        onNodeDoubleClick={(_, { id }) => {
          const step = job.steps.get(id);
          show({ screen: (step && editorOf(step)) ?? { kind: "canvas" } });
        }}
        deleteKeyCode={null}
        connectOnClick={false}
        zoomOnDoubleClick={false}
        nodeDragThreshold={4}
        minZoom={0.05}
        maxZoom={1.75}
        panOnScroll
        onlyRenderVisibleElements={boxes.length > 60}
      >
        <Background gap={20} />
        <ViewportPortal>
          {subjobs.map(({ names, title }) => {
            const members = names.flatMap((name) => byName.get(name) ?? []);
            return members.length > 0 && <Frame key={names[0]} title={title} {...frameAround(members)} />;
          })}
        </ViewportPortal>
        <Panel position="top-right" className="zoom">
          <IconButton icon={Plus} label="Zoom in" onClick={() => flow.zoomIn()} />
          <IconButton icon={Minus} label="Zoom out" onClick={() => flow.zoomOut()} />
          <IconButton icon={Maximize} label="Show the whole job" onClick={() => flow.fitView(FIT)} />
          {isPinned && (
            <IconButton icon={WandSparkles} label="Lay out automatically" onClick={() => pin(job, null)} />
          )}
        </Panel>
      </ReactFlow>
    </section>
  );
}
