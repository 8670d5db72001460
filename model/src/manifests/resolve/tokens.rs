//! Service account tokens, which only an API server can issue.

use alloc::vec;

use k8s_openapi::api::core::v1 as api;

use super::Resolver;
use super::containers::containers;
use super::content::inside;
use crate::identity::sha256_hex;
use crate::manifests::names::given;
use crate::manifests::prelude::*;
use crate::{
    Item, Keys, Mode, ObjectData, ObjectKind, ObjectName, ObjectRef, PodUid, Projection, Unresolved,
};

/// A token that is bound to one pod.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TokenRequest {
    /// The pod's name.
    pub pod: ObjectName,
    /// The pod's UID.
    pub uid: PodUid,
    /// The service account, in the pod's namespace.
    pub account: String,
    /// Who is to accept it, if not the API server.
    pub audience: Option<String>,
    /// How long it is to last, if not as long as the server sees fit.
    pub seconds: Option<i64>,
}

impl Resolver<'_> {
    pub(super) fn service_account(&self) -> &str {
        given(&self.valid.spec.service_account_name).unwrap_or("default")
    }

    /// Asks the source for a token. Volumes that ask for the same get the same.
    pub(super) fn token(&mut self, audience: &str, seconds: Option<i64>) -> ObjectRef {
        let pod = &self.valid.bare;
        let digest = sha256_hex(&[&format!("{}/{seconds:?}/{audience}", pod.uid)]);
        let name = format!("{}-{}", pod.name.name, &digest[..16]);
        let token = ObjectRef {
            source: self.context.source.clone(),
            kind: ObjectKind::Token,
            name: ObjectName::new(&pod.name.namespace, &name),
        };
        let request = TokenRequest {
            pod: pod.name.clone(),
            uid: pod.uid.clone(),
            account: self.service_account().into(),
            audience: (!audience.is_empty()).then(|| audience.into()),
            seconds,
        };
        self.tokens.insert(token.clone(), request);
        token
    }

    pub(super) fn token_file(
        &mut self,
        source: &api::ServiceAccountTokenProjection,
    ) -> Result<Projection, Unresolved> {
        let owner = only_user(&self.valid.spec);
        // It can be private only if it is known who must read it.
        let mode = (owner.is_some() || self.valid.fs_group.is_some()).then_some(Mode(0o600));
        let path = inside("the token's path", &source.path)?;
        let items = vec![Item { key: ObjectData::TOKEN.into(), path, mode, owner }];
        let audience = given(&source.audience).unwrap_or_default();
        Ok(Projection::Keys(Keys {
            items,
            ..Keys::new(self.token(audience, source.expiration_seconds))
        }))
    }
}

/// The user that every container runs as. One that is added for debugging does not count.
fn only_user(spec: &api::PodSpec) -> Option<u32> {
    let of_pod = spec.security_context.as_ref().and_then(|security| security.run_as_user);
    let mut users = containers(spec)
        .filter(|container| container.list != "ephemeralContainers")
        .map(|container| container.security.and_then(|it| it.run_as_user).or(of_pod));
    let first = users.next()??;
    u32::try_from(first).ok().filter(|_| users.all(|user| user == Some(first)))
}
