//! Adding a job's components, with the parts of each composite in its place.

use std::{path::PathBuf, sync::Arc};

use indexmap::IndexMap;
use rowmill_sdk::{Descriptor, RealPath, Type, Variable, error, language::Named};
use serde_json::json;

use super::{Composite, Definition, INPUT, Input, PARAMETERS, Parameter, forward::Forwarder};
use crate::{
    document::{self, Content, Item, Table},
    job::{Component, PortName, Reader, component::with_shared},
    packs::ComponentType,
    problem::{Checked, Problem, unless_any},
    source::{MAX_BYTES, Usage, scoped},
};

const MAX_DEPTH: usize = 16;
const MAX_PARTS: usize = 5_000;
/// The settings of a composite that each of its parts takes, unless the part has one of that group itself.
const FOR_EACH_PART: [&[&str]; 2] = [&["retry"], &["die_on_error", "max_rejects"]];
/// The settings that speak of the subjob that a composite's triggers start.
const FOR_FIRST_PART: [&str; 4] = ["parallel", "recovers", "unwinds", "stats"];

/// How far the expansion of one job has come.
#[derive(Default)]
pub struct Expansion {
    /// The real path and the type of each composite that is being expanded, the outermost first.
    open: Vec<(PathBuf, String)>,
    parts: usize,
    pub bytes: usize,
}

/// What a composite gives to one of its parts.
struct Holder<'a> {
    parameters: &'a IndexMap<String, Parameter>,
    /// Its settings of [`Common`](crate::job::Common).
    common: &'a Table,
    is_first_part: bool,
}

enum Kind {
    Native(Arc<ComponentType>),
    Composite(Box<Definition>),
}

impl Kind {
    fn described(&self) -> (&str, &Descriptor) {
        match self {
            Self::Native(kind) => (&kind.name, &kind.descriptor),
            Self::Composite(definition) => (&definition.kind, &definition.descriptor),
        }
    }
}

impl Reader {
    /// Fails only at a cycle or a limit, past which reading on could take for ever.
    pub(in crate::job) fn add_components(&mut self, table: &Table) -> Result<(), Problem> {
        self.section(table, "components").try_for_each(|(name, item)| self.add_component(name, item, None))
    }

    fn add_component(&mut self, name: &str, item: &Item, holder: Option<Holder>) -> Result<(), Problem> {
        let full_name = scoped(item.at.scope(), name);
        let mut found = Vec::new();
        let mut table = with_shared(item, &self.settings, &mut |problem| found.push(problem));
        // A disabled component may be half written, so its mistakes are not reported.
        let is_switched_off = table.get("enabled").is_some_and(|item| matches!(item.flag(), Ok(false)));
        let kind = (!is_switched_off).then(|| self.kind_of(&full_name, item, &table));
        let mut kind = kind.and_then(|kind| kind.map_err(|problems| found.extend(problems)).ok());
        if let (Some(holder), Some((_, descriptor))) = (&holder, kind.as_ref().map(Kind::described)) {
            match holder.complete(&table, descriptor) {
                Ok(completed) => table = completed,
                Err(problems) => {
                    found.extend(problems);
                    kind = None;
                }
            }
        }
        if holder.is_some() && [INPUT, PARAMETERS].contains(&name) {
            found.push(item.problem(error!("a component inside another can't be named `{name}`")));
        }
        if self.job.components.contains_key(&full_name) || self.job.composites.contains_key(&full_name) {
            return Err(item.problem(error!("two components are named `{full_name}`")));
        }

        let described = kind.as_ref().map(Kind::described);
        let mut component = Component::read(&full_name, item, &table, described, &mut found);
        component.hide_secrets(described.map(|(_, descriptor)| descriptor), &self.secrets);
        let mut composite = None;
        match kind {
            Some(Kind::Native(kind)) => component.kind = Some(kind),
            Some(Kind::Composite(mut definition)) => match take_arguments(&mut definition, &component) {
                Ok(inputs) if found.is_empty() => composite = Some((definition, inputs)),
                arguments => found.extend(arguments.err().into_iter().flatten()),
            },
            None => {}
        }
        if !is_switched_off {
            self.job.mistakes.extend(found.into_iter().map(|problem| problem.in_component(&full_name)));
        }
        match composite {
            Some((definition, inputs)) => self.expand(component, *definition, inputs)?,
            None => drop(self.job.components.insert(full_name, component)),
        }
        Ok(())
    }

