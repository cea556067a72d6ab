//! Settings that are plain text, a number, a boolean or one of some choices.

use rowmill_sdk::{Field, Result, Type, Value, bail, error, protocol::Json, secrets::is_secret_name};
use rowmill_sdk_host::workbench::Shape;
use rowmill_sdk_text::Convert;

use super::Resolver;
use crate::{
    document::{Content, Item},
    problem::Problem,
};

impl Resolver<'_> {
    pub(super) fn scalar(
        &mut self,
        item: &Item,
        shape: &Shape,
        schema: &Json,
    ) -> Result<Option<Json>, Problem> {
        let is_plain_text = matches!(&item.content, Content::Text(text) if !text.contains("{{"));
        match shape {
            Shape::Boolean if is_plain_text => return Err(item.mismatch("true or false, with no quotes")),
            Shape::Integer | Shape::Number if is_plain_text => {
                return Err(item.mismatch("a number, with no quotes"));
            }
            _ => {}
        }
        let Some(value) = self.value(item)? else { return Ok(Some(stand_in(shape, schema))) };
        match (self.path.last(), &value) {
            (Some(key), Value::String(text)) if is_secret_name(key) => self.secrets.hide(text),
            (Some(key), _) if key.ends_with("password") => self.secrets.hide(&value.to_string()),
            (_, Value::String(text)) => self.secrets.hide_passwords(text),
            _ => {}
        }
        let json = (!value.is_null()).then(|| self.fit(value, shape, schema));
        json.transpose().map_err(|error| item.problem(error))
    }

    fn fit(&self, value: Value, shape: &Shape, schema: &Json) -> Result<Json> {
        let as_type = |value: Value, kind| value.convert(&Field::new("", kind), self.info);
        let number = match shape {
            Shape::Choice(choices) => {
                let text = value.to_string();
                let chosen = choices.iter().find(|choice| choice.eq_ignore_ascii_case(&text));
                let unknown = || error!("`{text}` is not one of the choices").suggest(&text, choices);
                return Ok((*chosen.ok_or_else(unknown)?).into());
            }
            Shape::Boolean => return Ok((as_type(value, Type::Boolean)? == Value::Boolean(true)).into()),
            Shape::Integer => as_type(value, Type::Long)?.as_long().map(Json::from),
            Shape::Number => match as_type(value, Type::Double)? {
                Value::Double(number) if number.is_finite() => Some(number.into()),
                _ => None,
            },
            _ => return fit_text(value.to_string(), schema),
        };
        let Some(number) = number else { bail!("this should be a number") };
        match (schema["minimum"].as_f64(), schema["maximum"].as_f64()) {
            (Some(least), _) if number.as_f64() < Some(least) => {
                bail!("this should be {least} or more, but is {number}")
            }
            (_, Some(most)) if number.as_f64() > Some(most) => {
                bail!("this should be {most} or less, but is {number}")
            }
            _ => Ok(number),
        }
    }
}

fn fit_text(text: String, schema: &Json) -> Result<Json> {
    let length = text.chars().count() as u64;
    match (schema["minLength"].as_u64().unwrap_or(0), schema["maxLength"].as_u64().unwrap_or(u64::MAX)) {
        (1, 1) if length != 1 => bail!("this should be one character, but is {text:?}"),
        (least, _) if length < least => bail!("this should have {least} or more characters"),
        (_, most) if length > most => bail!("this should have {most} or fewer characters"),
        _ => Ok(text.into()),
    }
}

/// Something that fits, so that `check` can plan the component without the real value.
fn stand_in(shape: &Shape, schema: &Json) -> Json {
    match (shape, &schema["default"]) {
        (_, default) if !default.is_null() => default.clone(),
        (Shape::Choice(choices), _) => choices[0].into(),
        (Shape::Boolean, _) => false.into(),
        (Shape::Integer | Shape::Number, _) => schema["minimum"].as_i64().unwrap_or(1).max(1).into(),
        _ => "x".into(),
    }
}
