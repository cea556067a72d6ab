//! JDBC binds a fraction with its own type, which PostgreSQL rounds without a word where it stores an integer.

use std::collections::HashMap;

use rowmill_sdk::prelude::*;
use rowmill_sdk_sql::Statement;

/// The most statements whose answers are remembered.
const REMEMBERED: usize = 256;

/// Refuses fractions where the server expects integers.
#[derive(Default)]
pub struct Fractions {
    /// For some SQL and the positions of its fractions, the first of them that stands for an integer.
    known: HashMap<(String, Vec<usize>), Option<usize>>,
}

impl Fractions {
    /// `first_integer` asks the server about the values at some positions, which count from 0.
    pub fn check(
        &mut self,
        statement: &Statement,
        first_integer: impl FnOnce(&[usize]) -> Result<Option<usize>>,
    ) -> Result<()> {
        let positions = maybe_stored(statement);
        if positions.is_empty() {
            return Ok(());
        }
        let key = (statement.with_question_marks(), positions);
        let rounded = match self.known.get(&key) {
            Some(rounded) => *rounded,
            None => {
                if self.known.len() == REMEMBERED {
                    self.forget();
                }
                let rounded = first_integer(&key.1)?;
                *self.known.entry(key).or_insert(rounded)
            }
        };
        let Some(position) = rounded else { return Ok(()) };
        Err(error!(
            "{} has a fraction, and is bound where the server expects an integer",
            statement.values()[position]
        )
        .help("if it is meant to be rounded, write `round(cast({{ … }} as numeric))`")
        .with_code("22P02"))
    }

    /// Comes when a table may have been defined anew.
    pub fn forget(&mut self) {
        self.known.clear();
    }
}

/// The positions of the fractions that a statement may store as they are. An operand keeps its fraction.
fn maybe_stored(statement: &Statement) -> Vec<usize> {
    const OPERATORS: [char; 8] = ['<', '>', '+', '-', '*', '/', '%', '^'];
    let values = statement.values();
    if statement.is_fitted || !values.iter().any(has_fraction) {
        return Vec::new();
    }
    let sql = statement.text(|_| "\0".into()).to_lowercase();
    let mut words = sql.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    if !words.any(|word| matches!(word, "insert" | "update" | "merge")) {
        return Vec::new();
    }
    let is_operand = |place: usize| {
        let (before, after) = (sql[..place].trim_end(), sql[place + 1..].trim_start());
        let ends_operator = ["<=", ">=", "!=", " between", " and"].iter().any(|end| before.ends_with(end));
        let follows_operator = ends_operator || before.ends_with(OPERATORS) && !before.ends_with("*/");
        follows_operator
            || after.starts_with(OPERATORS) && !after.starts_with("--") && !after.starts_with("/*")
    };
    let places = sql.match_indices('\0').map(|(place, _)| place).zip(values).enumerate();
    places
        .filter(|(_, (place, value))| has_fraction(value) && !is_operand(*place))
        .map(|(position, _)| position)
        .collect()
}

fn has_fraction(value: &Value) -> bool {
    match value {
        Value::Decimal(number) => number.scale() > 0 && !number.to_big().is_integer(),
        Value::Double(number) => number.fract() != 0.0,
        Value::Float(number) => number.fract() != 0.0,
        _ => false,
    }
}
