//! tSendMail.

mod relay;

use lettre::{
    Address, Message,
    message::{
        Attachment, Body, Mailbox, MessageBuilder, MultiPart, SinglePart,
        header::{ContentTransferEncoding, ContentType, HeaderName, HeaderValue},
    },
};
use rowmill_sdk::{Inputs, RowTemplate, Template, prelude::*};
use rowmill_sdk_files::Missing;

use self::relay::Relay;
use crate::{
    blame::{Blame, Tolerance},
    remote::{local_files, probe_local},
    text::{Formatters, as_markup, lone_value},
};

/// Sends an email, once or for each row.
///
/// An address is `ada@example.com` or `Ada <ada@example.com>`. Several may be joined by `;` or `,`, in the
/// job's own text or in a `{{ }}` that stands alone. Any other value is part of one address, and no value
/// can add a header. A message that the server refuses, for any one recipient, is a bad row. A failure that
/// any row would meet, such as a refused login, [fails the subjob](../network.md#whose-fault-it-is) instead.
///
/// ```toml
/// [context]
/// port = { type = "int", env = "EXAMPLE_SMTP_PORT" }
///
/// [components.late]
/// type = "tFixedFlowInput"
/// schema = { name = "string", email = "string", order = "int" }
/// rows = [["Ada", "ada@example.com", 7]]
///
/// [components.tell]
/// type = "tSendMail"
/// input = "late"
/// host = "localhost"
/// port = "{{ context.port }}"
/// security = "none"
/// from = "Shop <shop@example.com>"
/// to = "{{ name }} <{{ email }}>"
/// subject = "Order {{ order }} is late"
/// message = "We are sorry, {{ name }}."
///
/// [components.sent]
/// type = "tLogRow"
/// input = "tell"
/// ```
///
/// ```text
/// Ada|ada@example.com|7
/// ```
#[settings]
pub struct SendMail {
    #[serde(flatten)]
    relay: Relay,
    /// The sender.
    from: RowTemplate,
    /// The recipients.
    #[default]
    to: Vec<RowTemplate>,
    /// Those who get a copy.
    #[default]
    cc: Vec<RowTemplate>,
    /// Those who get a copy that the others don't see.
    #[default]
    bcc: Vec<RowTemplate>,
    /// Where replies go.
    #[default]
    reply_to: Vec<RowTemplate>,
    /// The subject.
    subject: RowTemplate,
    /// The text.
    message: RowTemplate,
    /// Whether the text is HTML, in which `{{ }}` values are escaped.
    #[default]
    html: bool,
    /// Files or globs to attach, up to 100 MiB in all.
    #[default]
    attachments: Vec<FilePath>,
    /// What to do if an attachment is not there.
    #[default]
    missing: Missing,
    /// More headers, such as `Importance`.
    #[default]
    headers: IndexMap<String, RowTemplate>,
    #[serde(flatten)]
    tolerance: Tolerance,
}

const MAX_ATTACHED: u64 = 100 << 20;

type AddMailbox = fn(MessageBuilder, Mailbox) -> MessageBuilder;

impl Component for SendMail {
    fn describe() -> Descriptor {
        Descriptor::with_inputs(Inputs::Optional).rejects()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        plan.reject_output(plan.input());
        plan.may_use_up_input(false);
        plan.effects(|effects| effects.irreversible = true);
        if self.to.is_empty() && self.cc.is_empty() && self.bcc.is_empty() {
            bail!("it needs a recipient, in `to`, `cc` or `bcc`");
        }
        self.relay.check()?;
        let letter = Letter::plan(&self, plan)?;
        plan.probe().inspect(|probe| {
            probe.test(
                "its login",
                &["host", "port", "security", "username", "password", "ca_file", "hello_name"],
                &[],
                |_| {
                    let answered = self.relay.session(|_| Ok(()));
                    answered
                        .context(|| format!("can't log in to {}", self.relay.host))
                        .map_err(|error| error.at(["host"]))
                },
            );
        });
        probe_local(plan, "attachments", &self.attachments, self.missing);
        Ok(Work::alone_or_on_flow(plan, move |rows, out| {
            let attachments = self.attachments()?;
            let mut bad = Vec::new();
            for row in 0..rows.len() {
                let message = letter.write(&rows.slice(row, 1), &attachments, out);
                let message = message.map_err(|error| (error, Blame::Row));
                match message.and_then(|message| self.send(&message)) {
                    Ok(()) => {
                        out.note_lasting(format!("mail has been sent through {}", self.relay.host))?;
                        self.tolerance.note_success(out)?;
                    }
                    Err((error, blame)) => {
                        bad.push(BadRow { row, ..self.tolerance.bad_row(error, blame, out)? })
                    }
                }
            }
            out.reject(rows, bad)
        }))
    }
}

impl SendMail {
    fn attachments(&self) -> Result<Vec<SinglePart>> {
        let (mut parts, mut size) = (Vec::new(), 0);
        for file in &self.attachments {
            for path in local_files(file, self.missing)? {
                let cannot_read = || format!("can't attach {}", path.display());
                size += path.metadata().context(cannot_read)?.len();
                if size > MAX_ATTACHED {
                    bail!("the attachments come to more than 100 MiB");
                }
                // Any other encoding would change the line ends of a text file.
                let bytes = std::fs::read(&path).context(cannot_read)?;
                let body = Body::new_with_encoding(bytes, ContentTransferEncoding::Base64);
                let body = body.map_err(|_| Error::new(cannot_read()))?;
                let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
                parts.push(Attachment::new(name).body(body, ContentType::parse("application/octet-stream")?));
            }
        }
        Ok(parts)
    }

