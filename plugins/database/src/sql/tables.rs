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

/// The other functions, types and clauses that the standard, Oracle or Db2 has, and that change no rows.
const HARMLESS: &str = "abs add_months all any array ascii between bigint by case ceil ceiling char char_length \
    character_length chr concat convert cume_dist current_timestamp date dateadd datediff day days dec decimal decode \
    dense_rank digits distinct else except exp extract filter first_value float floor from_tz greatest group \
    grouping having hex hour ifnull initcap instr int integer intersect lag last_day last_value lateral lcase lead \
    least left length like listagg ln locate log lower lpad ltrim median minus minute mod month months_between nchar \
    now ntile nullif number numeric numtodsinterval numtoyminterval nvarchar nvarchar2 nvl nvl2 partition \
    percent_rank pivot position power rank rawtohex regexp_count regexp_instr regexp_like regexp_replace \
    regexp_substr replace right rollup round row row_number rpad rtrim second sign smallint some sqrt stddev substr \
    substring sys_context sys_extract_utc table then time timestamp to_char to_clob to_date to_number to_timestamp \
    to_timestamp_tz translate trim trunc ucase union unpivot upper varchar varchar2 variance when year";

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
    /// The tables that it deletes rows from, unless an earlier statement has read them.
    pub deleted: Vec<Deletion>,
    /// The tables that it inserts into.
    pub filled: HashSet<String>,
    /// Whether one of its statements runs a procedure or a function, which may delete any rows.
    pub runs_routine: bool,
    /// The tables that it inserts into, merges into or updates, each with its name as it is written.
    pub targets: Vec<(String, String)>,
    /// The names that come ahead of a bracket, as a function's does.
    pub called: HashSet<String>,
    /// Whether a query inside the subjob has to see those changes: it follows the writer, or would wait
    /// for its table action. A lookup that merely stands beside the writer reads what is committed.
    pub is_followed: bool,
    /// Whether the component only writes rows to one table: it runs none of the job's SQL, and doesn't commit.
    pub is_plain_write: bool,
}

/// A table that some SQL deletes rows from.
#[derive(Clone)]
pub struct Deletion {
    /// Its plain name.
    pub name: String,
    /// Its name as the SQL has it.
    pub table: String,
    /// Whether no row is left.
    pub is_whole: bool,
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
                Vec::from_iter(names.iter().map(|name| dialect.quote(&name.to_string()))).join(".")
            }
        };
        let sql = template.parts.iter().map(spell).collect::<String>();
        let spelled =
            tokens(&sql, dialect).filter(|(token, _)| !matches!(token, Token::Space | Token::Comment));
        let spelled: Vec<&str> = spelled.map(|(_, range)| &sql[range]).collect();
        let lowered = Vec::from_iter(spelled.iter().map(|word| word.to_lowercase()));
        let words = Vec::from_iter(lowered.iter().map(String::as_str));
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
        let called = words.windows(3).filter_map(|words| match words {
            // `(+)` marks an outer join in Oracle.
            [name, "(", next] if is_name(name) && *next != "+" => Some(unquoted(name)),
            _ => None,
        });
        let called = called.collect();
        let named = words.iter().map(|word| unquoted(word)).collect();
        let filled =
            (0..words.len()).filter(|&start| words[start] == "into").filter_map(table_changed_at).collect();
        let runs_routine = words.split(|word| *word == ";").any(|statement| match statement {
            ["call" | "exec" | "execute" | "do" | "declare", ..] | ["begin", _, _, ..] => true,
            ["select", rest @ ..] => rest.contains(&"("),
            _ => false,
        });
        let (mut deleted, mut read) = (Vec::new(), HashSet::new());
        for statement in spelled.split(|word| *word == ";") {
            let deletions = deleted_by(statement);
            if deletions.is_empty() {
                let names =
                    statement.windows(2).filter(|pair| is_one_of(pair[0], &["from", "join", "using", "."]));
                read.extend(names.map(|pair| unquoted(&pair[1].to_lowercase())));
            }
            deleted.extend(deletions.into_iter().filter(|deletion| !read.contains(&deletion.name)));
        }
        let is_target = |&start: &usize| {
            matches!(
                words[..start],
                [.., "insert" | "merge" | "replace" | "ignore", "into"] | ["update"] | [.., ";", "update"]
            )
        };
        let targets =
            (0..words.len()).filter(is_target).filter_map(|start| table_at(&spelled[start..])).collect();
        Self {
            targets,
            written,
            updated,
            altered,
            deleted,
            filled,
            runs_routine,
            called,
            named,
            ..Self::default()
        }
    }

    /// A function that it calls, and that is not known to leave the data as it is.
    pub fn unknown_function(&self) -> Option<&String> {
        self.called.iter().filter(|name| !HARMLESS.split(' ').any(|known| known == *name)).min()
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

fn unquoted(word: &str) -> String {
    word.trim_matches(['"', '`', '[', ']']).to_owned()
}

fn is_one_of(word: &str, choices: &[&str]) -> bool {
    choices.iter().any(|choice| word.eq_ignore_ascii_case(choice))
}

/// The tables that the words of one statement delete rows from. `RETURNING` passes its rows on.
fn deleted_by(statement: &[&str]) -> Vec<Deletion> {
    let has = |choices: &[&str]| statement.iter().any(|word| is_one_of(word, choices));
    let is_whole = match statement {
        [verb, ..] if is_one_of(verb, &["delete"]) && !has(&["returning"]) => !has(&["where"]),
        [verb, _, ..] if is_one_of(verb, &["truncate"]) => true,
        [verb, kind, ..] if is_one_of(verb, &["drop"]) && is_one_of(kind, &["table"]) => true,
        _ => return Vec::new(),
    };
    // In `DELETE s FROM staged s`, the table follows `FROM`.
    let start = statement.iter().take(3).position(|word| is_one_of(word, &["from"])).unwrap_or(1);
    let names = statement[start..]
        .iter()
        .skip_while(|word| is_one_of(word, &["from", "table", "if", "exists", "only"]));
    let names = Vec::from_iter(names.copied().take_while(|word| !is_one_of(word, &["where", "using"])));
    let tables = names.split(|word| *word == ",").filter_map(table_at);
    tables.map(|(name, table)| Deletion { name, table, is_whole }).collect()
}

/// The table that `words` start with: its plain name, and its name as it is written.
fn table_at(words: &[&str]) -> Option<(String, String)> {
    let last = 2 * words.iter().skip(1).step_by(2).take_while(|word| **word == ".").count();
    Some((unquoted(&words.get(last)?.to_lowercase()), words[..=last].concat()))
}
