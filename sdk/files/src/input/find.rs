//! The files that a path stands for.

use std::{
    io,
    path::{Path, PathBuf},
};

use rowmill_sdk::{Context, Error, FilePath, Result, Run, error, settings, spread::Role, url_scheme};

use super::{
    InputFile, Located, SchemeRef, Share,
    file::is_packed,
    glob::is_lock_file,
    pipe,
    ports::UNREACHABLE,
    remote::{self, PieceReader},
    zip::Entries,
};

/// What a reader does when its file is not there.
#[settings]
#[derive(Default)]
pub enum Missing {
    /// Fails the job.
    #[default]
    Fail,
    /// Reads no rows.
    Skip,
}

/// The files of a reader, each opened when its turn comes.
///
/// A glob gives its matches in name order, and a `.zip` its entries. `-` is standard input. After a file that
/// can't be opened, it goes on with the next.
pub struct InputFiles {
    paths: std::vec::IntoIter<PathBuf>,
    /// In a task, its own files in place of those.
    shared: std::vec::IntoIter<Located>,
    entries: Option<Entries>,
    run: Option<Run>,
    /// What opens the paths, if they are URLs.
    remote: Option<(SchemeRef, Run)>,
    size: Option<u64>,
    unpacks: bool,
    is_one_of_several: bool,
    skips_empty: bool,
    last_name: String,
}

impl InputFiles {
    /// Finds the files. A read that waits keeps asking `run` whether to stop; a command has none.
    pub fn find<'r>(file: &FilePath, missing: Missing, run: impl Into<Option<&'r Run>>) -> Result<Self> {
        let run = run.into();
        if let Some(run) = run
            && let Role::Share(share) = run.role()?
        {
            return Ok(Self::of_share(serde_json::from_value(share)?, run).found_by(file));
        }
        let found = Self::find_any(file, run)?;
        if found.paths.as_slice().is_empty() {
            let problem = if file.glob.is_some() { "no file matches" } else { "there is no file" };
            let help = "check the path, or set `missing = \"skip\"` to read no rows when it is not there";
            match missing {
                Missing::Fail => return Err(error!("{problem} {}", name_of(file)).help(help)),
                Missing::Skip => tracing::warn!("{problem} {}, so no rows are read", name_of(file)),
            }
        }
        Ok(found)
    }

    /// Finds whichever files are there, for a caller that has its own way to deal with none.
    pub fn find_any<'r>(file: &FilePath, run: impl Into<Option<&'r Run>>) -> Result<Self> {
        let run = run.into();
        let remote = file.scheme().map(|name| remote::scheme(name, run)).transpose()?;
        if let Some(run) = run.filter(|_| remote.is_none()) {
            crate::recover_named(file, run)?;
        }
        let mut paths = match &file.glob {
            _ if let Some((scheme, run)) = &remote => {
                let found = scheme.find(name_of(file), file.glob.clone(), run.clone());
                found
                    .context(|| format!("can't read {}", name_of(file)))?
                    .into_iter()
                    .map(PathBuf::from)
                    .collect()
            }
            _ if file.is_standard_stream() => {
                run.map_or(Ok(()), pipe::claim_standard_input)?;
                vec![file.path.clone()]
            }
            // A name such as `sales [1].csv` is a file before it is a glob.
            Some(glob) if !file.is_file() => {
                let found = super::glob::matches(glob)?;
                run.map_or(Ok(()), |run| crate::note_listing(std::slice::from_ref(glob), &found, run))?;
                found
            }
            _ => match file.metadata() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    run.map_or(Ok(()), |run| crate::note_missing(file, run))?;
                    Vec::new()
                }
                _ => vec![file.path.clone()],
            },
        };
        if file.glob.as_ref().is_some_and(|glob| !is_lock_file(glob)) {
            paths.retain(|path| !is_lock_file(path));
        }
        let size = paths.iter().map(|path| InputFile::plain_size(path)).sum();
        Ok(Self { paths: paths.into_iter(), run: run.cloned(), remote, size, ..Self::none() }.found_by(file))
    }

    /// Says which setting has led to the files of a [share](Self::of_share).
    pub fn found_by(self, file: &FilePath) -> Self {
        Self { is_one_of_several: Self::may_be_several(file), ..self }
    }

    fn none() -> Self {
        Self {
            paths: Default::default(),
            shared: Default::default(),
            entries: None,
            run: None,
            remote: None,
            size: None,
            unpacks: true,
            is_one_of_several: false,
            skips_empty: false,
            last_name: String::new(),
        }
    }

    /// The files of one task.
    pub fn of_share(share: Share, run: &Run) -> Self {
        Self { shared: share.files.into_iter(), run: Some(run.clone()), ..Self::none() }
    }

    /// Finds the files for other processes to read, unless one is a stream or is not a file.
    pub fn locate(file: &FilePath, missing: Missing, run: &Run) -> Result<Option<Vec<Located>>> {
        if file.is_standard_stream() {
            return Ok(None);
        }
        let Self { paths, remote, .. } = Self::find(file, missing, run)?;
        let locate = |path: PathBuf| {
            let name = name_of(&path);
            if let Some((scheme, run)) = &remote {
                let (size, pass) =
                    scheme.pass(name.clone(), run.clone()).context(|| format!("can't read {name}"))?;
                return Ok(Some(Located { name, path, size, pass: Some(pass) }));
            }
            // `/dev/stdin` may lead to a file, but leads elsewhere in another process.
            let is_own = ["/dev/stdin", "/dev/fd", "/proc"].iter().any(|own| path.starts_with(own));
            // Tasks read up to the size that is found here, which must not take in a killed append.
            if !is_own {
                crate::repair(&path, run).context(|| format!("can't read {name}"))?;
            }
            let facts = path.metadata().ok().filter(|facts| facts.is_file() && !is_own);
            let path = std::path::absolute(path)?;
            Ok(facts.map(|facts| Located { name, path, size: facts.len(), pass: None }))
        };
        paths.map(locate).collect()
    }

    /// Whether `file` may stand for more than one file, for
    /// [`Origin::among_several`](rowmill_sdk::Origin::among_several).
    pub fn may_be_several(file: &FilePath) -> bool {
        file.glob.is_some() || has_extension(file, "zip")
    }

    /// Whether compressed files and archives are unpacked, as they are to start with.
    pub fn unpacking(self, unpacks: bool) -> Self {
        Self { unpacks, ..self }
    }

    /// Passes over the empty files of a glob or an archive, for a format in which they would be broken.
    pub fn skipping_empty(self) -> Self {
        Self { skips_empty: self.is_one_of_several, ..self }
    }

    /// What messages call the file that it has last given, or failed to open.
    pub fn last_name(&self) -> &str {
        &self.last_name
    }

    /// Each file with its name, which one that can't be opened has too.
    pub fn named(mut self) -> impl Iterator<Item = (String, Result<InputFile>)> + Send {
        std::iter::from_fn(move || self.next().map(|file| (self.last_name.clone(), file)))
    }

    /// Logs that the file `name` is passed over.
    pub fn note_empty(name: &str) {
        tracing::warn!("{name} is empty, so it has no rows");
    }

    /// The bytes of all the files, if they are known before they are read.
    pub fn size(&self) -> Option<u64> {
        self.size
    }
}

