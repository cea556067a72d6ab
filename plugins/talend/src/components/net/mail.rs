//! tSendMail.

use serde_json::json;

use super::{http::named_values, spliced};
use crate::{
    java,
    translate::{Step, Topic},
};

pub fn send(step: &Step) {
    // An attachment arrives the same in any transfer encoding.
    step.ignore(&["ATTACHMENTS.CONTENT_TRANSFER_ENCODING"]);
    step.passes_rows();
    step.set_connection(json!({ "host": step.text("SMTP_HOST"), "port": step.number("SMTP_PORT") }));
    // With SSL, Talend tries both kinds of TLS, which the port tells apart.
    match (step.flag("SSL"), step.flag("STARTTLS")) {
        (false, false) => {
            step.notice(Topic::Lossy, "security = \"none\": mail and its password travel unencrypted");
            step.set_connection(json!({ "security": "none" }));
        }
        (false, true) => step.set_connection(json!({ "security": "starttls" })),
        (true, _) => {}
    }
    let mode = step.word("AUTH_MODE");
    if step.flag("NEED_AUTH") && mode.is_empty() || mode == "BASIC" {
        let password = step.password("AUTH_PASSWORD", None);
        step.set_connection(json!({ "username": step.text("AUTH_USERNAME"), "password": password }));
    } else if mode.contains("OAUTH") {
        step.block_setting("AUTH_MODE");
    }

    let from = step.text("FROM").unwrap_or_default();
    let name =
        step.switch("NEED_PERSONAL_NAME", &["PERSONAL_NAME"]).then(|| step.text("PERSONAL_NAME")).flatten();
    step.set("from", name.map_or(from.clone(), |name| format!("\"{name}\" <{from}>")));
    for (parameter, key) in [("TO", "to"), ("CC", "cc"), ("BCC", "bcc")] {
        // A value may hold several addresses.
        let addresses = step.java(parameter).map(|java| spliced(step, step.pieces_of(java), |_, _| false));
        step.set(key, addresses.filter(|addresses| !addresses.is_empty()));
    }
    step.set("subject", step.text("SUBJECT").unwrap_or_default());
    let is_html = step.word("TEXT_SUBTYPE") == "html";
    let message = step.pieces_of(step.word("MESSAGE"));
    step.set(
        "message",
        match &message[..] {
            [java::Piece::Java(whole)] if is_html => {
                java::template(&[java::Piece::Java(format!("raw({whole})"))])
            }
            _ => spliced(step, message, |_, _| !is_html),
        },
    );
    step.set_unless("html", is_html, false);

    let attachments: Vec<_> =
        step.rows("ATTACHMENTS").iter().map(|row| step.path_of(row.get("FILE"))).collect();
    if !step.flag_or("CHECK_ATTACHMENT", true) && !attachments.is_empty() {
        step.set_lossy("missing", "skip", "a message goes without an attachment that is not there");
    }
    step.set("attachments", attachments);
    let mut headers = named_values(step, "HEADERS", "KEY");
    if let importance @ ("High" | "Low") = step.word("IMPORTANCE") {
        headers.insert("Importance".into(), json!(importance));
    }
    step.set("headers", headers);
    if !step.flag_or("DIE_ON_ERROR", true) {
        step.set_lossy("die_on_error", false, "a message that can't be sent is dropped");
        super::rejects_any_failure(step);
    }
    step.ignore(&[
        "AUTH_USERNAME",
        "AUTH_PASSWORD",
        "ENCODING",
        "SET_LOCALHOST",
        "LOCALHOST",
        "USE_TWO_LINE_TOKEN",
    ]);
}
