//! tFTPFileList, tFTPFileExist and tFTPFileProperties.

use rowmill_sdk::{DateTime, Splits, Template, Variable, jiff::tz::TimeZone, prelude::*};
use rowmill_sdk_files::Missing;

use super::{
    arrivals::Arrivals,
    connection::{Access, Site},
    session::{Directory, join},
};
use crate::remote::{self, Facts, Link, MaskSettings, Store};

/// Runs the subjobs that iterate over it once for each file in a folder of an FTP or SFTP server.
///
/// The list is fixed before the first iteration, and is in name order. A name that could lead outside a
/// local folder fails the job.
///
/// ```toml
/// [context]
/// server = { type = "string", env = "EXAMPLE_FTP_URL" }
///
/// [components.files]
/// type = "tFTPFileList"
/// url = "{{ context.server }}"
/// directory = "outbox"
/// masks = ["*.csv"]
///
/// [components.show]
/// type = "tJava"
/// iterate = "files"
/// code = "System.out.println(files.CURRENT_FILEPATH);"
/// ```
///
/// ```text
/// outbox/prices.csv
/// ```
#[settings]
pub struct FileList {
    #[serde(flatten)]
    directory: Directory,
    #[serde(flatten)]
    masks: MaskSettings,
    /// What to list.
    #[default(Kinds::Files)]
    list: Kinds,
    /// What to do if the folder is not there.
    #[default]
    missing: Missing,
    #[serde(flatten)]
    access: Access,
}

#[settings]
enum Kinds {
    /// All but folders.
    Files,
    /// Only folders.
    Directories,
    /// Files and folders.
    Both,
}

impl Component for FileList {
    fn describe() -> Descriptor {
        Descriptor::source()
            .reach(Reach::Reads)
            .iterates()
            .sets("CURRENT_FILE", Type::String, "The file's name.")
            .sets("CURRENT_FILEPATH", Type::String, "`directory` and its name.")
            .sets("NB_FILE", Type::Int, "How many files there have been so far.")
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let Self { directory, masks, list, missing, access } = self;
        let directory = directory.path()?;
        let (masks, link, own) = (masks.plan(plan), access.plan(plan)?, plan.name().to_owned());
        link.probe_folder(plan, &directory, &masks, missing);
        Ok(Work::action(move |run| {
            let mut entries = link.with(run, |session| {
                let entries = session.entries(&directory, &masks, missing)?;
                Arrivals::of(&link, &directory, run)?
                    .note_listing(session.take_listed(), run)
                    .map(|()| entries)
            })?;
            entries
                .retain(|(_, is_folder)| list != if *is_folder { Kinds::Files } else { Kinds::Directories });
            for ((name, _), number) in entries.iter().zip(1..) {
                run.iterate(vec![
                    (Variable::of(&own, "CURRENT_FILE"), name.as_str().into()),
                    (Variable::of(&own, "CURRENT_FILEPATH"), join(&directory, name).into()),
                    (Variable::of(&own, "NB_FILE"), Value::integer(number)),
                ])?;
            }
            run.set_own("NB_FILE", Value::integer(entries.len() as i64))
        }))
    }
}

/// One path on a server.
#[settings]
struct Named {
    #[serde(flatten)]
    directory: Directory,
    /// The name in that folder, which is no glob.
    name: Template,
    #[serde(flatten)]
    access: Access,
}

/// A planned [`Named`].
struct Place {
    link: Link<Site>,
    path: String,
}

impl Named {
    fn plan(self, plan: &Plan) -> Result<Place> {
        let path = join(&self.directory.path()?, &remote::path(&self.name, "name")?);
        let link = self.access.plan(plan)?;
        link.probe(plan, &[], |_, _| Ok(()));
        Ok(Place { link, path })
    }
}

impl Place {
    fn look(&self, run: &Run) -> Result<Option<Facts>> {
        self.link
            .with(run, |session| session.facts(&self.path).context(|| format!("can't look at {}", self.path)))
    }
}