impl Iterator for InputFiles {
    type Item = Result<InputFile>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let mut file = self.next_file()?;
            match file.as_mut().ok().filter(|_| self.skips_empty).map(InputFile::is_empty) {
                Some(Ok(true)) => Self::note_empty(&self.last_name),
                Some(Err(error)) => return Some(Err(error)),
                Some(Ok(false)) | None => return Some(file),
            }
        }
    }
}

impl InputFiles {
    fn next_file(&mut self) -> Option<Result<InputFile>> {
        loop {
            if let Some((name, entry)) = self.entries.as_mut().and_then(Iterator::next) {
                self.last_name = name;
                return Some(entry);
            }
            let shared = self.shared.next();
            let (path, name) = match &shared {
                Some(file) => (file.path.clone(), file.name.clone()),
                None => self.paths.next().map(|path| (path.clone(), name_of(&path)))?,
            };
            let opened = self.open(path, &name, shared).context(|| format!("can't read {name}"));
            self.last_name = name;
            if let Some(file) = opened.transpose() {
                return Some(file);
            }
        }
    }

    /// Gives nothing for an archive, whose entries come next.
    fn open(&mut self, path: PathBuf, name: &str, shared: Option<Located>) -> Result<Option<InputFile>> {
        let unreachable = |error: Error| error.with_code(UNREACHABLE);
        // No compressed file has no bytes, so unpacking would call it damaged.
        if self.is_one_of_several
            && is_packed(&path)
            && path.metadata().is_ok_and(|facts| facts.is_file() && facts.len() == 0)
        {
            return Ok(Some(InputFile::from_reader(name, io::empty())));
        }
        let is_archive = self.unpacks && has_extension(&path, "zip");
        if is_archive && path.to_str().and_then(url_scheme).is_some() {
            return Err(unreachable(error!("a zip archive has to be downloaded first")));
        }
        let pieces = match (shared.zip(self.run.as_ref()), &self.remote) {
            (Some((file, run)), _) => file.reach(0, run).map_err(unreachable)?,
            (None, Some((scheme, run))) => Some(scheme.open(name.into(), run.clone()).map_err(unreachable)?),
            (None, None) => None,
        };
        if let Some(pieces) = pieces {
            self.run.iter().try_for_each(|run| crate::output::note_read(&path, run))?;
            return InputFile::unpacked(PieceReader::new(pieces), &path, name, self.unpacks).map(Some);
        }
        if is_archive {
            self.run.iter().try_for_each(|run| crate::output::note_read(&path, run))?;
            self.entries = Some(Entries::open(path, name)?);
            return Ok(None);
        }
        InputFile::open(&path, name, self.unpacks, self.run.as_ref()).map(Some).map_err(unreachable)
    }
}

pub(crate) fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// A path as messages show it: from the working directory, if it is under that.
fn name_of(path: &Path) -> String {
    if path.as_os_str() == "-" {
        return "standard input".into();
    }
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path).display().to_string()
}
