//! What is asked and answered.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use mountright_model::{ObjectName, PodUid};
use serde::{Deserialize, Serialize};

use crate::process::Exit;

pub(crate) const STATUS: &str = "/v1/status";
pub(crate) const WAIT: &str = "/v1/wait";
pub(crate) const MOUNTS: &str = "/v1/mounts";
pub(crate) const HOLD: &str = "/v1/hold";
pub(crate) const RELEASE: &str = "/v1/release";

/// A pod as a caller names it: `name`, `namespace/name`, or its UID.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct PodRef(String);

/// How long a call may take. On the wire it is a number of seconds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "f64")]
pub(crate) struct Timeout(pub(crate) Duration);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PodRequest {
    pub(crate) pod: PodRef,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct WaitRequest {
    pub(crate) pod: PodRef,
    #[serde(default)]
    pub(crate) until: Goal,
    #[serde(default, rename = "timeoutSeconds")]
    pub(crate) timeout: Timeout,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Goal {
    #[default]
    Ready,
    Gone,
}

/// Not `Debug`, since a variable may hold a secret.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct MountsRequest {
    pub(crate) pod: PodRef,
    pub(crate) container: String,
    #[serde(default)]
    pub(crate) env: BTreeMap<String, String>,
    #[serde(default, rename = "timeoutSeconds")]
    pub(crate) timeout: Timeout,
}

/// How a pod stands after `wait`, `hold` or `release`.
#[derive(Serialize, Deserialize)]
pub(crate) struct PodAnswer {
    pub(crate) pod: String,
    pub(crate) uid: Option<PodUid>,
    pub(crate) state: PodState,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum PodState {
    Ready,
    Gone,
    Held,
    Released,
    NotHeld,
}

/// Why a call was not granted.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Failure {
    pub(crate) error: Code,
    pub(crate) message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Code {
    BadRequest,
    Ambiguous,
    NotFound,
    WrongMethod,
    TooSlow,
    TooLarge,
    NotReady,
    Deleted,
    TimedOut,
    Failed,
    Unavailable,
}

impl PodRef {
    pub(crate) fn new(text: &str) -> Result<Self, &'static str> {
        if text.split('/').count() > 2 || text.split('/').any(str::is_empty) {
            return Err("a pod is `name` or `namespace/name`");
        }
        Ok(Self(text.into()))
    }

    pub(crate) fn matches(&self, pod: &ObjectName) -> bool {
        match self.0.split_once('/') {
            Some((namespace, name)) => *pod.namespace == *namespace && *pod.name == *name,
            None => *pod.name == self.0,
        }
    }

    pub(crate) fn as_uid(&self) -> Option<PodUid> {
        PodUid::new(&self.0).ok()
    }
}

impl TryFrom<String> for PodRef {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::new(&text)
    }
}

impl fmt::Display for PodRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Default for Timeout {
    fn default() -> Self {
        Self(Duration::from_secs(120))
    }
}

impl TryFrom<f64> for Timeout {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        if seconds < 0.0 {
            return Err("a timeout cannot be negative");
        }
        Ok(Self(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)))
    }
}

impl From<Timeout> for f64 {
    fn from(timeout: Timeout) -> Self {
        timeout.0.as_secs_f64()
    }
}

impl fmt::Display for PodAnswer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = match self.state {
            PodState::Ready => "ready",
            PodState::Gone => "gone",
            PodState::Held => "held",
            PodState::Released => "released",
            PodState::NotHeld => "not held",
        };
        writeln!(f, "{}: {state}", self.pod)
    }
}

impl Code {
    pub(crate) fn because(self, message: impl fmt::Display) -> Failure {
        Failure { error: self, message: message.to_string() }
    }

    pub(crate) fn http_status(self) -> &'static str {
        match self {
            Self::BadRequest | Self::Ambiguous => "400 Bad Request",
            Self::NotFound => "404 Not Found",
            Self::WrongMethod => "405 Method Not Allowed",
            Self::TooSlow => "408 Request Timeout",
            Self::NotReady | Self::TimedOut => "409 Conflict",
            Self::Deleted => "410 Gone",
            Self::TooLarge => "413 Content Too Large",
            Self::Failed => "500 Internal Server Error",
            Self::Unavailable => "503 Service Unavailable",
        }
    }

    pub(crate) fn exit(self) -> Exit {
        match self {
            Self::NotReady | Self::Deleted | Self::TimedOut | Self::Failed => Exit::NotReady,
            Self::BadRequest
            | Self::Ambiguous
            | Self::NotFound
            | Self::WrongMethod
            | Self::TooSlow
            | Self::TooLarge
            | Self::Unavailable => Exit::BadInput,
        }
    }
}
