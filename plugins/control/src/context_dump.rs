//! tContextDump.

use rowmill_sdk::{Splits, control::ContextEntry, prelude::*};

/// Gives a row for each context variable, with the string columns `key` and `value`.
///
/// tContextLoad reads such rows back. Secrets are starred out.
///
/// ```toml
/// [context]
/// region = "eu"
/// token = { type = "secret", value = "swordfish" }
///
/// [components.dump]
/// type = "tContextDump"
///
/// [components.show]
/// type = "tLogRow"
/// input = "dump"
/// ```
///
/// ```text
/// region|eu
/// token|******
/// ```
#[settings]
pub struct ContextDump {
    /// Gives secrets as they are, for a file that tContextLoad will read.
    #[default]
    show_secrets: bool,
}

impl Component for ContextDump {
    fn describe() -> Descriptor {
        Descriptor::source().reach(Reach::Nothing)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let schema: Schema =
            ["key", "value"].into_iter().map(|name| Field::new(name, Type::String)).collect();
        let main = plan.output("main", &schema);
        Ok(Work::source(move |run| {
            let row = |entry: ContextEntry| {
                let text = match &entry.value {
                    Value::Null => None,
                    value if self.show_secrets => Some(value.to_string()),
                    _ if entry.secret => Some(STARS.into()),
                    value => Some(run.mask(value.to_string())?),
                };
                Ok([entry.name.into(), text.into()])
            };
            let rows: Vec<[Value; 2]> = run.context()?.into_iter().map(row).collect::<Result<_>>()?;
            Ok(Splits::new([Batch::from_rows(&schema, rows)], move |rows, out| out.send(main, rows)))
        }))
    }
}

/// What is shown in place of a secret.
pub const STARS: &str = "******";
