//! A tUnite behind an Iterate link, which makes one flow of all the iterations.
//!
//! Its branches run one after another into a tHashOutput, and a tHashInput then takes its place.

use crate::project::{Job, Link, Node, Role};

pub fn gather_iterations(job: &mut Job) {
    let unites: Vec<Node> = job.nodes.iter().filter(|node| node.kind == "tUnite").cloned().collect();
    for unite in unites {
        let mut inputs: Vec<Link> =
            job.links_to(&unite.name).filter(|link| link.has_rows()).cloned().collect();
        inputs.sort_by_key(|link| link.merge_order);
        let branches: Vec<_> = inputs.iter().map(|link| branch(job, link)).collect();
        if branches.iter().any(|(_, loops)| *loops) {
            let heads = branches.into_iter().filter_map(|(head, _)| job.node(&head).cloned()).collect();
            gather(job, &unite, &inputs, heads);
        }
    }
}

/// The component that a link's branch starts at, and whether the branch is run for each of some items.
fn branch(job: &Job, last: &Link) -> (String, bool) {
    let before =
        |link: &&Link| job.links_to(&link.source).find(|own| matches!(own.role, Role::Rows | Role::Iterate));
    let links: Vec<_> =
        std::iter::successors(Some(last), |link| before(link)).take(job.links.len()).collect();
    let is_gathered = |link: &Link| job.node(&link.target).is_some_and(|node| node.kind == "tIterateToFlow");
    let loops = links.iter().any(|link| link.role == Role::Iterate && !is_gathered(link));
    (links.last().unwrap_or(&last).source.clone(), loops)
}

fn gather(job: &mut Job, unite: &Node, inputs: &[Link], mut heads: Vec<Node>) {
    let store = format!("{}_store", unite.name);
    for (position, input) in inputs.iter().enumerate() {
        let name = if position == 0 { store.clone() } else { format!("{store}_{}", position + 1) };
        let output = Node::new("tHashOutput", &name).with("LIST", &store);
        job.nodes.push(output.with("LINK_WITH", &(position > 0).to_string()));
        let link = job.links.iter_mut().find(|link| link.name == input.name && link.target == unite.name);
        link.into_iter().for_each(|link| link.target.clone_from(&name));
    }
    let reader = Node { schemas: unite.schemas.clone(), ..Node::new("tHashInput", &unite.name) };
    let flags = ["LINK_WITH", "RELEASE_CACHE", "MAY_BE_EMPTY"];
    let reader = flags.iter().fold(reader.with("LIST", &store), |reader, flag| reader.with(flag, "true"));
    job.nodes.iter_mut().filter(|node| node.name == unite.name).for_each(|node| *node = reader.clone());

    // What followed the whole subjob now follows its last part, and any part may fail.
    let first = heads[0].name.clone();
    let handlers: Vec<Link> =
        job.links_from(&first).filter(|link| link.role == Role::SubjobError).cloned().collect();
    for link in job.links.iter_mut().filter(|link| link.source == first && link.role == Role::SubjobOk) {
        link.source.clone_from(&unite.name);
    }
    heads.dedup_by(|one, other| one.name == other.name);
    heads.push(reader);
    for pair in heads.windows(2) {
        job.links.push(Link::new(Role::SubjobOk, &pair[0], &pair[1]));
        job.links.extend(handlers.iter().map(|link| Link { source: pair[1].name.clone(), ..link.clone() }));
    }
}
