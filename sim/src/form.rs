//! The spec that a pod of a world asks for, made from a volume's kind and traits.

use std::sync::Arc;

use mountright_model::{
    Access, AccessMode, Attach, Cinder, CinderId, Claim, ContainerLabel, ContainerName, Content,
    ContentKind, ContextMount, Csi, CsiVolume, DriverName, Field, FileName, FsGroup, GroupPolicy,
    HostPath, HostPathType, InnerName, InvalidName, Item, Keys, Label, Local, Medium, NfsExport,
    NfsServer, ObjectData, ObjectKind, ObjectName, ObjectRef, Path, Payload, Persistent, PodUid,
    Projection, Provenance, RelativePath, Republish, Resize, Slot, StageFolder, SubPath,
    VolumeHandle, VolumeKind, VolumeSpec, layout,
};

use crate::setting::VolumeInfo;
use crate::world::{Kind, Source, Trait};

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
    pub(crate) source: Source,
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
        spec.persistent =
            (kind.is_shared() || kind == Kind::Nfs).then(|| persistent(volume, asker.source, era));
        spec.container_labels.extend(asker.label.cloned().map(ContainerLabel::Label));
        let has = |wanted: Trait| volume.has(wanted) && wanted.suits(kind);
        let has_group = has(Trait::FsGroup) || has(Trait::MountGroup);
        if has_group && (asker.access == Access::ReadWrite || kind.has_content()) {
            spec.fs_group = Some(FsGroup { gid: FS_GROUP, policy: GroupPolicy::Always });
        }
        if let VolumeKind::Csi(csi) = &mut spec.kind {
            csi.mount_group = spec.fs_group.map(|group| group.gid);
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
        self.spec.kind.csi().map(|csi| &csi.volume)
    }

    /// The name of the intent to format its disk.
    pub(crate) fn format_intent(&self) -> FileName {
        let of_cinder = self.spec.kind.cinder().map(layout::cinder_disk_name);
        layout::format_intent(of_cinder.as_ref().unwrap_or(&self.slot.inner))
    }

    pub(crate) fn is_republished(&self) -> bool {
        self.spec.kind.csi().is_some_and(|csi| csi.republish == Republish::Periodically)
    }

    pub(crate) fn claim(&self) -> Option<&Claim> {
        self.spec.persistent.as_ref()?.claim.as_ref()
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
    let csi = |id, attach| {
        let mut csi = Csi::new(id, attach);
        csi.context_mount = ContextMount::Supported;
        if volume.has(Trait::Republish) {
            csi.republish = Republish::Periodically;
        }
        if volume.definition.has_token() {
            csi.tokens.insert("audience".into(), object(volume, ObjectKind::Token));
        }
        csi
    };
    let shared = CsiVolume { driver: driver.clone(), handle: VolumeHandle::new(&store)? };
    let provenance = if volume.has(Trait::VouchedNoise) {
        Provenance::VouchedBlank
    } else {
        Provenance::Unknown
    };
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
            let has_token = volume.definition.has_token();
            let object = if has_token { ObjectKind::Token } else { ObjectKind::Secret };
            content(ContentKind::Projected, vec![field, keys(volume, object)?], memory)?
        }
        Kind::Nfs => {
            VolumeKind::Nfs(NfsExport { server: NfsServer::new("server")?, path: host("export")? })
        }
        Kind::LocalDirectory => VolumeKind::Local(Local::new(host("srv")?)),
        Kind::LocalDisk => {
            let mut local = Local::new(host("dev")?);
            local.provenance = provenance;
            VolumeKind::Local(local)
        }
        Kind::LocalBlock => VolumeKind::LocalBlock(host("dev")?),
        Kind::Cinder => {
            let mut cinder = Cinder::new(cinder_id(&store)?);
            cinder.provenance = provenance;
            VolumeKind::Cinder(cinder)
        }
        // Its place must follow from its slot, so it keeps its store.
        Kind::CinderBlock => VolumeKind::CinderBlock(cinder_id(volume.name.as_str())?),
        Kind::Csi => VolumeKind::Csi(csi(shared, Attach::NotNeeded)),
        Kind::CsiAttached => VolumeKind::Csi(csi(shared, Attach::Needed)),
        Kind::CsiInline => {
            VolumeKind::Csi(csi(CsiVolume::inline(driver, pod, &volume.name), Attach::NotNeeded))
        }
        Kind::CsiBlock => VolumeKind::CsiBlock(csi(shared, Attach::NotNeeded)),
        Kind::CsiBlockAttached => VolumeKind::CsiBlock(csi(shared, Attach::Needed)),
    })
}

/// The ID of the Cinder volume that is the store called `name`.
pub(crate) fn cinder_id(name: &str) -> Result<CinderId, InvalidName> {
    let spelt = name.bytes().map(|byte| match byte {
        b'a'..=b'z' | b'0'..=b'9' => char::from(byte).to_string(),
        _ => format!("-{byte:x}"),
    });
    CinderId::new(&spelt.collect::<String>())
}

fn host_path_type(volume: &VolumeInfo) -> HostPathType {
    match (volume.has(Trait::File), volume.has(Trait::OrCreate)) {
        (true, true) => HostPathType::FileOrCreate,
        (true, false) => HostPathType::File,
        (false, true) => HostPathType::DirectoryOrCreate,
        (false, false) => HostPathType::Directory,
    }
}

fn object(volume: &VolumeInfo, kind: ObjectKind) -> ObjectRef {
    let name = ObjectName::new("default", volume.name.as_str());
    ObjectRef { source: volume.source.id(), kind, name }
}

fn keys(volume: &VolumeInfo, kind: ObjectKind) -> Result<Projection, InvalidName> {
    let mut keys = Keys::new(object(volume, kind));
    keys.optional = volume.has(Trait::Optional);
    let key = if kind == ObjectKind::Token { ObjectData::TOKEN } else { "kept" };
    if volume.has(Trait::Items) || kind == ObjectKind::Token {
        let path = RelativePath::new(if volume.has(Trait::Items) { "folder/kept" } else { key })?;
        keys.items.push(Item { owner: None, key: key.into(), path, mode: None });
    }
    Ok(Projection::Keys(keys))
}

fn persistent(volume: &VolumeInfo, source: Source, era: Era) -> Persistent {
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
    // As it stands before the node writes to it. The resize controller has done its part.
    persistent.claim = (volume.has(Trait::Sized) && source == Source::Api).then(|| Claim {
        name: ObjectName::new("default", volume.name.as_str()),
        uid: "claim".into(),
        size: Some(SMALL),
        resize: if era == Era::First { Resize::NotAsked } else { Resize::Asked },
    });
    persistent
}
