//! subPath: a part of a ready volume, bound where no container can swap it for a link.

use mountright_model::{
    Effect, MountMatch, MountOptions, MountSpec, Slot, Store, SubPath, VolumeSpec, layout,
};

use super::container_path;
use crate::operation::io::{Flow, Io, PRIVATE_DIR};
use crate::operation::removal;

pub(crate) fn bind(
    io: &mut Io<'_>,
    slot: &Slot,
    spec: &VolumeSpec,
    sub_path: &SubPath,
) -> Flow<()> {
    let (volume, path) = (container_path(slot, spec), sub_path.path.clone());
    let target = layout::subpath_mount(slot, sub_path);
    let store = Store::Part(volume.clone(), path.clone());
    let bind = MountSpec { store, target: target.clone(), options: MountOptions::default() };
    if io.inspect(&bind)? == MountMatch::Same {
        return Ok(());
    }
    // It may be a bind of a file that has been replaced since, as a ConfigMap's are.
    removal::clear_mount_points(io, &target)?;
    io.make_dirs(&layout::subpath_dir(slot).join(&sub_path.container), PRIVATE_DIR)?;
    io.run(Effect::BindSubPath { volume, path, target })
}
