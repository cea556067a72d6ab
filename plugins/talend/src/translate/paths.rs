//! `--map-path`.

use std::str::FromStr;

use super::{Scope, Topic};

#[derive(Clone)]
pub struct PathMap {
    from: String,
    to: String,
}

impl FromStr for PathMap {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (from, to) =
            text.split_once('=').filter(|(from, _)| !from.is_empty()).ok_or("write it as FROM=TO")?;
        Ok(Self {
            from: from.replace('\\', "/").trim_end_matches('/').into(),
            to: to.trim_end_matches('/').into(),
        })
    }
}

/// `text` as the longest `FROM` that fits would have it. As on Windows, case and the kind of slash
/// don't count.
pub fn mapped(maps: &[PathMap], text: &str) -> Option<String> {
    let text = text.replace('\\', "/");
    let apply = |map: &PathMap| {
        let (start, rest) = text.split_at_checked(map.from.len())?;
        let fits = start.eq_ignore_ascii_case(&map.from) && (rest.is_empty() || rest.starts_with('/'));
        fits.then(|| (map.from.len(), format!("{}{rest}", map.to)))
    };
    maps.iter().filter_map(apply).max().map(|(_, path)| path)
}

impl Scope<'_> {
    /// What a literal becomes, if it is a path that is to be rewritten.
    pub(super) fn map_path(&self, text: &str) -> Option<String> {
        let mapped = mapped(self.import.paths, text);
        if let ([drive, b':', b'/' | b'\\', ..], None) = (text.as_bytes(), &mapped)
            && drive.is_ascii_alphabetic()
        {
            let top: Vec<_> = text.split(['/', '\\']).filter(|part| !part.is_empty()).take(2).collect();
            self.notice(Topic::WindowsPath, top.join("/"));
        } else if mapped.is_none() && text.starts_with("..\\") {
            self.notice(Topic::WindowsPath, text);
        }
        mapped
    }
}
