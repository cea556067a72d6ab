//! Steps that share variables and take whole batches, and loops that run their items in groups, give just
//! what single rows and single items give.
//!
//! In the plain run of each random job one component calls `Thread.sleep(0)`, which can't be undone, and has a
//! `max_rejects`, which no chain can foresee. So rows and items go one at a time. The job then runs with neither, and
//! with the sleep alone. `ROWMILL_SEEDS=100..900` tries other seeds.

use std::{collections::BTreeMap, env, fs, ops::Range};

use fastrand::Rng;
use rowmill_tests::rowmill;
use serde_json::Value;

const USUAL_SEEDS: Range<u64> = 0..40;
/// Stands where the plain run sleeps.
const GATE: &str = "GATE";
/// Stands where the plain run has its `max_rejects`.
const LIMIT: &str = "LIMIT";
const SCHEMA: &str = "schema = { id = 'int', n = 'int', s = 'string' }";

fn seeds() -> Range<u64> {
    env::var("ROWMILL_SEEDS").map_or(USUAL_SEEDS, |text| {
        let (from, to) = text.split_once("..").expect("ROWMILL_SEEDS is a range such as 0..500");
        from.parse().unwrap()..to.parse().unwrap()
    })
}

/// A job as it is drawn.
struct Job {
    random: Rng,
    components: Vec<String>,
    /// How many rows or items it has.
    count: usize,
}