    fn kind_of(&mut self, full_name: &str, item: &Item, table: &Table) -> Checked<Kind> {
        let missing =
            || item.problem(error!("it has no `type`").help("`rowmill components` lists the types"));
        let written = table.get("type").ok_or_else(missing).map_err(|problem| vec![problem])?;
        let name = written.text().map_err(|problem| vec![problem])?;
        let packs = &self.job.packs;
        let at_type = |error| vec![written.problem(error)];
        let Some(path) = packs.definition(name, written.at.file.folder()).map_err(at_type)? else {
            return packs.component(name).map(Kind::Native).map_err(at_type);
        };
        let usage = Usage { name: full_name.into(), at: written.at.clone() };
        let placed = |problem: Problem| Problem { at: problem.at.or(Some(written.at.clone())), ..problem };
        let definition = Definition::read(&path, Some(usage), packs)
            .map_err(|problems| problems.into_iter().map(placed).collect::<Vec<_>>())?;
        self.expansion.bytes += definition.file.text.len();
        Ok(Kind::Composite(definition.into()))
    }

    fn expand(&mut self, outside: Component, definition: Definition, inputs: Inputs) -> Result<(), Problem> {
        let Definition { file, table, kind, parameters, outputs, variables, descriptor, .. } = definition;
        let name = outside.name.clone();
        self.expansion.enter(&file.path, &kind).map_err(|error| outside.mistake(error.at(["type"])))?;
        let outer_settings = std::mem::take(&mut self.settings);
        self.definition_parts(&table)?;

        let first_part = self.job.components.len();
        let common = outside.common.table()?;
        let mut is_first_part = true;
        for (part, item) in self.section(&table, "components") {
            self.expansion.count_part().map_err(|error| outside.mistake(error.at(["type"])))?;
            let is_always_there = item.table().is_ok_and(|keys| !keys.contains_key("enabled"));
            let is_first_part = is_always_there && std::mem::take(&mut is_first_part);
            self.add_component(part, item, Some(Holder { parameters: &parameters, common, is_first_part }))?;
        }
        self.settings = outer_settings;
        self.expansion.open.pop();

        let parts = first_part..self.job.components.len();
        let path = file.path.clone();
        let counted = self.job.last_of_main_flow(&name, &table);
        let mut composite = Composite {
            outside,
            kind,
            path,
            descriptor,
            parameters,
            inputs,
            outputs,
            variables: Vec::new(),
            parts,
        };
        let mut found = self.share_variables(&mut composite, &variables, counted);
        found.extend(self.misspelt_variables(&composite));
        self.job.mistakes.extend(found.into_iter().map(|problem| problem.in_component(&name)));
        self.job.composites.insert(name, composite);
        Ok(())
    }

    /// Finds where each of a composite's variables is, and has it copied to the `globalMap` key of the composite.
    fn share_variables(
        &mut self,
        composite: &mut Composite,
        declared: &IndexMap<String, PortName>,
        last_of_main_flow: Option<String>,
    ) -> Vec<Problem> {
        let job = &mut self.job;
        let name = &composite.outside.name;
        let mut problems = Vec::new();
        for (variable, PortName { component, port, at, .. }) in declared {
            let inside = job.variables_of(&scoped(name, component)).unwrap_or_default();
            match inside.iter().find(|named| named.name == *port) {
                Some(named) => composite.variables.push(Named { name: variable.clone(), ..named.clone() }),
                None => {
                    let known = inside.iter().map(|named| format!("{component}.{}", named.name));
                    let written = at.text().trim_matches(['"', '\'']);
                    problems.push(Problem::new(
                        error!("there is no variable `{written}`").suggest(written, known),
                        at,
                    ));
                }
            }
        }
        let parts = &job.components[composite.parts.clone()];
        let main = composite.outputs.get("main").map(|main| scoped(name, &main.component));
        let counted = main.into_iter().chain(last_of_main_flow).find_map(|part| job.variables_of(&part));
        let row_count = counted.into_iter().flatten().find(|named| named.name == "NB_LINE");
        composite.variables.extend(row_count.filter(|_| !declared.contains_key("NB_LINE")));

        let of_composite = |variable: &str| Variable::of(name, variable);
        let copies =
            composite.variables.iter().map(|named| (named.variable.clone(), of_composite(&named.name)));
        let failures =
            parts.keys().map(|part| (Variable::of(part, "ERROR_MESSAGE"), of_composite("ERROR_MESSAGE")));
        for copy in copies.chain(failures) {
            if let (Variable::Global(from), Variable::Global(to)) = copy {
                job.variable_copies.entry(from).or_default().push(to);
            }
        }
        let variable = of_composite("ERROR_MESSAGE");
        composite.variables.push(Named { name: "ERROR_MESSAGE".into(), variable, kind: Some(Type::String) });
        problems
    }

