use rowmill_sdk::{Lineage, prelude::*};

/// Adds the column `domain`, with what follows the `@` of an email address.
///
/// ```toml
/// [components]
/// rows = { type = "tFixedFlowInput", schema = { email = "string" }, rows = [["ada@example.org"]] }
/// split = { type = "tDomain", input = "rows", column = "email" }
/// show = { type = "tLogRow", input = "split" }
/// ```
///
/// ```text
/// ada@example.org|example.org
/// ```
#[settings]
pub struct Domain {
    /// The column that holds the address.
    column: String,
}

impl Component for Domain {
    fn describe() -> Descriptor {
        Descriptor::transform().reach(Reach::Nothing).rejects()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let address = plan.input().find(&self.column).map_err(|error| error.at(["column"]))?;
        if plan.input()[address].kind != Type::String {
            return Err(error!("`{}` is not a string", self.column).at(["column"]));
        }
        let mut output = plan.input().clone();
        let domain = output.set(Field::new("domain", Type::String));
        let width = output.len();
        plan.lineage(Lineage::of("domain").by("what follows the @").using(None, &self.column));

        Ok(Work::each_row(plan, &output, move |row| {
            row.resize(width, Value::Null);
            row[domain] = row[address].as_str().map(domain_of).transpose()?.into();
            Ok(())
        }))
    }
}

fn domain_of(address: &str) -> Result<String> {
    match address.rsplit_once('@') {
        Some((_, domain)) => Ok(domain.to_lowercase()),
        None => Err(error!("{address:?} has no @").with_code("not_an_address")),
    }
}
