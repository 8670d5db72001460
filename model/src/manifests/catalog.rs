//! The objects of many files, taken together.

use core::fmt;
use std::path::{Path, PathBuf};

use k8s_openapi::api::storage::v1::CSIDriver;

use super::binding::{self, Bindings, STAND_IN_DRIVER};
use super::names::name_of;
use super::objects::{Body, Key, Object, PodDefinition};
use super::prelude::*;
use super::resolve::{Binding, Lookup, Resolution, VolumeMode, resolve};
use super::{Context, ManifestError, ManifestFile, Missing, Origin};
use crate::{
    DriverName, ObjectData, ObjectName, ObjectRef, Pod, PodUid, PodVolume, Projection, SourceId,
    Unresolved, VolumeKind,
};

/// How many unknown fields of one object are named, to each pod that uses it.
const MOST_UNKNOWN_FIELDS: usize = 20;

/// The objects of a set of files. Where two define one object, the first is used.
#[derive(Clone, Default)]
pub struct Catalog {
    definitions: BTreeMap<Key, Definition>,
    /// In the order written.
    pods: Vec<(Definition, Arc<PodDefinition>)>,
    bindings: Bindings,
    conflicts: Vec<ManifestError>,
    skipped_kinds: Vec<String>,
}

/// A pod with its volumes resolved, and what a user should be told about it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ResolvedPod {
    /// The pod.
    pub pod: Pod,
    /// The kind of object that defines it.
    pub origin: Origin,
    /// The file that defines it.
    pub file: PathBuf,
    /// What the files leave open, and what was assumed in its place. One clause each, sorted.
    pub assumptions: Vec<String>,
    /// The settings that are ignored, such as `serviceAccountToken (volume api)`, and the
    /// unknown fields of the pod and of the objects that it uses. Sorted.
    pub unbuilt: Vec<String>,
}

#[derive(Clone)]
struct Definition {
    file: ManifestFile,
    object: Arc<Object>,
}

impl Definition {
    fn place(&self) -> String {
        format!("{}:{}", self.file.path().display(), self.object.line)
    }

    fn conflict(&self, cause: &str) -> ManifestError {
        ManifestError::new(self.file.path(), Some(self.object.line), cause)
    }

    fn unknown_fields(&self) -> impl Iterator<Item = String> {
        let unknown = &self.object.unknown;
        let rest = unknown.get(MOST_UNKNOWN_FIELDS).map(|next| {
            format!("more unknown fields ({}:{})", self.file.path().display(), next.line)
        });
        let named = unknown.iter().take(MOST_UNKNOWN_FIELDS).map(|field| {
            let name = format!("unknown field {}", field.path);
            format!("{} ({}:{})", name.trim_end(), self.file.path().display(), field.line)
        });
        named.chain(rest)
    }
}

impl Catalog {
    /// Joins `files`, in the order given.
    pub fn new(files: impl IntoIterator<Item = ManifestFile>) -> Self {
        let mut catalog = Self::default();
        let mut skipped_kinds = BTreeSet::new();
        let mut uids = BTreeMap::new();
        for file in files {
            skipped_kinds.extend(file.contents().skipped_kinds.iter().cloned());
            for object in &file.contents().objects {
                catalog.add(Definition { file: file.clone(), object: object.clone() }, &mut uids);
            }
        }
        // Last, so that a claim which is written out wins over a template.
        for claim in catalog.pods.iter().flat_map(|(_, pod)| &pod.claims) {
            catalog.bindings.add_claim(claim);
        }
        Self { skipped_kinds: skipped_kinds.into_iter().collect(), ..catalog }
    }

    fn add(&mut self, new: Definition, uids: &mut BTreeMap<PodUid, Definition>) {
        let key = &new.object.key;
        if let Some(first) = self.definitions.get(key) {
            let cause = format!("{key} is already defined at {}", first.place());
            return self.conflicts.push(new.conflict(&cause));
        }
        match &new.object.body {
            Body::Pod(pod) => {
                let uid = pod.pod.uid();
                if let Some(first) = uids.get(uid) {
                    let (other, place) = (&first.object.key, first.place());
                    let cause = format!("{key} has the same pod UID, {uid}, as {other} at {place}");
                    return self.conflicts.push(new.conflict(&cause));
                }
                uids.insert(uid.clone(), new.clone());
                self.pods.push((new.clone(), pod.clone()));
            }
            Body::Claim(claim) => self.bindings.add_claim(claim),
            Body::Volume(volume) => self.bindings.add_volume(volume),
            Body::Content(_) | Body::Driver(_) => {}
        }
        self.definitions.insert(key.clone(), new);
    }

    /// The definitions that are not used, because an earlier one has the same name or pod UID.
    /// Each message names both.
    pub fn conflicts(&self) -> &[ManifestError] {
        &self.conflicts
    }

    /// The other kinds that the files hold, sorted.
    pub fn skipped_kinds(&self) -> &[String] {
        &self.skipped_kinds
    }

    /// The data of a ConfigMap or Secret. Choosing the catalog of its source is up to the caller.
    pub fn object(&self, object: &ObjectRef) -> Option<&ObjectData> {
        let definition = self.definitions.get(&Key::Content(object.kind, object.name.clone()))?;
        if let Body::Content(data) = &definition.object.body { Some(data) } else { None }
    }

