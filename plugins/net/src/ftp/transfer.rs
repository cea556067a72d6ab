//! tFTPGet and tFTPPut.

use rowmill_sdk::{Template, prelude::*};
use rowmill_sdk_files::{Destination, Missing};

use super::{
    arrivals::Arrivals,
    connection::Access,
    session::{Directory, check_name, join},
};
use crate::{
    remote::{self, IfExists, MaskSettings, download, local_files, upload},
    text::lone_value,
};

/// The name that each of `names` gets, none of them twice.
fn new_names(names: &[String], rename: Option<&String>) -> Result<Vec<String>> {
    let mut given = IndexMap::new();
    for name in names {
        let new = rename.unwrap_or(name);
        if given.insert(new.clone(), ()).is_some() {
            bail!("two files would both be named {new}");
        }
    }
    Ok(given.into_keys().collect())
}

fn new_name(rename: Option<Template>) -> Result<Option<String>> {
    // A lone null leaves the setting out.
    let Some(rename) = rename.filter(|rename| !lone_value(rename).is_some_and(Value::is_null)) else {
        return Ok(None);
    };
    let name = remote::path(&rename, "rename")?;
    check_name(&name, "rename").map(|()| Some(name))
}

/// Downloads files from a folder of an FTP or SFTP server.
///
/// The files appear together and whole, once all have arrived. Folders are passed over. A name on the
/// server that could lead outside `to` fails the job.
///
/// ```toml
/// [context]
/// server = { type = "string", env = "EXAMPLE_FTP_URL" }
///
/// [components.get]
/// type = "tFTPGet"
/// url = "{{ context.server }}"
/// directory = "outbox"
/// masks = ["*.csv"]
/// to = "inbox"
/// ```
///
/// `inbox/prices.csv`:
///
/// ```csv
/// item,price
/// bolt,0.25
/// ```
#[settings]
pub struct Get {
    #[serde(flatten)]
    directory: Directory,
    #[serde(flatten)]
    masks: MaskSettings,
    /// In place of `masks`, the paths of the files, under `directory` if there is one. They are no globs.
    /// No folder is then listed.
    #[default]
    files: Vec<Template>,
    /// The local folder, which is made if need be.
    to: FilePath,
    /// The name that the one file gets there.
    rename: Option<Template>,
    /// What to do about a local file that is there already.
    #[default]
    if_exists: IfExists,
    /// What to do if the folder is not there, or a mask finds no file.
    #[default]
    missing: Missing,
    #[serde(flatten)]
    access: Access,
}

impl Component for Get {
    fn describe() -> Descriptor {
        Descriptor::source().confined().sets("NB_FILE", Type::Int, "The files that were downloaded.")
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let Self { directory, masks, files, to, rename, if_exists, missing, access } = self;
        if !files.is_empty() && !masks.is_empty() {
            bail!("it has both `files` and `masks`");
        }
        let files = files.iter().map(|file| remote::path(file, "files")).collect::<Result<Vec<_>>>()?;
        let rename = new_name(rename)?;
        let directory = directory.path()?;
        let (masks, link) = (masks.plan(plan), access.plan(plan)?);
        match files.is_empty() {
            true => link.probe_folder(plan, &directory, &masks, missing),
            false => link.probe(plan, &["files", "directory"], |session, _| {
                let found = session.present(&directory, &files, Missing::Fail).map(drop);
                found.map_err(|error| remote::unless_skipped(error.at(["files"]), missing))
            }),
        }
        plan.probe().inspect(|probe| rowmill_sdk_files::probe_output_folder(probe, "to", &to));
        let destination = Destination::unclaimed(plan, &to, Some(false)).downloaded();
        Ok(Work::action(move |run| {
            link.with(run, |session| {
                let found = match files.is_empty() {
                    true => session.files(&directory, &masks, missing)?,
                    false => session.present(&directory, &files, missing)?,
                };
                let arrivals = Arrivals::of(&link, &directory, run)?;
                if files.is_empty() {
                    arrivals.note_listing(session.take_listed(), run)?;
                }
                let names: Vec<String> =
                    found.iter().filter_map(|path| path.rsplit('/').next()).map(String::from).collect();
                let mut count = 0;
                for (path, new) in found.iter().zip(new_names(&names, rename.as_ref())?) {
                    arrivals.note_download(path, session)?;
                    let paths = (&*join(&directory, path), &*to.join(new));
                    count += i32::from(download(session, paths, &destination, if_exists, run)?);
                }
                run.set_own("NB_FILE", count)
            })
        }))
    }
}

/// Uploads files to a folder of an FTP or SFTP server, which is made if need be.
///
/// Each is written under a hidden name and then renamed, so nobody sees a part of it. If one fails, those
/// before it stay on the server.
///
/// `out/orders.csv`:
///
/// ```csv
/// id
/// 1
/// ```
///
/// ```toml
/// [context]
/// server = { type = "string", env = "EXAMPLE_FTP_URL" }
///
/// [components.put]
/// type = "tFTPPut"
/// url = "{{ context.server }}"
/// file = "out/*.csv"
/// directory = "orders/may"
///
/// [components.say]
/// type = "tJava"
/// code = 'System.out.println(put.NB_FILE + " sent");'
/// ```
///
/// ```text
/// 1 sent
/// ```
#[settings]
pub struct Put {
    /// The local files or globs.
    file: Vec<FilePath>,
    #[serde(flatten)]
    directory: Directory,
    /// The name that the one file gets there.
    rename: Option<Template>,
    /// What to do about a file that the server has already.
    #[default]
    if_exists: IfExists,
    /// What to do if a file is not there, or a glob finds none.
    #[default]
    missing: Missing,
    /// Writes each file straight to its own name, for a server that allows nothing else.
    #[default]
    in_place: bool,
    #[serde(flatten)]
    access: Access,
}

impl Component for Put {
    fn describe() -> Descriptor {
        Descriptor::source().rechecks().sets("NB_FILE", Type::Int, "The files that were uploaded.")
    }

    fn recheck(self, plan: &Plan) -> Result<()> {
        self.access.plan(plan)?.recheck(plan)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let Self { file, directory, rename, if_exists, missing, in_place, access } = self;
        let rename = new_name(rename)?;
        let directory = directory.path()?;
        let link = access.plan(plan)?;
        link.probe(plan, &[], |_, _| Ok(()));
        remote::probe_local(plan, "file", &file, missing);
        remote::probe_upload(plan);
        plan.may_use_up_input(false);
        Ok(Work::action(move |run| {
            let found = file.iter().map(|file| local_files(file, missing)).collect::<Result<Vec<_>>>()?;
            let paths = Vec::from_iter(rowmill_sdk::indexmap::IndexSet::<_>::from_iter(found.concat()));
            let names =
                paths.iter().map(|path| path.file_name().unwrap_or_default().to_string_lossy().into());
            let names = new_names(&Vec::from_iter(names), rename.as_ref())?;
            let arrivals = Arrivals::of(&link, &directory, run)?;
            names.iter().try_for_each(|name| arrivals.note_own(name))?;
            let server = (&*link.server(run)?.name(), &remote::Uploads::of(&link, "", run)?);
            link.with(run, |session| {
                session.make_folders(&directory)?;
                let store = if in_place { session.in_place() } else { session };
                let mut count = 0;
                for (path, name) in paths.iter().zip(&names) {
                    count +=
                        i32::from(upload(store, (path, &join(&directory, name)), server, if_exists, run)?);
                }
                run.set_own("NB_FILE", count)
            })
        }))
    }
}
