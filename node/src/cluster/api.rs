//! Requests to the API server. No body is ever logged or quoted, since it may be a Secret.

use std::pin::pin;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{Method, Request, StatusCode};
use http_body_util::BodyExt;
use k8s_openapi::api::core::v1::Pod;
use kube::client::Body;
use kube::{Client, Resource};
use mountright_model::{Error, ErrorKind, NodeName, ObjectName};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{Notify, Semaphore};

use super::Kubeconfig;
use crate::tasks::{block_on, root_cause};

const TIMEOUT: Duration = Duration::from_secs(15);
/// More at once would be answered no sooner, and a server refuses what does not fit its queues.
const TURNS: usize = 32;
/// A request that takes longer gives up its turn, so that a few that hang hold up no others.
const LONGEST_TURN: Duration = Duration::from_secs(1);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);
const LONGEST_MESSAGE: usize = 500;
const STRATEGIC_MERGE: &str = "application/strategic-merge-patch+json";

#[derive(Clone)]
pub(crate) struct Api(Arc<Shared>);

struct Shared {
    kubeconfig: Kubeconfig,
    client: RwLock<Client>,
    returned: Notify,
    turns: Semaphore,
}

/// The path and query of a collection or an object.
#[derive(Clone, Debug)]
pub(crate) struct Url(String);

/// Why a request gave no usable answer.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Failure {
    /// What the server answered, if it did.
    pub(crate) code: Option<StatusCode>,
    pub(crate) retry_after: Duration,
    message: String,
}

/// How a server explains a refusal.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Status {
    code: u16,
    message: String,
}

/// The lines of an answer that goes on.
pub(crate) struct Lines {
    body: Body,
    pending: Vec<u8>,
}

impl Url {
    pub(crate) fn all<K: Resource<DynamicType = ()>>(namespace: Option<&str>) -> Self {
        Self(K::url_path(&(), namespace))
    }

    pub(crate) fn global<K: Resource<DynamicType = ()>>(name: &str) -> Self {
        Self::all::<K>(None).join(name)
    }

    pub(crate) fn of<K: Resource<DynamicType = ()>>(name: &ObjectName) -> Self {
        Self::all::<K>(Some(&name.namespace)).join(&name.name)
    }

    pub(super) fn pods_of(node: &NodeName) -> Self {
        Self::all::<Pod>(None).having("spec.nodeName", node.as_str())
    }

    pub(crate) fn join(&self, name: &str) -> Self {
        Self(format!("{}/{}", self.0, escape(name)))
    }

    pub(crate) fn with(&self, key: &str, value: &str) -> Self {
        let separator = if self.0.contains('?') { '&' } else { '?' };
        Self(format!("{}{separator}{key}={}", self.0, escape(value)))
    }

    /// The members of this collection whose `field` is `value`.
    pub(crate) fn having(&self, field: &str, value: &str) -> Self {
        self.with("fieldSelector", &format!("{field}={value}"))
    }
}

