//! `docs/functions.md` is made from the table. `UPDATE_DOCS=1 cargo test -p rowmill-java` writes it anew.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    syntax::{Member, MemberKind, TypeName},
    table::{Entry, Form, entries},
};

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

/// That of a member of the library's, unless it is private.
fn library_signature(member: &Member) -> Option<String> {
    let spell = |kind: &TypeName| format!("{}{}", kind.name.text(), "[]".repeat(kind.dimensions));
    let name = member.name.text();
    match &member.kind {
        _ if member.is_private => None,
        MemberKind::Method(method) if method.result.is_some() || method.body.is_some() => {
            let parameters: Vec<_> = method.parameters.iter().map(|own| spell(&own.kind)).collect();
            let dot = if member.is_static || method.result.is_none() { "" } else { "." };
            Some(format!("`{dot}{name}({})`", parameters.join(", ")))
        }
        MemberKind::Field { .. } => Some(format!("`{name}`")),
        _ => None,
    }
}

fn page() -> String {
    let mut classes = BTreeMap::<_, (BTreeSet<_>, BTreeSet<_>)>::new();
    for entry in entries().iter().filter(|entry| entry.form != Form::Operator && !entry.class.ends_with("[]"))
    {
        let (signatures, notes) =
            classes.entry(if entry.class.is_empty() { "The job" } else { entry.class }).or_default();
        let words =
            entry.function.doc.lines().filter(|line| !line.contains(" => ")).flat_map(str::split_whitespace);
        let note = words.collect::<Vec<_>>().join(" ");
        notes.extend((!note.is_empty()).then(|| format!("- {}: {note}\n", signature(entry))));
        signatures.insert(signature(entry));
    }
    let compiler = super::compiler("").unwrap();
    for class in compiler.library().outlines() {
        classes
            .entry(class.name.text())
            .or_default()
            .0
            .extend(class.members.iter().filter_map(library_signature));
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
