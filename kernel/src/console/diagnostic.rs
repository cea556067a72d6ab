//! Showing a problem beside the line that it points at.

use std::io::IsTerminal;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use rowmill_sdk::ErrorKind;

use super::{LogFormat, one_line, secrets, show, show_json, style};
use crate::problem::Problem;

pub fn report(problem: &Problem) {
    match (problem.error.kind, style().log_format) {
        (ErrorKind::OutputClosed, _) => {}
        (_, LogFormat::Text) => show(&render(problem, is_coloured())),
        (_, LogFormat::Json) => {
            let fields = serde_json::json!({
                "message": problem.error.to_string(),
                "component": problem.component,
                "help": problem.error.help,
                "file": problem.at.as_ref().map(|at| at.file.path.display().to_string()),
                "line": problem.at.as_ref().map(|at| at.line().number),
            });
            show_json(tracing::Level::ERROR, fields);
        }
    }
}

fn is_coloured() -> bool {
    std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none()
}

pub fn render(problem: &Problem, coloured: bool) -> String {
    // Secrets go first, since the renderer may cut or respell what it is given.
    let title = one_line(&match &problem.component {
        Some(name) => format!("`{name}`: {}", problem.error),
        None => problem.error.to_string(),
    });
    let help = problem.error.help.as_deref().map(one_line);
    let Some(at) = &problem.at else {
        return format!("error: {title}{}", help.map(|help| format!("\nhelp: {help}")).unwrap_or_default());
    };

    let (line, path) = (at.line(), at.file.path.display().to_string());
    let text = secrets::mask_source_line(line.before, line.text);
    let marked = text.floor_char_boundary(line.marked.start)..text.floor_char_boundary(line.marked.end);
    let snippet = Snippet::source(&text).path(&path).line_start(line.number);
    let group = Group::with_title(Level::ERROR.primary_title(&title))
        .element(snippet.annotation(AnnotationKind::Primary.span(marked)))
        .elements(help.iter().map(|help| Level::HELP.message(help)));
    let renderer = if coloured { Renderer::styled() } else { Renderer::plain() };
    renderer.render(&[group]) + "\n"
}
