//! Keeping up with a collection: list it, watch it, and list it again when the watch has expired.

use std::time::{Duration, Instant};

use http::StatusCode;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::api::{self, Api, Failure, Status, Url};
use super::retry::{Retry, spread};

/// How long the server is asked to keep a watch open. A dead connection is noticed no later.
const WATCH: Duration = Duration::from_secs(240);
const WATCH_SLACK: Duration = Duration::from_secs(15);
/// A watch that ends sooner than this is not opened again at once.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);
/// A refusal may come as its first line, so a silent watch counts as working only after this long.
const PROOF: Duration = Duration::from_millis(100);

pub(crate) enum Change<K> {
    /// These are all that there are, and they are no older than anything told before.
    All(Vec<K>),
    Put(Box<K>),
    Removed(Box<K>),
}

impl<K> Change<K> {
    /// What there is now, in a collection that was narrowed to one name.
    pub(crate) fn only(self) -> Option<K> {
        match self {
            Self::All(all) => all.into_iter().next(),
            Self::Put(object) => Some(*object),
            Self::Removed(_) => None,
        }
    }
}

#[derive(Deserialize)]
struct List<K> {
    metadata: Version,
    /// Required, so that some other answer is never taken for an empty list.
    #[serde(bound = "K: DeserializeOwned", deserialize_with = "Option::deserialize")]
    items: Option<Vec<K>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    resource_version: String,
}

#[derive(Deserialize)]
struct Versioned {
    metadata: Version,
}

#[derive(Deserialize)]
#[serde(tag = "type", content = "object", rename_all = "UPPERCASE")]
enum Line<K> {
    Added(Box<K>),
    Modified(Box<K>),
    Deleted(Box<K>),
    Bookmark(IgnoredAny),
    Error(Status),
}

#[derive(Deserialize)]
struct Envelope {
    object: Versioned,
}

/// The collection at `url` as it is now.
pub(super) async fn list<K: DeserializeOwned>(api: &Api, url: &Url) -> Result<Vec<K>, Failure> {
    Ok(api.get::<List<K>>(url).await?.items.unwrap_or_default())
}

/// Tells of the collection at `url`, for ever.
pub(crate) async fn follow<K: DeserializeOwned>(
    url: Url,
    mut retry: Retry,
    tell: impl Fn(Change<K>),
) {
    let api = retry.api.clone();
    loop {
        let list: List<K> = retry.insist(|| api.get(&url)).await;
        let mut version = list.metadata.resource_version;
        tell(Change::All(list.items.unwrap_or_default()));
        loop {
            let began = Instant::now();
            let ended = watch(&url, &mut version, &mut retry, &tell).await;
            if let Err(failure) = &ended {
                retry.failed(failure).await;
            }
            match ended {
                // The server has forgotten this version, or was restored to one before it.
                Err(it) if it.is(StatusCode::GONE) || it.is(StatusCode::GATEWAY_TIMEOUT) => break,
                Err(_) => {}
                Ok(()) => tokio::time::sleep_until((began + SHORTEST_WATCH).into()).await,
            }
        }
    }
}

/// Watches from `version`, which is kept up to date, until the server ends the watch.
async fn watch<K: DeserializeOwned>(
    url: &Url,
    version: &mut String,
    retry: &mut Retry,
    tell: &impl Fn(Change<K>),
) -> Result<(), Failure> {
    let length = spread(WATCH);
    let url = url.with("watch", "true").with("allowWatchBookmarks", "true");
    let url = url.with("resourceVersion", version);
    let url = url.with("timeoutSeconds", &length.as_secs().to_string());
    let mut lines = retry.attempt(retry.api.stream(&url)).await?;
    let mut is_proven = false;
    let read = async {
        loop {
            let line = tokio::select! {
                line = lines.next() => line?,
                () = tokio::time::sleep(PROOF), if !is_proven => {
                    is_proven = true;
                    retry.succeeded();
                    continue;
                }
            };
            let Some(line) = line else { return Ok(()) };
            let (change, now_at) = read_line(&line)?;
            change.into_iter().for_each(tell);
            *version = now_at;
            retry.succeeded();
        }
    };
    api::within(length + WATCH_SLACK, read).await
}

fn read_line<K: DeserializeOwned>(line: &[u8]) -> Result<(Option<Change<K>>, String), Failure> {
    let change = match api::parse(line)? {
        Line::Added(object) | Line::Modified(object) => Some(Change::Put(object)),
        Line::Deleted(object) => Some(Change::Removed(object)),
        Line::Bookmark(IgnoredAny) => None,
        Line::Error(status) => return Err(status.into()),
    };
    Ok((change, api::parse::<Envelope>(line)?.object.metadata.resource_version))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Pod;

    use super::*;

    #[test]
    fn a_bookmark_moves_the_version_and_an_error_ends_the_watch() {
        let bookmark = br#"{"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "7"}}}"#;
        assert!(matches!(read_line::<Pod>(bookmark), Ok((None, version)) if version == "7"));
        let expired = br#"{"type": "ERROR", "object": {"code": 410, "message": "too old"}}"#;
        assert!(read_line::<Pod>(expired).is_err_and(|failure| failure.is(StatusCode::GONE)));
    }

    #[test]
    fn an_answer_without_items_is_no_empty_list() {
        let list = |items: &str| {
            let json = format!(r#"{{"metadata": {{"resourceVersion": "7"}}{items}}}"#);
            api::parse::<List<Pod>>(json.as_bytes()).is_ok()
        };
        assert_eq!([r#", "items": []"#, r#", "items": null"#, ""].map(list), [true, true, false]);
    }
}