fn escape(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

impl Api {
    pub(crate) fn new(kubeconfig: Kubeconfig) -> Result<Self, String> {
        let client = block_on(async { kubeconfig.client() })?.into();
        let (returned, turns) = (Notify::new(), Semaphore::new(TURNS));
        Ok(Self(Arc::new(Shared { kubeconfig, client, returned, turns })))
    }

    /// Takes up credentials that were rotated. A file that is unusable just now changes nothing.
    pub(crate) fn renew_credentials(&self) {
        if let Ok(client) = self.0.kubeconfig.reread().and_then(|it| it.client()) {
            *self.0.client.write().unwrap_or_else(PoisonError::into_inner) = client;
        }
    }

    /// Signals that the server answers again.
    pub(crate) fn returned(&self) -> &Notify {
        &self.0.returned
    }

    /// Makes `request` after those that have waited longer. So after a start, what each pod needs
    /// is read before any of it is watched.
    pub(super) async fn in_turn<T>(&self, request: impl Future<Output = T>) -> T {
        let (turn, mut request) = (self.0.turns.acquire().await, pin!(request));
        if let Ok(answer) = tokio::time::timeout(LONGEST_TURN, &mut request).await {
            return answer;
        }
        drop(turn);
        request.await
    }

    /// Reads from the store, never from a cache that may lag.
    pub(crate) async fn get<T: DeserializeOwned>(&self, url: &Url) -> Result<T, Failure> {
        self.exchange(Method::GET, url, None).await
    }

    /// As [`Self::get`], for an object that need not exist.
    pub(crate) async fn find<T: DeserializeOwned>(&self, url: &Url) -> Result<Option<T>, Failure> {
        match self.get(url).await {
            Err(failure) if failure.is(StatusCode::NOT_FOUND) => Ok(None),
            result => result.map(Some),
        }
    }

    pub(crate) async fn create<T: DeserializeOwned>(
        &self,
        url: &Url,
        object: &Value,
    ) -> Result<T, Failure> {
        self.exchange(Method::POST, url, Some(object)).await
    }

    /// Merges `patch` in. If that holds a `resourceVersion`, the object must still be at it.
    pub(crate) async fn patch(&self, url: &Url, patch: &Value) -> Result<(), Failure> {
        self.exchange::<serde::de::IgnoredAny>(Method::PATCH, url, Some(patch)).await.map(drop)
    }

    /// As [`Self::patch`], but a list is merged by its members' keys, and not replaced.
    pub(crate) async fn patch_by_key(&self, url: &Url, patch: &Value) -> Result<(), Failure> {
        let send = self.send_as(STRATEGIC_MERGE, Method::PATCH, url, Some(patch));
        within(TIMEOUT, send).await.map(drop)
    }

    pub(crate) async fn delete(&self, url: &Url, options: &Value) -> Result<(), Failure> {
        self.exchange::<serde::de::IgnoredAny>(Method::DELETE, url, Some(options)).await.map(drop)
    }

    pub(crate) async fn stream(&self, url: &Url) -> Result<Lines, Failure> {
        let body = within(TIMEOUT, self.send(Method::GET, url, None)).await?;
        Ok(Lines { body, pending: Vec::new() })
    }

    async fn exchange<T: DeserializeOwned>(
        &self,
        method: Method,
        url: &Url,
        body: Option<&Value>,
    ) -> Result<T, Failure> {
        let whole = async {
            let answer = self.send(method, url, body).await?;
            parse(&answer.collect_bytes().await.map_err(Failure::silence)?)
        };
        within(TIMEOUT, whole).await
    }

    async fn send(&self, method: Method, url: &Url, body: Option<&Value>) -> Result<Body, Failure> {
        let is_patch = method == Method::PATCH;
        let format = if is_patch { "application/merge-patch+json" } else { "application/json" };
        self.send_as(format, method, url, body).await
    }

    async fn send_as(
        &self,
        format: &str,
        method: Method,
        url: &Url,
        body: Option<&Value>,
    ) -> Result<Body, Failure> {
        let body = body.map(Value::to_string).unwrap_or_default().into_bytes();
        let request = Request::builder().method(method).uri(&url.0).header(CONTENT_TYPE, format);
        let request = request.body(body.into()).map_err(Failure::silence)?;
        let client = self.0.client.read().unwrap_or_else(PoisonError::into_inner).clone();
        let (head, body) = client.send(request).await.map_err(Failure::silence)?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let status: Status =
            parse(&body.collect_bytes().await.unwrap_or_default()).unwrap_or_default();
        let seconds = head.headers.get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        let retry_after = Duration::from_secs(seconds.unwrap_or(0)).min(LONGEST_RETRY_AFTER);
        Err(Failure { retry_after, ..Status { code: head.status.as_u16(), ..status }.into() })
    }
}

impl Lines {
    /// The next whole line, or `None` once the answer has ended.
    pub(crate) async fn next(&mut self) -> Result<Option<Vec<u8>>, Failure> {
        let mut searched = 0;
        loop {
            if let Some(at) = self.pending[searched..].iter().position(|byte| *byte == b'\n') {
                let rest = self.pending.split_off(searched + at + 1);
                return Ok(Some(std::mem::replace(&mut self.pending, rest)));
            }
            searched = self.pending.len();
            let Some(frame) = self.body.frame().await else { return Ok(None) };
            self.pending.extend(frame.map_err(Failure::silence)?.into_data().unwrap_or_default());
        }
    }
}

pub(crate) fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, Failure> {
    serde_json::from_slice(json).map_err(|error| {
        Failure::other(format!("the answer is not understood at its byte {}", error.column()))
    })
}

pub(crate) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let late = |_| Failure::other(format!("no answer in {} s", limit.as_secs()));
    tokio::time::timeout(limit, work).await.map_err(late)?
}

