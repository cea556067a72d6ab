//! The folder that Studio edits. Every path that the page names comes through here.

use std::{
    fs,
    io::{ErrorKind, Write},
    path::{Component, Path, PathBuf},
    sync::Mutex,
};

use rowmill_sdk::{Context, RealPath, Result, bail, error};
use rowmill_sdk_host::manage::checksum;
use rowmill_sdk_os as os;
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use crate::{lock, random_text, secrets::Vault};

/// How the names of the files that the page may read and write end.
const EDITABLE: [&str; 3] = [".toml", ".java", ".layout.json"];
const HUB: &str = ".hub";
/// These hold what other tools have made, and can be huge.
const SKIPPED_FOLDERS: [&str; 2] = ["node_modules", "target"];
/// Keeps Studio quick in a folder such as a home, or one with a file for each day's data.
const MOST_ENTRIES: usize = 50_000;
/// The kernel's limit on a job's file.
const MOST_BYTES: u64 = 64 << 20;
const BYTE_ORDER_MARK: char = '\u{feff}';

pub struct Folder {
    pub root: PathBuf,
    pub vault: Vault,
    /// Goes into each version, which would otherwise let the page test its guesses of a file's secrets.
    salt: String,
    /// Nothing comes between comparing a file's version and replacing the file.
    saving: Mutex<()>,
}

/// A file as the page has it: with marks for its secrets, and with plain line ends.
#[derive(Default, Serialize, Deserialize)]
pub struct Document {
    /// There is none if there is no file.
    pub text: Option<String>,
    /// Stands for the bytes on disk that the text started from.
    pub version: String,
    pub crlf: bool,
    pub bom: bool,
    /// The file that a new one takes the place of, and so the permissions of.
    pub like: Option<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Saved {
    Written {
        version: String,
    },
    /// The file had changed meanwhile, and stays as it is. The page's text is in the file `kept`.
    Conflict {
        theirs: Document,
        kept: Option<String>,
    },
}

impl Folder {
    pub fn open(root: &Path) -> Result<Self> {
        let root = root.real_path().context(|| format!("can't open {}", root.display()))?;
        Ok(Self { root, vault: Vault::default(), salt: random_text(16)?, saving: Mutex::default() })
    }

    /// The files that Studio can show, in order, each with `/` between its parts.
    pub fn list(&self) -> Vec<String> {
        let is_wanted = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !(name.starts_with('.') || SKIPPED_FOLDERS.contains(&&*name))
        };
        let entries =
            WalkDir::new(&self.root).into_iter().filter_entry(is_wanted).flatten().take(MOST_ENTRIES);
        let names = entries
            .filter(|entry| !entry.file_type().is_dir())
            .filter_map(|entry| self.name_of(entry.path()));
        let is_shown =
            |name: &String| (is_editable(name) || name.ends_with(HUB)) && self.inside(name).is_ok();
        let mut names: Vec<_> = names.filter(is_shown).collect();
        names.sort();
        names
    }

    /// What the page calls a file, if that is in the folder.
    pub fn name_of(&self, path: &Path) -> Option<String> {
        let mut parts = Vec::new();
        for part in path.strip_prefix(&self.root).ok()?.components() {
            match part {
                Component::ParentDir => drop(parts.pop()?),
                part => parts.push(part.as_os_str().to_str()?),
            }
        }
        Some(parts.join("/"))
    }

