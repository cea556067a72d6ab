// Following a renamed column down the links of a job, and changing all that names it on the way.

import { get, keysAt, listAt, type Path, samePath, tableAt, textAt, textsAt } from "../toml/data";
import { all, type Edit, renameKey, set } from "../toml/edit";
import { setDetail } from "./guess";
import { carriesRows, definition, type Job, type Step } from "./job";
import { qualified, removeColumn } from "./map";
import { isIdentifier, portName, splitPort } from "./names";
import { walk } from "./shape";

export interface Renaming {
  old: string;
  name: string;
  /** Where the columns are written: in a schema of `file`, or in a tMap's output. */
  holder: Path;
  file: string;
}

export interface Consequences {
  /** It leaves the column's own entry to the caller. */
  edit: Edit;
  /** The readers that find the column by its name, and so need the old one as its `source`. */
  readers: Step[];
  /** Whether a writer with this very schema gets the column, and should go on writing the old name. */
  isWritten: boolean;
  /** The components that get the column, and have another named schema with the old name. */
  unchanged: string[];
}

// A setting that names columns is plain text in its JSON Schema, so these are known by their keys.
const OF_INPUT =
  /^(by|group_by|key|keep|drop|field|column|ignore_case|json|attributes|skip_on_\w+|type[012]|untracked|pivot|value|name_column|xml_field|on|rules)$/;
const OF_SCHEMA = /^(trim_columns|as_json|as_xml|as_list)$/;
const OF_LOOKUP = /^(lookup_column|min|max|find|with)$/;
const KEYED_BY_COLUMN = ["lengths", "column_types"];

/** A literal, a comment, or a name with the member that follows it. */
const JAVA =
  /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)'|\/\/.*|\/\*[\s\S]*?\*\/|(?<![\p{L}\p{N}_.$])([\p{L}_][\p{L}\p{N}_]*)(?:\.([\p{L}_][\p{L}\p{N}_]*))?(\s*\()?/gu;

/** `rows` are the names under which Java reaches the column, with "" for none. `others` are those of other rows. */
function inJava(java: string, { old, name }: Renaming, rows: string[], others: string[]): string {
  return java.replace(JAVA, (token: string, first = "", member?: string, call = "") => {
    const isMember = rows.includes(first) && member === old && !call;
    const isBare = rows.includes("") && first === old && (member ? !others.includes(first) : !call);
    if (!first || !(isMember || isBare)) return token;
    if (!isIdentifier(name))
      throw new Error(`Expressions use \`${old}\`, so its name may have only letters, digits and _`);
    return isMember ? `${first}.${name}` : name + token.slice(old.length);
  });
}

const hasSources = ({ type, descriptor }: Step): boolean =>
  !type.endsWith("tConvertType") &&
  /`source`/.test(descriptor?.settings.properties?.schema?.description ?? "");

const readsByName = (step: Step): boolean =>
  step.role !== "writes" &&
  (hasSources(step) ||
    (/tFileInput(Delimited|Excel|Parquet)$|t(DB|MDM)Input$/.test(step.type) &&
      step.settings.get("header") !== false &&
      step.settings.get("by_position") !== true));

/** Gives a column a new name. With `keepsSource`, it is still found in its file or table under the old one. */
export const renameInSchema =
  (schema: Path, old: string, name: string, keepsSource: boolean): Edit =>
  (tree) => {
    const source = textAt(tree.root, ...schema, old, "source") || (keepsSource ? old : "");
    return all(
      source !== "" && setDetail([...schema, old], "source", source === name ? undefined : source),
      renameKey([...schema, old], name),
    )(tree);
  };

export const consequencesOf = (job: Job, renaming: Renaming): Consequences =>
  new Lineage(job, renaming).consequences();

class Lineage {
  /** By component, the ports that have the renamed column. */
  private readonly carriers = new Map<string, string[]>();
  /** Values are set first, while the keys that lead to them are still the old ones. */
  private readonly values: Edit[] = [];
  private readonly keys: Edit[] = [];
  private readonly found: Omit<Consequences, "edit"> = { readers: [], isWritten: false, unchanged: [] };

  constructor(
    private readonly job: Job,
    private readonly renaming: Renaming,
  ) {}

  consequences(): Consequences {
    const steps = [...this.job.steps.values()];
    for (const step of steps) this.portsOf(step);
    // A loop over rows offers the current one to every component.
    const loops = steps.filter((step) => step.descriptor?.iterates && this.inputsOf(step).length);
    const loopNames = loops.map(({ name }) => name);
    for (const step of steps) this.inCode(step, loopNames);
    this.inTests();
    return { ...this.found, edit: all(...this.values, ...this.keys) };
  }

  private carries(written: string): boolean {
    const [name, port] = splitPort(written);
    const step = this.job.steps.get(name);
    return step !== undefined && this.portsOf(step).includes(port);
  }

