//! Subjobs that Talend runs in an order which no single Rowmill subjob has.
//!
//! Talend loads a subjob's lookups once, ahead of any loop in it, and a tUnite behind an Iterate link makes one
//! flow of all the iterations. Such a subjob is cut into *stages* that hand their rows on through tHashOutput
//! and tHashInput. A component that does nothing takes the subjob's place, and starts the stages in turn.

use indexmap::IndexSet;

use crate::{
    components::Trait,
    project::{Attributes, Job, Link, Node, Role},
    translate::order,
};

pub fn arrange(job: &mut Job) {
    let mut subjobs: Vec<Subjob> = Vec::new();
    for node in &job.nodes {
        if !subjobs.iter().any(|subjob| subjob.members.contains(&node.name)) {
            subjobs.push(Subjob::around(job, &node.name));
        }
    }
    subjobs.retain(|subjob| !subjob.is_lookup(job));
    for subjob in subjobs {
        let Some(start) = job.node(&subjob.start(job)).cloned() else { continue };
        let handlers: Vec<Link> =
            job.links_from(&start.name).filter(|link| link.role == Role::SubjobError).cloned().collect();
        let mut parts = subjob.iterated(job);
        let runs = !start.is(Trait::NeedsInput) || job.links_to(&start.name).any(|link| !link.has_rows());
        if runs && !start.is(Trait::Catches) {
            let stages = subjob.cut(job, &mut parts);
            if stages.len() > 1 {
                start_in_turn(job, &subjob, &start, &stages);
                run_items_in_turn(job, &start.name);
                parts.extend(stages);
            }
        }
        // To Talend the parts are one subjob, so a failure of any starts its error branches.
        for part in parts.iter().filter(|&part| *part != start.name) {
            job.links.extend(handlers.iter().map(|link| Link { source: part.clone(), ..link.clone() }));
        }
    }
}

/// Has the loops around a component run one item at a time, since their items would share the stages' stores.
fn run_items_in_turn(job: &mut Job, name: &str) {
    let sources = |name: &str| job.links_to(name).map(|link| link.source.clone()).collect();
    let around = super::reach(job, vec![name.into()], sources);
    for link in job.links.iter_mut().filter(|link| around.iter().any(|node| node.name == link.target)) {
        link.settings.parameters.shift_remove("ENABLE_PARALLEL");
    }
}

/// The tUnites whose rows will wait in a store.
pub(super) fn gathered_unites(job: &Job) -> Vec<String> {
    let unites = job.nodes.iter().filter(|node| node.kind == "tUnite");
    unites
        .filter(|unite| Subjob::around(job, &unite.name).gathers(job))
        .map(|unite| unite.name.clone())
        .collect()
}

/// A subjob as Talend has it: the components that rows and Iterate links join, without their lookups.
struct Subjob {
    members: IndexSet<String>,
}

impl Subjob {
    fn around(job: &Job, member: &str) -> Self {
        let mut members = IndexSet::from([member.to_owned()]);
        let mut next = 0;
        while let Some(name) = members.get_index(next).cloned() {
            let links = job.links_to(&name).chain(job.links_from(&name)).filter(|link| is_main(link));
            members.extend(links.flat_map(|link| [link.source.clone(), link.target.clone()]));
            next += 1;
        }
        Self { members }
    }

    /// The component that runs first.
    fn start(&self, job: &Job) -> String {
        let mut heads = self.members.iter().filter(|name| !job.links_to(name).any(is_main));
        let first = heads.find(|head| !order::joins_later(job, head, is_main));
        first.unwrap_or(&self.members[0]).clone()
    }

