//! What a name stands for: a local, a column, a variable of the job, a field or a class.

use rowmill_sdk::{Error, ErrorKind, Result};

use super::{Checker, Declared, Variable, unknown};
use crate::{
    syntax::{Expr, ExprKind, Span},
    table::{Form, entries},
    tree::{Node, Place},
    types::Ty,
};

const PACKAGES: [&str; 5] = ["java", "javax", "routines", "org", "com"];

/// What a name or a field gives.
pub(super) enum Found {
    Variable(Variable),
    Value(Node),
}

impl Found {
    fn read(self, span: &Span) -> Node {
        match self {
            Self::Variable(variable) => variable.read(span),
            Self::Value(node) => node,
        }
    }
}

impl Checker<'_> {
    pub(super) fn name(&mut self, name: &Span) -> Result<Node> {
        Ok(self.find_name(name)?.read(name))
    }

    pub(super) fn field(&mut self, target: &Expr, name: &Span, safe: bool, span: &Span) -> Result<Node> {
        if let Some(found) = self.find_qualified(target, name, span)? {
            return Ok(found.read(span));
        }
        let target = self.value(target);
        match (target.ty, name.text()) {
            (Ty::Unknown, _) => Ok(unknown(span)),
            (Ty::Array(_) | Ty::Bytes, "length") => self.through(target, safe, span, |checker, array| {
                Ok(checker.operator("length", vec![array], span))
            }),
            (ty, field) => {
                let error = name.error(format!("the type {ty} has no field named `{field}`"));
                let is_method =
                    entries().iter().any(|entry| entry.class == ty.class() && entry.member == field);
                Err(if is_method { error.help(format!("write `{field}()`")) } else { error })
            }
        }
    }

    pub(super) fn local(&self, name: &str) -> Option<&Variable> {
        self.locals.iter().rev().find(|(own, _)| own.text() == name).map(|(_, variable)| variable)
    }

    fn bare(&self, name: &Span) -> Result<Option<Found>> {
        let column =
            || self.tables.iter().filter(|table| table.bare).find_map(|table| table.columns.get(name.text()));
        match (self.local(name.text()).or_else(column), self.class) {
            (Some(variable), _) => Ok(Some(Found::Variable(variable.clone()))),
            (None, Some(class)) => class.field(name.text(), name).transpose(),
            (None, None) => Ok(None),
        }
    }

    pub(super) fn find_name(&mut self, name: &Span) -> Result<Found> {
        if let Some(found) = self.bare(name)? {
            return Ok(found);
        }
        self.constant("", name, name).map(Found::Value).ok_or_else(|| self.no_such_name(name))
    }

    fn no_such_name(&self, name: &Span) -> Error {
        let text = name.text();
        let has_rows = self.tables.iter().any(|table| table.bare);
        let error = name
            .error(format!("there is no {} named `{text}`", if has_rows { "column" } else { "variable" }));
        let mut tables = self.tables.iter().filter(|table| table.columns.contains_key(text));
        if let Some(table) = tables.find_map(|table| table.names.first()) {
            return error.help(format!("did you mean `{table}.{text}`?"));
        }
        let context = self.names.and_then(|names| names.variables("context".into()).ok()).flatten();
        if context.is_some_and(|context| context.variables.iter().any(|variable| variable.name == text)) {
            return error.help(format!("did you mean `context.{text}`?"));
        }
        let mut known: Vec<&str> = self.locals.iter().map(|(local, _)| local.text()).collect();
        known.extend(
            self.tables
                .iter()
                .filter(|table| table.bare)
                .flat_map(|table| table.columns.keys().map(String::as_str)),
        );
        known.extend(self.class.iter().flat_map(|class| class.field_names()));
        if !has_rows {
            known.extend(members(Form::Constant, ""));
        }
        known.sort_unstable();
        error.suggest(text, known)
    }

    /// `target.name`, if `target` is no value but a table, an owner of variables or a class.
    pub(super) fn find_qualified(
        &mut self,
        target: &Expr,
        name: &Span,
        span: &Span,
    ) -> Result<Option<Found>> {
        if let ExprKind::Name(owner) = &target.kind
            && self.local(owner.text()).is_none()
            && let Some(variable) = self.owned(owner.text(), name)?
        {
            return Ok(Some(Found::Variable(variable)));
        }
        let Some(class) = self.class_named(target)? else { return Ok(None) };
        let routine = self.compiler.routines.class(&class);
        if let Some(field) = routine.and_then(|routine| routine.field(name.text(), span)) {
            return field.map(Some);
        }
        let missing = || {
            let fields = members(Form::Constant, &class)
                .into_iter()
                .chain(routine.iter().flat_map(|own| own.field_names()));
            name.error(format!("`{class}` has no field named `{}`", name.text())).suggest(name.text(), fields)
        };
        self.constant(&class, name, span).map(|value| Some(Found::Value(value))).ok_or_else(missing)
    }

    /// A column of the table `owner`, or a variable of the job's.
    fn owned(&self, owner: &str, name: &Span) -> Result<Option<Variable>> {
        let tables = || self.tables.iter().filter(|table| table.names.iter().any(|own| own == owner));
        if let Some(column) = tables().find_map(|table| table.columns.get(name.text())) {
            return Ok(Some(column.clone()));
        }
        let owned = self.names.map(|names| names.variables(owner.into())).transpose()?.flatten();
        let variables = owned.iter().flat_map(|owned| &owned.variables);
        if let Some(named) = variables.clone().find(|named| named.name == name.text()) {
            let declared = Declared::boxed(named.kind.map_or(Ty::Object, Ty::from));
            return Ok(Some(Variable { place: Place::Variable(named.variable.clone().into()), declared }));
        }
        let mut known: Vec<&String> = tables().flat_map(|table| table.columns.keys()).collect();
        let what = match tables().next() {
            Some(_) if owner != "Var" => "column",
            None if owned.is_none() => return Ok(None),
            _ => "variable",
        };
        known.sort_unstable();
        known.extend(variables.map(|named| &named.name));
        let error = name
            .error(format!("`{owner}` has no {what} named `{}`", name.text()))
            .suggest(name.text(), known);
        let needs_data = owned.as_ref().is_some_and(|owned| owned.open) && tables().next().is_none();
        Err(if needs_data { error.of_kind(ErrorKind::NeedsData) } else { error })
    }

    /// The class that `target` names, unless it is a value.
    pub(super) fn class_named(&self, target: &Expr) -> Result<Option<String>> {
        let is_class = |name: &str| {
            let is_static = |form| matches!(form, Form::Static | Form::Constant);
            self.compiler.routines.class(name).is_some()
                || entries().iter().any(|entry| is_static(entry.form) && entry.class == name)
        };
        let name = match &target.kind {
            ExprKind::Name(name)
                if self.bare(name)?.is_some() || members(Form::Constant, "").contains(&name.text()) =>
            {
                return Ok(None);
            }
            ExprKind::Name(name) => name,
            ExprKind::Field { target, name, .. } if self.is_package(target) => name,
            ExprKind::Field { target, name, .. } => {
                let path =
                    format!("{}.{}", target.span.text().rsplit('.').next().unwrap_or_default(), name.text());
                return Ok(is_class(&path).then_some(path));
            }
            _ => return Ok(None),
        };
        if is_class(name.text()) {
            return Ok(Some(name.text().into()));
        }
        Err(self.no_such_prefix(name))
    }

    fn is_package(&self, path: &Expr) -> bool {
        match &path.kind {
            ExprKind::Name(root) => {
                let is_taken =
                    self.tables.iter().any(|table| table.names.iter().any(|own| own == root.text()));
                PACKAGES.contains(&root.text()) && !is_taken && matches!(self.bare(root), Ok(None))
            }
            ExprKind::Field { target, name, .. } => {
                name.text().starts_with(char::is_lowercase) && self.is_package(target)
            }
            _ => false,
        }
    }

    fn no_such_prefix(&self, name: &Span) -> Error {
        let text = name.text();
        let mut known = self.names.and_then(|names| names.owners().ok()).unwrap_or_default();
        known.extend(self.tables.iter().flat_map(|table| table.names.clone()));
        if known.iter().any(|own| own == text) {
            return name
                .error(format!("`{text}` has no methods"))
                .help(format!("name one of its values, as in `{text}.NAME`"));
        }
        known.extend(self.compiler.routines.class_names().map(String::from));
        known.extend(
            entries().iter().filter(|entry| entry.form == Form::Static).map(|entry| entry.class.into()),
        );
        let error = match text.starts_with(char::is_uppercase) {
            true => name
                .error(format!("there is no class named `{text}` in Rowmill's Java"))
                .help("list a class of your own in the job's `routines`"),
            false => self.no_such_name(name),
        };
        match Error::new("").suggest(text, known).help.take() {
            Some(near) if !error.help.as_ref().is_some_and(|help| help.starts_with("did you")) => {
                error.help(near)
            }
            _ => error,
        }
    }

    fn constant(&mut self, class: &str, name: &Span, span: &Span) -> Option<Node> {
        let entry = entries()
            .iter()
            .find(|entry| (entry.form, entry.class, entry.member) == (Form::Constant, class, name.text()))?;
        Some(self.apply(entry.function, Vec::new(), entry.function.result, span))
    }
}

/// The names of a class's members of one form.
pub(super) fn members(form: Form, class: &str) -> Vec<&'static str> {
    let own = entries().iter().filter(|entry| entry.form == form && entry.class == class);
    let mut names: Vec<_> = own.map(|entry| entry.member).collect();
    names.sort_unstable();
    names.dedup();
    names
}