  private inputsOf = (step: Step): string[] =>
    textsAt(step.settings, "input").filter((input) => this.carries(input));

  /** The aliases of a map's lookups that have the column. */
  private lookupsOf = (step: Step): string[] =>
    [...tableAt(step.settings, "lookups")]
      .filter(([, lookup]) => this.carries(textAt(lookup, "input") || textAt(lookup, "reload")))
      .map(([alias]) => alias);

  /** Whether the `schema` of a component, or of one of its parts, is the one in which the column is renamed. */
  private isOrigin(step: Step, ...part: Path): boolean {
    const { holder, file } = this.renaming;
    const schema = get(step.settings, ...part, "schema");
    return typeof schema === "string"
      ? samePath(holder, ["schemas", schema]) && definition(this.job, "schemas", schema)?.file === file
      : samePath(holder, [...step.path, ...part, "schema"]);
  }

  private hasInSchema(step: Step, ...part: Path): boolean {
    const schema = get(step.settings, ...part, "schema");
    const columns = typeof schema === "string" ? definition(this.job, "schemas", schema)?.value : schema;
    return get(columns, this.renaming.old) !== undefined;
  }

  private renameMember(table: Path): void {
    const { old, name } = this.renaming;
    if (tableAt(this.job.tree.root, ...table).has(old)) this.keys.push(renameKey([...table, old], name));
  }

  /** Changes each text under `path` that `rewrite` changes. */
  private rewrite(path: Path, rewrite: (text: string, path: Path) => string): void {
    walk({}, get(this.job.tree.root, ...path) ?? [], path, (text, at) => {
      if (rewrite(text, at) !== text) this.values.push(set(at, rewrite(text, at)));
    });
  }

  private portsOf(step: Step): string[] {
    const known = this.carriers.get(step.name);
    if (known) return known;
    // A job with a mistake may have a circle of links.
    this.carriers.set(step.name, []);
    const { old, name } = this.renaming;
    const has = (port: string, column: string) => step.ports[port]?.some(({ name }) => name === column);
    const ports = (/t(XML)?Map$/.test(step.type) ? this.throughMap(step) : this.through(step)).filter(
      (port) => has(port, old) !== false,
    );
    const clash = ports.find((port) => has(port, name));
    if (clash) throw new Error(`\`${portName(step.name, clash)}\` already has a column \`${name}\``);
    this.carriers.set(step.name, ports);
    return ports;
  }

  private through(step: Step): string[] {
    const { old, name } = this.renaming;
    const { settings, path } = step;
    const fromInput = this.inputsOf(step).length > 0;
    const fromLookup = this.job.links.some(
      (link) =>
        link.to === step.name && link.kind === "lookup" && this.carries(portName(link.from, link.port)),
    );
    const isOrigin = this.isOrigin(step);
    const records = keysAt(settings, "records").filter((port) => this.isOrigin(step, "records", port));
    if (!fromInput && !fromLookup && !isOrigin && !records.length) return [];

    if (isOrigin && readsByName(step)) this.found.readers.push(step);
    if (isOrigin && fromInput && hasSources(step)) this.found.isWritten = true;
    const hasOther = fromInput && !isOrigin && this.hasInSchema(step);
    const follows = hasOther && get(this.job.tree.root, ...path, "schema") instanceof Map;
    if (follows) this.keys.push(renameInSchema([...path, "schema"], old, name, hasSources(step)));
    else if (hasOther) this.found.unchanged.push(step.name);
    const inSchema = isOrigin || follows;

    const columns = settings.get("columns");
    const listsLookup = settings.has("lookup") && !settings.has("find");
    for (const key of settings.keys()) {
      const isMeant =
        key === "columns"
          ? !(columns instanceof Map) && (listsLookup ? fromLookup : fromInput)
          : (fromInput && OF_INPUT.test(key)) ||
            (fromLookup && OF_LOOKUP.test(key)) ||
            ((inSchema || records.length > 0) && OF_SCHEMA.test(key));
      // An expression is left to `inCode`.
      if (!isMeant || (key === "value" && settings.has("names"))) continue;
      this.rewrite([...path, key], (text, at) => {
        const column = key === "by" ? text.replace(/\s+(asc|desc)$/i, "") : text;
        const isName = key !== "rules" || at.at(-1) === "column";
        return isName && column === old ? name + text.slice(old.length) : text;
      });
    }
    if (fromLookup) this.renameMember([...path, "on"]);
    for (const key of fromInput ? KEYED_BY_COLUMN : []) this.renameMember([...path, key]);
    const computes = get(columns, old) !== undefined && !/Denormalize$|JSON/.test(step.type);
    if (inSchema || (fromInput && !computes)) this.renameMember([...path, "columns"]);
    for (const position of inSchema ? listAt(settings, "rows").keys() : [])
      this.renameMember([...path, "rows", String(position)]);

    const lists = (key: string) => textsAt(settings, key).includes(old);
    const isKey = get(settings, "on", old) !== undefined || lists("min") || lists("max");
    const isAdded = fromLookup && listsLookup && (columns ? lists("columns") : !isKey);
    const isPassed = fromInput && !hasOther && !computes && !lists("drop");
    const isRejected = settings.has("input") ? fromInput : inSchema || records.length > 0;
    return Object.keys(step.ports).filter((port) =>
      port === "reject" ? isRejected : inSchema || isAdded || isPassed || records.includes(port),
    );
  }

