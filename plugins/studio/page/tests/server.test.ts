// The guard, and `rowmill lsp`.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { chmodSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { pathToFileURL } from "node:url";
import { Project, ROWMILL } from "./harness";

const SECRETS = `include = "shared.toml"
# password = "hidden-comment"
[context]
login = "hidden-override"
api_token = 'hidden-by-name'
pin = { type = "secret", value = 90817263 }
[contexts.prod]
login = "hidden-in-prod"
[settings.db]
url = "postgres://ada:hidden-in-url@localhost/shop"
password = "hidden-setting"
[components.rows]
type = "tFixedFlowInput"
schema = { password = "string" }
rows = [["{{ context.api_token }}"]]
[components.show]
type = "tLogRow"
input = "rows"
`;
const project = new Project({
  "secrets.toml": SECRETS,
  "shared.toml": '[context]\nlogin = { type = "secret" }\n',
  "broken.toml": '[components.a\npassword = "hidden-in-broken\n',
  "Db.java": 'class Db { String password = "hidden-in-java"; }\n',
  "slips.toml": `[context]
a = { type = "password", value = "hidden-by-type" }
b = { secret = true, value = "hidden-by-flag" }
db_password = { type = "strin", value = "hidden-by-name" }\n`,
  "notes.txt": "no job",
  "effects.toml": `[context]\nkey = { type = "secret", command = ["touch", "touched"] }
[components.a]\ntype = "tWarn"\nmessage = '{{ context.key }} {{ new java.io.File("made").createNewFile() }}'
[components.b]\ntype = "tFileTouch"\nfile = "touched"\n`,
});
let address: URL;
before(async () => {
  address = new URL(await project.serve());
});
after(() => project.remove());

function send(method: string, path: string, headers: Record<string, string>, body = "") {
  return new Promise<{ status?: number; policy: string; text: string }>((resolve, reject) => {
    const sent = request(address.origin + path, { method, headers }, async (response) => {
      const text = Buffer.concat(await response.toArray()).toString();
      resolve({
        status: response.statusCode,
        policy: String(response.headers["content-security-policy"]),
        text,
      });
    });
    sent.on("error", reject).end(body);
  });
}

const token = () => ({ authorization: `Bearer ${address.hash.replace("#token=", "")}` });
const ask = async (call: object) =>
  JSON.parse((await send("POST", "/api", token(), JSON.stringify(call))).text);
const read = async (path: string) => (await ask({ call: "read", paths: [path] }))[0];
const draft = async (path: string) => ({ path, text: (await read(path)).text, values: [] });

test("a call needs the token, this host and this origin", async () => {
  const status = async (headers: Record<string, string>, path = "/api") =>
    (await send("POST", path, headers, '{"call":"list"}')).status;
  assert.equal(address.hostname, "127.0.0.1");
  assert.equal(await status({ ...token(), origin: address.origin }), 200);
  assert.equal(await status({}), 401);
  assert.equal(await status({ authorization: "Bearer 0" }), 401);
  assert.equal(await status({ authorization: "Bearer " }, "/token"), 401);
  assert.equal(await status({ ...token(), origin: "http://example.org" }), 403);
  assert.equal(await status({ ...token(), origin: "null" }), 403);
  assert.equal(await status({ ...token(), host: `example.org:${address.port}` }), 403);
  const { policy, text } = await send("GET", "/", {});
  assert.match(policy, /default-src 'none'; script-src 'self';.*frame-ancestors 'none'/);
  assert.ok(!policy.includes("unsafe") && !text.includes(address.hash.slice(7)));
});

