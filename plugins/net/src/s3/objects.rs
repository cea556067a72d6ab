//! tS3List, tS3Get, tS3Put and tS3Delete.

use rowmill_sdk::{Template, Variable, prelude::*, tracing};
use rowmill_sdk_files::{Destination, Missing};

use super::connection::Access;
use crate::remote::{self, IfExists, MaskSettings, Store, check_stays_inside, download, local_files, upload};

/// Runs the subjobs that iterate over it once for each object in an S3 bucket.
///
/// The list is fixed before the first iteration, and is in key order. A mask matches what follows a key's
/// last `/`, and keys that end with one are passed over. A key that could lead outside a local folder fails
/// the job.
///
/// ```toml
/// [context]
/// endpoint = { type = "string", env = "EXAMPLE_S3_URL" }
/// key = { type = "secret", env = "EXAMPLE_PASSWORD" }
///
/// [components.objects]
/// type = "tS3List"
/// endpoint = "{{ context.endpoint }}"
/// access_key = "shop"
/// secret_key = "{{ context.key }}"
/// bucket = "supplier"
/// prefix = "outbox/"
///
/// [components.show]
/// type = "tJava"
/// iterate = "objects"
/// code = 'System.out.println(objects.CURRENT_KEY + " " + objects.CURRENT_SIZE);'
/// ```
///
/// ```text
/// outbox/prices.csv 21
/// ```
#[settings]
pub struct List {
    /// What the keys start with.
    prefix: Option<Template>,
    #[serde(flatten)]
    masks: MaskSettings,
    #[serde(flatten)]
    access: Access,
}

impl Component for List {
    fn describe() -> Descriptor {
        Descriptor::source()
            .reach(Reach::Reads)
            .iterates()
            .sets("CURRENT_BUCKET", Type::String, "The bucket.")
            .sets("CURRENT_KEY", Type::String, "The object's key.")
            .sets("CURRENT_FILE", Type::String, "What follows the key's last `/`.")
            .sets("CURRENT_SIZE", Type::Long, "Its bytes.")
            .sets("NB_BUCKET_OBJECT", Type::Int, "How many objects there have been so far.")
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        if self.prefix.as_ref().and_then(|prefix| prefix.parts.last()).is_some_and(remote::is_empty_value) {
            let error =
                remote::empty_value("the value that ends this prefix is empty, so other keys would match");
            return Err(error.at(["prefix"]));
        }
        let prefix = self.prefix.map_or(Ok(String::new()), |prefix| remote::path(&prefix, "prefix"))?;
        let (masks, place, own) = (self.masks.plan(plan), self.access.plan(plan)?, plan.name().to_owned());
        place.probe(plan, &["bucket", "prefix"], |bucket| bucket.reach(&prefix));
        Ok(Work::action(move |run| {
            let listed = place.with(run, |bucket| bucket.list(&prefix));
            let mut objects = listed.context(|| format!("can't list the bucket {}", place.bucket))?;
            place.arrivals(run)?.note_listing(&prefix, &objects, run)?;
            objects.retain(|(key, _)| !key.ends_with('/') && masks.take(name_of(key)));
            objects.iter().try_for_each(|(key, _)| check_stays_inside(key))?;
            for ((key, size), number) in objects.iter().zip(1..) {
                let variables = [
                    ("CURRENT_BUCKET", place.bucket.as_str().into()),
                    ("CURRENT_KEY", key.as_str().into()),
                    ("CURRENT_FILE", name_of(key).into()),
                    ("CURRENT_SIZE", Value::Long(*size as i64)),
                    ("NB_BUCKET_OBJECT", Value::integer(number)),
                ];
                run.iterate(variables.map(|(name, value)| (Variable::of(&own, name), value)).into())?;
            }
            run.set_own("NB_BUCKET_OBJECT", Value::integer(objects.len() as i64))
        }))
    }
}

