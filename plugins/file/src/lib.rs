//! The file pack.

mod delimited;
mod multischema;
mod output;
mod records;

rowmill_sdk::pack! {
    name: "file",
    components: {
        tFileInputDelimited: delimited::FileInputDelimited,
        tFileInputMSDelimited: multischema::FileInputMsDelimited,
        tFileOutputDelimited: output::FileOutputDelimited,
    },
}
