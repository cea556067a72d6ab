//! Which components of a job and of its child jobs may run before which others.

use std::{collections::HashMap, fs, path::Path};

use rowmill_sdk::control::Starts;
use rowmill_sdk_host::workbench::{Outline, Outlined};

/// What effects call the files that code reads or writes.
pub const FILES: &str = "files";

/// A component of the job, or of a child job for one call of it.
pub struct Step<'a> {
    /// The tRunJob components that lead to it, from the outermost job on, and then the component itself.
    levels: Vec<Level<'a>>,
    pub job: &'a Outline,
    pub component: &'a Outlined,
    /// Whether it runs a job that only the run can name, and that may so do anything.
    pub runs_unknown_job: bool,
}

#[derive(Clone)]
struct Level<'a> {
    component: &'a Outlined,
    times: Times,
    /// Whether its subjob reads a lookup again while rows flow.
    reloads: bool,
}

/// Sorts as subjobs start. It has an entry for each trigger on the way from a subjob that starts by itself: when
/// that kind of trigger fires, and the position of the subjob that it starts.
type Place = Vec<(Moment, usize)>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Moment {
    Prejob,
    InOrder,
    Postjob,
    Iterate,
    AfterComponent,
    AfterSubjob,
}

/// The first and the last place at which a subjob may start. They differ if it has several triggers, or is a catcher's.
#[derive(Clone, Default)]
struct Times {
    first: Place,
    last: Place,
}

impl<'a> Step<'a> {
    /// The steps of `job`. Its child jobs are among `children`.
    pub fn all(job: &'a Outline, children: &'a [Outline]) -> Vec<Self> {
        let mut steps = Vec::new();
        add_steps(job, children, &[], &mut steps);
        steps
    }

    /// The component of the outermost job that it is, or that runs it.
    pub fn outermost(&self) -> &'a Outlined {
        self.levels[0].component
    }

    pub fn is_in_child(&self) -> bool {
        self.levels.len() > 1
    }

    /// Its name, which is `job/component` in a child job.
    pub fn name(&self) -> String {
        let name = &self.component.name;
        if self.is_in_child() { format!("{}/{name}", self.job.name) } else { name.clone() }
    }

    /// Whether `other` may, on any of its runs, see what this has done.
    pub fn may_precede(&self, other: &Self) -> bool {
        for (depth, (this, that)) in self.levels.iter().zip(&other.levels).enumerate() {
            let (first, last) = (&this.times.first, &that.times.last);
            if this.times.shares_loop(&that.times) || first < last {
                return true;
            }
            if first > last {
                return false;
            }
            // They are in one subjob. Its outputs commit at its end, but a child job, a request and code act at once.
            let goes_deeper = depth + 1 < self.levels.len();
            if this.component.name != that.component.name {
                let effects = &this.component.effects;
                let acts_at_once = effects.irreversible || effects.may_write(FILES) || self.runs_unknown_job;
                return goes_deeper || acts_at_once || this.reloads;
            }
            if goes_deeper && !this.component.inputs.is_empty() {
                return true;
            }
        }
        // It is one step, which may read what it has just written.
        true
    }

    /// Whether it may run before the last row of `other` has been made.
    pub fn may_affect(&self, other: &Self) -> bool {
        let (this, that) = (&self.levels[0].times, &other.levels[0].times);
        this.first <= that.last || this.shares_loop(that)
    }
}

impl Times {
    fn shares_loop(&self, other: &Self) -> bool {
        [&self.first, &self.last].into_iter().filter_map(outermost_loop).any(|iterator| {
            [&other.first, &other.last].into_iter().any(|place| outermost_loop(place) == Some(iterator))
        })
    }
}

/// The place of the outermost iterator that leads to `place`.
fn outermost_loop(place: &Place) -> Option<&[(Moment, usize)]> {
    place.iter().position(|(moment, _)| *moment == Moment::Iterate).map(|end| &place[..end])
}

fn add_steps<'a>(job: &'a Outline, children: &'a [Outline], outer: &[Level<'a>], steps: &mut Vec<Step<'a>>) {
    let mut known = HashMap::new();
    for (position, subjob) in job.subjobs.iter().enumerate() {
        let times = find_times(job, position, &mut known);
        let members =
            || job.components.iter().filter(|component| subjob.components.contains(&component.name));
        let reloads = members().flat_map(|component| &component.inputs).any(|link| link.reloaded);
        for component in members() {
            let levels = [outer, &[Level { component, times: times.clone(), reloads }]].concat();
            let is_recursive = outer.iter().any(|level| std::ptr::eq(level.component, component));
            let is_called =
                |child: &&Outline| component.children.iter().any(|path| is_same(path, &child.path));
            let called: Vec<_> = children.iter().filter(is_called).filter(|_| !is_recursive).collect();
            called.iter().for_each(|child| add_steps(child, children, &levels, steps));
            let runs_job = component.kind == "tRunJob" || !component.children.is_empty();
            steps.push(Step { levels, job, component, runs_unknown_job: runs_job && called.is_empty() });
        }
    }
}

fn is_same(one: &Path, other: &Path) -> bool {
    fs::canonicalize(one).is_ok_and(|one| fs::canonicalize(other).is_ok_and(|other| one == other))
}

fn find_times(job: &Outline, position: usize, known: &mut HashMap<usize, Times>) -> Times {
    if let Some(times) = known.get(&position) {
        return times.clone();
    }
    let subjob = &job.subjobs[position];
    let mut places = Vec::new();
    for trigger in job.triggers.iter().filter(|trigger| subjob.components.contains(&trigger.holder)) {
        let moment = match trigger.key.as_str() {
            "iterate" => Moment::Iterate,
            "on_component_ok" | "on_component_error" | "run_if" => Moment::AfterComponent,
            _ => Moment::AfterSubjob,
        };
        let earlier = job.subjobs.iter().position(|subjob| subjob.components.contains(&trigger.after));
        let Times { first, last } =
            earlier.map(|earlier| find_times(job, earlier, known)).unwrap_or_default();
        places.extend([first, last].map(|place| [place, vec![(moment, position)]].concat()));
    }
    if places.is_empty() {
        places = match subjob.starts {
            Some(Starts::First) => vec![vec![(Moment::Prejob, position)]],
            Some(Starts::Last) => vec![vec![(Moment::Postjob, position)]],
            Some(Starts::OnEvent) => vec![vec![(Moment::Prejob, 0)], vec![(Moment::Postjob, usize::MAX)]],
            _ => vec![vec![(Moment::InOrder, position)]],
        };
    }
    places.sort();
    let times = Times { first: places[0].clone(), last: places[places.len() - 1].clone() };
    known.insert(position, times.clone());
    times
}
