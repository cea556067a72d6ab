//! Tests that need no kernel: the functions' examples, and the evaluators against each other.

mod evaluators;
mod heap;
mod jdk;
mod machine_code;
mod reference;
mod robustness;

use rowmill_sdk::{Expression, JobInfo, Result};

use crate::{check::Checker, compiler::Compiler, run::State, syntax::Span, table::entries};

fn compiler(routine: &str) -> Result<Compiler> {
    let mut job = JobInfo::default();
    job.timezone = Some("UTC".into());
    Compiler::new(job, vec![Span::of_file("Routine.java".into(), routine.into())])
}

fn expression(text: &str) -> Expression {
    Expression { text: text.into(), ..Expression::default() }
}

/// `String.valueOf` of an expression that needs no running job.
fn evaluate(compiler: &Compiler, text: &str) -> Result<String> {
    let (mut checker, mut spelled) = (Checker::new(compiler, None), String::new());
    let value = checker.setting(&expression(text));
    let value = checker.finish(value)?.run(None, &mut State::default(), None)?;
    value.write(&mut spelled, &compiler.zone).map(|()| spelled)
}

#[test]
fn every_example_gives_what_it_says() {
    let lines = entries().iter().flat_map(|entry| entry.function.doc.lines());
    let examples: std::collections::BTreeSet<_> = lines.filter_map(|line| line.rsplit_once(" => ")).collect();
    assert!(examples.len() > 20);
    let compiler = compiler("").unwrap();
    let wrong = examples.into_iter().filter_map(|(example, expected)| {
        match (evaluate(&compiler, example), expected.strip_prefix("error ")) {
            (Ok(value), None) if value == expected => None,
            (Err(error), Some(words)) if error.message.contains(words) => None,
            (outcome, _) => Some(format!("{example} gave {:?}", outcome.map_err(|error| error.to_string()))),
        }
    });
    assert_eq!(wrong.collect::<Vec<_>>().join("\n"), "");
}
