//! One HTTP exchange. It follows no redirection and uses no proxy.

use std::fmt::Display;
use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE, USER_AGENT};
use http::{HeaderMap, StatusCode, Uri, request};
use http_body_util::{BodyExt, Limited};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use mountright_model::{Error, ErrorKind};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::tasks::root_cause;

const AGENT: &str = concat!("mountright-node/", env!("CARGO_PKG_VERSION"));
/// Longer than an ordinary call between the services may take. An attach can wait for far longer.
pub(super) const TIMEOUT: Duration = Duration::from_secs(if cfg!(test) { 5 } else { 75 });
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_BODY: usize = 32 << 20;
const LONGEST_MESSAGE: usize = 500;

pub(super) struct Transport(Client<HttpsConnector<HttpConnector>, String>);

pub(super) struct Answer {
    pub(super) status: StatusCode,
    pub(super) headers: HeaderMap,
    body: Vec<u8>,
}

/// `text` without a final slash, if paths can be appended to it. An error does not quote it.
pub(super) fn base_url(what: impl Display, text: &str) -> Result<String, String> {
    let is_plain = |url: Uri| {
        matches!(url.scheme_str(), Some("http" | "https"))
            && url.host().is_some_and(|it| !it.is_empty())
            && !text.contains(['@', '?', '#'])
    };
    if text.parse().is_ok_and(is_plain) {
        Ok(text.trim_end_matches('/').into())
    } else {
        Err(format!("{what} is not of the form https://HOST[:PORT][/PATH]"))
    }
}

impl Transport {
    pub(super) fn new(tls: rustls::ClientConfig) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        // On a fresh connection, a server that is down is told from one that broke off.
        let mut client = Client::builder(TokioExecutor::new());
        client.pool_max_idle_per_host(0).retry_canceled_requests(false);
        Self(client.build(HttpsConnector::from((tcp, tls))))
    }

    /// Fails with `Unavailable` if the request was not sent, and else with `Uncertain`.
    pub(super) async fn exchange(
        &self,
        mut head: request::Builder,
        body: Option<&Value>,
    ) -> Result<Answer, Error> {
        let unsent = |cause: &str| Error::new(ErrorKind::Unavailable, cause);
        let broken = |cause: &str| Error::new(ErrorKind::Uncertain, cause);
        if body.is_some() {
            head = head.header(CONTENT_TYPE, "application/json");
        }
        let request = head
            .header(ACCEPT, "application/json")
            .header(USER_AGENT, AGENT)
            .body(body.map(Value::to_string).unwrap_or_default())
            .map_err(|error| unsent(&error.to_string()))?;
        let server = request.uri().authority().map(ToString::to_string).unwrap_or_default();
        let whole = async {
            let answer = self.0.request(request).await.map_err(|error| {
                let cause = format!("{server}: {}", root_cause(&error));
                if error.is_connect() { unsent(&cause) } else { broken(&cause) }
            })?;
            let (head, body) = answer.into_parts();
            let body = Limited::new(body, LONGEST_BODY).collect().await;
            let body = body.map_err(|error| broken(&root_cause(&*error)))?.to_bytes().into();
            Ok(Answer { status: head.status, headers: head.headers, body })
        };
        let late = |_| broken(&format!("{server}: no answer in {} s", TIMEOUT.as_secs()));
        tokio::time::timeout(TIMEOUT, whole).await.map_err(late)?
    }
}

impl Answer {
    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_slice(&self.body).map_err(|error| {
            let cause = format!("the answer is not understood at its byte {}", error.column());
            Error::new(ErrorKind::Uncertain, &cause)
        })
    }

    /// What an answer that is no success means, in the cloud's words but without `secret`.
    ///
    /// The request's ID is left out, so that a failure that repeats is the same failure.
    pub(super) fn failure(&self, secret: &str) -> Error {
        let body: Value = self.parse().unwrap_or_default();
        let kind = match self.status {
            // A proxy or a wrong address gives a 404 too, which proves nothing absent.
            StatusCode::NOT_FOUND if body.get("itemNotFound").is_some() => ErrorKind::NotFound,
            StatusCode::PAYLOAD_TOO_LARGE if body.get("overLimit").is_some() => ErrorKind::NoSpace,
            status if status.is_client_error() || status.is_redirection() => ErrorKind::Refused,
            _ => ErrorKind::Uncertain,
        };
        let mut faults = body.as_object().into_iter().flat_map(|it| it.values());
        let Some(said) = faults.find_map(|fault| fault["message"].as_str()) else {
            return Error::new(kind, &self.status.to_string());
        };
        let said = said.replace(secret, "***").replace(char::is_control, " ");
        let said: String = said.chars().take(LONGEST_MESSAGE).collect();
        Error::new(kind, &format!("{}: {said}", self.status))
    }
}
