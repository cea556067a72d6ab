//! The control pack: context, loops, child jobs, rows kept in memory, and incremental loads.

mod bookends;
mod context_dump;
mod context_load;
mod iterate;
mod once;
mod run_job;
mod set_global_var;
mod sleep;
mod store;
mod watermark;

rowmill_sdk::pack! {
    name: "control",
    needs: ["instant"],
    components: {
        tBufferInput: store::BufferInput,
        tBufferOutput: store::BufferOutput,
        tContextDump: context_dump::ContextDump,
        tContextLoad: context_load::ContextLoad,
        tFileList: iterate::FileList,
        tFlowToIterate: iterate::FlowToIterate,
        tForeach: iterate::Foreach,
        tHashInput: store::HashInput,
        tHashOutput: store::HashOutput,
        tIterateToFlow: iterate::IterateToFlow,
        tLoop: iterate::Loop,
        tPostjob: bookends::Postjob,
        tPrejob: bookends::Prejob,
        tRunJob: run_job::RunJob,
        tSetGlobalVar: set_global_var::SetGlobalVar,
        tSleep: sleep::Sleep,
        tWatermark: watermark::Watermark,
    },
}
