//! Asking a container runtime, over CRI, whether a pod still runs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use mountright_model::{Containers, Error, ErrorKind, ObjectName, PodUid};
use prost::Message;

use crate::grpc::Connection;
use crate::shared_reading::SharedReading;
use crate::tasks;

const LIST_SANDBOXES: &str = "/runtime.v1.RuntimeService/ListPodSandbox";
const LIST_CONTAINERS: &str = "/runtime.v1.RuntimeService/ListContainers";
const TIMEOUT: Duration = Duration::from_secs(20);
const POD_LABEL: &str = "io.kubernetes.pod.uid";

const SANDBOX_NOT_READY: i32 = 1;
const CONTAINER_CREATED: i32 = 0;
const CONTAINER_EXITED: i32 = 2;

/// The UIDs of the pods that run.
type Running = Arc<BTreeSet<String>>;

/// A runtime.
#[derive(Clone, Debug)]
pub(crate) struct Cri {
    socket: PathBuf,
    running: Arc<SharedReading<Result<Running, Error>>>,
}

impl Cri {
    pub(crate) fn new(socket: PathBuf) -> Self {
        Self { socket, running: SharedReading::new().into() }
    }

    /// Fails if the runtime does not answer, which leaves the pod as one that may be running.
    pub(crate) fn containers(&self, pod: &PodUid) -> Result<Containers, Error> {
        let running = self.running.get(|| {
            let (sandboxes, containers) = self.ask()?;
            Ok(running_pods(&sandboxes.items, &containers.items))
        })?;
        Ok(if running.contains(pod.as_str()) { Containers::Running } else { Containers::Stopped })
    }

    /// The name and the UID of each pod whose sandbox is ready.
    pub(crate) fn ready_pods(&self) -> Result<Vec<(ObjectName, PodUid)>, Error> {
        let ready = self.ask()?.0.items.into_iter().filter(|it| it.state != SANDBOX_NOT_READY);
        let identity = |it: SandboxMetadata| {
            Some((ObjectName::new(&it.namespace, &it.name), PodUid::new(&it.uid).ok()?))
        };
        Ok(ready.filter_map(|it| identity(it.metadata?)).collect())
    }

    fn ask(&self) -> Result<(Sandboxes, ContainerList), Error> {
        tasks::block_on(self.list()).map_err(|cause| {
            Error::new(ErrorKind::Unavailable, &format!("{}: {cause}", self.socket.display()))
        })
    }

    /// Unfiltered, since only a kubelet is sure to label what it starts. Sandboxes come first: no
    /// container starts in one that was not ready.
    async fn list(&self) -> Result<(Sandboxes, ContainerList), String> {
        let mut runtime =
            Connection::open(&self.socket).await.map_err(|error| error.to_string())?;
        let text = |status: tonic::Status| format!("{:?}: {}", status.code(), status.message());
        let sandboxes = runtime.call(LIST_SANDBOXES, (), TIMEOUT).await.map_err(text)?;
        Ok((sandboxes, runtime.call(LIST_CONTAINERS, (), TIMEOUT).await.map_err(text)?))
    }
}

/// A sandbox that is ready counts as running, since a container may start in it at any moment.
fn running_pods(sandboxes: &[Sandbox], containers: &[Container]) -> Running {
    let runs = |it: &&Container| ![CONTAINER_CREATED, CONTAINER_EXITED].contains(&it.state);
    let occupied: BTreeSet<_> = containers.iter().filter(runs).map(|it| &it.sandbox).collect();
    let is_live = |it: &&Sandbox| it.state != SANDBOX_NOT_READY || occupied.contains(&it.id);
    let live = sandboxes.iter().filter(is_live).filter_map(|it| Some(&it.metadata.as_ref()?.uid));
    let labelled = containers.iter().filter(runs).filter_map(|it| it.labels.get(POD_LABEL));
    Arc::new(live.chain(labelled).cloned().collect())
}

#[derive(Message)]
struct Sandboxes {
    #[prost(message, repeated, tag = "1")]
    items: Vec<Sandbox>,
}

#[derive(Message)]
struct Sandbox {
    #[prost(string, tag = "1")]
    id: String,
    #[prost(message, optional, tag = "2")]
    metadata: Option<SandboxMetadata>,
    #[prost(int32, tag = "3")]
    state: i32,
}

#[derive(Message)]
struct SandboxMetadata {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    uid: String,
    #[prost(string, tag = "3")]
    namespace: String,
}

#[derive(Message)]
struct ContainerList {
    #[prost(message, repeated, tag = "1")]
    items: Vec<Container>,
}

#[derive(Message)]
struct Container {
    #[prost(string, tag = "2")]
    sandbox: String,
    #[prost(int32, tag = "6")]
    state: i32,
    #[prost(btree_map = "string, string", tag = "8")]
    labels: BTreeMap<String, String>,
}

#[cfg(test)]
mod tests {
    use Containers::{Running, Stopped};

    use super::*;

    fn verdict(sandbox: (&str, i32), container: Option<(&str, i32, Option<&str>)>) -> Containers {
        let metadata = Some(SandboxMetadata { uid: sandbox.0.into(), ..Default::default() });
        let sandboxes = [Sandbox { id: "s".into(), metadata, state: sandbox.1 }];
        let container = container.map(|(sandbox, state, label)| Container {
            sandbox: sandbox.into(),
            state,
            labels: label.map(|uid| (POD_LABEL.into(), uid.into())).into_iter().collect(),
        });
        if running_pods(&sandboxes, container.as_slice()).contains("web") {
            Running
        } else {
            Stopped
        }
    }

    #[test]
    fn a_pod_has_stopped_only_if_nothing_of_it_runs_or_can_start() {
        assert_eq!(verdict(("web", 0), Some(("s", CONTAINER_EXITED, None))), Running);
        assert_eq!(verdict(("db", 0), Some(("s", 1, Some("db")))), Stopped);
        assert_eq!(verdict(("web", SANDBOX_NOT_READY), None), Stopped);
        // Created, running, exited, unknown, and a state that is yet to be invented.
        for (state, expected) in (0..).zip([Stopped, Running, Stopped, Running, Running]) {
            assert_eq!(verdict(("web", SANDBOX_NOT_READY), Some(("s", state, None))), expected);
            assert_eq!(verdict(("db", 0), Some(("lost", state, Some("web")))), expected);
        }
    }

    #[test]
    fn a_runtime_that_is_not_there_gives_no_word() {
        let error =
            Cri::new("/nonexistent/cri.sock".into()).containers(&PodUid::new("web").unwrap());
        assert!(error.unwrap_err().to_string().starts_with("/nonexistent/cri.sock: No such file"));
    }
}
