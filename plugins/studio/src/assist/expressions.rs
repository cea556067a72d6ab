//! The names that an expression can use, and its type.

use std::path::PathBuf;

use rowmill_sdk::{Result, Schema};
use serde_json::Value as Json;
use toml::{Table, Value as Toml};

use super::{
    Completion, Kind, Source, columns_of, library,
    settings::{Setting, texts},
};

/// The components that are added to a job to learn an expression's type.
const PROBE: &str = "(probe)";
const PROBE_INPUT: &str = "(probe's input)";

/// What may follow `before`, which is the expression up to the cursor.
pub fn complete(setting: &Setting, before: &str) -> Vec<Completion> {
    let is_in_name = |letter: char| letter.is_alphanumeric() || "_.".contains(letter);
    let typed = &before[before.trim_end_matches(is_in_name).len()..];
    let scope = Scope::of(setting);
    match typed.rsplit_once('.') {
        Some((owner, _)) => scope.members(owner),
        None => scope.names(),
    }
}

struct Scope<'a> {
    setting: &'a Setting<'a>,
    /// The columns that need no name ahead of them.
    main: Option<&'a Schema>,
    /// Each row that has a name.
    rows: Vec<(&'a str, &'a Schema)>,
    variables: Vec<&'a String>,
    routines: Vec<PathBuf>,
}

impl<'a> Scope<'a> {
    fn of(setting: &'a Setting) -> Self {
        let files = setting.files.iter();
        let routines =
            files.flat_map(|(file, folder)| texts(file, "routines").map(|name| folder.join(name))).collect();
        let mut scope = Self { setting, main: None, rows: Vec::new(), variables: Vec::new(), routines };
        // A `{{ }}` is evaluated before there are rows.
        let (Some(job), Some(step)) = (setting.job(), setting.step().filter(|_| setting.is_code())) else {
            return scope;
        };
        let named = |key: &str| {
            step.settings.get(key).and_then(Json::as_object).into_iter().flat_map(|table| table.keys())
        };
        scope.main = step.inputs.iter().find(|link| !link.lookup).and_then(|link| columns_of(job, link));
        let lookups = named("lookups").zip(step.inputs.iter().filter(|link| link.lookup));
        scope.rows.extend(lookups.filter_map(|(name, link)| Some((name.as_str(), columns_of(job, link)?))));
        scope
            .rows
            .extend(scope.main.filter(|_| setting.format() == Some("code")).map(|main| ("input_row", main)));
        scope.variables.extend(named("vars"));
        scope
    }

    fn names(&self) -> Vec<Completion> {
        let mut names = self.main.map(columns).unwrap_or_default();
        names.extend(self.rows.iter().map(|(name, _)| Completion::new(Kind::Namespace, *name, "row")));
        names.extend(
            (!self.variables.is_empty()).then(|| Completion::new(Kind::Namespace, "Var", "variables")),
        );
        names.push(Completion::new(Kind::Namespace, "context", "variables"));
        names.extend(
            self.setting.steps().map(|step| Completion::new(Kind::Namespace, &step.name, &step.kind)),
        );
        let routines = self.routines.iter().filter_map(|path| path.file_stem()?.to_str());
        names.extend(routines.map(|name| Completion::new(Kind::Class, name, "routine")));
        let functions = self.setting.catalogue.functions.iter();
        names.extend(functions.map(|function| {
            Completion::new(Kind::Function, &function.name, &function.signature).about(&function.about)
        }));
        names.extend(library::classes());
        names
    }

    fn members(&self, owner: &str) -> Vec<Completion> {
        let row = |name: &str| self.rows.iter().find(|(row, _)| *row == name).map(|(_, schema)| *schema);
        let (schema, column) =
            owner.split_once('.').map_or((self.main, owner), |(name, column)| (row(name), column));
        let variable = |name: &String| Completion::new(Kind::Variable, name, "");
        if let Some(schema) = row(owner) {
            columns(schema)
        } else if let Some(field) = schema.and_then(|schema| schema.iter().find(|field| field.name == column))
        {
            library::methods_of(field.kind)
        } else if owner == "Var" {
            self.variables.iter().copied().map(variable).collect()
        } else if owner == "context" {
            self.setting.account.context.iter().map(|(name, _)| variable(name)).collect()
        } else if let Some(step) = self.setting.steps().find(|step| step.name == owner) {
            let declared = step
                .descriptor
                .variables
                .iter()
                .map(|declared| variable(&declared.name).about(&declared.about));
            let universal = [("NB_LINE", "int"), ("ERROR_MESSAGE", "string")];
            declared
                .chain(universal.map(|(name, kind)| Completion::new(Kind::Variable, name, kind)))
                .collect()
        } else if let Some(path) =
            self.routines.iter().find(|path| path.file_stem().is_some_and(|stem| stem == owner))
        {
            library::methods_of_routine(path)
        } else {
            library::statics_of(owner)
        }
    }
}

fn columns(schema: &Schema) -> Vec<Completion> {
    schema.iter().map(|field| Completion::new(Kind::Variable, &field.name, field.kind)).collect()
}

/// The kernel tells the types of columns. So this asks about a copy of the job, in which a tMap on the same rows
/// makes a column of the expression.
pub fn type_of(source: &Source, setting: &Setting, expression: &str) -> Result<Option<String>> {
    let mut job = setting.files[0].0.clone();
    let Some(components) = job.get_mut("components").and_then(Toml::as_table_mut) else { return Ok(None) };
    let Some(owner) = setting.owner().and_then(|name| components.get(name)?.as_table()) else {
        return Ok(None);
    };

    let mut probe = toml::toml! { type = "tMap" input = PROBE_INPUT outputs.main.columns.value = expression };
    let same_rows = ["input", "lookups", "vars"]
        .into_iter()
        .filter_map(|key| Some((key.into(), owner.get(key)?.clone())));
    probe.extend(same_rows.collect::<Table>());
    components.insert(PROBE.into(), probe.into());
    components.insert(
        PROBE_INPUT.into(),
        toml::toml! { type = "tFixedFlowInput" schema.n = "int" rows = [[1]] }.into(),
    );

    let account = source.outline(job.to_string())?;
    let probe = account.jobs.first().and_then(|job| job.components.iter().find(|step| step.name == PROBE));
    let has_mistake = account.mistakes.iter().any(|mistake| mistake.component.as_deref() == Some(PROBE));
    let column =
        probe.filter(|_| !has_mistake).and_then(|probe| probe.ports.get("main")?.as_ref()?.iter().next());
    Ok(column.map(|column| column.kind.to_string()))
}
