//! `Dynamic.of(row, "id")`: the columns of a row that code can't name, since a file or a query decides them.

use rowmill_sdk::Result;

use super::Checker;
use crate::{
    syntax::{Expr, ExprKind, Span, TypeName},
    tree::Node,
    types::Ty,
    value::Val,
};

impl Checker<'_> {
    /// A `Dynamic` of the columns of the first argument, apart from those that the others name.
    pub(super) fn dynamic_of(&mut self, arguments: &[Expr], span: &Span) -> Result<Node> {
        let mistake = || {
            span.error("`Dynamic.of` takes a row, and the names of the columns to leave out")
                .help("write it as in `Dynamic.of(input_row, \"id\")`")
        };
        let (row, left_out) = arguments.split_first().ok_or_else(mistake)?;
        let name_of = |argument: &Expr| match &argument.kind {
            ExprKind::Literal(name) => name.as_str().map(String::from),
            _ => None,
        };
        let left_out: Vec<_> = left_out.iter().map(name_of).collect::<Option<_>>().ok_or_else(mistake)?;
        let table = self.tables.iter().find(|table| table.names.iter().any(|name| name == row.span.text()));
        let table = table.ok_or_else(mistake)?;
        let columns =
            table.columns.iter().zip(&table.patterns).filter(|((name, _), _)| !left_out.contains(name));

        let expression = |kind| Expr { kind, span: span.clone() };
        let text = |text: Option<&str>| expression(ExprKind::Literal(text.map_or(Val::NULL, Val::from)));
        let (mut metadata, mut values) = (Vec::new(), Vec::new());
        for ((name, column), pattern) in columns {
            let kind = match column.declared.ty {
                Ty::Bytes => "id_byte[]".into(),
                ty => format!("id_{}", ty.class()),
            };
            metadata.extend([Some(&**name), Some(&*kind), pattern.as_deref()].map(text));
            let target = Box::new(row.clone());
            values.push(expression(ExprKind::Field { target, name: span.spelled(name), safe: false }));
        }
        let array = |class: &str, items| {
            expression(ExprKind::ArrayOf(
                TypeName { dimensions: 1, ..TypeName::plain(span.spelled(class)) },
                items,
            ))
        };
        let arrays = [array("String", metadata), array("Object", values)];
        self.call_static("Dynamic", &span.spelled("ofColumns"), &arrays, span)
    }
}
