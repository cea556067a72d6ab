//! What is the same over FTP and SFTP: choosing files in a folder, and putting one in place.

use std::{
    hash::{BuildHasher, RandomState},
    io::Read,
};

use rowmill_sdk::{Template, prelude::*, tracing};
use rowmill_sdk_files::Missing;

use super::names::is_stand_in;
use crate::remote::{self, Facts, Masks, Store, Take, check_stays_inside};

#[settings]
pub struct Directory {
    /// The folder on the server. By default it is the one that the user logs in to.
    directory: Option<Template>,
}

impl Directory {
    pub fn path(&self) -> Result<String> {
        self.directory.as_ref().map_or(Ok(".".into()), |directory| remote::path(directory, "directory"))
    }
}

/// A name in a folder.
pub struct Entry {
    pub name: String,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    File,
    Folder,
    /// A link, or a name that was listed with no kind.
    Unknown,
}

/// A [`Store`] that has folders. Its `write` shows the file as it grows.
pub trait Folders: Store + Send {
    /// What is in a folder, if it is there.
    fn list(&mut self, folder: &str) -> Result<Option<Vec<Entry>>>;

    fn make_folder(&mut self, path: &str) -> Result<()>;

    /// Whether this replaces a file at `to` is up to the server.
    fn rename(&mut self, from: &str, to: &str) -> Result<()>;

    fn answers(&mut self) -> bool;
}

/// A [`Store`] whose files appear whole.
pub struct Session {
    folders: Box<dyn Folders>,
    /// All the names in the folder that was last listed.
    listed: Vec<String>,
}

pub fn join(folder: &str, name: &str) -> String {
    match folder {
        "" | "." => name.into(),
        _ => format!("{}/{name}", folder.trim_end_matches('/')),
    }
}

/// Refuses a setting that should be a file's name, and could lead to another folder.
pub fn check_name(name: &str, setting: &str) -> Result<()> {
    if name.contains(['/', '\\']) || ["", ".", ".."].contains(&name) {
        return Err(error!("`{setting}` takes a name, which {name:?} is not").at([setting]));
    }
    Ok(())
}

fn no_file(path: &str) -> Error {
    error!("there is no file {path} on the server").help("to go on without it, set `missing = \"skip\"`")
}

/// A hidden name beside `path`, which no other run will choose.
fn beside(path: &str) -> String {
    let folder = path.rfind('/').map_or("", |slash| &path[..=slash]);
    format!("{folder}.rowmill-{:016x}", RandomState::new().hash_one(path))
}

impl Session {
    pub fn new(folders: impl Folders + 'static) -> Self {
        Self { folders: Box::new(folders), listed: Vec::new() }
    }

    /// The names that the last [`Session::entries`] has seen, whatever its masks.
    pub fn take_listed(&mut self) -> Vec<String> {
        std::mem::take(&mut self.listed)
    }

    pub fn answers(&mut self) -> bool {
        self.folders.answers()
    }

    /// The same files, written straight to their own names.
    pub fn in_place(&mut self) -> &mut dyn Store {
        &mut *self.folders
    }

    /// The names in `folder` that the masks take, in order, each with whether it is a folder.
    pub fn entries(&mut self, folder: &str, masks: &Masks, missing: Missing) -> Result<Vec<(String, bool)>> {
        let listed = self.folders.list(folder).context(|| format!("can't list {folder}"))?;
        if listed.is_none() && self.is_listed_above(folder) {
            bail!("{folder} is on the server, but it can't be entered");
        }
        if listed.is_none() && missing == Missing::Fail {
            return Err(error!("there is no folder {folder} on the server")
                .help("check `directory`, or set `missing = \"skip\"`"));
        }
        self.listed = listed.iter().flatten().map(|entry| entry.name.clone()).collect();
        let mut entries = Vec::new();
        for Entry { name, kind } in listed.unwrap_or_default() {
            if ["", ".", ".."].contains(&name.as_str()) || !masks.take(&name) {
                continue;
            }
            check_stays_inside(&name)?;
            if name.contains('/') {
                bail!("the server lists {name:?}, which is a path and not a name");
            }
            let is_folder = match kind {
                Kind::Unknown => self.facts(&join(folder, &name))?.is_some_and(|target| target.is_folder),
                kind => kind == Kind::Folder,
            };
            entries.push((name, is_folder));
        }
        entries.sort();
        if let Some((name, _)) = entries.iter().find(|(name, _)| name.contains(is_stand_in)) {
            tracing::warn!(
                "the name {name:?} has bytes that are not of the `encoding`, so private characters stand for them"
            );
        }
        Ok(entries)
    }

