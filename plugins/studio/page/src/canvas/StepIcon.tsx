import {
  Blocks,
  Braces,
  Cloud,
  Code,
  Database,
  FileText,
  Funnel,
  type LucideIcon,
  Repeat,
  Shuffle,
  Sigma,
  Table2,
  Terminal,
  Workflow,
  Zap,
} from "lucide-react";
import type { Step } from "../model/job";

/** Talend's names say what a component works on, and other packs follow them. The first match counts. */
const ICONS: [RegExp, LucideIcon][] = [
  [/\.toml$/, Blocks],
  [/Map$|Join/, Shuffle],
  [/^tDB|Table|MDM/, Database],
  [/FTP|S3|REST|Http|Mail|SSH/, Cloud],
  [/Loop|Foreach|Iterate|List$/, Repeat],
  [/JSON|XML/, Braces],
  [/File/, FileText],
  [/Java/, Code],
  [/Filter|Uniq|Sample/, Funnel],
  [/Aggregate/, Sigma],
  [/Log|Warn|System/, Terminal],
  [/RunJob/, Workflow],
];

export function StepIcon({ type, tone }: { type: string; tone: Step["role"] }) {
  const Icon = ICONS.find(([pattern]) => pattern.test(type))?.[1] ?? (tone === "controls" ? Zap : Table2);
  return (
    <span className={`step-icon ${tone}`}>
      <Icon aria-hidden />
    </span>
  );
}
