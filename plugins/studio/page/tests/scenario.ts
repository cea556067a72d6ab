// Tests that each use Studio as a person would, in a tab of their own.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import type { Browser, Page } from "playwright-core";
import { launch, newTab, type Project } from "./harness";

let browser: Promise<Browser> | undefined;
after(async () => (await browser)?.close());

/** It fails too if the page throws, or if its content security policy refuses anything. */
export function scenario(
  name: string,
  prepare: () => Project,
  use: (page: Page, project: Project) => Promise<void>,
): void {
  test(name, async (context) => {
    browser ??= launch();
    const project = prepare();
    const faults: string[] = [];
    const page = await newTab(await browser, faults);
    context.after(() => page.close().then(() => project.remove()));
    await page.goto(await project.serve());
    await use(page, project);
    assert.deepEqual(faults, []);
  });
}
