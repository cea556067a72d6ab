//! tHttpRequest.

use std::sync::Arc;

use rowmill_sdk::{Splits, prelude::*};
use rowmill_sdk_files::Destination;

use super::{
    reply::{Reply, keep},
    request::{Request, Sender},
};
use crate::remote::pour;

/// Sends one request, and saves the answer in a file or gives it as a row.
///
/// The file has the answer's bytes, however many, and appears whole or not at all. The row has the one
/// column `ResponseContent`. Failures and retries are as in tRESTClient.
///
/// ```toml
/// [context]
/// site = { type = "string", env = "EXAMPLE_HTTP_URL" }
///
/// [components.fetch]
/// type = "tHttpRequest"
/// url = "{{ context.site }}/robots.txt"
/// file = "saved/robots.txt"
/// ```
///
/// `saved/robots.txt`:
///
/// ```text
/// User-agent: *
/// Disallow: /deny
/// ```
#[settings]
pub struct HttpRequest {
    /// The file to save the answer in, or `-` for standard output.
    file: Option<FilePath>,
    /// Whether to undo a `Content-Encoding` such as gzip. By default that is done unless `file` ends with `.gz` or
    /// `.tgz`.
    decompress: Option<bool>,
    #[serde(flatten)]
    request: Request,
}

impl Component for HttpRequest {
    fn describe() -> Descriptor {
        Descriptor::source().confined().rejects().sets("RESPONSE_CODE", Type::Int, "The answer's status.")
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let schema = Schema::from_iter([Field::new("ResponseContent", Type::String)]);
        let main = plan.output("main", &schema);
        plan.reject_output(&schema);
        let is_archive = |file: &FilePath| {
            file.extension()
                .is_some_and(|end| end.eq_ignore_ascii_case("gz") || end.eq_ignore_ascii_case("tgz"))
        };
        let decompress = self.decompress.unwrap_or(!self.file.as_ref().is_some_and(is_archive));
        let destination = self.file.map(|file| Destination::plan(plan, &file, Some(false)));
        let mut sender = self.request.plan(plan)?;
        // The answer to an upload is only a receipt.
        sender.gives_input = destination.is_some() && !sender.uploads_file();
        let destination = destination.map(|file| if sender.gives_input { file.downloaded() } else { file });
        let fetch = Arc::new(Fetch { sender, destination, decompress, main });
        plan.effects(|effects| effects.irreversible |= !fetch.sender.method.is_safe());
        if fetch.sender.only_reads(plan) && fetch.destination.is_none() {
            plan.reach(Reach::Reads);
        }
        Ok(Work::source(move |_| {
            fetch.sender.check()?;
            Ok(Splits::new([Ok(fetch.clone())], |fetch: Arc<Fetch>, out: &mut Out| fetch.run(out)))
        }))
    }
}

struct Fetch {
    sender: Sender,
    destination: Option<Destination>,
    decompress: bool,
    main: Port,
}

impl Fetch {
    fn run(&self, out: &mut Out) -> Result<()> {
        out.set_own("RESPONSE_CODE", Value::Null)?;
        let started = self.start(out);
        let bad = self.sender.judge(started.as_ref().err().cloned(), out)?;
        let content = started.map_or(Ok(None), |reply| self.receive(reply, out))?;
        let good = out.reject(Batch::new(1, vec![Column::from_texts([content])])?, Vec::from_iter(bad))?;
        out.deliver(self.main, good)
    }

    fn start(&self, run: &Run) -> Result<Reply> {
        let reply = self.sender.send(&self.sender.message(&Batch::new(1, Vec::new())?, run)?, run)?;
        run.set_own("RESPONSE_CODE", reply.status())?;
        if reply.is_refusal { Err(reply.refusal(run)?.0) } else { Ok(reply) }
    }

    /// A failure from here on fails the subjob whatever `die_on_error` says, so that no part of a file is kept.
    fn receive(&self, mut reply: Reply, run: &Run) -> Result<Option<String>> {
        if self.decompress {
            reply.decompress()?;
        }
        let file = self.destination.as_ref().map(|destination| destination.open(run)).transpose()?;
        let mut bytes = Vec::new();
        let mut take = |piece: &[u8]| {
            run.check_stopped()?;
            file.as_ref().map_or(Ok(()), |file| file.write_now(piece))?;
            if self.main.is_read() { keep(piece, &mut bytes) } else { Ok(()) }
        };
        pour(&mut reply.response.body, &mut take).context(|| &reply.request)?;
        self.main.is_read().then(|| reply.text_of(&bytes, run)).transpose()
    }
}
