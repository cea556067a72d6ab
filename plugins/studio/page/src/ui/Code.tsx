// CodeMirror, for a whole file and for one setting. It keeps no history, since Studio's covers every editor.

import {
  acceptCompletion,
  autocompletion,
  type Completion,
  type CompletionContext,
} from "@codemirror/autocomplete";
import { defaultKeymap, insertNewline } from "@codemirror/commands";
import { bracketMatching, StreamLanguage, syntaxHighlighting } from "@codemirror/language";
import { java } from "@codemirror/legacy-modes/mode/clike";
import { toml } from "@codemirror/legacy-modes/mode/toml";
import { setDiagnostics } from "@codemirror/lint";
import { search, searchKeymap } from "@codemirror/search";
import { Annotation, EditorState, type Extension } from "@codemirror/state";
import {
  EditorView,
  highlightActiveLine,
  hoverTooltip,
  keymap,
  lineNumbers,
  placeholder,
  tooltips,
} from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";
import { useEffect, useLayoutEffect, useRef } from "react";
import { useLatest } from "../state/answers";
import type { Range } from "../toml/tree";
import { classes } from "./controls";

const LANGUAGES = { toml: StreamLanguage.define(toml), java: StreamLanguage.define(java) };
const NONCE = document.querySelector<HTMLMetaElement>("meta[name=style-nonce]")?.content ?? "";
/** Marks a change that has come from `value`, and need not be reported. */
const fromOutside = Annotation.define<boolean>();

export interface Suggestion {
  label: string;
  kind: string;
  detail: string;
  about: string;
}

interface CodeProps {
  label: string;
  value: string;
  onChange: (value: string) => void;
  /** In a `line`, Enter commits and Shift+Enter breaks the line. */
  size: "file" | "block" | "line";
  language?: keyof typeof LANGUAGES;
  hint?: string;
  marks?: { range: Range; text: string }[];
  complete?: (text: string, offset: number) => Promise<Suggestion[]>;
  explain?: (text: string, offset: number) => Promise<string | undefined>;
  reveal?: { offset: number };
  autoFocus?: boolean;
  onFocus?: () => void;
  onBlur?: () => void;
  /** Comes on Enter in a `line`, and on Escape. */
  onDone?: () => void;
}

export function Code(props: CodeProps) {
  const { value, size, marks, reveal } = props;
  const parent = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(undefined);
  const latest = useLatest(props);

  useLayoutEffect(() => {
    const created = new EditorView({
      parent: parent.current ?? undefined,
      doc: latest.current.value,
      extensions: extensions(latest),
    });
    view.current = created;
    if (latest.current.autoFocus) {
      created.dispatch({ selection: { anchor: created.state.doc.length } });
      created.focus();
    }
    return () => created.destroy();
  }, [latest]);

  useLayoutEffect(() => {
    const shown = view.current?.state.doc.toString();
    if (shown === undefined || shown === value) return;
    view.current?.dispatch({ changes: difference(shown, value), annotations: fromOutside.of(true) });
  });

  const marked = useRef("[]");
  useEffect(() => {
    const key = JSON.stringify(marks);
    if (!view.current || !marks || key === marked.current) return;
    marked.current = key;
    const within = (offset: number) => Math.max(0, Math.min(offset, view.current?.state.doc.length ?? 0));
    const diagnostics = marks.map(({ range, text }) => ({
      from: within(range[0]),
      to: within(range[1]),
      severity: "error" as const,
      message: text,
    }));
    view.current.dispatch(setDiagnostics(view.current.state, diagnostics));
  }, [marks]);

  useEffect(() => {
    if (!reveal || !view.current) return;
    const anchor = Math.min(reveal.offset, view.current.state.doc.length);
    view.current.dispatch({
      selection: { anchor },
      effects: EditorView.scrollIntoView(anchor, { y: "center" }),
    });
  }, [reveal]);

  return <div ref={parent} className={classes("code", size)} />;
}

/** The one change that turns `old` into `text`, so that the cursor and the scrolling stay where they can. */
function difference(old: string, text: string) {
  let from = 0;
  while (from < old.length && old[from] === text[from]) from++;
  let kept = 0;
  while (kept < Math.min(old.length, text.length) - from && old.at(-1 - kept) === text.at(-1 - kept)) kept++;
  return { from, to: old.length - kept, insert: text.slice(from, text.length - kept) };
}

function extensions(props: { readonly current: CodeProps }): Extension {
  const { size, language, label, hint } = props.current;
  const done = () => {
    props.current.onDone?.();
    return true;
  };
  return [
    EditorView.cspNonce.of(NONCE),
    // Any other line end is part of the text, and so is saved as it was.
    EditorState.lineSeparator.of("\n"),
    EditorView.clipboardInputFilter.of((text) => text.replaceAll("\r\n", "\n")),
    EditorView.contentAttributes.of({ "aria-label": label }),
    tooltips({ parent: document.body }),
    language ? [LANGUAGES[language], syntaxHighlighting(classHighlighter)] : [],
    size === "file"
      ? [
          lineNumbers(),
          highlightActiveLine(),
          bracketMatching(),
          search({ top: true }),
          keymap.of(searchKeymap),
        ]
      : [],
    size === "file" ? explanations(props) : [],
    EditorView.lineWrapping,
    hint ? placeholder(hint) : [],
    autocompletion({ override: [(context) => suggestions(props.current, context)], icons: false }),
    keymap.of([
      { key: "Tab", run: acceptCompletion },
      ...(size === "line" ? [{ key: "Enter", run: done, shift: insertNewline }] : []),
      ...(size === "file" ? [] : [{ key: "Escape", run: done }]),
      ...defaultKeymap,
    ]),
    EditorView.domEventHandlers({
      focus: () => props.current.onFocus?.(),
      blur: () => props.current.onBlur?.(),
    }),
    EditorView.updateListener.of(({ docChanged, transactions, state }) => {
      if (docChanged && !transactions.some((each) => each.annotation(fromOutside)))
        props.current.onChange(state.doc.toString());
    }),
  ];
}

/** They come on Ctrl+Space, and by themselves after a dot in code. */
async function suggestions({ complete, language }: CodeProps, context: CompletionContext) {
  const text = context.state.doc.toString();
  const from = context.matchBefore(/\w*/)?.from ?? context.pos;
  const followsDot = language === "java" && /[^\d\s]\.$/.test(text.slice(0, from));
  if (!complete || !(context.explicit || followsDot)) return null;
  const found = await complete(text, context.pos).catch(() => []);
  const options = found.map(
    ({ label, kind, detail, about }): Completion => ({
      label,
      detail,
      info: about.split("\n\n")[0] || undefined,
      apply: kind === "function" ? label + (detail.startsWith("()") ? "()" : "(") : label,
      boost: kind === "variable" ? 2 : kind === "namespace" ? 1 : 0,
    }),
  );
  return { from, options, validFor: /^\w*$/ };
}

function explanations(props: { readonly current: CodeProps }): Extension {
  return hoverTooltip(async (view, pos) => {
    const text = await props.current.explain?.(view.state.doc.toString(), pos).catch(() => undefined);
    const dom = Object.assign(document.createElement("p"), { className: "explanation", textContent: text });
    return text ? { pos, create: () => ({ dom }) } : null;
  });
}
