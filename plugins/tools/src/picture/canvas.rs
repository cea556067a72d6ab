//! Where the boxes go on an editor's canvas: as in a picture, but always from left to right.

use rowmill_sdk::{Result, bail};
use rowmill_sdk_host::workbench::{Account, Outline};

use super::{
    diagram::Diagram,
    layout::{self, Edge, Size},
};

/// The room on a link for its count of rows.
const LABEL: Size = Size { width: 28.0, height: 12.0 };
/// The room that is kept free above and below a box.
const MARGIN: f64 = 8.0;
const BETWEEN_SUBJOBS: f64 = 88.0;
const INDENT: f64 = 64.0;

/// The top left corner of each component's box. Subjobs go down the page in the order that they run.
pub fn arrange(job: Outline, sizes: &[(f64, f64)]) -> Result<Vec<(f64, f64)>> {
    if sizes.len() != job.components.len() {
        bail!("each component needs a size");
    }
    let account = Account { jobs: vec![job], ..Account::default() };
    let mut corners = vec![(0.0, 0.0); sizes.len()];
    let mut top = 0.0;
    for diagram in Diagram::all(&account) {
        for group in &diagram.groups {
            let size = |&id: &usize| Size { width: sizes[id].0, height: sizes[id].1 + 2.0 * MARGIN };
            let boxes: Vec<_> = group.components.iter().map(size).collect();
            let place = |id: usize| group.components.iter().position(|&member| member == id);
            let wires = diagram.wires(group).into_iter().filter(|wire| wire.from != wire.to);
            let edges: Vec<_> = wires
                .filter_map(|wire| Some(Edge { from: place(wire.from)?, to: place(wire.to)?, label: LABEL }))
                .collect();
            let laid = layout::arrange_across(&boxes, &edges);
            let left = group.depth as f64 * INDENT;
            for (&id, middle) in group.components.iter().zip(&laid.boxes) {
                corners[id] = (left + middle.x - sizes[id].0 / 2.0, top + middle.y - sizes[id].1 / 2.0);
            }
            top += laid.size.height + BETWEEN_SUBJOBS;
        }
    }
    Ok(corners)
}
