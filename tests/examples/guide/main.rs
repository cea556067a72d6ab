//! The pack that docs/packs.md walks through.

mod blocking;
mod column;
mod function;
mod sink;
mod source;
mod transform;

rowmill_sdk::pack! {
    name: "guide",
    components: {
        tDomain: column::Domain,
        tFilled: transform::Filled,
        tNumbers: source::Numbers,
        tLines: sink::Lines,
        tReverse: blocking::Reverse,
    },
    functions: { before: function::before },
}
