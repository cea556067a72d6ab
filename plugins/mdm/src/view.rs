//! Views: which fields a search shows, of which records.

use rowmill_sdk::{Result, bail, error};
use serde::{Deserialize, Serialize};

use crate::{
    filter::{self, Condition, Filter, Function, Order},
    model::{Model, Part, Place, Users},
};

/// A hub stores this as JSON, so its fields are part of the hub's format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct View {
    pub name: String,
    pub description: String,
    pub viewable: Vec<String>,
    pub searchable: Vec<String>,
    /// Its joins are among them.
    pub conditions: Vec<Condition>,
    pub order: Option<Order>,
}

/// How a view lies over a model.
pub struct Layout {
    /// The entity that it searches, then those that it joins.
    pub entities: Vec<usize>,
    /// One for each entity but the first.
    pub joins: Vec<Join>,
    pub shown: Vec<Place>,
    pub filter: Filter,
}

pub struct Join {
    /// The entity and the field of the foreign key.
    pub from: (usize, usize),
    /// The entity that it points at.
    pub to: usize,
}

impl Layout {
    /// Whole records of one entity.
    pub fn of_entity(entity: usize) -> Self {
        Self { entities: vec![entity], joins: Vec::new(), shown: Vec::new(), filter: Filter::NONE }
    }

    /// Where `entity` stands among those that are read.
    pub fn position(&self, model: &Model, entity: usize) -> Result<usize> {
        self.entities.iter().position(|&own| own == entity).ok_or_else(|| {
            let name = |entity: usize| &model.entities[entity].name;
            error!("`{}` is not joined to `{}`", name(entity), name(self.entities[0]))
                .help("search a view that joins them")
        })
    }

    fn join(&mut self, model: &Model, join: &Condition) -> Result<()> {
        let (from, to) = (model.locate(&join.path)?, model.locate(&join.value)?.entity);
        let field = match (from.part, model.simple(from).and_then(|simple| simple.reference.as_ref())) {
            (Part::Field(field, None), Some(reference)) if reference.entity == to => field,
            _ => bail!("`{}` is no foreign key to `{}`", join.path, model.entities[to].name),
        };
        match (self.entities.contains(&from.entity), self.entities.contains(&to)) {
            (true, false) => self.entities.push(to),
            (false, true) => self.entities.push(from.entity),
            _ => bail!("the join on `{}` must link a new entity to one that the view has so far", join.path),
        }
        self.joins.push(Join { from: (from.entity, field), to });
        Ok(())
    }
}

impl View {
    /// The name of the entity that it searches.
    pub fn entity(&self) -> &str {
        let first = self.searchable.first().or(self.viewable.first());
        first.and_then(|path| path.trim_matches('/').split('/').next()).unwrap_or_default()
    }

    /// Checks it against `model`.
    pub fn layout(&self, model: &Model) -> Result<Layout> {
        self.lay_out(model).map_err(|error| error.context(format!("view `{}`", self.name)))
    }

    fn lay_out(&self, model: &Model) -> Result<Layout> {
        if self.viewable.is_empty() {
            bail!("it has no viewable field");
        }
        filter::check_count(self.conditions.len())?;
        let mut layout = Layout::of_entity(model.entity(self.entity())?);
        let (joins, tests): (Vec<_>, Vec<_>) =
            self.conditions.iter().partition(|condition| condition.function == Function::JoinsWith);
        joins.into_iter().try_for_each(|join| layout.join(model, join))?;
        for path in &self.viewable {
            let place = model.locate(path)?;
            if matches!(place.part, Part::Whole | Part::AnyField) {
                bail!("`{path}` can't be viewable, since it is not one field");
            }
            layout.position(model, place.entity)?;
            layout.shown.push(place);
        }
        for path in self.searchable.iter().chain(self.order.as_ref().map(|order| &order.xpath)) {
            model.locate(path)?;
        }
        layout.filter = Filter::of_view(tests.into_iter().cloned());
        model.check(&layout.filter, Users::Unknown)?;
        Ok(layout)
    }
}
