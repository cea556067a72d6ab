// Times Studio on the folder that tests/bench/studio.py has made: `bench.ts FOLDER MEASURE...`. Prints each
// measure's times in milliseconds, as JSON.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import type { Locator, Page } from "playwright-core";
import { box, button, field, launch, newTab, ROWMILL, shows } from "./harness";

const [folder = "", ...wanted] = process.argv.slice(2);
const browser = await launch();

/** Starts Studio on one of the folder's projects. `use` also gets the time at which the command was given. */
async function inStudio(
  project: string,
  use: (page: Page, started: number) => Promise<number[]>,
): Promise<number[]> {
  const page = await newTab(browser, []);
  const started = performance.now();
  const studio = spawn(ROWMILL, ["studio", "--no-open", join(folder, project)]);
  try {
    const [address] = await once(studio.stdout, "data");
    await page.goto(String(address).trim(), { waitUntil: "commit" });
    return await use(page, started);
  } finally {
    studio.kill();
    await page.close();
  }
}

/** The time from an event of the keyboard or the mouse to the end of the frame that first shows `selector`. */
async function timeTo(
  page: Page,
  selector: string,
  event: string,
  act: () => Promise<void>,
): Promise<number> {
  await page.evaluate(`window.timed = new Promise((done) => addEventListener("${event}", ({ timeStamp }) => {
    const look = () => document.querySelector('${selector}') ? setTimeout(() => done(performance.now() - timeStamp)) : requestAnimationFrame(look);
    requestAnimationFrame(look);
  }, { once: true, capture: true })); 0`);
  await act();
  return page.evaluate("window.timed");
}

async function repeat(count: number, measure: () => Promise<number | number[]>): Promise<number[]> {
  const times: number[] = [];
  for (let round = 0; round < count; round++) times.push(...[await measure()].flat());
  return times;
}

const mistakeIn = (project: string) => () =>
  inStudio(project, async (page) => {
    await box(page, "filter_0").click();
    await field(page, "Condition").press("Control+Home");
    return repeat(7, async () => {
      await page.waitForTimeout(400);
      const time = await timeTo(page, ".inspector .mistake", "keydown", () => page.keyboard.press("x"));
      await page.keyboard.press("Backspace");
      await page.locator(".inspector .mistake").waitFor({ state: "detached" });
      return time;
    });
  });

/** The time between frames, while the mouse drags something along a line. */
async function framesOfDrag(page: Page, from: Locator, [across, down]: [number, number]): Promise<number[]> {
  await page.waitForTimeout(500);
  await from.hover();
  const { x = 0, y = 0 } = (await from.boundingBox()) ?? {};
  await page.mouse.down();
  await page.evaluate(
    "window.times = []; requestAnimationFrame(function note(time) { times.push(time); requestAnimationFrame(note); })",
  );
  await page.mouse.move(x + across, y + down, { steps: 100 });
  const times: number[] = await page.evaluate("window.times");
  await page.keyboard.press("Escape");
  return times.slice(1).map((time, frame) => time - (times[frame] ?? 0));
}

const MEASURES: Record<string, () => Promise<number[]>> = {
  start: () =>
    repeat(5, () =>
      inStudio("small", async (page, started) => {
        await page.waitForFunction(() => document.querySelector(".box"));
        return [performance.now() - started];
      }),
    ),
  mistake: mistakeIn("small"),
  mistake_in_many: mistakeIn("many"),
  preview: () =>
    inStudio("large", (page) =>
      repeat(7, async () => {
        await page.locator(".react-flow__pane").click({ position: { x: 20, y: 20 } });
        await shows(page, "Select a box or a link");
        return timeTo(page, ".grid td", "click", () => box(page, "filter_0").click());
      }),
    ),
  drag_box: () =>
    inStudio("many", async (page) => {
      await button(page, "Show the whole job").click();
      return framesOfDrag(page, box(page, "filter_150"), [250, 100]);
    }),
  drag_column: () =>
    inStudio("wide", async (page) => {
      await box(page, "map").dblclick();
      await shows(page, "Sample row 1");
      return framesOfDrag(page, button(page, "column_3"), [850, 200]);
    }),
};

const results: Record<string, number[] | undefined> = {};
for (const name of wanted) results[name] = await MEASURES[name]?.();
console.log(JSON.stringify(results));
await browser.close();