    fn links_in<'a>(&self, job: &'a Job) -> impl Iterator<Item = &'a Link> {
        job.links.iter().filter(|link| self.members.contains(&link.target))
    }

    fn links_out<'a>(&self, job: &'a Job) -> impl Iterator<Item = &'a Link> {
        job.links.iter().filter(|link| self.members.contains(&link.source))
    }

    /// The components that its Iterate links start.
    fn iterated(&self, job: &Job) -> IndexSet<String> {
        self.links_in(job).filter(|link| link.role == Role::Iterate).map(|link| link.target.clone()).collect()
    }

    fn is_lookup(&self, job: &Job) -> bool {
        self.links_out(job).any(|link| link.role == Role::Lookup)
    }

    /// The lookups that are loaded once.
    fn lookups(&self, job: &Job) -> Vec<Link> {
        let is_reloaded = |link: &Link| {
            let mut tables = job.node(&link.target).into_iter().flat_map(|map| &map.data.children);
            tables.any(|table| table.get("name") == link.name && table.get("lookupMode").contains("RELOAD"))
        };
        self.links_in(job).filter(|link| link.role == Role::Lookup && !is_reloaded(link)).cloned().collect()
    }

    /// Whether a lookup does more than give rows to `reader`, so that it must be a subjob of its own.
    fn stands_apart(&self, job: &Job, reader: &Self, depth: usize) -> bool {
        let leads_elsewhere = |link: &Link| match link.role {
            Role::Rows => false,
            Role::Lookup => !reader.members.contains(&link.target),
            _ => true,
        };
        // Another subjob that reads it may have made a stage of it already.
        let is_started = self.links_in(job).any(|link| link.role == Role::SubjobOk);
        is_started || self.links_out(job).any(leads_elsewhere) || self.has_lookup_apart(job, depth + 1)
    }

    fn has_lookup_apart(&self, job: &Job, depth: usize) -> bool {
        // A broken job may have lookups that feed each other.
        const MAX_DEPTH: usize = 8;
        let is_apart = |link: &Link| {
            is_in_loop(job, &link.target) || Self::around(job, &link.source).stands_apart(job, self, depth)
        };
        depth < MAX_DEPTH && self.lookups(job).iter().any(is_apart)
    }

    fn unites(&self, job: &Job) -> Vec<String> {
        let is_unite = |name: &&String| job.node(name).is_some_and(|node| node.kind == "tUnite");
        self.members.iter().filter(is_unite).cloned().collect()
    }

    /// Whether one of its tUnites makes one flow of a loop's iterations.
    fn gathers(&self, job: &Job) -> bool {
        self.unites(job).iter().flat_map(|unite| inputs(job, unite)).any(|link| repeater(job, link).is_some())
    }

    /// Cuts it where it must be, and gives the first component of each stage, in order. `iterated` gains the
    /// components that its lookups' loops start.
    fn cut(&self, job: &mut Job, iterated: &mut IndexSet<String>) -> IndexSet<String> {
        let unites = self.unites(job);
        let gathers = self.gathers(job);
        let start = self.start(job);
        let mut stages = IndexSet::new();
        if gathers || self.has_lookup_apart(job, 0) {
            let lookups = self.lookups(job);
            let sources: Vec<Self> = lookups.iter().map(|link| Self::around(job, &link.source)).collect();
            lookups.iter().for_each(|link| store_lookup(job, link));
            for source in sources {
                iterated.extend(source.iterated(job));
                stages.extend(source.cut(job, iterated));
            }
        }
        stages.insert(start);
        for unite in unites.iter().filter(|_| gathers) {
            gather(job, unite, &mut stages);
        }
        stages
    }
}

fn is_main(link: &Link) -> bool {
    matches!(link.role, Role::Rows | Role::Iterate)
}

/// The main links that lead to a component, in the order of their rows.
fn inputs<'a>(job: &'a Job, name: &str) -> Vec<&'a Link> {
    let mut links: Vec<_> = job.links_to(name).filter(|link| is_main(link)).collect();
    links.sort_by_key(|link| link.merge_order);
    links
}

/// The links from `last` up to the start of its branch, or up to a tUnite.
fn branch<'a>(job: &'a Job, last: &'a Link) -> impl Iterator<Item = &'a Link> {
    let before = |link: &&Link| {
        let is_unite = job.node(&link.source).is_some_and(|node| node.kind == "tUnite");
        inputs(job, &link.source).first().copied().filter(|_| !is_unite)
    };
    std::iter::successors(Some(last), before).take(job.links.len())
}

/// The Iterate link that starts a link's flow afresh for each of some items.
pub(super) fn repeater<'a>(job: &'a Job, last: &'a Link) -> Option<&'a Link> {
    let is_gathered = |link: &Link| job.node(&link.target).is_some_and(|node| node.kind == "tIterateToFlow");
    branch(job, last).find(|link| link.role == Role::Iterate && !is_gathered(link))
}

