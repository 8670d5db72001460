//! Asking a running kubelet which pods it has.
//!
//! Its pod-resources socket gives names, and folders go by UID. So each name is traced to a folder,
//! and while one cannot be, any folder may be that pod's.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use mountright_model::{Error, ErrorKind, ObjectName, PodUid, Tenancy, layout};
use prost::Message;

use crate::cluster::Cluster;
use crate::cri::Cri;
use crate::grpc::Connection;
use crate::host::names;
use crate::root::KUBELET_SOCKET;
use crate::tasks;
use crate::uuid::is_uuid;

const LIST: &str = "/v1.PodResourcesLister/List";
const TIMEOUT: Duration = Duration::from_secs(10);

/// The kubelet on a root. It is asked once, since a pod that is gone for good stays so. So it must
/// not be asked about a folder that was found after that.
#[derive(Clone, Debug)]
pub(crate) struct Kubelet {
    root: PathBuf,
    tenants: Arc<OnceLock<Result<Tenants, Error>>>,
}

#[derive(Debug)]
struct Tenants {
    traced: BTreeSet<PodUid>,
    untraced: Vec<ObjectName>,
}

impl Kubelet {
    pub(crate) fn new(root: PathBuf) -> Self {
        Self { root, tenants: Arc::default() }
    }

    pub(crate) fn tenancy(
        &self,
        pod: &PodUid,
        cluster: Option<&Cluster>,
        runtime: Option<&Cri>,
    ) -> Result<Tenancy, Error> {
        let tenants = self.tenants.get_or_init(|| self.census(cluster, runtime));
        tenants.as_ref().map_err(Error::clone)?.tenancy(pod)
    }

    fn census(&self, cluster: Option<&Cluster>, runtime: Option<&Cri>) -> Result<Tenants, Error> {
        let names = tasks::block_on(self.names()).map_err(|why| {
            Error::new(ErrorKind::Unavailable, &format!("{KUBELET_SOCKET}: {why}"))
        })?;
        let mut known = runtime.map(Cri::ready_pods).transpose()?.unwrap_or_default();
        // Only its folder shows that the kubelet has heard of a pod, and so of the end of any
        // earlier pod of that name.
        let has_folder = |uid| names::below(&self.root, &layout::pod_dir(uid)).exists();
        let listed = cluster.map(Cluster::pod_identities).transpose()?.unwrap_or_default();
        let heard_of = listed.iter().filter(|it| it.has_finished || has_folder(&it.uid));
        known.extend(heard_of.map(|it| (it.name.clone(), it.uid.clone())));
        Ok(Tenants::trace(names, &known))
    }

    async fn names(&self) -> Result<Vec<ObjectName>, String> {
        let socket = self.root.join(KUBELET_SOCKET);
        let mut kubelet = Connection::open(&socket).await.map_err(|error| error.to_string())?;
        let list: PodList =
            kubelet.call(LIST, (), TIMEOUT).await.map_err(|it| it.message().to_owned())?;
        Ok(list.pods.iter().map(|pod| ObjectName::new(&pod.namespace, &pod.name)).collect())
    }
}

impl Tenants {
    fn trace(mut names: Vec<ObjectName>, known: &[(ObjectName, PodUid)]) -> Self {
        let traced = known.iter().filter(|(name, _)| names.contains(name));
        let traced = traced.map(|(_, uid)| uid.clone()).collect();
        names.retain(|name| known.iter().all(|(other, _)| other != name));
        Self { traced, untraced: names }
    }

    fn tenancy(&self, pod: &PodUid) -> Result<Tenancy, Error> {
        if self.traced.contains(pod) {
            Ok(Tenancy::Current)
        } else if let Some(name) = self.untraced.first() {
            let why =
                format!("the kubelet has a pod {name} whose folder is unknown, and may be this");
            Err(Error::new(ErrorKind::Unavailable, &why))
        } else if is_uuid(pod.as_str()) {
            // An API server gives UUIDs. A kubelet names a static pod by a hash, unless its file
            // sets a UID.
            Ok(Tenancy::Ended)
        } else {
            Ok(Tenancy::Lapsed)
        }
    }
}

#[derive(Message)]
struct PodList {
    #[prost(message, repeated, tag = "1")]
    pods: Vec<PodResources>,
}

#[derive(Message)]
struct PodResources {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    namespace: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    const API_POD: &str = "3da09405-66ff-459c-be6d-12dd51c01039";
    const STATIC_POD: &str = "3da0940566ff459cbe6d12dd51c01039";

    fn word(has: &[&str], known: &[(&str, &str)], pod: &str) -> Option<Tenancy> {
        let (name, uid) =
            (|it: &str| ObjectName::new("default", it), |it| PodUid::new(it).unwrap());
        let known: Vec<_> = known.iter().map(|(pod, id)| (name(pod), uid(id))).collect();
        Tenants::trace(has.iter().map(|it| name(it)).collect(), &known).tenancy(&uid(pod)).ok()
    }

    #[test]
    fn a_pod_is_gone_only_if_each_of_the_kubelets_is_known_to_be_another() {
        assert_eq!(word(&["web"], &[("web", API_POD)], API_POD), Some(Tenancy::Current));
        assert_eq!(word(&["web"], &[("web", "heir")], API_POD), Some(Tenancy::Ended));
        assert_eq!(word(&["web"], &[("web", "heir")], STATIC_POD), Some(Tenancy::Lapsed));
        assert_eq!(word(&["web", "db"], &[("web", "heir")], API_POD), None);
    }
}
