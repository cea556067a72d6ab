//! A planned [`Shape`].

use rowmill_sdk::{language::Table, prelude::*};
use rowmill_sdk_text::Formatter;

use super::{
    Content, Detailed, Formulas, Nulls, Shape, Style, Wanted,
    spelling::{Cells, Spelling, check_text, needs_care},
    stretch::{Stretch, stretches},
    tree::{Element, Held, check_name, steps},
};

const XSI: &str = "http://www.w3.org/2001/XMLSchema-instance";

pub struct Layout {
    formulas: Formulas,
    spellings: Vec<Spelling>,
    /// What comes before and after the rows: first for the document, then for each group going inwards.
    pub frames: Vec<[Stretch; 2]>,
    pub each: Stretch,
    /// Whether the loop's element is the root, so that a document has room for one row.
    pub is_single: bool,
    pub line_separator: String,
    /// All its names, which no character reference can stand in.
    pub names: String,
}

/// Where the XML goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    File,
    Column,
}

impl Layout {
    /// Mistakes point at the settings under `within`.
    pub fn plan(shape: Shape, target: Target, table: &Table, within: &[&str], plan: &Plan) -> Result<Self> {
        let at = |keys: &[&str]| {
            let keys: Vec<_> = within.iter().chain(keys).map(|key| key.to_string()).collect();
            move |error: Error| error.at(keys)
        };
        let Shape { each, tree, groups, style } = shape;
        let each = steps(&each, &[]).map_err(at(&["loop"]))?;
        let (mut top, mut wanted, mut xml_values) = (Element::default(), Vec::new(), Vec::new());
        for (path, content) in tree {
            let put = || -> Result<()> {
                let (steps, detailed) = (steps(&path, &each)?, content.detailed());
                let is_xml = detailed.xml;
                let held = detailed.held(&path, &mut wanted)?;
                xml_values.resize(wanted.len(), is_xml);
                match steps.last() {
                    Some(last) if is_xml && last.starts_with('@') => bail!("an attribute can't hold XML"),
                    None if !is_xml => bail!("text can't stand outside the root element"),
                    _ => top.put(&steps, held),
                }
            };
            put().map_err(at(&["tree", &path]))?;
        }
        top.reach(&each).map_err(at(&["loop"]))?.repeats = true;
        for group in &groups {
            let steps = steps(group, &each).map_err(at(&["groups"]))?;
            if steps.len() < 2 || steps.len() >= each.len() || !each.starts_with(&steps) {
                return Err(at(&["groups"])(error!(
                    "`{group}` is not between the root and the loop's element"
                )));
            }
            top.reach(&steps)?.repeats = true;
        }
        if top.held.is_some() != top.children.is_empty() || (top.children.is_empty() != each.is_empty()) {
            return Err(at(&["loop"])(error!("the loop must name an element, unless `/` holds all the XML")));
        }
        style.declare_namespaces(&mut top).map_err(at(&["namespaces"]))?;
        top.check_prefixes(&["xml", "xmlns"]).map_err(at(&["tree"]))?;

        let formulas = Formulas::plan(wanted, table, plan)?;
        let (line_separator, indent) = style.spacing(target).map_err(at(&["indent"]))?;
        // Only a whole document is laid out afresh.
        let spacing =
            (each.is_empty() && style.indent.is_some()).then(|| (line_separator.clone(), indent.clone()));
        let spelling = |(field, &is_xml): (&Field, &bool)| {
            let spelling = style.spelling(field, is_xml, plan).map_err(at(&["tree", &field.name]))?;
            Ok(Spelling { spacing: spacing.clone(), ..spelling })
        };
        let spellings = formulas.fields.iter().zip(&xml_values).map(spelling).collect::<Result<_>>()?;

        // The stretches nest: the first and the last belong together, and so on to the loop's in the middle.
        let (mut stretches, mut frames) =
            (stretches(&top, &style, &line_separator, &indent).into_iter(), Vec::new());
        while stretches.len() > 1 {
            frames.push([stretches.next().unwrap_or_default(), stretches.next_back().unwrap_or_default()]);
        }
        let (is_single, names) = (each.len() < 2, top.names());
        Ok(Self {
            formulas,
            spellings,
            frames,
            each: stretches.next().unwrap_or_default(),
            is_single,
            line_separator,
            names,
        })
    }

