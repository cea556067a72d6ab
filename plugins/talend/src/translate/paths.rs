//! Paths: `--map-path`, and the context values that may name any place.

use std::str::FromStr;

use rowmill_sdk::{Part, Template};

use super::{Scope, Topic};
use crate::java::Piece;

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
    /// Puts `raw()` around each context variable that Rowmill would refuse in this path, since a context
    /// gives it `..` or nothing. Talend follows such a value, and the job's author has meant it.
    pub(super) fn trust_context(&self, mut path: Vec<Piece>) -> Vec<Piece> {
        for position in 0..path.len() {
            let Piece::Java(java) = &path[position] else { continue };
            let is_refused = |value: &str| {
                let parts = path.iter().enumerate().map(|(other, piece)| match piece {
                    _ if other == position => Part::Value(value.trim_matches('"').into()),
                    Piece::Text(text) => Part::Text(text.clone()),
                    Piece::Java(_) => Part::Text("name".into()),
                });
                // An empty last name is a value still to be given, and without it a delete takes the folder.
                let is_placeholder = value.trim_matches('"').is_empty() && position + 1 == path.len();
                !is_placeholder
                    && Template { parts: parts.collect(), folder: Default::default() }.to_path().is_err()
            };
            let mut variables = self.job.contexts.iter().flat_map(|context| &context.variables);
            if variables.any(|variable| {
                java.strip_prefix("context.") == Some(&variable.name) && is_refused(&variable.value)
            }) {
                path[position] = Piece::Java(format!("raw({java})"));
            }
        }
        path
    }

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
