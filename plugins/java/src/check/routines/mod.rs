//! Classes that are written in Java: a job's routines, and the library's. A method is checked once some
//! program turns out to need it.

mod bodies;
mod class;

use std::sync::Arc;

pub(super) use class::{Class, Routine};
use rowmill_sdk::{Error, Result};

use super::{Checker, type_names};
use crate::{
    compiler::Compiler,
    exception,
    run::{Key, Space, visit_all},
    syntax::{self, Parser, Span},
    tree::{Method, Node, Op, Place},
    types::{Ty, lasting},
};

/// The part of the JDK and of Apache Commons that is written in Java. Each call of it is inlined.
const LIBRARY: [&str; 7] = [
    include_str!("../../library/collections.java"),
    include_str!("../../library/commons.java"),
    include_str!("../../library/streams.java"),
    include_str!("../../library/dynamic.java"),
    include_str!("../../library/talend.java"),
    include_str!("../../library/time.java"),
    include_str!("../../library/util.java"),
];

#[derive(Default)]
pub struct Routines {
    classes: Vec<Class>,
}

/// A routine's name, with its package and the classes that it is in.
fn full_name(class: &syntax::Class) -> String {
    let path: Vec<_> = class.outer.iter().chain([&class.name]).map(Span::text).collect();
    format!("routines.{}", path.join("."))
}

/// The class that a name, which may start with that of its outer class, means in the file of `here`.
fn find<'s>(
    classes: impl Iterator<Item = &'s syntax::Class>,
    here: Option<&Span>,
    name: &str,
) -> Option<usize> {
    let (outer, name) = name.rsplit_once('.').map_or((None, name), |(outer, name)| (Some(outer), name));
    let distance = |class: &syntax::Class| match (outer, class.outer.last()) {
        _ if class.name.text() != name => None,
        (Some(_), own) => (own.map(Span::text) == outer).then_some(0),
        _ if here.is_some_and(|here| here.is_beside(&class.name)) => Some(0),
        (None, None) => Some(1),
        (None, Some(_)) => type_names::class(name).is_none().then_some(2),
    };
    classes
        .enumerate()
        .filter_map(|(position, class)| Some((distance(class)?, position)))
        .min()
        .map(|found| found.1)
}

/// The type of one of `classes`, which holds its ancestors.
fn type_of(class: &syntax::Class, classes: &[syntax::Class]) -> Ty {
    let (mut lineage, mut waiting) = (Vec::new(), vec![class]);
    let mut base = if class.is_enum { "Enum" } else { "Object" };
    while let Some(class) = waiting.pop() {
        if lineage.contains(&full_name(class)) {
            continue;
        }
        lineage.push(full_name(class));
        // The superclass is looked at first, so that its methods win over an interface's.
        let parents = class.interfaces.iter().chain(&class.superclass);
        waiting.extend(
            parents.filter_map(|name| Some(&classes[find(classes.iter(), Some(name), name.text())?])),
        );
        base = class.superclass.as_ref().and_then(|name| exception::find_class(name.text())).unwrap_or(base);
    }
    lineage.push(base.into());
    Ty::own(&lineage)
}

impl Routines {
    pub fn new(files: Vec<Span>) -> Result<Self> {
        let (mut classes, mut mistakes) = (Vec::<syntax::Class>::new(), Vec::new());
        for file in files {
            let parsed = Parser::new(&file).and_then(|mut parser| parser.classes());
            for class in parsed.map_err(|error| mistakes.push(error)).unwrap_or_default() {
                let is_same = |own: &syntax::Class| {
                    own.name.text() == class.name.text() && full_name(own) == full_name(&class)
                };
                if classes.iter().any(is_same) {
                    mistakes
                        .push(class.name.error(format!("two routines are named `{}`", class.name.text())));
                }
                classes.push(class);
            }
        }
        Error::all(mistakes)?;
        let types: Vec<Ty> = classes.iter().map(|class| type_of(class, &classes)).collect();
        Ok(Self {
            classes: classes.into_iter().zip(types).map(|(class, ty)| Class::new(class, ty, false)).collect(),
        })
    }

    fn library() -> Self {
        let source = LIBRARY.concat() + &crate::functions::talend::type_convert::source();
        let parsed = Parser::new(&Span::of_file("library".into(), source)).and_then(|mut all| all.classes());
        let class = |class: syntax::Class| {
            let name = class.name.text();
            let ty = type_names::class(name).unwrap_or_else(|| Ty::Class(lasting(name), &[]));
            Class::new(class, ty, true)
        };
        Self { classes: parsed.expect("the library is valid Java").into_iter().map(class).collect() }
    }

    /// Computes each final field whose value is a constant, so that it can serve as one.
    pub fn find_constants(&self, compiler: &Compiler) {
        self.classes.iter().for_each(|class| class.find_constants(compiler));
    }

    /// The class that a name means in `scope`.
    pub(super) fn class(&self, scope: Option<&Class>, name: &str) -> Option<&Class> {
        let here = scope.map(|scope| &scope.syntax.name);
        find(self.classes.iter().map(|class| &class.syntax), here, name)
            .map(|position| &self.classes[position])
    }

