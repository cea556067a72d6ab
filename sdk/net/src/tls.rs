//! Whom a TLS client trusts.

use std::{path::Path, sync::Arc};

use rowmill_sdk::prelude::*;
pub use rustls::DEFAULT_VERSIONS;
use rustls::{
    ClientConfig, RootCertStore, SupportedProtocolVersion,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, pem::PemObject},
};
use rustls_platform_verifier::Verifier;

/// The authorities that a client trusts.
#[derive(Clone, Copy)]
pub enum Trust<'a> {
    /// Those of the machine, and those in this PEM file too. A database's `tls_ca` means this.
    MachineAnd(Option<&'a Path>),
    /// Just those in this PEM file. `ca_file` means this.
    Only(&'a Path),
    /// None, for a client that will never use TLS, and so need not read the machine's.
    Nobody,
}

impl<'a> Trust<'a> {
    /// What a `ca_file` setting asks for.
    pub fn of_ca_file(ca_file: Option<&'a Path>) -> Self {
        ca_file.map_or(Self::MachineAnd(None), Self::Only)
    }
}

/// The process's cryptography, which libraries that build their own TLS settings look for.
#[allow(deprecated, reason = "ring has no post-quantum algorithms, but builds in seconds and needs no CMake")]
pub fn cryptography() -> Arc<CryptoProvider> {
    let provider = rustls::crypto::ring::default_provider();
    // This fails only if it has been done before.
    let _ = provider.clone().install_default();
    Arc::new(provider)
}

/// The certificates in a PEM file, of which there must be some.
pub fn authorities(ca_file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let read = || CertificateDer::pem_file_iter(ca_file)?.collect::<Result<Vec<_>, _>>();
    match read().context(|| format!("can't read {}", ca_file.display()))? {
        none if none.is_empty() => bail!("{} holds no PEM certificate", ca_file.display()),
        certificates => Ok(certificates),
    }
}

/// The settings of a client that verifies the server's certificate and name.
pub fn client(trust: Trust, versions: &[&'static SupportedProtocolVersion]) -> Result<ClientConfig> {
    let builder = ClientConfig::builder_with_provider(cryptography()).with_protocol_versions(versions)?;
    let mut roots = RootCertStore::empty();
    let builder = match trust {
        Trust::MachineAnd(file) => {
            let further = file.map(authorities).transpose()?.unwrap_or_default();
            let verifier = Verifier::new_with_extra_roots(further, cryptography())?;
            // This is the platform's own verifier, though the call that sets one is named `dangerous`.
            builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier))
        }
        Trust::Only(file) => {
            authorities(file)?.into_iter().try_for_each(|certificate| roots.add(certificate))?;
            builder.with_root_certificates(roots)
        }
        Trust::Nobody => builder.with_root_certificates(roots),
    };
    Ok(builder.with_no_client_auth())
}

/// Whether an error is the refusal of a server's certificate, which no retry will mend.
pub fn is_distrust(error: &Error) -> bool {
    error.message.contains("invalid peer certificate")
}

/// Adds the help for a refused certificate, if that is what `error` is. `setting` names the file of authorities.
pub fn explained(error: Error, setting: &str) -> Error {
    match is_distrust(&error) {
        true => error.help(format!(
            "if a private authority has signed the server's certificate, name it in `{setting}`"
        )),
        false => error,
    }
}
