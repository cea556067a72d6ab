// The editors of maps, schemas, record types and contexts, and the screens of the project, an import and a hub.

import assert from "node:assert/strict";
import { box, button, drag, eventually, field, Project, shows, tab } from "./harness";
import { scenario } from "./scenario";

scenario(
  "a tMap is mapped, joined and filtered, and shows each value for a sample row",
  () => new Project({}, "orders"),
  async (page, project) => {
    const type = async (name: RegExp, text: string) => {
      await page.getByRole("button", { name }).click();
      await page.keyboard.press("Control+a");
      await page.keyboard.type(text);
      await page.keyboard.press("Enter");
    };
    const main = page.getByRole("region", { name: "Output main" });
    await box(page, "priced").dblclick();
    await shows(main, "37.50");
    await button(page, "Next sample row").click();
    await shows(main, "249.00");

    await drag(page, button(page, "customer.city"), main.locator("header h3"));
    await project.holds("job.toml", 'pass = ["id", "placed", "customer.city"]');
    await page.getByRole("button", { name: /^Join key customer.id/ }).click();
    await page.keyboard.press("Control+a");
    await page.keyboard.press("Delete");
    await page.keyboard.press("Enter");
    await eventually(() => assert.doesNotMatch(project.read("job.toml"), /id = "customer_id"/));
    await drag(page, button(page, "quantity"), button(page, "customer.id"));
    await project.holds("job.toml", 'on = { id = "quantity" }');
    assert.doesNotMatch(await field(page, "Add a lookup").innerText(), /invoices/);
    await field(page, "Name of the column placed").fill("id");
    await page.keyboard.press("Enter");
    await shows(page, "The name id is taken");
    await drag(
      page,
      button(page, "customer_id"),
      page.getByRole("button", { name: /^Join key customer.id/ }),
    );
    await field(page, "Join of customer").selectOption("inner");
    await field(page, "Match model of customer").selectOption("first");
    await project.holds("job.toml", 'on = { id = "customer_id" }, join = "inner", match = "first" }');

    await field(page, "Add a variable").fill("twice");
    await page.keyboard.press("Enter");
    await type(/^Variable twice/, "quantiti * 2");
    await shows(page.getByRole("region", { name: "Variables" }).locator(".mistake"), "quantiti");
    await type(/^Variable twice/, "quantity * 2");
    await type(/^Filter of main/, "Var.twice > 2");
    await field(page, "Name of the variable twice").fill("double_it");
    await page.keyboard.press("Enter");
    await project.holds("job.toml", 'filter = "Var.double_it > 2"');

    await field(page, "Add an output").fill("unknown");
    await page.keyboard.press("Enter");
    const unknown = page.getByRole("region", { name: "Output unknown" });
    await field(page, "Rows of unknown").selectOption("lookup");
    await button(unknown, "Map by name").click();
    await button(page, "Remove the column placed").last().click();
    await project.holds(
      "job.toml",
      '[components.priced.outputs.unknown]\ncatch = "lookup"\npass = ["id", "customer_id", "quantity", "price"]\n',
    );
    await button(page, "customer.name").press("Space");
    await button(unknown, "Add 1 column").press("Enter");
    await project.holds("job.toml", '"price", "customer.name"]');
    await button(unknown, "unknown").click();
    await shows(page.getByLabel("Rows at priced.unknown"), "1004");
  },
);

scenario(
  "the types of record in a file are found, and given keys and parents",
  () =>
    new Project(
      { "job.toml": '[components.feed]\ntype = "tFileInputMSDelimited"\nfile = "discs.txt"\n' },
      "discs",
    ),
  async (page, project) => {
    await box(page, "feed").dblclick();
    await button(page, "Find the record codes").click();
    await shows(page.getByLabel("Rows at feed.record_01"), "Low Tide");
    await field(page, "column2 is a key").check();
    await field(page, "Name of column2").fill("disc");
    await page.keyboard.press("Enter");
    await page.getByRole("button", { name: /^record_02/ }).click();
    await field(page, "Parent").selectOption("record_01");
    await shows(
      page.getByLabel("Rows at feed.record_02").getByRole("row").filter({ hasText: "Updraught" }),
      "Paper Kites",
    );
    await project.holds("job.toml", 'disc = { type = "string", key = true }');
  },
);

const FILL = `[components.rows]
type = "tFixedFlowInput"
schema = { id = "long", name = "string" }
rows = [[1, "Ada"]]
[components.save]
type = "tDBOutput"
input = "rows"
url = "sqlite:shop.db"
table = "people"
table_action = "create_if_not_exists"
`;

scenario(
  "a query's columns are guessed, and its rows are read only on request",
  () => {
    const job =
      '[components.people]\ntype = "tDBInput"\nurl = "sqlite:shop.db"\nquery = "select * from people"\n';
    const project = new Project({ "a.toml": job, "fill.toml": FILL });
    project.rowmill("run", "fill.toml");
    return project;
  },
  async (page, project) => {
    await box(page, "people").dblclick();
    await shows(page, "This job reads more than local files");
    await button(page, "Guess from the source").click();
    await project.holds("a.toml", 'schema = { id = "long", name = "string" }');
    await button(page, "Move name up").click();
    await button(page, "Give them a name").click();
    await project.holds("a.toml", '[schemas.people]\nname = "string"\nid = "long"\n\n[components.people]');
    await button(page, "Show rows").click();
    await shows(page.getByLabel("Rows at people"), "Ada");
  },
);

