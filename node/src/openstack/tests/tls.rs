//! TLS, with certificates that `openssl` makes afresh.

use std::process::Command;

use mountright_model::ErrorKind;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};

use super::server::Server;
use super::{Home, delete};
use crate::openstack::tls::provider;

/// The authorities `ca` and `other-ca`; and from the first `server`, `misnamed` and `client`.
fn certificates() -> Home {
    let home = Home::new();
    let signed =
        "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName";
    for (name, more) in [
        ("ca", String::new()),
        ("other-ca", String::new()),
        ("server", format!("{signed}=IP:127.0.0.1")),
        ("misnamed", format!("{signed}=DNS:keystone.invalid")),
        ("client", format!("{signed}=DNS:node.invalid")),
    ] {
        let arguments = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
             -keyout {name}.key -out {name}.crt {more}"
        );
        let mut openssl = Command::new("openssl");
        let made =
            openssl.args(arguments.split_whitespace()).current_dir(&home.0).output().unwrap();
        assert!(made.status.success(), "{made:?}");
    }
    home
}

fn serve(home: &Home, name: &str, client_authority: Option<&str>) -> Server {
    let read = |name| CertificateDer::from_pem_file(home.path(&format!("{name}.crt"))).unwrap();
    let key = PrivateKeyDer::from_pem_file(home.path(&format!("{name}.key"))).unwrap();
    let clients = client_authority.map_or_else(WebPkiClientVerifier::no_client_auth, |name| {
        let mut store = RootCertStore::empty();
        store.add(read(name)).unwrap();
        WebPkiClientVerifier::builder_with_provider(store.into(), provider()).build().unwrap()
    });
    let config =
        ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    let config = config.unwrap().with_client_cert_verifier(clients);
    Server::start(Some(config.with_single_cert(vec![read(name)], key).unwrap()))
}

#[test]
fn a_password_goes_only_to_a_server_that_is_trusted() {
    let home = certificates();
    let trusting = |name: &str| format!("cacert: {}.crt", home.path(name));
    for (name, settings, words) in [
        ("server", String::new(), "UnknownIssuer"),
        ("server", trusting("other-ca"), "UnknownIssuer"),
        ("misnamed", trusting("ca"), "not valid for name"),
    ] {
        let server = serve(&home, name, None);
        let error = server.cloud(&settings).call(&delete()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unavailable);
        assert!(error.to_string().contains(words), "{error}");
        assert!(server.script().logins.is_empty());
    }
    serve(&home, "server", None).cloud(&trusting("ca")).call(&delete()).unwrap();
    serve(&home, "misnamed", None).cloud("verify: false").call(&delete()).unwrap();
}

#[test]
fn a_client_certificate_is_shown() {
    let home = certificates();
    let (server, at) = (serve(&home, "server", Some("ca")), home.path(""));
    server.cloud(&format!("cacert: {at}ca.crt")).call(&delete()).unwrap_err();
    let settings = format!("cacert: {at}ca.crt, cert: {at}client.crt, key: {at}client.key");
    server.cloud(&settings).call(&delete()).unwrap();
}

#[test]
fn a_bad_certificate_or_key_is_refused_at_the_start() {
    let home = certificates();
    let at = home.path("");
    for (settings, words) in [
        (format!("cacert: {at}none"), "none cannot be read"),
        (format!("cacert: {at}ca.key"), "ca.key holds no certificate"),
        (format!("cert: {at}client.crt"), "client.crt holds no private key"),
        (format!("cert: {at}client.crt, key: {at}server.key"), "server.key: "),
    ] {
        let error = home.describe("https://keystone.invalid", &settings).open("test", &[]);
        assert!(error.as_ref().unwrap_err().contains(words), "{error:?}");
    }
}
