//! Whom a TLS client trusts.

use std::{path::Path, sync::Arc};

use rowmill_sdk::prelude::*;
use rustls::{
    ClientConfig, RootCertStore, SupportedProtocolVersion,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, pem::PemObject},
};
use rustls_platform_verifier::BuilderVerifierExt;

/// The process's cryptography, which libraries that build their own TLS settings look for.
#[allow(deprecated, reason = "ring has no post-quantum algorithms, but builds in seconds and needs no CMake")]
pub fn cryptography() -> Arc<CryptoProvider> {
    let provider = rustls::crypto::ring::default_provider();
    // This fails only if it has been done before.
    let _ = provider.clone().install_default();
    Arc::new(provider)
}

pub fn authorities(ca_file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let read = || CertificateDer::pem_file_iter(ca_file)?.collect::<Result<Vec<_>, _>>();
    match read().context(|| format!("can't read {}", ca_file.display()))? {
        none if none.is_empty() => bail!("{} holds no PEM certificate", ca_file.display()),
        certificates => Ok(certificates),
    }
}

/// Trusts the authorities in `ca_file` alone, or with none, those of the machine.
pub fn client(
    ca_file: Option<&Path>,
    versions: &[&'static SupportedProtocolVersion],
) -> Result<ClientConfig> {
    let builder = ClientConfig::builder_with_provider(cryptography()).with_protocol_versions(versions)?;
    let Some(ca_file) = ca_file else { return Ok(builder.with_platform_verifier()?.with_no_client_auth()) };
    let mut roots = RootCertStore::empty();
    authorities(ca_file)?.into_iter().try_for_each(|certificate| roots.add(certificate))?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}

pub fn is_distrust(error: &Error) -> bool {
    error.message.contains("invalid peer certificate")
}

/// Says what to do, if a certificate was refused.
pub fn explained(error: Error) -> Error {
    match is_distrust(&error) {
        true => {
            error.help("if a private authority has signed the server's certificate, name it in `ca_file`")
        }
        false => error,
    }
}
