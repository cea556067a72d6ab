//! Rows as XML.
//!
//! A [`Shape`] becomes a tree of elements, and that a layout: the fixed text between the values. Many
//! threads lay out rows at once. All that happens in row order is to open and close groups around them.

mod documents;
mod field;
mod file;
mod flat;
mod formulas;
mod layout;
mod loops;
mod nested;
mod nesting;
mod spelling;
mod stretch;
mod tree;

pub use documents::{DocumentSettings, Documents, Ready, Unfinished};
pub use field::WriteField;
pub use flat::FlatOutput;
pub use formulas::{Formulas, Wanted};
pub use nested::NestedOutput;
use rowmill_sdk::prelude::*;
use rowmill_sdk_text::WriteOptions;
pub use spelling::{Cells, check_text, escape};
pub use tree::{check_name, steps};

/// The elements that rows are written as.
#[settings]
pub struct Shape {
    /// The path of the element that is written for each row, such as `/orders/order`.
    #[serde(rename = "loop")]
    each: String,
    /// What each element or attribute holds, in the order that they are written: a column or an expression.
    /// A path such as `address/@kind` starts at the loop's element, unless it starts with `/`. Two elements
    /// of one name are told apart as `line[1]` and `line[2]`.
    tree: IndexMap<String, Content>,
    /// The paths of elements above the loop that are written anew whenever any of their values changes.
    /// Any other value outside the loop is that of the document's first row.
    #[default]
    groups: Vec<String>,
    #[serde(flatten)]
    style: Style,
}

/// An expression, or a table that says more.
#[settings]
#[serde(untagged)]
enum Content {
    Table(Detailed),
    Value(Expression),
}

#[settings]
#[derive(Default)]
#[serde(deny_unknown_fields)]
struct Detailed {
    /// A column or an expression.
    value: Option<Expression>,
    /// In place of `value`, fixed text.
    text: Option<String>,
    /// How a date is written. By default, as its column says.
    pattern: Option<String>,
    /// Whether the value is XML, whose root element goes in as an element. If it isn't, the row is a bad one.
    #[default]
    xml: bool,
}

#[settings]
struct Style {
    /// The namespace of each prefix, declared on the root element. The prefix `""` is the default one.
    #[default]
    namespaces: IndexMap<String, String>,
    /// How an element whose value is null is written.
    #[default(Nulls::Omit)]
    nulls: Nulls,
    /// Writes an attribute whose value is null as an empty one, in place of leaving it out.
    #[default]
    empty_attributes: bool,
    /// What indents each level. By default it is two spaces in a file, and nothing in a column.
    indent: Option<String>,
    /// What comes between elements. By default it is a line break, except in a column with no `indent`.
    line_separator: Option<String>,
    #[serde(flatten)]
    numbers: WriteOptions,
}

#[settings]
enum Nulls {
    /// It is left out, unless it has attributes or elements of its own.
    Omit,
    /// The same, and so is an element around it that is then left with nothing in it.
    Prune,
    /// It is empty.
    Empty,
    /// It is empty, and says `xsi:nil="true"`.
    Nil,
}
