//! What a staging, or a volume's place in a pod's folder, shows of what has befallen it.

use std::collections::BTreeSet;

use mountright_model::{Path, Plugin, Slot, StageFolder, Unnamed, layout};

use super::world::{Kind, Mark};
use crate::doctor::examination::Examination;

pub(super) type Marks = BTreeSet<Mark>;

/// Looks only at the listing of the parent, so at nothing that is mounted at `path`.
pub(super) fn exists(of: &Examination<'_>, path: &Path) -> bool {
    let place = path.parent().zip(path.file_name());
    place.is_some_and(|(dir, name)| of.list(&dir).iter().any(|entry| entry.name == name))
}

/// Where the volume in `slot` may be mounted for its pod.
pub(super) fn mount_points(slot: &Slot) -> Vec<Path> {
    if slot.plugin.is_block() {
        vec![layout::block_map(slot), layout::csi_target(slot)]
    } else {
        vec![layout::slot_mount(slot)]
    }
}

pub(super) fn is_mounted(of: &Examination<'_>, slot: &Slot) -> bool {
    mount_points(slot).iter().any(|point| of.mounts.has(point))
}

pub(super) fn in_pod(of: &Examination<'_>, slot: &Slot, kind: Kind) -> Marks {
    let is_present = of.found.present_volumes(&slot.pod).any(|it| it == slot);
    let point = layout::slot_mount(slot);
    match (is_present, kind) {
        (_, Kind::HostPath) | (true, Kind::EmptyDir | Kind::ConfigMap) => Marks::new(),
        (false, _) if kind.is_block() && is_mounted(of, slot) => [Mark::Unlinked].into(),
        (false, _) => [Mark::Absent].into(),
        (true, _) if kind.is_block() => {
            Marks::from_iter((!is_mounted(of, slot)).then_some(Mark::Unmounted))
        }
        (true, _) if slot.plugin == Plugin::Csi => {
            &of_csi_mount(of, &point) | &of_record(of, &Unnamed::Slot(slot.clone()), &point)
        }
        (true, _) => {
            let mut marks = of_mount(of, &point);
            marks.retain(|it| *it != Mark::StrayUnderMount || slot.plugin == Plugin::Local);
            marks
        }
    }
}

pub(super) fn of_staging(of: &Examination<'_>, folder: &StageFolder, kind: Kind) -> Marks {
    let point = layout::stage_mount(folder);
    let record = || of_record(of, &Unnamed::Stage(folder.clone()), &point);
    match kind {
        Kind::LocalDirectory => Marks::new(),
        _ if !exists(of, &layout::stage_dir(folder)) && !exists(of, &point) => {
            [Mark::Absent].into()
        }
        Kind::LocalDisk => of_mount(of, &point),
        Kind::Csi | Kind::CsiAttached => &of_csi_mount(of, &point) | &record(),
        Kind::CsiBlock | Kind::CsiBlockAttached => record(),
        Kind::LocalBlock
        | Kind::EmptyDir
        | Kind::Memory
        | Kind::HostPath
        | Kind::ConfigMap
        | Kind::Secret
        | Kind::DownwardApi
        | Kind::Projected
        | Kind::Nfs
        | Kind::CsiInline => Marks::new(),
    }
}

fn of_mount(of: &Examination<'_>, point: &Path) -> Marks {
    if of.mounts.has(point) {
        let is_stacked = of.mounts.height(point) > 1;
        Marks::from_iter(is_stacked.then_some(Mark::Stacked))
    } else if of.list(point).is_empty() {
        [Mark::Unmounted].into()
    } else {
        [Mark::Unmounted, Mark::StrayUnderMount].into()
    }
}

fn of_csi_mount(of: &Examination<'_>, point: &Path) -> Marks {
    if exists(of, point) { of_mount(of, point) } else { [Mark::Released].into() }
}

/// The record of `place`, beside which only the mount point `point` belongs.
fn of_record(of: &Examination<'_>, place: &Unnamed, point: &Path) -> Marks {
    let (record, mut marks) = (place.record(), Marks::new());
    let Some(dir) = record.parent() else { return marks };
    let entries: Vec<_> = of.list(&dir).iter().map(|entry| dir.join(&entry.name)).collect();
    if !entries.contains(&record) {
        marks.insert(Mark::MissingRecord);
    } else if of.seen.lost_records.contains(place) {
        marks.insert(Mark::EmptyRecord);
    }
    let expected = [record, point.clone(), dir.join(&layout::draft(layout::CSI_RECORD))];
    let has_stray = entries.iter().any(|entry| !expected.contains(entry));
    marks.extend(has_stray.then_some(Mark::StrayBesideRecord));
    marks
}
