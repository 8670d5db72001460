//! Short ways to spell pods, volumes and subjects.

use std::sync::Arc;

use mountright_engine::Subject;
use mountright_model::{
    Access, AccessMode, Attach, ContainerLabel, Content, ContentKind, ContextMount, Csi, CsiVolume,
    DriverName, InnerName, Keys, Label, Local, Medium, NfsExport, NfsServer, ObjectKind,
    ObjectName, ObjectRef, OuterName, Path, Payload, Persistent, Pod, PodUid, PodVolume,
    Projection, SourceId, Unresolved, VolumeHandle, VolumeKind, VolumeSpec, layout,
};

pub(crate) fn path(text: &str) -> Path {
    Path::parse(text).unwrap()
}

pub(crate) fn uid(text: &str) -> PodUid {
    PodUid::new(text).unwrap()
}

pub(crate) fn outer(text: &str) -> OuterName {
    OuterName::new(text).unwrap()
}

pub(crate) fn api() -> SourceId {
    SourceId::new("api").unwrap()
}

pub(crate) fn files() -> SourceId {
    SourceId::new("files").unwrap()
}

/// An active pod that calls each volume by its name on disk.
pub(crate) fn pod(name: &str, volumes: &[&VolumeSpec]) -> Pod {
    let pod = Pod::new(uid(name), ObjectName::new("default", name));
    volumes.iter().fold(pod, |pod, spec| with_volume(pod, spec.inner.as_str(), spec))
}

pub(crate) fn with_volume(mut pod: Pod, name: &str, spec: &VolumeSpec) -> Pod {
    pod.volumes.insert(outer(name), PodVolume::Resolved(Arc::new(spec.clone())));
    pod
}

pub(crate) fn with_unbound_claim(mut pod: Pod, name: &str) -> Pod {
    let why = Unresolved::Lookup("its claim is not bound".into());
    pod.volumes.insert(outer(name), PodVolume::Unresolved(why));
    pod
}

pub(crate) fn volume(name: &str, kind: VolumeKind) -> VolumeSpec {
    VolumeSpec::new(InnerName::new(name).unwrap(), kind)
}

pub(crate) fn scratch() -> VolumeSpec {
    volume("scratch", VolumeKind::EmptyDir(Medium::Disk))
}

pub(crate) fn memory(size: u64) -> VolumeSpec {
    volume("scratch", VolumeKind::EmptyDir(Medium::Memory { size: Some(size) }))
}

pub(crate) fn object(name: &str) -> ObjectRef {
    let name = ObjectName::new("default", name);
    ObjectRef { source: api(), kind: ObjectKind::ConfigMap, name }
}

/// The ConfigMap `settings`.
pub(crate) fn config_map() -> VolumeSpec {
    let payload = Payload::new(vec![Projection::Keys(Keys::new(object("settings")))]);
    let content = Content::new(ContentKind::ConfigMap, payload, Medium::Disk);
    volume("settings", VolumeKind::Content(content))
}

pub(crate) fn local(source: &str) -> VolumeSpec {
    claimed(volume("local", VolumeKind::Local(Local::new(path(source)))), |_| {})
}

pub(crate) fn block(device: &str) -> VolumeSpec {
    claimed(volume("raw", VolumeKind::LocalBlock(path(device))), |_| {})
}

pub(crate) fn nfs(export: &str) -> VolumeSpec {
    let export = NfsExport { server: NfsServer::new("server").unwrap(), path: path(export) };
    volume("share", VolumeKind::Nfs(export))
}

pub(crate) fn csi_volume(handle: &str) -> CsiVolume {
    let handle = VolumeHandle::new(handle).unwrap();
    CsiVolume { driver: DriverName::new("driver").unwrap(), handle }
}

/// A CSI PersistentVolume that needs no attaching, and whose handle is its name.
pub(crate) fn csi(name: &str) -> VolumeSpec {
    claimed(volume(name, VolumeKind::Csi(Csi::new(csi_volume(name), Attach::NotNeeded))), |_| {})
}

pub(crate) fn attachable(name: &str) -> VolumeSpec {
    claimed(volume(name, VolumeKind::Csi(Csi::new(csi_volume(name), Attach::Needed))), |_| {})
}

/// A CSI volume whose driver is told what `edit` says.
pub(crate) fn told(mut spec: VolumeSpec, edit: impl FnOnce(&mut Csi)) -> VolumeSpec {
    let (VolumeKind::Csi(csi) | VolumeKind::CsiBlock(csi)) = &mut spec.kind else {
        panic!("it has no driver");
    };
    edit(csi);
    spec
}

/// In place of a level, options that make no label.
pub(crate) const UNTRANSLATABLE: &str = "nonsense";

pub(crate) fn label(level: &str) -> Label {
    Label::new(&format!("system_u:object_r:container_file_t:{level}")).unwrap()
}

/// A volume of a driver that can mount with a label.
pub(crate) fn labelling_driver(handle: &str) -> VolumeKind {
    let mut source = Csi::new(csi_volume(handle), Attach::NotNeeded);
    source.context_mount = ContextMount::Supported;
    VolumeKind::Csi(source)
}

/// The PersistentVolume `data` of such a driver, mounted by one container for each level.
pub(crate) fn labelled(modes: &[AccessMode], levels: &[&str]) -> VolumeSpec {
    let asked = |level: &&str| match *level {
        UNTRANSLATABLE => ContainerLabel::Untranslatable(UNTRANSLATABLE.into()),
        level => ContainerLabel::Label(label(level)),
    };
    let mut spec = volume("data", labelling_driver("data"));
    spec.container_labels = levels.iter().map(asked).collect();
    claimed(spec, |volume| volume.access_modes = modes.into())
}

/// `spec`, reached through a claim on a PersistentVolume that `edit` describes.
pub(crate) fn claimed(mut spec: VolumeSpec, edit: impl FnOnce(&mut Persistent)) -> VolumeSpec {
    edit(spec.persistent.get_or_insert_default());
    spec
}

pub(crate) fn exclusive(spec: VolumeSpec) -> VolumeSpec {
    claimed(spec, |volume| volume.access_modes = vec![AccessMode::ReadWriteOncePod])
}

pub(crate) fn read_only(mut spec: VolumeSpec) -> VolumeSpec {
    spec.access = Access::ReadOnly;
    spec
}

pub(crate) fn folder(pod: &str) -> Subject {
    Subject::Pod(uid(pod))
}

pub(crate) fn slot(pod: &str, spec: &VolumeSpec) -> Subject {
    Subject::Slot(spec.slot(&uid(pod)))
}

pub(crate) fn stage(spec: &VolumeSpec) -> Subject {
    Subject::Stage(spec.stage_folder().unwrap())
}

pub(crate) fn slot_dir(pod: &str, spec: &VolumeSpec) -> Path {
    layout::slot_dir(&spec.slot(&uid(pod)))
}

pub(crate) fn stage_dir(spec: &VolumeSpec) -> Path {
    layout::stage_dir(&spec.stage_folder().unwrap())
}
