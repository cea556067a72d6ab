//! The order in which Talend runs a job's components, which is the order that they are written in.

use indexmap::IndexSet;

use crate::{
    components::Trait,
    project::{Job, Link, Node, Role},
};

/// The components that ever run: each root subjob in turn, with all that it starts.
pub fn running(job: &Job) -> Vec<&Node> {
    let mut order = IndexSet::new();
    roots(job).into_iter().for_each(|root| follow(job, &root.name, &mut order));
    order.into_iter().filter_map(|name| job.node(name)).collect()
}

/// The first component of each subjob that no link starts.
pub fn roots(job: &Job) -> Vec<&Node> {
    let (mut roots, mut seen) = (Vec::new(), IndexSet::new());
    let heads = job.nodes.iter().filter(|node| job.links_to(&node.name).next().is_none());
    let heads: Vec<_> = heads.filter(|node| !node.is(Trait::NeedsInput)).collect();
    // A subjob takes its turn by its main flow's first component, and by another only if it has none.
    let (later, first): (Vec<_>, Vec<_>) =
        heads.into_iter().partition(|head| joins_later(job, &head.name, Link::has_rows));
    for head in first.into_iter().chain(later) {
        let members = subjob(job, &head.name);
        let is_started = job.links.iter().any(|link| !link.has_rows() && members.contains(&*link.target));
        if !is_started && !seen.contains(&*head.name) {
            seen.extend(members);
            roots.push(head);
        }
    }
    roots.sort_by_key(|root| (root.is(Trait::Catches), root.is(Trait::RunsLast), !root.is(Trait::RunsFirst)));
    roots
}

/// Whether the flow from `head`, along the links that `counts` picks, is a lookup or a later input of a tUnite.
pub fn joins_later(job: &Job, head: &str, counts: fn(&Link) -> bool) -> bool {
    let mut reached = IndexSet::from([head]);
    let mut next = 0;
    while let Some(&node) = reached.get_index(next) {
        for link in job.links_from(node).filter(|link| counts(link)) {
            let inputs = job.links_to(&link.target).filter(|other| counts(other));
            let first = inputs.min_by_key(|other| (other.role, other.merge_order));
            if first.is_some_and(|first| !std::ptr::eq(first, link)) {
                return true;
            }
            reached.insert(&link.target);
        }
        next += 1;
    }
    false
}

/// The components that rows join to `member`, each after those that it reads. Each branch comes whole, as
/// Talend closes them.
pub fn subjob<'a>(job: &'a Job, member: &'a str) -> IndexSet<&'a str> {
    let (mut order, mut seen) = (IndexSet::new(), IndexSet::new());
    let mut waiting = vec![member];
    while let Some(node) = waiting.pop() {
        let placed = order.len();
        place(job, node, &mut seen, &mut order);
        for new in order.iter().skip(placed) {
            let outputs: Vec<_> = job.links_from(new).filter(|link| link.has_rows()).collect();
            waiting.extend(outputs.into_iter().rev().map(|link| link.target.as_str()));
        }
    }
    order
}

fn place<'a>(job: &'a Job, node: &'a str, seen: &mut IndexSet<&'a str>, order: &mut IndexSet<&'a str>) {
    if seen.insert(node) {
        let mut inputs: Vec<_> = job.links_to(node).filter(|link| link.has_rows()).collect();
        inputs.sort_by_key(|link| (link.role, link.merge_order));
        inputs.into_iter().for_each(|link| place(job, &link.source, seen, order));
        order.insert(node);
    }
}

fn follow<'a>(job: &'a Job, start: &'a str, order: &mut IndexSet<&'a str>) {
    if order.contains(start) {
        return;
    }
    let members = subjob(job, start);
    order.extend(&members);
    let mut triggers: Vec<&Link> =
        members.iter().flat_map(|node| job.links_from(node)).filter(|link| !link.has_rows()).collect();
    triggers.sort_by_key(|link| {
        // These two fire together as their component closes, in the order of their links.
        let role = if link.role == Role::RunIf { Role::ComponentOk } else { link.role };
        // What the job's own triggers start may expect a file with the rows of all its writers.
        (role, !super::expand::starts_turn(job, link))
    });
    triggers.into_iter().for_each(|link| follow(job, &link.target, order));
}

/// The job's `parallel`, if some subjobs ran side by side. That setting also starts together the subjobs that
/// have no trigger, or the same one. So it is left out where Talend ran any of those in order.
pub fn parallel(job: &Job) -> Option<usize> {
    let keeps_order = |node: &Node| {
        let members = subjob(job, &node.name);
        let count = |role| {
            job.links
                .iter()
                .filter(|link| link.role == role && members.contains(link.source.as_str()))
                .count()
        };
        // Beside a `run_if`, the `on_component_ok` triggers stay in order.
        count(Role::SubjobOk) > 1
            || (node.kind != PARALLELIZE && count(Role::ComponentOk) > 1 && count(Role::RunIf) == 0)
    };
    let width = Some(most_at_once(job)).filter(|&width| width > 1)?;
    let has_roots_in_order = !is_multi_threaded(job) && main_roots(job) > 1;
    (!has_roots_in_order && !job.nodes.iter().any(keeps_order)).then_some(width)
}

/// How many subjobs Talend may have run at a time.
pub fn most_at_once(job: &Job) -> usize {
    let further_branches = |node: &Node| {
        job.links_from(&node.name).filter(|link| link.role == Role::ComponentOk).count().saturating_sub(1)
    };
    let forked: usize = job.nodes.iter().filter(|node| node.kind == PARALLELIZE).map(further_branches).sum();
    forked + if is_multi_threaded(job) { main_roots(job) } else { 1 }
}

const PARALLELIZE: &str = "tParallelize";

fn is_multi_threaded(job: &Job) -> bool {
    job.settings.is_on("MULTI_THREAD_EXECATION")
}

/// How many subjobs start by themselves, between the prejob and the postjob.
fn main_roots(job: &Job) -> usize {
    let is_main =
        |root: &&Node| root.kind != "tPrejob" && !root.is(Trait::RunsLast) && !root.is(Trait::Catches);
    roots(job).into_iter().filter(is_main).count()
}
