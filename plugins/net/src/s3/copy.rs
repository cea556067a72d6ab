//! tS3Copy.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{ETAG, HeaderMap};
use rowmill_sdk::{Template, prelude::*};
use rowmill_sdk_files::Missing;

use super::{
    bucket::{Bucket, size_in},
    connection::Access,
    objects::{Storage, name_of},
};
use crate::remote::{self, IfExists, Store};

/// The sizes of part that S3 takes, in MiB.
const PART_SIZES: std::ops::RangeInclusive<u64> = 5..=5120;

/// Copies an object to another key or bucket of the same S3 store.
///
/// The store does the copying, so no bytes pass through this machine. The copy appears whole, with the object's
/// content type and metadata. To move an object, follow this with a tS3Delete.
///
/// ```toml
/// [context]
/// endpoint = { type = "string", env = "EXAMPLE_S3_URL" }
/// key = { type = "secret", env = "EXAMPLE_PASSWORD" }
///
/// [components.store]
/// type = "tS3Connection"
/// endpoint = "{{ context.endpoint }}"
/// access_key = "shop"
/// secret_key = "{{ context.key }}"
///
/// [components.archive]
/// type = "tS3Copy"
/// connection = "store"
/// bucket = "supplier"
/// key = "outbox/prices.csv"
/// to_key = "archive/"
///
/// [components.get]
/// type = "tS3Get"
/// connection = "store"
/// bucket = "supplier"
/// key = "archive/prices.csv"
/// file = "-"
/// ```
///
/// ```text
/// item,price
/// bolt,0.25
/// ```
#[settings]
pub struct CopyObject {
    /// The object's key.
    key: Template,
    /// The copy's bucket. By default it is `bucket`.
    to_bucket: Option<String>,
    /// The copy's key. If it ends with `/`, what follows the last `/` of `key` is added. By default it is `key`.
    to_key: Option<Template>,
    /// What to do about an object that has the copy's key already.
    #[default]
    if_exists: IfExists,
    /// What to do if there is no such object.
    #[default]
    missing: Missing,
    /// A larger object is copied in parts of this many MiB, from 5 to 5120.
    #[default(*PART_SIZES.end())]
    part_size: u64,
    #[serde(flatten)]
    storage: Storage,
    #[serde(flatten)]
    access: Access,
}

/// The object that is copied.
pub struct Source {
    pub size: u64,
    /// The headers that name it, as it is now, so that no copy mixes two versions.
    pub names: Vec<(String, String)>,
    /// The headers that a copy in parts would lose.
    pub metadata: Vec<(String, String)>,
}

impl Source {
    fn new(bucket: &str, key: &str, headers: &HeaderMap) -> Result<Self> {
        const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_');
        const KEPT: [&str; 6] = [
            "cache-control",
            "content-disposition",
            "content-encoding",
            "content-language",
            "content-type",
            "expires",
        ];
        let text =
            |(name, value): (&str, &reqwest::header::HeaderValue)| Ok((name.into(), value.to_str()?.into()));
        let path = format!("/{bucket}/{}", utf8_percent_encode(key, RESERVED));
        let version = headers.get(ETAG).map(|tag| text(("x-amz-copy-source-if-match", tag)));
        let all = headers.iter().map(|(name, value)| (name.as_str(), value));
        let metadata = all.filter(|(name, _)| KEPT.contains(name) || name.starts_with("x-amz-meta-"));
        Ok(Self {
            size: size_in(headers).ok_or_else(|| error!("the store gives no size"))?,
            names: [Ok(("x-amz-copy-source".into(), path))]
                .into_iter()
                .chain(version)
                .collect::<Result<_>>()?,
            metadata: metadata.map(text).collect::<Result<_>>()?,
        })
    }
}

impl Component for CopyObject {
    fn describe() -> Descriptor {
        Descriptor::source().rechecks().sets("NB_FILE", Type::Int, "1 if the object was copied, or else 0.")
    }

    fn recheck(self, plan: &Plan) -> Result<()> {
        self.access.plan(plan)?.link.recheck(plan)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let Self { key, to_bucket, to_key, if_exists, missing, part_size, storage, access } = self;
        if to_bucket.is_none() && to_key.is_none() {
            bail!("it needs `to_bucket` or `to_key`");
        }
        if !PART_SIZES.contains(&part_size) {
            return Err(error!("a part has from 5 to 5120 MiB").at(["part_size"]));
        }
        let key = remote::path(&key, "key")?;
        let mut to_key = to_key.map_or(Ok(key.clone()), |to_key| remote::path(&to_key, "to_key"))?;
        if to_key.ends_with('/') {
            to_key += name_of(&key);
        }
        let place = access.plan(plan)?;
        place.probe_key(plan, &key, missing);
        remote::probe_upload(plan);
        plan.may_use_up_input(false);
        let to_bucket = to_bucket.unwrap_or(place.bucket.clone());
        let headers = storage.headers();
        Ok(Work::action(move |run| {
            place.arrivals_in(&to_bucket, run)?.note_known(&to_key)?;
            let copied = place.link.with(run, |session| {
                let bucket = Bucket::new(session, &place.bucket, run)?;
                let source = match bucket.head(&key)? {
                    Some(found) => {
                        bucket.note_copied(&key, &found)?;
                        Source::new(&place.bucket, &key, &found)?
                    }
                    None if missing == Missing::Skip => return Ok(false),
                    None => bail!("there is no such object"),
                };
                let mut target = Bucket::new(session, &to_bucket, run)?;
                // The keys may allow nothing but writing to that bucket.
                if if_exists != IfExists::Replace
                    && let Some(old) = target.facts(&to_key)?
                    && !if_exists.replaces(|| Ok(old.size != Some(source.size)))?
                {
                    return Ok(false);
                }
                target.headers.clone_from(&headers);
                target.copy(&to_key, &source, part_size << 20)?;
                place.uploads_to(&to_bucket, run)?.note(&to_key, (source.size, None)).map(|()| true)
            });
            let copied =
                copied.context(|| format!("can't copy {}/{key} to {to_bucket}/{to_key}", place.bucket))?;
            run.set_own("NB_FILE", i32::from(copied))
        }))
    }
}
