// A TOML text, with the place of everything in it.

import { type AST, parseTOML } from "toml-eslint-parser";
import { type Data, get, Literal, type Path, samePath, startsWith, type Table } from "./data";

export type Range = readonly [start: number, end: number];

/** What holds entries: the top of the file, a `[section]`, a `{ table }` or a `[list]`. */
export interface Holder {
  kind: "top" | "section" | "table" | "list";
  path: Path;
  /** A section's header, or the brackets with all that is between them. */
  range: Range;
  /** By depth, where a section's header spells each key of its path. */
  keys: (Range | undefined)[];
  entries: Entry[];
}

/** A `key = value`, or an item of a list. */
export interface Entry {
  path: Path;
  holder: Holder;
  range: Range;
  value: Range;
  /** By depth, where it spells each key of its path. */
  keys: (Range | undefined)[];
}

export interface Tree {
  text: string;
  root: Table;
  /** Both in the order of the text, each ahead of those inside it. */
  entries: Entry[];
  holders: Holder[];
}

/** Throws if the text is not TOML. */
export function parse(text: string): Tree {
  const tree: Tree = { text, root: new Map(), entries: [], holders: [] };
  const hold = (kind: Holder["kind"], path: Path, range: Range): Holder => {
    const holder = { kind, path, range, keys: [], entries: [] };
    tree.holders.push(holder);
    return holder;
  };

  const addEntry = (
    holder: Holder,
    path: Path,
    range: Range,
    keys: Entry["keys"],
    node: AST.TOMLContentNode,
  ) => {
    const entry = { path, holder, range, keys, value: node.range };
    holder.entries.push(entry);
    tree.entries.push(entry);
    if (node.type === "TOMLInlineTable") {
      put(tree.root, path, new Map());
      const inner = hold("table", path, node.range);
      for (const pair of node.body) addPair(inner, pair);
    } else if (node.type === "TOMLArray") {
      put(tree.root, path, []);
      const inner = hold("list", path, node.range);
      for (const [position, item] of node.elements.entries()) {
        addEntry(inner, [...path, String(position)], item.range, [], item);
      }
    } else {
      const isPlain = node.kind === "string" || node.kind === "boolean";
      put(tree.root, path, isPlain ? node.value : new Literal(text.slice(...node.range)));
    }
  };

  const addPair = (holder: Holder, { key, value, range }: AST.TOMLKeyValue) => {
    const names = key.keys.map((part) => (part.type === "TOMLBare" ? part.name : part.value));
    const keys = [...holder.path.map(() => undefined), ...key.keys.map((part) => part.range)];
    addEntry(holder, [...holder.path, ...names], range, keys, value);
  };

  const addSection = ({ key, resolvedKey, body, range }: AST.TOMLTable) => {
    const path = resolvedKey.map(String);
    const closing = /\s*\]\]?/y;
    closing.lastIndex = key.range[1];
    closing.test(text);
    const section = hold("section", path, [range[0], closing.lastIndex]);
    const spelled = [...key.keys];
    // A `[[section]]` has a position in its path, which its header doesn't spell.
    section.keys = resolvedKey.map((part) => (typeof part === "number" ? undefined : spelled.shift()?.range));
    for (const [depth, part] of resolvedKey.entries()) {
      const list = path.slice(0, depth);
      if (typeof part === "number" && !get(tree.root, ...list)) put(tree.root, list, []);
    }
    if (!get(tree.root, ...path)) put(tree.root, path, new Map());
    for (const pair of body) addPair(section, pair);
  };

  const top = hold("top", [], [0, 0]);
  for (const node of parseTOML(text, { tomlVersion: "1.1" }).body[0].body) {
    if (node.type === "TOMLTable") addSection(node);
    else addPair(top, node);
  }
  return tree;
}

function put(root: Table, path: Path, value: Data): void {
  let parent: Data = root;
  for (const [depth, key] of path.entries()) {
    const child: Data = depth === path.length - 1 ? value : (get(parent, key) ?? new Map());
    if (parent instanceof Map) parent.set(key, child);
    else if (Array.isArray(parent)) parent[Number(key)] = child;
    parent = child;
  }
}

export const entryAt = (tree: Tree, path: Path): Entry | undefined =>
  tree.entries.find((entry) => samePath(entry.path, path));

export const sectionsOf = (tree: Tree): Holder[] =>
  tree.holders.filter((holder) => holder.kind === "section");

/** The path of the innermost thing that is written at `offset`. */
export function pathAt(tree: Tree, offset: number): Path {
  const entry = tree.entries.findLast(({ range }) => range[0] <= offset && offset <= range[1]);
  return (entry ?? sectionsOf(tree).findLast(({ range }) => range[0] <= offset))?.path ?? [];
}

/** Where the thing at `path` starts to be written. */
export function offsetOf(tree: Tree, path: Path): number {
  const starts = [sectionsOf(tree), tree.entries].map(
    (places) => places.find((place) => startsWith(place.path, path))?.range[0] ?? tree.text.length,
  );
  return Math.min(...starts);
}

export const lineStart = (text: string, offset: number): number =>
  offset === 0 ? 0 : text.lastIndexOf("\n", offset - 1) + 1;

/** The position after the line's break, or the end of the text. */
export const lineEnd = (text: string, offset: number): number =>
  text.indexOf("\n", offset) + 1 || text.length;
