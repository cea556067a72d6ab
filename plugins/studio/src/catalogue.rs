//! The components and functions of the installed packs.

use std::sync::OnceLock;

use rowmill_sdk::{Descriptor, Result};
use rowmill_sdk_host::workbench;
use serde::Serialize;
use serde_json::Value as Json;

#[derive(Serialize)]
pub struct Catalogue {
    pub components: Vec<ComponentType>,
    pub functions: Vec<PackFunction>,
    /// The JSON Schema of the settings that any component takes.
    pub common: Json,
    /// The JSON Schema of a job, without the components' settings.
    pub job: Json,
}

#[derive(Serialize)]
pub struct ComponentType {
    /// What a job writes as its `type`.
    pub name: String,
    pub pack: String,
    pub descriptor: Descriptor,
}

#[derive(Serialize)]
pub struct PackFunction {
    pub name: String,
    pub signature: String,
    pub about: String,
}

impl Catalogue {
    /// The first call loads every pack.
    pub fn get() -> Result<&'static Self> {
        static CATALOGUE: OnceLock<Result<Catalogue>> = OnceLock::new();
        CATALOGUE.get_or_init(Self::gather).as_ref().map_err(Clone::clone)
    }

    fn gather() -> Result<Self> {
        let workbench::Catalogue { offerings, common, job } = workbench::open()?.catalogue()?;
        let offered = || offerings.iter().flat_map(|offering| &offering.components);
        let mut catalogue = Self { components: Vec::new(), functions: Vec::new(), common, job };
        for offering in &offerings {
            for (name, descriptor) in &offering.components {
                let has_namesake = offered().filter(|(other, _)| other == name).count() > 1;
                catalogue.components.push(ComponentType {
                    name: if has_namesake { format!("{}:{name}", offering.pack) } else { name.clone() },
                    pack: offering.pack.clone(),
                    descriptor: descriptor.clone(),
                });
            }
            catalogue.functions.extend(offering.functions.iter().map(|function| {
                let parameters: Vec<_> =
                    function.parameters.iter().map(|field| field.kind.to_string()).collect();
                PackFunction {
                    name: function.name.clone(),
                    signature: format!("({}): {}", parameters.join(", "), function.result),
                    about: function.about.clone(),
                }
            }));
        }
        Ok(catalogue)
    }

    /// The component that a job means by `written`, which may start with its pack.
    pub fn descriptor(&self, written: &str) -> Option<&Descriptor> {
        let is_meant = |kind: &&ComponentType| {
            kind.name == written || written.split_once(':') == Some((&kind.pack, &kind.name))
        };
        self.components.iter().find(is_meant).map(|kind| &kind.descriptor)
    }
}

/// The schema of what `key` leads to, in a table or a list that `schema` describes. It is null if there is none.
pub fn schema_at<'a>(schema: &'a Json, key: &str) -> &'a Json {
    let own = [&schema["properties"][key], &schema["additionalProperties"], &schema["items"]];
    let in_branches = workbench::Shape::branches(schema).map(|branch| schema_at(branch, key));
    own.into_iter().chain(in_branches).find(|found| found.is_object()).unwrap_or(&Json::Null)
}

/// The `format` of a setting, or of its short form.
pub fn format_of(schema: &Json) -> Option<&str> {
    schema["format"].as_str().or_else(|| workbench::Shape::branches(schema).find_map(format_of))
}

/// The first paragraph of a schema's description, on one line.
pub fn summary(schema: &Json) -> String {
    schema["description"]
        .as_str()
        .and_then(|text| text.split("\n\n").next())
        .unwrap_or_default()
        .replace('\n', " ")
}
