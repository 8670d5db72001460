//! Late calls, repairs, and the faults that are not one effect's.

use mountright_engine::Subject;
use mountright_model::{DiskContent, Mode, Path, Plugin, layout};

use super::{Edit, View, cloud};
use crate::action::{Action, Ailment, Fault};
use crate::cluster::{Attachment, ControllerStep, Outage};
use crate::form::Form;
use crate::host::{Bytes, Fs, Health, Host, Keeper, Location, Node, Surface, Verb};
use crate::setting::{Attachable, Setting, SubjectId, SubjectInfo, VolumeId};
use crate::start;
use crate::world::{FaultKind, Kind, Source, Trait};

pub(super) fn list_late_calls(view: &View<'_>, actions: &mut Vec<Action>) {
    for call in &view.host().late_calls {
        let mut subjects = view.setting.subjects.iter();
        let subject = subjects.position(|info| info.driver_target() == Some(&call.target));
        let landing = Action::LandCall(call.verb, subject.expect("calls are about subjects"));
        // Calls that differ only in their volume land in turn.
        if !actions.contains(&landing) {
            actions.push(landing);
        }
    }
    actions.extend(view.cluster().late_writes.iter().cloned().map(Action::LandWrite));
}

pub(super) fn land_call(edit: &mut Edit<'_>, verb: Verb, subject: SubjectId) {
    let target = edit.setting.subjects[subject].driver_target();
    let mut calls = edit.host().late_calls.iter();
    let call = calls.find(|call| call.verb == verb && Some(&call.target) == target);
    let call = call.expect("it was listed").clone();
    // Nobody is left to hear the answer.
    edit.host_mut().call_driver(&call).ok();
}

pub(super) fn list_repairs(view: &View<'_>, actions: &mut Vec<Action>) {
    let passing = view.cluster().down.iter().filter(|(_, outage)| **outage == Outage::ForNow);
    actions.extend(passing.map(|(source, _)| Action::Heal(Ailment::Outage(*source))));
    actions.extend(view.host().traits.is_full.then_some(Action::Heal(Ailment::FullDisk)));
    actions.extend(view.host().traits.lacks_driver.then_some(Action::Heal(Ailment::DriverOutage)));
}

pub(super) fn heal(edit: &mut Edit<'_>, ailment: Ailment) {
    match ailment {
        Ailment::Outage(source) => _ = edit.cluster_mut().down.remove(&source),
        Ailment::FullDisk => edit.host_mut().traits.is_full = false,
        Ailment::DriverOutage => edit.host_mut().traits.lacks_driver = false,
    }
}

/// The faults of one kind that can happen now.
pub(super) fn list(view: &View<'_>, kind: FaultKind) -> Vec<Fault> {
    let (setting, host, cluster) = (view.setting, view.host(), view.cluster());
    let attached_as = |state| {
        let stages = setting.attachable().filter(|_| cluster.is_up(Source::Api));
        stages.filter(move |(_, volume)| cluster.attachments.get(&volume.name) == Some(&state))
    };
    match kind {
        FaultKind::Outage => {
            let up = setting.sources().filter(|source| cluster.is_up(*source));
            up.map(|source| Fault::Begin(Ailment::Outage(source))).collect()
        }
        FaultKind::ApiLoss => {
            let has_api = setting.config.cluster.is_some() && cluster.is_up(Source::Api);
            Vec::from_iter(has_api.then_some(Fault::ApiLoss))
        }
        FaultKind::FullDisk => {
            Vec::from_iter((!host.traits.is_full).then_some(Fault::Begin(Ailment::FullDisk)))
        }
        FaultKind::DriverOutage => {
            let has_driver = !host.manners.is_empty() && !host.traits.lacks_driver;
            Vec::from_iter(has_driver.then_some(Fault::Begin(Ailment::DriverOutage)))
        }
        FaultKind::DeviceRename => {
            renameable_devices(setting, host).map(Fault::DeviceRename).collect()
        }
        FaultKind::DiskReuse => reusable_devices(setting, host).map(Fault::DiskReuse).collect(),
        FaultKind::DeadMount => {
            let volumes =
                (0..setting.volumes.len()).filter(|id| live_store(setting, host, *id).is_some());
            volumes.map(Fault::DeadMount).collect()
        }
        FaultKind::StrayFile => places_for_files(setting, host).map(Fault::StrayFile).collect(),
        FaultKind::StrayMount => places_for_mounts(setting, host).map(Fault::StrayMount).collect(),
        FaultKind::DamagedRecord => {
            whole_records(setting, host).map(Fault::DamagedRecord).collect()
        }
        FaultKind::MissingRecord => {
            let records = whole_records(setting, host);
            records
                .filter(|id| leaves_a_trace(&setting.subjects[*id], host))
                .map(Fault::MissingRecord)
                .collect()
        }
        FaultKind::FailedDetach => attached_as(Attachment::Detaching)
            .map(|(stage, _)| Fault::FailedDetach(stage))
            .collect(),
        FaultKind::ForcedDetach => attached_as(Attachment::Unlisted)
            .filter(|(stage, it)| {
                cluster.in_use.contains(&it.name) && !cluster.wants(setting, *stage)
            })
            .map(|(stage, _)| Fault::ForcedDetach(stage))
            .collect(),
        FaultKind::CloudFailure => cloud::failures(setting, host),
        FaultKind::StaleLink => cloud::stale_links(setting, host),
        // These befall an effect or a watch.
        FaultKind::Failure
        | FaultKind::Refusal
        | FaultKind::PartialFailure
        | FaultKind::Timeout
        | FaultKind::Hang
        | FaultKind::LookupFailure => Vec::new(),
    }
}

