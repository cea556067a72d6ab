//! `rowmill eval`.

use std::sync::Arc;

use rowmill_sdk::{Error, Expression, Value};

use super::{invalid, status};
use crate::{
    console,
    job::{JobFile, SourceFile, Span},
    packs::Packs,
    plan::Scope,
    problem::Problem,
    run::{self, Attempt, Options, Session, context::Given},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The expression
    #[arg(allow_hyphen_values = true)]
    expression: String,
    /// Fix the clock, as in "2024-01-31 09:00:00"
    #[arg(long, value_name = "TIME")]
    now: Option<String>,
}

pub fn main(Arguments { expression: text, now }: Arguments, packs: Arc<Packs>) -> u8 {
    let file = Arc::new(SourceFile { path: "expression".into(), text: text.clone() });
    let locate = |error: Error| match error.place.as_ref().and_then(|place| place.range.clone()) {
        Some(range) => Problem::new(error, &Span { file: file.clone(), range }),
        None => error.into(),
    };
    let scope = Scope::new(JobFile { name: "eval".into(), packs: packs.clone(), ..JobFile::default() });
    let session = Session::new(packs, Options { now, ..Options::default() });
    let frame = match run::open(&session, scope.clone(), &Given::default(), None) {
        Ok(frame) => frame,
        Err(mistakes) => return invalid(&mistakes),
    };
    let compiled = match scope.scalar(&Expression { text, ..Expression::default() }, &frame.run.info) {
        Ok(compiled) => compiled,
        Err(error) => return invalid(&error.into_each().into_iter().map(locate).collect::<Vec<_>>()),
    };
    let line = match compiled.scalar.value(Attempt::new(frame).handle(0)).map_err(locate) {
        Ok(Value::Null) => "null\n".into(),
        Ok(value) => format!("{value}\n"),
        Err(failure) => {
            console::report(&failure);
            return failure.exit_status();
        }
    };
    status(console::print(line.as_bytes()).map(|()| 0))
}