/// The component that runs first in the subjob of `member`.
pub(super) fn first_in_subjob(job: &Job, member: &str) -> String {
    Subjob::around(job, member).start(job)
}

pub(super) fn is_in_loop(job: &Job, name: &str) -> bool {
    inputs(job, name).into_iter().flat_map(|link| branch(job, link)).any(|link| link.role == Role::Iterate)
}

/// Has a tUnite's branches fill a store, and a tHashInput take its place.
fn gather(job: &mut Job, unite: &str, stages: &mut IndexSet<String>) {
    let Some(node) = job.node(unite).filter(|node| node.kind == "tUnite").cloned() else { return };
    let links: Vec<Link> = inputs(job, unite).into_iter().cloned().collect();
    let head = |link| branch(job, link).last().unwrap_or(link).source.clone();
    let heads: Vec<String> = links.iter().map(head).collect();
    let store = format!("{unite}_store");
    let reader = Node { schemas: node.schemas.clone(), ..reader(unite, &store) };
    let reader = reader.with("RELEASE_CACHE", "true").with("MAY_BE_EMPTY", "true");
    job.nodes.iter_mut().filter(|node| node.name == unite).for_each(|node| *node = reader.clone());

    for (position, (input, head)) in links.iter().zip(heads).enumerate() {
        gather(job, &head, stages);
        stages.insert(head);
        // A tUnite of one input stays in each branch, where it takes the columns by their places.
        let part = Node { name: format!("{unite}_{}", input.name), ..node.clone() };
        let name = if position == 0 { store.clone() } else { format!("{store}_{}", position + 1) };
        let writer = Node::new("tHashOutput", &name).with("LIST", &store);
        let writer = writer.with("LINK_WITH", &(position > 0).to_string());
        let is_alike = input.columns.iter().map(|column| (&column.name, &column.kind));
        if is_alike.eq(node.columns().iter().map(|column| (&column.name, &column.kind))) {
            redirect(job, input, &writer.name);
            job.nodes.push(writer);
        } else {
            redirect(job, input, &part.name);
            job.nodes.push(Node { parameters: Default::default(), ..part.clone() });
            super::attach(job, &part, Role::Rows, writer);
        }
    }
    stages.insert(unite.into());
}

/// Has a lookup's rows wait in a store. If a loop gives them, Talend keeps only those of its last item.
fn store_lookup(job: &mut Job, lookup: &Link) {
    let writer = Node::new("tHashOutput", &format!("{}_store", lookup.name)).with("APPEND", "false");
    let reader =
        reader(&format!("{}_stored", lookup.name), &writer.name).with_columns(lookup.columns.clone());
    redirect(job, lookup, &writer.name);
    // Both links keep the name by which the Java at their ends knows the row.
    job.links.push(Link {
        source: reader.name.clone(),
        connector: "FLOW".into(),
        settings: Node::default(),
        ..lookup.clone()
    });
    job.nodes.extend([writer, reader]);
}

pub(super) fn reader(name: &str, store: &str) -> Node {
    Node::new("tHashInput", name).with("LINK_WITH", "true").with("LIST", store)
}

/// Makes a link the main input of another component.
pub(super) fn redirect(job: &mut Job, old: &Link, target: &str) {
    for link in job.links.iter_mut().filter(|link| link.name == old.name && link.target == old.target) {
        link.target = target.into();
        link.role = Role::Rows;
    }
}

/// Adds the component that takes a subjob's triggers and its place among the roots, and starts its stages.
fn start_in_turn(job: &mut Job, subjob: &Subjob, start: &Node, stages: &IndexSet<String>) {
    let starter = Node::new("tJava", &format!("{}_start", start.name));
    let last = stages.last().unwrap_or(&start.name);
    for link in job.links.iter_mut().filter(|link| !link.has_rows() && !is_main(link)) {
        if subjob.members.contains(&link.target) {
            link.target.clone_from(&starter.name);
        }
        if link.role == Role::SubjobOk && subjob.members.contains(&link.source) {
            link.source.clone_from(last);
        }
    }
    for stage in stages {
        job.links.push(Link { target: stage.clone(), ..Link::new(Role::SubjobOk, &starter, &starter) });
    }
    let position = job.nodes.iter().position(|node| node.name == start.name);
    job.nodes.insert(position.unwrap_or_default(), starter);
}
