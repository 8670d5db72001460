//! Crashes, late calls, and the faults that are not one effect's.

use mountright_engine::Subject;
use mountright_model::{DiskContent, Mode, Path, Plugin, StageFolder, layout};

use super::{Move, View};
use crate::action::{Action, Ailment, Cost, Crash, Fault};
use crate::cluster::Outage;
use crate::host::{Bytes, Fs, Health, Keeper, Location, Node, Surface};
use crate::start;
use crate::world::{FaultKind, Kind, Source};

pub(super) fn crashes(view: &View<'_>, moves: &mut Vec<Move>) {
    for crash in Crash::allowed(view.setting).filter(|_| view.budget.covers(Cost::Crash)) {
        moves.push(Move::new(Action::Crash(crash)).and_crash(view, crash));
    }
}

pub(super) fn late_calls(view: &View<'_>, moves: &mut Vec<Move>) {
    for call in &view.host().late_calls {
        let subject = view
            .setting
            .subjects
            .iter()
            .position(|info| info.mount_point().as_ref() == Some(&call.target));
        let action = Action::LandCall(call.verb, subject.expect("calls are about subjects"));
        // Nobody is left to hear the answer.
        moves.push(Move::new(action).on_host(view, |host| _ = host.call_driver(call)));
    }
    for names in &view.cluster().late_writes {
        let step = Move::new(Action::LandWrite(names.clone()));
        moves.push(step.on_cluster(view, |cluster| cluster.write_in_use(names.clone())));
    }
}

pub(super) fn repairs(view: &View<'_>, moves: &mut Vec<Move>) {
    for (&source, _) in view.cluster().down.iter().filter(|(_, outage)| **outage == Outage::ForNow)
    {
        let step = Move::new(Action::Heal(Ailment::Outage(source)));
        moves.push(step.on_cluster(view, |cluster| _ = cluster.down.remove(&source)));
    }
    if view.host().traits.is_full {
        moves.push(
            Move::new(Action::Heal(Ailment::FullDisk))
                .on_host(view, |host| host.traits.is_full = false),
        );
    }
}

