//! The file pack.

mod output;

rowmill_sdk::pack! {
    name: "file",
    components: {
        tFileOutputDelimited: output::FileOutputDelimited,
    },
}
