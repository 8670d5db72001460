//! Makes true of a node that has been set up what its world says is `found` there.

use std::collections::BTreeSet;
use std::sync::Arc;

use mountright_engine::Subject;
use mountright_model::{Effect, Path, PodPhase, StageFolder, layout};

use super::kubelet::mount_foreign_volume;
use super::stores::{make_dirs, put_data_dir};
use crate::action::{Action, Crash, Fault};
use crate::cluster::Cluster;
use crate::form::Form;
use crate::host::{Extent, Fs, Host, Location};
use crate::moves::Budget;
use crate::setting::{PodId, Setting, SubjectId, VolumeId, foreign_slot, mount_point};
use crate::state::State;
use crate::world::{Mark, PodDefinition, PodMark};

/// A staging, or a volume's place in a pod's folder.
struct Place {
    subject: SubjectId,
    mount_point: Path,
    /// Where all of it lies, what is made last first.
    parts: Vec<Path>,
}

impl Place {
    fn in_pod(setting: &Setting, Form { slot, kind, .. }: &Form) -> Self {
        let mut parts = vec![layout::subpath_dir(slot), layout::slot_dir(slot)];
        parts.extend([layout::marker_dir(slot), layout::cinder_marker_dir(slot)]);
        if kind.is_block() {
            parts.extend([mount_point(slot), layout::csi_target(slot)]);
        }
        let subject = setting.subject_id(&Subject::Slot(slot.clone()));
        Self { subject, mount_point: mount_point(slot), parts }
    }

    fn of_staging(setting: &Setting, folder: &StageFolder) -> Self {
        let mount_point = layout::stage_mount(folder);
        let mut parts = vec![mount_point.clone(), layout::stage_dir(folder)];
        if let StageFolder::CsiBlock(name) = folder {
            parts.push(layout::csi_block_publications(name));
        }
        Self { subject: setting.subject_id(&Subject::Stage(folder.clone())), mount_point, parts }
    }
}

/// A node on its way to the state in which it is found.
struct Ruin<'a> {
    setting: &'a Setting,
    state: State,
}

pub(super) fn apply(setting: &Setting, host: Host, cluster: Cluster) -> (Arc<Host>, Arc<Cluster>) {
    let harm = host.history.harm.clone();
    let state = State::boot(setting, Arc::new(host), Arc::new(cluster), Budget::ENDLESS);
    let mut ruin = Ruin { setting, state };
    if setting.world.has_marks() {
        setting.world.pods.values().enumerate().for_each(|(id, pod)| ruin.mark_pod(id, pod));
        (0..setting.volumes.len()).for_each(|id| ruin.mark_volume(id));
        ruin.cluster().doubt_unwanted(setting);
        let host = ruin.host();
        host.write_off(&layout::pods());
        host.suffer(Crash::Restart);
        // What the marks have destroyed is not the engine's doing.
        host.history.harm = harm;
    }
    (ruin.state.host, ruin.state.cluster)
}

