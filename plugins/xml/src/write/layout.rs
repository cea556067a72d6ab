//! A planned [`Shape`].

use rowmill_sdk::{language::Table, prelude::*};
use rowmill_sdk_text::Formatter;

use super::{
    Content, Detailed, Formulas, Nulls, Shape, Style, Wanted,
    loops::{LoopSettings, Loops},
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
    /// With several loops, these stand in place of `frames` and `each`, which are empty.
    pub loops: Option<Loops>,
    /// Whether the loop's element is the root, so that a document has room for one row.
    pub is_single: bool,
    pub line_separator: String,
    /// All its names, which no character reference can stand in.
    pub names: String,
}

/// Where the XML goes.
pub enum Target {
    File,
    /// A document in a column is held in memory, so it may have further loops.
    Column(LoopSettings),
}

impl Layout {
    /// Mistakes point at the settings under `within`.
    pub fn plan(shape: Shape, target: Target, table: &Table, within: &[&str], plan: &Plan) -> Result<Self> {
        let at = |keys: &[&str]| {
            let keys: Vec<_> = within.iter().chain(keys).map(|key| key.to_string()).collect();
            move |error: Error| error.at(keys)
        };
        let Shape { each, tree, groups, style } = shape;
        let is_file = matches!(target, Target::File);
        let LoopSettings { loops, mix_loops } = match target {
            Target::File => LoopSettings::default(),
            Target::Column(settings) => settings,
        };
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
        if !loops.is_empty() && !groups.is_empty() {
            return Err(at(&["groups"])(error!("a document with `loops` can have no groups")));
        }
        let first_condition = wanted.len();
        let conditions = add_loops(&loops, &each, &mut top, &mut wanted).map_err(at(&["loops"]))?;
        xml_values.resize(wanted.len(), false);
        if top.held.is_some() != top.children.is_empty() || (top.children.is_empty() != each.is_empty()) {
            return Err(at(&["loop"])(error!("the loop must name an element, unless `/` holds all the XML")));
        }
        style.declare_namespaces(&mut top).map_err(at(&["namespaces"]))?;
        top.check_prefixes(&["xml", "xmlns"]).map_err(at(&["tree"]))?;

        let formulas = Formulas::plan(wanted, table, plan)?;
        if let Some(field) =
            formulas.fields.iter().skip(first_condition).find(|field| field.kind != Type::Boolean)
        {
            let error = error!("this gives a {}, and a condition is a boolean", field.kind);
            return Err(at(&["loops", &field.name])(error));
        }
        let (line_separator, indent) = style.spacing(is_file).map_err(at(&["indent"]))?;
        // Only a whole document is laid out afresh.
        let spacing =
            (each.is_empty() && style.indent.is_some()).then(|| (line_separator.clone(), indent.clone()));
        let spelling = |(field, &is_xml): (&Field, &bool)| {
            let spelling = style.spelling(field, is_xml, plan).map_err(at(&["tree", &field.name]))?;
            Ok(Spelling { spacing: spacing.clone(), ..spelling })
        };
        let spellings = formulas.fields.iter().zip(&xml_values).map(spelling).collect::<Result<_>>()?;

        let mut stretches = stretches(&top, &style, &line_separator, &indent, !loops.is_empty());
        let mut frames = Vec::new();
        let loops = (!loops.is_empty()).then(|| {
            frames.push(Default::default());
            Loops::new(std::mem::take(&mut stretches), &conditions, mix_loops)
        });
        // The stretches nest: the first and the last belong together, and so on to the loop's in the middle.
        let mut stretches = stretches.into_iter();
        while stretches.len() > 1 {
            frames.push([stretches.next().unwrap_or_default(), stretches.next_back().unwrap_or_default()]);
        }
        let (is_single, names) = (each.len() < 2, top.names());
        Ok(Self {
            formulas,
            spellings,
            frames,
            each: stretches.next().unwrap_or_default(),
            loops,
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

/// Marks the elements of `loops` as repeating, and adds their conditions to `wanted`. Gives the number of each
/// loop's condition, in the order of the document. The loop `each` need not have one.
fn add_loops(
    loops: &IndexMap<String, Expression>,
    each: &[&str],
    top: &mut Element,
    wanted: &mut Vec<Wanted>,
) -> Result<Vec<Option<usize>>> {
    let mut conditions = IndexMap::from([(each.to_vec(), None)]);
    for (path, condition) in loops {
        let steps = steps(path, each)?;
        let overlaps =
            |other: &Vec<&str>| *other != steps && (other.starts_with(&steps) || steps.starts_with(other));
        if steps.len() < 2 || conditions.keys().any(overlaps) {
            bail!("`{path}` must be below the root, and neither inside another loop nor around one");
        }
        top.reach(&steps)?.repeats = true;
        if conditions.insert(steps, Some(wanted.len())).flatten().is_some() {
            bail!("`{path}` has a condition already");
        }
        wanted.push(Wanted { name: path.clone(), value: condition.clone(), pattern: None });
    }
    conditions.sort_by_cached_key(|steps, _| top.positions(steps));
    Ok(conditions.into_values().collect())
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
            has_odd_marks: field.kind != Type::Boolean
                && marks.into_iter().flatten().any(|marks| needs_care(marks.as_bytes())),
        })
    }

    /// The line separator and the indent.
    fn spacing(&self, is_file: bool) -> Result<(String, String)> {
        let is_spaced = is_file || self.indent.is_some();
        let separator = self.line_separator.as_deref().unwrap_or(if is_spaced { "\n" } else { "" });
        let indent =
            self.indent.as_deref().unwrap_or(if is_spaced && !separator.is_empty() { "  " } else { "" });
        if !separator.chars().chain(indent.chars()).all(|letter| matches!(letter, ' ' | '\t' | '\r' | '\n')) {
            bail!("`indent` and `line_separator` can hold only spaces, tabs and line breaks");
        }
        Ok((separator.into(), indent.into()))
    }
}
