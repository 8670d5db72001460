//! The provisioner's calls, each as one request.

use k8s_openapi::api::core::v1::{Node, PersistentVolume, PersistentVolumeClaim};
use k8s_openapi::api::storage::v1::StorageClass;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mountright_engine::provision::{Call, Claim, FINALIZER, Reply};
use mountright_model::Error;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::{objects, patches};
use crate::cluster::api::{Api, Url};
use crate::openstack::Cloud;
use crate::tasks::block_on;

#[derive(Clone)]
pub(super) struct Peers {
    pub(super) api: Api,
    pub(super) cloud: Cloud,
}

#[derive(Deserialize)]
struct Nodes {
    items: Vec<Named>,
}

#[derive(Deserialize)]
struct Named {
    metadata: ObjectMeta,
}

impl Peers {
    pub(super) fn perform(&self, call: &Call) -> Result<Reply, Error> {
        let volume = Url::global::<PersistentVolume>;
        let status =
            |claim: &Claim| Url::of::<PersistentVolumeClaim>(&claim.id.name).join("status");
        match call {
            Call::Cloud(call) => self.cloud.call(call).map(Reply::Cloud),
            Call::ReadRegion => Ok(Reply::Region(self.cloud.region().unwrap_or_default())),
            Call::ReadClaim(name) => self.read(&Url::of::<PersistentVolumeClaim>(name), |it| {
                Reply::Claim(objects::claim(it).into())
            }),
            Call::ReadVolume(name) => {
                self.read(&volume(name), |it| Reply::Volume(objects::volume(it).into()))
            }
            Call::ReadClass(name) => self.read(&Url::global::<StorageClass>(name), |it| {
                Reply::Class(objects::class(it).into())
            }),
            Call::ListNodes => {
                let Nodes { items } = block_on(self.api.get(&Url::all::<Node>(None)))?;
                let entry = |Named { metadata: it }| {
                    (it.name.unwrap_or_default(), it.labels.unwrap_or_default())
                };
                Ok(Reply::Nodes(items.into_iter().map(entry).collect()))
            }
            Call::CreateVolume(new) => {
                let (url, object) = (Url::all::<PersistentVolume>(None), patches::volume(new));
                block_on(self.api.create::<IgnoredAny>(&url, &object))?;
                Ok(Reply::Done)
            }
            Call::DeleteVolume(it) => {
                let unchanged = json!({"uid": it.uid, "resourceVersion": it.revision.0});
                block_on(self.api.delete(&volume(&it.name), &json!({"preconditions": unchanged})))?;
                Ok(Reply::Done)
            }
            Call::SetCapacity(it, bytes) => {
                self.patch(&volume(&it.name), &patches::capacity(&it.revision, *bytes))
            }
            Call::RemoveFinalizer(it) => {
                self.patch(&volume(&it.name), &patches::without_finalizer(&it.revision, FINALIZER))
            }
            Call::AskNodeToResize(it, bytes) => {
                self.patch(&status(it), &patches::node_resize(&it.revision, *bytes))
            }
            Call::FinishResize(it, bytes) => {
                self.patch(&status(it), &patches::finished_resize(&it.revision, *bytes))
            }
        }
    }

    fn read<K: DeserializeOwned>(&self, url: &Url, reply: fn(K) -> Reply) -> Result<Reply, Error> {
        Ok(block_on(self.api.find(url))?.map_or(Reply::Absent, reply))
    }

    fn patch(&self, url: &Url, patch: &Value) -> Result<Reply, Error> {
        block_on(self.api.patch_by_key(url, patch))?;
        Ok(Reply::Done)
    }
}
