//! The client against files and loopback servers of the tests' own. What the real services answer
//! is for the contract test, in `ci/cluster`.

mod calls;
mod files;
mod server;
mod tls;
mod tokens;

use std::fs;

use mountright_model::{CinderId, CloudCall};
use tempfile::TempDir;

use super::Cloud;
use super::config::Sources;

const PASSWORD: &str = "hunter2";

/// A folder in which settings are looked for, and nowhere else.
struct Home(TempDir);

impl Home {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    fn write(&self, name: &str, text: &str) -> &Self {
        fs::write(self.path(name), text).unwrap();
        self
    }

    /// Describes the cloud `test`. `more` is YAML in flow style.
    fn describe(&self, url: &str, more: &str) -> &Self {
        let auth = format!("auth_url: '{url}', user_id: u, password: {PASSWORD}, project_id: p");
        self.write("clouds.yaml", &format!("clouds: {{test: {{auth: {{{auth}}}, {more}}}}}"))
    }

    fn open(&self, name: &str, variables: &[(&str, &str)]) -> Result<Cloud, String> {
        let variables = variables.iter().map(|&(name, it)| (name.into(), it.into())).collect();
        Cloud::from_sources(name, Sources { variables, folders: vec![self.0.path().into()] })
    }

    fn cloud(&self) -> Cloud {
        self.open("test", &[]).unwrap()
    }
}

fn id() -> CinderId {
    CinderId::new("v1").unwrap()
}

fn delete() -> CloudCall {
    CloudCall::Delete(id())
}
