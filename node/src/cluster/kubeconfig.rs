//! Reading a kubeconfig. Nothing else is consulted: no environment, and no default server.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use kube::client::ConfigExt;
use kube::config::{self, KubeconfigError};
use kube::{Client, Config};
use tower::{BoxError, ServiceBuilder};

use super::lanes::Lanes;
use crate::tasks::root_cause;

const AGENT: &str = concat!("mountright-node/", env!("CARGO_PKG_VERSION"));

/// A kubeconfig that names a server.
#[derive(Clone)]
pub(crate) struct Kubeconfig {
    path: PathBuf,
    config: Config,
}

impl Kubeconfig {
    /// Starts no thread. An error never quotes the file, which may hold a key.
    pub(crate) fn read(path: &Path) -> Result<Self, String> {
        let path = std::path::absolute(path).map_err(|error| error.to_string())?;
        let written = config::Kubeconfig::read_from(&path).map_err(describe)?;
        let mut clusters = written.clusters.iter().filter_map(|named| named.cluster.as_ref());
        if clusters.any(|cluster| cluster.proxy_url.is_some()) {
            return Err("proxy-url is not supported".into());
        }
        let mut config = Config::try_from(written).map_err(describe)?;
        config.headers.push((http::header::USER_AGENT, http::HeaderValue::from_static(AGENT)));
        Ok(Self { path, config })
    }

    /// The file as it is now, since credentials are rotated.
    pub(super) fn reread(&self) -> Result<Self, String> {
        Self::read(&self.path)
    }

    /// It uses no proxy and never tries again. Must be called among the tasks.
    pub(super) fn client(&self) -> Result<Client, String> {
        self.try_client().map_err(|error| root_cause(&*error))
    }

    fn try_client(&self) -> Result<Client, BoxError> {
        let lanes = Arc::new(Lanes::new(self.connector()?));
        let service = ServiceBuilder::new()
            .layer(self.config.base_uri_layer())
            .option_layer(self.config.auth_layer()?)
            .layer(self.config.extra_headers_layer()?)
            .map_err(BoxError::from)
            .service_fn(move |request| lanes.clone().send(request));
        Ok(Client::new(service, &self.config.default_namespace))
    }

    fn connector(&self) -> Result<HttpsConnector<HttpConnector>, BoxError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let tls = self.config.rustls_client_config()?;
        let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
        if let Some(name) = self.config.tls_server_name.clone() {
            https = https.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
        }
        Ok(https.enable_all_versions().wrap_connector(tcp))
    }
}

fn describe(error: KubeconfigError) -> String {
    if let KubeconfigError::Parse(_) = error {
        "it is not the YAML of a kubeconfig".into()
    } else if let KubeconfigError::ReadConfig(cause, _) = error {
        cause.to_string()
    } else {
        error.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(text: &str) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        Kubeconfig::read(file.path()).err().unwrap()
    }

    #[test]
    fn a_broken_file_is_not_quoted() {
        assert!(!refusal("users:\n- name: a\n  user: {token: hunter2\n").contains("hunter2"));
        assert!(!refusal("users: hunter2\n").contains("hunter2"));
    }

    #[test]
    fn a_file_that_names_no_server_gets_no_default() {
        assert!(refusal("apiVersion: v1\nkind: Config\n").contains("context"));
    }
}
