//! Stretches of a document: fixed text with values between.

use super::{
    Nulls, Style,
    spelling::{Cells, escape},
    tree::{Element, Held},
};

/// Fixed text, and then perhaps a value.
#[derive(Default)]
struct Step {
    text: Vec<u8>,
    hole: Option<Hole>,
    /// An element with nothing in it, which is taken back if the output ends in it after `text`.
    pruned: Vec<u8>,
}

struct Hole {
    value: usize,
    in_attribute: bool,
    before: Vec<u8>,
    after: Vec<u8>,
    /// What stands in place of all three for a null.
    null: Vec<u8>,
}

/// A stretch of a document.
#[derive(Default)]
pub struct Stretch(Vec<Step>);

impl Stretch {
    #[inline]
    pub fn write(&self, cells: &[Cells], row: usize, xml: &mut Vec<u8>) {
        for Step { text, hole, pruned } in &self.0 {
            if !text.is_empty() {
                xml.extend_from_slice(text);
            }
            match hole {
                Some(hole) if cells[hole.value].is_null(row) => xml.extend_from_slice(&hole.null),
                Some(hole) => {
                    xml.extend_from_slice(&hole.before);
                    cells[hole.value].write(row, hole.in_attribute, xml);
                    xml.extend_from_slice(&hole.after);
                }
                None if xml.ends_with(pruned) => xml.truncate(xml.len() - pruned.len()),
                None => {}
            }
        }
    }

    /// Its text, unless it has values.
    pub fn fixed(&self) -> Option<Vec<u8>> {
        self.0
            .iter()
            .all(|step| step.hole.is_none())
            .then(|| self.0.iter().flat_map(|step| step.text.clone()).collect())
    }

    fn last(&mut self) -> &mut Step {
        if self.0.last().is_none_or(|step| step.hole.is_some() || !step.pruned.is_empty()) {
            self.0.push(Step::default());
        }
        let last = self.0.len() - 1;
        &mut self.0[last]
    }
}

/// The document under `top`, cut wherever an element that repeats starts or ends.
/// If it `is_written_whole`, as one with several loops is, an element around a loop can be pruned too.
pub(super) fn stretches(
    top: &Element,
    style: &Style,
    line_separator: &str,
    indent: &str,
    is_written_whole: bool,
) -> Vec<Stretch> {
    let mut pen =
        Pen { stretches: vec![Stretch::default()], style, line_separator, indent, is_written_whole };
    pen.element(top, 0, true);
    pen.stretches
}

/// Turns elements into stretches.
struct Pen<'a> {
    stretches: Vec<Stretch>,
    style: &'a Style,
    line_separator: &'a str,
    indent: &'a str,
    is_written_whole: bool,
}

impl Pen<'_> {
    fn step(&mut self) -> &mut Step {
        let last = self.stretches.len() - 1;
        self.stretches[last].last()
    }

    fn text(&mut self, text: &str) {
        self.step().text.extend_from_slice(text.as_bytes());
    }

    /// `around` is what stands before it, after it, and in place of all that for a null.
    fn held(&mut self, held: &Held, in_attribute: bool, around: [&str; 3]) {
        let [before, after, null] = around.map(|text| text.as_bytes().to_vec());
        let step = self.step();
        match held {
            &Held::Value(value) => step.hole = Some(Hole { value, in_attribute, before, after, null }),
            Held::Text(text) => {
                step.text.extend(before);
                escape(text, in_attribute, &mut step.text);
                step.text.extend(after);
            }
        }
    }

    /// `depth` is 1 for the root. Inside an element that has text, spacing would add to that text.
    fn element(&mut self, element: &Element, depth: usize, is_spaced: bool) {
        self.stretches.extend(element.repeats.then(Stretch::default));
        match (depth, &element.held) {
            (0, Some(held)) => self.held(held, false, [""; 3]),
            (0, None) => element.children.values().for_each(|root| self.element(root, 1, true)),
            _ => self.tags(element, depth, is_spaced),
        }
        self.stretches.extend(element.repeats.then(Stretch::default));
    }

    fn tags(&mut self, element: &Element, depth: usize, is_spaced: bool) {
        let Element { name, attributes, held, children, repeats } = element;
        let line = if is_spaced {
            format!("{}{}", self.line_separator, self.indent.repeat(depth - 1))
        } else {
            String::new()
        };
        let (start, end) = (format!("{}<{name}", if depth > 1 { &line } else { "" }), format!("</{name}>"));
        let null_end =
            if self.style.nulls == Nulls::Nil { r#" xsi:nil="true"/>"#.into() } else { format!(">{end}") };

        // The loop's element stays even for a null, unless it is pruned, since it stands for a row.
        if let (Some(held), true) = (held, attributes.is_empty() && children.is_empty()) {
            let stays = *repeats && self.style.nulls == Nulls::Omit;
            let is_kept = matches!(self.style.nulls, Nulls::Empty | Nulls::Nil) || stays || depth == 1;
            let null = if is_kept { format!("{start}{null_end}") } else { String::new() };
            return self.held(held, false, [&format!("{start}>"), &end, &null]);
        }
        self.text(&start);
        for (name, held) in attributes {
            let null = if self.style.empty_attributes { format!(" {name}=\"\"") } else { String::new() };
            self.held(held, true, [&format!(" {name}=\""), "\"", &null]);
        }
        match (held, children.is_empty()) {
            (None, true) => self.text("/>"),
            (Some(held), true) => self.held(held, false, [">", &end, &null_end]),
            _ => {
                self.text(">");
                held.iter().for_each(|held| self.held(held, false, [""; 3]));
                children
                    .values()
                    .for_each(|child| self.element(child, depth + 1, is_spaced && held.is_none()));
                let end = format!("{}{end}", if held.is_none() { &line } else { "" });
                self.text(&end);
                if self.style.nulls == Nulls::Prune
                    && depth > 1
                    && element.may_be_empty(self.is_written_whole)
                {
                    self.step().pruned = format!("{start}>{end}").into();
                }
            }
        }
    }
}