    pub(super) fn of_type(&self, ty: Ty) -> Option<&Class> {
        self.classes.iter().find(|class| class.name() == ty.class())
    }

    /// Those whose members a value of this type has, the nearest first.
    pub(super) fn lineage(&self, ty: Ty) -> impl Iterator<Item = &Class> + Clone {
        let named = |name| self.classes.iter().filter(move |class: &&Class| class.name() == name);
        ty.lineage().flat_map(named).collect::<Vec<_>>().into_iter()
    }

    /// Those that extend or implement `class`, each before its own ancestors, and last `class` itself.
    pub(super) fn descendants(&self, class: &Class) -> Vec<&Class> {
        let mut found: Vec<_> = self.classes.iter().filter(|own| own.ty.is_a(class.name())).collect();
        found.sort_by_key(|own| std::cmp::Reverse(own.ty.lineage().count()));
        found
    }

    pub(super) fn class_names(&self) -> impl Iterator<Item = &str> {
        self.classes.iter().map(Class::simple_name)
    }

    #[cfg(test)]
    pub fn outlines(&self) -> impl Iterator<Item = &syntax::Class> {
        self.classes.iter().map(|class| &class.syntax)
    }

    /// The classes whose fields `code` may use, each after those that its own fields need.
    pub(super) fn needed_by(&self, code: &Node, compiler: &Compiler) -> Vec<&Class> {
        let mut needed = Vec::new();
        self.add_needed(code, compiler, &mut Vec::new(), &mut needed);
        needed
    }

    fn add_needed<'r>(
        &'r self,
        code: &Node,
        compiler: &Compiler,
        seen: &mut Vec<&'r str>,
        needed: &mut Vec<&'r Class>,
    ) {
        let mut used = Vec::new();
        let note = |node: &Node, _| {
            if let Op::Get(Place::Variable(Key(Space::Static, name)))
            | Op::Set(Place::Variable(Key(Space::Static, name))) = &node.op
                && let Some((owner, _)) = name.rsplit_once('.')
            {
                used.extend(self.classes.iter().find(|class| class.name() == owner));
            }
        };
        visit_all(code, |method| drop(compiler.check(method)), note);
        for class in used {
            if !seen.contains(&class.name()) {
                seen.push(class.name());
                let initialiser = class.initialiser(&code.span);
                crate::limits::with_stack(4, || self.add_needed(&initialiser, compiler, seen, needed));
                needed.push(class);
            }
        }
    }
}

impl Compiler {
    /// It is read only if the table lacks something that the job names.
    pub fn library(&self) -> &Routines {
        self.library.get_or_init(Routines::library)
    }

    /// Checks a method's body, unless that has been done.
    pub(super) fn check(&self, method: &Arc<Method>) -> Result<()> {
        let check = || {
            let mut classes =
                [&self.routines].into_iter().chain(self.library.get()).flat_map(|own| &own.classes);
            classes.find_map(|class| class.check(method, self)).expect("each method is some class's")
        };
        method.body.get_or_init(check).as_ref().map(drop).map_err(Clone::clone)
    }
}

impl<'c> Checker<'c> {
    /// The job's routine that a name means here.
    pub(super) fn routine(&self, name: &str) -> Option<&'c Class> {
        self.routine_in(self.class, name)
    }

    /// The library's code knows of no routines.
    pub(super) fn routine_in(&self, scope: Option<&Class>, name: &str) -> Option<&'c Class> {
        self.compiler.routines.class(scope, name).filter(|_| !scope.is_some_and(|own| own.is_library))
    }

    pub(super) fn static_imports(&self) -> impl Iterator<Item = &'c Span> + use<'c> {
        self.class.into_iter().flat_map(|class| &class.syntax.static_imports)
    }

    /// The class that the code is in, and then those around that.
    pub(super) fn enclosing_classes(&self) -> impl Iterator<Item = &'c Class> {
        let routines = &self.compiler.routines;
        let outer = self.class.iter().flat_map(|class| class.syntax.outer.iter().rev());
        self.class.into_iter().chain(outer.filter_map(|name| routines.class(self.class, name.text())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Those that take a lambda, or call a method of a `T`, can be checked only where they are called.
    #[test]
    fn the_librarys_methods_have_no_mistake() {
        let compiler = Compiler::new(Default::default(), Vec::new()).unwrap();
        let classes = compiler.library().classes.iter();
        let routines =
            classes.filter(|class| class.syntax.type_parameters.is_empty() || class.name() == "Temporal");
        let methods =
            routines.flat_map(Class::routines).filter(|routine| routine.member.name.text() != "new");
        let mistakes = methods.filter_map(|routine| {
            let error = compiler.check(routine.method).err()?;
            Some(format!("{}.{}: {error}", routine.class.simple_name(), routine.member.name.text()))
        });
        assert_eq!(mistakes.collect::<Vec<_>>().join("\n"), "");
    }
}
