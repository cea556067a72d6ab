// A setting that is typed: a text, a number, a path or an expression. Each letter goes into the file at once.

import { useState } from "react";
import { call } from "../api";
import type { Job, Mistake } from "../model/job";
import { useAnswer } from "../state/answers";
import { apply, draftOf, useJob } from "../state/studio";
import { get, Literal, type Path, samePath, textAt, typed } from "../toml/data";
import { remove, set } from "../toml/edit";
import { entryAt, type Range } from "../toml/tree";
import { Code, type Suggestion } from "../ui/Code";
import { classes, Prose } from "../ui/controls";

interface TextFieldProps {
  path: Path;
  label: string;
  /** That of its schema, or `number`. */
  format?: string;
  /** What is shown while the file has no value. */
  hint?: string;
  /** What stands in the field while the file has no value. */
  initial?: string;
  /** Whether the key is removed if the field is left empty. */
  optional?: boolean;
  /** What Ctrl+Space offers outside code. */
  words?: string[];
  autoFocus?: boolean;
  onDone?: () => void;
}

const ESCAPES: Record<string, string> = { "\t": "\\t", "\n": "\\n", "\r": "\\r" };

/** A separator such as a tab can't be seen or typed, so it is spelled as in Java. */
const shown = (text: string): string =>
  /^[\t\n\r]+$/.test(text) ? [...text].map((letter) => ESCAPES[letter]).join("") : text;
const meant = (text: string): string => (/^(\\[tnr])+$/.test(text) ? JSON.parse(`"${text}"`) : text);

export const mistakesAt = (job: Job, path: Path): Mistake[] =>
  job.analysis?.mistakes.filter((mistake) => mistake.path && samePath(mistake.path, path)) ?? [];

export function TextField({
  path,
  label,
  format,
  hint,
  initial = "",
  optional,
  words = [],
  autoFocus,
  onDone,
}: TextFieldProps) {
  const job = useJob();
  const [isFocused, setFocused] = useState(false);
  const [wasEdited, setEdited] = useState(false);
  const written = get(job.tree.root, ...path);
  const text = written === undefined ? initial : textAt(written);
  const isCode = format === "expression" || format === "code";
  const isBlock =
    format === "code" || (format === "template" && /query|sql|body|message/.test(path.at(-1) ?? ""));
  const mistakes = mistakesAt(job, path);
  const keepsType =
    format === "number" ||
    format === "value" ||
    (!isCode && (written instanceof Literal || typeof written === "boolean"));

  // The kernel answers for a position in a whole job, so it is asked about one in which the setting has this text.
  const ask = (value: string) => {
    const tree = set(path, value)(job.tree);
    const [, end = 0] = entryAt(tree, path)?.value ?? [];
    return {
      job: draftOf(job.path, tree.text),
      offset: end - (/("""|''')$/.test(tree.text.slice(0, end)) ? 3 : 1),
    };
  };
  const complete = async (typedSoFar: string, offset: number): Promise<Suggestion[]> => {
    const before = typedSoFar.slice(0, offset);
    const found = await call("complete", ask(before));
    return found.length || isCode
      ? found
      : words.map((label) => ({ label, kind: "variable", detail: "", about: "" }));
  };
  const wantsType = format === "expression" && text !== "" && !mistakes.length;
  const { value: hover } = useAnswer(
    wantsType ? `${text} ${isFocused}` : undefined,
    () => call("hover", ask(text)),
    80,
  );

  return (
    <div
      className={classes(
        "text-field",
        mistakes.length > 0 && "invalid",
        format === "secret" && !text.includes("{{") && !text.includes("‹") && "secret",
      )}
    >
      <Code
        label={label}
        size={isBlock ? "block" : "line"}
        language={isCode ? "java" : undefined}
        value={isCode || isBlock ? text : shown(text)}
        hint={hint}
        marks={
          job.analysis?.text === job.tree.text
            ? mistakes.map((mistake) => ({ range: within(job, path, text, mistake), text: mistake.text }))
            : undefined
        }
        complete={complete}
        autoFocus={autoFocus}
        onChange={(value) => {
          setEdited(true);
          apply(set(path, keepsType ? typed(value) : isCode || isBlock ? value : meant(value)), {
            typing: path,
          });
        }}
        onFocus={() => setFocused(true)}
        onBlur={() => {
          setFocused(false);
          // The key stays while it is being retyped, so that it keeps its place and its comment.
          if (optional && wasEdited && text === "") apply(remove(path), { typing: path });
        }}
        onDone={onDone}
      />
      {wantsType && hover?.type && <span className="type">{hover.type}</span>}
    </div>
  );
}

/** The letters of a value that a mistake is about. With escapes in the value, that is all of them. */
function within(job: Job, path: Path, text: string, { range }: Mistake): Range {
  const [start = 0, end = 0] = entryAt(job.tree, path)?.value ?? [];
  const first = job.tree.text.slice(start, end).indexOf(text, 1);
  return range && first > 0 ? [range[0] - start - first, range[1] - start - first] : [0, text.length];
}

export function Mistakes({ mistakes }: { mistakes: Mistake[] }) {
  return mistakes.map(({ text, help }, position) => (
    <p key={position} className="mistake" role="alert">
      <Prose text={text} />
      {help && (
        <small>
          <Prose text={help} />
        </small>
      )}
    </p>
  ));
}
