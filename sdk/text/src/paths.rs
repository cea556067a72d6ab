//! Paths that were written for another system.

use std::path::Path;

use rowmill_sdk::{Result, error};

/// Fails for a path that only Windows can follow. Elsewhere `C:/in` would be a folder named `C:`, in which a job
/// finds no input and leaves its output where nobody looks. On Windows, it fails for a path with a name that
/// [no file can have](check_file_names).
///
/// ```
/// # use rowmill_sdk_text::check_native_path;
/// assert_eq!(check_native_path(r"C:\in\a.csv").is_ok(), cfg!(windows));
/// assert!(check_native_path("./C:/a.csv").is_ok());
/// ```
pub fn check_native_path(path: &str) -> Result<()> {
    let is_of_windows = match path.as_bytes() {
        [drive, b':'] | [drive, b':', b'/' | b'\\', ..] | [b'/', drive, b':', b'/' | b'\\', ..] => {
            drive.is_ascii_alphabetic()
        }
        [b'\\', b'\\', ..] => true,
        // A share with its slashes turned looks like a path from the root, to a folder that isn't there.
        [b'/', b'/', ..] => {
            path[2..].split_once('/').is_some_and(|(host, _)| !Path::new("/").join(host).exists())
        }
        _ => false,
    };
    if is_of_windows && !cfg!(windows) {
        return Err(error!("{path:?} is a Windows path, which leads nowhere on this system")
            .help("write this machine's path, or import the job again with `--map-path FROM=TO`"));
    }
    match path.as_bytes() {
        _ if rowmill_sdk::url_scheme(path).is_some() || path.eq_ignore_ascii_case("nul") => Ok(()),
        [b'\\', b'\\', b'.' | b'?', ..] => Ok(()),
        [_, b':', ..] => check_file_names(&path[2..]),
        [b'/', _, b':', ..] => check_file_names(&path[3..]),
        _ => check_file_names(path),
    }
}

/// Fails on Windows if a name in `path`, which has no drive, would silently lead elsewhere than to a file of that
/// name. `a:b` is a hidden stream of the file `a`, `a.` is the file `a`, and `NUL` is a device.
pub fn check_file_names(path: &str) -> Result<()> {
    let is_device = |name: &str| {
        std::path::absolute(name)
            .is_ok_and(|whole| whole.as_os_str().as_encoded_bytes().starts_with(br"\\.\"))
    };
    let names = path.split(['/', '\\']).filter(|name| cfg!(windows) && !["", ".", ".."].contains(name));
    for name in names {
        if name.contains(':') || name.ends_with(['.', ' ']) || is_device(name) {
            return Err(error!("no file on Windows can have the name {name:?}").help(
                "choose a name with no colon and no dot or space at its end, which is not a device's",
            ));
        }
    }
    Ok(())
}
