//! The Processing components: those that map, filter, split, join, group and sort rows.

mod aggregate;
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
mod sort;
mod store;
mod tally;
mod uniq_row;

rowmill_sdk::pack! {
    name: "processing",
    components: {
        tAggregateRow: aggregate::AggregateRow,
        tExtractDelimitedFields: extract::ExtractDelimitedFields,
        tFilterRow: filter_row::FilterRow,
        tFixedFlowInput: fixed_flow::FixedFlowInput,
        tMap: map::Map,
        tSortRow: sort::SortRow,
        tUniqRow: uniq_row::UniqRow,
    },
}