/// Finds out whether a file or a folder is on an FTP or SFTP server.
///
/// ```toml
/// [context]
/// server = { type = "string", env = "EXAMPLE_FTP_URL" }
///
/// [components.prices]
/// type = "tFTPFileExist"
/// url = "{{ context.server }}"
/// directory = "outbox"
/// name = "prices.csv"
///
/// [components.say]
/// type = "tJava"
/// run_if = { after = "prices", condition = "prices.EXISTS" }
/// code = 'System.out.println("they have come");'
/// ```
///
/// ```text
/// they have come
/// ```
#[settings]
pub struct Exist {
    #[serde(flatten)]
    named: Named,
}

impl Component for Exist {
    fn describe() -> Descriptor {
        Descriptor::source().reach(Reach::Reads).sets("EXISTS", Type::Boolean, "Whether it is there.").sets(
            "FILENAME",
            Type::String,
            "The `name`.",
        )
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let name = self.named.name.to_text();
        let place = self.named.plan(plan)?;
        Ok(Work::action(move |run| {
            run.set_own("FILENAME", name.as_str())?;
            run.set_own("EXISTS", place.look(run)?.is_some())
        }))
    }
}

/// Gives a row of facts about a file on an FTP or SFTP server.
///
/// Its columns are `abs_path` (`directory` and `name`), `dirname`, `basename`, `size`, `mtime` (in
/// milliseconds since 1970) and `mtime_string` (a datetime in the job's zone).
///
/// ```toml
/// [context]
/// server = { type = "string", env = "EXAMPLE_FTP_URL" }
///
/// [components.facts]
/// type = "tFTPFileProperties"
/// url = "{{ context.server }}"
/// directory = "outbox"
/// name = "prices.csv"
///
/// [components.show]
/// type = "tLogRow"
/// input = "facts"
/// ```
///
/// ```text
/// outbox/prices.csv|outbox|prices.csv|21|1714564800000|2024-05-01 12:00:00
/// ```
#[settings]
pub struct Properties {
    #[serde(flatten)]
    named: Named,
    /// What to do if there is no such file.
    #[default]
    missing: Missing,
}

impl Component for Properties {
    fn describe() -> Descriptor {
        Descriptor::source().reach(Reach::Reads)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let texts = ["abs_path", "dirname", "basename"].map(|name| Field::new(name, Type::String));
        let numbers = ["size", "mtime"].map(|name| Field::new(name, Type::Long));
        let schema: Schema =
            texts.into_iter().chain(numbers).chain([Field::new("mtime_string", Type::DateTime)]).collect();
        let (main, zone) = (plan.output("main", &schema), plan.job().zone()?);
        let place = self.named.plan(plan)?;
        Ok(Work::source(move |run| {
            let (facts, path) = (place.look(run)?, &place.path);
            if facts.is_none() && self.missing == Missing::Fail {
                return Err(error!("there is no file {path} on the server")
                    .help("to go on without it, set `missing = \"skip\"`"));
            }
            let rows = facts.map(|facts| Batch::from_rows(&schema, [row(path, facts, &zone)]));
            Ok(Splits::new(rows, move |rows, out: &mut Out| out.send(main, rows)))
        }))
    }
}

fn row(path: &str, facts: Facts, zone: &TimeZone) -> [Value; 6] {
    let (folder, name) = path.rsplit_once('/').unwrap_or((".", path));
    let local = facts.modified.and_then(|time| {
        DateTime::from_micros(
            time.as_microsecond() + i64::from(zone.to_offset(time).seconds()) * DateTime::SECOND,
        )
    });
    [
        path.into(),
        if folder.is_empty() { "/" } else { folder }.into(),
        name.into(),
        facts.size.map(|size| size as i64).into(),
        facts.modified.map(|time| time.as_millisecond()).into(),
        local.into(),
    ]
}