pub fn name_of(key: &str) -> &str {
    key.rsplit('/').next().unwrap_or(key)
}

/// Downloads an object from an S3 bucket.
///
/// The file appears whole or not at all. For many objects, iterate over a tS3List.
///
/// ```toml
/// [context]
/// endpoint = { type = "string", env = "EXAMPLE_S3_URL" }
/// key = { type = "secret", env = "EXAMPLE_PASSWORD" }
///
/// [components.get]
/// type = "tS3Get"
/// endpoint = "{{ context.endpoint }}"
/// access_key = "shop"
/// secret_key = "{{ context.key }}"
/// bucket = "supplier"
/// key = "outbox/prices.csv"
/// file = "inbox/prices.csv"
/// ```
///
/// `inbox/prices.csv`:
///
/// ```csv
/// item,price
/// bolt,0.25
/// ```
#[settings]
pub struct Get {
    /// The object's key.
    key: Template,
    /// The local file, or `-` for standard output.
    file: FilePath,
    /// What to do if that file is there already.
    #[default]
    if_exists: IfExists,
    /// What to do if there is no such object.
    #[default]
    missing: Missing,
    #[serde(flatten)]
    access: Access,
}

impl Component for Get {
    fn describe() -> Descriptor {
        Descriptor::source().confined().sets(
            "NB_FILE",
            Type::Int,
            "1 if the object was downloaded, or else 0.",
        )
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let Self { key, file, if_exists, missing, access } = self;
        let key = remote::path(&key, "key")?;
        let (place, destination) =
            (access.plan(plan)?, Destination::plan(plan, &file, Some(false)).downloaded());
        place.probe_key(plan, &key, missing);
        Ok(Work::action(move |run| {
            place.arrivals(run)?.note_known(&key)?;
            place.with(run, |bucket| {
                let is_skipped = missing == Missing::Skip && bucket.facts(&key)?.is_none();
                let is_taken = !is_skipped && download(bucket, (&key, &file), &destination, if_exists, run)?;
                run.set_own("NB_FILE", i32::from(is_taken))
            })
        }))
    }
}

/// How a new object is kept.
#[settings]
pub struct Storage {
    /// How the store is to encrypt new objects: `AES256` or `aws:kms`. By default the bucket decides.
    encryption: Option<String>,
    /// The key for `aws:kms`.
    kms_key_id: Option<String>,
    /// Who else may use them, as a canned ACL such as `bucket-owner-full-control`.
    acl: Option<String>,
}

impl Storage {
    pub fn headers(self) -> Vec<(String, String)> {
        let headers = [
            ("x-amz-acl", self.acl),
            ("x-amz-server-side-encryption", self.encryption),
            ("x-amz-server-side-encryption-aws-kms-key-id", self.kms_key_id),
        ];
        headers.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
    }
}

/// Uploads files to an S3 bucket.
///
/// Each object appears whole. A file of more than 8 MiB goes in parts, so a failure costs one part only.
///
/// `out/orders.csv`:
///
/// ```csv
/// id
/// 1
/// ```
///
/// ```toml
/// [context]
/// endpoint = { type = "string", env = "EXAMPLE_S3_URL" }
/// key = { type = "secret", env = "EXAMPLE_PASSWORD" }
///
/// [components.put]
/// type = "tS3Put"
/// endpoint = "{{ context.endpoint }}"
/// access_key = "shop"
/// secret_key = "{{ context.key }}"
/// bucket = "supplier"
/// file = "out/*.csv"
/// key = "orders/may/"
///
/// [components.say]
/// type = "tJava"
/// code = 'System.out.println(put.NB_FILE + " sent");'
/// ```
///
/// ```text
/// 1 sent
/// ```
#[settings]
pub struct Put {
    /// The local file, or a glob.
    file: FilePath,
    /// The object's key. If it is empty or ends with `/`, each file's name is added to it.
    key: Option<Template>,
    /// What to do about an object that is there already.
    #[default]
    if_exists: IfExists,
    /// What to do if there is no such file.
    #[default]
    missing: Missing,
    /// The objects' content type.
    content_type: Option<String>,
    #[serde(flatten)]
    storage: Storage,
    #[serde(flatten)]
    access: Access,
}

