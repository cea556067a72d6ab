//! The Processing components: those that map, filter, split, join, group and sort rows.

mod columns;
mod extract;
mod filter_row;
mod fixed_flow;
mod keys;
mod lookup;
mod map;
#[cfg(test)]
mod samples;
mod separator;
mod store;
mod tally;

rowmill_sdk::pack! {
    name: "processing",
    components: {
        tExtractDelimitedFields: extract::ExtractDelimitedFields,
        tFilterRow: filter_row::FilterRow,
        tFixedFlowInput: fixed_flow::FixedFlowInput,
        tMap: map::Map,
    },
}
