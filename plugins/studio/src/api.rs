//! What the page may ask. `page/src/api.ts` has the same calls, with the types of their answers.

use std::{fs, process::Command};

use rowmill_sdk::{Error, Result, error, indexmap::IndexMap, secrets::is_secret_name};
use rowmill_sdk_host::workbench::{self, Outline, Setup};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::{
    assist::{self, Source, offsets},
    catalogue::Catalogue,
    commands::{self, Lanes},
    folder::{Document, Folder},
    runs::Runs,
    secrets::Unveiled,
};

/// Where the report of the last import is kept, under the folder.
const IMPORT_REPORT: &str = ".rowmill/import-report.json";

pub struct Studio {
    folder: Folder,
    lanes: Lanes,
    runs: Runs,
}

#[derive(Deserialize)]
#[serde(tag = "call", rename_all = "camelCase")]
pub enum Call {
    Catalogue,
    Describe { path: String },
    List,
    Read { paths: Vec<String> },
    Versions { paths: Vec<String> },
    Save { path: String, document: Document },
    Keep { path: String },
    Check { job: Draft, connect: bool },
    Complete { job: Draft, offset: usize },
    Hover { job: Draft, offset: usize },
    Arrange { outline: Outline, sizes: Vec<(f64, f64)> },
    Preview { job: Draft, port: String, rows: usize, lane: String },
    Abandon { lane: String },
    Infer { path: String, source: String, options: Vec<String> },
    CompleteTest { path: String, name: String },
    Run { path: String, context: Option<String>, values: Vec<(String, String)> },
    Progress { path: String },
    Stop { path: String },
    History { path: String },
    Record { id: String },
    Import { source: String, into: String },
    ImportReport,
    Hub { path: String, action: HubAction, words: Vec<String>, input: Option<Json> },
}

/// A job as the page has it, which may differ from its file.
#[derive(Deserialize)]
pub struct Draft {
    path: String,
    text: String,
    context: Option<String>,
    /// As `-p`.
    values: Vec<(String, String)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum HubAction {
    Views,
    Search,
    Get,
    Put,
}

impl Studio {
    pub fn new(folder: Folder) -> Self {
        Self { folder, lanes: Lanes::default(), runs: Runs::default() }
    }

    pub fn answer(&self, call: Call) -> Result<Json> {
        let folder = &self.folder;
        Ok(match call {
            Call::Catalogue => json!(Catalogue::get()?),
            Call::Describe { path } => {
                self.ask(self.rowmill()?.args(["components", "--json"]).arg(folder.editable(&path)?))?
            }
            Call::List => {
                json!({ "name": folder.root.file_name().map(|name| name.to_string_lossy()), "files": folder.list() })
            }
            Call::Read { paths } => each(paths, |path| Ok(json!(folder.read(path)?))),
            Call::Versions { paths } => each(paths, |path| Ok(json!(folder.version(path)?))),
            Call::Save { path, document } => json!(folder.save(&path, &document)?),
            Call::Keep { path } => json!(folder.keep_copy(&path)?),
            Call::Check { job, connect } => self.check(&job, connect)?,
            Call::Complete { job, offset } => json!(self.assist(&job, offset, assist::complete)?),
            Call::Hover { job, offset } => json!(self.assist(&job, offset, assist::hover)?),
            Call::Arrange { outline, sizes } => json!(workbench::open()?.arrange(outline, sizes)?),
            Call::Preview { job, port, rows, lane } => self.preview(&job, &port, rows, &lane)?,
            Call::Abandon { lane } => json!(self.lanes.stop(&lane)),
            Call::Infer { path, source, options } => self.infer(&path, &source, &options)?,
            Call::CompleteTest { path, name } => {
                let mut command = self.rowmill()?;
                command.args(["test", "--update", "-k", &name, "--"]).arg(folder.editable(&path)?);
                json!(self.lanes.run(None, &mut command, "")?.text().map(drop)?)
            }
            Call::Run { path, context, values } => {
                let mut command =
                    self.on_job(&["call", "--follow", "--keep-rejects"], context.as_deref(), &values)?;
                json!(self.runs.start(&path, command.arg(folder.editable(&path)?))?)
            }
            Call::Progress { path } => json!(self.runs.progress(&path)),
            Call::Stop { path } => json!(self.runs.stop(&path)),
            Call::History { path } => {
                self.ask(self.rowmill()?.args(["runs", "--json"]).arg(folder.editable(&path)?))?
            }
            Call::Record { id } => self.ask(self.rowmill()?.args(["runs", "show", "--json", "--", &id]))?,
            Call::Import { source, into } => self.import(&source, &into)?,
            Call::ImportReport => self.import_report()?,
            Call::Hub { path, action, words, input } => self.hub(&path, action, &words, input)?,
        })
    }

    fn rowmill(&self) -> Result<Command> {
        commands::rowmill(&self.folder.root)
    }

    fn ask(&self, command: &mut Command) -> Result<Json> {
        self.lanes.run(None, command, "")?.json()
    }

    /// A command that takes a context, and after that a job.
    fn on_job(&self, words: &[&str], context: Option<&str>, values: &[(String, String)]) -> Result<Command> {
        // Other users can read a command line.
        if let Some((name, _)) = values.iter().find(|(name, _)| is_secret_name(name)) {
            return Err(
                error!("`{name}` is a secret").help("give it an `env`, and set that before Studio starts")
            );
        }
        let mut command = self.rowmill()?;
        command.args(words).args(context.map(|name| format!("--context={name}")));
        command.args(values.iter().map(|(name, value)| format!("--param={name}={value}"))).arg("--");
        Ok(command)
    }