  private throughMap(step: Step): string[] {
    const { old, name, holder } = this.renaming;
    const lookups = this.lookupsOf(step);
    const aliases = this.inputsOf(step).length ? ["", ...lookups] : lookups;
    for (const alias of lookups) this.renameMember([...step.path, "lookups", alias, "on"]);

    const outputs = keysAt(step.settings, "outputs").filter((port) => {
      const path = [...step.path, "outputs", port];
      if (samePath(holder, path)) return !this.hasInSchema(step, "outputs", port);
      const pass = textsAt(step.settings, "outputs", port, "pass");
      const passes = (alias: string) =>
        pass.includes(qualified(alias, old)) ||
        (pass.includes(qualified(alias, "*")) &&
          !pass.includes(`-${old}`) &&
          !pass.includes(`-${qualified(alias, old)}`));
      this.rewrite([...path, "pass"], (item) => {
        const sign = item.startsWith("-") ? "-" : "";
        const alias = aliases.find((alias) => item === sign + qualified(alias, old));
        return alias === undefined ? item : sign + qualified(alias, name);
      });

      const isFixed = this.hasInSchema(step, "outputs", port);
      const alias = [...aliases, "", ...keysAt(step.settings, "lookups")].find(passes);
      const arrivesRenamed = alias !== undefined && aliases.includes(alias);
      const leavesRenamed = isFixed ? this.isOrigin(step, "outputs", port) : arrivesRenamed;
      if (leavesRenamed) this.renameMember([...path, "columns"]);
      // A schema's column that nothing sets is null, so one whose name no longer matches is mapped explicitly.
      if (alias !== undefined && arrivesRenamed !== leavesRenamed) {
        const expression = qualified(alias, arrivesRenamed ? name : old);
        const isComputed = get(step.settings, "outputs", port, "columns", old) !== undefined;
        this.keys.push(removeColumn(path, { name, expression, isComputed: false }));
        if (!isComputed) this.keys.push(set([...path, "columns", leavesRenamed ? name : old], expression));
      }
      return leavesRenamed;
    });
    const rejects = aliases.includes("") && !get(step.settings, "outputs", "reject");
    return rejects ? [...outputs, "reject"] : outputs;
  }

  private inCode(step: Step, loops: string[]): void {
    const inputs = this.inputsOf(step);
    const isGiven = this.isOrigin(step) || (inputs.length > 0 && this.portsOf(step).includes("main"));
    const rows = [
      ...(inputs.length ? ["", "input_row", ...inputs.flatMap(splitPort)] : []),
      ...(isGiven ? ["output_row"] : []),
      ...this.lookupsOf(step),
      ...loops,
    ];
    if (!rows.length) return;
    const flows = this.job.links.filter((link) => link.to === step.name && carriesRows(link));
    const others = ["context", "Var", ...keysAt(step.settings, "lookups"), ...flows.map(({ from }) => from)];
    const code = (java: string) => inJava(java, this.renaming, rows, others);
    walk(
      step.descriptor?.settings ?? {},
      tableAt(this.job.tree.root, ...step.path),
      step.path,
      (text, at, format) => {
        const isCode = format === "expression" || format === "code";
        const renamed = isCode ? code(text) : text.replace(/\{\{.*?\}\}/gs, code);
        if (renamed !== text) this.values.push(set(at, renamed));
      },
    );
  }

  /** The rows of a test start with a header. */
  private inTests(): void {
    const { old, name } = this.renaming;
    const { root } = this.job.tree;
    const spelled = /[,;\t|"]/.test(name) ? `"${name.replaceAll('"', '""')}"` : name;
    const inHeader = (header: string) =>
      header.replace(/[^,;\t|]+/g, (cell) => ([old, `"${old}"`].includes(cell.trim()) ? spelled : cell));
    for (const test of keysAt(root, "tests")) {
      for (const side of ["given", "expect"]) {
        for (const [port, rows] of tableAt(root, "tests", test, side)) {
          const path = ["tests", test, side, port, ...(rows instanceof Map ? ["rows"] : [])];
          if (this.carries(port)) this.rewrite(path, (text) => text.replace(/\S.*/, inHeader));
        }
      }
    }
  }
}
