//! tS3BucketExist, tS3BucketList, tS3BucketCreate and tS3BucketDelete.

use rowmill_sdk::{Variable, prelude::*};

use super::{
    bucket::Bucket,
    connection::{Access, StoreAccess},
};
use crate::remote::MaskSettings;

/// Finds out whether an S3 bucket exists.
///
/// A bucket that the keys may not list counts as there, and so does one in another region. Wrong keys, or a store
/// that doesn't answer, fail the job.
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
/// [components.look]
/// type = "tS3BucketExist"
/// connection = "store"
/// bucket = "supplier"
///
/// [components.say]
/// type = "tJava"
/// code = 'System.out.println(look.BUCKET_EXIST);'
/// ```
///
/// ```text
/// true
/// ```
#[settings]
pub struct BucketExist {
    #[serde(flatten)]
    access: Access,
}

impl Component for BucketExist {
    fn describe() -> Descriptor {
        Descriptor::source()
            .reach(Reach::Reads)
            .sets("BUCKET_EXIST", Type::Boolean, "Whether it is there.")
            .sets("BUCKET_NAME", Type::String, "The `bucket`.")
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let place = self.access.plan(plan)?;
        place.probe(plan, &["bucket"], |bucket| bucket.exists().map(drop));
        Ok(Work::action(move |run| {
            let exists = place.with(run, |bucket| bucket.exists());
            run.set_own("BUCKET_NAME", place.bucket.as_str())?;
            run.set_own(
                "BUCKET_EXIST",
                exists.context(|| format!("can't look for the bucket {}", place.bucket))?,
            )
        }))
    }
}

/// Runs the subjobs that iterate over it once for each S3 bucket that the account owns.
///
/// The list is fixed before the first iteration, and is in name order.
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
/// [components.buckets]
/// type = "tS3BucketList"
/// connection = "store"
/// masks = "supp*"
///
/// [components.say]
/// type = "tJava"
/// iterate = "buckets"
/// code = 'System.out.println(buckets.CURRENT_BUCKET_NAME);'
/// ```
///
/// ```text
/// supplier
/// ```
#[settings]
pub struct BucketList {
    #[serde(flatten)]
    masks: MaskSettings,
    #[serde(flatten)]
    store: StoreAccess,
}

impl Component for BucketList {
    fn describe() -> Descriptor {
        Descriptor::source()
            .reach(Reach::Reads)
            .iterates()
            .sets("CURRENT_BUCKET_NAME", Type::String, "The bucket.")
            .sets("NB_BUCKET", Type::Int, "How many buckets there are.")
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let masks = self.masks.plan(plan);
        let link = self.store.plan(plan)?;
        link.probe(plan, &["masks"], |session, run| Bucket::names(session, run).map(drop));
        let current = Variable::of(plan.name(), "CURRENT_BUCKET_NAME");
        Ok(Work::action(move |run| {
            let listed = link.with(run, |session| Bucket::names(session, run));
            let mut names = listed.context(|| "can't list the buckets")?;
            names.retain(|name| masks.take(name));
            run.set_own("NB_BUCKET", Value::integer(names.len() as i64))?;
            names.into_iter().try_for_each(|name| run.iterate(vec![(current.clone(), name.into())]))
        }))
    }
}

/// Creates an S3 bucket in the connection's region, unless the account has it already.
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
/// [components.create]
/// type = "tS3BucketCreate"
/// connection = "store"
/// bucket = "reports"
///
/// [components.look]
/// type = "tS3BucketExist"
/// connection = "store"
/// bucket = "reports"
///
/// [components.say]
/// type = "tJava"
/// code = 'System.out.println(look.BUCKET_EXIST);'
/// ```
///
/// ```text
/// true
/// ```
#[settings]
pub struct BucketCreate {
    #[serde(flatten)]
    access: Access,
}

impl Component for BucketCreate {
    fn describe() -> Descriptor {
        Descriptor::source()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        crate::remote::probe_upload(plan);
        plan.may_use_up_input(false);
        change(self.access, plan, "create", |bucket| bucket.create())
    }
}

/// Deletes an empty S3 bucket.
///
/// A bucket that holds objects fails the job, and one that is not there counts as deleted.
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
/// [components.delete]
/// type = "tS3BucketDelete"
/// connection = "store"
/// bucket = "scratch"
///
/// [components.look]
/// type = "tS3BucketExist"
/// connection = "store"
/// bucket = "scratch"
///
/// [components.say]
/// type = "tJava"
/// code = 'System.out.println(look.BUCKET_EXIST);'
/// ```
///
/// ```text
/// false
/// ```
#[settings]
pub struct BucketDelete {
    #[serde(flatten)]
    access: Access,
}

impl Component for BucketDelete {
    fn describe() -> Descriptor {
        Descriptor::source()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        change(self.access, plan, "delete", |bucket| bucket.remove())
    }
}

fn change(
    access: Access,
    plan: &Plan,
    verb: &'static str,
    act: fn(&mut Bucket) -> Result<()>,
) -> Result<Work> {
    let place = access.plan(plan)?;
    place.probe(plan, &["bucket"], |bucket| bucket.exists().map(drop));
    Ok(Work::action(move |run| {
        place.with(run, act).context(|| format!("can't {verb} the bucket {}", place.bucket))
    }))
}
