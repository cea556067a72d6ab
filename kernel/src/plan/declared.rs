//! What is kept of each component's plans, for the account of a run.

use std::sync::Arc;

use rowmill_sdk::protocol::{Json, Planned};

use super::Blueprint;

/// How many different sets of a component's settings are kept. A loop may give each item its own.
const MOST_SETTINGS: usize = 100;

#[derive(Default)]
pub struct Declared {
    /// What the component last declared.
    pub planned: Arc<Planned>,
    /// The resolved settings that it has run with, if the session is observed.
    pub settings: Vec<Json>,
}

impl Declared {
    /// Whether it would keep further settings.
    pub fn has_room(&self) -> bool {
        self.settings.len() < MOST_SETTINGS
    }

    pub(super) fn note(&mut self, plan: &Blueprint, keeps_settings: bool) {
        self.planned = match plan.planned.single_use {
            // Its work may hold a file or a connection open.
            true => {
                Arc::new(Planned { work: None, recipe: None, spread: None, ..Planned::clone(&plan.planned) })
            }
            false => plan.planned.clone(),
        };
        if keeps_settings && self.has_room() && !self.settings.contains(&plan.settings) {
            self.settings.push(plan.settings.clone());
        }
    }
}
