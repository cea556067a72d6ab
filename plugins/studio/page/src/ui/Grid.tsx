// Rows of data. Only the cells in sight are drawn, so many rows and many columns cost nothing.

import { useVirtualizer } from "@tanstack/react-virtual";
import { useEffect, useMemo, useRef } from "react";
import type { Row } from "../api";
import { classes, moveFocus } from "./controls";

const ROW_HEIGHT = 28;
const LETTER_WIDTH = 7.4;
const NUMBER = /^(byte|short|int|long|float|double|decimal)/;

interface GridProps {
  label: string;
  columns: { name: string; type?: string; isNumber?: boolean }[];
  rows: Row[];
  /** With this, a row can be chosen. */
  onChoose?: (row: number) => void;
  chosen?: number;
}

export function Grid({ label, columns, rows, onChoose, chosen }: GridProps) {
  const scroller = useRef<HTMLElement>(null);
  const widths = useMemo(
    () =>
      columns.map(({ name, type = "" }, column) => {
        const letters = Math.max(
          name.length + type.length + 1,
          ...rows.slice(0, 50).map((row) => row[column]?.length ?? 4),
        );
        return Math.min(letters, 60) * LETTER_WIDTH + 28;
      }),
    [columns, rows],
  );
  const getScrollElement = () => scroller.current;
  const down = useVirtualizer({
    count: rows.length,
    estimateSize: () => ROW_HEIGHT,
    getScrollElement,
    overscan: 8,
  });
  const across = useVirtualizer({
    count: columns.length,
    estimateSize: (column) => widths[column] ?? 0,
    getScrollElement,
    horizontal: true,
    overscan: 3,
  });
  // biome-ignore lint/correctness/useExhaustiveDependencies: it measures `widths`
  useEffect(() => across.measure(), [widths]);
  const cells = across.getVirtualItems();
  const align = (column: number) =>
    classes((columns[column]?.isNumber ?? NUMBER.test(columns[column]?.type ?? "")) && "number");
  const above = down.getVirtualItems()[0]?.start ?? 0;

  return (
    <section
      className="grid"
      ref={scroller}
      aria-label={label}
      // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard scrolls it
      tabIndex={0}
      onKeyDown={onChoose && moveFocus("tbody tr", "ArrowUp", "ArrowDown")}
    >
      <table
        aria-rowcount={rows.length + 1}
        aria-colcount={columns.length}
        style={{ width: across.getTotalSize() }}
      >
        <thead>
          <tr style={{ paddingLeft: cells[0]?.start }}>
            {cells.map(({ index, size }) => (
              <th
                key={index}
                scope="col"
                className={align(index)}
                style={{ width: size }}
                aria-colindex={index + 1}
              >
                {columns[index]?.name} <small>{columns[index]?.type}</small>
              </th>
            ))}
          </tr>
        </thead>
        <tbody style={{ height: down.getTotalSize(), paddingTop: above }}>
          {down.getVirtualItems().map(({ index: row }) => (
            <tr
              key={row}
              aria-rowindex={row + 2}
              aria-current={row === chosen || undefined}
              tabIndex={onChoose && 0}
              style={{ paddingLeft: cells[0]?.start }}
              onClick={() => onChoose?.(row)}
              onKeyDown={({ key }) => key === "Enter" && onChoose?.(row)}
            >
              {cells.map(({ index, size }) => (
                <td
                  key={index}
                  className={align(index)}
                  style={{ width: size }}
                  title={rows[row]?.[index] ?? undefined}
                >
                  {rows[row]?.[index]?.slice(0, 200) ?? <i>null</i>}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
