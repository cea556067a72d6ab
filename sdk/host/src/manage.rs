//! What the kernel and a command that manages packs have in common.

use std::{collections::BTreeMap, fmt::Write, path::PathBuf};

use rowmill_sdk::{RealPath, Result, TARGET_SUFFIX, boundary::abi, interface, protocol::PackRef};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sha2::{Digest, Sha256};

use crate::host;

/// The machines that this build runs on, such as `x86_64-linux`.
pub fn target() -> String {
    format!("{}-{}{TARGET_SUFFIX}", std::env::consts::ARCH, std::env::consts::OS)
}

/// The SHA-256 of `bytes`, in hexadecimal.
pub fn checksum(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

/// Why a pack that was built for this ABI can't be loaded, if it can't.
pub fn refuse_abi(theirs: u32) -> Option<String> {
    (theirs != abi::VERSION)
        .then(|| format!("it was built for ABI {theirs}, and this is ABI {}", abi::VERSION))
}

/// What a library says of itself, read without running any of its code.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    /// The library's file.
    pub path: PathBuf,
    /// The pack's name.
    pub name: String,
    /// Its version, which is its crate's.
    pub version: String,
    /// The generation of the boundary that it was built for.
    pub abi: u32,
    /// The [`target`] that it was built for.
    pub target: String,
    /// The names of its components.
    pub components: Vec<String>,
    /// The names of its functions.
    pub functions: Vec<String>,
    /// Its commands, each with its line of help.
    pub commands: Vec<(String, String)>,
    /// The names of its services.
    pub services: Vec<String>,
    /// Whether it offers an expression language.
    pub language: bool,
    /// Whether it needs the type `instant`. If not, it is given a `datetime` in place of one.
    pub knows_instants: bool,
    /// Why this kernel won't load it, if it won't.
    pub refusal: Option<String>,
    /// How the kernel came by it.
    pub found: Found,
}

/// Where a pack was found. The earlier wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Found {
    /// In a folder that the user named.
    #[default]
    Named,
    /// It comes with Rowmill.
    Bundled,
    /// Under `ROWMILL_HOME`.
    Installed,
}

/// The manifest of the library at `path`, as the kernel reads it.
pub fn inspect(path: impl Into<PathBuf>) -> Result<Manifest> {
    host()?.inspect(path.into())
}

/// Every pack that the kernel found as it started, in order of preference.
pub fn packs() -> Result<Vec<Manifest>> {
    host()?.packs()
}

/// The folder that `ROWMILL_HOME` stands for. Installed packs are in `packs/NAME/VERSION` under it.
pub fn home() -> Result<PathBuf> {
    host()?.home()
}

interface! {
    /// Knows of packs that are not installed. It is offered as the service [`CATALOG`].
    ///
    /// The kernel asks it when a job names something that no installed pack offers, on any thread that plans.
    ///
    /// ```
    /// use rowmill_sdk::Result;
    /// use rowmill_sdk_host::manage::{Catalog, CatalogRef};
    ///
    /// struct InHouse;
    ///
    /// impl Catalog for InHouse {
    ///     fn offering(&self, name: String) -> Result<Option<String>> {
    ///         Ok(name.starts_with("tLedger").then(|| "ledger".into()))
    ///     }
    /// }
    ///
    /// let pack = CatalogRef::new(InHouse).offering("tLedgerInput".into()).unwrap();
    /// assert_eq!(pack.as_deref(), Some("ledger"));
    /// ```
    pub trait Catalog => CatalogRef {
        /// The name of a pack that offers this component or function.
        fn offering(name: String) -> Option<String>;
    }
}

/// The name of the [`Catalog`] service.
pub const CATALOG: &str = "catalog";

interface! {
    /// Knows the names that another tool has for components. It is offered as the service [`ADVISER`].
    pub trait Adviser => AdviserRef {
        /// What to write in place of a component type that no pack offers.
        fn instead_of(component: String) -> Option<String>;
    }
}

/// The name of the [`Adviser`] service.
pub const ADVISER: &str = "adviser";

interface! {
    /// Stands between the kernel and a pack under `pack test`. It is offered as the service [`EXAMINER`].
    pub trait Examiner => ExaminerRef {
        /// `pack`, as the kernel is to see it during the trial with this name.
        fn examine(pack: PackRef, trial: String) -> PackRef;
    }
}

/// The name of the [`Examiner`] service.
pub const EXAMINER: &str = "examiner";

/// The `format` key of a stored file, which refuses one from a later release.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Format;

impl Serialize for Format {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u32(1)
    }
}

impl<'de> Deserialize<'de> for Format {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match u32::deserialize(deserializer)? {
            1 => Ok(Self),
            other => Err(de::Error::custom(format!("it has format {other}, which takes a newer Rowmill"))),
        }
    }
}

/// What `pack install` leaves beside a pack.
#[derive(Debug, Serialize, Deserialize)]
pub struct Receipt {
    /// The version of its layout.
    pub format: Format,
    /// Where another machine can fetch the archive, if it can.
    pub url: Option<String>,
    /// The [`checksum`] of the library. An early Rowmill noted none.
    pub sha256: Option<String>,
}

impl Receipt {
    /// The name of its file.
    pub const FILE: &str = "receipt.toml";
}

/// A `rowmill.lock`, which pins the packs of the jobs in its folder and below.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Lock {
    /// The version of its layout.
    pub format: Format,
    /// The pins, by the packs' names.
    #[serde(default)]
    pub packs: BTreeMap<String, Pin>,
}

/// One pack of a [`Lock`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pin {
    /// Its exact version.
    pub version: String,
    /// Its archive: a URL, or a path from the lock's folder.
    pub source: String,
    /// The [`checksum`] of its library for each [`target`].
    pub sha256: BTreeMap<String, String>,
}

impl Lock {
    /// The name of its file.
    pub const FILE: &str = "rowmill.lock";

    /// The lock in `folder` or the nearest folder above, if there is one.
    pub fn above(folder: &std::path::Path) -> Option<PathBuf> {
        let folder = std::path::Path::new(".").join(folder).real_path().ok()?;
        folder.ancestors().map(|folder| folder.join(Self::FILE)).find(|path| path.is_file())
    }
}
