// Values as a person would write them in a job.

import { type Data, Literal, type Path, type Table } from "./data";

const WIDEST_LINE = 110;
/** The tables whose members are easier to read with a line each, however short they are. */
const LISTED = new Set(["columns", "lookups", "vars", "given", "expect", "records"]);
/** Control characters, other than a line break. */
const UNSEEN = /[^\P{Cc}\n]/u;

export const spellKey = (key: string): string => (/^[\w-]+$/.test(key) ? key : quoted(key));
export const spellPath = (path: Path): string => path.map(spellKey).join(".");

const quoted = (text: string): string => JSON.stringify(text.toWellFormed()).replaceAll("\x7f", "\\u007f");

/** `like` is how the value before it was written. Its kind of quotes is kept if they can hold the text. */
function spellText(text: string, like: string): string {
  // A secret behind a mark is spelled for the quotes that it was in.
  const mustStayBasic = like.startsWith('"') && text.includes("‹secret ");
  const needsEscapes = /["\\]/.test(text);
  const staysBasic = mustStayBasic || (like.startsWith('"') && like.includes("\\"));
  const prefersLiteral = like.startsWith("'") || (needsEscapes && !staysBasic);
  const wasLong = /^("""|''')/.test(like);

  if ((wasLong || text.includes("\n")) && text.trim() && !UNSEEN.test(text.replaceAll("\t", ""))) {
    const opening = !wasLong || like[3] === "\n" || text.startsWith("\n") ? "\n" : "";
    const fitsBasic = !/\\|"""|"$/.test(text);
    if (like.startsWith('"""') && fitsBasic) return `"""${opening}${text}"""`;
    if (prefersLiteral && !/'''|'$/.test(text)) return `'''${opening}${text}'''`;
    if (fitsBasic) return `"""${opening}${text}"""`;
  }
  return prefersLiteral && !/['\n]/.test(text) && !UNSEEN.test(text) ? `'${text}'` : quoted(text);
}

/** A value on one line, unless it holds a text of several. */
export function spell(value: Data, like = ""): string {
  if (typeof value === "string") return spellText(value, like);
  if (typeof value === "boolean") return String(value);
  if (value instanceof Literal) return value.text;
  if (Array.isArray(value)) return `[${value.map((item) => spell(item)).join(", ")}]`;
  return value.size ? `{ ${[...value].map(([key, item]) => spellPair([key], item)).join(", ")} }` : "{}";
}

export const spellPair = (keys: Path, value: Data): string => `${spellPath(keys)} = ${spell(value)}`;

/** The lines of a section that set `keys` to a value. */
export function spellLines(keys: Path, value: Data): string {
  const line = spellPair(keys, value);
  const isLong = line.length > WIDEST_LINE;
  if (value instanceof Map && value.size && (isLong || LISTED.has(keys.at(-1) ?? "")))
    return spellBody(value, keys);
  if (Array.isArray(value) && isLong) {
    return `${spellPath(keys)} = [\n${value.map((item) => `  ${spell(item)},\n`).join("")}]\n`;
  }
  return `${line}\n`;
}

export const spellBody = (table: Table, prefix: Path = []): string =>
  [...table].map(([key, value]) => spellLines([...prefix, key], value)).join("");

/** The keys at the top of a job that hold sections, in their usual order. */
export const SECTION_ORDER = ["packs", "context", "contexts", "schemas", "settings", "components", "tests"];

/** Whether a table at `path` is usually a `[section]`. */
export function isSection(path: Path): boolean {
  const [top = "", , setting] = path;
  if (top === "packs" || top === "context") return path.length === 1;
  const isPort =
    top === "components" && (setting === "outputs" || setting === "records") && path.length === 4;
  return isPort || (SECTION_ORDER.includes(top) && path.length === 2);
}

/** Whether the table at `path` holds nothing but tables that are usually sections. */
export function holdsSections(path: Path, value: Data): value is Table {
  const isOne = ([key, inner]: [string, Data]) => inner instanceof Map && isSection([...path, key]);
  return value instanceof Map && value.size > 0 && [...value].every(isOne);
}

/** A section, and those inside it, with a blank line between each two. */
export function spellSections(path: Path, table: Table): string {
  const pairs: Table = new Map();
  const inner: string[] = [];
  for (const [key, value] of table) {
    const below = [...path, key];
    if (value instanceof Map && (isSection(below) || holdsSections(below, value))) {
      inner.push(spellSections(below, value));
    } else {
      pairs.set(key, value);
    }
  }
  const own =
    pairs.size || !inner.length || isSection(path) ? [`[${spellPath(path)}]\n${spellBody(pairs)}`] : [];
  return [...own, ...inner].join("\n");
}
