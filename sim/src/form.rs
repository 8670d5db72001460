//! The spec that a pod of a world asks for, made from a volume's kind and traits.

use std::sync::Arc;

use mountright_model::{
    Access, AccessMode, Attach, ContainerLabel, ContainerName, Content, ContentKind, ContextMount,
    Csi, CsiVolume, DriverName, Field, FsGroup, GroupPolicy, HostPath, HostPathType, InnerName,
    InvalidName, Item, Keys, Label, Local, Medium, NfsExport, NfsServer, ObjectKind, ObjectName,
    ObjectRef, Path, Payload, Persistent, PodUid, Projection, Provenance, RelativePath, Slot,
    StageFolder, SubPath, VolumeHandle, VolumeKind, VolumeSpec,
};

use crate::setting::VolumeInfo;
use crate::world::{Kind, Trait};

/// The mount option of a volume that has any.
pub(crate) const MOUNT_OPTION: &str = "noatime";
/// The sizes of whatever has one, before and after it is changed.
pub(crate) const SMALL: u64 = 1 << 20;
pub(crate) const LARGE: u64 = 2 << 20;
const FS_GROUP: u32 = 2000;

/// One pod's use of one volume, as it is at one time.
#[derive(Debug)]
pub(crate) struct Form {
    pub(crate) kind: Kind,
    pub(crate) spec: Arc<VolumeSpec>,
    pub(crate) slot: Slot,
    pub(crate) stage: Option<StageFolder>,
    /// The part of it that the pod's container mounts too.
    pub(crate) sub_path: Option<SubPath>,
    /// The SELinux label that it must be mounted with.
    pub(crate) label: Option<Label>,
}

/// Whether a form is the one before the user changes the volume, or after.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Era {
    First,
    Second,
}

/// Who asks for a volume, and how.
#[derive(Clone, Copy)]
pub(crate) struct Asker<'a> {
    pub(crate) pod: &'a PodUid,
    pub(crate) access: Access,
    pub(crate) label: Option<&'a Label>,
}

impl Form {
    pub(crate) fn new(
        asker: Asker<'_>,
        volume: &VolumeInfo,
        kind: Kind,
        era: Era,
    ) -> Result<Self, InvalidName> {
        let mut spec = VolumeSpec::new(
            InnerName::from(volume.name.clone()),
            source(asker.pod, volume, kind, era)?,
        );
        spec.access = asker.access;
        spec.persistent = (kind.is_shared() || kind == Kind::Nfs).then(|| persistent(volume, era));
        spec.container_labels.extend(asker.label.cloned().map(ContainerLabel::Label));
        let has = |wanted: Trait| volume.has(wanted) && wanted.suits(kind);
        if has(Trait::FsGroup) && (asker.access == Access::ReadWrite || kind.has_content()) {
            spec.fs_group = Some(FsGroup { gid: FS_GROUP, policy: GroupPolicy::Always });
        }
        let part = match kind.has_content() {
            true if volume.has(Trait::Items) => "folder",
            true => "kept",
            false => "part",
        };
        let sub_path = SubPath {
            container: ContainerName::new("app")?,
            index: 0,
            path: RelativePath::new(part)?,
        };
        Ok(Self {
            kind,
            slot: spec.slot(asker.pod),
            stage: spec.stage_folder(),
            spec: Arc::new(spec),
            sub_path: has(Trait::SubPath).then_some(sub_path),
            label: asker.label.filter(|_| matches!(kind, Kind::Csi | Kind::CsiAttached)).cloned(),
        })
    }

    pub(crate) fn csi_volume(&self) -> Option<&CsiVolume> {
        if let VolumeKind::Csi(csi) = &self.spec.kind { Some(&csi.volume) } else { None }
    }

    pub(crate) fn payload(&self) -> Option<&Payload> {
        if let VolumeKind::Content(it) = &self.spec.kind { Some(&it.payload) } else { None }
    }

    pub(crate) fn export(&self) -> Option<&NfsExport> {
        if let VolumeKind::Nfs(export) = &self.spec.kind { Some(export) } else { None }
    }

    pub(crate) fn capacity(&self) -> Option<u64> {
        self.spec.persistent.as_ref()?.capacity
    }

    /// The size of its tmpfs, if it has one.
    pub(crate) fn memory_size(&self) -> Option<u64> {
        let (VolumeKind::EmptyDir(medium) | VolumeKind::Content(Content { medium, .. })) =
            &self.spec.kind
        else {
            return None;
        };
        if let Medium::Memory { size } = medium { *size } else { None }
    }

    /// The directory, file or device on the host that it names.
    pub(crate) fn host_path(&self) -> Option<&Path> {
        let (VolumeKind::Local(Local { path, .. })
        | VolumeKind::HostPath(HostPath { path, .. })
        | VolumeKind::LocalBlock(path)) = &self.spec.kind
        else {
            return None;
        };
        Some(path)
    }
}

