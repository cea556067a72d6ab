//! What the Java that is spliced into SQL gives, as far as its spelling tells.

use crate::{
    java::{self, Kind, Token},
    project::Variable,
    translate::Step,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gives {
    Whole,
    Fraction,
    Text,
    Unknown,
}

const TEXT_METHODS: &str = "format formatDate getDate toString trim substring toUpperCase toLowerCase replace \
    replaceAll concat getProperty LEFT RIGHT UPCASE DOWNCASE TRIM";
const WHOLE_METHODS: &str =
    "parseInt parseLong decode intValue longValue length size sequence getPartOfDate LEN";

pub fn variable<'a>(step: &Step<'a>, name: &str) -> Option<&'a Variable> {
    step.scope.job.contexts.first()?.variables.iter().find(|variable| variable.name == name)
}

pub fn gives(step: &Step, java: &str) -> Gives {
    const MAX_TOKENS: usize = 200;
    let code: Vec<_> = java::tokens(java).into_iter().filter(Token::is_code).collect();
    if code.len() > MAX_TOKENS { Gives::Unknown } else { of_code(step, &code) }
}

fn of_type(name: &str) -> Gives {
    match name {
        "Integer" | "Long" | "Short" | "int" | "long" | "short" => Gives::Whole,
        "Double" | "Float" | "BigDecimal" | "double" | "float" => Gives::Fraction,
        "String" | "Password" | "File" | "Directory" => Gives::Text,
        _ => Gives::Unknown,
    }
}

fn of_code(step: &Step, code: &[Token]) -> Gives {
    // The tokens outside all brackets, where each pair of brackets counts as its opening one.
    let mut depth = 0;
    let is_outer = |&at: &usize| {
        let before = depth;
        depth +=
            i32::from(matches!(code[at].text, "(" | "[")) - i32::from(matches!(code[at].text, ")" | "]"));
        before == 0
    };
    let outer: Vec<usize> = (0..code.len()).filter(is_outer).collect();
    let is_operator =
        |&&at: &&usize| code[at].kind == Kind::Sign && !matches!(code[at].text, "." | "(" | "[");
    if let Some(&at) = outer.iter().find(is_operator) {
        let is_arithmetic = matches!(code[at].text, "+" | "-" | "*" | "/" | "%");
        let is_whole = [&code[..at], &code[at + 1..]].iter().all(|side| of_code(step, side) == Gives::Whole);
        return if is_arithmetic && is_whole { Gives::Whole } else { Gives::Unknown };
    }
    let lists = |methods: &str, method: &str| methods.split_whitespace().any(|own| own == method);
    match outer.iter().map(|&at| code[at].text).collect::<Vec<_>>()[..] {
        ["("] if code.len() > 2 => of_code(step, &code[1..code.len() - 1]),
        ["(", next, ..] if next != "." && outer[1] == 3 => of_type(code[1].text),
        [number] if number.bytes().all(|digit| digit.is_ascii_digit()) => Gives::Whole,
        ["jobName" | "projectName" | "pid"] => Gives::Text,
        ["context", ".", name] => variable(step, name).map_or(Gives::Unknown, |own| of_type(&own.kind)),
        [row, ".", name] => {
            let link = step.scope.job.flow(row).or(step.input().filter(|_| row == "input_row"));
            link.and_then(|link| link.column(name)).map_or(Gives::Unknown, |own| of_type(&own.kind))
        }
        [class, ".", "valueOf", "("] => of_type(class),
        [.., ".", method, "("] if lists(TEXT_METHODS, method) => Gives::Text,
        [.., ".", method, "("] if lists(WHOLE_METHODS, method) => Gives::Whole,
        _ => Gives::Unknown,
    }
}