impl Job {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        Self { count: random.usize(20..90), random, components: Vec::new() }
    }

    fn add(&mut self, name: &str, kind: &str, settings: &str) {
        self.components.push(format!("{name} = {{ type = '{kind}', {settings} }}"));
    }

    fn pick<const N: usize>(&mut self, choices: [&'static str; N]) -> &'static str {
        choices[self.random.usize(..N)]
    }

    fn key(&mut self) -> &'static str {
        self.pick(["a", "b", "c"])
    }

    /// An `int` expression that reads variables, and may fail for some values of `id`.
    fn number(&mut self, id: &str) -> String {
        let key = self.key();
        match self.random.u8(..14) {
            0..4 => format!(r#"((Integer) globalMap.get("{key}") * 3 + {id}) % 1000"#),
            4 => format!(r#"(Integer) globalMap.getOrDefault("late", -1) + {id}"#),
            5 => format!(r#"(globalMap.containsKey("late") ? {id} : 7)"#),
            6 => format!("context.total + {id}"),
            7 => format!(r#"("" + globalMap.get("text")).length() + {id}"#),
            8 => format!("1000 / ({id} - {})", self.random.usize(..self.count * 2)),
            9 if self.random.bool() => format!("1000 / ({id} % 11 - 10)"),
            _ => format!("{id} * {}", self.random.u8(1..9)),
        }
    }

    /// A statement that changes a variable or prints.
    fn statement(&mut self, id: &str) -> String {
        let (key, number) = (self.key(), self.number(id));
        match self.random.u8(..14) {
            0..5 => format!(r#"globalMap.put("{key}", {number});"#),
            5 => format!(r#"if ({id} % 3 == 0) globalMap.put("{key}", {number});"#),
            6 => format!(r#"if ({id} > 12) globalMap.put("late", {number});"#),
            7 => format!(r#"globalMap.put("text", {id} % 5 == 0 ? null : "é" + {number});"#),
            8 => format!("context.total = (context.total + {number}) % 1000;"),
            9 => format!(r#"System.out.println("at " + {id} + " " + ({number}));"#),
            10 => format!(r#"if ({id} % 7 == 0) globalMap.remove("late");"#),
            11 => format!(r#"((List<Integer>) globalMap.get("list")).add({number});"#),
            _ => format!("int unused = {number};"),
        }
    }

    /// What becomes of the bad rows of `name`, as further settings.
    fn bad_rows(&mut self, name: &str) -> &'static str {
        match self.random.u8(..4) {
            0 => self.write(&format!("{name}_bad"), &format!("{name}.reject")),
            1 => return ", die_on_error = false",
            _ => {}
        }
        ""
    }

    fn write(&mut self, name: &str, input: &str) {
        self.add(name, "tFileOutputDelimited", &format!("input = '{input}', file = 'out/{name}.csv'"));
    }

    /// Adds a step that takes and gives the columns of [`SCHEMA`]. `id` is what its expressions vary by.
    fn step(&mut self, name: &str, input: &str, id: &str) {
        let number = self.number(id);
        let in_row = if id == "id" { "input_row.id" } else { id };
        let (kind, settings) = match self.random.u8(..10) {
            0 | 1 => ("tSetGlobalVar", format!("variables.{} = '{number}'", self.key())),
            2 | 3 => {
                let code = format!("{} output_row.n = {};", self.statement(in_row), self.number(in_row));
                ("tJavaRow", format!("code = '{code}'{}", self.bad_rows(name)))
            }
            4 | 5 => {
                let filter = self.pick(["", "filter = 'id % 4 != 1', "]);
                let output = format!("{{ {filter}pass = ['id', 's'], columns.n = '{number}' }}");
                ("tMap", format!("outputs.main = {output}{}", self.bad_rows(name)))
            }
            6 => ("tFilterRow", format!("condition = '({number}) % 5 != 0'")),
            7 => ("tNormalize", "column = 's', separator = '-'".into()),
            8 => {
                let rows = "schema = { k = 'int' }, rows = [[0], [1], [1], [2]]";
                self.add(&format!("{name}_table"), "tFixedFlowInput", rows);
                let lookup = format!("{{ input = '{name}_table', on.k = 'id % 4', match = 'all' }}");
                let output = format!("{{ pass = ['id', 's'], columns.n = '{number}' }}");
                ("tMap", format!("lookups.t = {lookup}, outputs.main = {output}"))
            }
            _ => ("tLogRow", "header = false".into()),
        };
        self.add(name, kind, &format!("input = '{input}', {settings}"));
    }

    /// Adds up to `most` steps below `input`, and gives the name of the last.
    fn steps(&mut self, input: &str, most: usize, id: &str) -> String {
        let mut last = input.to_owned();
        for position in 0..self.random.usize(..=most) {
            let name = format!("{input}_{position}");
            self.step(&name, &last, id);
            last = name;
        }
        last
    }

    fn source(&mut self) {
        let columns = r#"columns = { id = '(int) row', n = '(int) row % 6', s = '"x-" + row' }"#;
        self.add("rows", "tRowGenerator", &format!("rows = {}, {SCHEMA}, {columns}", self.count));
    }

    /// Its text, with a prejob that sets the variables and a postjob that prints them and `shown`.
    fn finish(mut self, shown: &str) -> String {
        let start = r#"globalMap.put("a", 1); globalMap.put("b", 2); globalMap.put("c", 3);
            globalMap.put("list", new ArrayList<Integer>());"#;
        let end = format!(
            r#"for (String key : "a b c late text list".split(" ")) System.out.println(globalMap.get(key));
            System.out.println(context.total + " " + {shown});"#
        );
        self.add("start", "tJava", &format!("on_component_ok = 'first', code = '''{start}'''"));
        self.add("end", "tJava", &format!("on_component_ok = 'last', code = '''{end}'''"));
        let ends = "first.type = 'tPrejob'\nlast.type = 'tPostjob'";
        format!("context.total = 0\n[components]\n{ends}\n{}\n", self.components.join("\n"))
    }
}

/// A flow whose first and last steps share a variable, so that all its steps are in one span.
fn span(seed: u64) -> String {
    let mut job = Job::new(seed);
    job.source();
    let code = format!(r#"globalMap.put("row", input_row.id); {GATE}"#);
    job.add("top", "tJavaRow", &format!("input = 'rows', code = '{code}'{LIMIT}"));
    for branch in ["left", "right"].into_iter().take(1 + usize::from(job.random.u8(..3) == 0)) {
        job.step(branch, "top", "id");
        let last = job.steps(branch, 3, "id");
        let output = r#"{ pass = ['id', 'n', 's'], columns.row = '"" + globalMap.get("row")' }"#;
        job.add(&format!("{branch}_end"), "tMap", &format!("input = '{last}', outputs.main = {output}"));
        job.write(&format!("{branch}_write"), &format!("{branch}_end"));
    }
    job.finish(r#"globalMap.get("row")"#)
}

fn looping(seed: u64) -> String {
    let mut job = Job::new(seed);
    let id = if job.random.bool() {
        job.source();
        job.add("each", "tFlowToIterate", "input = 'rows'");
        "each.id"
    } else {
        job.add("each", "tLoop", &format!("to = {}", job.count));
        "each.CURRENT_VALUE"
    };
    job.add("gate", "tJava", &format!("iterate = 'each', code = 'int unused = 0; {GATE}'"));
    let mut shown = format!(r#"{id} + " " + each.CURRENT_ITERATION"#);
    let mut trigger = "iterate = 'each'".to_owned();
    for part in 0..job.random.usize(1..=2) {
        let (name, number) = (format!("part{part}"), job.number(id));
        let columns = format!(r#"{SCHEMA}, columns = {{ id = '{id}', n = '{number}', s = '"y-" + {id}' }}"#);
        let row = format!("['{{{{ {id} }}}}', '{{{{ {number} }}}}', 'y-{{{{ {id} }}}}']");
        let (kind, settings) = match job.random.u8(..8) {
            0 | 1 => ("tJava", format!("code = '{}'", job.statement(id))),
            2 => ("tSetGlobalVar", format!("variables.{} = '{number}'", job.key())),
            3 => ("tRowGenerator", format!("rows = 1, {columns}")),
            4 if trigger.starts_with("iterate") => ("tIterateToFlow", columns),
            _ => ("tFixedFlowInput", format!("{SCHEMA}, rows = [{row}{}]", job.pick(["", ", [0, 5, 'z']"]))),
        };
        job.add(&name, kind, &format!("{trigger}, {settings}"));
        if !["tJava", "tSetGlobalVar"].contains(&kind) {
            let varies_by = job.pick(["id", id]);
            let last = job.steps(&name, 2, varies_by);
            job.write(&format!("{name}_write"), &last);
            shown += &format!(r#" + " " + {name}_write.NB_LINE"#);
        }
        if job.random.bool() {
            let code = format!(r#"System.out.println("failed at " + {shown});"#);
            let settings = format!("on_subjob_error = '{name}', recovers = true, code = '{code}'");
            job.add(&format!("{name}_failed"), "tJava", &settings);
        }
        if job.random.bool() {
            trigger = format!("on_subjob_ok = '{name}'");
        }
    }
    job.finish(&shown)
}

/// All that a run shows, by name.
fn outcome(job: &str) -> BTreeMap<String, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("job.toml"), job).unwrap();
    let arguments = ["run", "job.toml", "--quiet", "--stats", "stats.json"];
    let output = rowmill(folder.path()).args(arguments).output().unwrap();
    let (printed, log) =
        (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
    assert!(matches!(output.status.code(), Some(0 | 1)), "the job is invalid:\n{job}\n{log}");

    let mut shown = BTreeMap::new();
    // Steps warn of their bad rows batch by batch. After a failure, one above it has had the rest of its batch.
    let is_compared = |line: &&str| output.status.success() || !line.contains("dropped");
    let mut log: Vec<_> = log.lines().filter(is_compared).collect();
    log.sort_unstable();
    shown.insert("the log".into(), log.join("\n").replace(folder.path().to_str().unwrap(), ""));
    shown.insert("the status".into(), output.status.to_string());
    shown.insert("standard output".into(), printed);
    for entry in fs::read_dir(folder.path().join("out")).into_iter().flatten().map(Result::unwrap) {
        shown.insert(entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap());
    }
    if output.status.success() {
        let stats: Value =
            serde_json::from_slice(&fs::read(folder.path().join("stats.json")).unwrap()).unwrap();
        for component in stats["components"].as_array().unwrap() {
            let counts =
                ["runs", "in", "added", "out", "rejected", "dropped"].map(|key| component[key].to_string());
            shown.insert(format!("the counts of {}", component["name"]), counts.join(" "));
        }
    }
    shown
}

fn compare(draw: fn(u64) -> String) {
    let mut differences = Vec::new();
    for seed in seeds() {
        let job = draw(seed);
        let variant = |gate, limit| outcome(&job.replace(GATE, gate).replace(LIMIT, limit));
        let plain = variant("Thread.sleep(0);", ", max_rejects = 1000");
        let gates = if job.contains(LIMIT) { &["", "Thread.sleep(0);"][..] } else { &[""] };
        for gate in gates {
            let quick = variant(gate, "");
            if let Some(name) =
                plain.keys().chain(quick.keys()).find(|name| plain.get(*name) != quick.get(*name))
            {
                let (plain, quick) = (plain.get(name), quick.get(name));
                let found = format!("{name} differs with the gate {gate:?}");
                differences.push(format!("seed {seed}: {found}\n{job}plain: {plain:?}\nquick: {quick:?}"));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
}

#[test]
fn a_span_gives_what_single_rows_give() {
    compare(span);
}

#[test]
fn groups_give_what_single_items_give() {
    compare(looping);
}
