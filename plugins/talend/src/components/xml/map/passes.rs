//! Talend goes through each main row once for each loop of each output, by the input's loops that this has chosen.
//!
//! Where those passes differ, each row is repeated for each of them, and a column says which pass it is for.

use super::places::{Place, documents, loops, places, resolve};
use crate::{
    project::{Attributes, Element},
    translate::Step,
};

/// The column with the number of a row's pass, as text.
pub const PASS: &str = "xml_pass";

pub struct Pass<'p, 'a> {
    /// The input's loops that give its rows. Several give each combination of their nodes.
    pub loops: Vec<&'p Place<'a>>,
    /// The input's loops that give rows only to the other loops of its output.
    pub others: Vec<&'p Place<'a>>,
    /// Whether it sees the first node of each of `others`, as an output's first loop does. The later ones see none.
    pub sees_others: bool,
    /// The names of the outputs that take its rows.
    pub outputs: Vec<&'a str>,
    /// The path of the one loop that it writes, in an output that has several.
    pub writes: Option<String>,
}

impl<'p, 'a> Pass<'p, 'a> {
    pub fn over(loops: Vec<&'p Place<'a>>) -> Self {
        Self { loops, others: Vec::new(), sees_others: true, outputs: Vec::new(), writes: None }
    }
}

/// Java that tests whether a row is for one of the passes with these numbers.
pub fn is_among(numbers: &[usize]) -> String {
    let tests: Vec<_> = numbers.iter().map(|number| format!("{PASS} == \"{number}\"")).collect();
    if let [test] = &tests[..] { test.clone() } else { format!("({})", tests.join(" || ")) }
}

/// The passes in Talend's order. `input` has the places of the main input's document, if it has one.
pub fn passes<'p, 'a>(step: &Step<'a>, input: &'p [Place<'a>]) -> Vec<Pass<'p, 'a>> {
    let is_linked = |tree: &&Element| step.outputs().any(|link| link.name == tree.get("name"));
    let mut passes: Vec<Pass> = Vec::new();
    for tree in step.node.data.all("outputTrees").filter(is_linked) {
        let name = tree.get("name");
        let written = documents(tree).next().map(places).unwrap_or_default();
        let written = loops(&written);
        if written.len() < 2 {
            let chosen = chosen_loops(step, input, tree, written.first().copied());
            let is_alike = |pass: &&mut Pass| pass.writes.is_none() && pass.loops == chosen;
            match passes.iter_mut().find(is_alike) {
                Some(pass) => pass.outputs.push(name),
                None => passes.push(Pass { outputs: vec![name], ..Pass::over(chosen) }),
            }
            continue;
        }
        let choices: Vec<_> =
            written.iter().map(|each| chosen_loops(step, input, tree, Some(each))).collect();
        for (position, (each, chosen)) in written.iter().zip(&choices).enumerate() {
            passes.push(Pass {
                loops: chosen.clone(),
                others: choices.iter().flatten().copied().filter(|other| !chosen.contains(other)).collect(),
                sees_others: position == 0,
                outputs: vec![name],
                writes: Some(each.path.clone()),
            });
        }
    }
    passes
}

/// The input's loops that give an output its rows, or one loop of its document.
fn chosen_loops<'p, 'a>(
    step: &Step,
    input: &'p [Place<'a>],
    output: &Element,
    written: Option<&Place>,
) -> Vec<&'p Place<'a>> {
    let all = loops(input);
    if all.len() < 2 {
        return all;
    }
    let data = &step.node.data;
    let tables: Vec<_> = match written.and_then(|each| resolve(data, each.node.get("inputLoopNodesTable"))) {
        Some(table) => vec![table],
        None => output.all("inputLoopNodesTables").collect(),
    };
    let choices = tables.iter().map(|table| table.get("inputloopnodes"));
    let choices: Vec<_> = choices.filter(|references| !references.is_empty()).collect();
    let place_of = |reference: &str| {
        let node = resolve(data, reference)?;
        input.iter().find(|place| std::ptr::eq(place.node, node))
    };
    let chosen = match choices[..] {
        [references] => references.split_whitespace().map(place_of).collect(),
        _ => None,
    };
    chosen.unwrap_or_else(|| {
        step.block("an output that has no single choice among the input's loops", output.get("name"));
        all
    })
}
