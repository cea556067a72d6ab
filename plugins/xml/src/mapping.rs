//! From a document to rows: one for each node of the loop, with a path for each column.

use std::borrow::Cow;

use rowmill_sdk::{JobInfo, prelude::*, tracing};
use rowmill_sdk_text::{Parser, ReadOptions, Span, Spelling, TextBuffer};

use crate::{
    document::{Document, Id, ROOT},
    json,
    survey::{DeadEnd, Finds},
    xpath::{Evaluator, Outcome, Prefixes, XPath},
};

/// The settings that the XML readers share.
#[settings]
pub struct MappingOptions {
    /// The XPath of the nodes that each give a row, such as `/orders/order`.
    #[serde(rename = "loop")]
    pub each: String,
    /// The columns. A column's `source` is its XPath from the loop's node, and by default its name.
    pub schema: Schema,
    /// The columns that take the XML of their node, in place of its text.
    #[default]
    as_xml: Vec<String>,
    /// The columns that take all the nodes that their path finds, and not only the first: their texts as
    /// `[a, b]`, or with `as_xml`, their XML one after another.
    #[default]
    as_list: Vec<String>,
    /// Joins the texts of each `as_list` column, with no brackets around them.
    list_separator: Option<String>,
    /// The namespace of each prefix in the paths. Any other prefix means what it does in the document.
    #[default]
    namespaces: IndexMap<String, String>,
    /// Matches names whatever their prefixes and namespaces.
    #[default]
    ignore_namespaces: bool,
    /// Fails if a path never finds anything but would in another letter case or namespace, with or without `_`
    /// and `-`, or as an attribute in place of an element or the reverse. Fails too if `loop` finds nothing where other elements have the columns. Warns of a column that no row has.
    #[default(true)]
    check_names: bool,
    #[serde(flatten)]
    text: ReadOptions,
}

impl MappingOptions {
    pub fn prefixes(&self) -> Prefixes {
        Prefixes { bound: self.namespaces.clone(), ignored: self.ignore_namespaces }
    }
}

pub struct Mapping {
    pub each: XPath,
    pub each_text: String,
    pub check_names: bool,
    is_json: bool,
    list_separator: Option<String>,
    columns: Vec<Mapped>,
    within: &'static [&'static str],
}

struct Mapped {
    path: XPath,
    /// What may have been meant, if `path` never finds anything.
    counterpart: Option<XPath>,
    as_xml: bool,
    as_list: bool,
    /// Whether it takes the text of the first node of an XML document, as most columns do.
    is_usual: bool,
    parser: Parser,
}

/// What the loop and each column have found in one input.
pub struct Survey {
    pub each: Finds,
    dead_end: DeadEnd,
    columns: Vec<Finds>,
}

/// The cells of some rows, as text.
pub struct Cells {
    text: TextBuffer,
    columns: Vec<Vec<Span>>,
    rows: usize,
}

