//! Naming what a component reads or writes, by OpenLineage's conventions.
//!
//! It goes by the names of settings, so it serves any pack that names them as Rowmill's do: `file` for a file, and
//! `url` or `connection` with `table` or `query` for a database.

use std::path::{Path, PathBuf};

use reqwest::Url;
use rowmill_sdk::{
    FilePath, Reach, RealPath, Template,
    indexmap::IndexSet,
    serde_json::{self, Value as Json},
};
use rowmill_sdk_host::workbench::{Account, Outline, Outlined};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Dataset {
    pub namespace: String,
    pub name: String,
}

impl Dataset {
    /// Those that `step` has read or written in this run.
    pub fn of(account: &Account, job: &Outline, step: &Outlined) -> IndexSet<Self> {
        let has_rows = match step.reach {
            Reach::Nothing => false,
            Reach::Reads => step.inputs.is_empty() && !step.ports.is_empty(),
            Reach::Writes => !step.inputs.is_empty(),
        };
        let runs = step.resolved.iter().filter(|_| has_rows && step.tally.is_some());
        let files = runs.clone().filter_map(|settings| serde_json::from_value(settings["file"].clone()).ok());
        let files = files.filter(|file: &FilePath| !file.is_standard_stream()).map(|file| file.path);
        // The files of a loop are one dataset, which is the folder that holds them all.
        let file = files.map(plain_path).reduce(common_start).and_then(|path| Self::file(&path));
        file.into_iter()
            .chain(runs.filter_map(|settings| Self::table(account, job, step, settings)))
            .collect()
    }

    fn file(path: &Path) -> Option<Self> {
        let text = path.to_string_lossy();
        if !text.contains("://") {
            return Some(Self { namespace: "file".into(), name: text.into() });
        }
        let url = Url::parse(&text).ok()?;
        let path =
            percent_encoding::percent_decode_str(url.path().trim_start_matches('/')).decode_utf8_lossy();
        Some(Self {
            namespace: server(url.scheme(), url.host_str()?, url.port().map(u64::from)),
            name: path.into(),
        })
    }

    fn table(account: &Account, job: &Outline, step: &Outlined, settings: &Json) -> Option<Self> {
        let table = text(&settings["table"]).or_else(|| {
            let query = text(&settings["query"]).filter(|_| step.reach == Reach::Reads)?;
            Some(only_table(&query).unwrap_or_else(|| format!("query:{}/{}", job.name, step.name)))
        })?;
        let login = match settings["connection"].as_str() {
            // A child job may use the connection of a job that runs it.
            Some(name) => {
                let mut steps = [job].into_iter().chain(&account.jobs).flat_map(|job| &job.components);
                steps.find(|other| other.name == name)?.resolved.last()?
            }
            None => settings,
        };
        let (namespace, database) = database(login)?;
        let schema = text(&settings["db_schema"]).or_else(|| match namespace.split(':').next() {
            _ if table.contains(['.', ':']) => None,
            Some("postgres") => Some("public".into()),
            Some("mssql") => Some("dbo".into()),
            _ => None,
        });
        // A table that is named with its database needs no other.
        let levels = if namespace.starts_with("mysql:") { 2 } else { 3 };
        let is_whole = table.split('.').count() + usize::from(schema.is_some()) >= levels;
        let parts = [database.filter(|_| !is_whole), schema, Some(table)];
        Some(Self { namespace, name: Vec::from_iter(parts.into_iter().flatten()).join(".") })
    }
}

/// A setting that is plain text, or a template.
fn text(setting: &Json) -> Option<String> {
    let template = || serde_json::from_value::<Template>(setting.clone()).ok();
    setting.as_str().map(String::from).or_else(|| Some(template()?.to_text()))
}

/// An absolute path with no `..`, so that two jobs give one file the same name.
fn plain_path(path: PathBuf) -> PathBuf {
    if path.to_string_lossy().contains("://") {
        return path;
    }
    let in_real_folder =
        || Some(Path::new(".").join(path.parent()?).real_path().ok()?.join(path.file_name()?));
    in_real_folder().or_else(|| std::path::absolute(&path).ok()).unwrap_or(path)
}

fn common_start(one: PathBuf, other: PathBuf) -> PathBuf {
    one.ancestors().find(|start| other.starts_with(start)).unwrap_or(&one).into()
}

fn server(scheme: &str, host: &str, port: Option<u64>) -> String {
    format!("{scheme}://{host}{}", port.map(|port| format!(":{port}")).unwrap_or_default())
}

/// The namespace and the database that a component logs in to. Nothing else of its URL is kept.
fn database(login: &Json) -> Option<(String, Option<String>)> {
    let template = serde_json::from_value::<Template>(login["url"].clone()).ok();
    let url = template.as_ref().map(Template::to_url).or_else(|| text(&login["url"]))?;
    let (scheme, rest) = url.strip_prefix("jdbc:").unwrap_or(&url).split_once(':')?;
    let (scheme, usual_port) = match scheme {
        "sqlite" => {
            let written = text(&login["url"])?;
            let file = written.split_once("sqlite:")?.1.split('?').next()?;
            let folder = template.map(|template| template.folder).unwrap_or_default();
            let path = plain_path(folder.join(file.strip_prefix("//").unwrap_or(file)));
            return Some((format!("sqlite:{}", path.display()), None));
        }
        "postgres" | "postgresql" => ("postgres", Some(5432)),
        "mysql" | "mariadb" => ("mysql", Some(3306)),
        "mssql" | "sqlserver" => ("mssql", Some(1433)),
        "oracle" => ("oracle", Some(1521)),
        other => (other, None),
    };
    // With an `@` after the host, a password may not have been percent-encoded, and the host may be a part of it.
    let parsed = Url::parse(&format!("db:{}", rest.split(';').next()?)).ok();
    let parsed = parsed.filter(|url| {
        url.has_host() && url.as_str().matches('@').count() <= usize::from(!url.username().is_empty())
    });
    let host = text(&login["host"]).or_else(|| Some(parsed.as_ref()?.host_str()?.into()));
    let port = login["port"].as_u64().or_else(|| Some(parsed.as_ref()?.port()?.into())).or(usual_port);
    let in_url = parsed.as_ref().map(|url| url.path().trim_matches('/').to_owned());
    let database = text(&login["database"]).or(in_url).filter(|name| !name.is_empty());
    Some((host.map_or(scheme.into(), |host| server(scheme, &host, port)), database))
}

/// The table of a query that plainly reads just one. Any other query is a dataset of its own, as a view would be.
fn only_table(query: &str) -> Option<String> {
    let words: Vec<_> = query.trim_end_matches([';', ' ', '\n']).split_whitespace().collect();
    let is = |word: &str, keyword: &str| word.eq_ignore_ascii_case(keyword);
    let from = words.iter().position(|word| is(word, "from"))?;
    let selects = query.to_lowercase().matches("select").count();
    // A column that is computed or renamed is not the table's column of that name.
    let is_name = |text: &str| {
        !text.is_empty() && text.chars().all(|letter| letter.is_alphanumeric() || "_.\"`".contains(letter))
    };
    let list = words.get(1..from)?.join(" ");
    let has_plain_columns = list.split(',').map(str::trim).all(|column| column == "*" || is_name(column));
    let ends_there =
        words.get(from + 2).is_none_or(|next| ["where", "order", "limit"].iter().any(|end| is(next, end)));
    let table = words.get(from + 1).filter(|table| is_name(table))?;
    (is(words[0], "select") && selects == 1 && has_plain_columns && ends_there)
        .then(|| table.replace(['"', '`'], ""))
}
