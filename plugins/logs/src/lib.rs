//! The Logs & Errors pack.

mod assert;
mod catchers;
mod chronometer;
mod die;
mod flow_meter;
mod log_row;
mod notice;
mod warn;

rowmill_sdk::pack! {
    name: "logs",
    needs: ["instant"],
    components: {
        tAssert: assert::Assert,
        tAssertCatcher: catchers::AssertCatcher,
        tChronometerStart: chronometer::ChronometerStart,
        tChronometerStop: chronometer::ChronometerStop,
        tDie: die::Die,
        tFlowMeter: flow_meter::FlowMeter,
        tFlowMeterCatcher: catchers::FlowMeterCatcher,
        tLogCatcher: catchers::LogCatcher,
        tLogRow: log_row::LogRow,
        tStatCatcher: catchers::StatCatcher,
        tWarn: warn::Warn,
    },
}
