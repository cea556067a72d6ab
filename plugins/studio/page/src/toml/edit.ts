// Edits that change only the bytes that they must. Each gives a new tree, and throws rather than give invalid TOML.

import {
  type Data,
  equal,
  get,
  type Input,
  type Path,
  samePath,
  startsWith,
  type Table,
  toData,
} from "./data";
import {
  holdsSections,
  isSection,
  SECTION_ORDER,
  spell,
  spellBody,
  spellKey,
  spellLines,
  spellPair,
  spellPath,
  spellSections,
} from "./spell";
import {
  type Entry,
  entryAt,
  type Holder,
  lineEnd,
  lineStart,
  parse,
  type Range,
  sectionsOf,
  type Tree,
} from "./tree";

export type Edit = (tree: Tree) => Tree;
type Splice = readonly [range: Range, text: string];

/** Several edits as one. */
export const all =
  (...edits: (Edit | false | undefined)[]): Edit =>
  (tree) =>
    edits.reduce((edited: Tree, edit) => (edit ? edit(edited) : edited), tree);

/** Sets a value, with any tables that lead to it. Undefined removes it. */
export const set =
  (path: Path, input: Input | undefined): Edit =>
  (tree) => {
    if (input === undefined) return remove(path)(tree);
    const value = toData(input);
    const old = get(tree.root, ...path);
    if (old === undefined) return insert(tree, path, value);
    if (equal(old, value)) return tree;
    if (old instanceof Map && value instanceof Map && keepsOrder(old, value))
      return update(tree, path, old, value);
    const entry = entryAt(tree, path);
    if (entry) return splice(tree, [[entry.value, spell(value, tree.text.slice(...entry.value))]]);
    if (value instanceof Map && old instanceof Map) {
      return all(remove(...[...old.keys()].map((key) => [...path, key])), merge(path, value))(tree);
    }
    return insert(remove(path)(tree), path, value);
  };

/** Sets some members of a table, and leaves its others. */
export const merge =
  (path: Path, members: Input): Edit =>
  (tree) => {
    const table = toData(members);
    if (!(table instanceof Map)) return set(path, table)(tree);
    const isNew = ([key]: [string, Data]) => get(tree.root, ...path, key) === undefined;
    const changed = [...table]
      .filter((member) => !isNew(member))
      .map(([key, value]) => set([...path, key], value));
    const added = new Map([...table].filter(isNew));
    const edited = all(...changed)(tree);
    if (!added.size) return edited;
    return get(edited.root, ...path) instanceof Map
      ? addMembers(edited, path, added)
      : set(path, added)(edited);
  };

/** Adds items to a list. A single value counts as a list of one. */
export const append =
  (path: Path, ...inputs: Input[]): Edit =>
  (tree) => {
    const old = get(tree.root, ...path);
    const items = inputs.map(toData);
    if (!items.length) return tree;
    if (!Array.isArray(old)) return set(path, old === undefined ? items : [old, ...items])(tree);
    const list = holderAt(tree, path);
    if (list)
      return splice(
        tree,
        addInside(
          tree.text,
          list,
          items.map((item) => spell(item)),
        ),
      );
    const sections = items.map(
      (item) => `[[${spellPath(path)}]]\n${item instanceof Map ? spellBody(item) : ""}`,
    );
    return addSections(path, sections.join("\n"))(tree);
  };

/** Removes values, with the comments on their own lines. Items of one list must be named from the last to the first. */
export const remove =
  (...paths: Path[]): Edit =>
  (tree) => {
    const isRemoved = (place: Entry | Holder) => paths.some((path) => startsWith(place.path, path));
    const entries = tree.entries.filter(
      (entry) => isRemoved(entry) && !(isBracketed(entry.holder) && isRemoved(entry.holder)),
    );
    // A comma belongs to two neighbours, so what stands between brackets goes one at a time.
    const [bracketed, ...others] = entries.filter((entry) => isBracketed(entry.holder)).reverse();
    if (bracketed) {
      const rest = paths.filter((path) => !samePath(path, bracketed.path));
      const edited = splice(tree, [cutInside(tree.text, bracketed)]);
      return others.length || rest.length ? remove(...rest)(edited) : edited;
    }
    const headers = sectionsOf(tree).filter(isRemoved);
    const cuts = [...entries, ...headers].map(({ range }) => wholeLines(tree.text, range));
    return splice(
      tree,
      withSpareBlankLines(tree.text, cuts).map((range) => [range, ""]),
    );
  };

