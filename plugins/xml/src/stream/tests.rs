//! However a document is cut, its pieces give the rows that the whole gives.

use std::{io::BufReader, sync::Arc};

use fastrand::Rng;

use super::{Cutter, Needs};
use crate::{
    document::{Document, ROOT},
    xpath::{Evaluator, Prefixes, XPath},
};

const NAMES: [&str; 4] = ["a", "b", "c", "ab"];

fn element(name: &str, depth: usize, random: &mut Rng) -> String {
    let attributes = format!(" n=\"{}\"{}", random.u32(..1000), if random.bool() { " k='/>'" } else { "" });
    let content: String = (0..random.usize(..6 - depth))
        .map(|_| match random.u8(..10) {
            0 => format!("t{}\n", random.u8(..)),
            1 => ["<!-- <a> -->", "<![CDATA[</b>]]>", "<?p <c ?>", "&amp;"][random.usize(..4)].into(),
            _ => element(NAMES[random.usize(..4)], depth + 1, random),
        })
        .collect();
    if content.is_empty() {
        format!("<{name}{attributes}/>")
    } else {
        format!("<{name}{attributes}>{content}</{name} >")
    }
}

fn pick(choices: &str, random: &mut Rng) -> String {
    random.choice(choices.split(' ').collect::<Vec<_>>()).unwrap().into()
}

fn loop_path(random: &mut Rng) -> String {
    let step = |random: &mut Rng| {
        let filter = if random.u8(..5) == 0 {
            pick("[1] [last()] [@k] [c] [../c] [.!=''] [../@k]", random)
        } else {
            String::new()
        };
        pick("/ / / //", random) + &pick("a b a b *", random) + &filter
    };
    let steps: String = (0..random.usize(1..3)).map(|_| step(random)).collect();
    let end = if random.u8(..8) == 0 {
        pick("/@n /text() /.. /../@n /following-sibling::*", random)
    } else {
        String::new()
    };
    pick("/a /a /* /a/.", random) + &steps + &end
}

fn column_path(random: &mut Rng) -> String {
    let start = pick(
        ". . . . . . .. .. .. .. .. .. ../.. ../.. /a /a/b //c ancestor::a ancestor::b ancestor::* c/ancestor::b (..|c) (../c)[2] \
         preceding-sibling::* following-sibling::c following::c preceding::c[1] @n/..",
        random,
    );
    let end = pick(
        "/. /@n /@n /@n /c /c /c/@n /c/a /c[2] /c[last()] /c[@k] /c[../b]/@n /ab//c /a /*[1] //c /../c",
        random,
    );
    match random.u8(..8) {
        0 => format!("count({start}{end})"),
        1 => format!("name({start})"),
        _ => start + &end,
    }
}

fn rows(text: &str, each: &XPath, columns: &[XPath]) -> Vec<Vec<(bool, String)>> {
    let document = Document::parse(text).unwrap_or_else(|malformed| panic!("{malformed:?} in {text}"));
    let evaluator = Evaluator::new(&document);
    let cell = |column, node| {
        let outcome = evaluator.evaluate(column, node);
        assert_eq!(evaluator.first(column, node), outcome.nodes().first().copied());
        (outcome.boolean(), outcome.text(&document).into_owned())
    };
    let nodes = evaluator.evaluate(each, ROOT);
    nodes.nodes().iter().map(|&node| columns.iter().map(|column| cell(column, node)).collect()).collect()
}

fn pieces(text: &str, each: &XPath, columns: &[XPath], read_size: usize) -> Vec<String> {
    let input = BufReader::with_capacity(read_size, text.as_bytes());
    let mut cutter = Cutter::new(input, Arc::new(Needs::of(each, columns)), 1, usize::MAX);
    std::iter::from_fn(|| cutter.next("test", || Ok(())).unwrap())
        .map(|piece| String::from_utf8(piece.text).unwrap())
        .collect()
}

fn parse(path: &str) -> XPath {
    XPath::parse(path, &Prefixes::default()).unwrap()
}

#[test]
fn pieces_give_the_rows_of_the_whole_document() {
    let mut cut_with_rows = 0;
    for seed in 0..6000 {
        let random = &mut Rng::with_seed(seed);
        let content: String = (0..5).map(|_| element(NAMES[random.usize(..3)], 1, random)).collect();
        let text = format!("<a n='0'>{content}</a>");
        let paths =
            (loop_path(random), (0..random.usize(1..3)).map(|_| column_path(random)).collect::<Vec<_>>());
        let (each, columns) = (parse(&paths.0), paths.1.iter().map(|path| parse(path)).collect::<Vec<_>>());

        let whole = rows(&text, &each, &columns);
        let pieces = pieces(&text, &each, &columns, random.usize(1..40));
        let streamed: Vec<_> = pieces.iter().flat_map(|piece| rows(piece, &each, &columns)).collect();
        assert_eq!(streamed, whole, "seed {seed}: {paths:?} in {pieces:#?}");
        cut_with_rows += usize::from(pieces.len() > 1 && !whole.is_empty());
    }
    assert!(cut_with_rows > 1000, "only {cut_with_rows} documents were cut");
}

#[test]
fn the_usual_paths_stream() {
    let groups = "<g k='1'><id>1</id><r><x>1</x></r><r><x>2</x></r></g>".repeat(50);
    let text = format!("<all v='1'><head><day>1</day></head>{groups}<tail>9</tail></all>");
    let largest = |each, column| {
        pieces(&text, &parse(each), &[parse(column)], 64).iter().map(String::len).max().unwrap()
    };
    for column in [
        "x",
        ".",
        "../@k",
        "../id",
        "../none",
        "../../head/day",
        "/all/head/day",
        "/all/@v",
        "ancestor::g/id",
        "count(../r)",
    ] {
        assert!(largest("/all/g/r", column) < 300, "{column}");
    }
    for each in ["//r", "//g/r", "/all/g[id = 1]/r", "/all/g/r[1]", "/all/*/r/x/text()"] {
        assert!(largest(each, "../@k") < 300, "{each}");
    }
    assert!(largest("/all/g/r", "../../tail") >= text.len() - "<tail>9</tail>".len());
}
