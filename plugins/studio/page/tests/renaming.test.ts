// Renaming a column must leave each job giving the values that it gave.

import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { box, button, eventually, field, Project, shows, tab } from "./harness";
import { scenario } from "./scenario";

async function rename(page: Page, label: string, name: string): Promise<void> {
  await field(page, label).fill(name);
  await page.keyboard.press("Enter");
}

scenario(
  "a column is renamed in expressions, join keys and tests, and is still found in its file",
  () => new Project({}, "orders"),
  async (page, project) => {
    const original = project.read("job.toml");
    await box(page, "orders").dblclick();
    await rename(page, "Name of price", "unit price");
    await shows(page, "Expressions use price");
    await rename(page, "Name of price", "cost");
    await project.holds("job.toml", 'cost = { type = "decimal(8,2)", source = "price" }');
    await tab(page, "Canvas").click();
    await box(page, "customers").dblclick();
    await rename(page, "Name of id", "number");
    await project.holds("job.toml", 'on = { number = "customer_id" }');
    await tab(page, "Canvas").click();
    await box(page, "priced").dblclick();
    await rename(page, "Name of the column total", "amount");
    await project.holds("job.toml", "id,placed,customer,amount");
    project.rowmill("test", "job.toml");
    for (let step = 0; step < 3; step++) await button(page, "Undo").click();
    await eventually(() => assert.equal(project.read("job.toml"), original));
  },
);

const READER = `include = "shared.toml"
[components.rows]
type = "tFileInputDelimited"
file = "rows.csv"
schema = "sale"
`;
const CHAIN = `${READER}[components.dear]
type = "tFilterRow"
input = "rows"
condition = 'rows.price > 1 && !shop.equals("price")'
[components.sorted]
type = "tSortRow"
input = "dear"
by = ["price desc"]
[components.map]
type = "tMap"
input = "sorted"
outputs.main = { pass = ["*"], columns.price = "price * 2" }
outputs.fixed = { pass = ["*"], schema = { price = "int", shop = "string" } }
[components.totals]
type = "tAggregateRow"
input = "map"
columns.price = "sum(price)"
[components.large]
type = "tFilterRow"
input = "totals"
condition = "price > 0"
[components.show]
type = "tLogRow"
input = "large"
[components.save]
type = "tFileOutputDelimited"
input = "map.fixed"
file = "a.csv"
`;
const WRITER = `${READER}[components.save]
type = "tFileOutputDelimited"
input = "rows"
file = "b.csv"
schema = { price = "int" }
`;

scenario(
  "a shared schema's column is renamed in every job, and a slip is mended without a source",
  () =>
    new Project({
      "a.toml": CHAIN,
      "b.toml": WRITER,
      "shared.toml": '[schemas.sale]\nshop = "string"\nprice = "int"\n',
      "rows.csv": "shop,price\nLyon,1\nOslo,2\nBergen,3\n",
    }),
  async (page, project) => {
    const results = () =>
      ["a", "b"].map((job) => project.rowmill("run", `${job}.toml`) + project.read(`${job}.csv`));
    const before = results();
    await box(page, "rows").dblclick();
    await rename(page, "Name of price", "cost");
    await project.holds("shared.toml", 'source = "price"');
    await project.holds("a.toml", `'rows.cost > 1 && !shop.equals("price")'`);
    await project.holds("b.toml", "cost");
    assert.deepEqual(results(), before);

    project.write(
      "shared.toml",
      '[schemas.sale]\nshoop = "string"\ncost = { type = "int", source = "price" }\n',
    );
    await shows(page.getByRole("alert"), "shoop");
    assert.equal(await page.locator(".strip").count(), 0, "the failure is told once");
    await rename(page, "Name of shoop", "shop");
    await project.holds("shared.toml", 'shop = "string"');
  },
);

scenario(
  "a long name keeps its number in sight, and a quoted line of the job stays in line",
  () =>
    new Project({
      "job.toml":
        '[context]\na = { type = "nope" }\n[components.file_input_delimited_2]\ntype = "tFileInputDelimited"\nfile = "a.csv"\n',
    }),
  async (page) => {
    const name = box(page, "file_input_delimited_2").locator("b");
    await name.click();
    assert.equal(await name.evaluate((element) => element.scrollWidth - element.clientWidth), 0);
    await shows(page.getByRole("alert").locator("pre"), "^^^");
  },
);
