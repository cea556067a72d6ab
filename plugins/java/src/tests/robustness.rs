//! No code, however it is mangled or nested, panics or overflows the stack.

use super::{compiler, evaluate, expression, jdk::recorded};
use crate::{check::Checker, limits::MAX_NESTING};

const PROGRAMS: [&str; 2] = [
    include_str!("../../../../tests/java/Classes.java"),
    include_str!("../../../../tests/java/Lambdas.java"),
];

/// `text` with a few of its words dropped, doubled or swapped.
fn mangled(text: &str, random: &mut fastrand::Rng) -> String {
    let mut words: Vec<&str> = text.split_inclusive(|letter: char| !letter.is_alphanumeric()).collect();
    for _ in 0..random.usize(1..4) {
        let (one, other) = (random.usize(..words.len()), random.usize(..words.len()));
        match random.u8(..4) {
            0 => words[one] = "",
            1 => words[one] = words[other],
            2 => {
                words[one] =
                    random.choice(["null ", "this.", "(", "}", "->", "\"", "é", "new ", "[]", "::"]).unwrap()
            }
            _ => words.swap(one, other),
        }
    }
    words.concat()
}

#[test]
fn mangled_expressions_give_a_value_or_an_error() {
    let (compiler, random) = (compiler("").unwrap(), &mut fastrand::Rng::with_seed(1));
    let expressions = recorded().filter(|(text, _)| !text.starts_with('{'));
    let errors = expressions.filter_map(|(text, _)| evaluate(&compiler, &mangled(text, random)).err());
    assert!(errors.inspect(|error| assert!(error.place.is_some(), "{error}")).count() > 1000);
}

#[test]
fn mangled_routines_pass_the_checker_or_have_a_mistake_with_a_place() {
    let random = &mut fastrand::Rng::with_seed(2);
    for (program, name) in PROGRAMS.into_iter().zip(["Classes", "Lambdas"]).cycle().take(200) {
        let checked = compiler(&mangled(program, random)).and_then(|compiler| {
            let mut checker = Checker::new(&compiler, None);
            let call = checker.setting(&expression(&format!("{name}.main(null)")));
            checker.finish(call)
        });
        assert!(checked.err().is_none_or(|error| error.place.is_some()));
    }
}

#[test]
fn nesting_is_refused_past_the_limit_and_runs_below_it_on_a_small_stack() {
    let expressions = [
        ("(", "1", ")"),
        ("- ", "x", ""),
        ("Math.abs(", "x", ")"),
        ("(int) ", "x", ""),
        ("x > 0 ? ", "x", " : 0"),
    ];
    let statements = [
        ("{", "x++;", "}"),
        ("if (x > 0) ", "x++;", ""),
        ("try {", "x++;", "} finally {}"),
        ("while (x < 2) ", "x++;", ""),
    ];
    let run = move || {
        for (is_expression, (open, inner, close)) in
            expressions.map(|own| (true, own)).into_iter().chain(statements.map(|own| (false, own)))
        {
            let nested = |depth: usize| {
                let code = open.repeat(depth) + inner + &close.repeat(depth);
                let body =
                    if is_expression { format!("return {code};") } else { format!("{code} return x;") };
                evaluate(&compiler(&format!("class A {{ static int run(int x) {{ {body} }} }}"))?, "A.run(1)")
            };
            assert!(nested(MAX_NESTING - 5).is_ok(), "{open}");
            assert!(
                nested(20_000).is_err_and(|error| error.message.contains("nested more than 200")),
                "{open}"
            );
        }
        let endless = compiler("class A { static int run(int x) { return run(x) + 1; } }").unwrap();
        assert!(evaluate(&endless, "A.run(1)").is_err_and(|error| error.message.contains("deep")));
        assert_eq!(evaluate(&endless, &format!("{}1", "Math.random() * 0 + ".repeat(5000))).unwrap(), "1.0");
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(run).unwrap().join().unwrap();
}
