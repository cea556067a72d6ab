//! tRSSInput and tRSSOutput.

use serde_json::json;

use super::text;
use crate::{document::Table, translate::Step};

pub fn input(step: &Step) {
    step.block_whole("tRSSInput: descriptions in HTML that are turned into text");
}

pub fn output(step: &Step) {
    let is_atom = step.flag("ATOM");
    let (feed, item) = if is_atom { ("/feed", "entry") } else { ("/rss/channel", "item") };
    let header: &[_] = match is_atom {
        true => &[
            ("title", "aTITLE"),
            ("id", "aID"),
            ("updated", "aUPDATED"),
            ("link/@href", "aLINK"),
            ("author/name", "aAUTHOR"),
        ],
        false => {
            &[("title", "TITLE"), ("description", "DESCRIPTION"), ("pubdate", "PUBDATE"), ("link", "LINK")]
        }
    };
    let (attribute, value) =
        if is_atom { ("/feed/@xmlns", "http://www.w3.org/2005/Atom") } else { ("/rss/@version", "2.0") };
    let mut tree = Table::new();
    tree.insert(attribute.into(), json!({ "text": value }));
    for (path, parameter) in header {
        tree.insert(format!("{feed}/{path}"), json!({ "text": step.text(parameter).unwrap_or_default() }));
    }
    for row in step.rows("ELEMENTS") {
        let path = format!("{feed}/{}", step.text_of(row.get("ELEMENT_NAME")));
        tree.insert(path, json!({ "text": step.text_of(row.get("ELEMENT_VALUE")) }));
    }
    for column in text::written_columns(step) {
        let name = column.name.to_lowercase();
        let value = format!("input_row.{}", column.name);
        let (path, java) = match &*column.kind {
            _ if is_atom && name == "link" => ("link/@href".into(), value),
            // Talend's writer makes one space of any white space.
            "String" => (name, format!(r#"{value}?.trim()?.replaceAll("\\s+", " ")"#)),
            "Date" => {
                let pattern =
                    if is_atom { "yyyy-MM-dd'T'hh:mm:ss'+0000'" } else { "EEE, d MMM yyyy HH:mm:ss 'GMT'" };
                (
                    name,
                    format!(r#"{value} == null ? null : TalendDate.formatDateInUTC("{pattern}", {value})"#),
                )
            }
            _ => (name, format!(r#""" + {value}"#)),
        };
        tree.insert(path, json!(step.expression_of(&java)));
    }
    step.becomes("tAdvancedFileOutputXML");
    text::any_output_file(step);
    step.set("loop", format!("{feed}/{item}"));
    step.set("tree", tree);
    step.set("nulls", "empty");
    step.set("empty_attributes", is_atom.then_some(true));
    step.passes_rows();
    step.ignore(&[
        "RSS",
        "TITLE",
        "DESCRIPTION",
        "PUBDATE",
        "LINK",
        "aTITLE",
        "aID",
        "aUPDATED",
        "aLINK",
        "aAUTHOR",
    ]);
}
