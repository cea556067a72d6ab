// Seeded random edits of the example jobs and of imported ones, through the page's own store and a real Studio.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { parseTOML } from "toml-eslint-parser";
import { type Catalogue, call } from "../src/api";
import { addStep, copySteps, linkTrigger, pasteSteps, removeSteps } from "../src/model/changes";
import { readJob } from "../src/model/job";
import type { Named } from "../src/model/references";
import { change, fileAt, refreshAll, saveAll, travel, treeOf, useFiles } from "../src/state/files";
import { kindOf, rename } from "../src/state/project";
import { edited } from "../src/state/studio";
import { type Data, get, keysAt, Literal, type Path, startsWith, type Table } from "../src/toml/data";
import { append, type Edit, remove, renameKey, set, swap } from "../src/toml/edit";
import { entryAt, lineEnd, lineStart, parse, type Tree } from "../src/toml/tree";
import { Project } from "./harness";

const SEEDS = Number(process.env.SEEDS ?? 3);
const EDITS = 25;
const TEXTS = [
  "",
  "plain",
  'a "quote"',
  "it's",
  "C:\\in",
  "two\nlines",
  "\t",
  "'''",
  '"""\n',
  "é 😀",
  "# no comment",
  "\r\n",
  "{{ x }}",
  "end\\\n'",
];
const KEYS = ["extra", "2024", "with space", "a.b", "é", "__proto__"];
/** The ways to write TOML that the examples lack. */
const UNUSUAL = `\uFEFF# top
components.dotted.type = "tWarn"   # dotted
components.dotted.message = 'hello'
context = { a = 1, db_password = "hunter2" }

[components.find]  # header
  type = "tMDMViewSearch"
  url = "http://ada:s3cret@localhost/x"
  order = {
    # inside
    xpath = "a/b", # after
    direction = "asc"
  }
[[components.find.operations]]
function = "equal"
# between
[[components.find.operations]]
function = "contains"

[components."quoted name"]
type = "tFixedFlowInput"
rows = [ # rows
  [1, 40.00], [2, 1e3], # both
  [3, 0x10]
]`.replaceAll("\n", "\r\n");

const project = new Project({ "unusual.toml": UNUSUAL }, "");
let catalogue: Catalogue;
const jobs = () => useFiles.getState().names.filter((name) => kindOf(name, fileAt(name).text) === "job");

before(async () => {
  project.rowmill("import", project.talend(), "--out", "imported");
  const address = new URL(await project.serve());
  const { fetch } = globalThis;
  // What a tab would give the page.
  Object.assign(globalThis, {
    sessionStorage: { getItem: () => address.hash.replace("#token=", "") },
    fetch: (path: string, request: RequestInit) => fetch(address.origin + path, request),
  });
  catalogue = await call("catalogue", {});
  await refreshAll();
});
after(() => project.remove());

function chance(seed: number) {
  let state = seed * 2654435761 + 1;
  const below = (limit: number) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
  const pick = <Item>(items: Item[]) => items[below(items.length)] as Item;
  const value = (depth = 0): Data => {
    const some = () => Array.from({ length: below(4) }, () => value(depth + 1));
    const makers = [
      () => pick(TEXTS),
      () => pick(TEXTS),
      () => new Literal("1.50"),
      () => true,
      some,
      () => new Map(some().map((item) => [pick(KEYS), item])),
    ];
    return pick(makers.slice(0, depth < 2 ? undefined : 4))();
  };
  return { pick, value };
}

function pathsIn(data: Data, path: Path = []): Path[] {
  const members = data instanceof Map ? [...data] : Array.isArray(data) ? Object.entries(data) : [];
  return members.flatMap(([key, inner]) => [[...path, key], ...pathsIn(inner, [...path, key])]);
}

/** Data as plain values. An empty table or list counts as nothing, since it goes with its last dotted key or section. */
function plain(data: Data | undefined): unknown {
  if (Array.isArray(data)) return data.length ? data.map(plain) : undefined;
  if (!(data instanceof Map)) return data;
  const members = [...data]
    .map(([key, inner]) => [key, plain(inner)] as const)
    .filter(([, inner]) => inner !== undefined);
  return members.length ? new Map(members) : undefined;
}

interface Trial {
  name: string;
  edit: Edit;
  /** Does the same to plain data. The edits of a whole job have none. */
  model?: (root: Table) => void;
  /** What it may take comments away with. */
  replaces?: Path[];
}