impl Cells {
    /// Whether there are enough for a batch.
    pub fn is_full(&self) -> bool {
        self.rows >= 4 * Batch::USUAL_ROWS || self.text.size() >= 16 << 20
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The bytes of their text.
    pub fn size(&self) -> usize {
        self.text.size()
    }

    /// Adds a row with no values.
    pub fn push_absent(&mut self) {
        self.columns.iter_mut().for_each(|column| column.push(Span::ABSENT));
        self.rows += 1;
    }
}

/// The keys that lead to a setting.
fn under<'a>(within: &[&'a str], keys: &[&'a str]) -> Vec<&'a str> {
    [within, keys].concat()
}

impl Mapping {
    /// Reports every mistake that it finds, at the settings under `within`.
    pub fn plan(options: MappingOptions, within: &'static [&'static str], plan: &Plan) -> Result<Self> {
        let mut mistakes = Vec::new();
        let mapping = Self::new(options, within, plan.job(), &mut mistakes);
        plan.report(Error::all(mistakes));
        mapping
    }

    /// Goes on after a mistake in a column, and adds that to `mistakes`.
    pub fn new(
        options: MappingOptions,
        within: &'static [&'static str],
        job: &JobInfo,
        mistakes: &mut Vec<Error>,
    ) -> Result<Self> {
        let prefixes = options.prefixes();
        let MappingOptions {
            each: each_text,
            schema,
            as_xml,
            as_list,
            list_separator,
            check_names,
            text,
            ..
        } = options;
        for (key, names) in [("as_xml", &as_xml), ("as_list", &as_list)] {
            for name in names {
                mistakes.extend(schema.find(name).err().map(|error| error.at(under(within, &[key]))));
            }
        }
        // An empty element is an empty string even to Talend, whose readers of lines give it the default.
        let string_options = ReadOptions { spelling: Spelling::Usual, ..text.clone() };
        let column = |field: &Field| {
            let path = XPath::parse(field.source_name(), &prefixes);
            let path = path
                .map_err(|error| error.in_column(&field.name).at(under(within, &["schema", &field.name])))?;
            if check_names && field.source.is_none() && matches!(path, XPath::Number(_)) {
                return Err(error!("as an XPath, the name `{}` is a number, and finds no node", field.name)
                    .help("give the column a `source`")
                    .at(under(within, &["schema", &field.name])));
            }
            // A job that reads both `name` and `@name` has not mistaken one for the other.
            let unmarked = |field: &Field| field.source_name().replace('@', "");
            let is_paired = schema.iter().any(|other| {
                other.source_name() != field.source_name() && unmarked(other) == unmarked(field)
            });
            let counterpart = path.counterpart().filter(|_| !is_paired);
            let as_xml = as_xml.contains(&field.name);
            let as_list = as_list.contains(&field.name);
            let options = if field.kind == Type::String { &string_options } else { &text };
            let parser = Parser::new(field, options, job)?;
            Ok(Mapped { path, counterpart, as_xml, as_list, is_usual: !as_xml && !as_list, parser })
        };
        let columns = schema
            .iter()
            .filter_map(|field| column(field).map_err(|error| mistakes.push(error)).ok())
            .collect();
        let each = XPath::parse(&each_text, &prefixes).map_err(|error| error.at(under(within, &["loop"])))?;
        if !each.gives_nodes() {
            return Err(error!("the loop must be a path to nodes, but `{each_text}` gives a value")
                .at(under(within, &["loop"])));
        }
        Ok(Self { each, each_text, check_names, is_json: false, list_separator, columns, within })
    }

    /// The same mapping, for documents that were made from JSON. A root element may have been put around the
    /// JSON's value, so the loop starts where it is told to and not at the top.
    pub fn for_json(mut self) -> Self {
        self.each.make_relative();
        self.columns.iter_mut().for_each(|column| column.is_usual = false);
        Self { is_json: true, ..self }
    }

    pub fn paths(&self) -> impl Iterator<Item = &XPath> {
        self.columns.iter().map(|column| &column.path)
    }

    pub fn survey(&self) -> Survey {
        Survey {
            each: Finds::default(),
            dead_end: DeadEnd::default(),
            columns: self.columns.iter().map(|_| Finds::default()).collect(),
        }
    }

    /// Fails for each path that `survey` has seen to be misspelled.
    pub fn judge(&self, survey: &Survey) -> Result<()> {
        let within = self.within;
        let columns = self.columns.iter().zip(&survey.columns).filter_map(|(column, finds)| {
            let field = column.parser.field();
            Some(
                finds
                    .complaint(field.source_name())?
                    .in_column(&field.name)
                    .at(under(within, &["schema", &field.name])),
            )
        });
        let dead_end = || survey.dead_end.complaint(&self.each_text).filter(|_| !survey.each.has_hit());
        let each = survey
            .each
            .complaint(&self.each_text)
            .or_else(dead_end)
            .map(|error| error.at(under(within, &["loop"])));
        each.into_iter().chain(columns).next().map_or(Ok(()), Err)
    }

    /// A column may be rare, so one that no row of any input has is only warned of.
    pub fn warn_of_columns<'a>(&self, surveys: impl Iterator<Item = &'a Survey> + Clone, source: &str) {
        if !self.check_names || !surveys.clone().any(|survey| survey.each.has_hit()) {
            return;
        }
        for (position, column) in
            self.columns.iter().enumerate().filter(|(_, column)| column.path.gives_nodes())
        {
            if !surveys.clone().any(|survey| survey.columns[position].has_hit()) {
                tracing::warn!("no row of {source} has the column `{}`", column.parser.field().name);
            }
        }
    }

    pub fn cells(&self) -> Cells {
        Cells { text: TextBuffer::default(), columns: vec![Vec::new(); self.columns.len()], rows: 0 }
    }

    /// Turns text into the columns' types.
    pub fn finish(&self, cells: Cells, bad: &mut Vec<BadRow>) -> Result<Vec<Column>> {
        let text = cells.text.finish()?;
        let columns = self.columns.iter().zip(cells.columns);
        columns.map(|(column, spans)| column.parser.parse_column(&text, spans, bad)).collect()
    }

    pub fn read<'a>(&'a self, document: &'a Document<'a>, survey: &'a Survey) -> Reading<'a> {
        Reading {
            mapping: self,
            document,
            survey,
            exact: Evaluator::new(document),
            loose: Evaluator::loose(document),
        }
    }
}