const USER = `include = "shared.toml"
routines = "Tidy.java"

[components.rows]
type = "tFixedFlowInput"
schema = "person"  # shared
rows = [["{{ Tidy.up(context.city) }}"]]
`;

scenario(
  "what jobs share is edited, searched and renamed across the project",
  () =>
    new Project({
      "a.toml": USER,
      "b.toml": USER,
      "shared.toml":
        '[context]\ncity = "Bergen"\n\n[schemas.person]\nname = "string"\n\n[settings.db]\nurl = "sqlite:a.db"\npassword = "hunter2"\n',
      "Tidy.java":
        "public class Tidy {\n  public static String up(String text) { return text.toUpperCase(); }\n}\n",
    }),
  async (page, project) => {
    const rename = async (group: string, old: string, name: string) => {
      await page
        .getByRole("region", { name: group, exact: true })
        .getByRole("button", { name: new RegExp(`^${old}`) })
        .hover();
      await button(page.getByRole("navigation"), `Rename ${old}`).click();
      await page.keyboard.type(`${name}\n`);
      await page.getByRole("dialog").waitFor({ state: "detached" });
    };
    await rename("Schemas", "person", "customer");
    await rename("Context", "city", "town");
    await rename("Routines", "Tidy", "Clean");
    const renamed = USER.replace("person", "customer").replace("city", "town").replaceAll("Tidy", "Clean");
    await eventually(() =>
      assert.deepEqual(
        [project.read("a.toml"), project.read("b.toml"), project.has("Tidy.java")],
        [renamed, renamed, false],
      ),
    );

    await field(page, "Search").fill("sqlite:a");
    await page.getByRole("region", { name: "In the text" }).getByRole("button").click();
    await field(page, "Add a named context, such as prod").fill("prod");
    await page.keyboard.press("Enter");
    await field(page, "town in prod").fill("Oslo");
    await field(page, "Url").fill("sqlite:b.db");
    await project.holds("shared.toml", '[contexts.prod]\ntown = "Oslo"\n');
    await project.holds("shared.toml", 'url = "sqlite:b.db"\npassword = "hunter2"');
    assert.doesNotMatch(await page.content(), /hunter2/);
    assert.match(project.rowmill("preview", "b.toml", "--context", "prod"), /OSLO/);
  },
);

scenario(
  "a Talend project is imported with its positions, and its blockers are worked through",
  () => new Project(),
  async (page, project) => {
    await button(page.getByRole("main"), "Import from Talend").click();
    await page.getByLabel("Project, workspace").fill(project.talend());
    await button(page, "Import").click();
    await shows(page, "1 of 2 jobs ready");
    await page
      .getByRole("region", { name: "imported/Blocked.toml" })
      .getByRole("button", { name: /tInHouse/ })
      .click();
    await shows(box(page, "tInHouse_1").locator(".badge"), "1");
    await button(page, "Remove the component").click();
    await button(page, "Import from Talend").click();
    await shows(page, "2 of 2 jobs ready");

    await page.getByRole("button", { name: /imported\/Join.toml/ }).click();
    const [lookup, map] = [
      await box(page, "tFixedFlowInput_2").boundingBox(),
      await box(page, "tMap_1").boundingBox(),
    ];
    assert.ok(lookup && map && lookup.x === map.x && lookup.y < map.y, "the lookup is right above the map");
    await tab(page, "Outline").click();
    await page
      .getByRole("navigation")
      .getByRole("button", { name: /^tMap_1/ })
      .click();
    await shows(page.getByLabel("Rows at tMap_1.known"), "Ada!");
    await button(page, "Open the map").click();
    await shows(page.getByRole("region", { name: "Output known" }), "Bergen");
  },
);

scenario(
  "a hub's view is searched, and a record is edited under its model's rules",
  () => {
    const project = new Project({}, "mdm");
    project.rowmill("run", "view_search.toml");
    return project;
  },
  async (page) => {
    await page.getByRole("region", { name: "Hubs" }).getByRole("button").click();
    await field(page, "Search the view").fill("shirt");
    await eventually(async () =>
      assert.doesNotMatch(await page.getByLabel("Rows of Products").innerText(), /mug/i),
    );
    await page.getByRole("row", { name: /shirt/i }).first().click();
    await field(page, "Price").fill("dear");
    await button(page, "Save the record").click();
    await shows(page.getByRole("alert"), "Price");
    await field(page, "Price").fill("77.25");
    await button(page, "Save the record").click();
    await shows(page.locator(".changes ins"), "77.25");
    await shows(page.getByLabel("Rows of Products"), "77.25");

    const rows = page.getByLabel("Rows of Products");
    for (const [way, isSaved] of [
      ["Undo", false],
      ["Redo", true],
      ["Undo", false],
    ] as const) {
      await button(page, way).click();
      await eventually(async () => assert.equal((await rows.innerText()).includes("77.25"), isSaved));
    }
  },
);
