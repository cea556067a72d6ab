//! Paths with their links followed, spelled as people and other programs spell them.

use std::{
    io,
    path::{Path, PathBuf},
};

/// What to call in place of [`Path::canonicalize`].
///
/// On Windows that gives `\\?\C:\in`, which equals no other spelling of the path, holds a wildcard, and is refused
/// by many programs. The standard library adds the prefix itself wherever a long path needs it.
pub trait RealPath {
    /// The absolute path of a file or folder that exists, with every link followed. Any thread may call it.
    ///
    /// ```
    /// use rowmill_sdk::RealPath;
    ///
    /// let here = std::path::Path::new(".").real_path().unwrap();
    /// assert!(here.is_absolute() && !here.to_string_lossy().starts_with(r"\\?\"));
    /// ```
    fn real_path(&self) -> io::Result<PathBuf>;
}

impl RealPath for Path {
    fn real_path(&self) -> io::Result<PathBuf> {
        #[allow(clippy::disallowed_methods)]
        let real = match self.canonicalize() {
            // Some virtual drives of Windows can't tell an open file's path.
            Err(_) if cfg!(windows) && self.exists() => std::path::absolute(self)?.components().collect(),
            real => real?,
        };
        Ok(real.to_str().and_then(without_verbatim_prefix).map_or(real, PathBuf::from))
    }
}

/// On Windows, the usual spelling of a path to a drive or a share that starts with `\\?\`.
#[doc(hidden)]
pub fn without_verbatim_prefix(path: &str) -> Option<String> {
    let rest = path.strip_prefix(r"\\?\").filter(|_| cfg!(windows))?;
    match rest.strip_prefix(r"UNC\") {
        Some(share) => Some(format!(r"\\{share}")),
        None => (rest.get(1..2) == Some(":")).then(|| rest.into()),
    }
}
