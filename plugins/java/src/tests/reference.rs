//! `docs/functions.md` is made from the table. `UPDATE_DOCS=1 cargo test -p rowmill-java` writes it anew.

use std::collections::{BTreeMap, BTreeSet};

use crate::table::{Entry, Form, entries};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/functions.md");

fn signature(entry: &Entry) -> String {
    let parameters = entry.function.passed().skip(usize::from(entry.form == Form::Method));
    let parameters =
        parameters.filter_map(|own| Some(format!("{}{}", own.ty?, if own.rest { "..." } else { "" })));
    let parameters = parameters.collect::<Vec<_>>().join(", ");
    match entry.form {
        Form::Constant => format!("`{}`", entry.member),
        Form::New => format!("`new({parameters})`"),
        Form::Method => format!("`.{}({parameters})`", entry.member),
        _ => format!("`{}({parameters})`", entry.member),
    }
}

fn page() -> String {
    let mut classes = BTreeMap::<_, (BTreeSet<_>, BTreeSet<_>)>::new();
    for entry in entries().iter().filter(|entry| entry.form != Form::Operator && entry.class != "[]") {
        let (signatures, notes) =
            classes.entry(if entry.class.is_empty() { "The job" } else { entry.class }).or_default();
        let words =
            entry.function.doc.lines().filter(|line| !line.contains(" => ")).flat_map(str::split_whitespace);
        let note = words.collect::<Vec<_>>().join(" ");
        notes.extend((!note.is_empty()).then(|| format!("- {}: {note}\n", signature(entry))));
        signatures.insert(signature(entry));
    }
    let sections = classes.into_iter().map(|(class, (signatures, notes))| {
        let notes = if notes.is_empty() { String::new() } else { format!("\n{}", String::from_iter(notes)) };
        format!("\n## {class}\n\n{}\n{notes}", Vec::from_iter(signatures).join(", "))
    });
    let opening = "# Functions\n\nAll that [expressions](expressions.md) can call, by class. One that starts with a dot is a \
                   method. Each does what\nit does in Java or in Talend, unless a note says more.\n";
    std::iter::once(opening.into()).chain(sections).collect()
}

#[test]
fn the_list_of_functions_is_current() {
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PAGE, page()).unwrap();
    }
    assert!(
        std::fs::read_to_string(PAGE).unwrap() == page(),
        "docs/functions.md is stale; set UPDATE_DOCS=1"
    );
}
