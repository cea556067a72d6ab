//! What a picture of one job shows, whatever it is drawn in.

use std::path::PathBuf;

use rowmill_sdk::{RealPath, control::Starts};
use rowmill_sdk_host::workbench::{
    Account, Message, Outline, Outlined, OutlinedLink, OutlinedSubjob, Trigger,
};

use crate::{composites, words};

const LONGEST_BLOCKER: usize = 60;
/// The order in which triggers are drawn. The last three fire whenever all goes well.
const TRIGGERS: [&str; 7] = [
    "iterate",
    "on_component_error",
    "on_subjob_error",
    "run_if",
    "on_component_ok",
    "on_all_ok",
    "on_subjob_ok",
];
const PHASES: [Starts; 4] = [Starts::First, Starts::InOrder, Starts::Last, Starts::OnEvent];

/// One job of an account. A component is known by its position among the job's.
pub struct Diagram<'a> {
    pub account: &'a Account,
    /// The job's position in the account.
    pub number: usize,
    pub job: &'a Outline,
    /// In the order that they run, each after all that start it.
    pub groups: Vec<Group<'a>>,
}

/// A subjob, with the subjobs that feed its reloaded lookups.
pub struct Group<'a> {
    pub components: Vec<usize>,
    starts: Option<Starts>,
    /// What starts it, each with the group that it comes from.
    pub triggers: Vec<(usize, &'a Trigger)>,
    /// How many branches and loops it is inside.
    pub depth: usize,
}

/// Rows that go from one component to another.
pub struct Wire<'a> {
    pub from: usize,
    pub to: usize,
    pub link: &'a OutlinedLink,
}

impl<'a> Diagram<'a> {
    pub fn all(account: &'a Account) -> impl Iterator<Item = Self> {
        account.jobs.iter().enumerate().map(move |(number, job)| {
            let mut diagram = Self { account, number, job, groups: Vec::new() };
            diagram.groups = arrange(&diagram.find_groups());
            diagram
        })
    }

    pub fn position(&self, name: &str) -> usize {
        self.job.components.iter().position(|component| component.name == name).unwrap_or_default()
    }

    pub fn wires(&self, group: &Group) -> Vec<Wire<'a>> {
        let into = |&to: &usize| {
            let links = self.job.components[to].inputs.iter();
            links.map(move |link| Wire { from: self.position(&link.component), to, link })
        };
        group.components.iter().flat_map(into).collect()
    }

    /// The positions in the account of the jobs that a component runs, or of its inside.
    pub fn children(&self, component: &Outlined) -> Vec<usize> {
        let find = |path: &PathBuf| {
            let real = path.real_path().ok()?;
            self.account.jobs.iter().position(|job| {
                (!composites::is_inside(job) || job.name == self.full_name(component))
                    && job.path.real_path().is_ok_and(|own| own == real)
            })
        };
        component.children.iter().filter_map(find).collect()
    }

    /// Its name among all the jobs of the account.
    pub fn full_name(&self, component: &Outlined) -> String {
        if self.number == 0 {
            component.name.clone()
        } else {
            format!("{}/{}", self.job.name, component.name)
        }
    }

    pub fn has_failed(&self, component: &Outlined) -> bool {
        let mut failures = self.account.failures.iter().chain(&self.account.failure);
        failures.any(|failure| self.is_laid_to(failure, component))
    }

    /// Whether a message is about a component, or about a part of it.
    fn is_laid_to(&self, message: &Message, component: &Outlined) -> bool {
        let rest = message.component.as_ref().and_then(|name| name.strip_prefix(&self.full_name(component)));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// The mistakes that keep a component from running. Those of a child job are laid to the component that runs
    /// it, so they are found by their place.
    pub fn blockers(&self, component: &Outlined) -> Vec<&'a str> {
        let is_here = |mistake: &&Message| {
            if self.number == 0 || composites::is_inside(self.job) {
                return self.is_laid_to(mistake, component);
            }
            let above = self.job.components.iter().filter(|other| Some(other.line) <= mistake.line);
            mistake.file.as_ref() == Some(&self.job.path)
                && above.map(|other| other.line).max() == Some(component.line)
        };
        let own_part = |mistake: &'a Message| {
            let parts = mistake.text.rsplit_once(&format!("`{}`: ", component.name));
            parts.map_or(&*mistake.text, |(_, cause)| cause)
        };
        self.account.mistakes.iter().filter(is_here).map(own_part).collect()
    }

    /// What a picture says of a component's first blocker.
    pub fn blocker_mark(&self, component: &Outlined) -> Option<String> {
        let blockers = self.blockers(component);
        let first = words::shortened(&words::visible(blockers.first()?), LONGEST_BLOCKER);
        Some(match blockers.len() - 1 {
            0 => format!("blocked: {first}"),
            more => format!("blocked: {first}, and {more} more"),
        })
    }

    fn find_groups(&self) -> Vec<Group<'a>> {
        let group = |subjob: &OutlinedSubjob| Group {
            components: subjob.components.iter().map(|name| self.position(name)).collect(),
            starts: subjob.starts,
            triggers: Vec::new(),
            depth: 0,
        };
        let mut groups: Vec<_> = self.job.subjobs.iter().map(group).collect();
        let holding = |groups: &[Group], name: &str| {
            let component = self.position(name);
            groups.iter().position(|group| group.components.contains(&component)).unwrap_or_default()
        };
        for reader in &self.job.components {
            for link in reader.inputs.iter().filter(|link| link.reloaded) {
                let (feeding, reading) = (holding(&groups, &link.component), holding(&groups, &reader.name));
                let moved = std::mem::take(&mut groups[feeding].components);
                groups[reading].components.extend(moved);
            }
        }
        groups.retain(|group| !group.components.is_empty());
        for trigger in &self.job.triggers {
            let (source, target) = (holding(&groups, &trigger.after), holding(&groups, &trigger.holder));
            groups[target].triggers.extend((source != target).then_some((source, trigger)));
        }
        groups
    }
}

