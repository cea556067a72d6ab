//! Where the components of one subjob go, and the lines between them. The library `dagre` decides.

use dagre::{
    EdgeLabel, GraphLabel, LayoutOptions, NodeLabel, RankDir,
    graph::{Graph, GraphOptions},
    layout::types::LabelPos,
};

/// A wider subjob runs down the page, if that makes it narrower.
const WIDEST: f64 = 1600.0;
/// How far apart the lines are that meet one side of a box.
const SPREAD: f64 = 12.0;

#[derive(Clone, Copy, Default)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

#[derive(Clone, Copy, Default)]
pub struct Size {
    pub width: f64,
    pub height: f64,
}

/// A line from one box to another, with room for a label.
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub label: Size,
}

pub struct Layout {
    pub size: Size,
    /// The middle of each box.
    pub boxes: Vec<Point>,
    /// Each edge as the data of an SVG path, with the middle of its label.
    pub lines: Vec<(String, Point)>,
}

pub fn arrange(boxes: &[Size], edges: &[Edge]) -> Layout {
    let across = arrange_across(boxes, edges);
    if across.size.width <= WIDEST {
        return across;
    }
    let down = arrange_towards(RankDir::TB, boxes, edges);
    if down.size.width < across.size.width { down } else { across }
}

/// From left to right, however wide that is.
pub fn arrange_across(boxes: &[Size], edges: &[Edge]) -> Layout {
    arrange_towards(RankDir::LR, boxes, edges)
}

fn arrange_towards(rankdir: RankDir, boxes: &[Size], edges: &[Edge]) -> Layout {
    let mut graph = Graph::with_options(GraphOptions { directed: true, multigraph: true, compound: false });
    for (number, &Size { width, height }) in boxes.iter().enumerate() {
        graph.set_node(number.to_string(), Some(NodeLabel { width, height, ..NodeLabel::default() }));
    }
    for (number, edge) in edges.iter().enumerate() {
        let Size { width, height } = edge.label;
        let label = EdgeLabel { width, height, labelpos: LabelPos::Center, ..EdgeLabel::default() };
        graph.set_edge(edge.from.to_string(), edge.to.to_string(), Some(label), Some(&number.to_string()));
    }
    let (nodesep, edgesep, ranksep) = (16.0, 14.0, 44.0);
    let options =
        LayoutOptions { rankdir, nodesep, edgesep, ranksep, tie_keep_first: true, ..Default::default() };
    dagre::layout(&mut graph, Some(options));

    let point = |x: Option<f64>, y: Option<f64>| Some(Point { x: x?, y: y? });
    let middle = |number: usize| graph.node(&number.to_string()).and_then(|node| point(node.x, node.y));
    let middles: Vec<_> = (0..boxes.len()).map(|number| middle(number).unwrap_or_default()).collect();
    let route = |(number, edge): (usize, &Edge)| {
        let laid = graph.edge(&edge.from.to_string(), &edge.to.to_string(), Some(&number.to_string()))?;
        let inner = laid.points.get(1..laid.points.len().checked_sub(1)?)?;
        let bends: Vec<_> = inner.iter().map(|bend| Point { x: bend.x, y: bend.y }).collect();
        Some((point(laid.x, laid.y).unwrap_or_default(), bends))
    };
    let (labels, bends): (Vec<_>, Vec<_>) =
        edges.iter().enumerate().map(|edge| route(edge).unwrap_or_default()).unzip();
    let router = Router { is_across: rankdir == RankDir::LR, boxes, middles: &middles, edges, bends: &bends };
    let lines = labels.into_iter().enumerate().map(|(edge, label)| (router.path(edge), label)).collect();
    let size = graph.graph_label::<GraphLabel>().map(|own| Size { width: own.width, height: own.height });
    Layout { size: size.unwrap_or_default(), boxes: middles, lines }
}

/// Draws curves through the bends that the library has chosen, from the side of a box that faces the flow.
struct Router<'a> {
    is_across: bool,
    boxes: &'a [Size],
    middles: &'a [Point],
    edges: &'a [Edge],
    bends: &'a [Vec<Point>],
}

impl Router<'_> {
    /// A point with its `x` along the flow, or such a point as it is on the page.
    fn turned(&self, Point { x, y }: Point) -> Point {
        if self.is_across { Point { x, y } } else { Point { x: y, y: x } }
    }

    /// Where an edge leaves its first box or enters its second. Those on one side keep their order.
    fn end(&self, edge: usize, is_start: bool) -> Point {
        let owner = |edge: usize| if is_start { self.edges[edge].from } else { self.edges[edge].to };
        let bend = |edge: usize| if is_start { self.bends[edge].first() } else { self.bends[edge].last() };
        let side = |edge: &usize| bend(*edge).map_or(0.0, |bend| self.turned(*bend).y);
        let mut fellows: Vec<_> =
            (0..self.edges.len()).filter(|&other| owner(other) == owner(edge)).collect();
        fellows.sort_by(|one, other| side(one).total_cmp(&side(other)));

        let Size { width, height } = self.boxes[owner(edge)];
        let (middle, extent) =
            (self.turned(self.middles[owner(edge)]), self.turned(Point { x: width, y: height }));
        let place = fellows.iter().position(|&other| other == edge).unwrap_or_default() as f64;
        // A line that runs straight stays straight, and the others make way for it.
        let straight = fellows.iter().position(|other| (side(other) - middle.y).abs() < 1.0);
        let pivot = straight.map_or((fellows.len() - 1) as f64 / 2.0, |position| position as f64);
        let spread = SPREAD.min(extent.y / 2.0 / fellows.len() as f64);
        Point {
            x: middle.x + extent.x / if is_start { 2.0 } else { -2.0 },
            y: middle.y + (place - pivot) * spread,
        }
    }

    fn path(&self, edge: usize) -> String {
        // The line is level under its label and its arrowhead, and curves between.
        const ARROWHEAD: f64 = 7.0;
        let Size { width, height } = self.edges[edge].label;
        let level = self.turned(Point { x: width, y: height }).x / 4.0;
        let bends = self.bends[edge].iter().map(|bend| (self.turned(*bend), level));
        let (start, end) = (self.end(edge, true), self.end(edge, false));
        let spell = |x: f64, y: f64| {
            let Point { x, y } = self.turned(Point { x, y });
            format!("{x:.1} {y:.1}")
        };
        let (mut path, mut from) = (format!("M{}", spell(start.x, start.y)), start);
        for (to, level) in bends.chain([(Point { x: end.x - ARROWHEAD / 2.0, ..end }, ARROWHEAD / 2.0)]) {
            let half = (from.x + to.x - level) / 2.0;
            let corners = [(half, from.y), (half, to.y), (to.x - level, to.y)].map(|(x, y)| spell(x, y));
            from = Point { x: to.x + level, ..to };
            path += &format!("C{}L{}", corners.join(" "), spell(from.x, from.y));
        }
        path
    }
}
