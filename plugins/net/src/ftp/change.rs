//! tFTPDelete and tFTPRename.

use rowmill_sdk::{Template, prelude::*};
use rowmill_sdk_files::{Missing, note_remote_file_taken};

use super::{
    arrivals::Arrivals,
    connection::Access,
    session::{Directory, Session, join},
};
use crate::remote::{self, IfExists, MaskSettings, Store};

/// Deletes files in a folder of an FTP or SFTP server.
///
/// It needs `masks`, so that it never empties a folder by oversight. Folders are left alone.
///
/// `done.flag`:
///
/// ```text
/// done
/// ```
///
/// ```toml
/// [context]
/// server = { type = "string", env = "EXAMPLE_FTP_URL" }
///
/// [settings.flags]
/// url = "{{ context.server }}"
/// directory = "flags"
///
/// [components.put]
/// type = "tFTPPut"
/// use = "flags"
/// file = "done.flag"
///
/// [components.clear]
/// type = "tFTPDelete"
/// use = "flags"
/// masks = ["*.flag"]
///
/// [components.say]
/// type = "tJava"
/// code = 'System.out.println(clear.NB_FILE + " deleted");'
/// ```
///
/// ```text
/// 1 deleted
/// ```
#[settings]
pub struct Delete {
    #[serde(flatten)]
    directory: Directory,
    #[serde(flatten)]
    masks: MaskSettings,
    /// What to do if the folder is not there, or a mask finds no file.
    #[default]
    missing: Missing,
    #[serde(flatten)]
    access: Access,
}

impl Component for Delete {
    fn describe() -> Descriptor {
        Descriptor::source().sets("NB_FILE", Type::Int, "The files that were deleted.")
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let Self { directory, masks, missing, access } = self;
        if masks.is_empty() {
            return Err(
                error!("the setting `masks` is missing").help("to delete every file, write `masks = \"*\"`")
            );
        }
        let directory = directory.path()?;
        let masks = masks.plan_strictly(plan);
        let link = access.plan(plan)?;
        link.probe_folder(plan, &directory, &masks, missing);
        Ok(Work::action(move |run| {
            link.with(run, |session| {
                let names = session.files(&directory, &masks, missing)?;
                let (arrivals, mut count) = (Arrivals::of(&link, &directory, run)?, 0);
                for name in names {
                    run.check_stopped()?;
                    if arrivals.must_stay(&name, session)? {
                        continue;
                    }
                    let path = join(&directory, &name);
                    note_remote_file_taken(&path, run)?;
                    session.delete(&path).context(|| format!("can't delete {path}"))?;
                    remote::Uploads::of(&link, "", run)?.note_gone(&path, None)?;
                    count += 1;
                }
                run.set_own("NB_FILE", count)
            })
        }))
    }
}

/// Renames or moves files on an FTP or SFTP server.
///
/// `report.csv`:
///
/// ```csv
/// id
/// ```
///
/// ```toml
/// [context]
/// server = { type = "string", env = "EXAMPLE_FTP_URL" }
///
/// [settings.reports]
/// url = "{{ context.server }}"
/// directory = "reports"
///
/// [components.put]
/// type = "tFTPPut"
/// use = "reports"
/// file = "report.csv"
///
/// [components.put_away]
/// type = "tFTPRename"
/// use = "reports"
/// masks = "report.csv"
/// to = "2024/report-may.csv"
///
/// [components.say]
/// type = "tJava"
/// code = 'System.out.println(put_away.NB_FILE + " moved");'
/// ```
///
/// ```text
/// 1 moved
/// ```
#[settings]
pub struct Rename {
    #[serde(flatten)]
    directory: Directory,
    #[serde(flatten)]
    masks: MaskSettings,
    /// The one file's new path, or if it ends with `/`, the folder that all the files move to. A relative
    /// path starts at `directory`. Folders are made if need be.
    to: Template,
    /// What to do about a file that has the new path already.
    #[default(IfExists::Fail)]
    if_exists: IfExists,
    /// What to do if the folder is not there, or a mask finds no file.
    #[default]
    missing: Missing,
    #[serde(flatten)]
    access: Access,
}

impl Component for Rename {
    fn describe() -> Descriptor {
        Descriptor::source().sets("NB_FILE", Type::Int, "The files that were renamed.")
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let Self { directory, masks, to, if_exists, missing, access } = self;
        let directory = directory.path()?;
        let masks = masks.plan_strictly(plan);
        let link = access.plan(plan)?;
        link.probe_folder(plan, &directory, &masks, missing);
        remote::probe_upload(plan);
        let to = remote::path(&to, "to")?;
        let to = if to.starts_with('/') { to } else { join(&directory, &to) };
        Ok(Work::action(move |run| {
            link.with(run, |session| {
                let names = session.files(&directory, &masks, missing)?;
                let (arrivals, mut count) = (Arrivals::of(&link, &directory, run)?, 0);
                if names.len() > 1 && !to.ends_with('/') {
                    return Err(error!("{} files would all be named {to}", names.len())
                        .help("to move them to a folder, end `to` with a `/`"));
                }
                for name in names {
                    run.check_stopped()?;
                    if arrivals.must_stay(&name, session)? {
                        continue;
                    }
                    note_remote_file_taken(&name, run)?;
                    let old = join(&directory, &name);
                    let new = if to.ends_with('/') { join(&to, &name) } else { to.clone() };
                    let (folder, new_name) = new.rsplit_once('/').unwrap_or(("", &new));
                    Arrivals::of(&link, folder, run)?.note_own(new_name)?;
                    if rename(session, &old, &new, if_exists)
                        .context(|| format!("can't rename {old} to {new}"))?
                    {
                        remote::Uploads::of(&link, "", run)?.note_gone(&old, Some(&new))?;
                        count += 1;
                    }
                }
                run.set_own("NB_FILE", count)
            })
        }))
    }
}

/// Says whether it was wanted.
fn rename(session: &mut Session, old: &str, new: &str, if_exists: IfExists) -> Result<bool> {
    let taken = session.facts(new)?;
    if let Some(taken) = taken
        && !if_exists.replaces(|| Ok(session.facts(old)?.and_then(|own| own.size) != taken.size))?
    {
        return Ok(false);
    }
    session.make_folders(new.rsplit_once('/').map_or("", |(folder, _)| folder))?;
    if taken.is_some() { session.replace(old, new) } else { session.rename(old, new) }.map(|()| true)
}