/** Gives the last key of `path` another name, wherever that key is spelled. */
export const renameKey =
  (path: Path, name: string): Edit =>
  (tree) => {
    if (path.at(-1) === name) return tree;
    if (get(tree.root, ...path.slice(0, -1), name) !== undefined)
      throw new Error(`The name \`${name}\` is taken`);
    const places = [...tree.entries, ...tree.holders].filter((place) => startsWith(place.path, path));
    const keys = places.map((place) => place.keys[path.length - 1]).filter((range) => range !== undefined);
    return splice(
      tree,
      keys.map((range) => [range, spellKey(name)]),
    );
  };

/** Has two members of a table or a list change places, each with the comment on its line. */
export const swap =
  (one: Path, other: Path): Edit =>
  (tree) => {
    const [first, second] = [entryAt(tree, one), entryAt(tree, other)];
    if (!first || first.holder !== second?.holder) throw new Error("These can only be moved in the text");
    const extent = ({ range, holder }: Entry): Range => {
      const [, end] = wholeLines(tree.text, range);
      return isBracketed(holder)
        ? range
        : [range[0], range[1] + tree.text.slice(range[1], end).trimEnd().length];
    };
    const [here, there] = [extent(first), extent(second)];
    return splice(tree, [
      [here, tree.text.slice(...there)],
      [there, tree.text.slice(...here)],
    ]);
  };

/** Adds sections, given as text, after the last one that is most like `path`. */
export const addSections =
  (path: Path, sections: string): Edit =>
  (tree) => {
    const existing = sectionsOf(tree);
    const rank = (keys: Path) => SECTION_ORDER.indexOf(keys[0] ?? "");
    const prefixes = path.map((_, shorter) => path.slice(0, path.length - shorter));
    const related = prefixes.map((prefix) =>
      existing.findLast((section) => startsWith(section.path, prefix)),
    );
    const after = related.find(Boolean) ?? existing.findLast((section) => rank(section.path) < rank(path));
    const offset = after ? endOf(tree.text, after) : endOfTop(tree);
    const [before, rest] = [tree.text.slice(0, offset), tree.text.slice(offset)];
    const above = before === "" || before.endsWith("\n\n") ? "" : before.endsWith("\n") ? "\n" : "\n\n";
    const below = /^(\r?\n|$)/.test(rest) ? "" : "\n";
    return splice(tree, [[[offset, offset], above + sections + below]]);
  };

function splice(tree: Tree, splices: Splice[]): Tree {
  let text = "";
  let done = 0;
  for (const [[start, end], inserted] of splices.toSorted(([one], [other]) => one[0] - other[0])) {
    text += tree.text.slice(done, start) + inserted;
    done = end;
  }
  return splices.length ? parse(text + tree.text.slice(done)) : tree;
}

const isBracketed = (holder: Holder): boolean => holder.kind === "table" || holder.kind === "list";

const holderAt = (tree: Tree, path: Path): Holder | undefined =>
  tree.holders.find((holder) => samePath(holder.path, path));

/** Whether `value` is `old` with some members gone, some changed, and some added at the end. */
function keepsOrder(old: Table, value: Table): boolean {
  const wanted = [...value.keys()];
  const kept = [...old.keys()].filter((key) => value.has(key));
  return kept.length > 0 && kept.every((key, position) => wanted[position] === key);
}

function update(tree: Tree, path: Path, old: Table, value: Table): Tree {
  const gone = [...old.keys()].filter((key) => !value.has(key)).map((key) => [...path, key]);
  return all(remove(...gone), merge(path, value))(tree);
}

function insert(tree: Tree, path: Path, value: Data): Tree {
  const parent = path.slice(0, -1);
  const members = new Map([[path.at(-1) ?? "", value]]);
  const found = get(tree.root, ...parent);
  if (Array.isArray(found)) return append(parent, value)(tree);
  return found instanceof Map ? addMembers(tree, parent, members) : set(parent, members)(tree);
}