impl Component for Put {
    fn describe() -> Descriptor {
        Descriptor::source().rechecks().sets("NB_FILE", Type::Int, "The files that were uploaded.")
    }

    fn recheck(self, plan: &Plan) -> Result<()> {
        self.access.plan(plan)?.link.recheck(plan)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let Self { file, key, if_exists, missing, content_type, storage, access } = self;
        let key = key.map_or(Ok(String::new()), |key| remote::path(&key, "key"))?;
        let mut headers = storage.headers();
        headers.extend(content_type.map(|kind| ("content-type".into(), kind)));
        let (place, is_folder) = (access.plan(plan)?, key.is_empty() || key.ends_with('/'));
        place.probe(plan, &["bucket"], |bucket| bucket.reach(""));
        remote::probe_local(plan, "file", std::slice::from_ref(&file), missing);
        remote::probe_upload(plan);
        plan.may_use_up_input(false);
        Ok(Work::action(move |run| {
            let mut objects = IndexMap::new();
            for path in local_files(&file, missing)? {
                let name = path.file_name().filter(|_| is_folder).unwrap_or_default().to_string_lossy();
                let whole = format!("{key}{name}");
                if objects.insert(whole.clone(), path).is_some() {
                    return Err(error!("two files would both have the key {whole}")
                        .help("to add each file's name to `key`, end it with a `/`"));
                }
            }
            let arrivals = place.arrivals(run)?;
            objects.keys().try_for_each(|key: &String| arrivals.note_known(key))?;
            let server = (&*format!("s3://{}", place.bucket), &place.uploads_to(&place.bucket, run)?);
            place.with(run, |bucket| {
                bucket.headers.clone_from(&headers);
                let mut count = 0;
                for (key, path) in &objects {
                    count += i32::from(upload(bucket, (path, key), server, if_exists, run)?);
                }
                run.set_own("NB_FILE", count)
            })
        }))
    }
}

/// Deletes an object from an S3 bucket.
///
/// One that is not there counts as deleted. For many objects, iterate over a tS3List.
///
/// ```toml
/// [context]
/// endpoint = { type = "string", env = "EXAMPLE_S3_URL" }
/// key = { type = "secret", env = "EXAMPLE_PASSWORD" }
///
/// [components.clear]
/// type = "tS3Delete"
/// endpoint = "{{ context.endpoint }}"
/// access_key = "shop"
/// secret_key = "{{ context.key }}"
/// bucket = "supplier"
/// key = "flags/done"
///
/// [components.say]
/// type = "tJava"
/// code = 'System.out.println("gone");'
/// ```
///
/// ```text
/// gone
/// ```
#[settings]
pub struct Delete {
    /// The object's key.
    key: Template,
    #[serde(flatten)]
    access: Access,
}

impl Component for Delete {
    fn describe() -> Descriptor {
        Descriptor::source()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let key = remote::path(&self.key, "key")?;
        let place = self.access.plan(plan)?;
        place.probe(plan, &["bucket"], |bucket| bucket.reach(""));
        Ok(Work::action(move |run| {
            if place.arrivals(run)?.is_late(&key)? {
                tracing::warn!("{key} arrived in the bucket after the run had listed its input, so it stays");
                return Ok(());
            }
            let deleted = place.with(run, |bucket| {
                if bucket.must_stay(&key)? {
                    return Ok(());
                }
                rowmill_sdk_files::note_remote_file_taken(&key, run)?;
                bucket.delete(&key)?;
                place.uploads_to(&place.bucket, run)?.note_gone(&key, None)
            });
            deleted.context(|| format!("can't delete {key}"))
        }))
    }
}
