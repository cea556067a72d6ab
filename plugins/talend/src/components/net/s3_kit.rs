//! Talend 8 has rebuilt the S3 components on its Component Kit, with settings such as
//! `configuration.dataset.datastore.region`. Here they get the names and the spelling that the older ones have.

use crate::{
    java,
    project::{Node, Parameter},
};

/// The older name for the last part of a setting's. Any other setting keeps its name, and is a blocker if in use.
const NAMES: [(&str, &str); 21] = [
    ("credentialProvider", "CREDENTIAL_PROVIDER"),
    ("accessKey", "ACCESS_KEY"),
    ("secretKey", "SECRET_KEY"),
    ("region", "REGION"),
    ("useRegionEndpoint", "USE_REGION_ENDPOINT"),
    ("regionEndpoint", "REGION_ENDPOINT"),
    ("enablePathStyleAccess", "PATHSTYLEACCESS"),
    ("checkAccessibility", "CHECK_ACCESSIBILITY"),
    ("checkMethod", "CHECK_METHOD"),
    ("configClient", "CONFIG_CLIENT"),
    ("clientConfiguration", "CLIENT_CONFIGURATION"),
    ("enableAccelerate", "ENABLE_ACCELERATE"),
    ("bucket", "BUCKET"),
    ("key", "KEY"),
    ("file", "FILE"),
    ("dieOnError", "DIE_ON_ERROR"),
    ("enableServerSideEncryption", "ENABLE_SERVER_SIDE_ENCRYPTION"),
    ("enableKms", "ENABLE_KMS"),
    ("multipartThreshold", "MULTIPART_THRESHOLD"),
    ("partSize", "PART_SIZE"),
    ("cannedAccessControlList", "CANNED_ACCESS_CONTROL_LIST"),
];

pub fn respell(node: &mut Node) {
    let kind = node.kind.trim_start_matches('t');
    if !["S3Connection", "S3Close", "S3Get", "S3Put", "S3Delete"].contains(&kind) {
        return;
    }
    node.kind = format!("t{kind}");
    let older = |(name, mut parameter): (String, Parameter)| {
        let last = name.strip_prefix("configuration.").and_then(|path| path.rsplit('.').next());
        let Some((_, older)) = NAMES.iter().find(|(newer, _)| Some(*newer) == last) else {
            return (name, parameter);
        };
        let is_text = matches!(&*parameter.field, "TEXT" | "FILE" | "TACOKIT_VALUE_SELECTION");
        let is_keyword = *older == "CREDENTIAL_PROVIDER" || matches!(&*parameter.value, "" | "DEFAULT");
        if is_text && !is_keyword && !is_java(&parameter.value) {
            parameter.value = java::quote(&parameter.value);
        }
        ((*older).into(), parameter)
    };
    node.parameters = std::mem::take(&mut node.parameters).into_iter().map(older).collect();
}

/// The kit takes a text with no quotes as it stands.
fn is_java(value: &str) -> bool {
    value.contains('"') || ["context", "globalMap"].iter().any(|owner| value.contains(&format!("{owner}.")))
}
