//! Random tMap joins give what a plain nested loop gives.

use std::fmt::Write;

use fastrand::Rng;
use rowmill_tests::{output, rowmill};

/// Two key columns and a number. The rows of a flow are told apart by that number.
type Row = [Option<i64>; 3];

struct Lookup {
    rows: Vec<Row>,
    /// The table whose first `keys` columns it is joined on: the main input, or a lookup above.
    parent: usize,
    keys: usize,
    is_inner: bool,
    model: &'static str,
    /// Whether a filter asks for an even sum of the main row's number and the match's.
    is_filtered: bool,
    misses: &'static str,
}

/// How keys are spelled: close together, far apart, as short text, or as text too long to pack.
const SPELLINGS: [(&[&str], &str); 4] = [
    (&["int", "long", "decimal(9,2)", "decimal", "double"], ""),
    (&["long", "decimal(20,1)"], "000000007"),
    (&["string"], "k"),
    (&["string"], " of a rather long key"),
];

fn rows(random: &mut Rng) -> Vec<Row> {
    let count = random.i64(0..14);
    let mut key = || Some(random.i64(0..5)).filter(|&key| key > 0);
    (0..count).map(|number| [key(), key(), Some(number)]).collect()
}

fn flow(name: &str, rows: &[Row], (kinds, suffix): (&[&str], &str), random: &mut Rng) -> String {
    let cell = |key: Option<i64>| key.map_or("NULL".into(), |key| format!("{key}{suffix}"));
    let lines = rows.iter().map(|&[a, b, number]| format!("{};{};{}\\n", cell(a), cell(b), number.unwrap()));
    let (a, b) = (random.choice(kinds).unwrap(), random.choice(kinds).unwrap());
    format!(
        "[components.{name}]\ntype = 'tFixedFlowInput'\nschema = {{ a = '{a}', b = '{b}', n = 'int' }}\n\
         null = ['NULL']\ncontent = \"{}\"\n",
        lines.collect::<String>()
    )
}

fn job(main: &[Row], lookups: &[Lookup], port: &str, random: &mut Rng) -> String {
    let spelling = SPELLINGS[random.usize(..SPELLINGS.len())];
    let mut job = flow("t0", main, spelling, random);
    let (mut map, mut columns) = (String::new(), "c0 = 'n'".to_string());
    for (lookup, table) in lookups.iter().zip(1..) {
        let Lookup { parent, model, misses, .. } = lookup;
        job += &flow(&format!("flow{table}"), &lookup.rows, spelling, random);
        // In brackets, a key is computed by a program.
        let (open, close) = if random.bool() { ("(", ")") } else { ("", "") };
        let on =
            ["a", "b"].map(|key| format!("{key} = '{open}t{parent}.{key}{close}'"))[..lookup.keys].join(", ");
        let join = if lookup.is_inner { "inner" } else { "left" };
        let filter = if lookup.is_filtered {
            format!(", filter = '(n + t{table}.n) % 2 == 0'")
        } else {
            String::new()
        };
        let settings = format!("join = '{join}', match = '{model}', filter_misses = '{misses}'{filter}");
        writeln!(map, "lookups.t{table} = {{ input = 'flow{table}', on = {{ {on} }}, {settings} }}").unwrap();
        write!(columns, ", c{table} = 't{table}.n'").unwrap();
    }
    writeln!(map, "outputs.main.columns = {{ {columns} }}").unwrap();
    if port == "lost" {
        writeln!(map, "outputs.lost = {{ catch = 'lookup', columns = {{ {columns} }} }}").unwrap();
    }
    format!(
        "{job}[components.map]\ntype = 'tMap'\ninput = 't0'\n{map}[components.show]\ntype = 'tLogRow'\ninput = 'map.{port}'\n"
    )
}

/// Adds each row that `joined` leads to, with whether an inner join missed it.
fn nested_loop(joined: &[Row], is_lost: bool, lookups: &[Lookup], found: &mut Vec<(bool, String)>) {
    let [lookup, below @ ..] = lookups else {
        let numbers: Vec<_> =
            joined.iter().map(|row| row[2].map(|n| n.to_string()).unwrap_or_default()).collect();
        return found.push((is_lost, numbers.join("|")));
    };
    let is_match = |row: &&Row| !is_lost && row[..lookup.keys] == joined[lookup.parent][..lookup.keys];
    let mut matches = lookup.rows.iter().filter(is_match);
    let matches: Vec<&Row> = match lookup.model {
        "first" => matches.next().into_iter().collect(),
        "unique" => matches.next_back().into_iter().collect(),
        _ => matches.collect(),
    };
    let passes = |row: &Row| !lookup.is_filtered || (joined[0][2].unwrap() + row[2].unwrap()) % 2 == 0;
    let mut outcomes: Vec<_> = matches.iter().map(|&row| passes(row).then_some(*row)).collect();
    if lookup.misses != "each" {
        outcomes.retain(Option::is_some);
    }
    if matches.is_empty() || outcomes.is_empty() && lookup.misses == "once" {
        outcomes.push(None);
    }
    for outcome in outcomes {
        let is_lost = is_lost || lookup.is_inner && outcome.is_none();
        nested_loop(&[joined, &[outcome.unwrap_or_default()]].concat(), is_lost, below, found);
    }
}

#[test]
fn joins_equal_a_nested_loop() {
    let folder = tempfile::tempdir().unwrap();
    let mut rows_compared = 0;
    for seed in 0..120 {
        let random = &mut Rng::with_seed(seed);
        let main = rows(random);
        let lookups = Vec::from_iter((0..random.usize(1..=3)).map(|above| Lookup {
            rows: rows(random),
            parent: random.usize(..=above),
            keys: random.usize(..=2),
            is_inner: random.bool(),
            model: random.choice(["unique", "first", "all", "all"]).unwrap(),
            is_filtered: random.bool(),
            misses: random.choice(["once", "each", "never"]).unwrap(),
        }));
        let port = random.choice(["main", "main", "lost"]).unwrap();
        let job = job(&main, &lookups, port, random);
        std::fs::write(folder.path().join("job.toml"), &job).unwrap();

        let mut found = Vec::new();
        main.iter().for_each(|&row| nested_loop(&[row], false, &lookups, &mut found));
        let expected = found.iter().filter(|(is_lost, _)| *is_lost == (port == "lost")).map(|(_, row)| row);
        let printed = output(rowmill(folder.path()).args(["run", "job.toml"]));
        assert_eq!(Vec::from_iter(printed.lines()), Vec::from_iter(expected), "seed {seed}:\n{job}");
        rows_compared += printed.lines().count();
    }
    assert!(rows_compared > 500, "only {rows_compared} rows were compared");
}
