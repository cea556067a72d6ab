//! `rowmill hub`.

mod browse;
mod init;
mod serve;

use clap::Parser;
use rowmill_sdk::Result;

/// Makes, serves or browses an embedded MDM hub
#[derive(Parser)]
#[command(name = "hub", bin_name = "rowmill hub", no_binary_name = true)]
enum Command {
    /// Makes a hub, or adds a container, views or users to one
    Init(init::Init),
    /// Offers a hub over Talend MDM's SOAP protocol, and prints its URL
    Serve(serve::Serve),
    #[command(flatten)]
    Browse(browse::Browse),
}

pub fn hub(arguments: Vec<String>) -> Result<i32> {
    match Command::try_parse_from(arguments) {
        Ok(Command::Init(init)) => init.run().map(|()| 0),
        Ok(Command::Serve(serve)) => serve.run().map(|()| 0),
        Ok(Command::Browse(browse)) => browse.run().map(|()| 0),
        Err(usage) => Ok(usage.print().map(|()| usage.exit_code())?),
    }
}