pub(super) fn inflict(edit: &mut Edit<'_>, fault: &Fault) {
    const LISTED: &str = "the fault was listed";
    let (setting, data) = (edit.setting, || Node::file(Bytes::Data(Keeper::Owner)));
    match fault {
        Fault::Begin(Ailment::Outage(source)) => {
            _ = edit.cluster_mut().down.insert(*source, Outage::ForNow)
        }
        Fault::Begin(Ailment::FullDisk) => edit.host_mut().traits.is_full = true,
        Fault::Begin(Ailment::DriverOutage) => {
            let host = edit.host_mut();
            host.traits.lacks_driver = true;
            host.late_calls.clear();
        }
        Fault::ApiLoss => _ = edit.cluster_mut().down.insert(Source::Api, Outage::ForGood),
        Fault::DeviceRename(device) => {
            let (host, other) = (edit.host_mut(), start::neighbour(device));
            let [here, there] = [device, &other].map(|it| host.node(it).expect(LISTED).clone());
            host.put(host.resolve(device), there);
            host.put(host.resolve(&other), here);
        }
        Fault::DiskReuse(device) => {
            let host = edit.host_mut();
            let disk = host.disk_at(device).expect(LISTED).clone();
            host.disks.insert(disk.clone(), Surface::Reads(DiskContent::Unrecognised));
            host.put(Location::top(Fs::Disk(disk)).join("data"), data());
        }
        Fault::DeadMount(volume) => {
            let store = live_store(setting, edit.host(), *volume).expect(LISTED).clone();
            kill_mounts(edit.host_mut(), &store);
        }
        Fault::StrayFile(dir) => edit.host_mut().put(stray_file(dir), data()),
        Fault::StrayMount(target) => {
            let host = edit.host_mut();
            host.put(host.resolve(target), Node::Dir(Mode(0o755)));
            host.bind(&start::bystander(), target).expect(LISTED);
        }
        Fault::DamagedRecord(subject) | Fault::MissingRecord(subject) => {
            let (host, dir) =
                (edit.host_mut(), setting.subjects[*subject].record_dir().expect(LISTED));
            let record = host.resolve(&dir.join(layout::CSI_RECORD));
            if matches!(fault, Fault::MissingRecord(_)) {
                host.lose(&record);
            } else {
                host.put(record, Node::file(Bytes::Empty));
            }
            host.history.damaged.insert(dir);
            host.write_off(&layout::pods());
        }
        Fault::Cloud(stage, step) => cloud::take(edit, *stage, *step),
        Fault::StaleLink(stage) => {
            let device = edit.host().dangling_link(setting.cinder_volume(*stage)).cloned();
            edit.host_mut().plug_stranger(&device.expect(LISTED));
        }
        Fault::FailedDetach(stage) => {
            edit.cluster_mut().control(&setting.staged_at(*stage).name, ControllerStep::Unlist);
        }
        Fault::ForcedDetach(stage) => {
            let Attachable { name, handle, .. } = setting.staged_at(*stage);
            edit.cluster_mut().control(name, ControllerStep::Detach);
            let host = edit.host_mut();
            kill_mounts(host, &Fs::Remote(handle.clone()));
            host.severed.insert(handle.clone());
        }
    }
}

