//! What a verification has found, and its verdict.

use std::path::Path;

use rowmill_sdk::{
    prelude::*,
    secrets::{self, STARS},
};
use rowmill_sdk_host::workbench::Account;

use super::Arguments;
use crate::{
    command::{self, FAILED, INVALID},
    words::{self, grouped},
};

/// The gravest comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Differs,
    NotCompared,
    /// By `--leave-out`.
    LeftOut,
    Same,
}

impl Outcome {
    pub fn word(self) -> &'static str {
        match self {
            Self::Differs => "differs",
            Self::NotCompared => "not compared",
            Self::LeftOut => "left out",
            Self::Same => "same",
        }
    }
}

/// How one output has come out.
#[derive(Clone)]
pub struct Finding {
    pub subject: String,
    pub outcome: Outcome,
    pub summary: String,
    /// The rows that differ, as `diff` shows them.
    pub detail: String,
}

impl Finding {
    pub fn new(subject: impl Into<String>, outcome: Outcome, summary: impl Into<String>) -> Self {
        Self { subject: subject.into(), outcome, summary: summary.into(), detail: String::new() }
    }

    pub fn unreadable(subject: &str, error: &Error) -> Self {
        Self::new(subject, Outcome::NotCompared, format!("it can't be read: {error}"))
    }

    pub fn with_detail(self, detail: String) -> Self {
        Self { detail, ..self }
    }
}

/// A real path, from the working directory if it is inside that.
pub fn shown(path: &Path) -> String {
    let here = std::env::current_dir().and_then(|here| here.real_path()).unwrap_or_default();
    match path.strip_prefix(here) {
        Ok(inner) if inner.as_os_str().is_empty() => ".".into(),
        inner => inner.unwrap_or(path).display().to_string(),
    }
}

/// A component with its type. In a child job, it comes after that job's name.
pub fn component_name(account: &Account, job: &str, component: &str) -> String {
    let components = account.jobs.iter().filter(|other| other.name == job).flat_map(|job| &job.components);
    let kind =
        components.filter(|other| other.name == component).map(|found| format!(" ({})", found.kind)).next();
    let is_root = account.jobs.first().is_some_and(|root| root.name == job);
    let job = if is_root { String::new() } else { format!("{job}/") };
    format!("{job}{component}{}", kind.unwrap_or_default())
}

pub struct Verification {
    /// Of Rowmill's run.
    pub account: Account,
    pub findings: Vec<Finding>,
    /// The command or the folder that stands for Talend, after what it is.
    pub old_side: (&'static str, String),
    /// The options that make the comparison less strict.
    pub allowances: Vec<String>,
    /// The folders in which the old job's files were looked for.
    pub watched: Vec<String>,
    /// Those in the old job's command, which the kernel doesn't know.
    secrets: Vec<String>,
}

impl Verification {
    pub fn new(account: Account, arguments: &Arguments) -> Self {
        let old_side = match &arguments.expected {
            Some(folder) => ("Talend's outputs", folder.display().to_string()),
            None => ("Talend's command", arguments.talend.clone().unwrap_or_default()),
        };
        let mut allowances = arguments.options.allowances();
        allowances.extend(arguments.leave_out.iter().map(|pattern| format!("--leave-out '{pattern}'")));
        allowances.extend(arguments.ignore_digits_in_names.then(|| "--ignore-digits-in-names".into()));
        let secrets = secrets_in(arguments.talend.as_deref().unwrap_or_default());
        Self { account, findings: Vec::new(), old_side, allowances, watched: Vec::new(), secrets }
    }

    /// How Rowmill's run failed, if it did.
    pub fn failure(&self) -> Option<Finding> {
        let messages: Vec<_> = self.account.mistakes.iter().chain(&self.account.failure).cloned().collect();
        let summary = format!("it failed with exit status {}", self.account.exit_code);
        let failure = Finding::new("Rowmill's job", Outcome::Differs, summary);
        (!messages.is_empty()).then(|| failure.with_detail(command::shown(&messages)))
    }

    /// Applies `--leave-out`, and puts the gravest findings first.
    pub fn conclude(&mut self, leave_out: &[glob::Pattern]) {
        for finding in &mut self.findings {
            if leave_out.iter().any(|pattern| pattern.matches(&finding.subject)) {
                *finding = Finding::new(&finding.subject, Outcome::LeftOut, "by `--leave-out`");
            }
        }
        if self.findings.iter().all(|finding| finding.outcome == Outcome::LeftOut) {
            self.findings.push(Finding::new("the job", Outcome::NotCompared, "it has no output to compare"));
        }
        self.findings.sort_by_key(|finding| finding.outcome);
    }

    /// The gravest outcome.
    pub fn outcome(&self) -> Outcome {
        self.findings.iter().map(|finding| finding.outcome).min().unwrap_or(Outcome::NotCompared)
    }

    pub fn exit_status(&self) -> i32 {
        match self.outcome() {
            Outcome::Differs => FAILED,
            Outcome::NotCompared => INVALID,
            Outcome::LeftOut | Outcome::Same => 0,
        }
    }

    /// The verdict in a sentence, with the counts.
    pub fn verdict(&self) -> String {
        let verdict = match self.outcome() {
            Outcome::Differs => "The jobs differ".into(),
            Outcome::NotCompared => "The comparison is incomplete".into(),
            _ if self.allowances.is_empty() => "The outputs are the same".into(),
            _ => format!("The compared outputs are the same with {}", self.allowances.join(" ")),
        };
        let groups = self.findings.chunk_by(|one, other| one.outcome == other.outcome);
        let count = |group: &[Finding]| {
            let word =
                if group[0].outcome == Outcome::Differs { "different" } else { group[0].outcome.word() };
            format!("{} {word}", grouped(group.len() as u64))
        };
        format!("{verdict}: {}", groups.map(count).collect::<Vec<_>>().join(", "))
    }

    /// For the terminal.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for Finding { subject, outcome, summary, detail } in &self.findings {
            let line = self.hide_command_secrets(&format!("{subject}: {summary}"));
            text += &format!("{:12}  {}\n", outcome.word(), words::visible(&line));
            text.extend(detail.lines().map(|line| format!("    {line}").trim_end().to_owned() + "\n"));
        }
        format!("{text}\n{}\n", self.verdict())
    }

    pub fn mask(&self, text: &str) -> Result<String> {
        Ok(self.hide_command_secrets(&command::mask(text)?))
    }

    fn hide_command_secrets(&self, text: &str) -> String {
        self.secrets.iter().fold(text.into(), |text, secret| text.replace(secret, STARS))
    }
}

/// The passwords in a command's URLs, and its values with names such as `db_password=` or `--token`.
fn secrets_in(script: &str) -> Vec<String> {
    let mut found: Vec<String> =
        secrets::passwords(script).into_iter().map(|range| script[range].into()).collect();
    let words = shlex::split(script).unwrap_or_else(|| script.split_whitespace().map(String::from).collect());
    let is_secret = |name: &str| {
        secrets::is_secret_name(name.rsplit([' ', '=']).next().unwrap_or(name).trim_start_matches('-'))
    };
    for (position, word) in words.iter().enumerate() {
        let value = word
            .match_indices('=')
            .find(|(end, _)| is_secret(&word[..*end]))
            .map(|(end, _)| &word[end + 1..]);
        let is_option = word.starts_with('-') && !word.contains('=') && is_secret(word);
        found.extend(
            value.map(String::from).or_else(|| words.get(position + 1).filter(|_| is_option).cloned()),
        );
    }
    found.retain(|secret| !secret.is_empty());
    // A secret that holds another goes first, so that none of it is left.
    found.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    found
}
