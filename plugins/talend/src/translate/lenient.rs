//! The lenient settings that go together, each set under a name in one file that all jobs share.

use serde_json::{Value, json};

use super::Scope;
use crate::document::{Document, Table};

/// The name of each set, what it does, and its settings.
fn sets() -> [(&'static str, &'static str, Value); 5] {
    [
        (
            "by_position",
            "Columns go by position. Surplus fields are dropped, and short rows are filled up.",
            json!({ "header": false, "check_fields": false, "blank_lines": "empty" }),
        ),
        (
            "unquoted",
            "Quotes are plain text, and the fields that a short row lacks are empty.",
            json!({ "quote": "", "fill_short_rows": true }),
        ),
        (
            "loose_values",
            "An unknown boolean is false, a date may lose its time, and 30 February is in March.",
            json!({ "spelling": "talend", "validate_date": false }),
        ),
        (
            "skip_bad_input",
            "A missing file gives no rows, and bad rows are dropped.",
            json!({ "missing": "skip", "die_on_error": false }),
        ),
        (
            "skip_failed_requests",
            "A request or a mail that fails is dropped, even after a refused login.",
            json!({ "die_on_error": false, "reject_any_failure": true }),
        ),
    ]
}

impl Scope<'_> {
    /// Takes each whole set out of a component's `settings`, and gives the names of those sets.
    pub(super) fn share_lenient(&self, settings: &mut Table) -> Vec<String> {
        let mut used = Vec::new();
        for (name, _, set) in sets() {
            let Value::Object(set) = set else { continue };
            if set.iter().all(|(key, value)| settings.get(key) == Some(value)) {
                settings.retain(|key, _| !set.contains_key(key));
                used.push(name.into());
            }
        }
        if !used.is_empty() {
            self.share("", "lenient", |_, document| write(document));
        }
        used
    }
}

fn write(document: &mut Document) {
    document.comment("With these settings, imported jobs are as lenient as they were in Talend.\nDelete a line to make all the components that use its set stricter.");
    document.gap();
    for (name, effect, set) in sets() {
        document.comment(effect);
        set.as_object().inspect(|set| document.section(&["settings", name], set));
    }
}
