//! Which of a query's columns goes to which of a schema's.

use rowmill_sdk::prelude::*;

/// For each column of `schema`, its position among the query's `names`, or none if the query lacks it.
/// Gives nothing if the columns go by position, as they do unless a name stands at another position.
pub fn by_name(schema: &Schema, names: &[String], may_lack: bool) -> Result<Option<Vec<Option<usize>>>> {
    let is_named = |field: &Field, name: &str| {
        [field.source_name(), &field.name].iter().any(|known| known.to_lowercase() == name.to_lowercase())
    };
    // A name that is in its place stays there, even if the query has it twice.
    let is_in_place = |position: usize| {
        schema.get(position).zip(names.get(position)).is_some_and(|(field, name)| is_named(field, name))
    };
    let candidates = |(position, field): (usize, &Field)| -> Vec<usize> {
        let exact = (0..names.len()).filter(|&other| names[other] == field.source_name());
        let loose = (0..names.len()).filter(|&other| is_named(field, &names[other]) && !is_in_place(other));
        match exact.collect::<Vec<_>>() {
            exact if exact.len() == 1 && !is_in_place(exact[0]) => exact,
            _ if is_in_place(position) => vec![position],
            _ => loose.collect(),
        }
    };
    let found: Vec<Vec<usize>> = schema.iter().enumerate().map(candidates).collect();
    let is_moved = |position: &usize| found[*position].first().is_some_and(|other| other != position);
    let Some(moved) = (0..found.len()).find(is_moved) else { return Ok(None) };

    let uses_whole_query =
        (0..names.len()).all(|position| found.iter().any(|places| places[..] == [position]));
    let is_unsettled =
        |places: &Vec<usize>| places.len() > 1 || (places.is_empty() && !(may_lack && uses_whole_query));
    let Some(unsettled) = found.iter().position(is_unsettled) else {
        return Ok(Some(found.iter().map(|places| places.first().copied()).collect()));
    };
    let how_many = if found[unsettled].is_empty() { "no column" } else { "several columns" };
    Err(error!(
        "the query's columns fit the schema neither by position nor by name: `{}` is column {} of the schema and column {} of the query, which has {how_many} named `{}`",
        schema[moved].name,
        moved + 1,
        found[moved][0] + 1,
        schema[unsettled].source_name()
    )
    .help("name each column with `as`, or select them in the schema's order"))
}
