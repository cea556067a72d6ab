// The rows of the tMap editor's tables.

import { createContext, type DragEvent, type ReactNode, useContext, useState } from "react";
import { TextField } from "../../form/TextField";
import { referencesOf } from "../../model/map";
import { apply } from "../../state/studio";
import type { Path } from "../../toml/data";
import { set } from "../../toml/edit";
import { classes } from "../../ui/controls";

const DRAGGED_COLUMNS = "application/x-rowmill-columns";

/** What an expression gives for the sample row. */
export interface Sample {
  type: string;
  value: string | null | undefined;
}

export interface MapView {
  sampleOf: (expression: string) => Sample | undefined;
  mistakeAt: (path: Path) => string | undefined;
  /** The columns that have been ticked, to be dragged or added together. */
  picked: string[];
  setPicked: (picked: string[]) => void;
}

export const MapContext = createContext<MapView>({
  sampleOf: () => undefined,
  mistakeAt: () => undefined,
  picked: [],
  setPicked: () => {},
});

/** The handlers of something that columns may be dropped on. */
export function useDrop(onDrop: (references: string[]) => void) {
  const [isOver, setOver] = useState(false);
  const accept = (event: DragEvent) => {
    if (!event.dataTransfer.types.includes(DRAGGED_COLUMNS)) return false;
    event.preventDefault();
    event.stopPropagation();
    return true;
  };
  return {
    "data-over": isOver || undefined,
    onDragOver: (event: DragEvent) => setOver(accept(event)),
    onDragLeave: () => setOver(false),
    onDrop: (event: DragEvent) => {
      setOver(false);
      if (accept(event)) onDrop(JSON.parse(event.dataTransfer.getData(DRAGGED_COLUMNS)));
    },
  };
}

/** The name of a column or a variable, which can be ticked and dragged. */
export function Draggable({ reference, children }: { reference: string; children: ReactNode }) {
  const { picked, setPicked } = useContext(MapContext);
  const isPicked = picked.includes(reference);
  return (
    <button
      type="button"
      className="source-name"
      aria-label={reference}
      aria-pressed={isPicked}
      draggable
      onClick={() =>
        setPicked(isPicked ? picked.filter((other) => other !== reference) : [...picked, reference])
      }
      onDragStart={({ dataTransfer }) =>
        dataTransfer.setData(DRAGGED_COLUMNS, JSON.stringify(isPicked ? picked : [reference]))
      }
      onDragEnd={() => isPicked && setPicked([])}
    >
      {children}
    </button>
  );
}

export function SampleValue({ expression, type }: { expression: string; type?: string }) {
  const sample = useContext(MapContext).sampleOf(expression);
  const shownType = type ?? sample?.type;
  return (
    <span className="sample" title={[shownType, sample?.value].filter(Boolean).join(": ")}>
      <output>{sample?.value === null ? <i>null</i> : sample?.value?.slice(0, 80)}</output>
      <small>{shownType}</small>
    </span>
  );
}

interface ExpressionProps {
  path: Path;
  expression: string;
  label: string;
  hint: string;
  /** Whether emptying it removes it. */
  optional?: boolean;
}

/** An expression is plain text until it is edited, since a map may have hundreds. */
export function Expression({ path, expression, label, hint, optional }: ExpressionProps) {
  const [isEditing, setEditing] = useState(false);
  const [wasEdited, setEdited] = useState(false);
  const mistake = useContext(MapContext).mistakeAt(path);
  // What is dropped on a lone name replaces it, and on anything longer it is added.
  const drop = useDrop((references) =>
    apply(
      set(
        path,
        [/^[\p{L}\p{N}_.]*$/u.test(expression) ? "" : expression, references.join(" + ")].join(" ").trim(),
      ),
    ),
  );
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only notices that its field is left
    <div
      className="expression"
      data-uses={referencesOf(expression).join(" ")}
      {...drop}
      onBlur={({ target }) => target.closest(".cm-editor") && document.hasFocus() && setEditing(false)}
    >
      {isEditing ? (
        <TextField
          path={path}
          label={label}
          format="expression"
          initial={expression}
          optional={optional}
          autoFocus
          onDone={() => {
            if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
            setEdited(true);
            setEditing(false);
          }}
        />
      ) : (
        <button
          type="button"
          className={classes(mistake && "invalid", !expression && "unset")}
          aria-label={`${label}: ${expression || "none"}`}
          title={expression}
          // biome-ignore lint/a11y/noAutofocus: it takes back the focus that its field had
          autoFocus={wasEdited}
          onClick={() => setEditing(true)}
          onBlur={() => setEdited(false)}
        >
          {expression || hint}
        </button>
      )}
      {mistake && <p className="mistake">{mistake}</p>}
    </div>
  );
}
