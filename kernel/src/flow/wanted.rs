//! Which columns any output needs, worked out from the end of the subjob upwards.

use std::sync::Arc;

use rowmill_sdk::protocol::PlannedPort;

use super::Link;
use crate::plan::Blueprint;

/// For each of `plans`, each of its ports and each column there, whether a step below reads it, or the
/// port `is_watched` from outside.
pub fn columns(
    plans: &[Arc<Blueprint>],
    links: &[Link],
    is_watched: impl Fn(usize, &str) -> bool,
) -> Vec<Vec<Vec<bool>>> {
    let of_port = |plan: &Blueprint, port: &PlannedPort| {
        vec![is_watched(plan.id, &port.name); port.schema.as_ref().map_or(0, |schema| schema.len())]
    };
    let of_plan = |plan: &Arc<Blueprint>| plan.planned.ports.iter().map(|port| of_port(plan, port)).collect();
    let mut wanted: Vec<Vec<Vec<bool>>> = plans.iter().map(of_plan).collect();
    for (plan, ports) in plans.iter().zip(&mut wanted) {
        // The kernel reads these itself, to hide their values.
        plan.secret_columns.iter().for_each(|&(port, column)| ports[port][column] = true);
    }

    // The links that leave a node come after those that reach it.
    for link in links.iter().rev() {
        let planned = &plans[link.to].planned;
        let Some(read) = planned.reads_only.get(&link.input) else {
            wanted[link.from][link.port].fill(true);
            continue;
        };
        let carried = planned.carried.iter().filter(|carried| {
            link.input == 0
                && wanted[link.to].get(carried.port).and_then(|port| port.get(carried.to)) == Some(&true)
        });
        let needed: Vec<usize> = carried.map(|carried| carried.from).chain(read.iter().copied()).collect();
        for column in needed {
            if let Some(is_wanted) = wanted[link.from][link.port].get_mut(column) {
                *is_wanted = true;
            }
        }
    }
    wanted
}