pub(super) fn faults(view: &View<'_>, moves: &mut Vec<Move>) {
    type Lister = fn(&View<'_>, &mut Vec<Move>);
    let kinds: [(FaultKind, Lister); 9] = [
        (FaultKind::Outage, outages),
        (FaultKind::ApiLoss, api_loss),
        (FaultKind::FullDisk, full_disk),
        (FaultKind::DeviceRename, device_renames),
        (FaultKind::DiskReuse, disk_reuses),
        (FaultKind::DeadMount, dead_mounts),
        (FaultKind::StrayFile, stray_files),
        (FaultKind::StrayMount, stray_mounts),
        (FaultKind::DamagedRecord, damaged_records),
    ];
    for (_, list) in kinds.into_iter().filter(|(kind, _)| view.may(*kind)) {
        list(view, moves);
    }
}

fn fault(fault: Fault) -> Move {
    Move::new(Action::Fault(fault))
}

fn outages(view: &View<'_>, moves: &mut Vec<Move>) {
    for source in view.setting.sources().into_iter().filter(|source| view.cluster().is_up(*source))
    {
        let step = fault(Fault::Begin(Ailment::Outage(source)));
        moves
            .push(step.on_cluster(view, |cluster| _ = cluster.down.insert(source, Outage::ForNow)));
    }
}

fn api_loss(view: &View<'_>, moves: &mut Vec<Move>) {
    if view.setting.config.cluster.is_some() && view.cluster().is_up(Source::Api) {
        let step = fault(Fault::ApiLoss);
        moves.push(
            step.on_cluster(view, |cluster| _ = cluster.down.insert(Source::Api, Outage::ForGood)),
        );
    }
}

fn full_disk(view: &View<'_>, moves: &mut Vec<Move>) {
    if !view.host().traits.is_full {
        moves.push(
            fault(Fault::Begin(Ailment::FullDisk)).on_host(view, |host| host.traits.is_full = true),
        );
    }
}

fn device_renames(view: &View<'_>, moves: &mut Vec<Move>) {
    let host = view.host();
    let disks = view.setting.forms().filter(|(_, form)| form.kind.is_on_disk());
    for device in disks.filter_map(|(_, form)| form.host_path()) {
        let other = start::neighbour(device);
        let (Some(here), Some(there)) = (host.disk_at(device), host.disk_at(&other)) else {
            continue;
        };
        if !host.is_mounted(&Fs::Disk(here.clone())) && !host.is_pinned(device) {
            moves.push(fault(Fault::DeviceRename(device.clone())).on_host(view, |host| {
                host.put(host.resolve(device), Node::Device(there.clone()));
                host.put(host.resolve(&other), Node::Device(here.clone()));
            }));
        }
    }
}

fn disk_reuses(view: &View<'_>, moves: &mut Vec<Move>) {
    let host = view.host();
    for (volume, form) in view.setting.forms().filter(|(_, form)| form.kind == Kind::LocalDisk) {
        let users = view
            .setting
            .uses_of(volume)
            .map(|(pod, _)| layout::pod_dir(&view.setting.pods[pod].uid));
        let is_let_go = users
            .chain(form.stage.iter().map(layout::stage_dir))
            .all(|dir| host.node(&dir).is_none());
        let Some(device) = form.host_path().filter(|_| is_let_go) else { continue };
        if let Some(disk) = host.disk_at(device).filter(|disk| !host.holds_data(disk)) {
            moves.push(fault(Fault::DiskReuse(device.clone())).on_host(view, |host| {
                host.disks.insert(disk.clone(), Surface::Reads(DiskContent::Unrecognised));
                host.put(
                    Location::top(Fs::Disk(disk.clone())).join("data"),
                    Node::file(Bytes::Data(Keeper::Owner)),
                );
            }));
        }
    }
}

fn dead_mounts(view: &View<'_>, moves: &mut Vec<Move>) {
    for volume in 0..view.setting.volumes.len() {
        let places = view.setting.subjects.iter().filter(|info| info.volume == Some(volume));
        let mounts = places.filter_map(|info| view.host().mount_at(&info.mount_point()?));
        let mut mounts =
            mounts.filter(|mount| matches!(mount.root.fs, Fs::Disk(_) | Fs::Remote(_)));
        if let Some(mount) = mounts.find(|mount| mount.health == Health::Live) {
            moves.push(
                fault(Fault::DeadMount(volume))
                    .on_host(view, |host| host.kill_mounts(&mount.root.fs)),
            );
        }
    }
}

/// Whether the subject is a CSI volume's folder, which holds a record beside its mount point.
fn has_record(subject: &Subject) -> bool {
    matches!(subject, Subject::Stage(StageFolder::Csi { .. }))
        || matches!(subject, Subject::Slot(slot) if slot.plugin == Plugin::Csi)
}

/// A file lands under a persistent volume's mount point, hidden or not, or beside its record.
fn stray_files(view: &View<'_>, moves: &mut Vec<Move>) {
    let persistent = view.setting.subjects.iter().filter(|info| {
        matches!(&info.subject, Subject::Slot(slot) if slot.plugin == Plugin::Local)
            || matches!(info.subject, Subject::Stage(_))
            || has_record(&info.subject)
    });
    for info in persistent {
        let beside_record = info.dir().filter(|_| has_record(&info.subject));
        for path in info.mount_point().into_iter().chain(beside_record) {
            let dir = Location { fs: Fs::Root, path: path.clone() };
            let file = dir.join("stray");
            if view.host().node_at(&dir).is_some() && view.host().node_at(&file).is_none() {
                let data = Node::file(Bytes::Data(Keeper::Owner));
                moves
                    .push(fault(Fault::StrayFile(path)).on_host(view, |host| host.put(file, data)));
            }
        }
    }
}

/// A bind lands in a pod's folder, or inside its scratch space as a privileged container's can.
fn stray_mounts(view: &View<'_>, moves: &mut Vec<Move>) {
    let places = view.setting.subjects.iter().filter(|info| {
        matches!(info.subject, Subject::Pod(_))
            || matches!(&info.subject, Subject::Slot(slot) if slot.plugin == Plugin::EmptyDir)
    });
    let targets: Vec<Path> = places.filter_map(|info| Some(info.dir()?.join("stray"))).collect();
    for target in targets {
        let mut host = view.host().clone();
        let made = host.create(&target, Node::Dir(Mode(0o755)));
        if made.and_then(|()| host.bind(&start::bystander(), &target)).is_ok() {
            moves.push(Move { host: Some(host), ..fault(Fault::StrayMount(target)) });
        }
    }
}

fn damaged_records(view: &View<'_>, moves: &mut Vec<Move>) {
    for (id, info) in
        view.setting.subjects.iter().enumerate().filter(|(_, info)| has_record(&info.subject))
    {
        let Some(dir) = info.dir() else { continue };
        let record = dir.join(layout::CSI_RECORD);
        if matches!(view.host().node(&record).and_then(Node::bytes), Some(Bytes::Record(_))) {
            moves.push(fault(Fault::DamagedRecord(id)).on_host(view, |host| {
                host.put(host.resolve(&record), Node::file(Bytes::Empty));
                host.history.damaged.insert(dir);
            }));
        }
    }
}
