//! Values as Java's JSON libraries print them once they have parsed them.

use rowmill_sdk::{prelude::*, serde_json, spelling::write_double};

use crate::tape::{Kind, Node};

/// How numbers, arrays and objects become text.
#[settings]
pub enum Printing {
    /// As they are written.
    Written,
    /// As Talend's JSONPath library prints them. A number of up to 18 characters that has a fraction or an
    /// exponent is a `double`, so `1.50` is `1.5`. Arrays and objects lose their spaces, and have `\/` for `/`. A
    /// path that can match several values gives a string column `[]` if it matches none.
    Java,
    /// The same, except that every such number is a `double`, and `2.0` is `2`.
    Javascript,
}

impl Printing {
    /// The JSON of `value`.
    pub fn json(self, value: Node) -> String {
        let joined =
            |print: &dyn Fn(Node) -> String| value.children().map(print).collect::<Vec<_>>().join(",");
        match value.kind() {
            _ if self == Self::Written => value.written().into(),
            Kind::Null | Kind::Boolean => value.written().into(),
            Kind::Number => self.double(value.written()).unwrap_or_else(|| value.written().into()),
            Kind::Text => quoted(value.text()),
            Kind::Array => format!("[{}]", joined(&|item| self.json(item))),
            Kind::Object => {
                format!("{{{}}}", joined(&|member| format!("{}:{}", quoted(member.key()), self.json(member))))
            }
        }
    }

    /// The spelling of a number that is read as a `double`.
    fn double(self, written: &str) -> Option<String> {
        if !written.contains(['.', 'e', 'E']) || self == Self::Java && written.len() > 18 {
            return None;
        }
        let number = written.parse().ok().filter(|number: &f64| number.is_finite())?;
        if self == Self::Javascript && number.fract() == 0.0 && number.abs() < 1e18 {
            return Some((number as i64).to_string());
        }
        let mut spelled = Vec::new();
        write_double(number, &mut spelled);
        String::from_utf8(spelled).ok()
    }
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('/', "\\/")
}
