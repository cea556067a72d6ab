//! tWriteJSONField.

use rowmill_sdk::prelude::*;

use super::Layout;

/// Adds a column that holds each row as a JSON object.
///
/// Values are written as tFileOutputJSON writes them.
///
/// ```toml
/// [components.people]
/// type = "tFixedFlowInput"
/// schema = { id = "int", city = "string" }
/// rows = [[1, "Rome"]]
///
/// [components.bodies]
/// type = "tWriteJSONField"
/// input = "people"
/// field = "body"
/// columns = { id = "id", city = "address.city" }
/// keep = ["id"]
///
/// [components.show]
/// type = "tLogRow"
/// input = "bodies"
/// ```
///
/// ```text
/// 1|{"id":1,"address":{"city":"Rome"}}
/// ```
#[settings]
pub struct WriteField {
    /// The new column. It goes last, or in the place of a kept column with its name.
    field: String,
    /// The input's columns that go on too. By default, all of them.
    keep: Option<Vec<String>>,
    #[serde(flatten)]
    layout: Layout,
}

impl Component for WriteField {
    fn describe() -> Descriptor {
        Descriptor::transform().reach(Reach::Nothing).rejects()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let input = plan.input();
        let kept: Vec<usize> = match &self.keep {
            Some(names) => names
                .iter()
                .map(|name| input.find(name))
                .collect::<Result<_>>()
                .map_err(|error| error.at(["keep"]))?,
            None => (0..input.len()).collect(),
        };
        let mut schema: Schema = kept.iter().map(|&column| input[column].clone()).collect();
        let place = schema.set(Field::new(self.field, Type::String));
        let main = plan.output("main", &schema);
        plan.reject_output(input);
        let encoder = self.layout.plan(plan)?;
        Ok(Work::each_batch(move |rows, out| {
            let rows = encoder.screen(rows, out)?;
            let (mut json, mut ends) = (Vec::new(), vec![0]);
            for row in 0..rows.len() {
                encoder.write(&rows, row, &mut json);
                ends.push(json.len());
            }
            let json = String::from_utf8(json)?;
            let objects = Column::from_texts(ends.windows(2).map(|ends| Some(&json[ends[0]..ends[1]])));
            let mut columns = rows.select(&kept).columns().to_vec();
            columns.splice(place..(place + 1).min(columns.len()), [objects]);
            out.send(main, rows.with_columns(columns)?)
        }))
    }
}