    /// Every ConfigMap and Secret, sorted, named as objects of `source`.
    pub fn objects(
        &self,
        source: &SourceId,
    ) -> impl Iterator<Item = (ObjectRef, &ObjectData)> + use<'_> {
        let source = source.clone();
        self.definitions.iter().filter_map(move |(key, definition)| {
            let (Key::Content(kind, name), Body::Content(data)) = (key, &definition.object.body)
            else {
                return None;
            };
            Some((ObjectRef { source: source.clone(), kind: *kind, name: name.clone() }, data))
        })
    }

    /// Every pod and one pod for each workload, in the order written.
    pub fn pods(&self, context: &Context) -> Vec<ResolvedPod> {
        let resolve = |(definition, pod): &(Definition, Arc<PodDefinition>)| {
            let lookup = PodLookup {
                catalog: self,
                missing: context.missing,
                assumptions: BTreeSet::new(),
                used: BTreeSet::from([definition.object.key.clone()]),
            };
            lookup.resolve(pod, definition.file.path(), context)
        };
        self.pods.iter().map(resolve).collect()
    }
}

impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.definitions.keys().map(Key::to_string)).finish()
    }
}

/// A catalog as one pod sees it. It remembers what the pod used, and what had to be assumed.
struct PodLookup<'a> {
    catalog: &'a Catalog,
    missing: Missing,
    assumptions: BTreeSet<String>,
    used: BTreeSet<Key>,
}

impl PodLookup<'_> {
    fn resolve(
        mut self,
        definition: &PodDefinition,
        file: &Path,
        context: &Context,
    ) -> ResolvedPod {
        let Resolution { mut pod, assumptions, unbuilt, .. } =
            resolve(&definition.pod, context, &mut self);
        for (name, volume) in &mut pod.volumes {
            if let Some(kind) = definition.unknown_kinds.get(name.as_str()) {
                *volume = PodVolume::Unresolved(Unresolved::Unsupported(kind.clone()));
            } else if let PodVolume::Resolved(spec) = volume {
                self.note_objects_of(&spec.kind);
            }
        }
        self.assumptions.extend(assumptions);
        let used = self.used.iter().filter_map(|key| self.catalog.definitions.get(key));
        let unbuilt: BTreeSet<_> =
            used.flat_map(Definition::unknown_fields).chain(unbuilt).collect();
        ResolvedPod {
            pod,
            origin: definition.origin,
            file: file.into(),
            assumptions: self.assumptions.into_iter().collect(),
            unbuilt: unbuilt.into_iter().collect(),
        }
    }

    fn note_objects_of(&mut self, kind: &VolumeKind) {
        match kind {
            VolumeKind::Content(content) => {
                for projection in &content.payload.projections {
                    match projection {
                        Projection::Keys(keys) if keys.optional => self.note_use(&keys.object),
                        Projection::Keys(keys) => self.require(&keys.object),
                        Projection::Field(_) => {}
                    }
                }
            }
            VolumeKind::Csi(csi) | VolumeKind::CsiBlock(csi) => {
                csi.stage_secret
                    .iter()
                    .chain(&csi.publish_secret)
                    .for_each(|secret| self.require(secret));
            }
            VolumeKind::Cinder(_)
            | VolumeKind::CinderBlock(_)
            | VolumeKind::EmptyDir(_)
            | VolumeKind::HostPath(_)
            | VolumeKind::Local(_)
            | VolumeKind::LocalBlock(_)
            | VolumeKind::Nfs(_) => {}
        }
    }

    fn note_use(&mut self, object: &ObjectRef) {
        self.used.insert(Key::Content(object.kind, object.name.clone()));
    }

    fn require(&mut self, object: &ObjectRef) {
        self.note_use(object);
        if self.missing == Missing::StandIn && self.catalog.object(object).is_none() {
            self.assumptions
                .insert(format!("{object} is not in the files: assumed that it exists"));
        }
    }

    /// Fails with `lack`, or notes that a stand-in makes up for it.
    fn allow_stand_in(&mut self, lack: &str) -> Result<(), Unresolved> {
        match self.missing {
            Missing::Unresolved => Err(Unresolved::Lookup(lack.into())),
            Missing::StandIn => {
                self.assumptions.insert(format!("{lack}: assumed an attachable CSI volume"));
                Ok(())
            }
        }
    }
}

impl Lookup for PodLookup<'_> {
    fn claim(&mut self, name: &ObjectName, mode: VolumeMode) -> Result<Binding, Unresolved> {
        let bindings = &self.catalog.bindings;
        let Some(claim) = bindings.claim(name).cloned() else {
            self.allow_stand_in(&format!("claim {name} is not in the files"))?;
            let claim = binding::stand_in_claim(name, mode);
            return Ok(Binding {
                volume: binding::stand_in_volume(&claim).into(),
                claim: claim.into(),
            });
        };
        self.used.insert(Key::Claim(name.clone()));
        if let Some(volume) = bindings.volume_of(&claim)? {
            self.used.insert(Key::Volume(name_of(&volume.metadata).name));
            return Ok(Binding { claim, volume: volume.clone() });
        }
        self.allow_stand_in(&match binding::volume_name(&claim) {
            Some(volume) => {
                format!("PersistentVolume {volume} of claim {name} is not in the files")
            }
            None => format!("no volumeName or claimRef binds claim {name} to a PersistentVolume"),
        })?;
        Ok(Binding { volume: binding::stand_in_volume(&claim).into(), claim })
    }

    fn driver(&mut self, name: &DriverName) -> Result<Option<Arc<CSIDriver>>, Unresolved> {
        if self.missing == Missing::StandIn && name.as_str() == STAND_IN_DRIVER {
            return Ok(Some(Arc::default()));
        }
        let key = Key::Driver(name.as_str().into());
        let body = self.catalog.definitions.get(&key).map(|definition| &definition.object.body);
        self.used.insert(key);
        Ok(if let Some(Body::Driver(driver)) = body { Some(driver.clone()) } else { None })
    }
}
