//! tFuzzyMatch, as Java that compares each row with every value of the lookup.

use serde_json::json;

use crate::{
    java,
    project::{Column, Link, Role},
    translate::{Step, Topic},
};

pub fn fuzzy_match(step: &Step) {
    if step.word("MATCHING_TYPE") != "matchLevenshteinDistance" {
        return step.block_whole("tFuzzyMatch: matching by sound");
    }
    let column = |name| step.node.columns().iter().find(|column| column.name == name);
    let (Some(&lookup), Some(distance), Some(matching)) =
        (step.inputs(Role::Lookup).first(), column("VALUE"), column("MATCHING"))
    else {
        return step.block_whole("tFuzzyMatch: no lookup, or no columns for the match");
    };
    let key = java::quote(&format!("{}.candidates", step.node.name));
    load_candidates(step, lookup, &key);

    let fold = if step.flag("CASE_SENSITIVE") { "" } else { ".toLowerCase()" };
    let wanted = step.word("MATCH");
    let [least, most] = ["MIN", "MAX"].map(|name| java::operand(step.java(name).unwrap_or("0")));
    let separator = java::operand(step.java("ITEMSEPARATOR").unwrap_or("\",\""));
    let is_unique = step.flag("GET_UNIQUE");
    let add = match is_unique {
        true => "if (matches != null && distance >= Integer.parseInt(distances)) continue;\n    \
            distances = \"\" + distance;\n    matches = candidate;"
            .into(),
        false => format!(
            "distances = (matches == null ? \"\" : distances + {separator}) + distance;\n    \
            matches = (matches == null ? \"\" : matches + {separator}) + candidate;"
        ),
    };
    let found =
        if is_unique && distance.kind == "Integer" { "Integer.valueOf(distances)" } else { "distances" };
    let (no_distance, no_match) = (unmatched(distance), unmatched(matching));
    let main = format!(
        r#"String distances = null, matches = null;
for (String candidate : (List<String>) globalMap.get({key})) {{
    int distance = StringUtils.getLevenshteinDistance(("" + input_row.{wanted}){fold}, candidate{fold});
    if (distance < {least} || distance > {most}) continue;
    {add}
}}
output_row.VALUE = matches == null ? {no_distance} : {found};
output_row.MATCHING = matches == null ? {no_match} : matches;"#
    );
    step.becomes("tJavaFlex");
    step.set("schema", step.schema(step.node.columns()));
    step.set("main", step.code_of(&main));
    step.notice(Topic::Differs, "tFuzzyMatch tries the lookup's rows in their order, and not in hash order");
}

/// Has the lookup's values put in `globalMap` under `key`, before the first row of the main input comes.
fn load_candidates(step: &Step, lookup: &Link, key: &str) {
    let column = step.word("LOOKUP_COLUMN").rsplit('.').next().unwrap_or_default();
    // Talend keeps one of the lookup's rows for each key, and all of them if there is no key.
    let keys: Vec<_> = lookup.columns.iter().filter(|column| column.key).map(|column| &column.name).collect();
    let mut input = step.port(lookup);
    if !keys.is_empty() {
        input = step.add_before("distinct", json!({ "type": "tUniqRow", "input": input, "key": keys }));
    }
    let start = format!("List<String> candidates = new ArrayList<>();\nglobalMap.put({key}, candidates);\n");
    let main = format!("candidates.add(\"\" + input_row.{column});");
    let collector = step.add_before(
        "candidates",
        json!({ "type": "tJavaFlex", "input": input, "start": start, "main": main }),
    );
    let lookups = json!({ "candidates": { "input": collector, "match": "first" } });
    step.prepare("loaded", "tMap", json!({ "lookups": lookups, "outputs": { "main": { "pass": ["*"] } } }));
}

/// Java for a column's value in a row that nothing matches.
fn unmatched(column: &Column) -> String {
    match column.is_primitive() {
        _ if !java::is_blank(&column.default) => java::operand(&column.default),
        true => "-1".into(),
        false => "null".into(),
    }
}