/** Adds members to a table that exists, in the way that its other members are written. */
function addMembers(tree: Tree, path: Path, members: Table): Tree {
  const isSibling = (entry: Entry) =>
    startsWith(entry.path, path) &&
    entry.holder.path.length <= path.length &&
    entry.path.length > path.length;
  const last = tree.entries.findLast(isSibling);
  const holder = last?.holder ?? holderAt(tree, path);
  const prefix = holder ? path.slice(holder.path.length) : [];
  if (holder && isBracketed(holder)) {
    const pairs = [...members].map(([key, value]) => spellPair([...prefix, key], value));
    return splice(tree, addInside(tree.text, holder, pairs));
  }

  const sections: Edit[] = [];
  let lines = "";
  for (const [key, value] of members) {
    const below = [...path, key];
    const followsPairs = last !== undefined && path.length > 0;
    if (value instanceof Map && ((isSection(below) && !followsPairs) || holdsSections(below, value))) {
      sections.push(addSections(below, spellSections(below, value)));
    } else {
      lines += spellLines([...prefix, key], value);
    }
  }
  if (!lines) return all(...sections)(tree);
  if (!holder) return all(addSections(path, `[${spellPath(path)}]\n${lines}`), ...sections)(tree);
  const isFirstAtTop = !last && holder.kind === "top";
  const offset = isFirstAtTop ? endOfTop(tree) : lineEnd(tree.text, (last ?? holder).range[1]);
  const above = offset === 0 || tree.text[offset - 1] === "\n" ? "" : "\n";
  const below = isFirstAtTop && offset < tree.text.length ? "\n" : "";
  return all(...sections)(splice(tree, [[[offset, offset], above + lines + below]]));
}

const endOf = (text: string, section: Holder): number =>
  lineEnd(text, (section.entries.at(-1) ?? section).range[1]);

/** Where the first section starts, with the comments that are right above it, unless those head the file. */
function endOfTop(tree: Tree): number {
  const header = sectionsOf(tree)[0]?.range[0];
  if (header === undefined) return tree.text.length;
  const lastPair = tree.holders[0]?.entries.at(-1);
  const earliest = lastPair ? lineEnd(tree.text, lastPair.range[1]) : 0;
  let offset = lineStart(tree.text, header);
  while (offset > earliest && tree.text[lineStart(tree.text, offset - 1)] === "#")
    offset = lineStart(tree.text, offset - 1);
  return offset === 0 ? lineStart(tree.text, header) : offset;
}

const wholeLines = (text: string, [start, end]: Range): Range => [lineStart(text, start), lineEnd(text, end)];

/** Joins the cuts that touch, and has each take a blank line that would be left doubled. */
function withSpareBlankLines(text: string, cuts: Range[]): Range[] {
  const joined: [number, number][] = [];
  for (const [start, end] of cuts.toSorted((one, other) => one[0] - other[0])) {
    const previous = joined.at(-1);
    if (previous && !text.slice(previous[1], start).trim()) previous[1] = end;
    else joined.push([start, end]);
  }
  return joined.map(([start, end]) => {
    const followsBlank = text.endsWith("\n\n", start);
    if (text[end] === "\n" && (followsBlank || start === 0)) return [start, end + 1];
    return [followsBlank && end === text.length ? start - 1 : start, end];
  });
}

/** The rest of a line on which an entry stands alone. */
const LINE_TAIL = /^[ \t]*(,?)[ \t]*(#.*)?\r?\n$/;

function standsAlone(text: string, { range }: Entry): { indent: string; hasComma: boolean } | undefined {
  const [start, end] = wholeLines(text, range);
  const indent = text.slice(start, range[0]);
  const tail = LINE_TAIL.exec(text.slice(range[1], end));
  return tail && !indent.trim() ? { indent, hasComma: tail[1] === "," } : undefined;
}

function addInside(text: string, { entries, range, kind }: Holder, items: string[]): Splice[] {
  const last = entries.at(-1);
  if (!last) {
    const inside: Range = [range[0] + 1, range[1] - 1];
    const gap = kind === "table" ? " " : "";
    const comments = text.slice(...inside);
    return [[inside, gap + items.join(", ") + (comments.trim() ? comments : gap)]];
  }
  const afterLast: Range = [last.range[1], last.range[1]];
  const alone = standsAlone(text, last);
  if (!alone) return [[afterLast, items.map((item) => `, ${item}`).join("")]];
  const nextLine = lineEnd(text, last.range[1]);
  return [
    [afterLast, alone.hasComma ? "" : ","],
    [[nextLine, nextLine], items.map((item) => `${alone.indent}${item},\n`).join("")],
  ];
}

function cutInside(text: string, entry: Entry): Splice {
  const { range, holder } = entry;
  if (standsAlone(text, entry)) return [wholeLines(text, range), ""];
  const inside: Range = [holder.range[0] + 1, holder.range[1] - 1];
  if (holder.entries.length === 1 && !text.slice(...inside).includes("\n")) return [inside, ""];
  const after = /^\s*,[ \t]*/.exec(text.slice(range[1], inside[1]));
  const before = after ? null : /,[ \t]*$/.exec(text.slice(lineStart(text, range[0]), range[0]));
  return [[range[0] - (before?.[0].length ?? 0), range[1] + (after?.[0].length ?? 0)], ""];
}
