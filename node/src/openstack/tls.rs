//! Whom to trust, and which certificate to show.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use super::config::{Key, Settings, read_file};

pub(super) fn configure(settings: &Settings) -> Result<ClientConfig, String> {
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?;
    let algorithms = builder.crypto_provider().signature_verification_algorithms;
    let trusts_anyone = settings.switch(Key::Verify)? == Some(false)
        || settings.switch(Key::Insecure)? == Some(true);
    let builder = if trusts_anyone {
        builder.dangerous().with_custom_certificate_verifier(Arc::new(TrustAnyone(algorithms)))
    } else {
        builder.with_root_certificates(authorities(settings)?)
    };
    let Some(cert) = settings.get(Key::Cert) else { return Ok(builder.with_no_client_auth()) };
    let chain = certificates(cert)?;
    let path = settings.get(Key::PrivateKeyFile).unwrap_or(cert);
    let key = PrivateKeyDer::from_pem_slice(&read_file(Path::new(path))?)
        .map_err(|_| format!("{path} holds no private key in PEM"))?;
    builder.with_client_auth_cert(chain, key).map_err(|error| format!("{path}: {error}"))
}

#[expect(deprecated, reason = "it is what `kube` brings; its successor is a large C library")]
pub(crate) fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// Those of `cacert` and no others, or else the system's.
fn authorities(settings: &Settings) -> Result<RootCertStore, String> {
    let mut store = RootCertStore::empty();
    let Some(path) = settings.get(Key::Cacert) else {
        store.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        return Ok(store);
    };
    store.add_parsable_certificates(certificates(path)?);
    if store.is_empty() { Err(format!("{path} holds no usable certificate")) } else { Ok(store) }
}

fn certificates(path: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let found: Result<Vec<_>, _> =
        CertificateDer::pem_slice_iter(&read_file(Path::new(path))?).collect();
    let found = found.ok().filter(|it| !it.is_empty());
    found.ok_or_else(|| format!("{path} holds no certificate in PEM"))
}

/// What `verify: false` asks for.
#[derive(Debug)]
struct TrustAnyone(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for TrustAnyone {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
