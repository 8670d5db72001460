//! The volumes that come through a claim.

use k8s_openapi::api::core::v1 as api;

use super::inline::{host_path, nfs};
use super::resize::live_claim;
use super::{
    Binding, Resolver, VolumeMode, about, cinder, invalid, only_source, quantity, unsupported,
};
use crate::manifests::names::{Rule, given, name_of, namespace, quoted};
use crate::manifests::prelude::*;
use crate::{
    Access, Csi, FsType, InnerName, Local, MountOptions, ObjectName, Path, Persistent, Provenance,
    Unresolved, VolumeKind, VolumeSpec, layout,
};

pub(crate) const MOUNT_OPTIONS: &str = "volume.beta.kubernetes.io/mount-options";
const GID: &str = "pv.beta.kubernetes.io/gid";
const VOUCH_BLANK: &str = "mountright/vouch-blank";

/// The fields of a PersistentVolume's spec that are no source.
const SETTINGS: [&str; 9] = [
    "accessModes",
    "capacity",
    "claimRef",
    "mountOptions",
    "nodeAffinity",
    "persistentVolumeReclaimPolicy",
    "storageClassName",
    "volumeAttributesClassName",
    "volumeMode",
];

impl Resolver<'_> {
    pub(super) fn claimed(
        &mut self,
        source: &api::PersistentVolumeClaimVolumeSource,
        mode: VolumeMode,
    ) -> Result<VolumeSpec, Unresolved> {
        Rule::Subdomain.check("claimName", &source.claim_name).map_err(invalid)?;
        let name = ObjectName::new(&self.valid.bare.name.namespace, &source.claim_name);
        let binding = self.lookup.claim(&name, mode)?;
        let spec = self.bound(&binding, mode)?;
        Ok(VolumeSpec { access: spec.access.min(access(source.read_only)), ..spec })
    }

    pub(super) fn bound(
        &mut self,
        binding: &Binding,
        mode: VolumeMode,
    ) -> Result<VolumeSpec, Unresolved> {
        check_binding(binding)?;
        check_mode(binding, mode)?;
        self.persistent(binding, mode).map_err(|reason| {
            about(&format!("PersistentVolume {}", name_of(&binding.volume.metadata).name), reason)
        })
    }

    fn persistent(
        &mut self,
        Binding { claim, volume }: &Binding,
        mode: VolumeMode,
    ) -> Result<VolumeSpec, Unresolved> {
        let inner = InnerName::new(&name_of(&volume.metadata).name).map_err(invalid)?;
        let no_source = || invalid("it has no source");
        let spec = volume.spec.as_ref().ok_or_else(no_source)?;
        let source = only_source(spec, &SETTINGS)?.ok_or_else(no_source)?;
        self.check_affinity(&inner, spec)?;
        let (kind, mount_options) =
            self.source(&source, volume, spec, mode).map_err(|reason| about(&source, reason))?;
        let capacity = spec.capacity.as_ref().and_then(|capacity| capacity.get("storage"));
        let capacity = capacity.map(|size| quantity::bytes("capacity", size)).transpose()?;
        let access_modes = spec.access_modes.iter().flatten().map(|mode| {
            mode.parse().map_err(|_| invalid(format!("unknown access mode {}", quoted(mode))))
        });
        let persistent = Persistent {
            capacity,
            access_modes: access_modes.collect::<Result<_, _>>()?,
            mount_options,
            gid: self.gid(&inner, volume),
            claim_name: Some(name_of(&claim.metadata)),
            claim: self.lookup.is_live().then(|| live_claim(claim, capacity)).transpose()?,
        };
        let of_csi = spec.csi.as_ref().and_then(|csi| csi.read_only);
        let of_cinder = spec.cinder.as_ref().and_then(|cinder| cinder.read_only);
        let access =
            access(of_csi.or(of_cinder).or(spec.nfs.as_ref().and_then(|nfs| nfs.read_only)));
        Ok(VolumeSpec { access, persistent: Some(persistent), ..VolumeSpec::new(inner, kind) })
    }

    /// The source called `name`, and the mount options as it takes them.
    fn source(
        &mut self,
        name: &str,
        volume: &api::PersistentVolume,
        spec: &api::PersistentVolumeSpec,
        mode: VolumeMode,
    ) -> Result<(VolumeKind, MountOptions), Unresolved> {
        let written = mount_options(volume, spec);
        // A driver gets its options as written. Others go to the kernel one by one.
        let one_by_one = || written.iter().flat_map(|option| split(option.expose())).collect();
        if mode == VolumeMode::Block {
            Ok((self.block(name, volume, spec)?, MountOptions::default()))
        } else if let Some(source) = &spec.csi {
            Ok((self.persistent_csi(source)?, written))
        } else if let Some(source) = &spec.local {
            Ok((local(volume, source)?, one_by_one()))
        } else if let Some(source) = &spec.cinder {
            Ok((cinder::persistent(volume, source)?, one_by_one()))
        } else if let Some(source) = &spec.nfs {
            Ok((nfs(source)?, one_by_one()))
        } else if let Some(source) = &spec.host_path {
            if !written.is_empty() {
                return Err(invalid("it takes no mount options"));
            }
            Ok((host_path(source)?, written))
        } else {
            Err(unsupported(name))
        }
    }

    fn block(
        &mut self,
        source: &str,
        volume: &api::PersistentVolume,
        spec: &api::PersistentVolumeSpec,
    ) -> Result<VolumeKind, Unresolved> {
        let name = name_of(&volume.metadata).name;
        if let Some(local) = &spec.local {
            Path::host(&local.path).map(VolumeKind::LocalBlock).map_err(invalid)
        } else if let Some(source) = &spec.cinder {
            cinder::block(source)
        } else if let Some(csi) = &spec.csi {
            if [layout::CSI_BLOCK_STAGING, layout::CSI_BLOCK_PUBLISH].contains(&&*name) {
                return Err(invalid("its name is that of a folder which all block volumes share"));
            }
            let kind = self.persistent_csi(csi)?;
            let csi = kind.csi().ok_or_else(|| unsupported(source))?.clone();
            // The kubelet gives a driver none of these for a block volume.
            let (filesystem, tokens, mount_group) = Default::default();
            Ok(VolumeKind::CsiBlock(Csi { filesystem, tokens, mount_group, ..csi }))
        } else if matches!(source, "hostPath" | "nfs") {
            Err(invalid("it cannot have volumeMode Block"))
        } else {
            Err(unsupported(source))
        }
    }

    fn gid(&mut self, name: &InnerName, volume: &api::PersistentVolume) -> Option<u32> {
        let gid = annotation(volume, GID)?.parse().ok();
        if gid.is_none() {
            let note = format!("{GID} of PersistentVolume {name} is no group ID: assumed none");
            self.assumptions.push(note);
        }
        gid
    }
}

