//! The types that names stand for.

use rowmill_sdk::Result;

use super::{Checker, Declared};
use crate::{
    exception,
    syntax::TypeName,
    table::{Form, entries},
    types::Ty,
};

/// Interfaces and parents that Rowmill has one class for.
const ALIASES: &[(&str, &str)] = &[
    ("?", "Object"),
    ("Serializable", "Object"),
    ("Comparable", "Object"),
    ("CharSequence", "String"),
    ("Charset", "String"),
    ("Timestamp", "Date"),
    ("DateFormat", "SimpleDateFormat"),
    ("NumberFormat", "DecimalFormat"),
    ("Iterable", "Collection"),
    ("Queue", "List"),
    ("Deque", "List"),
    ("Stream", "List"),
    ("SortedSet", "Set"),
    ("NavigableSet", "Set"),
    ("SortedMap", "Map"),
    ("NavigableMap", "Map"),
    ("ConcurrentMap", "Map"),
];

impl Checker<'_> {
    pub(super) fn declared(&mut self, name: &TypeName) -> Declared {
        resolve(name, &|_| None).unwrap_or_else(|error| {
            self.mistakes.push(error);
            Declared::boxed(Ty::Unknown)
        })
    }
}

/// `parameter` gives the type that a type parameter, such as `E`, stands for.
pub(super) fn resolve(name: &TypeName, parameter: &dyn Fn(&str) -> Option<Ty>) -> Result<Declared> {
    let text = name.name.text();
    let primitive = Ty::primitive(text).or((text == "void").then_some(Ty::Void));
    let Some(mut ty) = primitive.or_else(|| parameter(text)).or_else(|| class(text)) else {
        let error = name.name.error(format!("there is no class named `{text}` in Rowmill's Java"));
        return Err(error.suggest(text, entries().iter().map(|entry| entry.class)));
    };
    if let Ty::Class(class, _) = ty
        && !name.arguments.is_empty()
    {
        let arguments = name.arguments.iter().map(|argument| Ok(resolve(argument, parameter)?.ty));
        ty = Ty::generic(class, &arguments.collect::<Result<Vec<_>>>()?);
    }
    for dimension in 0..name.dimensions {
        ty = if dimension == 0 && text == "byte" { Ty::Bytes } else { Ty::array_of(ty) };
    }
    Ok(Declared { ty, primitive: primitive.is_some() && name.dimensions == 0 })
}

fn class(name: &str) -> Option<Ty> {
    let name = ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, class)| class);
    let listed = || {
        let own = || entries().iter().filter(|entry| entry.class == name && entry.form != Form::Operator);
        let made = own()
            .find(|entry| entry.form == Form::New)
            .map(|entry| entry.result.map_or(entry.function.result, |class| Ty::Class(class, &[])));
        made.or_else(|| own().next().map(|entry| Ty::Class(entry.class, &[])))
    };
    let special =
        || exception::find_class(name).or(["Number", "List", "Set"].into_iter().find(|own| *own == name));
    Ty::of_class(name).or_else(|| special().map(|class| Ty::Class(class, &[]))).or_else(listed)
}
