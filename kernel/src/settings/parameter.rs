//! The value of a composite's parameter.

use rowmill_sdk::{Field, Type, Value, error, protocol::Json, secrets::is_secret_name};
use rowmill_sdk_text::Convert;

use super::Resolver;
use crate::{
    document::Item,
    job::{Parameter, ParameterKind},
    problem::Problem,
};

impl Resolver<'_> {
    /// Null after a mistake, and if only a run can tell. The findings say which.
    pub fn parameter(&mut self, name: &str, parameter: &Parameter) -> Value {
        // A `{{ }}` that gives null counts as not given.
        for item in parameter.given.iter().chain(&parameter.default) {
            match self.argument(name, item, parameter) {
                Ok(Value::Null) if self.found.unknown.is_empty() && self.found.mistakes.is_empty() => {
                    if parameter.is_required {
                        self.note(item.problem(error!("`{name}` needs a value, but this gives null")));
                    }
                }
                Ok(value) => return value,
                Err(problem) => {
                    self.note(problem);
                    break;
                }
            }
        }
        Value::Null
    }

    fn argument(&mut self, name: &str, item: &Item, parameter: &Parameter) -> Result<Value, Problem> {
        if parameter.kind == ParameterKind::Path {
            let Some(file) = self.file_path(item)? else { return Ok(Value::Null) };
            // The part that it goes to is written in another folder.
            let path = match file.scheme().is_some() || file.is_standard_stream() || file.starts_with("/dev")
            {
                true => file.path,
                false => std::path::absolute(&file.path).map_err(|error| item.problem(error.into()))?,
            };
            return Ok(path.to_string_lossy().as_ref().into());
        }
        if parameter.schema.get("enum").is_some() {
            return Ok(self.resolve(item, &parameter.schema).as_ref().and_then(Json::as_str).into());
        }
        let Some(value) = self.value(item)?.filter(|value| !value.is_null()) else { return Ok(Value::Null) };
        let kind = parameter.value_type().unwrap_or(Type::String);
        match parameter.kind == ParameterKind::Secret || (kind == Type::String && is_secret_name(name)) {
            true => self.secrets.hide(&value.to_string()),
            false => self.secrets.hide_passwords(&value.to_string()),
        }
        value
            .convert(&Field::new("", kind), self.info)
            .map_err(|error| item.problem(error.context(format_args!("`{name}`"))))
    }
}
