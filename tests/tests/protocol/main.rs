//! Pins every call and message that crosses the pack boundary, as `pinned.txt` spells them.
//!
//! Installed packs depend on each line, so lines are only ever added. After adding a call, a variant or
//! a field with a default, run `ROWMILL_PIN=1 cargo test -p rowmill-tests --test protocol`.

mod samples;
mod snapshot;
mod sources;
mod wire;

use std::{collections::BTreeSet, env, fs, path::PathBuf};

use rowmill_tests::repository;
use snapshot::Comparison;
use sources::{Sources, rust_files};

/// What crosses without being named by a call: the first objects, services, and what travels as JSON.
const ENTRIES: &[(&str, &str)] = &[
    ("pack", "PackRef"),
    ("host", "HostRef"),
    ("failure of a call", "Error"),
    ("service adviser", "AdviserRef"),
    ("service catalog", "CatalogRef"),
    ("service documents/*", "DocumentFormatRef"),
    ("service examiner", "ExaminerRef"),
    ("service files/*", "SchemeRef"),
    ("service jvm-classes", "JvmRef"),
    ("service language/linker", "LinkerRef"),
    ("service jdbc-jars", "JdbcJarsRef"),
    ("service observer/*", "ObserverRef"),
    ("service presenter", "PresenterRef"),
    ("service routines", "RoutineCallerRef"),
    ("service sql-dialect/*", "DialectsRef"),
    ("service sql/*", "DriverRef"),
    ("service sql-copy/*", "CopierRef"),
    ("service sql-pipeline/*", "PipelineRef"),
    ("object of the language", "LanguageObjectRef"),
    ("setting code", "Code"),
    ("setting component", "ComponentName"),
    ("setting encoding", "Encoding"),
    ("setting expression", "Expression"),
    ("setting path", "FilePath"),
    ("setting period", "Period"),
    ("setting port", "Lookup"),
    ("setting reloaded-port", "Reloaded"),
    ("setting row-template", "RowTemplate"),
    ("setting schema", "Schema"),
    ("setting secret", "Secret"),
    ("setting template", "Template"),
    ("share of files", "Share"),
    ("shared rowmill/the files of the run", "FileLedgerRef"),
    ("shared rowmill/the files of the subjob", "FileSetRef"),
    ("shared rowmill/the input files of the run", "IntakeRef"),
    ("journal of an append", "Journal"),
    ("lock file", "Lock"),
    ("receipt of an installed pack", "Receipt"),
    ("pack with no library", "JobPack"),
];

type Files = Vec<(PathBuf, String)>;

/// The SDK's files, and those of the packs that declare an interface or run the trials.
fn files() -> Files {
    let mut files = rust_files(&repository().join("plugins"));
    files.retain(|(_, text)| text.contains("interface! {") || text.contains("impl Examiner"));
    files.extend(rust_files(&repository().join("sdk")));
    files
}

fn compare(files: &Files, pinned: &str) -> Comparison {
    let sources = Sources::parse(files);
    let (_, pack_macro) = files.iter().find(|(_, text)| text.contains("macro_rules! pack ")).unwrap();
    let mut lines = samples::lines();
    lines.extend(samples::manifest_lines(pack_macro));
    lines.extend(sources.words.iter().map(|word| format!("word {word}: known")));
    snapshot::compare(&sources, ENTRIES, &lines, pinned)
}

fn listed<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    lines.into_iter().map(|line| format!("{line}\n")).collect()
}

#[test]
fn the_protocol_only_grows() {
    let path = repository().join("tests/tests/protocol/pinned.txt");
    let pinned = fs::read_to_string(&path).unwrap();
    let Comparison { breaks, additions } = compare(&files(), &pinned);
    assert!(breaks.is_empty(), "installed packs would break:\n{}", listed(breaks.iter().map(String::as_str)));
    let additions = additions.iter().map(String::as_str);
    if env::var_os("ROWMILL_PIN").is_some() {
        fs::write(path, listed(pinned.lines().chain(additions).collect::<BTreeSet<_>>())).unwrap();
    } else {
        let unpinned = listed(additions);
        assert!(unpinned.is_empty(), "these are new, so run this test with ROWMILL_PIN=1:\n{unpinned}");
    }
}

/// A small SDK, for the tests of the comparison itself.
const TOY: &str = r#"
    interface! { pub trait Shop => ShopRef { fn order(name: String, note: String, item: Item) -> Reply; } }
    #[derive(Serialize)] struct Item { code: Code, count: u32, #[serde(default)] gift: bool }
    #[derive(Serialize)] struct Code(String);
    #[derive(Serialize)] enum Reply { Taken, Late(u32, Item), Refused { why: String } }
"#;

/// What the comparison says once each `from` in [`TOY`] is replaced by `to`.
fn after_edit(from: &str, to: &str) -> Comparison {
    let compare = |text: &str, pinned: &str| {
        let sources = Sources::parse(&[("toy.rs".into(), text.into())]);
        snapshot::compare(&sources, &[("shop", "ShopRef")], &[], pinned)
    };
    assert!(TOY.contains(from));
    let pinned = listed(compare(TOY, "").additions.iter().map(String::as_str));
    compare(&TOY.replace(from, to), &pinned)
}

#[test]
fn a_change_to_the_wire_is_a_break() {
    for (from, to) in [
        ("fn order", "fn buy"),
        ("name: String, note: String", "note: String, name: String"),
        ("item: Item)", "item: Item, rush: Option<bool>)"),
        ("-> Reply", "-> Vec<Reply>"),
        ("count: u32", "amount: u32"),
        ("count: u32", "count: i32"),
        ("count: u32", "count: u32, size: u8"),
        ("count: u32", r#"#[serde(default, skip_serializing_if = "is_zero")] count: u32"#),
        ("#[serde(default)] gift", "gift"),
        ("#[serde(default)] gift", "#[serde(skip)] gift"),
        ("Code(String)", "Code(u64)"),
        ("Taken, ", ""),
        ("Late(u32, Item)", "Late(Item, u32)"),
        ("Late(u32, Item)", "Late(u32, Reply)"),
        ("why: String", "why: String, who: String"),
        ("enum Reply", r#"#[serde(rename_all = "lowercase")] enum Reply"#),
        ("enum Reply", "#[serde(untagged)] enum Reply"),
        ("struct Item", "#[serde(deny_unknown_fields)] struct Item"),
    ] {
        assert!(!after_edit(from, to).breaks.is_empty(), "`{from}` to `{to}` passed");
    }
}

#[test]
fn growth_only_adds_lines() {
    for (from, to, added) in [
        (
            "Reply; }",
            "Reply; fn cancel(item: Item) -> (); }",
            Some("shop.cancel: call (item <item>) gives ()"),
        ),
        ("count: u32", "count: u32, #[serde(default)] size: u8", Some("item.size: u8")),
        ("count: u32", "count: u32, size: Option<u8>", Some("item.size: nullable u8")),
        ("Taken, ", "Taken, Lost, ", Some("reply.Lost: variant ()")),
        ("count: u32", "#[serde(default)] count: u32", None),
        ("count: u32", r#"#[serde(rename = "count")] amount: u32"#, None),
        ("code: Code", "code: String", None),
        ("Item", "Article", None),
    ] {
        let Comparison { breaks, additions } = after_edit(from, to);
        assert!(breaks.is_empty(), "`{from}` to `{to}`: {breaks:?}");
        assert_eq!(Vec::from_iter(&additions), Vec::from_iter(added), "`{from}` to `{to}`");
    }
}