    /// The key of a part's variable in `globalMap` has the part's full name, so a key without that would give null.
    fn misspelt_variables(&self, composite: &Composite) -> Vec<Problem> {
        let scope = &composite.outside.name;
        let parts =
            self.job.components[composite.parts.clone()].values().filter(|part| part.scope() == scope);
        let texts = parts.flat_map(|part| part.settings.texts()).filter(|(item, _)| item.at.scope() == scope);
        let as_expression = |key: &str| {
            key.match_indices(['_', '.']).find_map(|(end, joint)| {
                let (part, variable) = (&key[..end], &key[end + 1..]);
                let component = self.job.components.get(&scoped(scope, part))?;
                let is_known = match joint {
                    "." => component.iterates(),
                    _ => Component::variables_of(component.descriptor()).any(|(name, _)| name == variable),
                };
                is_known.then(|| format!("{part}.{variable}"))
            })
        };
        let mistake = |(item, text): (&Item, &str)| {
            let right = text.split('"').skip(1).step_by(2).find_map(as_expression)?;
            let error = error!("`globalMap` has no such key for a component inside another");
            Some(item.problem(error.help(format!("write `{right}`"))))
        };
        texts.filter(|(_, text)| text.contains("globalMap")).filter_map(mistake).collect()
    }
}

impl Expansion {
    fn enter(&mut self, path: &std::path::Path, kind: &str) -> rowmill_sdk::Result<()> {
        let real_path = path.real_path()?;
        if let Some(first) = self.open.iter().position(|(open, _)| *open == real_path) {
            let kinds: Vec<_> =
                self.open[first..].iter().map(|(_, kind)| kind.as_str()).chain([kind]).collect();
            return Err(error!("the components form a cycle: {}", kinds.join(" holds ")));
        }
        if self.open.len() == MAX_DEPTH {
            return Err(error!("components may be nested {MAX_DEPTH} deep at most"));
        }
        self.open.push((real_path, kind.into()));
        Ok(())
    }

    fn count_part(&mut self) -> rowmill_sdk::Result<()> {
        self.parts += 1;
        match () {
            () if self.parts > MAX_PARTS => {
                Err(error!("the job's composites have over {MAX_PARTS} parts in all"))
            }
            () if self.bytes as u64 > MAX_BYTES => Err(error!(
                "the job's composites come to over {} MiB, with each use counted",
                MAX_BYTES >> 20
            )),
            () => Ok(()),
        }
    }
}

impl Holder<'_> {
    /// A part's table, with the parameters in and with the settings that it takes from its composite.
    fn complete(&self, table: &Table, descriptor: &Descriptor) -> Checked<Table> {
        let mut schema = descriptor.settings.clone();
        let condition =
            json!({ "type": "object", "properties": { "condition": { "format": "expression" } } });
        schema["properties"]["run_if"] = json!({ "type": "array", "items": condition });
        let mut forwarder = Forwarder { parameters: self.parameters, mistakes: Vec::new() };
        let mut table = forwarder.table(table, &schema);

        let for_first = FOR_FIRST_PART.iter().filter(|_| self.is_first_part).map(std::slice::from_ref);
        for group in FOR_EACH_PART.into_iter().chain(for_first) {
            if !group.iter().any(|key| table.contains_key(*key)) {
                let taken = group
                    .iter()
                    .filter(|key| crate::job::Common::keys(descriptor).any(|known| known == **key));
                table.extend(taken.filter_map(|&key| Some((key.into(), self.common.get(key)?.clone()))));
            }
        }
        unless_any(forwarder.mistakes, table)
    }
}

type Inputs = IndexMap<String, Input>;

/// Gives each parameter what `outside` has written for it, and finds the ports that it names for the inputs.
fn take_arguments(definition: &mut Definition, outside: &Component) -> Checked<Inputs> {
    let Content::Table(settings) = &outside.settings.content else { return Ok(Inputs::new()) };
    let declared = definition.descriptor.settings["properties"].as_object().into_iter().flatten();
    let mut known: Vec<&str> = Component::wiring_keys().collect();
    known.extend(declared.map(|(name, _)| name.as_str()));
    let mut problems: Vec<_> = document::unknown_keys(settings, &known, "setting").collect();
    let missing = |name: &str| outside.written.problem(error!("the setting `{name}` is missing"));

    for (name, parameter) in &mut definition.parameters {
        parameter.given = settings.get(name).cloned();
        problems.extend((parameter.is_required && parameter.given.is_none()).then(|| missing(name)));
        problems.extend(parameter.check_shape().err());
    }
    let mut inputs = Inputs::new();
    for (name, schema) in &definition.inputs {
        let given = match name.as_str() {
            "main" => outside.inputs.first().cloned(),
            _ => {
                let given = settings.get(name).ok_or_else(|| missing(name)).and_then(PortName::read);
                given.map_err(|problem| problems.push(problem)).ok()
            }
        };
        inputs.extend(given.map(|given| (name.clone(), Input { given, schema: schema.clone() })));
    }
    unless_any(problems, inputs)
}