fn source(
    pod: &PodUid,
    volume: &VolumeInfo,
    kind: Kind,
    era: Era,
) -> Result<VolumeKind, InvalidName> {
    // A second form has a store of its own, unless it is the same disk grown.
    let is_new_store = era == Era::Second && !volume.has(Trait::Sized);
    let first = volume.definition.store.as_deref().unwrap_or(volume.name.as_str());
    let store = format!("{first}{}", if is_new_store { "+" } else { "" });
    let host = |folder: &str| Path::host(&format!("/{folder}/{store}"));
    let driver = DriverName::new("driver")?;
    let csi = |volume, attach| {
        let mut csi = Csi::new(volume, attach);
        csi.context_mount = ContextMount::Supported;
        VolumeKind::Csi(csi)
    };
    let shared = CsiVolume { driver: driver.clone(), handle: VolumeHandle::new(&store)? };
    let memory = Medium::Memory { size: Some(if era == Era::First { SMALL } else { LARGE }) };
    let field = Projection::Field(Field {
        path: RelativePath::new("kept")?,
        mode: None,
        text: store.as_str().into(),
    });
    let content = |kind, projections, medium| {
        let mut content = Content::new(kind, Payload::new(projections), medium);
        content
            .nested_mounts
            .extend(volume.has(Trait::Items).then(|| RelativePath::new("nested")).transpose()?);
        Ok::<_, InvalidName>(VolumeKind::Content(content))
    };
    Ok(match kind {
        Kind::EmptyDir => VolumeKind::EmptyDir(Medium::Disk),
        Kind::Memory => VolumeKind::EmptyDir(memory),
        Kind::HostPath => {
            VolumeKind::HostPath(HostPath { path: host("srv")?, expected: host_path_type(volume) })
        }
        Kind::ConfigMap => content(
            ContentKind::ConfigMap,
            vec![keys(volume, ObjectKind::ConfigMap)?],
            Medium::Disk,
        )?,
        Kind::Secret => {
            content(ContentKind::Secret, vec![keys(volume, ObjectKind::Secret)?], memory)?
        }
        Kind::DownwardApi => {
            content(ContentKind::DownwardApi, vec![field], Medium::Memory { size: Some(SMALL) })?
        }
        Kind::Projected => {
            content(ContentKind::Projected, vec![field, keys(volume, ObjectKind::Secret)?], memory)?
        }
        Kind::Nfs => {
            VolumeKind::Nfs(NfsExport { server: NfsServer::new("server")?, path: host("export")? })
        }
        Kind::LocalDirectory => VolumeKind::Local(Local::new(host("srv")?)),
        Kind::LocalDisk => {
            let mut local = Local::new(host("dev")?);
            if volume.has(Trait::VouchedNoise) {
                local.provenance = Provenance::VouchedBlank;
            }
            VolumeKind::Local(local)
        }
        Kind::LocalBlock => VolumeKind::LocalBlock(host("dev")?),
        Kind::Csi => csi(shared, Attach::NotNeeded),
        Kind::CsiAttached => csi(shared, Attach::Needed),
        Kind::CsiInline => csi(CsiVolume::inline(driver, pod, &volume.name), Attach::NotNeeded),
    })
}

fn host_path_type(volume: &VolumeInfo) -> HostPathType {
    match (volume.has(Trait::File), volume.has(Trait::OrCreate)) {
        (true, true) => HostPathType::FileOrCreate,
        (true, false) => HostPathType::File,
        (false, true) => HostPathType::DirectoryOrCreate,
        (false, false) => HostPathType::Directory,
    }
}

fn keys(volume: &VolumeInfo, kind: ObjectKind) -> Result<Projection, InvalidName> {
    let name = ObjectName::new("default", volume.name.as_str());
    let mut keys = Keys::new(ObjectRef { source: volume.source.id(), kind, name });
    keys.optional = volume.has(Trait::Optional);
    if volume.has(Trait::Items) {
        keys.items.push(Item {
            owner: None,
            key: "kept".into(),
            path: RelativePath::new("folder/kept")?,
            mode: None,
        });
    }
    Ok(Projection::Keys(keys))
}

fn persistent(volume: &VolumeInfo, era: Era) -> Persistent {
    let mut persistent = Persistent::default();
    let is_exclusive = volume.has(Trait::OnePodOnly);
    persistent.access_modes.push(if is_exclusive {
        AccessMode::ReadWriteOncePod
    } else {
        AccessMode::ReadWriteOnce
    });
    if volume.has(Trait::MountOptions) {
        persistent.mount_options = [MOUNT_OPTION].into_iter().collect();
    }
    persistent.capacity =
        volume.has(Trait::Sized).then_some(if era == Era::First { SMALL } else { LARGE });
    persistent
}
