import { useMemo } from "react";
import { call } from "../api";
import type { Analysis } from "../model/job";
import { change, useFiles } from "../state/files";
import { draftOf, useStudio } from "../state/studio";
import { Code } from "./Code";

/** A file's whole text. Only a TOML file has an `analysis`. */
export function FileText({ path, analysis }: { path: string; analysis?: Analysis }) {
  const text = useFiles(({ files }) => files[path]?.text ?? "");
  const reveal = useStudio((studio) => studio.reveal);
  const isToml = path.endsWith(".toml");
  const isChecked = analysis?.text === text;
  // Until the text is checked again, the editor moves the old marks along with the typing.
  const marks = useMemo(() => {
    if (!isChecked) return undefined;
    return analysis.mistakes.flatMap(({ range, text, help }) =>
      range ? [{ range, text: help ? `${text}\nhelp: ${help}` : text }] : [],
    );
  }, [analysis, isChecked]);
  const explain = async (text: string, offset: number) => {
    const hover = await call("hover", { job: draftOf(path, text), offset });
    return [hover?.type && `Gives ${hover.type}.`, hover?.about].filter(Boolean).join(" ");
  };
  return (
    <Code
      label={`Text of ${path}`}
      size="file"
      language={isToml ? "toml" : "java"}
      value={text}
      marks={marks}
      reveal={reveal}
      complete={isToml ? (text, offset) => call("complete", { job: draftOf(path, text), offset }) : undefined}
      explain={isToml ? explain : undefined}
      onChange={(text) => change(path, { [path]: text }, "text")}
    />
  );
}
