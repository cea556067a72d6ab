//! `rowmill lsp`: the Language Server Protocol, on standard input and output.

use std::{
    collections::HashMap,
    io::{self, Write},
    ops::Range,
};

use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use rowmill_sdk::{Result, error, tracing};
use rowmill_sdk_host::workbench::{self, Setup};
use serde_json::{Value as Json, json};

use crate::assist::{self, Completion, Hover, Kind, Source, offsets};

/// Give an editor the mistakes, completions and hovers of jobs, over the Language Server Protocol
#[derive(clap::Parser)]
#[command(bin_name = "rowmill lsp", no_binary_name = true)]
pub struct Arguments {
    /// Some editors pass this. Standard input and output are all that there is
    #[arg(long, hide = true)]
    stdio: bool,
    /// The kernel has read this already.
    #[arg(long, hide = true)]
    packs: Vec<String>,
}

/// The open files, by their URIs.
#[derive(Default)]
struct Editor(HashMap<String, Source>);

pub fn main(_: Arguments) -> Result<()> {
    let mut editor = Editor::default();
    let mut input = io::stdin().lock();
    while let Some(message) = Message::read(&mut input)? {
        match message {
            Message::Request(request) => send(editor.respond(request))?,
            Message::Notification(notification) if notification.method == "exit" => break,
            Message::Notification(notification) => {
                editor.note(&notification).unwrap_or_else(|error| tracing::warn!("{error}"));
            }
            Message::Response(_) => {}
        }
    }
    Ok(())
}

fn send(message: impl Into<Message>) -> Result<()> {
    let mut output = io::stdout().lock();
    message.into().write(&mut output)?;
    Ok(output.flush()?)
}

fn publish(uri: &str, diagnostics: Vec<Json>) -> Result<()> {
    send(Notification::new(
        "textDocument/publishDiagnostics".into(),
        json!({ "uri": uri, "diagnostics": diagnostics }),
    ))
}

impl Editor {
    fn respond(&self, Request { id, method, params }: Request) -> Response {
        let answer = match method.as_str() {
            "initialize" => Ok(json!({
                "serverInfo": { "name": "rowmill" },
                "capabilities": {
                    "textDocumentSync": { "openClose": true, "change": 1, "save": true },
                    "completionProvider": { "triggerCharacters": [".", "\""] },
                    "hoverProvider": true,
                },
            })),
            "shutdown" => Ok(Json::Null),
            "textDocument/completion" => {
                self.at(&params, assist::complete).map(|all| all.iter().map(completion).collect())
            }
            "textDocument/hover" => self.at(&params, assist::hover).map(|found| json!(found.map(hover))),
            _ => {
                return Response::new_err(
                    id,
                    ErrorCode::MethodNotFound as i32,
                    format!("there is no {method}"),
                );
            }
        };
        match answer {
            Ok(answer) => Response::new_ok(id, answer),
            Err(error) => Response::new_err(id, ErrorCode::RequestFailed as i32, error.to_string()),
        }
    }

    fn at<T>(&self, params: &Json, help: fn(&Source, usize) -> Result<T>) -> Result<T> {
        let source = self.0.get(uri_of(params)).ok_or_else(|| error!("that file is not open"))?;
        let number = |key: &str| params["position"][key].as_u64().unwrap_or_default() as usize;
        let start: usize = source.text.split_inclusive('\n').take(number("line")).map(str::len).sum();
        let line = source.text[start..].lines().next().unwrap_or_default();
        help(source, start + offsets::from_utf16(line, number("character")))
    }

    fn note(&mut self, Notification { method, params }: &Notification) -> Result<()> {
        let uri = uri_of(params);
        let text = match method.as_str() {
            "textDocument/didOpen" => &params["textDocument"]["text"],
            "textDocument/didChange" => params["contentChanges"]
                .as_array()
                .and_then(|changes| changes.last())
                .map_or(&Json::Null, |last| &last["text"]),
            // Any job may include the file that was saved.
            "textDocument/didSave" => {
                return self.0.iter().try_for_each(|(uri, source)| publish(uri, diagnostics(source)?));
            }
            "textDocument/didClose" => {
                return self.0.remove(uri).map_or(Ok(()), |_| publish(uri, Vec::new()));
            }
            _ => return Ok(()),
        };
        let path = url::Url::parse(uri)?.to_file_path().unwrap_or_else(|()| "untitled.toml".into());
        let source = Source { setup: Setup::of(path), text: text.as_str().unwrap_or_default().into() };
        let found = diagnostics(&source);
        self.0.insert(uri.into(), source);
        publish(uri, found?)
    }
}

fn uri_of(params: &Json) -> &str {
    params["textDocument"]["uri"].as_str().unwrap_or_default()
}

/// A mistake in another file, such as an included one, is shown at the top.
fn diagnostics(source: &Source) -> Result<Vec<Json>> {
    let position = |offset: usize| {
        let before = &source.text[..source.text.floor_char_boundary(offset)];
        let line = before.rsplit('\n').next().unwrap_or_default();
        json!({ "line": before.matches('\n').count(), "character": offsets::to_utf16(line, line.len()) })
    };
    let diagnostic = |mistake: &workbench::Message| {
        let here = source.range_of(mistake);
        let elsewhere = mistake.file.as_ref().zip(mistake.line).filter(|_| here.is_none());
        let place =
            elsewhere.map(|(file, line)| format!("{}, line {line}: ", file.display())).unwrap_or_default();
        let help = mistake.help.as_ref().map(|help| format!("\nhelp: {help}")).unwrap_or_default();
        let Range { start, end } = here.unwrap_or_default();
        json!({
            "range": { "start": position(start), "end": position(end) },
            "severity": 1,
            "source": "rowmill",
            "message": format!("{place}{}{help}", mistake.text),
        })
    };
    Ok(source.check()?.mistakes.iter().map(diagnostic).collect())
}

fn completion(Completion { label, kind, detail, about }: &Completion) -> Json {
    // The protocol's numbers for `CompletionItemKind`.
    let kind = match kind {
        Kind::Function => 3,
        Kind::Variable => 6,
        Kind::Class => 7,
        Kind::Namespace => 9,
        Kind::Property => 10,
        Kind::Constant => 21,
    };
    json!({ "label": label, "kind": kind, "detail": detail, "documentation": about })
}

fn hover(Hover { about, kind }: Hover) -> Json {
    let kind = kind.map(|kind| format!("Gives `{kind}`.\n\n")).unwrap_or_default();
    json!({ "contents": { "kind": "markdown", "value": (kind + &about).trim_end() } })
}
