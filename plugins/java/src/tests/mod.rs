//! Tests that need no kernel: the functions' examples, and the two evaluators against each other.

mod jdk;
mod reference;

use rowmill_sdk::{Expression, JobInfo, Result};

use crate::{check::Checker, compiler::Compiler, run::State, table::entries};

fn compiler() -> Compiler {
    let mut job = JobInfo::default();
    job.timezone = Some("UTC".into());
    Compiler::new(job, Vec::new()).unwrap()
}

fn expression(text: &str) -> Expression {
    Expression { text: text.into(), ..Expression::default() }
}

/// `String.valueOf` of an expression that needs no running job.
pub fn evaluate(text: &str) -> Result<String> {
    let (compiler, mut spelled) = (compiler(), String::new());
    let mut checker = Checker::new(&compiler, None);
    let value = checker.setting(&expression(text));
    let value = checker.finish(value)?.run(None, &mut State::default(), None)?;
    value.write(&mut spelled, &compiler.zone).map(|()| spelled)
}

#[test]
fn every_example_gives_what_it_says() {
    let lines = entries().iter().flat_map(|entry| entry.function.doc.lines());
    let examples: std::collections::BTreeSet<_> = lines.filter_map(|line| line.rsplit_once(" => ")).collect();
    assert!(examples.len() > 20);
    let wrong = examples.into_iter().filter_map(|(example, expected)| {
        match (evaluate(example), expected.strip_prefix("error ")) {
            (Ok(value), None) if value == expected => None,
            (Err(error), Some(words)) if error.message.contains(words) => None,
            (outcome, _) => Some(format!("{example} gave {:?}", outcome.map_err(|error| error.to_string()))),
        }
    });
    assert_eq!(wrong.collect::<Vec<_>>().join("\n"), "");
}