    fn send(&self, message: &Message) -> Result<(), (Error, Blame)> {
        let sent = self.relay.session(|server| server.send(message.envelope(), &message.formatted()));
        sent.map(drop).map_err(|error| {
            let error = error.context(format!("can't send through {}", self.relay.host));
            let blame = blame(&error);
            (error, blame)
        })
    }
}

/// A server refuses a recipient, a sender and relaying with the same status. Only the finer code that it may
/// add (RFC 3463) tells them apart.
fn blame(error: &Error) -> Blame {
    let says = |words: &[&str]| words.iter().any(|word| error.message.contains(word));
    match error.code.as_deref() {
        None if says(&["non-ascii"]) => Blame::Row,
        None | Some("421" | "432" | "454" | "521" | "530" | "534" | "535" | "538") => Blame::Job,
        Some(_) if says(&["5.1.1 ", "5.1.2 ", "5.1.3 ", "5.2.1 ", "5.2.2 "]) => Blame::Row,
        Some(_) => Blame::Unsure,
    }
}

/// The parts of a message that may differ from row to row.
struct Letter {
    mailboxes: Vec<(Formatters, AddMailbox)>,
    subject_and_text: Formatters,
    header_names: Vec<HeaderName>,
    headers: Formatters,
    html: bool,
}

impl Letter {
    fn plan(mail: &SendMail, plan: &Plan) -> Result<Self> {
        let mailboxes: [(&[RowTemplate], AddMailbox); 5] = [
            (std::slice::from_ref(&mail.from), MessageBuilder::from),
            (&mail.to, MessageBuilder::to),
            (&mail.cc, MessageBuilder::cc),
            (&mail.bcc, MessageBuilder::bcc),
            (&mail.reply_to, MessageBuilder::reply_to),
        ];
        let header_name = |name: &String| {
            let mistake = |_| error!("`{name}` can't be the name of a header").at(["headers", name]);
            HeaderName::new_from_ascii(name.clone()).map_err(mistake)
        };
        Ok(Self {
            mailboxes: mailboxes.map(|(items, add)| (Formatters::plan(items, plan), add)).into(),
            subject_and_text: Formatters::plan([&mail.subject, &mail.message], plan),
            header_names: mail.headers.keys().map(header_name).collect::<Result<_>>()?,
            headers: Formatters::plan(mail.headers.values(), plan),
            html: mail.html,
        })
    }

    fn write(&self, row: &Batch, attachments: &[SinglePart], run: &Run) -> Result<Message> {
        let mut message = Message::builder().message_id(None);
        for (items, add) in &self.mailboxes {
            for item in items.fill(row, run)? {
                message = mailboxes(&item)?.into_iter().fold(message, add);
            }
        }
        for (name, value) in self.header_names.iter().zip(self.headers.fill(row, run)?) {
            message = message.raw_header(HeaderValue::new(name.clone(), one_line(&value.to_text())));
        }
        let filled = self.subject_and_text.fill(row, run)?;
        let message = message.subject(one_line(&filled[0].to_text()));
        let text = match self.html {
            true => SinglePart::html(filled[1].render(|_, value| as_markup(&value))),
            false => SinglePart::plain(filled[1].to_text()),
        };
        if attachments.is_empty() {
            return Ok(message.singlepart(text)?);
        }
        let parts =
            attachments.iter().cloned().fold(MultiPart::mixed().singlepart(text), MultiPart::singlepart);
        Ok(message.multipart(parts)?)
    }
}

fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn mailboxes(item: &Template) -> Result<Vec<Mailbox>> {
    // While the text is cut up, the values' own punctuation is moved out of the way.
    const MARKS: [(char, char); 5] =
        [(',', '\u{1}'), (';', '\u{2}'), ('<', '\u{3}'), ('>', '\u{4}'), ('"', '\u{5}')];
    let hide = |value: String| {
        MARKS
            .iter()
            .fold(one_line(&value), |text, (mark, stand_in)| text.replace(*mark, &stand_in.to_string()))
    };
    let show = |text: &str| {
        MARKS
            .iter()
            .fold(text.to_owned(), |text, (mark, stand_in)| text.replace(*stand_in, &mark.to_string()))
    };
    let text = if lone_value(item).is_some() {
        one_line(&item.to_text())
    } else {
        item.render(|_, value| hide(value))
    };

    let mut is_quoted = false;
    let each = text.split(|letter| {
        is_quoted ^= letter == '"';
        !is_quoted && matches!(letter, ',' | ';')
    });
    let mailbox = |text: &str| {
        let (name, address) =
            text.strip_suffix('>').and_then(|rest| rest.rsplit_once('<')).unwrap_or(("", text));
        let (name, address) = (show(name.trim().trim_matches('"')), show(address.trim()));
        let address: Address = address.parse().map_err(|_| error!("{address:?} is not an email address"))?;
        Ok(Mailbox::new(Some(name).filter(|name| !name.is_empty()), address))
    };
    each.map(str::trim).filter(|text| !text.is_empty()).map(mailbox).collect()
}
