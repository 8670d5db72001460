//! Service account tokens that are bound to a pod, and their renewal.

use std::time::Duration;

use k8s_openapi::api::core::v1::ServiceAccount;
use mountright_model::manifests::live::TokenRequest;
use mountright_model::{ObjectData, ObjectName};
use serde::Deserialize;
use serde_json::json;

use super::api::Url;
use super::retry::Retry;

const LONGEST_USE: Duration = Duration::from_secs(24 * 60 * 60);
/// The server issues none for less than ten minutes, unless it is set up strangely.
const SHORTEST_USE: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
struct Issued {
    spec: Granted,
    status: Token,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Granted {
    /// It may be less than was asked for. Unlike the expiry, it needs no agreement of clocks.
    expiration_seconds: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Token {
    token: String,
    expiration_timestamp: String,
}

/// Tells of a token, and of a new one whenever the last is due for renewal.
pub(super) async fn follow(request: TokenRequest, mut retry: Retry, tell: impl Fn(ObjectData)) {
    let TokenRequest { pod, uid, account, audience, seconds } = request;
    let url = Url::of::<ServiceAccount>(&ObjectName::new(&pod.namespace, &account)).join("token");
    let body = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {
        "audiences": audience.as_slice(),
        "expirationSeconds": seconds,
        "boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": uid},
    }});
    let api = retry.api.clone();
    loop {
        let Issued { spec, status } = retry.insist(|| api.create(&url, &body)).await;
        let entries =
            [(ObjectData::TOKEN, status.token), (ObjectData::EXPIRY, status.expiration_timestamp)];
        tell(entries.into_iter().map(|(key, text)| (key.into(), text.into())).collect());
        retry.succeeded();
        tokio::time::sleep(renewal_after(spec.expiration_seconds)).await;
    }
}

fn renewal_after(life_seconds: u64) -> Duration {
    (Duration::from_secs(life_seconds) / 5 * 4).clamp(SHORTEST_USE, LONGEST_USE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_renewed_at_four_fifths_of_its_life_or_after_a_day() {
        let seconds =
            [600, 3600, 7 * 86_400, 0, u64::MAX].map(|life| renewal_after(life).as_secs());
        assert_eq!(seconds, [480, 2880, 86_400, 10, 86_400]);
    }
}