test("nothing outside the folder is read or written, nor anything that is no job or routine", async () => {
  const outside = join(project.top, "outside.toml");
  writeFileSync(outside, "# mine\n");
  symlinkSync(outside, project.path("link.toml"));
  symlinkSync(project.top, project.path("up"));
  symlinkSync(join(project.top, "absent.toml"), project.path("dangling.toml"));
  const document = { text: "# theirs\n", version: "", crlf: false, bom: false };
  for (const path of [
    "../outside.toml",
    outside,
    "link.toml",
    "up/outside.toml",
    "up/new/a.toml",
    "dangling.toml",
    ".git/a.toml",
    "notes.txt",
  ]) {
    assert.match((await read(path)).error, /not in Studio's folder|edits only/, path);
    assert.match(
      (await ask({ call: "save", path, document })).error,
      /not in Studio's folder|edits only/,
      path,
    );
  }
  assert.match((await ask({ call: "import", source: "x", into: "../out" })).error, /not in Studio's folder/);
  assert.ok(!(await ask({ call: "list" })).files.includes("link.toml"));
  assert.equal(readFileSync(outside, "utf8"), "# mine\n");
});

test("no answer holds a secret, and a save keeps each, with the file's permissions", async () => {
  const job = await draft("secrets.toml");
  await ask({ call: "run", path: job.path, values: [] });
  let progress = { running: true, log: [] };
  while (progress.running) progress = await ask({ call: "progress", path: job.path });
  const preview = await ask({ call: "preview", job, port: "rows", rows: 5, lane: "rows" });
  const answers = [
    job,
    progress,
    preview,
    await ask({ call: "check", job, connect: false }),
    await read("broken.toml"),
    await read("Db.java"),
    await read("slips.toml"),
  ];
  assert.deepEqual(preview.rows, [["******"]]);
  assert.deepEqual(progress.log[0], { level: "printed", text: "******" });
  assert.doesNotMatch(JSON.stringify(answers), /hidden|90817263/);
  assert.match(job.text, /schema = \{ password = "string" \}/);

  chmodSync(project.path(job.path), 0o640);
  const document = await read(job.path);
  await ask({ call: "save", path: job.path, document: { ...document, text: `${document.text}# more\n` } });
  assert.equal(project.read(job.path), `${SECRETS}# more\n`);
  assert.equal(statSync(project.path(job.path)).mode & 0o777, 0o640);
  const forged = { ...(await read(job.path)), text: 'a = "‹secret 00000000›"' };
  assert.match((await ask({ call: "save", path: job.path, document: forged })).error, /stands for no secret/);
});

test("checking a job runs nothing that has effects", async () => {
  const job = await draft("effects.toml");
  assert.deepEqual(Object.keys((await ask({ call: "check", job, connect: false })).steps), ["a", "b"]);
  assert.ok(!project.has("touched") && !project.has("made"));
});

test("the language server gives mistakes, completions and hovers", () => {
  const uri = pathToFileURL(project.path("edited.toml")).href;
  const lines = [
    "[components.rows]",
    'type = "tFixedFlowInput"',
    'schema = { name = "string", price = "decimal(6,2)" }',
    'rows = [["a", 1]]',
    "[components.kept]",
    'type = "tFilterRow"',
    'input = "rows"',
    `condition = '"😀".equals(nmae)'`,
  ];
  const edit = (last: string) => ({
    method: "textDocument/didChange",
    params: { textDocument: { uri }, contentChanges: [{ text: lines.with(-1, last).join("\n") }] },
  });
  const at = (id: number, method: string, line: number, character: number) => ({
    id,
    method: `textDocument/${method}`,
    params: { textDocument: { uri }, position: { line, character } },
  });
  const messages = [
    { id: 0, method: "initialize", params: {} },
    { method: "textDocument/didOpen", params: { textDocument: { uri, text: lines.join("\n") } } },
    ...[edit('condition = "name.'), at(1, "completion", 7, 18)],
    ...[edit("cond"), at(2, "completion", 7, 4), at(3, "completion", 7, 0)],
    ...[
      edit('condition = "price > 1"'),
      at(4, "hover", 7, 15),
      at(5, "completion", 7, 13),
      at(6, "completion", 6, 9),
      at(7, "hover", 5, 10),
    ],
    { method: "exit" },
  ];
  const frame = (message: object) => {
    const body = JSON.stringify({ jsonrpc: "2.0", ...message });
    return `Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`;
  };
  const { stdout, status } = spawnSync(ROWMILL, ["lsp"], {
    input: messages.map(frame).join(""),
    env: project.env,
    encoding: "utf8",
  });
  const answers = stdout
    .split(/Content-Length: \d+\r\n\r\n/)
    .slice(1)
    .map((body) => JSON.parse(body));
  const result = (id: number) => answers.find((answer) => answer.id === id).result;
  const offers = (id: number, label: string) =>
    assert.ok(
      result(id).some((item: { label: string }) => item.label === label),
      label,
    );
  const published = answers.filter(({ method }) => method).map(({ params }) => params.diagnostics);

  assert.equal(status, 0);
  assert.deepEqual(published[0][0].range, {
    start: { line: 7, character: 25 },
    end: { line: 7, character: 29 },
  });
  assert.match(published[0][0].message, /nmae[\s\S]*`name`/);
  assert.deepEqual(published.at(-1), []);
  offers(1, "toUpperCase");
  offers(2, "condition");
  offers(3, "on_subjob_ok");
  offers(5, "price");
  offers(6, "rows");
  assert.match(result(4).contents.value, /^Gives `boolean`/);
  assert.match(result(7).contents.value, /rows/);
});
