//! The files of a folder or a zip, alike.

use std::{
    fs::File,
    io::{BufReader, Read},
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use indexmap::IndexMap;
use rowmill_sdk::{Context, RealPath, Result, bail};
use walkdir::WalkDir;
use zip::ZipArchive;

const MAX_SIZE: u64 = 64 << 20;
pub const PROJECT_FILE: &str = "talend.project";

pub struct Files {
    /// The folder or the zip.
    pub root: PathBuf,
    /// The part of it that was asked for. The rest is there for its routines and child jobs.
    pub wanted: PathBuf,
    /// Each of Talend's files, from the root, with its position in the zip.
    entries: IndexMap<PathBuf, usize>,
    archive: Option<Mutex<ZipArchive<BufReader<File>>>>,
}

impl Files {
    pub fn open(path: &Path) -> Result<Self> {
        let is_zip = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zip"));
        let files = if is_zip && path.is_file() { Self::of_zip(path) } else { Self::around(path) };
        let mut files = files.context(|| format!("can't read {}", path.display()))?;
        files.entries.retain(|name, _| {
            name.ends_with(PROJECT_FILE)
                || name.extension().is_some_and(|end| end == "item" || end == "properties")
        });
        files.entries.sort_keys();
        Ok(files)
    }

    fn of_zip(path: &Path) -> Result<Self> {
        let mut archive = ZipArchive::new(BufReader::new(File::open(path)?))?;
        let mut entries = IndexMap::new();
        for position in 0..archive.len() {
            let is_hidden = |name: &PathBuf| {
                name.iter().any(|part| part != "." && part.as_encoded_bytes().starts_with(b"."))
            };
            let name = archive.by_index_raw(position)?.enclosed_name().filter(|name| !is_hidden(name));
            entries.extend(name.map(|name| (name, position)));
        }
        Ok(Self { root: path.into(), wanted: PathBuf::new(), entries, archive: Some(Mutex::new(archive)) })
    }

    /// All of the project that `path` is in, or else of the folder that it is.
    fn around(path: &Path) -> Result<Self> {
        let path = path.real_path()?;
        let is_project =
            |folder: &&Path| folder.join(PROJECT_FILE).is_file() || path.starts_with(folder.join("process"));
        let folder = path.ancestors().find(|path| path.is_dir());
        let root = path.ancestors().find(is_project).or(folder).unwrap_or(&path);
        let depth = if path.is_file() && Some(root) == folder { 1 } else { usize::MAX };
        let is_shown = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        let mut entries = IndexMap::new();
        for entry in WalkDir::new(root).max_depth(depth).into_iter().filter_entry(is_shown) {
            entries.insert(entry?.path().strip_prefix(root)?.into(), 0);
        }
        Ok(Self { root: root.into(), wanted: path.strip_prefix(root)?.into(), entries, archive: None })
    }

    pub fn names(&self) -> impl Iterator<Item = &Path> {
        self.entries.keys().map(PathBuf::as_path)
    }

    pub fn has(&self, name: &Path) -> bool {
        self.entries.contains_key(name)
    }

    /// A file's text. Routines are saved in their machine's encoding, so what is not UTF-8 is Latin-1.
    pub fn text(&self, name: &Path) -> Result<String> {
        let mut bytes = Vec::new();
        match (&self.archive, self.entries.get(name)) {
            (_, None) => bail!("there is no such file"),
            (Some(archive), Some(&position)) => {
                let mut archive = archive.lock().unwrap_or_else(PoisonError::into_inner);
                archive.by_index(position)?.take(MAX_SIZE + 1).read_to_end(&mut bytes)?
            }
            (None, _) => File::open(self.root.join(name))?.take(MAX_SIZE + 1).read_to_end(&mut bytes)?,
        };
        if bytes.len() as u64 > MAX_SIZE {
            bail!("it is larger than 64 MiB");
        }
        let latin =
            |error: std::string::FromUtf8Error| error.as_bytes().iter().copied().map(char::from).collect();
        let text: String = String::from_utf8(bytes).unwrap_or_else(latin);
        Ok(text.strip_prefix('\u{feff}').map(String::from).unwrap_or(text))
    }
}