    /// FTP has one status for a folder that is missing and one that is forbidden.
    fn is_listed_above(&mut self, folder: &str) -> bool {
        let folder = folder.trim_end_matches('/');
        let (above, name) = folder.split_at(folder.rfind('/').map_or(0, |slash| slash + 1));
        let entries = self.folders.list(above).ok().flatten().unwrap_or_default();
        entries.iter().any(|entry| entry.name == name && entry.kind != Kind::Unknown)
    }

    /// The files among the [`Session::entries`]. Each mask must find one, unless they may be `missing`.
    pub fn files(&mut self, folder: &str, masks: &Masks, missing: Missing) -> Result<Vec<String>> {
        let entries = self.entries(folder, masks, missing)?.into_iter();
        let names: Vec<_> = entries.filter(|(_, is_folder)| !is_folder).map(|(name, _)| name).collect();
        match masks.unmatched(&names) {
            Some(mask) if missing == Missing::Fail => Err(no_file(&join(folder, mask))),
            _ => Ok(names),
        }
    }

    /// Those of `paths` that are files in or under `folder`. All must be, unless they may be `missing`.
    pub fn present(&mut self, folder: &str, paths: &[String], missing: Missing) -> Result<Vec<String>> {
        let mut found = Vec::new();
        for path in paths {
            check_stays_inside(path.rsplit('/').next().unwrap_or(path))?;
            let whole = join(folder, path);
            match self.facts(&whole).context(|| format!("can't look at {whole}"))? {
                Some(facts) if facts.is_folder => bail!("{whole} is a folder"),
                Some(_) => found.push(path.clone()),
                None if missing == Missing::Fail => return Err(no_file(&whole)),
                None => {}
            }
        }
        Ok(found)
    }

    /// Makes a folder and those above it, unless they are there.
    pub fn make_folders(&mut self, path: &str) -> Result<()> {
        let path = path.trim_end_matches('/');
        if ["", "."].contains(&path) || self.facts(path)?.is_some() {
            return Ok(());
        }
        self.make_folders(path.rsplit_once('/').map_or("", |(above, _)| above))?;
        match self.folders.make_folder(path) {
            // Another job may have been quicker.
            Err(_) if self.facts(path)?.is_some() => Ok(()),
            made => made.context(|| format!("can't make the folder {path}")),
        }
    }

    /// Renames a file to a path that is free.
    pub fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        self.folders.rename(from, to)
    }

    /// Renames a file, in place of any at `to`.
    pub fn replace(&mut self, from: &str, to: &str) -> Result<()> {
        let Err(refusal) = self.folders.rename(from, to) else { return Ok(()) };
        if from == to || self.facts(to)?.is_none_or(|old| old.is_folder) {
            return Err(refusal);
        }
        // The old file is kept until the new one has its place.
        let old = beside(to);
        self.folders.rename(to, &old)?;
        match self.folders.rename(from, to) {
            Ok(()) => self.delete(&old),
            Err(error) => {
                self.folders.rename(&old, to).context(|| format!("the old file is now {old}")).and(Err(error))
            }
        }
    }
}

impl Store for Session {
    fn facts(&mut self, path: &str) -> Result<Option<Facts>> {
        self.folders.facts(path)
    }

    fn read(&mut self, path: &str, take: Take) -> Result<()> {
        self.folders.read(path, take)
    }

    fn write(&mut self, path: &str, bytes: &mut dyn Read, size: u64) -> Result<()> {
        let hidden = beside(path);
        let written = self.folders.write(&hidden, bytes, size).and_then(|()| self.replace(&hidden, path));
        written.map_err(|error| {
            // It may never have been made, or the connection may be gone.
            let _ = self.delete(&hidden);
            let help = "if the server allows no renaming or no hidden files, set `in_place = true`: others can then see a part of a file";
            if error.help.is_none() { error.help(help) } else { error }
        })
    }

    fn delete(&mut self, path: &str) -> Result<()> {
        self.folders.delete(path)
    }
}
