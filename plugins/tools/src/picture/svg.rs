//! A job as SVG. Subjobs go down the page in the order that they run, and rows flow across each.

use rowmill_sdk_host::workbench::Account;
use unicode_width::UnicodeWidthStr;

use super::{
    card,
    diagram::{self, Diagram, Group, Wire},
    layout::{self, Edge, Point, Size},
};
use crate::words::{self, markup};

pub const STYLE: &str = include_str!("picture.css");
/// Each look that a line may have, with what it means.
pub const LOOKS: [(&str, &str); 7] = [
    ("rows", "rows"),
    ("lookup", "lookup"),
    ("reject", "reject"),
    ("ok", "on success"),
    ("error", "on error"),
    ("loop", "for each item"),
    ("if", "if"),
];

const MARGIN: f64 = 12.0;
const PADDING: f64 = 14.0;
const TITLE_HEIGHT: f64 = 30.0;
const GAP: f64 = 22.0;
const INDENT: f64 = 56.0;
const LANE: f64 = 14.0;
const LONGEST_TITLE: usize = 90;

/// A picture of some size.
#[derive(Default)]
pub struct Drawing {
    pub size: Size,
    pub body: String,
}

impl Drawing {
    fn at(&self, Point { x, y }: Point) -> String {
        format!("<g transform=\"translate({x:.1} {y:.1})\">{}</g>\n", self.body)
    }

    fn around(&self, middle: Point) -> String {
        self.at(Point { x: middle.x - self.size.width / 2.0, y: middle.y - self.size.height / 2.0 })
    }
}

/// A job and those that it runs, one below the other.
pub fn standalone(account: &Account) -> String {
    let (mut body, mut width, mut height) = (String::new(), 0.0_f64, 0.0);
    for diagram in Diagram::all(account) {
        let drawing = job(&diagram, false);
        let (number, name) = (diagram.number, markup(&words::visible(&diagram.job.name)));
        let baseline = height + TITLE_HEIGHT - 4.0;
        body += &format!(
            "<text id=\"job-{number}\" class=\"job\" x=\"{MARGIN}\" y=\"{baseline}\">{name}</text>\n"
        );
        body += &drawing.at(Point { x: 0.0, y: height + TITLE_HEIGHT });
        width = width.max(drawing.size.width).max(text_width(&diagram.job.name, 10.0) + 2.0 * MARGIN);
        height += TITLE_HEIGHT + drawing.size.height;
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"picture\" width=\"{width:.0}\" height=\"{height:.0}\" \
         viewBox=\"0 0 {width:.0} {height:.0}\">\n<style>{STYLE}</style>\n{}\n\
         <rect class=\"paper\" width=\"100%\" height=\"100%\"/>\n{body}</svg>\n",
        arrowheads()
    )
}

pub fn arrowheads() -> String {
    let marker = |(look, _)| {
        format!(
            "<marker id=\"head-{look}\" class=\"{look}\" markerUnits=\"userSpaceOnUse\" markerWidth=\"8\" \
             markerHeight=\"8\" refX=\"7\" refY=\"4\" orient=\"auto\"><path d=\"M0 0L8 4L0 8z\"/></marker>"
        )
    };
    format!("<defs>{}</defs>", LOOKS.map(marker).concat())
}

/// The fonts are the reader's, so `letter` should allow for a wide one.
pub fn text_width(text: &str, letter: f64) -> f64 {
    text.width() as f64 * letter
}

fn line(look: &str, path: &str) -> String {
    format!("<path class=\"line {look}\" marker-end=\"url(#head-{look})\" d=\"{path}\"/>")
}