fn check_binding(Binding { claim, volume }: &Binding) -> Result<(), Unresolved> {
    let (name, volume_name) = (name_of(&claim.metadata), name_of(&volume.metadata).name);
    let refuse = |cause: String| Err(Unresolved::Lookup(cause.into()));
    if claim.metadata.deletion_timestamp.is_some() {
        return refuse(format!("claim {name} is being deleted"));
    }
    let Some(owner) = volume.spec.as_ref().and_then(|spec| spec.claim_ref.as_ref()) else {
        return Ok(());
    };
    if let Some(owner_name) = given(&owner.name) {
        let owner_name = ObjectName::new(namespace(&owner.namespace), owner_name);
        if owner_name != name {
            return refuse(format!(
                "PersistentVolume {volume_name} belongs to claim {owner_name}, not {name}"
            ));
        }
    }
    match (given(&owner.uid), given(&claim.metadata.uid)) {
        (Some(owner), Some(own)) if owner != own => refuse(format!(
            "PersistentVolume {volume_name} belongs to an earlier claim {name}: the UIDs differ"
        )),
        _ => Ok(()),
    }
}

fn check_mode(Binding { claim, volume }: &Binding, used: VolumeMode) -> Result<(), Unresolved> {
    let parse = |mode: Option<&str>| match mode {
        Some(mode) => {
            mode.parse().map_err(|_| invalid(format!("unknown volumeMode {}", quoted(mode))))
        }
        None => Ok(VolumeMode::Filesystem),
    };
    let asked = parse(claim.spec.as_ref().and_then(|spec| given(&spec.volume_mode)))?;
    let offered = parse(volume.spec.as_ref().and_then(|spec| given(&spec.volume_mode)))?;
    let (name, volume) = (name_of(&claim.metadata), name_of(&volume.metadata).name);
    let refuse = |rest: &str| Err(invalid(format!("claim {name} has volumeMode {asked}, {rest}")));
    match (asked, used) {
        _ if asked != offered => refuse(&format!("but PersistentVolume {volume} has {offered}")),
        (VolumeMode::Filesystem, VolumeMode::Filesystem)
        | (VolumeMode::Block, VolumeMode::Block) => Ok(()),
        (VolumeMode::Filesystem, VolumeMode::Block) => refuse("so it cannot be in volumeDevices"),
        (VolumeMode::Block, VolumeMode::Filesystem) => refuse("so it cannot be in volumeMounts"),
    }
}

fn local(
    volume: &api::PersistentVolume,
    source: &api::LocalVolumeSource,
) -> Result<VolumeKind, Unresolved> {
    let provenance = provenance(volume)?;
    let filesystem = filesystem(&source.fs_type)?.unwrap_or_else(FsType::ext4);
    let path = Path::host(&source.path).map_err(invalid)?;
    Ok(VolumeKind::Local(Local { path, filesystem, provenance }))
}

pub(super) fn provenance(volume: &api::PersistentVolume) -> Result<Provenance, Unresolved> {
    match annotation(volume, VOUCH_BLANK) {
        Some("true") => Ok(Provenance::VouchedBlank),
        Some("false") | None => Ok(Provenance::Unknown),
        Some(_) => Err(invalid(format!("{VOUCH_BLANK} must be \"true\" or \"false\""))),
    }
}

fn mount_options(volume: &api::PersistentVolume, spec: &api::PersistentVolumeSpec) -> MountOptions {
    match annotation(volume, MOUNT_OPTIONS) {
        Some(list) => split(list).collect(),
        None => {
            let options = spec.mount_options.iter().flatten().map(|option| option.trim());
            options.filter(|option| !option.is_empty()).collect()
        }
    }
}

/// Splits at the commas outside double quotes, since an SELinux context holds some.
fn split(list: &str) -> impl Iterator<Item = &str> {
    let mut in_quotes = false;
    let options = list.split(move |c| {
        in_quotes ^= c == '"';
        c == ',' && !in_quotes
    });
    options.map(str::trim).filter(|option| !option.is_empty())
}

fn annotation<'a>(volume: &'a api::PersistentVolume, key: &str) -> Option<&'a str> {
    volume.metadata.annotations.as_ref()?.get(key).map(String::as_str)
}

pub(super) fn filesystem(field: &Option<String>) -> Result<Option<FsType>, Unresolved> {
    given(field).map(FsType::new).transpose().map_err(invalid)
}

pub(super) fn access(read_only: Option<bool>) -> Access {
    if read_only == Some(true) { Access::ReadOnly } else { Access::ReadWrite }
}
