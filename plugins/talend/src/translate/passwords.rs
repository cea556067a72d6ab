//! Passwords that someone has typed into Java, a command, SQL, a URL or a header.
//!
//! One is moved to a secret context variable where that can't change what the job does. The report tells
//! of those, and of any that stay.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;
use rowmill_sdk::secrets::{self, is_secret_name};
use serde_json::Value;

use super::{
    Scope, Topic,
    layout::{file_name, numbered},
};
use crate::java::Piece;

/// Each has a group `secret`. If it has a `name` too, that must be a secret's.
const PATTERNS: [&str; 11] = [
    // Java, JSON and SQL: `pwd = "x"`, `"pwd": "x"`, `setPassword("x")`, `put("pwd", "x")`, `pwd.equals("x")`
    r#"(?<name>[\w.-]+?)(?:\\?["']?\s*(?::|==?)|\(|"\s*,|\.equals\w*\()\s*\\?["'](?<secret>[^"'\\\n]+)\\?["']"#,
    r#"(?:getConnection\([^,;]+,|(?:Authentication|Credentials|login)\()[^,;]+,\s*"(?<secret>[^"\n]+)""#,
    r#""[\w.@-]+:(?<secret>[^"\s]+)"\.getBytes"#,
    r"<(?:\w+:)?(?<name>\w+)[^<>]*>(?<secret>[^<>\s]+)</",
    r#"(?i)\b(?:identified\s+(?:with\s+\w+\s+)?by|(?:with|login|encrypted)\s+password)\s+\\?["']?(?<secret>[^"'\\\s;]+)"#,
    r"(?i)\bpassword\s+'(?<secret>[^']+)'",
    // Headers and commands
    r#"\b(?:Bearer|Authorization:\s*\w+)\s+(?<secret>[\w.~+/=-]{6,})"#,
    r#"(?:-H|--header)\s+\\?["']?(?<name>[\w-]+):\s*(?<secret>[^"'\\\s]+)(?:\\?["']|$)"#,
    r#"(?:^|\s)--?(?<name>[\w-]+)\s+\\?["']?(?<secret>[^"'\\\s-][^"'\\\s]*)"#,
    r#"\b(?:(?:mysql\w*|mariadb[\w-]*|7z|rar)\b[^|;&\n]*\s-p|sshpass\s+-p\s*|(?:sqlcmd|bcp|zip)\b[^|;&\n]*\s-P\s*)\\?["']?(?<secret>[^"'\\\s]+)"#,
    r#"\b(?:curl\b[^|;&\n]*\s(?:-u|--user)\s*\\?["']?[^\s:]+:|(?:sqlplus|sqlldr|expdp|impdp)\s+(?:-\w+\s+)*(?:userid=)?\w+/)(?<secret>[^"'\\\s@]+)"#,
];

/// The bytes of each password that is spelled out in a text, in order.
pub fn typed_passwords(text: &str) -> Vec<Range<usize>> {
    static COMPILED: LazyLock<Vec<Regex>> =
        LazyLock::new(|| PATTERNS.iter().filter_map(|pattern| Regex::new(pattern).ok()).collect());
    let mut found = Vec::new();
    for pattern in COMPILED.iter() {
        let mut start = 0;
        while let Some(groups) = pattern.captures_at(text, start) {
            let Some(secret) = groups.name("secret") else { break };
            start = match groups.name("name").filter(|name| !is_secret_name(name.as_str())) {
                // What follows an ordinary name may be a secret's, as in `put("pwd", "x")`.
                Some(name) => name.end(),
                None => {
                    found.push(secret.range());
                    secret.end()
                }
            };
        }
    }
    found.extend(secrets::passwords(text));
    found.retain(|range| is_spelled_out(&text[range.clone()]));
    found.sort_by_key(|range| (range.start, range.end));
    found.dedup_by(|later, earlier| later.start < earlier.end);
    found
}

/// Whether it is more than a placeholder, a separator or the Java that computes a password.
fn is_spelled_out(value: &str) -> bool {
    let is_computed = ["{{", "context.", "_row.", "globalMap"].iter().any(|mark| value.contains(mark))
        || value.trim_start_matches(['"', ' ']).starts_with('+')
        || value.starts_with("${")
        || ["%s", "null", "true", "false"].contains(&value);
    !is_computed && value.contains(char::is_alphanumeric)
}

/// Whether it is so surely a password that a run may be made to ask for it.
pub fn may_move(password: &str) -> bool {
    password.len() >= 4 && !password.contains(char::is_whitespace) && !password.starts_with(['$', '%'])
}

impl Scope<'_> {
    /// Declares a secret in place of a password that was typed into `component`, and gives Java that reads it.
    pub(super) fn move_password(&self, component: &str, password: &str) -> String {
        let mut draft = self.draft.borrow_mut();
        let name = draft.moved_passwords.get(password).cloned().unwrap_or_else(|| {
            let name = file_name(&format!("{}_{component}_secret", self.item.name));
            let name = name.trim_start_matches(|letter: char| !letter.is_alphabetic());
            numbered(name, |name| !draft.secrets.contains(name))
        });
        draft.moved_passwords.insert(password.into(), name.clone());
        draft.secrets.insert(name.clone());
        drop(draft);
        let variable = name.to_uppercase();
        self.notice(Topic::Password, format!("one in {component} is now read from {variable}"));
        self.notice(Topic::Secret, variable);
        format!("context.{name}")
    }

    /// `text`, with a secret in place of each password in it.
    pub fn without_passwords(&self, component: &str, text: &str) -> Vec<Piece> {
        let mut pieces = Vec::new();
        let mut done = 0;
        for password in typed_passwords(text).into_iter().filter(|range| may_move(&text[range.clone()])) {
            pieces.push(Piece::Text(text[done..password.start].into()));
            done = password.end;
            pieces.push(Piece::Java(self.move_password(component, &text[password])));
        }
        pieces.extend((done == 0 || done < text.len()).then(|| Piece::Text(text[done..].into())));
        pieces
    }

    /// Tells of any password that is still in a text that is written. `place` says where that is.
    pub(super) fn report_password(&self, place: &str, text: &str) {
        if !typed_passwords(text).is_empty() {
            self.notice(Topic::Password, format!("one may still be in {place}: move it to a secret"));
        }
    }

    /// Tells of the passwords that are still in the job.
    pub(super) fn report_passwords(&self) {
        let mut texts = vec![("the job's description".into(), self.item.description.clone())];
        texts.extend(self.job.notes.iter().map(|note| ("a note".into(), note.clone())));
        for (name, component) in &self.draft.borrow().components {
            texts.push((format!("the comment of {name}"), component.comment.clone()));
            for (setting, value) in &component.settings {
                texts.push((format!("`{setting}` of {name}"), words(value)));
            }
        }
        texts.iter().for_each(|(place, text)| self.report_password(place, text));
    }
}

/// All the text in a setting. The items of a list are joined as a command's are.
fn words(value: &Value) -> String {
    let entry = |(name, value): (&String, &Value)| match value {
        Value::String(text) if text.starts_with('"') => format!("{name} = {text}"),
        value => words(value),
    };
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(words).collect::<Vec<_>>().join(" "),
        Value::Object(entries) => entries.iter().map(entry).collect::<Vec<_>>().join("\n"),
        _ => String::new(),
    }
}
