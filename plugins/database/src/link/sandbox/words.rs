//! A statement as the guards read it.

use rowmill_sdk::{Part, Template};

use crate::sql::{Dialect, Effect, Tables, Token, script, tokens};

pub struct Words {
    pub text: String,
    /// Its words, quoted texts and signs, as they are written.
    pub written: Vec<String>,
    /// The same in lower case.
    lower: Vec<String>,
    /// Nothing if the text is not exactly one statement.
    pub effect: Option<Effect>,
    pub tables: Tables,
}

impl Words {
    pub fn of(text: String, dialect: Dialect) -> Self {
        let code =
            tokens(&text, dialect).filter(|(token, _)| !matches!(token, Token::Space | Token::Comment));
        let written: Vec<String> = code.map(|(_, range)| text[range].to_owned()).collect();
        let template = Template { parts: vec![Part::Text(text.clone())], folder: Default::default() };
        let effect = match script(&template, dialect).as_deref() {
            Ok([step]) => Some(step.effect),
            _ => None,
        };
        let lower = written.iter().map(|word| word.to_lowercase()).collect();
        Self { text, written, lower, effect, tables: Tables::of(&template, Some(dialect)) }
    }

    pub fn lower(&self) -> Vec<&str> {
        self.lower.iter().map(String::as_str).collect()
    }

    /// Its first word, in lower case.
    pub fn verb(&self) -> &str {
        self.lower.iter().find(|word| *word != "(").map_or("", String::as_str)
    }

    /// The first of `wanted` that is among its words.
    pub fn find<'a>(&self, wanted: &[&'a str]) -> Option<&'a str> {
        wanted.iter().copied().find(|wanted| self.lower.iter().any(|word| word == wanted))
    }

    /// The position of the first of `wanted` that stands outside all brackets, or else of its end.
    pub fn position_outside_brackets(&self, wanted: &[&str]) -> usize {
        let mut depth = 0;
        let found = self.lower.iter().position(|word| {
            let is_wanted = depth == 0 && wanted.contains(&word.as_str());
            depth += i32::from(word == "(") - i32::from(word == ")");
            is_wanted
        });
        found.unwrap_or(self.lower.len())
    }

    /// The parts of the dotted name that starts at `position`, with no quotes.
    pub fn name_at(&self, position: usize) -> Vec<String> {
        let rest = self.written.get(position..).unwrap_or_default();
        let dots = rest.iter().skip(1).step_by(2).take_while(|word| *word == ".").count();
        rest.iter().step_by(2).take(dots + 1).map(|word| unquoted(word)).collect()
    }
}

fn unquoted(word: &str) -> String {
    let inside =
        |quote: &str| Some(word.strip_prefix(quote)?.strip_suffix(quote)?.replace(&quote.repeat(2), quote));
    inside("`").or_else(|| inside("\"")).unwrap_or_else(|| word.into())
}
