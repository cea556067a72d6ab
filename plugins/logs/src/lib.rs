//! The Logs & Errors pack.

mod log_row;

rowmill_sdk::pack! {
    name: "logs",
    components: {
        tLogRow: log_row::LogRow,
    },
}
