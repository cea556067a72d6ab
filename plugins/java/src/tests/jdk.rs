//! Expressions give what the real JDK gave for them. `Record.java` made the table.

use super::evaluate;

#[test]
fn every_recorded_expression_gives_what_java_gave() {
    let rows: Vec<_> =
        include_str!("recorded.tsv").lines().filter_map(|line| line.split_once('\t')).collect();
    assert!(rows.len() > 2000);
    let wrong = rows.into_iter().filter_map(|(expression, java)| {
        let ours = match evaluate(expression) {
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
