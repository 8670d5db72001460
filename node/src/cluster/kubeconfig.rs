//! Reading a kubeconfig. Nothing else is consulted: no environment, and no default server.

use std::path::{Path, PathBuf};

use kube::config::{self, KubeconfigError};
use kube::{Client, Config};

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
        config.proxy_url = None;
        // Whether and when to try again is for the engine and the source to say.
        config.default_retry = false;
        config.headers.push((http::header::USER_AGENT, http::HeaderValue::from_static(AGENT)));
        Ok(Self { path, config })
    }

    /// The file as it is now, since credentials are rotated.
    pub(super) fn reread(&self) -> Result<Self, String> {
        Self::read(&self.path)
    }

    /// Must be called among the tasks.
    pub(super) fn client(&self) -> Result<Client, String> {
        Client::try_from(self.config.clone()).map_err(|error| root_cause(&error))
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