    /// The path of `name`, unless that leads out of the folder, by `..` or by a link, or to something hidden.
    pub fn inside(&self, name: &str) -> Result<PathBuf> {
        let outside = || error!("{name} is not in Studio's folder");
        let is_plain =
            |part| matches!(part, Component::Normal(part) if !part.as_encoded_bytes().starts_with(b"."));
        if !Path::new(name).components().all(is_plain) {
            return Err(outside());
        }
        let path = self.root.join(Path::new(name).components().collect::<PathBuf>());
        let existing = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok());
        let real = existing.and_then(|existing| existing.real_path().ok());
        if real.is_some_and(|real| real.starts_with(&self.root)) { Ok(path) } else { Err(outside()) }
    }

    /// As [`Folder::inside`], for a file that the page may read and write.
    pub fn editable(&self, name: &str) -> Result<PathBuf> {
        if !is_editable(name) {
            bail!("Studio edits only .toml and .java files, and {name} is neither");
        }
        self.inside(name)
    }

    pub fn version(&self, name: &str) -> Result<String> {
        Ok(self.version_of(read_text(&self.editable(name)?)?.as_deref()))
    }

    fn version_of(&self, text: Option<&str>) -> String {
        text.map(|text| checksum([&self.salt, text].concat().as_bytes())).unwrap_or_default()
    }

    pub fn read(&self, name: &str) -> Result<Document> {
        let path = self.editable(name)?;
        let Some(stored) = read_text(&path)? else { return Ok(Document::default()) };
        let text = stored.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&stored);
        // A file with line ends of both kinds keeps each as it is.
        let crlf = text.contains('\n') && text.matches('\n').count() == text.matches("\r\n").count();
        let plain = if crlf { &text.replace("\r\n", "\n") } else { text };
        Ok(Document {
            text: Some(self.vault.veil(&path, plain)?),
            version: self.version_of(Some(&stored)),
            crlf,
            bom: text.len() < stored.len(),
            like: None,
        })
    }

    /// Writes or deletes a file, unless it has changed since the document's version.
    pub fn save(&self, name: &str, document: &Document) -> Result<Saved> {
        let path = self.editable(name)?;
        let wanted = document.text.as_deref().map(|text| self.as_stored(text, document)).transpose()?;
        let _saving = lock(&self.saving);
        let found = read_text(&path)?;
        if found != wanted {
            if self.version_of(found.as_deref()) != document.version {
                let kept = wanted.map(|text| keep_beside(&path, &text)).transpose()?;
                return Ok(Saved::Conflict {
                    theirs: self.read(name)?,
                    kept: kept.and_then(|kept| self.name_of(&kept)),
                });
            }
            let written = match (&wanted, &found) {
                (Some(text), Some(_)) => replace(&path, text),
                (Some(text), None) => {
                    let like = document.like.as_deref().map(|like| self.editable(like)).transpose()?;
                    create(&path, text, like.as_deref())
                }
                (None, _) => Ok(fs::remove_file(&path)?),
            };
            written.context(|| format!("can't write {name}"))?;
        }
        Ok(Saved::Written { version: self.version_of(wanted.as_deref()) })
    }

    /// Copies a file to a name beside it, as a conflict does with the page's text.
    pub fn keep_copy(&self, name: &str) -> Result<()> {
        let path = self.editable(name)?;
        read_text(&path)?.map_or(Ok(()), |text| keep_beside(&path, &text).map(drop))
    }

    fn as_stored(&self, text: &str, Document { crlf, bom, .. }: &Document) -> Result<String> {
        let text = self.vault.unveil(text)?.text;
        let text = if *crlf { text.replace('\n', "\r\n") } else { text };
        Ok(if *bom { format!("{BYTE_ORDER_MARK}{text}") } else { text })
    }
}

fn is_editable(name: &str) -> bool {
    EDITABLE.iter().any(|ending| name.ends_with(ending))
}

fn read_text(path: &Path) -> Result<Option<String>> {
    let read = || match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Ok(found) if !found.is_file() => bail!("it is not a file"),
        Ok(found) if found.len() > MOST_BYTES => bail!("it is larger than {} MiB", MOST_BYTES >> 20),
        _ => String::from_utf8(fs::read(path)?).map(Some).map_err(|_| error!("it is not UTF-8 text")),
    };
    read().context(|| format!("can't read {}", path.display()))
}

fn create(path: &Path, text: &str, like: Option<&Path>) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let mut file = fs::File::create_new(path)?;
    if let Some(model) = like.and_then(|like| fs::metadata(like).ok()) {
        file.set_permissions(model.permissions())?;
    }
    Ok(file.write_all(text.as_bytes())?)
}

/// A run or a crash at any moment finds the old text or the new. A link and the permissions stay.
fn replace(path: &Path, text: &str) -> Result<()> {
    let real = path.real_path()?;
    if fs::metadata(&real)?.permissions().readonly() {
        bail!("it is read-only");
    }
    let draft = draft_like(&real, text)?.into_temp_path();
    os::copy_access_list(&real, &draft)?;
    Ok(os::rename(&draft, &real)?)
}

/// Writes `text` as `NAME.conflict-N`, which no command takes for a job.
fn keep_beside(path: &Path, text: &str) -> Result<PathBuf> {
    let names = (1..).map(|number| path.with_added_extension(format!("conflict-{number}")));
    let kept = names.into_iter().find(|name| name.symlink_metadata().is_err()).unwrap_or_default();
    draft_like(path, text)?.persist_noclobber(&kept)?;
    Ok(kept)
}

/// A hidden file with `text`, beside `path` and with its permissions.
fn draft_like(path: &Path, text: &str) -> Result<tempfile::NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_data()?;
    if let Ok(found) = fs::metadata(path) {
        draft.as_file().set_permissions(found.permissions())?;
    }
    Ok(draft)
}