impl Ruin<'_> {
    fn host(&mut self) -> &mut Host {
        Arc::make_mut(&mut self.state.host)
    }

    fn cluster(&mut self) -> &mut Cluster {
        Arc::make_mut(&mut self.state.cluster)
    }

    fn inflict(&mut self, fault: Fault) {
        self.state.take(self.setting, &Action::Fault(fault));
    }

    fn mark_pod(&mut self, id: PodId, pod: &PodDefinition) {
        let (setting, info) = (self.setting, &self.setting.pods[id]);
        let dir = layout::pod_dir(&info.uid);
        let is_unwanted = pod.has(PodMark::Terminating) || pod.has(PodMark::Deleted);
        if is_unwanted {
            self.host().disown(&dir);
        }
        if pod.is_stopped() || (is_unwanted && !self.host().traits.has_runtime) {
            self.host().containers.remove(&info.uid);
        }
        for used in &info.uses {
            let place = Place::in_pod(setting, &used.forms()[0]);
            if pod.has(PodMark::NoFolder) {
                self.mark(&place, &[Mark::Absent].into());
            } else if let Some(marks) = pod.found_in.get(setting.volumes[used.volume].name.as_str())
            {
                self.mark(&place, marks);
            }
        }
        for mark in &pod.found {
            match mark {
                PodMark::Terminating => _ = self.cluster().pods.insert(id, PodPhase::Ending),
                PodMark::Deleted => _ = self.cluster().pods.remove(&id),
                PodMark::Stopped => {}
                PodMark::NoFolder => remove(self.host(), &dir),
                PodMark::UnknownFolder => {
                    put_data_dir(self.host(), &layout::slot_dir(&foreign_slot(&info.uid)));
                }
                PodMark::UnknownMount => mount_foreign_volume(self.host(), &info.uid),
                PodMark::StrayMount => {
                    make_dirs(self.host(), &dir);
                    self.inflict(Fault::StrayMount(dir.join("stray")));
                }
            }
        }
    }

    fn mark_volume(&mut self, id: VolumeId) {
        let setting = self.setting;
        let (marks, form) = (&setting.volumes[id].definition.found, &setting.forms_of(id)[0]);
        if marks.is_empty() {
            return;
        }
        if let Some(folder) = &form.stage {
            self.mark(&Place::of_staging(setting, folder), marks);
        }
        if marks.contains(&Mark::Dead) {
            self.kill(id);
        }
        let Some(volume) = form.csi_volume().filter(|_| form.kind.is_attached()) else { return };
        let is_mounted = self.host().is_mounted(&Fs::Remote(volume.handle.clone()));
        let (cluster, name) = (self.cluster(), volume.unique_name());
        let is_detached =
            marks.contains(&Mark::Detached) && cluster.attachments.remove(&name).is_some();
        let is_unreported = marks.contains(&Mark::NotInUse) && cluster.in_use.remove(&name);
        cluster.exposed.extend((is_mounted && (is_detached || is_unreported)).then_some(name));
    }

    /// Kills every mount of the volume's stores, of which an inline volume has one for each pod.
    fn kill(&mut self, id: VolumeId) {
        let setting = self.setting;
        let host = self.host();
        let places = setting.subjects.iter().filter(|info| info.volume == Some(id));
        let mounts = places.filter_map(|info| host.mount_at(info.mount_point()?));
        let stores: BTreeSet<_> = mounts.map(|mount| mount.root.fs.clone()).collect();
        for _ in stores.iter().filter(|fs| matches!(fs, Fs::Disk(_) | Fs::Remote(_))) {
            self.inflict(Fault::DeadMount(id));
        }
    }

    fn mark(&mut self, Place { subject, mount_point, parts }: &Place, marks: &BTreeSet<Mark>) {
        let info = &self.setting.subjects[*subject];
        let is_there = |host: &Host, path: &Path| host.node_at(&beneath(path)).is_some();
        for mark in marks {
            let host = self.host();
            let record_dir = info.record_dir().filter(|dir| is_there(host, dir));
            match (mark, record_dir) {
                (Mark::Absent, _) => parts.iter().for_each(|part| remove(host, part)),
                (Mark::Unmounted, _) if info.pod.is_none() => unmount(host, mount_point),
                (Mark::Unmounted, _) => parts.iter().for_each(|part| unmount(host, part)),
                (Mark::Released, _) => {
                    remove(host, &parts[0]);
                    remove(host, mount_point);
                }
                (Mark::Unlinked, _) => info.dir().into_iter().for_each(|link| remove(host, link)),
                (Mark::EmptyRecord, Some(_)) => self.inflict(Fault::DamagedRecord(*subject)),
                (Mark::MissingRecord, Some(_)) => self.inflict(Fault::MissingRecord(*subject)),
                (Mark::StrayBesideRecord, Some(dir)) => self.inflict(Fault::StrayFile(dir)),
                (Mark::StrayUnderMount, _) if is_there(host, mount_point) => {
                    self.inflict(Fault::StrayFile(mount_point.clone()));
                }
                (Mark::Stacked, _) if host.mount_at(mount_point).is_some() => {
                    host.bind(mount_point, mount_point).expect("it is mounted");
                }
                // What could not be set up cannot be damaged.
                (Mark::EmptyRecord | Mark::MissingRecord | Mark::StrayBesideRecord, None)
                | (Mark::StrayUnderMount | Mark::Stacked, _) => {}
                // These are of the whole volume.
                (Mark::Dead | Mark::NotInUse | Mark::Detached, _) => {}
            }
        }
    }
}

/// `path` in the root's own filesystem, whatever is mounted there.
fn beneath(path: &Path) -> Location {
    Location { fs: Fs::Root, path: path.clone() }
}

fn unmount(host: &mut Host, top: &Path) {
    let points: Vec<_> = host.mounts_under(top).cloned().collect();
    for point in points.into_iter().rev() {
        for effect in [Effect::UnpinDevice(point.clone()), Effect::Unmount(point)] {
            host.perform(&effect, Extent::Whole, &|_| Ok(None));
        }
    }
}

/// Leaves nothing at or below `top`, on the node or in the driver's memory.
fn remove(host: &mut Host, top: &Path) {
    unmount(host, top);
    host.driver_holds.retain(|target, _| !target.starts_with(top));
    host.driver_tokens.retain(|target, _| !target.starts_with(top));
    let doomed: Vec<_> = host.tree(&beneath(top)).map(|(at, _)| at.clone()).collect();
    doomed.iter().for_each(|at| host.lose(at));
}

#[cfg(test)]
mod tests;
