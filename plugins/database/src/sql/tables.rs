//! Which tables some SQL uses, as far as its words tell.

use std::collections::HashSet;

use rowmill_sdk::{Part, Template};

use super::{
    Dialect,
    tokens::{Token, tokens},
};

/// Words that often come ahead of a bracket, and that name no function of a user's.
const BUILT_IN: [&str; 21] = [
    "count", "min", "max", "sum", "avg", "coalesce", "cast", "in", "and", "or", "not", "on", "as", "from",
    "join", "where", "exists", "over", "values", "select", "using",
];

/// Names in lower case, with no quotes and no schema.
#[derive(Clone, Default)]
pub struct Tables {
    /// Every name that may be a table's.
    pub named: HashSet<String>,
    /// The tables that are changed.
    pub written: HashSet<String>,
    /// Those of them that an `UPDATE` statement changes.
    pub updated: HashSet<String>,
    /// Those of them whose rows are updated or deleted, as when they are marked as done.
    pub altered: HashSet<String>,
    /// Whether the component empties its table before it writes.
    pub is_emptied: bool,
    /// The names that come ahead of a bracket, as a function's does.
    pub called: HashSet<String>,
    /// Whether a query inside the subjob has to see those changes: it follows the writer, or would wait
    /// for its table action. A lookup that merely stands beside the writer reads what is committed.
    pub is_followed: bool,
    /// Whether the component only writes rows to one table: it runs none of the job's SQL, and doesn't commit.
    pub is_plain_write: bool,
}

impl Tables {
    /// Those of a component that writes to `table`.
    pub fn writing(table: &str) -> Self {
        let name = table.rsplit('.').next().unwrap_or(table).to_lowercase();
        Self { named: [name.clone()].into(), written: [name].into(), is_plain_write: true, ..Self::default() }
    }

    pub fn of(template: &Template, dialect: Option<Dialect>) -> Self {
        let dialect = dialect.unwrap_or(Dialect::STANDARD);
        let spell = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Raw(code) => code.to_string(),
            Part::Value(_) => "?".into(),
            Part::Identifier(names) => {
                names.last().map(|name| dialect.quote(&name.to_string())).unwrap_or_default()
            }
        };
        let sql = template.parts.iter().map(spell).collect::<String>().to_lowercase();
        let words =
            tokens(&sql, dialect).filter(|(token, _)| !matches!(token, Token::Space | Token::Comment));
        let words: Vec<&str> = words.map(|(_, range)| &sql[range]).collect();
        let unquoted = |word: &str| word.trim_matches(['"', '`', '[', ']']).to_owned();
        let table_changed_at = |start: usize| {
            let mut rest = match &words[start..] {
                ["delete", "from", rest @ ..] | ["into" | "update" | "table" | "truncate", rest @ ..] => rest,
                _ => return None,
            };
            while let ["if" | "not" | "exists" | "only" | "table", after @ ..] | [_, ".", after @ ..] = rest {
                rest = after;
            }
            rest.first().filter(|&&name| name != "set").map(|name| unquoted(name))
        };
        let written = (0..words.len()).filter_map(table_changed_at).collect();
        let updated =
            (0..words.len()).filter(|&start| words[start] == "update").filter_map(table_changed_at).collect();
        let alters = |&start: &usize| ["update", "delete"].contains(&words[start]);
        let altered = (0..words.len()).filter(alters).filter_map(table_changed_at).collect();
        let is_name = |word: &str| word.contains(char::is_alphabetic) && !BUILT_IN.contains(&word);
        let called = words.windows(2).filter_map(|words| match words {
            [name, "("] if is_name(name) => Some(unquoted(name)),
            _ => None,
        });
        let called = called.collect();
        let named = words.iter().map(|word| unquoted(word)).collect();
        Self { written, updated, altered, called, named, ..Self::default() }
    }

    /// Whether it runs a procedure, which may use any table.
    pub fn is_call(&self) -> bool {
        self.written.is_empty()
            && (self.named.is_empty()
                || ["call", "exec", "execute", "do", "begin"].iter().any(|verb| self.named.contains(*verb)))
    }

    pub fn followed(self, is_followed: bool) -> Self {
        Self { is_followed, ..self }
    }
}
