//! Exceptions, as the objects that code throws and catches.

use rowmill_sdk::{Error, Result};

use super::{Contents, Instance};
use crate::{
    exception::{class_of, exception},
    jars::JvmObject,
    run::Zone,
    table::{
        Target,
        access::{Actor, ChangesInstance},
        plain_functions,
    },
    types::Ty,
    value::{Class, Val},
};

pub struct Throwable {
    /// The error, and its cause. The constructor of a routine's class sets them late.
    details: Contents<(Option<Error>, Val)>,
    /// The rest of it, if its class is a routine's.
    pub own: Option<Instance>,
    /// The original, if it was made in the JVM.
    pub in_jvm: Option<JvmObject>,
}

impl Throwable {
    pub fn of(error: &Error) -> Self {
        Self { details: Contents::new((Some(error.clone()), Val::NULL)), own: None, in_jvm: None }
    }

    pub fn extending(own: Instance) -> Self {
        Self { details: Contents::default(), own: Some(own), in_jvm: None }
    }

    pub fn of_jvm(original: JvmObject, message: Option<&str>, cause: Val) -> Self {
        let class = original.ty.class();
        let error = Error::new(message.unwrap_or(class)).with_code(class);
        Self { details: Contents::new((Some(error), cause)), own: None, in_jvm: Some(original) }
    }

    pub fn to_error(&self) -> Error {
        let error = self.details.read().0.clone().unwrap_or_else(|| Error::new(""));
        if let Some(original) = &self.in_jvm {
            let mut error = error;
            let class = original.ty.full_name();
            error.message = message(self).map_or(class.clone(), |text| format!("{class}: {text}"));
            return error;
        }
        let Some(own) = &self.own else { return error };
        let class = own.own_type().class();
        Error::new(message(self).unwrap_or(class.into())).with_code(class.rsplit('.').next().unwrap_or(class))
    }
}

impl Class for Throwable {
    const TYPE: Ty = Ty::Class("Throwable", &[]);

    fn own_type(&self) -> Ty {
        let known = || Ty::Class(self.details.read().0.as_ref().map_or("Throwable", class_of), &[]);
        let known = || self.in_jvm.as_ref().map_or_else(known, |original| original.ty);
        self.own.as_ref().map_or_else(known, Instance::own_type)
    }

    fn write(&self, out: &mut String, _zone: &Zone) -> Result<()> {
        out.push_str(&self.own_type().full_name());
        out.extend(message(self).map(|text| format!(": {text}")));
        Ok(())
    }
}

plain_functions!(
    /// new IllegalStateException("no rate") => java.lang.IllegalStateException: no rate
    #[java("new Throwable")]
    fn with_message(class: Target, message: Option<&str>) -> Throwable {
        // One with no message is named after its class, so that a failed job has something to say.
        Throwable::of(&exception(class.0.class(), message.unwrap_or(class.0.class()).into()))
    }

    #[java("new Throwable")]
    fn bare(class: Target) -> Throwable {
        with_message(class, None)
    }

    /// new Exception("a", new Error("b")).getCause() => java.lang.Error: b
    #[java("new Throwable")]
    fn with_message_and_cause(class: Target, message: Option<&str>, cause: &Val) -> Throwable {
        let made = with_message(class, message);
        made.details.write().1 = cause.clone();
        made
    }

    #[java("new Throwable")]
    fn with_cause(class: Target, cause: &Val, zone: &Zone, out: &mut String) -> Result<Throwable> {
        cause.write(out, zone).map(|()| with_message_and_cause(class, Some(out), cause))
    }

    /// What `super(…)` does in a routine's exception.
    #[java("operator adopt")]
    fn adopt(own: &Throwable, parent: &Throwable, _changes: ChangesInstance) {
        *own.details.write() = parent.details.read().clone();
    }

    /// new Exception().getMessage() => null
    #[java("Throwable.getMessage", "Throwable.getLocalizedMessage")]
    fn message(thrown: &Throwable) -> Option<String> {
        let (error, _) = &*thrown.details.read();
        error
            .as_ref()
            .filter(|error| error.code.as_ref() != Some(&error.message) && error.message != class_of(error))
            .map(|error| error.message.clone())
    }

    #[java("Throwable.getCause -> Throwable")]
    fn cause(thrown: &Throwable) -> Val {
        thrown.details.read().1.clone()
    }

    /// Writes the exception to standard error.
    #[java("Throwable.printStackTrace")]
    fn print(thrown: &Val, actor: Actor) -> Result<()> {
        super::job::print_error_line(thrown, actor)
    }
);
