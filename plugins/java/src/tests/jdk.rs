//! Expressions give what the real JDK gave for them. `Record.java` made the table.

use super::{compiler, evaluate};

/// Each line has an expression, or the body of a method in braces, and what Java gave for it.
pub fn recorded() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("recorded.tsv").lines().filter_map(|line| line.split_once('\t'))
}

#[test]
fn every_recorded_expression_and_method_gives_what_java_gave() {
    assert!(recorded().count() > 3000);
    let plain = compiler("").unwrap();
    let wrong = recorded().filter_map(|(expression, java)| {
        let outcome = match expression.starts_with('{') {
            true => evaluate(
                &compiler(&format!("class A {{ static Object run() {expression} }}")).unwrap(),
                "A.run()",
            ),
            false => evaluate(&plain, expression),
        };
        let ours = match outcome {
            Ok(value) => format!("={}=", value.replace('\n', "␊").replace('\t', "␉")),
            // An exception has a class, and a mistake in the expression has none.
            Err(error) if error.code.is_some() => "throws".into(),
            Err(error) => error.to_string(),
        };
        (ours != java).then(|| format!("{expression}\n  Java: {java}\n  ours: {ours}"))
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "{} differ:\n{}", wrong.len(), wrong.join("\n"));
}
