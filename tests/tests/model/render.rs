//! Writes a drawn job as TOML, with a trap at each place where it can be made to fail.

use crate::job::{ChildRole, Job, Layer, Load, LoopKind, Output, PAGES, Paging, SourceKind};

const SCHEMA: &str = r#"schema = { id = "long", at = "long", run = "long" }"#;

#[derive(Default)]
pub struct Rendered {
    /// Each job's file name and text. The outermost is `job.toml`.
    pub files: Vec<(String, String)>,
    pub sites: Vec<Site>,
}

/// A trap, for one page if it is inside a loop.
#[derive(Clone)]
pub struct Site {
    pub name: String,
    /// The position of its load in the job.
    pub load: usize,
    /// Whether it is in the subjob that has the outputs.
    pub is_with_outputs: bool,
}

/// How a subjob is started, and what it knows.
#[derive(Clone)]
struct Entry {
    /// Its trigger, with a comma after it, or nothing.
    trigger: String,
    /// An expression for the page, inside a loop.
    page: Option<String>,
}

/// The components of one job's file.
#[derive(Default)]
struct Components(String);

impl Components {
    fn add(&mut self, name: &str, kind: &str, settings: &str) {
        self.0 += &format!("{name} = {{ type = \"{kind}\", {} }}\n", settings.trim_end_matches([',', ' ']));
    }

    fn into_file(self, name: &str) -> (String, String) {
        (format!("{name}.toml"), format!("[context]\npage = 1\n\n[components]\n{}", self.0))
    }
}