function randomTrial(file: string, tree: Tree, { pick, value }: ReturnType<typeof chance>): Trial {
  // The kernel must still find the included files, and a `[[section]]` can only hold a table.
  const isFair = (path: Path) =>
    path.length > 1 && path[0] !== "include" && (path.at(-2) !== "operations" || entryAt(tree, path));
  const path = pick(pathsIn(tree.root).filter(isFair));
  const [parent, key = ""] = [path.slice(0, -1), path.at(-1)];
  const [old, holder, fresh, name] = [
    get(tree.root, ...path),
    get(tree.root, ...parent),
    value(),
    pick(KEYS),
  ];
  const put = (at: Path, data: Data | undefined) => (root: Table) => {
    const [inner, last = ""] = [get(root, ...at.slice(0, -1)), at.at(-1)];
    if (Array.isArray(inner)) inner.splice(Number(last), 1, ...(data === undefined ? [] : [data]));
    else if (inner instanceof Map) data === undefined ? inner.delete(last) : inner.set(last, data);
  };
  const job = readJob(file, tree, new Map([[file, tree]]), catalogue);
  const [step, other] = [pick([...job.steps.keys()]), pick([...job.steps.keys()])];
  const sibling = entryAt(tree, path)?.holder.entries.find(
    (entry) =>
      entry.path.length === path.length && startsWith(entry.path, parent) && entry.path.at(-1) !== key,
  );
  const trials: (Trial | false | undefined)[] = [
    path.length > 2 && {
      name: `set ${path}`,
      edit: set(path, fresh),
      model: put(path, fresh),
      replaces: typeof old === "object" && !(old instanceof Literal) ? [path] : [],
    },
    path.length > 2 && {
      name: `remove ${path}`,
      edit: remove(path),
      model: put(path, undefined),
      replaces: [path],
    },
    old instanceof Map &&
      !old.has(name) && {
        name: `add ${path},${name}`,
        edit: set([...path, name], fresh),
        model: put([...path, name], fresh),
      },
    Array.isArray(old) && {
      name: `append ${path}`,
      edit: append(path, new Map([["k", fresh]])),
      model: put(path, [...old, new Map([["k", fresh]])]),
    },
    holder instanceof Map &&
      !holder.has(name) && {
        name: `rename ${path}`,
        edit: renameKey(path, name),
        model: (root) => {
          put([...parent, name], old)(root);
          put(path, undefined)(root);
        },
      },
    holder instanceof Map &&
      sibling && { name: `swap ${path}`, edit: swap(path, sibling.path), model: () => {} },
    { name: `add a component after ${step}`, edit: addStep(job, pick(["tMap", "tLogRow"]), step).edit },
    { name: `trigger ${step}`, edit: linkTrigger(job, other, step) },
    { name: `paste ${step}`, edit: (tree) => pasteSteps(job, copySteps(job, [step, other])).edit(tree) },
    job.steps.size > 2 && {
      name: `remove the component ${step}`,
      edit: removeSteps(job, [step]),
      replaces: [
        ["components", step],
        ...job.links.filter(({ from }) => from === step).map(({ path }) => path.slice(0, 3)),
      ],
    },
  ];
  return pick(trials.filter((trial) => !!trial));
}

const commentsOf = (text: string) => parseTOML(text, { tomlVersion: "1.1" }).comments;

/** The comments that are on no line of what an edit replaces. */
function lastingComments({ text, entries, holders }: Tree, replaced: Path[]): string[] {
  const places = [...entries, ...holders].filter((place) =>
    replaced.some((path) => startsWith(place.path, path)),
  );
  const isOnTheirLines = (at: number) =>
    places.some(({ range }) => lineStart(text, range[0]) <= at && at < lineEnd(text, range[1]));
  return commentsOf(text)
    .filter(({ range }) => !isOnTheirLines(range[0]))
    .map(({ value }) => value);
}

const check = (path: string) =>
  call("check", { job: { path, text: fileAt(path).text ?? "", context: null, values: [] }, connect: false });

test("random edits do what they say, keep the text valid and its comments, and are undone to the byte", async () => {
  assert.ok(jobs().includes("imported/Join.toml") && jobs().length > 15);
  for (const [position, file] of jobs().entries()) {
    for (let seed = 0; seed < SEEDS; seed++) {
      const original = project.read(file);
      const dice = chance(position * 1000 + seed);
      for (let count = 0; count < EDITS; count++) {
        const tree = treeOf(file) as Tree;
        const { name, edit, model, replaces = [] } = randomTrial(file, tree, dice);
        const where = `${file}, seed ${seed}: ${name}`;
        assert.doesNotThrow(() => change(file, { [file]: edited(file, edit) }), `${where}\n${tree.text}`);
        const text = fileAt(file).text ?? "";
        const expected = parse(tree.text).root;
        model?.(expected);
        if (model) assert.deepEqual(plain(parse(text).root), plain(expected), `${where}\n${text}`);
        const kept = commentsOf(text).map(({ value }) => value);
        for (const comment of lastingComments(tree, replaces))
          assert.ok(kept.includes(comment), `${where} lost #${comment}`);
      }
      // Only a text that it can't read leaves the kernel with no components to tell of.
      const { steps, mistakes } = await check(file);
      const isRead =
        Object.keys(steps).length > 0 ||
        mistakes.some(({ component }) => component) ||
        mistakes.some(({ text }) => /context|variable|should be/.test(text));
      assert.ok(isRead, `${file}, seed ${seed}: ${mistakes[0]?.text}\n${fileAt(file).text}`);
      await saveAll();
      assert.notEqual(project.read(file), original);
      while (Object.keys(travel(file, "undo")).length);
      await saveAll();
      assert.equal(project.read(file), original);
    }
  }
});

test("a job is as right as it was when all its components, schemas, connections and variables are renamed", async () => {
  for (const file of jobs().filter((name) => name !== "unusual.toml")) {
    const before = (await check(file)).mistakes.length;
    for (const kind of ["components", "schemas", "settings", "context", "contexts"] as const) {
      for (const name of keysAt(treeOf(file)?.root, kind)) {
        await rename(catalogue, { kind, name, file } satisfies Named, `${name}_renamed`);
        await saveAll();
      }
    }
    const { mistakes } = await check(file);
    assert.equal(mistakes.length, before, `${file}: ${mistakes.map(({ text }) => text).join("; ")}`);
  }
  assert.match(project.rowmill("run", "--quiet", "imported/Join.toml"), /^1\|Ada!\|Bergen\|10\n2\n1\n$/);
  project.rowmill("test", "orders", "discs", "components");
});