/// Where no runtime can be asked, a pod counts as stopped from the moment that a mount of its dies.
fn kill_mounts(host: &mut Host, store: &Fs) {
    host.kill_mounts(store);
    if !host.traits.has_runtime {
        let stricken: Vec<_> =
            host.containers.keys().filter(|pod| host.has_dead_mount(pod)).cloned().collect();
        host.containers.retain(|pod, _| !stricken.contains(pod));
    }
}

/// The disks that may come to hold someone's raw data. To vouch for one is to say that it will not.
fn unvouched_disks(setting: &Setting) -> impl Iterator<Item = (VolumeId, &Form)> {
    setting.forms().filter(|(id, form)| {
        form.kind.is_on_disk() && !setting.volumes[*id].has(Trait::VouchedNoise)
    })
}

fn renameable_devices(setting: &Setting, host: &Host) -> impl Iterator<Item = Path> {
    let disks = unvouched_disks(setting);
    let devices = disks.filter_map(|(_, form)| form.host_path().cloned());
    devices.filter(|device| {
        host.disk_at(device).is_some_and(|disk| !host.is_mounted(&Fs::Disk(disk.clone())))
            && !host.is_pinned(device)
    })
}

fn reusable_devices(setting: &Setting, host: &Host) -> impl Iterator<Item = Path> {
    unvouched_disks(setting).filter(|(_, form)| form.kind == Kind::LocalDisk).filter_map(
        |(volume, form)| {
            let users =
                setting.uses_of(volume).map(|(pod, _)| layout::pod_dir(&setting.pods[pod].uid));
            let mut folders = users.chain(form.stage.iter().map(layout::stage_dir));
            let device =
                form.host_path().filter(|_| folders.all(|dir| host.node(&dir).is_none()))?;
            (!host.holds_data(host.disk_at(device)?)).then(|| device.clone())
        },
    )
}

/// The disk or remote filesystem that the volume has mounted, if that is alive.
fn live_store<'a>(setting: &Setting, host: &'a Host, volume: VolumeId) -> Option<&'a Fs> {
    let places = setting.subjects.iter().filter(|info| info.volume == Some(volume));
    let mounts = places.filter_map(|info| host.mount_at(info.mount_point()?));
    let mut live = mounts.filter(|mount| mount.health == Health::Live).map(|mount| &mount.root.fs);
    live.find(|fs| matches!(fs, Fs::Disk(_) | Fs::Remote(_)))
}

/// Whether anything would be left to say that a driver was called, were the record deleted.
fn leaves_a_trace(info: &SubjectInfo, host: &Host) -> bool {
    info.pod.is_none() || info.driver_target().is_some_and(|it| host.mount_at(it).is_some())
}

fn stray_file(dir: &Path) -> Location {
    Location { fs: Fs::Root, path: dir.join("stray") }
}

/// A file lands under a persistent volume's mount point, hidden or not, or beside its record.
fn places_for_files(setting: &Setting, host: &Host) -> impl Iterator<Item = Path> {
    let persistent = setting.subjects.iter().filter(|info| {
        matches!(&info.subject, Subject::Slot(slot) if matches!(slot.plugin, Plugin::Local | Plugin::Cinder))
            || matches!(info.subject, Subject::Stage(_))
            || info.record_dir().is_some()
    });
    let places = persistent
        .flat_map(|info| info.mount_point().cloned().into_iter().chain(info.record_dir()));
    places.filter(|path| {
        host.node_at(&Location { fs: Fs::Root, path: path.clone() }).is_some()
            && host.node_at(&stray_file(path)).is_none()
    })
}

/// A bind lands in a pod's folder, or inside its scratch space as a privileged container's can.
fn places_for_mounts(setting: &Setting, host: &Host) -> impl Iterator<Item = Path> {
    let places = setting.subjects.iter().filter(|info| {
        matches!(info.subject, Subject::Pod(_))
            || matches!(&info.subject, Subject::Slot(slot) if slot.plugin == Plugin::EmptyDir)
    });
    let dirs = places.filter_map(|info| info.dir()).filter(|dir| host.is_dir(dir));
    dirs.map(|dir| dir.join("stray")).filter(|target| host.node(target).is_none())
}

fn whole_records(setting: &Setting, host: &Host) -> impl Iterator<Item = SubjectId> {
    (0..setting.subjects.len()).filter(|id| {
        let record = setting.subjects[*id].record_dir().map(|dir| dir.join(layout::CSI_RECORD));
        matches!(record.and_then(|path| host.node(&path)?.bytes()), Some(Bytes::Record(_)))
    })
}