fn retry(times: usize) -> String {
    if times == 0 { String::new() } else { format!(r#"retry = {{ times = {times}, wait = "1ms" }}, "#) }
}

impl Entry {
    fn page(&self) -> String {
        self.page.as_ref().map_or("1".into(), |page| format!("{{{{ {page} }}}}"))
    }

    /// The settings of a tRunJob that passes the page on, and the entry of the child's first subjob.
    fn call(&self, child: &str) -> (String, Self) {
        let settings =
            format!(r#"{}job = "{child}.toml", context = {{ page = "{}" }}, "#, self.trigger, self.page());
        (settings, Self { trigger: String::new(), page: self.page.as_ref().map(|_| "context.page".into()) })
    }
}

pub fn render(job: &Job) -> Rendered {
    let mut rendered = Rendered::default();
    let mut root = Components::default();
    if job.has(Output::SharedConnection) {
        root.add("shared", "tDBConnection", r#"url = "sqlite:shared.db""#);
    }
    if job.has(Output::AutoCommit) {
        root.add("auto", "tDBConnection", r#"url = "sqlite:auto.db", auto_commit = true"#);
    }
    for (position, load) in job.loads.iter().enumerate() {
        let entry = Entry { trigger: String::new(), page: None };
        Renderer { load, position, rendered: &mut rendered }.layer(0, &entry, &mut root);
    }
    if job.has(Output::SharedConnection) {
        root.add("keep", "tDBCommit", r#"connection = "shared""#);
    }
    let load = job.loads.last().unwrap();
    let heads = Vec::from_iter(job.loads.iter().map(Load::head));
    let trigger = if job.waits_for_all { format!("on_all_ok = {heads:?}, ") } else { String::new() };
    let entry = Entry { trigger, page: None };
    Renderer { load, position: job.loads.len() - 1, rendered: &mut rendered }
        .lone_trap("end", &entry, &mut root);
    let (name, text) = root.into_file("job");
    let parallel = if job.is_parallel { 3 } else { 1 };
    // The loads share nothing that the job's file doesn't show, and doubt would run them in order.
    let top = format!("parallel = {parallel}\nassume_independent = true\nkeep_going = {}", job.keep_going);
    rendered.files.push((name, format!("{top}\n\n{text}")));
    rendered
}

struct Renderer<'a> {
    load: &'a Load,
    position: usize,
    rendered: &'a mut Rendered,
}

impl Renderer<'_> {
    fn name(&self, role: &str) -> String {
        format!("{}_{role}", self.load.name)
    }

    /// Adds a trap that reads `input`, and gives its name.
    fn trap(&mut self, role: &str, input: &str, entry: &Entry, file: &mut Components) -> String {
        let name = self.name(role);
        file.add(&name, "tTrap", &format!(r#"input = "{input}", site = "{name} {}""#, entry.page()));
        let pages = if entry.page.is_some() { PAGES } else { 1 };
        let is_with_outputs = ["rows", "among"].contains(&role);
        let site = |page| Site { name: format!("{name} {page}"), load: self.position, is_with_outputs };
        self.rendered.sites.extend((1..=pages).map(site));
        name
    }

    /// Adds a subjob that only holds a trap.
    fn lone_trap(&mut self, role: &str, entry: &Entry, file: &mut Components) {
        let feed = self.name(&format!("{role}_feed"));
        file.add(
            &feed,
            "tFixedFlowInput",
            &format!(r#"{}schema = {{ n = "long" }}, rows = [[0]]"#, entry.trigger),
        );
        self.trap(role, &feed, entry, file);
    }

    fn layer(&mut self, depth: usize, entry: &Entry, file: &mut Components) {
        match self.load.layers.get(depth) {
            None => self.flow(entry, file),
            Some(&Layer::Loop { kind, parallel, retries }) => {
                let each = self.name("each");
                let start = format!("{}{}", entry.trigger, retry(retries));
                let page = match kind {
                    LoopKind::Counting => {
                        file.add(&each, "tLoop", &format!("{start}to = {PAGES}"));
                        format!("{each}.CURRENT_VALUE")
                    }
                    LoopKind::OverRows => {
                        let pages = self.name("pages");
                        let rows = Vec::from_iter((1..=PAGES).map(|page| [page]));
                        file.add(
                            &pages,
                            "tFixedFlowInput",
                            &format!(r#"{start}schema = {{ page = "int" }}, rows = {rows:?}"#),
                        );
                        let trap = self.trap("listing", &pages, entry, file);
                        file.add(&each, "tFlowToIterate", &format!(r#"input = "{trap}""#));
                        format!("{each}.page")
                    }
                };
                let parallel = if parallel > 1 { format!("parallel = {parallel}, ") } else { String::new() };
                let item = Entry { trigger: format!(r#"iterate = "{each}", {parallel}"#), page: Some(page) };
                self.layer(depth + 1, &item, file);
            }
            Some(&Layer::Child { retries, die_on_error, role }) => {
                let call = self.name(&format!("child{depth}"));
                let (settings, inside) = entry.call(&call);
                let retry = retry(retries);
                let commit_state = role == ChildRole::CommitsState;
                file.add(
                    &call,
                    "tRunJob",
                    &format!("{settings}{retry}die_on_error = {die_on_error}, commit_state = {commit_state}, {SCHEMA}"),
                );
                if role == ChildRole::GivesRows {
                    self.trap(&format!("caller{depth}"), &call, entry, file);
                }
                let mut child = Components::default();
                self.layer(depth + 1, &inside, &mut child);
                self.rendered.files.push(child.into_file(&call));
            }
        }
    }

    /// Adds the subjob that moves the rows, and what follows its success and its failure.
    fn flow(&mut self, entry: &Entry, file: &mut Components) {
        let load = self.load;
        let start = Entry { trigger: format!("{}{}", entry.trigger, retry(load.retries)), ..entry.clone() };
        let fresh = match load.source {
            SourceKind::File | SourceKind::Query => self.new_rows(&start, file),
            SourceKind::Child => self.new_rows_of_child(&start, file),
        };
        let rows = self.trap("rows", &fresh, entry, file);
        let (before, after) = load.outputs.split_at(load.outputs_before_trap);
        before.iter().for_each(|&output| self.output(output, &rows, file));
        self.trap("among", &rows, entry, file);
        after.iter().for_each(|&output| self.output(output, &rows, file));

        let on_success = format!(r#"on_subjob_ok = "{rows}", "#);
        let on_failure = format!(r#"on_subjob_error = "{rows}", recovers = {}, "#, load.recovers);
        if load.commits_at_once && load.outputs.contains(&Output::SharedConnection) {
            file.add(&self.name("keep"), "tDBCommit", &format!(r#"{on_success}connection = "shared""#));
        }
        self.lone_trap("next", &Entry { trigger: on_success, ..entry.clone() }, file);
        if load.rolls_back() {
            file.add(&self.name("undo"), "tDBRollback", &format!(r#"{on_failure}connection = "shared""#));
        } else if load.recovers {
            file.add(&self.name("go_on"), "tWarn", &format!(r#"{on_failure}message = "going on""#));
        }
    }

    /// Adds the reader and the watermark, and gives the watermark's name.
    fn new_rows(&mut self, entry: &Entry, file: &mut Components) -> String {
        let Load { name, source, paging, lookback, .. } = self.load;
        let read = self.name("read");
        let fresh = self.name("fresh");
        let Entry { trigger, .. } = entry;
        let page = entry.page();
        if *source == SourceKind::Query {
            let query = format!(
                "select id, at, run from {name} where page = {page} and at >= {{{{ {fresh}.MARK }}}}"
            );
            file.add(
                &read,
                "tDBInput",
                &format!(r#"{trigger}url = "sqlite:source.db", query = "{query}", {SCHEMA}"#),
            );
        } else {
            file.add(
                &read,
                "tFileInputDelimited",
                &format!(r#"{trigger}file = "source/{name}-{page}.csv", {SCHEMA}"#),
            );
        }
        let scope = match (&entry.page, paging) {
            (None, _) => String::new(),
            (Some(_), Paging::Partitioned) => format!(r#"scope = "page {page}""#),
            (Some(_), _) => r#"scope = "all""#.into(),
        };
        let settings =
            format!(r#"input = "{read}", column = "at", key = ["id"], lookback = {lookback}, {scope}"#);
        file.add(&fresh, "tWatermark", &settings);
        fresh
    }

    fn new_rows_of_child(&mut self, entry: &Entry, file: &mut Components) -> String {
        let call = self.name("reader");
        let (settings, inside) = entry.call(&call);
        file.add(&call, "tRunJob", &format!("{settings}{SCHEMA}"));
        let mut child = Components::default();
        let fresh = self.new_rows(&inside, &mut child);
        let trap = self.trap("handing", &fresh, &inside, &mut child);
        child.add("result", "tBufferOutput", &format!(r#"input = "{trap}""#));
        self.rendered.files.push(child.into_file(&call));
        call
    }

    fn output(&self, output: Output, input: &str, file: &mut Components) {
        let path = self.load.file_of(output);
        let append = format!(r#"file = "{path}", append = true"#);
        let table = format!(r#"table = "{}""#, self.load.name);
        let by_url = format!(r#"{table}, url = "sqlite:{path}""#);
        let (role, kind, settings) = match output {
            Output::Csv => ("csv", "tFileOutputDelimited", append),
            Output::JsonLines => ("json", "tFileOutputJSON", append),
            Output::Table => ("table", "tDBOutput", by_url),
            Output::CommitEvery(rows) => ("groups", "tDBOutput", format!("{by_url}, commit_every = {rows}")),
            Output::SharedConnection => ("shared", "tDBOutput", format!(r#"{table}, connection = "shared""#)),
            Output::AutoCommit => ("auto", "tDBOutput", format!(r#"{table}, connection = "auto""#)),
        };
        file.add(&self.name(role), kind, &format!(r#"input = "{input}", {settings}"#));
    }
}
