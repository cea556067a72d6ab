//! Packs' names, which become the names of folders, and the versions that go with them.

use std::fmt;

use rowmill_sdk::{Result, error};
use semver::{Version, VersionReq};

const MAX_LENGTH: usize = 64;

pub fn check(name: &str) -> Result<()> {
    let is_plain = |letter: char| matches!(letter, 'a'..='z' | '0'..='9' | '-' | '_');
    if name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.chars().all(is_plain)
        && name.len() <= MAX_LENGTH
    {
        return Ok(());
    }
    Err(error!("{name:?} can't be a pack's name")
        .help(format!("start with a small letter, and use up to {MAX_LENGTH} of a-z, 0-9, `-` and `_`")))
}

/// `name`, `name@1.2` for any version that is compatible with 1.2, or `name@1.2.3` for just that one.
pub struct Wanted {
    pub name: String,
    versions: Option<VersionReq>,
    written: String,
}

impl Wanted {
    pub fn parse(written: &str) -> Result<Self> {
        let (name, version) =
            written.split_once('@').map_or((written, None), |(name, own)| (name, Some(own)));
        check(name)?;
        let versions = version.map(|version| {
            let exactly = if Version::parse(version).is_ok() { "=" } else { "" };
            format!("{exactly}{version}").parse().map_err(|_| error!("{version:?} is not a version"))
        });
        Ok(Self { name: name.into(), versions: versions.transpose()?, written: written.into() })
    }

    /// Whether it names one version or all of them, rather than a range.
    pub fn is_definite(&self) -> bool {
        self.written.split_once('@').is_none_or(|(_, version)| Version::parse(version).is_ok())
    }

    pub fn allows(&self, version: &Version) -> bool {
        self.versions.as_ref().is_none_or(|versions| versions.matches(version))
    }

    /// The newest that it allows. A pre-release comes after every release.
    pub fn best<T>(
        &self,
        offered: impl IntoIterator<Item = T>,
        version: impl Fn(&T) -> &Version,
    ) -> Option<T> {
        let allowed = offered.into_iter().filter(|own| self.allows(version(own)));
        allowed.max_by_key(|own| (version(own).pre.is_empty(), version(own).clone()))
    }
}

impl fmt::Display for Wanted {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "`{}`", self.written)
    }
}