    fn source(&self, job: &Draft) -> Result<(Source, Unveiled)> {
        let unveiled = self.folder.vault.unveil(&job.text)?;
        let setup = Setup {
            context_name: job.context.clone(),
            context: job.values.iter().map(|(name, value)| (name.clone(), value.as_str().into())).collect(),
            context_folder: self.folder.root.clone(),
            ..Setup::of(self.folder.editable(&job.path)?)
        };
        Ok((Source { setup, text: unveiled.text.clone() }, unveiled))
    }

    /// `offset` counts as JavaScript does.
    fn assist<T>(&self, job: &Draft, offset: usize, help: fn(&Source, usize) -> Result<T>) -> Result<T> {
        let (source, unveiled) = self.source(job)?;
        help(&source, unveiled.unveiled_offset(offsets::from_utf16(&job.text, offset)))
    }

    fn check(&self, job: &Draft, connect: bool) -> Result<Json> {
        let (mut source, unveiled) = self.source(job)?;
        source.setup.connect = connect;
        let account = source.check()?;
        let in_page = |offset| offsets::to_utf16(&job.text, unveiled.veiled_offset(offset));
        let mistakes = account.mistakes.iter().map(|mistake| {
            json!({
                "text": mistake.text,
                "help": mistake.help,
                "component": mistake.component,
                "file": mistake.file.as_deref().and_then(|file| self.folder.name_of(file)),
                "line": mistake.line,
                "range": source.range_of(mistake).map(|range| [in_page(range.start), in_page(range.end)]),
            })
        });
        let mut steps = IndexMap::new();
        for outline in account.jobs.iter().take(1) {
            for step in outline.components.iter().filter(|step| step.composite.is_none()) {
                let has_parts = !step.children.is_empty();
                steps.insert(
                    &step.name,
                    json!({ "ports": step.ports, "reach": step.reach, "hasParts": has_parts }),
                );
            }
            for composite in outline.composites.iter().filter(|composite| composite.step.composite.is_none())
            {
                let columns = |link| assist::columns_of(outline, link);
                let ports: IndexMap<_, _> =
                    composite.outputs.iter().map(|(port, link)| (port, columns(link))).collect();
                let reach = composite.step.descriptor.reach;
                steps.insert(
                    &composite.step.name,
                    json!({ "ports": ports, "reach": reach, "hasParts": true }),
                );
            }
        }
        Ok(json!({ "mistakes": mistakes.collect::<Vec<_>>(), "steps": steps, "context": account.context }))
    }

    fn preview(&self, job: &Draft, port: &str, rows: usize, lane: &str) -> Result<Json> {
        let words = ["preview", "--json", "--stdin", "--rows", &rows.to_string()];
        let mut command = self.on_job(&words, job.context.as_deref(), &job.values)?;
        command.arg(self.folder.editable(&job.path)?).arg(port);
        self.lanes.run(Some(lane), &mut command, &self.folder.vault.unveil(&job.text)?.text)?.json()
    }

    /// The job that `rowmill infer` prints for `source`, which starts at the folder of the job at `path`.
    fn infer(&self, path: &str, source: &str, options: &[String]) -> Result<Json> {
        let job = self.folder.editable(path)?;
        let mut command = commands::rowmill(job.parent().unwrap_or(&job))?;
        command.arg("infer").args(options.iter().map(|option| format!("--{option}")));
        let text = self.lanes.run(Some("infer"), command.args(["--", source]), "")?.text()?;
        Ok(json!(self.folder.vault.veil(&job, &text)?))
    }

    fn import(&self, source: &str, into: &str) -> Result<Json> {
        let report = self.folder.root.join(IMPORT_REPORT);
        fs::create_dir_all(report.parent().unwrap_or(&report))?;
        let mut command = self.rowmill()?;
        command.arg("import").arg("--out").arg(self.folder.inside(into)?).arg("--report").arg(report);
        self.lanes.run(None, command.args(["--", source]), "")?.text()?;
        self.import_report()
    }

    /// Each job of the last import, with its file and its notices.
    fn import_report(&self) -> Result<Json> {
        let Ok(stored) = fs::read(self.folder.root.join(IMPORT_REPORT)) else { return Ok(Json::Null) };
        let report: Json = serde_json::from_slice(&stored)?;
        let jobs = report["jobs"].as_array().ok_or_else(|| error!("{IMPORT_REPORT} lists no jobs"))?;
        let shown = |job: &Json| {
            let path = self.folder.name_of(job["file"].as_str()?.as_ref())?;
            Some(json!({ "path": path, "notices": job["notices"] }))
        };
        Ok(jobs.iter().filter_map(shown).collect())
    }

    fn hub(&self, path: &str, action: HubAction, words: &[String], input: Option<Json>) -> Result<Json> {
        let (action, lane) = match action {
            HubAction::Views => ("views", None),
            HubAction::Search => ("search", Some("hub")),
            HubAction::Get => ("get", None),
            HubAction::Put => ("put", None),
        };
        let mut command = self.rowmill()?;
        command.args(["hub", action, "--"]).arg(self.folder.inside(path)?).args(words);
        self.lanes.run(lane, &mut command, &input.unwrap_or_default().to_string())?.json()
    }
}

/// An answer for each file, so that one that can't be read doesn't hide the others.
fn each(paths: Vec<String>, answer: impl Fn(&str) -> Result<Json>) -> Json {
    paths.iter().map(|path| answer(path).unwrap_or_else(|error| failure(&error))).collect()
}

pub fn failure(error: &Error) -> Json {
    let help = error.help.as_ref().map(|help| format!("\nhelp: {help}")).unwrap_or_default();
    json!({ "error": format!("{error}{help}") })
}