/// A mapping at work on one document.
pub struct Reading<'a> {
    mapping: &'a Mapping,
    document: &'a Document<'a>,
    survey: &'a Survey,
    exact: Evaluator<'a>,
    loose: Evaluator<'a>,
}

impl<'a> Reading<'a> {
    /// The loop's nodes.
    pub fn nodes(&self) -> Outcome<'a> {
        let nodes = self.exact.evaluate(&self.mapping.each, ROOT);
        self.note(&self.survey.each, nodes.boolean(), &self.mapping.each, ROOT);
        if self.mapping.check_names && !self.survey.each.has_hit() {
            self.survey.dead_end.note(self.document, &self.mapping.each, self.mapping.paths());
        }
        nodes
    }

    /// The loop's nodes, where it starts at each element that is `depth` levels down.
    pub fn nodes_from(&self, depth: usize) -> Outcome<'a> {
        if depth == 0 {
            return self.nodes();
        }
        let below = |level: Vec<Id>, _| level.into_iter().flat_map(|id| self.document.elements(id)).collect();
        let mut nodes = Vec::new();
        for start in (0..depth).fold(vec![ROOT], below) {
            let found = self.exact.evaluate(&self.mapping.each, start);
            self.note(&self.survey.each, found.boolean(), &self.mapping.each, start);
            nodes.extend(found.nodes());
        }
        Outcome::Nodes(nodes.into())
    }

    /// Adds the row of one of the loop's nodes.
    pub fn push_row(&self, node: Id, cells: &mut Cells) {
        for ((column, finds), spans) in
            self.mapping.columns.iter().zip(&self.survey.columns).zip(&mut cells.columns)
        {
            spans.push(self.cell(column, finds, node).map_or(Span::ABSENT, |text| cells.text.push(&text)));
        }
        cells.rows += 1;
    }

    #[inline]
    fn cell(&self, column: &'a Mapped, finds: &Finds, row: Id) -> Option<Cow<'a, str>> {
        if !column.path.gives_nodes() {
            return Some(self.exact.evaluate(&column.path, row).text(self.document));
        }
        let found = self.exact.first(&column.path, row);
        self.note(finds, found.is_some(), &column.path, row);
        if found.is_none()
            && let Some(counterpart) = &column.counterpart
        {
            self.note(finds, false, counterpart, row);
        }
        if !column.is_usual {
            return self.unusual_cell(column, row, found?);
        }
        found.filter(|&node| !self.document.is_nil(node)).map(|node| self.document.string_value(node))
    }

    /// The cell of a column whose path leads from `row` to the node `first`, and perhaps to others.
    fn unusual_cell(&self, column: &'a Mapped, row: Id, first: Id) -> Option<Cow<'a, str>> {
        let document = self.document;
        let all = column.as_list.then(|| self.exact.evaluate(&column.path, row));
        let nodes = all.as_ref().map_or(std::slice::from_ref(&first), Outcome::nodes);
        Some(match (column.as_xml, column.as_list) {
            (true, _) if self.mapping.is_json => {
                let is_whole = first == row && self.mapping.each_text.trim() == "/";
                json::nodes_as_json(document, nodes, is_whole).into()
            }
            (true, _) => nodes.iter().map(|&node| document.to_xml(node)).collect::<String>().into(),
            (false, true) => {
                let texts: Vec<_> = nodes.iter().map(|&node| document.string_value(node)).collect();
                match &self.mapping.list_separator {
                    Some(separator) => texts.join(separator).into(),
                    None => format!("[{}]", texts.join(", ")).into(),
                }
            }
            _ if document.is_nil(first) => return None,
            _ if document.elements(first).next().is_some() => "".into(),
            _ => document.string_value(first),
        })
    }

    #[inline]
    fn note(&self, finds: &Finds, has_found: bool, path: &'a XPath, from: Id) {
        if has_found {
            finds.note_hit();
        } else if self.mapping.check_names {
            finds.note_miss(self.document, || self.loose.first(path, from));
        }
    }
}