/// Puts the groups in the order of a run. What comes next after a group stays at its depth, and its loops
/// and branches go one deeper.
fn arrange<'a>(groups: &[Group<'a>]) -> Vec<Group<'a>> {
    let mut roots: Vec<_> = (0..groups.len()).filter(|&group| groups[group].triggers.is_empty()).collect();
    roots.sort_by_key(|&root| PHASES.iter().position(|phase| groups[root].starts == Some(*phase)));
    let mut waiting: Vec<_> = roots.into_iter().rev().map(|root| (root, 0)).collect();
    let (mut order, mut is_placed) = (Vec::new(), vec![false; groups.len()]);
    while let Some((group, depth)) = waiting.pop() {
        order.push((group, depth));
        is_placed[group] = true;
        let started = |(target, own): (usize, &Group<'a>)| {
            let (_, trigger) = own.triggers.iter().find(|(source, _)| *source == group)?;
            own.triggers.iter().all(|(source, _)| is_placed[*source]).then_some((*trigger, target))
        };
        let mut next: Vec<_> = groups.iter().enumerate().filter_map(started).collect();
        next.sort_by_key(|(trigger, _)| TRIGGERS.iter().position(|key| *key == trigger.key));
        let sequel = next.pop_if(|(trigger, _)| trigger_style(trigger) == "ok");
        waiting.extend(sequel.map(|(_, target)| (target, depth)));
        waiting.extend(next.into_iter().rev().map(|(_, target)| (target, depth + 1)));
    }
    // A trigger on what feeds a reloaded lookup may close a circle of groups.
    order.extend((0..groups.len()).filter(|&group| !is_placed[group]).map(|group| (group, 0)));

    let place = |group: usize| order.iter().position(|(own, _)| *own == group).unwrap_or_default();
    let placed = order.iter().map(|&(group, depth)| {
        let Group { components, starts, triggers, .. } = &groups[group];
        let triggers = triggers.iter().map(|&(source, trigger)| (place(source), trigger)).collect();
        Group { components: components.clone(), starts: *starts, triggers, depth }
    });
    placed.collect()
}

impl Group<'_> {
    /// When it starts.
    pub fn title(&self) -> String {
        let triggers: Vec<_> = self.triggers.iter().map(|(_, trigger)| caption(trigger)).collect();
        match self.starts {
            Some(Starts::First) => "first".into(),
            Some(Starts::InOrder) => "in order".into(),
            Some(Starts::Last) => "last, even after a failure".into(),
            Some(Starts::OnEvent) => "on each event".into(),
            None => triggers.join(" · "),
        }
    }
}

fn caption(trigger: &Trigger) -> String {
    match &trigger.condition {
        Some(condition) => format!("after {}, if {condition}", trigger.after),
        None => format!("{} {}", trigger.key, trigger.after),
    }
}

/// The look of a trigger: `ok`, `error`, `loop` or `if`.
pub fn trigger_style(trigger: &Trigger) -> &'static str {
    match trigger.key.as_str() {
        "iterate" => "loop",
        "run_if" => "if",
        key if key.ends_with("error") => "error",
        _ => "ok",
    }
}

impl Wire<'_> {
    /// Its look: `rows`, `lookup` or `reject`.
    pub fn style(&self) -> &'static str {
        match self.link {
            OutlinedLink { lookup: true, .. } => "lookup",
            OutlinedLink { port, .. } if port == "reject" => "reject",
            _ => "rows",
        }
    }

    /// What tells it from a plain link of a `main` port, if anything does.
    pub fn caption(&self) -> String {
        let role = self.link.lookup.then_some(if self.link.reloaded { "reload" } else { "lookup" });
        let port = Some(self.link.port.as_str()).filter(|port| *port != "main");
        port.into_iter().chain(role).collect::<Vec<_>>().join(" ")
    }
}

/// Its `label`, or else its name.
pub fn label(component: &Outlined) -> &str {
    component.settings["label"].as_str().unwrap_or(&component.name)
}
