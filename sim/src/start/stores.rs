//! The host before any engine has run: its disks, exports and folders of data.

use std::sync::Arc;

use mountright_engine::Attacher;
use mountright_model::{DiskContent, DiskId, FsType, Mode, Path};

use crate::form::{Form, LARGE, SMALL};
use crate::host::{
    Bytes, Expansion, Extent, Fs, Guest, Host, Keeper, Location, Manner, Node, Sizes, Surface, dev,
    disk_behind, disk_of,
};
use crate::setting::{Setting, VolumeInfo};
use crate::world::{CrashKind, FaultKind, Kind, PodMark, Runtime, Trait};

/// The device of the disk that can swap names with the one at `device`.
pub(crate) fn neighbour(device: &Path) -> Path {
    Path::host(&format!("{device}~neighbour")).expect("a device's name with a suffix")
}

/// A directory of someone's data, on the root's own filesystem, that no pod asks for.
pub(crate) fn bystander() -> Path {
    Path::host("/home/bystander").expect("a plain path")
}

pub(super) fn make_dirs(host: &mut Host, path: &Path) {
    host.make_dirs(path, Mode(0o755), Extent::Whole).expect("nothing is in the way yet");
}

pub(super) fn put_data(host: &mut Host, dir: &Location) {
    host.put(dir.join("data"), Node::file(Bytes::Data(Keeper::Owner)));
}

pub(super) fn put_data_dir(host: &mut Host, path: &Path) {
    make_dirs(host, path);
    put_data(host, &host.resolve(path));
}

pub(super) fn furnished_host(setting: &Setting) -> Host {
    let mut host = Host::default();
    host.traits.can_lose_power = setting.allows_crash(CrashKind::PowerCut);
    host.traits.has_runtime = setting.world.runtime == Runtime::Answers;
    let mut pods = setting.world.pods.values();
    if setting.allows(FaultKind::StrayMount) || pods.any(|it| it.has(PodMark::StrayMount)) {
        put_data_dir(&mut host, &bystander());
    }
    for (id, form) in setting.forms() {
        furnish(setting, &mut host, &setting.volumes[id], form);
    }
    if setting.config.attacher == Attacher::Node {
        make_dirs(&mut host, &dev());
        *host.guest_mut() = Guest::with_volumes(setting.cinder_volumes().map(|(_, id)| id));
    }
    let forms = setting.uses().flat_map(|(_, used)| used.forms().iter().zip([used.volume; 2]));
    let manners = forms.filter_map(|(form, id)| {
        Some((form.csi_volume()?.handle.clone(), manner(&setting.volumes[id], form)))
    });
    host.manners = Arc::new(manners.collect());
    host
}

fn manner(volume: &VolumeInfo, form: &Form) -> Manner {
    Manner {
        stages: !volume.has(Trait::NoStaging),
        applies_group: volume.has(Trait::MountGroup),
        expansion: if volume.has(Trait::NoExpansion) {
            Expansion::Unsupported
        } else if volume.has(Trait::OfflineExpansion) {
            Expansion::Offline
        } else {
            Expansion::Online
        },
        attach: form.spec.attach(),
    }
}

/// Puts a volume's store in place.
fn furnish(setting: &Setting, host: &mut Host, volume: &VolumeInfo, form: &Form) {
    if let Some(csi) = form.csi_volume().filter(|_| form.kind.is_shared()) {
        put_data(host, &Location::top(Fs::Remote(csi.handle.clone())));
        if form.kind.is_block() {
            host.put(Location::of_device(&csi.handle), Node::Device(disk_behind(&csi.handle)));
        }
        if volume.has(Trait::Sized) {
            // The resize controller enlarges the disk before it asks anything of the node.
            let sizes = Sizes { filesystem: SMALL, device: LARGE };
            host.sizes.insert(disk_behind(&csi.handle), sizes);
        }
    }
    if let Some(export) = form.export() {
        put_data(host, &Location::top(Fs::of_export(export)));
    }
    if let Some(disk) = form.spec.kind.cinder().map(disk_of) {
        let (surface, keeper) = disk_at_start(volume);
        fill_disk(host, disk.clone(), surface, keeper);
        let sizes = Sizes { filesystem: SMALL, device: SMALL };
        host.sizes.extend(volume.has(Trait::Sized).then_some((disk, sizes)));
    }
    let Some(path) = form.host_path() else { return };
    make_dirs(host, &path.parent().expect("stores are in a folder"));
    if form.kind.is_on_disk() {
        let (surface, keeper) = disk_at_start(volume);
        put_disk(host, path, surface, keeper);
        if setting.allows(FaultKind::DeviceRename) {
            put_disk(
                host,
                &neighbour(path),
                Surface::Reads(DiskContent::Unrecognised),
                Keeper::Owner,
            );
        }
        if volume.has(Trait::Sized) {
            let disks =
                [path.clone(), neighbour(path)].map(|device| host.disk_at(&device).cloned());
            host.sizes.extend(
                disks
                    .into_iter()
                    .flatten()
                    .map(|id| (id, Sizes { filesystem: SMALL, device: SMALL })),
            );
        }
    } else if form.kind == Kind::LocalDirectory {
        put_data_dir(host, path);
    } else if !volume.has(Trait::Missing) && volume.has(Trait::File) {
        host.put(host.resolve(path), Node::file(Bytes::Data(Keeper::Owner)));
    } else if !volume.has(Trait::Missing) {
        put_data_dir(host, path);
    }
}

/// What the volume's disk reads as, and who needs what is on it.
fn disk_at_start(volume: &VolumeInfo) -> (Surface, Keeper) {
    if volume.has(Trait::Unreadable) {
        (Surface::Unreadable, Keeper::Owner)
    } else if volume.has(Trait::DamagedSuperblock) {
        (Surface::Reads(DiskContent::Unrecognised), Keeper::Owner)
    } else if volume.has(Trait::VouchedNoise) {
        (Surface::Reads(DiskContent::Unrecognised), Keeper::Nobody)
    } else if volume.has(Trait::Blank) {
        (Surface::Reads(DiskContent::Zeros), Keeper::Nobody)
    } else {
        (Surface::Reads(DiskContent::Filesystem(FsType::ext4())), Keeper::Owner)
    }
}

fn put_disk(host: &mut Host, device: &Path, surface: Surface, keeper: Keeper) {
    let id = DiskId::new(&format!("serial of {device}")).expect("not empty");
    host.put(host.resolve(device), Node::Device(id.clone()));
    fill_disk(host, id, surface, keeper);
}

fn fill_disk(host: &mut Host, id: DiskId, surface: Surface, keeper: Keeper) {
    if keeper != Keeper::Nobody {
        put_data(host, &Location::top(Fs::Disk(id.clone())));
    }
    host.disks.insert(id, surface);
}
