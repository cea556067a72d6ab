// The names of files and of the things in them.

export const folderOf = (path: string): string => path.slice(0, path.lastIndexOf("/") + 1);
export const fileNameOf = (path: string): string => path.slice(path.lastIndexOf("/") + 1);
export const stemOf = (path: string): string => fileNameOf(path).replace(/\.[^.]*$/, "");
export const extensionOf = (path: string): string => path.slice(path.lastIndexOf("."));
export const layoutOf = (job: string): string => job.replace(/\.toml$/, ".layout.json");

/** The file that `written` names, in the file `from`. */
export function resolve(from: string, written: string): string {
  const parts = from.split("/").slice(0, -1);
  for (const part of written.split(/[/\\]/)) {
    if (part === ".." && parts.length && parts.at(-1) !== "..") parts.pop();
    else if (part !== ".") parts.push(part);
  }
  return parts.join("/");
}

/** How the file `from` names the file `to`. */
export function relative(from: string, to: string): string {
  const [here, there] = [from.split("/").slice(0, -1), to.split("/")];
  const parting = here.findIndex((part, depth) => part !== there[depth]);
  const shared = parting < 0 ? here.length : parting;
  return "../".repeat(here.length - shared) + there.slice(shared).join("/");
}

/** Whether expressions can use the name. */
export const isIdentifier = (name: string): boolean => /^[\p{L}_][\p{L}\p{N}_]*$/u.test(name);

/** The first of `name`, `name_2`, `name_3` and so on that is not taken. */
export function freeName(name: string, taken: Iterable<string>): string {
  const used = new Set(taken);
  let free = name;
  for (let number = 2; used.has(free); number++) free = `${name.replace(/_\d+$/, "")}_${number}`;
  return free;
}

/** `tFileInputXML` is `file_input_xml`. */
export const nameForType = (type: string): string =>
  (type.endsWith(".toml") ? stemOf(type) : type.replace(/^.*:/, ""))
    .replace(/^t(?=[A-Z])/, "")
    .replace(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/g, "_")
    .toLowerCase();

/** A port as `input` names it. */
export const portName = (step: string, port: string): string => (port === "main" ? step : `${step}.${port}`);

export function splitPort(written: string): [step: string, port: string] {
  const dot = written.indexOf(".");
  return dot < 0 ? [written, "main"] : [written.slice(0, dot), written.slice(dot + 1)];
}

export const counted = (count: number, noun: string): string =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
