import { PencilLine, ScanSearch, X } from "lucide-react";
import type { Named } from "../model/references";
import { show } from "../state/studio";
import { IconButton } from "../ui/controls";

/** What can be done with anything that others name. */
export function NameActions({ target, onRemove }: { target: Named; onRemove?: () => void }) {
  return (
    <span className="name-actions">
      <IconButton
        className="small"
        icon={ScanSearch}
        label={`Where ${target.name} is used`}
        onClick={() => show({ dialog: { kind: "uses", target } })}
      />
      <IconButton
        className="small"
        icon={PencilLine}
        label={`Rename ${target.name}`}
        onClick={() => show({ dialog: { kind: "rename", target } })}
      />
      {onRemove && (
        <IconButton className="small" icon={X} label={`Remove ${target.name}`} onClick={onRemove} />
      )}
    </span>
  );
}