    /// The values of `rows`. A row that can't be written joins `bad`.
    pub fn cells(&self, rows: &Batch, bad: &mut Vec<BadRow>, out: &Out) -> Result<Vec<Cells>> {
        let values = self.formulas.compute(rows, bad, out)?;
        Ok(self
            .spellings
            .iter()
            .zip(values.columns())
            .map(|(spelling, column)| spelling.cells(column, bad))
            .collect())
    }

    /// One row of nulls, for a document that has no rows.
    pub fn no_cells(&self) -> Vec<Cells> {
        self.spellings.iter().map(|it| it.cells(&Column::nulls(it.field.kind, 1), &mut Vec::new())).collect()
    }
}

impl Content {
    fn detailed(self) -> Detailed {
        match self {
            Self::Table(detailed) => detailed,
            Self::Value(value) => Detailed { value: Some(value), ..Detailed::default() },
        }
    }
}

impl Detailed {
    /// A value joins `wanted`.
    fn held(self, path: &str, wanted: &mut Vec<Wanted>) -> Result<Held> {
        match (self.value, self.text) {
            (Some(value), None) => {
                wanted.push(Wanted { name: path.into(), value, pattern: self.pattern });
                Ok(Held::Value(wanted.len() - 1))
            }
            (None, Some(text)) if !self.xml => check_text(&text).map(|()| Held::Text(text)),
            _ => bail!("it needs either a `value`, or `text` that is not `xml`"),
        }
    }
}

impl Style {
    fn declare_namespaces(&self, top: &mut Element) -> Result<()> {
        let Some(root) = top.children.values_mut().next() else { return Ok(()) };
        let nil = (self.nulls == Nulls::Nil).then_some(("xsi", XSI));
        let namespaces =
            nil.into_iter().chain(self.namespaces.iter().map(|(prefix, uri)| (&**prefix, &**uri)));
        let own = std::mem::take(&mut root.attributes);
        for (prefix, uri) in namespaces {
            let name = if prefix.is_empty() { "xmlns".into() } else { format!("xmlns:{prefix}") };
            check_name(&name).and(check_text(uri))?;
            root.attributes.insert(name, Held::Text(uri.into()));
        }
        root.attributes.extend(own);
        Ok(())
    }

    fn spelling(&self, field: &Field, is_xml: bool, plan: &Plan) -> Result<Spelling> {
        if is_xml && field.kind != Type::String {
            bail!("this gives a {}, and XML is a string", field.kind);
        }
        let marks = [&field.pattern, &self.numbers.thousands_separator, &self.numbers.decimal_separator];
        Ok(Spelling {
            field: field.clone(),
            formatter: Formatter::new(field, &self.numbers, plan.job())?,
            is_xml,
            spacing: None,
            has_odd_marks: marks.into_iter().flatten().any(|marks| needs_care(marks.as_bytes())),
        })
    }

    /// The line separator and the indent.
    fn spacing(&self, target: Target) -> Result<(String, String)> {
        let is_spaced = target == Target::File || self.indent.is_some();
        let separator = self.line_separator.as_deref().unwrap_or(if is_spaced { "\n" } else { "" });
        let indent =
            self.indent.as_deref().unwrap_or(if is_spaced && !separator.is_empty() { "  " } else { "" });
        if !separator.chars().chain(indent.chars()).all(|letter| matches!(letter, ' ' | '\t' | '\r' | '\n')) {
            bail!("`indent` and `line_separator` can hold only spaces, tabs and line breaks");
        }
        Ok((separator.into(), indent.into()))
    }
}
