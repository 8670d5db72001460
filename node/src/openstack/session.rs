//! Calls that carry a token, and keeping that token fresh.

use std::fmt::Display;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use http::{HeaderValue, Method, Request, StatusCode};
use k8s_openapi::jiff::Timestamp;
use mountright_model::{Error, ErrorKind};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Mutex;

use super::catalog::{Catalog, Preferences, Service};
use super::config::Sources;
use super::credentials::Credentials;
use super::tls;
use super::transport::{Answer, TIMEOUT, Transport};

pub(super) struct Session {
    name: String,
    sources: Sources,
    preferences: Preferences,
    transport: Transport,
    /// Held while a token is fetched, so that many calls wait for one.
    login: Mutex<Login>,
    region: OnceLock<String>,
}

struct Login {
    credentials: Credentials,
    token: Option<Arc<Token>>,
}

struct Token {
    text: HeaderValue,
    asked_at: Instant,
    grant: Grant,
}

#[derive(Deserialize)]
struct Issued {
    token: Grant,
}

#[derive(Deserialize)]
struct Grant {
    issued_at: Timestamp,
    expires_at: Timestamp,
    project: Project,
    #[serde(default)]
    catalog: Catalog,
}

#[derive(Deserialize)]
struct Project {
    id: String,
}

/// A request to a service of the catalogue.
pub(super) struct Call {
    service: Service,
    method: Method,
    path: String,
    body: Option<Value>,
    microversion: Option<&'static str>,
}

impl Call {
    pub(super) fn new(service: Service, method: Method, path: String) -> Self {
        Self { service, method, path, body: None, microversion: None }
    }

    pub(super) fn with(self, body: Value) -> Self {
        Self { body: Some(body), ..self }
    }

    pub(super) fn at(self, microversion: &'static str) -> Self {
        Self { microversion: Some(microversion), ..self }
    }
}

impl Token {
    /// Nova goes on using a token after it has answered, so one is given up half way through its
    /// life. That is measured by the cloud's clock alone, as ours may differ.
    fn is_fresh(&self) -> bool {
        let life = self.grant.expires_at.duration_since(self.grant.issued_at);
        self.asked_at.elapsed() < Duration::try_from(life).unwrap_or_default() / 2
    }
}

impl Session {
    pub(super) fn new(name: &str, sources: Sources) -> Result<Self, String> {
        let (settings, origin) = sources.read(name)?;
        let located = |cause| format!("{origin}: {cause}");
        let credentials = Credentials::new(&settings).map_err(located)?;
        Ok(Self {
            name: name.into(),
            sources,
            preferences: Preferences::new(&settings).map_err(located)?,
            transport: Transport::new(tls::configure(&settings).map_err(located)?),
            login: Mutex::new(Login { credentials, token: None }),
            region: OnceLock::new(),
        })
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn region(&self) -> Option<String> {
        self.preferences.region.as_ref().or(self.region.get()).cloned()
    }

    pub(super) async fn ask<T: DeserializeOwned>(&self, call: &Call) -> Result<T, Error> {
        self.send(call).await?.parse().map_err(|error| of(call.service, &error))
    }

    /// Fails unless the answer is a success.
    pub(super) async fn send(&self, call: &Call) -> Result<Answer, Error> {
        let mut token = self.token(None).await?;
        let mut answer = self.send_with(&token, call).await?;
        // A token may be revoked at any time, and a request that bore it was never looked at.
        if answer.status == StatusCode::UNAUTHORIZED {
            token = self.token(Some(&token)).await?;
            answer = self.send_with(&token, call).await?;
        }
        if answer.status.is_success() {
            return Ok(answer);
        }
        Err(of(call.service, &answer.failure(&String::from_utf8_lossy(token.text.as_bytes()))))
    }

    async fn send_with(&self, token: &Token, call: &Call) -> Result<Answer, Error> {
        let Grant { catalog, project, .. } = &token.grant;
        let address = catalog
            .address(call.service, &project.id, &self.preferences)
            .map_err(|cause| of(call.service, &Error::new(ErrorKind::Unavailable, &cause)))?;
        let mut head = Request::builder()
            .method(&call.method)
            .uri(format!("{address}/{}", call.path))
            .header("X-Auth-Token", &token.text);
        if let Some(microversion) = call.microversion {
            head = head.header("OpenStack-API-Version", microversion);
        }
        let answer = self.transport.exchange(head, call.body.as_ref()).await;
        answer.map_err(|error| of(call.service, &error))
    }

    /// A fresh token that is not the `rejected` one. Without it the call is never made, so this
    /// fails only with `Refused` or `Unavailable`.
    async fn token(&self, rejected: Option<&Arc<Token>>) -> Result<Arc<Token>, Error> {
        let obtain = async {
            let mut login = self.login.lock().await;
            login
                .token
                .take_if(|it| !it.is_fresh() || rejected.is_some_and(|bad| Arc::ptr_eq(bad, it)));
            if let Some(token) = &login.token {
                return Ok(token.clone());
            }
            self.take_up_rotation(&mut login.credentials);
            let token = self.log_in(&login.credentials).await?;
            Ok(login.token.insert(Arc::new(token)).clone())
        };
        let late =
            || Error::new(ErrorKind::Unavailable, &format!("no token in {} s", TIMEOUT.as_secs()));
        let token = tokio::time::timeout(TIMEOUT, obtain).await.unwrap_or_else(|_| Err(late()));
        token.map_err(|error| {
            let is_refusal = error.kind() == ErrorKind::Refused;
            let kind = if is_refusal { ErrorKind::Refused } else { ErrorKind::Unavailable };
            Error::new(kind, &format!("Keystone, logging in to cloud {:?}: {error}", self.name))
        })
    }

    /// Files that are unusable just now change nothing, nor do those of another Keystone.
    fn take_up_rotation(&self, credentials: &mut Credentials) {
        let now = self.sources.read(&self.name).and_then(|(it, _)| Credentials::new(&it));
        if let Some(now) = now.ok().filter(|now| now.url == credentials.url) {
            *credentials = now;
        }
    }

    async fn log_in(&self, credentials: &Credentials) -> Result<Token, Error> {
        let asked_at = Instant::now();
        let head = Request::post(&credentials.url);
        let answer = self.transport.exchange(head, Some(&credentials.request)).await?;
        match answer.status {
            StatusCode::UNAUTHORIZED => {
                let said = answer.failure(&credentials.secret);
                let cause = format!("the credentials are not accepted: {said}");
                return Err(Error::new(ErrorKind::Refused, &cause));
            }
            // Other failures may quote the request, escaped in ways that hide the secret from us.
            status if !status.is_success() => {
                let kind = answer.failure(&credentials.secret).kind();
                return Err(Error::new(kind, &format!("{}: {status}", credentials.url)));
            }
            _ => {}
        }
        let Issued { token: grant } = answer.parse()?;
        let text = answer.headers.get("X-Subject-Token").filter(|it| !it.is_empty()).cloned();
        let mut text = text.ok_or(Error::new(ErrorKind::Unavailable, "the answer has no token"))?;
        text.set_sensitive(true);
        if let Some(region) = grant.catalog.region(&self.preferences) {
            self.region.get_or_init(|| region);
        }
        Ok(Token { text, asked_at, grant })
    }
}

fn of(service: impl Display, error: &Error) -> Error {
    Error::new(error.kind(), &format!("{service}: {error}"))
}
