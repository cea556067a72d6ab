// The calls that the pack answers, as `src/api.rs` has them.

export interface JsonSchema {
  type?: string | string[];
  format?: string;
  description?: string;
  default?: unknown;
  properties?: Record<string, JsonSchema>;
  additionalProperties?: JsonSchema | boolean;
  required?: string[];
  items?: JsonSchema;
  enum?: (string | null)[];
  const?: string;
  anyOf?: JsonSchema[];
  oneOf?: JsonSchema[];
  allOf?: JsonSchema[];
  definitions?: Record<string, JsonSchema>;
}

export type Reach = "Nothing" | "Reads" | "Writes";

export interface Descriptor {
  settings: JsonSchema;
  inputs: "None" | "One" | "Optional" | "Many";
  starts: "First" | "InOrder" | "Last" | "OnEvent";
  reach: Reach;
  rejects: boolean;
  iterates: boolean;
}

export interface ComponentType {
  name: string;
  pack: string;
  descriptor: Descriptor;
}

export interface Catalogue {
  components: ComponentType[];
  common: JsonSchema;
  job: JsonSchema;
}

export interface Column {
  name: string;
  type: string;
  key?: boolean;
  nullable?: boolean;
}

/** By name, the columns of each port, unless only data can tell them. */
export type Ports = Record<string, Column[] | null>;
export type Row = (string | null)[];

export interface Document {
  /** Null if there is no such file. */
  text: string | null;
  version: string;
  crlf: boolean;
  bom: boolean;
  /** The file that a new one takes the place of, and so the permissions of. */
  like?: string;
}

export interface Draft {
  path: string;
  text: string;
  context: string | null;
  values: [string, string][];
}

export interface Message {
  text: string;
  help: string | null;
  component: string | null;
  file: string | null;
  line: number | null;
}

export interface Check {
  mistakes: (Message & { range: [number, number] | null })[];
  /** A step `hasParts` if it is a composite or runs a child job. */
  steps: Record<string, { ports: Ports; reach: Reach; hasParts: boolean }>;
  context: [string, string | null][];
}

export interface Preview {
  columns: Column[] | null;
  rows: Row[];
  failure: Message | null;
  log: string;
}

export interface Progress {
  process: number;
  running: boolean;
  succeeded: boolean;
  sent: Record<string, Record<string, number>>;
  log: { level: string; text: string }[];
  omitted: number;
}

export interface RunSummary {
  id: string;
  process: number;
  context: string;
  started: string;
  seconds: number | null;
  outcome: "running" | "succeeded" | "failed" | "invalid" | "stopped" | "killed";
  error: string | null;
}

export interface RanStep {
  name: string;
  composite: string | null;
  ports: Ports;
  tally: {
    rows_in: number;
    out: number;
    rejected: number;
    dropped: Record<string, number>;
    ports: Record<string, number>;
    rejects: Row[];
    causes: string[];
  } | null;
}

export interface RunRecord {
  run: RunSummary;
  account: { jobs: { components: RanStep[]; composites: { step: RanStep }[] }[]; failures: Message[] };
}

export interface ImportedJob {
  path: string;
  notices: { topic: string; text: string }[];
}

export interface Failure {
  error: string;
}

interface Calls {
  catalogue: [object, Catalogue];
  describe: [{ path: string }, Descriptor];
  list: [object, { name: string | null; files: string[] }];
  read: [{ paths: string[] }, (Document | Failure)[]];
  versions: [{ paths: string[] }, (string | Failure)[]];
  save: [
    { path: string; document: Document },
    { version: string } | { theirs: Document; kept: string | null },
  ];
  keep: [{ path: string }, null];
  check: [{ job: Draft; connect: boolean }, Check];
  complete: [
    { job: Draft; offset: number },
    { label: string; kind: string; detail: string; about: string }[],
  ];
  hover: [{ job: Draft; offset: number }, { about: string; type: string | null } | null];
  arrange: [{ outline: object; sizes: [number, number][] }, [number, number][]];
  preview: [{ job: Draft; port: string; rows: number; lane: string }, Preview];
  abandon: [{ lane: string }, null];
  infer: [{ path: string; source: string; options: string[] }, string];
  completeTest: [{ path: string; name: string }, null];
  run: [Omit<Draft, "text">, null];
  progress: [{ path: string }, Progress | null];
  stop: [{ path: string }, null];
  history: [{ path: string }, RunSummary[]];
  record: [{ id: string }, RunRecord];
  import: [{ source: string; into: string }, ImportedJob[]];
  importReport: [object, ImportedJob[] | null];
  hub: [
    { path: string; action: "views" | "search" | "get" | "put"; words: string[]; input?: object },
    unknown,
  ];
}

/** Studio's process has ended, or is another one now. */
export class Unreachable extends Error {}

export async function call<Name extends keyof Calls>(
  name: Name,
  request: Calls[Name][0],
  options?: Pick<RequestInit, "keepalive">,
): Promise<Calls[Name][1]> {
  return post("/api", sessionStorage.getItem("token") ?? "", { call: name, ...request }, options);
}

/** Moves the key out of the address, where a bookmark or a screenshot would give it away. */
export async function signIn(): Promise<void> {
  const given = new URLSearchParams(location.hash.slice(1));
  const ticket = given.get("ticket");
  const token = ticket ? await post<string>("/token", ticket, {}) : given.get("token");
  if (!token) return;
  sessionStorage.setItem("token", token);
  history.replaceState(null, "", "/");
}

async function post<Answer>(path: string, key: string, body: object, options?: RequestInit): Promise<Answer> {
  const request = { method: "POST", headers: { authorization: `Bearer ${key}` }, body: JSON.stringify(body) };
  const response = await fetch(path, { ...request, ...options }).catch(() => {
    throw new Unreachable("`rowmill studio` is no longer running");
  });
  const answer = await response.json();
  if (response.ok) return answer;
  throw response.status === 401 ? new Unreachable(answer.error) : new Error(answer.error);
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
