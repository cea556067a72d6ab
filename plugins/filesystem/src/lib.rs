//! Components that work on whole files: they copy, delete, inspect, pack and wait for them.

mod archive;
mod compare;
mod copy;
mod delete;
mod exist;
mod paths;
mod properties;
mod row_count;
mod staging;
mod temporary;
mod touch;
mod wait;

rowmill_sdk::pack! {
    name: "filesystem",
    needs: ["instant"],
    components: {
        tCreateTemporaryFile: temporary::CreateTemporaryFile,
        tFileArchive: archive::Archive,
        tFileCompare: compare::Compare,
        tFileCopy: copy::FileCopy,
        tFileDelete: delete::Delete,
        tFileExist: exist::Exist,
        tFileProperties: properties::Properties,
        tFileRowCount: row_count::RowCount,
        tFileTouch: touch::Touch,
        tFileUnarchive: archive::Unarchive,
        tWaitForFile: wait::WaitForFile,
    },
}
