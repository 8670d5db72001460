//! What a volume of a user's manifests is to a world.

use mountright_model::manifests::Catalog;
use mountright_model::{
    Access, Attach, ContentKind, HostPathType, Medium, ObjectKind, Projection, Provenance,
    Republish, VolumeKind, VolumeSpec,
};

use crate::world::{Kind, Trait, VolumeDefinition};

/// All of a spec that makes a difference to the engine.
pub(super) fn shape(catalog: &Catalog, spec: &VolumeSpec) -> Option<VolumeDefinition> {
    let has_options = spec.persistent.as_ref().is_some_and(|it| !it.mount_options.is_empty());
    let mut traits = vec![
        (Trait::OnePodOnly, spec.is_exclusive()),
        (Trait::MountOptions, has_options),
        (Trait::FsGroup, spec.fs_group.is_some()),
        (Trait::Sized, spec.persistent.as_ref().is_some_and(|it| it.capacity.is_some())),
        (Trait::Token, spec.objects().any(|it| it.kind == ObjectKind::Token)),
        (
            Trait::Republish,
            spec.kind.csi().is_some_and(|it| it.republish == Republish::Periodically),
        ),
    ];
    let kind = match &spec.kind {
        VolumeKind::EmptyDir(Medium::Disk) => Kind::EmptyDir,
        VolumeKind::EmptyDir(_) => Kind::Memory,
        VolumeKind::HostPath(host) => {
            use HostPathType::{Directory, DirectoryOrCreate, FileOrCreate, Unchecked};
            let creates = matches!(host.expected, DirectoryOrCreate | FileOrCreate);
            let is_file = !matches!(host.expected, Directory | DirectoryOrCreate | Unchecked);
            traits.extend([
                (Trait::OrCreate, creates),
                (Trait::Missing, creates),
                (Trait::File, is_file),
            ]);
            Kind::HostPath
        }
        VolumeKind::Content(content) => {
            let keys = || {
                content.payload.projections.iter().filter_map(|it| {
                    if let Projection::Keys(keys) = it { Some(keys) } else { None }
                })
            };
            let is_optional = keys().next().is_some() && keys().all(|keys| keys.optional);
            traits.extend([
                (Trait::Optional, is_optional),
                (
                    Trait::Missing,
                    is_optional && keys().all(|keys| catalog.object(&keys.object).is_none()),
                ),
                (
                    Trait::Items,
                    keys().any(|keys| !keys.items.is_empty()) || !content.nested_mounts.is_empty(),
                ),
            ]);
            match content.kind {
                ContentKind::ConfigMap => Kind::ConfigMap,
                ContentKind::Secret => Kind::Secret,
                ContentKind::DownwardApi => Kind::DownwardApi,
                ContentKind::Projected | _ => Kind::Projected,
            }
        }
        VolumeKind::Nfs(_) => Kind::Nfs,
        VolumeKind::LocalBlock(_) => Kind::LocalBlock,
        // Only the node knows what the path is, so it is judged by where it lies.
        VolumeKind::Local(local) if local.path.components().next() == Some("dev") => {
            traits.extend(surface(local.provenance, spec.access));
            Kind::LocalDisk
        }
        VolumeKind::Cinder(cinder) => {
            traits.extend(surface(cinder.provenance, spec.access));
            Kind::Cinder
        }
        VolumeKind::CinderBlock(_) => Kind::CinderBlock,
        VolumeKind::Local(_) => Kind::LocalDirectory,
        VolumeKind::Csi(_) if spec.persistent.is_none() => Kind::CsiInline,
        VolumeKind::Csi(_) if spec.attach() == Attach::Needed => Kind::CsiAttached,
        VolumeKind::Csi(_) => Kind::Csi,
        VolumeKind::CsiBlock(_) if spec.attach() == Attach::Needed => Kind::CsiBlockAttached,
        VolumeKind::CsiBlock(_) => Kind::CsiBlock,
        _ => return None,
    };
    let with = traits
        .into_iter()
        .filter(|(it, applies)| *applies && it.suits(kind))
        .map(|(it, _)| it)
        .collect();
    Some(VolumeDefinition { with, ..VolumeDefinition::plain(kind) })
}

/// The hardest case of what a disk may hold and still be used.
fn surface(provenance: Provenance, access: Access) -> [(Trait, bool); 2] {
    let is_vouched = provenance == Provenance::VouchedBlank;
    [(Trait::VouchedNoise, is_vouched), (Trait::Blank, !is_vouched && access == Access::ReadWrite)]
}
