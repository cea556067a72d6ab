// The lines from each column to the expressions that use it. Only those that end in sight are drawn.

import { useEffect, useRef, useState } from "react";

interface Line {
  path: string;
  isActive: boolean;
}

/** It measures its parent, whose sources have `data-source` and whose expressions have `data-uses`. */
export function Wires() {
  const svg = useRef<SVGSVGElement>(null);
  const [lines, setLines] = useState<Line[]>([]);
  useEffect(() => {
    const board = svg.current?.parentElement;
    if (!board) return;
    let frame = 0;
    const redraw = () => {
      frame ||= requestAnimationFrame(() => {
        frame = 0;
        setLines(measure(board));
      });
    };
    const stop = new AbortController();
    for (const event of ["scroll", "pointerover", "focusin"])
      board.addEventListener(event, redraw, { capture: true, signal: stop.signal });
    const [sizes, contents] = [new ResizeObserver(redraw), new MutationObserver(redraw)];
    sizes.observe(board);
    for (const column of board.querySelectorAll(".map-column"))
      contents.observe(column, { subtree: true, childList: true, attributeFilter: ["data-uses"] });
    return () => {
      cancelAnimationFrame(frame);
      stop.abort();
      sizes.disconnect();
      contents.disconnect();
    };
  }, []);
  return (
    <svg ref={svg} className="map-wires" aria-hidden="true">
      {lines.map(({ path, isActive }, position) => (
        <path key={position} d={path} className={isActive ? "active" : undefined} />
      ))}
    </svg>
  );
}

function measure(board: HTMLElement): Line[] {
  const room = board.getBoundingClientRect();
  const sources = new Map(
    [...board.querySelectorAll<HTMLElement>("[data-source]")].map((row) => [row.dataset.source, row]),
  );
  const isActive = (row: Element) => row.matches(":hover, :focus-within");
  const lines: Line[] = [];
  for (const expression of board.querySelectorAll<HTMLElement>("[data-uses]:not([data-uses=''])")) {
    const target = expression.closest(".map-row") ?? expression;
    const end = target.getBoundingClientRect();
    if (end.bottom < room.top || end.top > room.bottom) continue;
    for (const source of expression.dataset.uses?.split(" ").flatMap((name) => sources.get(name) ?? []) ??
      []) {
      const start = source.getBoundingClientRect();
      const [y1, y2] = [start, end].map(({ top }) => top - room.top + 15);
      // Within one column, as for a join, the line goes round its left side.
      const isBeside = start.right < end.left;
      const [x1, x2] = [(isBeside ? start.right : start.left) - room.left, end.left - room.left];
      const [bend1, bend2] = isBeside ? [x1 + 48, x2 - 48] : [x1 - 22, x2 - 22];
      lines.push({
        path: `M${x1} ${y1}C${bend1} ${y1} ${bend2} ${y2} ${x2} ${y2}`,
        isActive: isActive(source) || isActive(target),
      });
    }
  }
  return lines;
}
