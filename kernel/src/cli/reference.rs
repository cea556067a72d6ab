//! A component's reference page, made from its descriptor.

use rowmill_sdk::protocol::Json;

use crate::{
    job::Common,
    packs::ComponentType,
    settings::shape::{self, Shape},
};

fn description(schema: &Json) -> &str {
    schema["description"].as_str().unwrap_or_default()
}

/// Text on one line, safe in a cell of a table.
fn cell(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|")
}

pub fn purpose(kind: &ComponentType) -> String {
    cell(description(&kind.descriptor.settings).split("\n\n").next().unwrap_or_default())
}

pub fn page(kind: &ComponentType) -> String {
    let descriptor = &kind.descriptor;
    let mut page = format!("# {}\n\n{}\n", kind.name, description(&descriptor.settings).trim());
    let mut settings = Vec::new();
    list_settings(&descriptor.settings, "", &mut settings);
    for name in ["die_on_error", "max_rejects"].into_iter().filter(|_| descriptor.rejects) {
        let schema = &Common::schema()["properties"][name];
        let default = if name == "die_on_error" { "`true`" } else { "" };
        settings.push(format!(
            "| `{name}` | {} | {default} | {} |\n",
            type_name(schema),
            cell(description(schema))
        ));
    }
    if !settings.is_empty() {
        page += &format!(
            "\n## Settings\n\n| Setting | Type | Default | Meaning |\n|---|---|---|---|\n{}",
            settings.concat()
        );
    }
    if !descriptor.variables.is_empty() {
        page += "\n## Variables\n\n| Variable | Type | Holds |\n|---|---|---|\n";
    }
    for variable in &descriptor.variables {
        let kind = variable.kind.map_or("any".into(), |kind| kind.to_string());
        page += &format!("| `{}` | {kind} | {} |\n", variable.name, cell(&variable.about));
    }
    page + &format!("\nIt comes from the {} pack.\n", kind.pack_name)
}

/// A row for each setting inside `schema`, nested ones too.
fn list_settings(schema: &Json, prefix: &str, rows: &mut Vec<String>) {
    match Shape::of(schema) {
        Shape::List(of) => list_settings(of, &format!("{}[].", prefix.trim_end_matches('.')), rows),
        Shape::Either(schemas) => schemas.into_iter().for_each(|schema| list_settings(schema, prefix, rows)),
        Shape::Table => {
            for (name, own) in schema["properties"].as_object().into_iter().flatten() {
                let is_required =
                    schema["required"].as_array().is_some_and(|names| names.contains(&name.as_str().into()));
                let default = match &own["default"] {
                    _ if is_required => "required".into(),
                    Json::Null => String::new(),
                    default => format!("`{}`", default.to_string().replace('|', "\\|")),
                };
                rows.push(format!(
                    "| `{prefix}{name}` | {} | {default} | {} |\n",
                    type_name(own),
                    meaning(own)
                ));
                list_settings(own, &format!("{prefix}{name}."), rows);
            }
            if schema["additionalProperties"].is_object() {
                list_settings(&schema["additionalProperties"], &format!("{prefix}NAME."), rows);
            }
        }
        _ => {}
    }
}

/// A setting's description, then that of each of its choices.
fn meaning(schema: &Json) -> String {
    fn choices(schema: &Json) -> String {
        match (schema["const"].as_str(), description(schema)) {
            (Some(name), about) if !about.is_empty() => format!(" `{name}`: {about}"),
            _ => shape::branches(schema).map(choices).collect(),
        }
    }
    cell(&format!("{}{}", description(schema), choices(schema)))
}

fn type_name(schema: &Json) -> String {
    match Shape::of(schema) {
        Shape::Table => "table".into(),
        Shape::List(of) => format!("list of {}", type_name(of)),
        Shape::Either(schemas) => schemas.into_iter().map(type_name).collect::<Vec<_>>().join(" or "),
        Shape::Format("template") | Shape::Text => "text".into(),
        Shape::Format("row-template") => "text, for each row".into(),
        Shape::Format("reloaded-port") => "port".into(),
        Shape::Format(format) => format.into(),
        Shape::Choice(choices) => {
            choices.iter().map(|choice| format!("`{choice}`")).collect::<Vec<_>>().join(", ")
        }
        Shape::Boolean => "boolean".into(),
        Shape::Integer => "integer".into(),
        Shape::Number => "number".into(),
    }
}