impl Failure {
    pub(crate) fn other(message: String) -> Self {
        Self { code: None, retry_after: Duration::ZERO, message }
    }

    fn silence(error: impl std::error::Error) -> Self {
        Self::other(root_cause(&error))
    }

    pub(crate) fn is(&self, code: StatusCode) -> bool {
        self.code == Some(code)
    }
}

impl From<Status> for Failure {
    fn from(Status { code, message }: Status) -> Self {
        let code = StatusCode::from_u16(code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let said: String = message.chars().take(LONGEST_MESSAGE).collect();
        let message = if said.is_empty() { code.to_string() } else { format!("{code}: {said}") };
        Self { code: Some(code), retry_after: Duration::ZERO, message }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let kind = match failure.code {
            Some(StatusCode::CONFLICT) => ErrorKind::Changed,
            Some(StatusCode::NOT_FOUND) => ErrorKind::NotFound,
            Some(code) if code.is_client_error() => ErrorKind::Refused,
            // A server that fails or falls silent may have stored the write all the same.
            _ => ErrorKind::Uncertain,
        };
        Self::new(kind, &format!("API server: {failure}"))
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::{PersistentVolume, Secret};

    use super::*;

    #[test]
    fn a_name_stays_one_part_of_a_url() {
        let url = Url::global::<PersistentVolume>("../secrets?x#y");
        assert_eq!(url.0, "/api/v1/persistentvolumes/..%2Fsecrets%3Fx%23y");
        let url = Url::all::<Secret>(Some("a/b")).having("metadata.name", "c&d").with("watch", "1");
        let expected =
            "/api/v1/namespaces/a%2Fb/secrets?fieldSelector=metadata.name%3Dc%26d&watch=1";
        assert_eq!(url.0, expected);
    }

    #[test]
    fn an_answer_that_does_not_parse_is_not_quoted() {
        let failure = parse::<Secret>(br#"{"data": "hunter2"}"#).unwrap_err();
        assert!(!failure.to_string().contains("hunter2"), "{failure}");
    }

    #[test]
    fn only_a_clear_no_means_that_nothing_was_written() {
        let kind = |code| Error::from(Failure::from(Status { code, ..Status::default() })).kind();
        use ErrorKind::{Changed, NotFound, Refused, Uncertain};
        let expected = [Changed, NotFound, Refused, Refused, Uncertain, Uncertain];
        assert_eq!([409, 404, 403, 429, 500, 504].map(kind), expected);
        assert_eq!(Error::from(Failure::other("reset".into())).kind(), Uncertain);
    }

    #[test]
    fn a_line_that_was_cut_off_is_not_given() {
        let mut lines = Lines { body: b"c\nd\ncut".to_vec().into(), pending: b"a\nb".into() };
        let read: Vec<_> = std::iter::from_fn(|| block_on(lines.next()).unwrap()).collect();
        assert_eq!(read, [&b"a\n"[..], b"bc\n", b"d\n"]);
    }
}
