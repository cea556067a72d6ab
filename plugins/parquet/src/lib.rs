//! The Parquet pack.

mod input;
mod output;

rowmill_sdk::pack! {
    name: "parquet",
    needs: ["instant"],
    components: {
        tFileInputParquet: input::FileInputParquet,
        tFileOutputParquet: output::FileOutputParquet,
    },
}
