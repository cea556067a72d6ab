//! What FTP, SFTP and S3 have in common: shared connections, choosing files, and moving them.

mod link;
mod masks;
mod notes;
mod probe;
mod transfer;
mod uploads;
mod versions;

use std::io::{self, Read};

pub use link::{Link, Server, Sessions, close, is_open, share};
pub use masks::{MaskSettings, Masks};
pub use notes::Notes;
pub use probe::{probe_connection, probe_local, probe_upload, unless_skipped};
use rowmill_sdk::{Part, Template, jiff::Timestamp, prelude::*};
pub use transfer::{IfExists, download, local_files, upload};
pub use uploads::{Uploads, fate, recheck};
pub use versions::Versions;

/// Takes a file's bytes, a piece at a time.
pub type Take<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

/// What a server says of a file or a folder.
#[derive(Clone, Copy, Default)]
pub struct Facts {
    pub is_folder: bool,
    pub size: Option<u64>,
    pub modified: Option<Timestamp>,
}

/// The files on a server.
pub trait Store {
    /// The facts of `path`, if it is there. Links are followed.
    fn facts(&mut self, path: &str) -> Result<Option<Facts>>;

    /// Fails unless all of the file has been given.
    fn read(&mut self, path: &str, take: Take) -> Result<()>;

    /// Makes or replaces a file of `size` bytes.
    fn write(&mut self, path: &str, bytes: &mut dyn Read, size: u64) -> Result<()>;

    fn delete(&mut self, path: &str) -> Result<()>;
}

pub fn pour(mut bytes: impl Read, take: Take) -> Result<()> {
    let mut block = vec![0; 256 << 10];
    loop {
        match bytes.read(&mut block) {
            Ok(0) => return Ok(()),
            Ok(count) => take(&block[..count])?,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error).context(|| "the transfer broke off"),
        }
    }
}

/// The path or the key in a setting, in which a value stays text.
pub fn path(template: &Template, setting: &str) -> Result<String> {
    if template.holes().any(Value::is_null) {
        return Err(error!("a part of this path is null").at([setting]));
    }
    let path = template.to_path().map_err(|error| error.at([setting]))?;
    // With nothing at its start, a path would begin at the server's root or at the user's home.
    if template.parts.first().is_some_and(is_empty_value) && (path.is_empty() || path.starts_with('/')) {
        return Err(empty_value("the value that starts this path is empty").at([setting]));
    }
    Ok(path)
}

pub fn is_empty_value(part: &Part) -> bool {
    matches!(part, Part::Value(value) if value.as_str() == Some(""))
}

/// The error for an empty value that would widen what a component works on.
pub fn empty_value(message: &str) -> Error {
    Error::new(message).help("if the value may be empty, write it as `{{ raw(…) }}`")
}

/// Refuses a path from a server that, added to a local folder, could lead outside it.
pub fn check_stays_inside(path: &str) -> Result<()> {
    if path.starts_with(['/', '\\']) || path.split(['/', '\\']).any(|step| step == "..") {
        return Err(error!("the server lists {path:?}, a name that could lead outside a local folder")
            .help("rename it on the server, or leave it out with `exclude`"));
    }
    rowmill_sdk_text::check_file_names(path)
}
