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
    /// The tables that SQL with no query deletes every row from, each with its name as it is written.
    pub wiped: Vec<(String, String)>,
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
        let has_query = words.contains(&"select") || words.contains(&"merge");
        let statements = spelled.split(|word| *word == ";").filter(|_| !has_query);
        let wiped = statements.flat_map(wiped_by).collect();
        Self { written, updated, altered, wiped, called, named, ..Self::default() }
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

/// The tables that the words of one statement leave with no rows, as [`Tables::wiped`] has them.
fn wiped_by(statement: &[&str]) -> Vec<(String, String)> {
    let is = |word: &str, choices: &[&str]| choices.iter().any(|choice| word.eq_ignore_ascii_case(choice));
    let wipes = match statement {
        [verb, ..] if is(verb, &["delete"]) => !statement.iter().any(|word| is(word, &["where"])),
        [verb, kind, ..] => is(verb, &["truncate"]) || (is(verb, &["drop"]) && is(kind, &["table"])),
        _ => false,
    };
    if !wipes {
        return Vec::new();
    }
    let ahead = statement[1..].iter().take_while(|word| is(word, &["from", "table", "if", "exists", "only"]));
    let tables = statement[1 + ahead.count()..].split(|word| *word == ",").filter_map(|words| {
        let last = 2 * words.iter().skip(1).step_by(2).take_while(|word| **word == ".").count();
        Some((unquoted(&words.get(last)?.to_lowercase()), words[..=last].concat()))
    });
    tables.collect()
}
