//! The MDM pack: a client of Talend MDM, and an embedded hub to move to.
//!
//! The components know only [`store::Store`]. [`soap::Client`] implements it for a server and
//! [`hub::Hub`] for a file, and [`serve`] offers a hub over the protocol that the client speaks.

mod command;
mod components;
mod filter;
mod hub;
mod model;
mod serve;
mod setup;
mod soap;
mod store;
mod view;

use rowmill_sdk_xml as xml;

rowmill_sdk::pack! {
    name: "mdm",
    needs: ["instant"],
    components: {
        tMDMBulkLoad: components::BulkLoad,
        tMDMClose: components::Close,
        tMDMCommit: components::Commit,
        tMDMConnection: components::Connect,
        tMDMDelete: components::Delete,
        tMDMHubInit: components::HubInit,
        tMDMInput: components::Input,
        tMDMOutput: components::Output,
        tMDMRollback: components::Rollback,
        tMDMViewSearch: components::ViewSearch,
    },
    commands: { "hub": command::hub => "Makes or serves an embedded MDM hub" },
}
