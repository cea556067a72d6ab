//! The context values that may name any place in a path.

use rowmill_sdk::{Part, Template};

use super::Scope;
use crate::java::Piece;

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
}
