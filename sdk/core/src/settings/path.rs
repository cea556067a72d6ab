//! A value in a path stays text: it may name a file or subfolders, but never another place.

use std::ops::Range;

use super::{Part, Template};
use crate::{Result, error};

/// A backslash counts on every system, since a remote server may take it for a separator.
const SEPARATORS: [char; 2] = ['/', '\\'];

impl Template {
    /// A local or remote path. It fails if a value would lead out of the folder that the text before it
    /// names, or would name that folder itself. A value that starts the path may name any place, and so
    /// may a `raw` one.
    ///
    /// ```
    /// use rowmill_sdk::{Part, Template};
    ///
    /// let path = |before: &str, value: &str, after: &str| {
    ///     let parts = vec![Part::Text(before.into()), Part::Value(value.into()), Part::Text(after.into())];
    ///     Template { parts, folder: Default::default() }.to_path().ok()
    /// };
    /// assert_eq!(path("../out/", "2024/01", "/a.csv").unwrap(), "../out/2024/01/a.csv");
    /// assert_eq!(path("", "../anywhere", "/a.csv").unwrap(), "../anywhere/a.csv");
    /// assert_eq!(path("out/", "", "a.csv").unwrap(), "out/a.csv");
    /// assert_eq!(path("out", "/", "a.csv").unwrap(), "out/a.csv");
    /// for value in ["..", ".", "", "/", "./", "a/../..", "a\\..\\..", "a/."] {
    ///     assert_eq!(path("work/", value, ""), None, "{value}");
    /// }
    /// assert_eq!(path("work/.", ".", "/a.csv"), None);
    /// assert_eq!(path("work/", "", "/a.csv"), None);
    /// ```
    pub fn to_path(&self) -> Result<String> {
        let mut path = String::new();
        let mut values = Vec::new();
        for part in &self.parts {
            let start = path.len();
            path.push_str(&part.to_text());
            if start > 0 && matches!(part, Part::Value(_) | Part::Identifier(_)) {
                values.push(start..path.len());
            }
        }
        values.into_iter().try_for_each(|value| check_value(&path, value))?;
        Ok(path)
    }
}

/// Looks at the names of `path` that `value` has a part in.
fn check_value(path: &str, value: Range<usize>) -> Result<()> {
    let start = path[..value.start].rfind(SEPARATORS).map_or(0, |separator| separator + 1);
    let end = path[value.end..].find(SEPARATORS).map_or(path.len(), |separator| value.end + separator);
    let names: Vec<_> = path[start..end].split(SEPARATORS).collect();
    let fault = if names.contains(&"..") {
        "would lead out of its folder"
    } else if names.iter().all(|name| ["", "."].contains(name)) || names.last() == Some(&".") {
        "names no file or folder"
    } else {
        return Ok(());
    };
    Err(error!("the value {:?} in the path {path:?} {fault}", &path[value])
        .help("if the value is trusted to name any place, write it as `{{ raw(…) }}`"))
}
