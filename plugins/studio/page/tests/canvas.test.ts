// The canvas, its forms, and the file behind them.

import assert from "node:assert/strict";
import { box, button, drag, eventually, field, Project, shows, tab } from "./harness";
import { scenario } from "./scenario";

const orders = () => new Project({}, "orders");

scenario(
  "a job is drawn from nothing by keyboard, previewed, run and kept as a test",
  () => new Project({ "people.csv": "name;age\nAda;36\n<img src=x>;17\nBo;52\n" }),
  async (page, project) => {
    const add = async (type: string) => {
      await page.keyboard.press("Control+k");
      await field(page, "Search components").fill(type);
      await page.keyboard.press("Enter");
    };
    await button(page, "New job").press("Enter");
    await page.keyboard.type("adults\n");
    await shows(page, "This job has no components yet");
    await add("tFileInputDelimited");
    await field(page, "File").pressSequentially("people.csv");
    await shows(page.getByLabel("Rows at file_input_delimited"), "<img src=x>");
    await button(page, "Edit columns").press("Enter");
    await button(page, "Guess from the file").press("Enter");
    await project.holds("adults.toml", 'age = "int"');
    await add("tFilterRow");
    await field(page, "Condition").pressSequentially("aeg > 18");
    await shows(page.getByRole("alert"), "aeg");
    await field(page, "Condition").fill("ag");
    await page.keyboard.press("Control+Space");
    await page.getByRole("option", { name: /^age/ }).click();
    await page.keyboard.type(" >= 18");
    await shows(page.locator(".text-field .type"), "boolean");
    await shows(page, "2 rows");
    await add("tFileOutputDelimited");
    await field(page, "File").fill("out.csv");
    await project.holds("adults.toml", "out.csv");
    assert.equal(
      project.read("adults.toml"),
      `[components.file_input_delimited]
type = "tFileInputDelimited"
file = "people.csv"
schema = { name = "string", age = "int" }

[components.filter_row]
type = "tFilterRow"
input = "file_input_delimited"
condition = "age >= 18"

[components.file_output_delimited]
type = "tFileOutputDelimited"
input = "filter_row"
file = "out.csv"
`,
    );
    await eventually(async () => assert.equal(await page.locator(".badge").count(), 0));
    await button(page, "Keep as a test").press("Enter");
    await shows(page, "Kept as the test");
    assert.match(project.read("adults.toml"), /expect.filter_row = """\nname,age\nAda,36\nBo,52\n"""/);
    project.rowmill("test", "adults.toml");
    assert.ok(!project.has("out.csv"));

    await page.keyboard.press("F6");
    await shows(page.locator(".outcome"), "succeeded");
    await shows(page.locator('[data-link="filter_row file_output_delimited"]'), "2");
    assert.equal(project.read("out.csv"), "name,age\nAda,36\nBo,52\n");
  },
);

scenario(
  "boxes are linked, moved, copied, renamed and removed, and undo takes it all back",
  orders,
  async (page, project) => {
    const original = project.read("job.toml");
    await tab(page, "Palette").click();
    await button(page, "Add tLogRow")
      .first()
      .dragTo(page.locator(".react-flow__pane"), { targetPosition: { x: 60, y: 40 } });
    await box(page, "orders").hover();
    await drag(page, box(page, "orders").locator(".reject"), box(page, "log_row"));
    await project.holds(
      "job.toml",
      '[components.log_row]\ntype = "tLogRow"\ninput = "orders.reject"\n\n# rowmill test',
    );
    assert.ok(!project.has("job.layout.json"));

    const linked = project.read("job.toml");
    await drag(page, box(page, "invoices"), [0, 60]);
    await project.holds("job.layout.json", '"invoices": [');
    assert.equal(project.read("job.toml"), linked);

    await box(page, "customers").click();
    await page.keyboard.press("Control+c");
    await page.keyboard.press("Control+v");
    await project.holds(
      "job.toml",
      '[components.customers_2]\ntype = "tFileInputDelimited"\nfile = "customers.csv"',
    );
    await box(page, "invoices").hover();
    await drag(page, box(page, "invoices").locator(".trigger.source"), box(page, "customers_2"));
    await field(page, "Trigger after invoices").selectOption("run_if");
    await project.holds("job.toml", 'run_if = { after = "invoices", condition = "true" }');

    await box(page, "orders").click();
    await page.keyboard.press("F2");
    await shows(page, "It is named in 6 places");
    await page.keyboard.type("sales\n");
    await project.holds("job.toml", "given.sales =");
    await project.holds("job.layout.json", '"sales"');
    await box(page, "invoices").click();
    await page.keyboard.press("Delete");
    await eventually(() => assert.doesNotMatch(project.read("job.toml"), /components.invoices|run_if/));

    while (await button(page, "Undo").isEnabled()) await page.keyboard.press("Control+z");
    await eventually(() =>
      assert.ok(project.read("job.toml") === original && !project.has("job.layout.json")),
    );
  },
);

