//! Showing a problem beside the line that it points at.

use std::io::IsTerminal;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use rowmill_sdk::ErrorKind;

use super::{Console, LogFormat};
use crate::{
    problem::Problem,
    source::{Span, Usage},
};

impl Console {
    pub fn report(&self, problem: &Problem) {
        match (problem.error.kind, self.style().format) {
            (ErrorKind::OutputClosed, _) => {}
            (_, LogFormat::Text) => self.show_timed(&self.render(problem, self.is_coloured())),
            (_, LogFormat::Json) => {
                let line = problem.at.as_ref().map(Span::line);
                let mut fields = serde_json::json!({
                    "message": problem.error.to_string(),
                    "component": problem.component,
                    "help": problem.error.help,
                    "file": problem.at.as_ref().map(|at| at.file.path.display().to_string()),
                    "line": line.as_ref().map(|line| line.number),
                    "column": line.as_ref().map(|line| line.column(line.marked.start)),
                    "end_column": line.as_ref().map(|line| line.column(line.marked.end)),
                });
                if let Some(usages) = problem.at.as_ref().map(usages).filter(|usages| !usages.is_empty()) {
                    fields["notes"] = usages.into();
                }
                self.show_json(tracing::Level::ERROR, fields);
            }
        }
    }

    fn is_coloured(&self) -> bool {
        !self.is_held()
            && std::io::stderr().is_terminal()
            && std::env::var_os("NO_COLOR").is_none()
            // Asking also switches the console to reading colour codes, which it would otherwise print.
            && (!cfg!(windows) || console::Term::stderr().features().colors_supported())
    }

    pub fn render(&self, problem: &Problem, coloured: bool) -> String {
        // Secrets are starred first, since the renderer may cut or respell what it is given.
        let title = self.one_line(&match &problem.component {
            Some(name) => format!("`{name}`: {}", problem.error),
            None => problem.error.to_string(),
        });
        let help = problem.error.help.as_deref().map(|help| self.one_line(help));
        let Some(at) = &problem.at else {
            return format!(
                "error: {title}{}",
                help.map(|help| format!("\nhelp: {help}")).unwrap_or_default()
            );
        };

        let line = at.line();
        let path = at.file.path.display().to_string();
        let text = self.secrets.mask_source_line(line.before, line.text);
        let marked = text.floor_char_boundary(line.marked.start)..text.floor_char_boundary(line.marked.end);
        let snippet = Snippet::source(&text).path(&path).line_start(line.number);
        let group = Group::with_title(Level::ERROR.primary_title(&title))
            .element(snippet.annotation(AnnotationKind::Primary.span(marked)))
            .elements(usages(at).iter().map(|usage| Level::NOTE.message(self.one_line(usage))))
            .elements(help.iter().map(|help| Level::HELP.message(help)));
        let renderer = if coloured { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[group]) + "\n"
    }
}

/// Where each composite that leads to `at` is used.
fn usages(at: &Span) -> Vec<String> {
    let described = at.usages().map(|Usage { name, at }| {
        format!("used as `{name}` at {}:{}", at.file.path.display(), at.line().number)
    });
    described.collect()
}