pub fn job(diagram: &Diagram, has_run: bool) -> Drawing {
    let groups = &diagram.groups;
    // A group hangs from the last of those that start it. Lines from the others meet in a lane at the left.
    let nearest = |group: &Group| group.triggers.iter().map(|(source, _)| *source).max();
    let has_lane = |group: &Group| group.triggers.iter().any(|(source, _)| Some(*source) != nearest(group));
    let lanes = groups.iter().filter(|group| has_lane(group)).count() as f64;
    let left = MARGIN + LANE * if lanes > 0.0 { lanes + 0.5 } else { 0.0 };

    let (mut body, mut frames, mut size) = (String::new(), Vec::new(), Size { width: 0.0, height: MARGIN });
    for group in groups {
        let drawing = subjob(diagram, group, has_run);
        let corner = Point { x: left + INDENT * group.depth as f64, y: size.height };
        body += &drawing.at(corner);
        size.width = size.width.max(corner.x + drawing.size.width + MARGIN);
        size.height += drawing.size.height + GAP;
        frames.push((corner, corner.y + drawing.size.height));
    }
    size.height += MARGIN - GAP;

    let (mut lines, mut lane) = (String::new(), MARGIN);
    // The longer lines go first, under those that they share a trunk with.
    for (group, (to, _)) in groups.iter().zip(&frames).rev() {
        for &(source, trigger) in &group.triggers {
            let (look, (from, bottom)) = (diagram::trigger_style(trigger), frames[source]);
            let (entry, trunk) = (to.y + TITLE_HEIGHT / 2.0, from.x + PADDING);
            let path = if Some(source) != nearest(group) {
                let (exit, entry) = (bottom - PADDING, entry + 2.0 * PADDING);
                format!("M{} {exit}H{}q-6 0 -6 6V{}q0 6 6 6H{}", from.x, lane + 6.0, entry - 6.0, to.x)
            } else if to.x == from.x {
                format!("M{trunk} {bottom}V{}", to.y)
            } else {
                format!("M{} {bottom}V{}q0 6 6 6H{}", trunk + LANE, entry - 6.0, to.x)
            };
            lines += &line(look, &path);
        }
        lane += if has_lane(group) { LANE } else { 0.0 };
    }
    Drawing { size, body: format!("<g class=\"triggers\">{lines}</g>\n{body}") }
}

fn subjob(diagram: &Diagram, group: &Group, has_run: bool) -> Drawing {
    let cards: Vec<_> = group.components.iter().map(|&position| card::component(diagram, position)).collect();
    let mut wires = diagram.wires(group);
    // The layout favours the earlier lines, which should be those of the main rows.
    wires.sort_by_key(|wire| wire.style() != "rows");
    let tags: Vec<_> = wires.iter().map(|wire| card::tag(diagram, wire)).collect();
    let within = |component| group.components.iter().position(|&own| own == component).unwrap_or_default();
    let edge = |(wire, tag): (&Wire, &Drawing)| Edge {
        from: within(wire.from),
        to: within(wire.to),
        label: tag.size,
    };
    let edges: Vec<_> = wires.iter().zip(&tags).map(edge).collect();
    let layout = layout::arrange(&cards.iter().map(|card| card.size).collect::<Vec<_>>(), &edges);

    let mut inside = Drawing::default();
    inside.body.extend(wires.iter().zip(&layout.lines).map(|(wire, (path, _))| line(wire.style(), path)));
    inside.body.extend(tags.iter().zip(&layout.lines).map(|(tag, (_, middle))| tag.around(*middle)));
    inside.body.extend(cards.iter().zip(&layout.boxes).map(|(card, middle)| card.around(*middle)));

    let title = words::shortened(&words::visible(&group.title()), LONGEST_TITLE);
    let look = group.triggers.first().map_or("rows", |(_, trigger)| diagram::trigger_style(trigger));
    let width = (layout.size.width.max(text_width(&title, 6.8)) + 2.0 * PADDING).ceil();
    let height = (TITLE_HEIGHT + layout.size.height + PADDING).ceil();
    let mut components = group.components.iter().map(|&position| &diagram.job.components[position]);
    let was_skipped = has_run && components.all(|own| own.tally.is_none() && !diagram.has_failed(own));
    let body = format!(
        "<g class=\"subjob{}\"><rect class=\"frame\" width=\"{width}\" height=\"{height}\" rx=\"10\"/>\
         <text class=\"when {look}\" x=\"{PADDING}\" y=\"19\">{}</text>{}</g>",
        if was_skipped { " skipped" } else { "" },
        markup(&title),
        inside.at(Point { x: PADDING, y: TITLE_HEIGHT })
    );
    Drawing { size: Size { width, height }, body }
}
