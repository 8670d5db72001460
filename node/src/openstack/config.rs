//! A cloud's settings, from `clouds.yaml`, `secure.yaml` and the `OS_*` variables.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use mountright_model::manifests::decode_text;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use strum::IntoEnumIterator;

use crate::config::bounded;

/// What OpenStack's own tools call the cloud that the environment describes.
const ENVIRONMENT: &str = "envvars";

/// A setting, named as in `clouds.yaml`. Its variable is that in upper case, after `OS_`.
#[derive(
    Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumIter, strum::EnumString,
)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Key {
    AuthType,
    AuthUrl,
    Username,
    UserId,
    Password,
    UserDomainName,
    UserDomainId,
    ProjectName,
    ProjectId,
    TenantName,
    TenantId,
    ProjectDomainName,
    ProjectDomainId,
    DomainName,
    DomainId,
    DefaultDomain,
    ApplicationCredentialId,
    ApplicationCredentialName,
    ApplicationCredentialSecret,
    RegionName,
    Interface,
    EndpointType,
    BlockStorageEndpointOverride,
    ComputeEndpointOverride,
    Cacert,
    Cert,
    #[strum(serialize = "key")]
    PrivateKeyFile,
    Verify,
    Insecure,
}

/// What the environment may add to a cloud from a file. More would mix two identities.
const FILLED_IN: [Key; 4] =
    [Key::Password, Key::ApplicationCredentialSecret, Key::RegionName, Key::Cacert];

/// One cloud's settings. It is not `Debug`, since it holds secrets.
#[derive(Clone, Default)]
pub(super) struct Settings(BTreeMap<Key, String>);

/// Where settings are looked for.
pub(super) struct Sources {
    pub(super) variables: BTreeMap<String, String>,
    pub(super) folders: Vec<PathBuf>,
}

impl Sources {
    pub(super) fn of_this_process() -> Self {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Self::usual(variables.collect())
    }

    pub(super) fn usual(mut variables: BTreeMap<String, String>) -> Self {
        variables.retain(|_, value| !value.is_empty());
        let home = variables.get("HOME").map(|home| Path::new(home).join(".config"));
        let own = variables.get("XDG_CONFIG_HOME").map(PathBuf::from).or(home);
        let folders =
            [Some(".".into()), own.map(|it| it.join("openstack")), Some("/etc/openstack".into())];
        Self { variables, folders: folders.into_iter().flatten().collect() }
    }

    /// The cloud's settings, and words that say where they are from.
    pub(super) fn read(&self, name: &str) -> Result<(Settings, String), String> {
        if name == ENVIRONMENT {
            return Ok((self.environment(Key::iter()), "the OS_* variables".into()));
        }
        let path = self.locate("clouds", "OS_CLIENT_CONFIG_FILE").ok_or_else(|| {
            let folders: Vec<_> = self.folders.iter().map(|it| it.display().to_string()).collect();
            format!(
                "there is no clouds.yaml in {}: set OS_CLIENT_CONFIG_FILE, or name the cloud \
                 `{ENVIRONMENT}` to use the OS_* variables",
                folders.join(", ")
            )
        })?;
        let mut clouds = read_clouds(&path)?;
        let Some(written) = clouds.remove(name) else {
            let names: Vec<_> = clouds.into_keys().collect();
            return Err(format!("{} has no cloud {name:?}, only {names:?}", path.display()));
        };
        let mut settings = self.environment(FILLED_IN);
        settings.0.extend(written.0);
        if let Some(secure) = self.locate("secure", "OS_CLIENT_SECURE_FILE") {
            settings.0.extend(read_clouds(&secure)?.remove(name).unwrap_or_default().0);
        }
        Ok((settings, format!("{}: cloud {name:?}", path.display())))
    }

    fn environment(&self, keys: impl IntoIterator<Item = Key>) -> Settings {
        let value = |key: Key| self.variables.get(&format!("OS_{key}").to_uppercase()).cloned();
        Settings(keys.into_iter().filter_map(|key| Some((key, value(key)?))).collect())
    }

    fn locate(&self, stem: &str, variable: &str) -> Option<PathBuf> {
        let names = ["yaml", "yml", "json"].map(|extension| format!("{stem}.{extension}"));
        let mut usual = self.folders.iter().flat_map(|it| names.iter().map(|name| it.join(name)));
        self.variables.get(variable).map(PathBuf::from).or_else(|| usual.find(|it| it.exists()))
    }
}

impl Settings {
    pub(super) fn get(&self, key: Key) -> Option<&str> {
        self.0.get(&key).map(String::as_str)
    }

    pub(super) fn required(&self, key: Key) -> Result<&str, String> {
        self.get(key).ok_or_else(|| format!("{key} is missing"))
    }

    pub(super) fn switch(&self, key: Key) -> Result<Option<bool>, String> {
        let parse = |text: &str| match text.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err(format!("{key} must be true or false")),
        };
        self.get(key).map(parse).transpose()
    }
}

pub(super) fn read_file(path: &Path) -> Result<Vec<u8>, String> {
    bounded::read(path).map_err(|error| format!("{} cannot be read: {error}", path.display()))
}

fn read_clouds(path: &Path) -> Result<BTreeMap<String, Settings>, String> {
    #[derive(Deserialize)]
    struct Clouds {
        clouds: Option<BTreeMap<String, Settings>>,
    }
    let bytes = read_file(path)?;
    let text = decode_text(&bytes).map_err(|_| format!("{} is not text", path.display()))?;
    // The parser's own words may quote a password.
    let file: Option<Clouds> = serde_saphyr::from_str(&text).map_err(|error| {
        let line = error.location().map(|it| format!(":{}", it.line())).unwrap_or_default();
        format!("{}{line}: this is not the YAML of a list of clouds", path.display())
    })?;
    Ok(file.and_then(|it| it.clouds).unwrap_or_default())
}

impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

/// Takes each known key as the text that was written, since `0123` may be a password.
impl<'de> Visitor<'de> for Settings {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a cloud's settings")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(name) = map.next_key::<String>()? {
            if name == "auth" {
                self.0.extend(map.next_value::<Option<Self>>()?.unwrap_or_default().0);
            } else if let Ok(key) = name.replace('-', "_").parse() {
                let value = map.next_value::<Option<String>>()?.filter(|it| !it.is_empty());
                self.0.extend(value.map(|it| (key, it)));
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(self)
    }
}
