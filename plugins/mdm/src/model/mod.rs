//! Data models: the entities that an XSD describes, and the rules for their records.

mod condition;
mod edit;
mod kind;
mod record;
mod xsd;

pub use condition::{Fact, Part, Place, Test, Users};
pub use edit::merge;
pub use kind::{Cell, Facet, Kind};
pub use record::{Checked, Rules};
use rowmill_sdk::{Result, bail, error};

pub struct Model {
    pub entities: Vec<Entity>,
}

pub struct Entity {
    pub name: String,
    /// Every element of a record. The first is the record itself.
    pub fields: Vec<Field>,
    /// The fields of its key, in order.
    pub keys: Vec<usize>,
}

pub struct Field {
    pub name: String,
    /// The way to it from the record, such as `Features/Size`.
    pub path: String,
    pub required: bool,
    /// How often its parent may hold it.
    pub most: usize,
    /// Whether a record may hold it more than once, because it or an ancestor repeats.
    pub many: bool,
    pub children: Vec<usize>,
    /// What its text is, unless it holds elements.
    pub simple: Option<Simple>,
}

#[derive(Clone, Default)]
pub struct Simple {
    pub kind: Kind,
    pub facets: Vec<Facet>,
    pub generator: Option<Generator>,
    pub reference: Option<Reference>,
}

/// What fills a field that is left blank.
#[derive(Clone, Copy, PartialEq)]
pub enum Generator {
    Counter,
    Uuid,
}

/// A foreign key.
#[derive(Clone)]
pub struct Reference {
    pub entity: usize,
    /// Whether the record that it points at must exist.
    pub enforced: bool,
    /// Whether a delete may be forced in spite of it.
    pub may_override: bool,
}

impl Model {
    pub fn entity(&self, name: &str) -> Result<usize> {
        self.entities.iter().position(|entity| entity.name == name).ok_or_else(|| {
            error!("the data model has no entity `{name}`")
                .suggest(name, self.entities.iter().map(|entity| &entity.name))
        })
    }

    /// What a field's text is compared and sorted as. A foreign key is the key that it points at.
    pub fn cell(&self, simple: &Simple, text: &str) -> Result<Cell> {
        match &simple.reference {
            Some(reference) => self.key(reference.entity, &ids_of(text)),
            None => simple.kind.cell(text),
        }
    }

    /// The one value that stands for these ids, however they are spelled.
    pub fn key(&self, entity: usize, ids: &[impl AsRef<str>]) -> Result<Cell> {
        let entity = &self.entities[entity];
        if ids.len() != entity.keys.len() {
            bail!("the key of `{}` has {} parts, not {}", entity.name, entity.keys.len(), ids.len());
        }
        let parts = entity.keys.iter().filter_map(|&key| entity.fields[key].simple.as_ref()).zip(ids);
        let cells = parts.map(|(simple, id)| self.cell(simple, id.as_ref())).collect::<Result<Vec<_>>>()?;
        Ok(<[Cell; 1]>::try_from(cells).map_or_else(|cells| Cell::composite(&cells), |[cell]| cell))
    }
}

impl Entity {
    /// The fields that hold text, with their numbers.
    pub fn leaves(&self) -> impl Iterator<Item = (usize, &Field, &Simple)> {
        self.fields
            .iter()
            .enumerate()
            .filter_map(|(number, field)| Some((number, field, field.simple.as_ref()?)))
    }

    pub fn field(&self, path: &str) -> Result<usize> {
        self.fields.iter().position(|field| field.path == path).ok_or_else(|| {
            let known = self.fields[1..].iter().map(|field| &field.path);
            error!("`{}` has no field `{path}`", self.name).suggest(path, known)
        })
    }
}

/// The ids in a foreign key, which is `[a]`, `[a][b]` or a bare `a`. An id may be a foreign key itself.
fn ids_of(text: &str) -> Vec<&str> {
    let Some(inner) = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) else {
        return vec![text];
    };
    let (mut ids, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    for (at, byte) in inner.bytes().enumerate() {
        match byte {
            b'[' if at >= start => depth += 1,
            b']' if depth == 0 && inner[at..].starts_with("][") => {
                ids.push(&inner[start..at]);
                start = at + 2;
            }
            b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    ids.push(&inner[start..]);
    ids
}
