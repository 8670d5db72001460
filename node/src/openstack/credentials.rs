//! What Keystone is told in exchange for a token.

use serde_json::{Value, json};

use super::config::{Key, Settings};
use super::transport::base_url;

/// It is not `Debug`, since it holds a secret.
#[derive(Clone)]
pub(super) struct Credentials {
    /// Where tokens are issued.
    pub(super) url: String,
    pub(super) request: Value,
    pub(super) secret: String,
}

impl Credentials {
    pub(super) fn new(settings: &Settings) -> Result<Self, String> {
        let base = base_url(Key::AuthUrl, settings.required(Key::AuthUrl)?)?;
        if base.ends_with("/v2.0") {
            return Err("auth_url is of Keystone's version 2, and version 3 is needed".into());
        }
        let url = format!("{}/v3/auth/tokens", base.strip_suffix("/v3").unwrap_or(&base));
        let names_application = [Key::ApplicationCredentialId, Key::ApplicationCredentialName]
            .into_iter()
            .any(|key| settings.get(key).is_some());
        let (auth, secret) = match settings.get(Key::AuthType) {
            Some("v3applicationcredential") => by_application_credential(settings)?,
            None if names_application => by_application_credential(settings)?,
            None | Some("password" | "v3password") => by_password(settings)?,
            Some(other) => {
                return Err(format!(
                    "auth_type {other:?} is not supported: use password or v3applicationcredential"
                ));
            }
        };
        Ok(Self { url, request: json!({"auth": auth}), secret: secret.into() })
    }
}

fn by_password(settings: &Settings) -> Result<(Value, &str), String> {
    let mut user = user(settings)?;
    let password = settings.required(Key::Password)?;
    user["password"] = json!(password);
    let identity = json!({"methods": ["password"], "password": {"user": user}});
    Ok((json!({"identity": identity, "scope": {"project": project(settings)?}}), password))
}

/// It has its own project, and Keystone refuses a request that names one.
fn by_application_credential(settings: &Settings) -> Result<(Value, &str), String> {
    let secret = settings.required(Key::ApplicationCredentialSecret)?;
    let credential = match settings.get(Key::ApplicationCredentialName) {
        Some(name) if settings.get(Key::ApplicationCredentialId).is_none() => {
            json!({"name": name, "user": user(settings)?, "secret": secret})
        }
        _ => json!({"id": settings.required(Key::ApplicationCredentialId)?, "secret": secret}),
    };
    let identity =
        json!({"methods": ["application_credential"], "application_credential": credential});
    Ok((json!({"identity": identity}), secret))
}

fn user(settings: &Settings) -> Result<Value, String> {
    if let Some(id) = settings.get(Key::UserId) {
        return Ok(json!({"id": id}));
    }
    let name = settings.required(Key::Username)?;
    Ok(json!({"name": name, "domain": domain(settings, Key::UserDomainId, Key::UserDomainName)?}))
}

fn project(settings: &Settings) -> Result<Value, String> {
    if let Some(id) = settings.get(Key::ProjectId).or(settings.get(Key::TenantId)) {
        return Ok(json!({"id": id}));
    }
    let name = settings.get(Key::ProjectName).or(settings.get(Key::TenantName));
    let name = name.ok_or("project_name or project_id is missing")?;
    let domain = domain(settings, Key::ProjectDomainId, Key::ProjectDomainName)?;
    Ok(json!({"name": name, "domain": domain}))
}

fn domain(settings: &Settings, id: Key, name: Key) -> Result<Value, String> {
    let own = [("id", id), ("name", name)];
    let shared = [("id", Key::DomainId), ("name", Key::DomainName), ("id", Key::DefaultDomain)];
    own.into_iter()
        .chain(shared)
        .find_map(|(field, key)| settings.get(key).map(|value| json!({field: value})))
        .ok_or_else(|| format!("{name} or {id} is missing"))
}
