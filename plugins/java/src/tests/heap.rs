//! Values, their locks and their allocator give what Rust's own types give, within a thread and across threads.

use std::{
    sync::{Arc, mpsc},
    thread,
};

use fastrand::Rng;
use rowmill_sdk::Decimal;

use crate::{
    heap::{Contents, confined, share_all},
    run::Zone,
    types::Ty,
    value::{Class, Val},
};

/// An object whose `Arc` counts how many such objects are alive.
struct Node {
    _alive: Arc<()>,
    links: Contents<Vec<Val>>,
}

impl Class for Node {
    const TYPE: Ty = Ty::Object;
}

fn node(alive: &Arc<()>) -> Val {
    Val::new_object(Node { _alive: alive.clone(), links: Contents::default() })
}

fn links(value: &Val) -> &Contents<Vec<Val>> {
    &value.object::<Node>().unwrap().links
}

#[test]
fn a_text_of_any_length_is_that_text() {
    let mut random = Rng::with_seed(1);
    let mut draw = || -> String {
        (0..random.usize(..20)).map(|_| ['a', 'a', 'b', '\0', 'é', '😀'][random.usize(..6)]).collect()
    };
    confined(|| {
        for _ in 0..5000 {
            let (text, other) = (draw(), draw());
            let value = Val::from(text.as_str()).clone();
            share_all();
            assert_eq!(value.clone_locally().as_str(), Some(text.as_str()));
            assert_eq!(value.equals(&other.as_str().into()), text == other);
            assert!(value.equals(&text.as_str().into()) && value.object::<Node>().is_none());
            let mut joined = other.clone();
            value.write(&mut joined, &Zone::default()).unwrap();
            assert_eq!(joined, other + &text);
        }
    });
}

#[test]
fn a_number_comes_back_as_it_went_in() {
    let mut random = Rng::with_seed(2);
    for _ in 0..1000 {
        let (int, long, double) = (random.i32(..), random.i64(..), random.f64() - 0.5);
        assert_eq!((Val::int(int).if_int(), Val::int(int).as_long()), (Some(int), Some(int.into())));
        assert_eq!((Val::long(long).if_long(), Val::long(long).if_int()), (Some(long), None));
        assert_eq!(Val::double(double).if_double(), Some(double));
        let decimal = Decimal::new(long.into(), 3);
        assert_eq!(Val::decimal(decimal.clone()).clone_locally().as_decimal(), Some(decimal));
    }
}

/// Threads trade objects through a shared one, and go on using them. No change is lost, and each is freed once.
#[test]
fn objects_that_threads_trade_are_counted_and_locked() {
    const ROUNDS: usize = 5000;
    let alive = Arc::new(());
    let (market, tally) = (node(&alive), Contents::new(0));
    let trade = |seed| {
        let (mut random, mut own) = (Rng::with_seed(seed), vec![node(&alive)]);
        for _ in 0..ROUNDS {
            let some = own[random.usize(..own.len())].clone();
            match random.u8(..5) {
                0 => own.push(node(&alive)),
                1 => links(&market).write().push(some),
                2 => own.extend(links(&market).read().last().cloned()),
                3 => links(&some).write().push("a text that is too long to be short".into()),
                _ => own.truncate(own.len().div_ceil(2)),
            }
            assert!(
                links(&own[0]).read().iter().all(|link| link.clone().as_str().unwrap().ends_with("short"))
            );
            *tally.write() += 1;
        }
    };
    thread::scope(|scope| (0..4).for_each(|seed| drop(scope.spawn(move || confined(|| trade(seed))))));
    assert_eq!(*tally.read(), 4 * ROUNDS);
    drop(market);
    assert_eq!(Arc::strong_count(&alive), 1);
}

#[test]
fn an_object_is_confined_until_it_may_be_reached() {
    let shared = Contents::new(0);
    let last = confined(|| {
        let first = Contents::new(0);
        *first.write() += *shared.read();
        assert!(first.is_confined() && !shared.is_confined());
        *shared.write() += 1;
        assert!(!first.is_confined());
        Contents::new(0)
    });
    assert!(!last.is_confined());
}

#[test]
fn a_long_chain_of_objects_is_freed() {
    let alive = Arc::new(());
    let link = |next, _| {
        let before = node(&alive);
        links(&before).write().push(next);
        before
    };
    confined(|| drop((0..100_000).fold(Val::NULL, link)));
    assert_eq!(Arc::strong_count(&alive), 1);
}

/// Each block is filled with its own number, so any two that overlap would show. Another thread frees some.
#[test]
fn recycled_blocks_keep_their_bytes() {
    let is_whole = |(mark, block): &(u8, Vec<u8>)| block.iter().all(|byte| byte == mark);
    let (sender, others) = mpsc::channel();
    let freeing = thread::spawn(move || confined(|| others.into_iter().all(|block| is_whole(&block))));
    let mut random = Rng::with_seed(3);
    let mut blocks: Vec<(u8, Vec<u8>)> = vec![(0, Vec::new()); 50];
    for _ in 0..20 {
        confined(|| {
            for _ in 0..500 {
                let (block, size) = (&mut blocks[random.usize(..50)], random.usize(..2500) >> random.u8(..6));
                assert!(is_whole(block));
                let mark = if random.bool() { 0 } else { random.u8(..) };
                match random.u8(..3) {
                    0 => *block = (mark, vec![mark; size]),
                    1 => sender.send(std::mem::take(block)).unwrap(),
                    _ => {
                        block.1.resize(size, block.0);
                        block.1.shrink_to_fit();
                    }
                }
            }
        });
    }
    drop(sender);
    assert!(freeing.join().unwrap());
}
