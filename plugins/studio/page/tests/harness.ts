// A real `rowmill studio` on a folder of its own, and Chromium to use it with.

import assert from "node:assert/strict";
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { type Browser, chromium, type Locator, type Page } from "playwright-core";

export const REPOSITORY = resolve(import.meta.dirname, "../../../..");
export const ROWMILL = resolve(REPOSITORY, process.env.ROWMILL_BINARY ?? "target/debug/rowmill");
/** Long enough for an unoptimised build on a busy machine. */
const PATIENCE = 30_000;

/** A temporary folder of jobs, with a `ROWMILL_HOME` beside it. */
export class Project {
  readonly top = mkdtempSync(join(tmpdir(), "rowmill-studio-"));
  readonly folder = join(this.top, "sales");
  readonly env = { ...process.env, ROWMILL_HOME: join(this.top, "home") };
  private studio?: ChildProcess;

  /** `example` is a folder under `jobs` to start from. */
  constructor(files: Record<string, string> = {}, example?: string) {
    mkdirSync(this.folder);
    if (example !== undefined) cpSync(join(REPOSITORY, "jobs", example), this.folder, { recursive: true });
    for (const [name, text] of Object.entries(files)) this.write(name, text);
  }

  path = (name: string): string => join(this.folder, name);
  read = (name: string): string => readFileSync(this.path(name), "utf8");
  has = (name: string): boolean => existsSync(this.path(name));

  write(name: string, text: string): void {
    mkdirSync(dirname(this.path(name)), { recursive: true });
    writeFileSync(this.path(name), text);
  }

  /** Runs a command in the folder, which must succeed. */
  rowmill = (...words: string[]): string =>
    execFileSync(ROWMILL, words, { cwd: this.folder, env: this.env, encoding: "utf8", stdio: "pipe" });

  /** Saves a small Talend project beside the folder, and gives its path. */
  talend(): string {
    const env = { ...process.env, PYTHONDONTWRITEBYTECODE: "1" };
    execFileSync("python3", [join(REPOSITORY, "tests/talend/drawn.py")], { cwd: this.top, env });
    return join(this.top, "shop");
  }

  /** Starts Studio, and gives its address. */
  async serve(): Promise<string> {
    const studio = spawn(ROWMILL, ["studio", "--no-open", this.folder], { env: this.env });
    this.studio = studio;
    let log = "";
    studio.stderr.on("data", (text) => {
      log += text;
    });
    const [printed] = await Promise.race([once(studio.stdout, "data"), once(studio, "close")]);
    assert.match(String(printed), /^http:/, log);
    return String(printed).trim();
  }

  stop = (): boolean | undefined => this.studio?.kill();

  remove(): void {
    this.stop();
    rmSync(this.top, { recursive: true, force: true, maxRetries: 3 });
  }

  /** Waits until a file holds some text. */
  holds = (name: string, text: string): Promise<void> =>
    eventually(() => assert.ok(this.read(name).includes(text), `${name} lacks ${text}:\n${this.read(name)}`));
}

export function launch(): Promise<Browser> {
  const onPath = process.env.PATH?.split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.CHROMIUM ?? onPath?.find(existsSync);
  assert.ok(executablePath, "put chromium on PATH, or name it in CHROMIUM");
  return chromium.launch({ executablePath, args: ["--disable-gpu"] });
}

/** A tab of laptop size. `faults` gets each exception, and each thing that the content security policy refuses. */
export async function newTab(browser: Browser, faults: string[]): Promise<Page> {
  const page = await browser.newPage({
    viewport: { width: 1440, height: 850 },
    permissions: ["clipboard-read", "clipboard-write"],
  });
  page.setDefaultTimeout(PATIENCE);
  page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
  page.on("console", (message) => {
    // Chromium's own editing tries to style what is typed over a selection. No script of the page asks for that.
    const isOwnStyling = message.text().includes("inline style") && !message.location().url.endsWith(".js");
    if (message.text().includes("Content Security Policy") && !isOwnStyling) faults.push(message.text());
  });
  return page;
}

/** Waits until `check` no longer throws. */
export async function eventually(check: () => unknown): Promise<void> {
  for (const deadline = Date.now() + PATIENCE; ; await new Promise((resume) => setTimeout(resume, 50))) {
    try {
      await check();
      return;
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

export const box = (page: Page, name: string): Locator =>
  page.locator(`.react-flow__node[data-id="${name}"]`);
export const button = (within: Page | Locator, name: string): Locator =>
  within.getByRole("button", { name, exact: true });
export const field = (within: Page | Locator, name: string): Locator =>
  within.getByLabel(name, { exact: true }).and(within.locator(":not(fieldset)"));
export const tab = (page: Page, name: string): Locator => page.getByRole("tab", { name });
export const shows = (within: Page | Locator, text: string): Promise<void> =>
  within.getByText(text).first().waitFor();

/** Drags with the mouse, in steps, from the middle of one thing to that of another or by a distance. */
export async function drag(page: Page, from: Locator, to: Locator | [number, number]): Promise<void> {
  const middle = async (locator: Locator): Promise<[number, number]> => {
    const place = await locator.boundingBox();
    assert.ok(place);
    return [place.x + place.width / 2, place.y + place.height / 2];
  };
  await from.hover();
  const [x, y] = await middle(from);
  const [endX, endY] = Array.isArray(to) ? [x + to[0], y + to[1]] : await middle(to);
  await page.mouse.down();
  await page.mouse.move(endX, endY, { steps: 8 });
  await page.mouse.up();
}