scenario(
  "the text and the canvas follow each other and the disk, and a conflict keeps both sides",
  orders,
  async (page, project) => {
    const original = project.read("job.toml");
    await box(page, "invoices").click();
    await field(page, "Mode").selectOption("vertical");
    await project.holds("job.toml", 'mode = "vertical"');
    assert.equal(project.read("job.toml"), original.replace('"table"', '"vertical"'));

    project.write("job.toml", original.replaceAll("invoices", "bills").replace("price * quantity", "prise"));
    await shows(box(page, "priced").locator(".badge"), "1");
    await box(page, "bills").waitFor();
    await button(page, "Text").click();
    await shows(page.locator(".cm-lintRange-error"), "prise");
    await field(page, "Text of job.toml").press("Control+Home");
    await page.keyboard.type("[");
    await shows(page, "The text is not valid TOML just now");
    await page.keyboard.press("Control+z");
    await eventually(() => assert.ok(project.read("job.toml").startsWith("#:schema")));

    // The other program writes while the save is on its way.
    await page.route("**/api", (route) => {
      if (route.request().postDataJSON().call === "save") project.write("job.toml", `${original}# theirs\n`);
      return route.continue();
    });
    await page.keyboard.insertText("# mine\n");
    await shows(page.getByRole("alert"), "Yours is in job.toml.conflict-1");
    await page.unroute("**/api");
    assert.match(project.read("job.toml.conflict-1"), /^# mine\n/);
    assert.match(project.read("job.toml"), /# theirs\n$/);
    await button(page, "Use mine").click();
    await project.holds("job.toml", "# mine");
    await project.holds("job.toml.conflict-2", "# theirs");

    project.stop();
    await field(page, "Text of job.toml").pressSequentially("#");
    await shows(page.getByRole("alert"), "are not saved");
  },
);

scenario("an edit that waits behind a slow save outlives the tab", orders, async (page, project) => {
  await button(page, "Text").click();
  await field(page, "Text of job.toml").press("Control+End");
  await page.evaluate(`{
    const send = fetch;
    const isHeld = (request) => request.body.includes('"call":"save"') && !request.keepalive;
    window.fetch = (path, request) => (isHeld(request) ? new Promise(() => {}) : send(path, request));
  }`);
  await page.keyboard.insertText("# first");
  await page.keyboard.insertText(" and last");
  assert.doesNotMatch(project.read("job.toml"), /# first/);
  page.on("dialog", (dialog) => dialog.accept());
  await page.goto("about:blank");
  await project.holds("job.toml", "# first and last");
});

const SLOW = `[context]
pause = "0s"

[contexts.slow]
pause = "60s"

[components.rows]
type = "tFileInputDelimited"
file = "rows.csv"
schema = { n = "int" }

[components.bad]
type = "tLogRow"
input = "rows.reject"

[components.wait]
type = "tSleep"
on_subjob_ok = "rows"
pause = "{{ context.pause }}"
`;

scenario(
  "a run shows its counts while it lasts, can be stopped, and leaves its rejects in the history",
  () => new Project({ "job.toml": SLOW, "rows.csv": "n\n1\ntwelve\n3\n" }),
  async (page) => {
    await field(page, "Context").selectOption("slow");
    await button(page, "Run").click();
    await shows(page.locator('[data-link="rows bad"] b'), "1");
    await shows(page.getByRole("log"), "twelve");
    await page.reload();
    await button(page, "Stop").click();
    await tab(page, "History").click();
    await page.getByRole("button", { name: /^stopped/ }).click();
    await tab(page, "Rejected by rows").click();
    await shows(page.getByLabel("The first rows that rows rejected"), '"twelve"');
  },
);

const COMPONENT = `component = "tStamp"
description = "Adds a stamp."
[parameters]
colour = { type = "string", choices = ["red", "blue"], description = "The colour of the ink." }
[inputs.main]
[outputs]
main = "stamp"
[components.stamp]
type = "tMap"
input = "input"
outputs.main = { pass = ["*"], columns.colour = "parameters.colour" }
`;

scenario(
  "a component that Studio has never heard of gets its form",
  () => new Project({ "tStamp.toml": COMPONENT }, "orders"),
  async (page, project) => {
    await box(page, "orders").click();
    await tab(page, "Palette").click();
    await button(page, "Add tStamp").click();
    await shows(page, "The colour of the ink.");
    await field(page, "Colour").selectOption("blue");
    await project.holds("job.toml", 'type = "tStamp.toml"\ninput = "orders"\ncolour = "blue"');
    await button(page, "Show rows").click();
    await shows(page.getByLabel("Rows at stamp"), "blue");
  },
);
