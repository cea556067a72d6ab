//! Exceptions, as the objects that code throws and catches.

use rowmill_sdk::{Error, Result};

use crate::{
    exception::{class_of, exception, full_name},
    run::Zone,
    table::{Target, access::Actor, plain_functions},
    types::Ty,
    value::{Class, Val},
};

pub struct Throwable(Error);

impl Throwable {
    pub fn of(error: &Error) -> Self {
        Self(error.clone())
    }

    pub fn to_error(&self) -> Error {
        self.0.clone()
    }
}

impl Class for Throwable {
    const TYPE: Ty = Ty::Class("Throwable", &[]);

    fn own_type(&self) -> Ty {
        Ty::Class(class_of(&self.0), &[])
    }

    fn write(&self, out: &mut String, _zone: &Zone) -> Result<()> {
        let class = class_of(&self.0);
        out.push_str(full_name(class).unwrap_or(class));
        out.extend(message(self).into_iter().flat_map(|text| [": ", text]));
        Ok(())
    }
}

plain_functions!(
    /// new IllegalStateException("no rate") => java.lang.IllegalStateException: no rate
    #[java("new Throwable")]
    fn with_message(class: Target, message: Option<&str>) -> Throwable {
        // One with no message is named after its class, so that a failed job has something to say.
        Throwable(exception(class.0.class(), message.unwrap_or(class.0.class()).into()))
    }

    #[java("new Throwable")]
    fn bare(class: Target) -> Throwable {
        with_message(class, None)
    }

    #[java("new Throwable")]
    fn with_message_and_cause(class: Target, message: Option<&str>, _cause: Option<&Throwable>) -> Throwable {
        with_message(class, message)
    }

    #[java("new Throwable")]
    fn with_cause(class: Target, cause: &Throwable, zone: &Zone, out: &mut String) -> Result<Throwable> {
        cause.write(out, zone).map(|()| with_message(class, Some(out)))
    }

    /// new Exception().getMessage() => null
    #[java("Throwable.getMessage", "Throwable.getLocalizedMessage")]
    fn message(thrown: &Throwable) -> Option<&str> {
        Some(thrown.0.message.as_str()).filter(|message| *message != class_of(&thrown.0))
    }

    /// Writes the exception to standard error.
    #[java("Throwable.printStackTrace")]
    fn print(thrown: &Val, actor: Actor) -> Result<()> {
        super::job::print_error_line(thrown, actor)
    }
);
