//! Archives: zip, tar, and either a tar or one file under gzip.

mod pack;
mod unpack;

use std::path::Path;

pub use pack::Archive;
use rowmill_sdk::prelude::*;
pub use unpack::Unarchive;

/// A kind of archive.
#[settings]
enum Format {
    Zip,
    Tar,
    #[serde(rename = "tar.gz")]
    TarGz,
    Gz,
}

impl Format {
    /// The one that was chosen, or else the one that `file`'s name ends in.
    fn of(chosen: Option<Self>, file: &Path) -> Result<Self> {
        const ENDINGS: [(&str, Format); 5] = [
            (".zip", Format::Zip),
            (".tar", Format::Tar),
            (".tar.gz", Format::TarGz),
            (".tgz", Format::TarGz),
            (".gz", Format::Gz),
        ];
        let name = crate::paths::name(file).to_lowercase();
        let named = ENDINGS.into_iter().find(|(ending, _)| name.ends_with(ending)).map(|(_, format)| format);
        chosen.or(named).ok_or_else(|| {
            let error = error!("the name of {} doesn't say what kind of archive it is", file.display());
            error.help("set `format`").at(["file"])
        })
    }
}
