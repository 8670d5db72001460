//! The state in which a world begins.

mod found;

use std::sync::Arc;

use mountright_engine::Attacher;
use mountright_model::{
    DiskContent, DiskId, Effect, FsType, Mode, MountOptions, Path, PodPhase, PodUid, VolumeHandle,
    layout,
};

use crate::cluster::{Cluster, Edition};
use crate::form::{Form, LARGE, SMALL};
use crate::host::{
    self, Bytes, Expansion, Extent, Fs, Guest, Host, Keeper, Location, Manner, Mount, Node, Sizes,
    Surface, dev, disk_behind,
};
use crate::moves::Budget;
use crate::setting::{Freedom, PodId, Setting, VolumeInfo, foreign_slot, mount_point};
use crate::state::State;
use crate::world::{CrashKind, FaultKind, Kind, PodMark, Runtime, Start, Trait};

/// The device of the disk that can swap names with the one at `device`.
pub(crate) fn neighbour(device: &Path) -> Path {
    Path::host(&format!("{device}~neighbour")).expect("a device's name with a suffix")
}

/// A directory of someone's data, on the root's own filesystem, that no pod asks for.
pub(crate) fn bystander() -> Path {
    Path::host("/home/bystander").expect("a plain path")
}

pub(crate) fn initial_state(setting: &Setting) -> State {
    let mut cluster = Cluster::default();
    if setting.freedom == Freedom::Budgeted {
        cluster.progress = vec![0; setting.scripts.len()];
    }
    let present = setting.pods.iter().enumerate().filter(|(_, pod)| pod.start != Start::Absent);
    cluster.pods = present.map(|(id, _)| (id, PodPhase::Active)).collect();
    for (id, volume) in setting.volumes.iter().enumerate() {
        if !volume.has(Trait::Missing)
            && setting.forms_of(id).iter().any(|form| form.spec.objects().next().is_some())
        {
            cluster.objects.insert(id, Edition::First);
        }
    }

    // Running pods are set up by the engine itself, along one fixed schedule without faults.
    let mut state =
        State::boot(setting, Arc::new(furnished_host(setting)), Arc::new(cluster), Budget::SPENT);
    if !state.cluster.pods.is_empty() {
        state.calm_down(setting);
    }
    state.budget = Budget::full(setting);

    let is_kubelets =
        |pod: &PodId| matches!(setting.pods[*pod].start, Start::Inherited | Start::Orphaned);
    let inherited: Vec<PodId> = (0..setting.pods.len()).filter(is_kubelets).collect();
    if inherited.is_empty() && !setting.world.has_marks() {
        return state;
    }
    let (mut host, mut cluster) = (Host::clone(&state.host), Cluster::clone(&state.cluster));
    for pod in inherited {
        leave_as_a_kubelet_would(setting, pod, &mut host, &mut cluster);
    }
    let (host, cluster) = found::apply(setting, host, cluster);
    State::boot(setting, host, cluster, state.budget)
}

fn make_dirs(host: &mut Host, path: &Path) {
    host.make_dirs(path, Mode(0o755), Extent::Whole).expect("nothing is in the way yet");
}

fn put_data(host: &mut Host, dir: &Location) {
    host.put(dir.join("data"), Node::file(Bytes::Data(Keeper::Owner)));
}

fn put_data_dir(host: &mut Host, path: &Path) {
    make_dirs(host, path);
    put_data(host, &host.resolve(path));
}

fn furnished_host(setting: &Setting) -> Host {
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
    if let Some(disk) = form.spec.kind.cinder().map(host::disk_of) {
        let (surface, keeper) = disk_of(volume);
        fill_disk(host, disk.clone(), surface, keeper);
        let sizes = Sizes { filesystem: SMALL, device: SMALL };
        host.sizes.extend(volume.has(Trait::Sized).then_some((disk, sizes)));
    }
    let Some(path) = form.host_path() else { return };
    make_dirs(host, &path.parent().expect("stores are in a folder"));
    if form.kind.is_on_disk() {
        let (surface, keeper) = disk_of(volume);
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

fn disk_of(volume: &VolumeInfo) -> (Surface, Keeper) {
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

/// A kubelet makes a pod's mount of a volume, or its link to a device, last, and removes it first.
fn remove_from_pod(host: &mut Host, form: &Form) {
    let place = layout::slot_dir(&form.slot);
    let effects = match form.kind.is_block() {
        true => {
            let publications = layout::csi_block_publications(&form.slot.inner);
            vec![Effect::Sync(publications), Effect::RemoveFile(place)]
        }
        false => {
            let part = form.sub_path.iter().map(|part| layout::subpath_mount(&form.slot, part));
            let unmounts = part.chain([mount_point(&form.slot)]).map(Effect::Unmount);
            unmounts.chain([Effect::RemoveDir(place)]).collect()
        }
    };
    for effect in effects {
        host.perform(&effect, Extent::Whole, &|_| Ok(None));
    }
}

fn mount_foreign_volume(host: &mut Host, pod: &PodUid) {
    let target = layout::slot_dir(&foreign_slot(pod));
    let store = Location::top(Fs::Remote(VolumeHandle::new("flex~").expect("not empty")));
    make_dirs(host, &target);
    put_data(host, &store);
    host.attach(&target, Mount::new(store, MountOptions::default())).expect("it exists");
}

fn leave_as_a_kubelet_would(setting: &Setting, id: PodId, host: &mut Host, cluster: &mut Cluster) {
    let pod = &setting.pods[id];
    let dir = layout::pod_dir(&pod.uid);
    for effect in [Effect::RemoveFile(dir.join(layout::POD_RECORD)), Effect::Sync(dir.clone())] {
        host.perform(&effect, Extent::Whole, &|_| Ok(None));
    }
    host.put(host.resolve(&dir.join("etc-hosts")), Node::file(Bytes::Empty));
    for used in &pod.uses {
        let form = &used.forms()[0];
        if setting.volumes[used.volume].has(Trait::HalfUndone) && Trait::HalfUndone.suits(form.kind)
        {
            remove_from_pod(host, form);
            host.containers.remove(&pod.uid);
        }
    }
    for form in pod.uses.iter().map(|used| &used.forms()[0]).filter(|form| form.kind.is_shared()) {
        let (source, target) =
            (layout::slot_mount(&form.slot), layout::subpath_dir(&form.slot).join("app/0"));
        if host.mount_at(&source).is_some() && host.node(&target).is_none() {
            make_dirs(host, &target);
            host.bind(&source, &target).expect("both exist");
        }
    }
    if pod.start == Start::Orphaned {
        mount_foreign_volume(host, &pod.uid);
        host.containers.remove(&pod.uid);
        host.disown(&dir);
        cluster.pods.remove(&id);
        cluster.doubt_unwanted(setting);
    }
}
