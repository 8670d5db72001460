//! What is wrong, by an examination.

use std::collections::BTreeSet;

use mountright_engine::{Subject, TaskKind};
use mountright_model::{Path, Plugin, PodUid, Slot, StageFolder, Unnamed, layout};

use super::examination::{Departure, Examination, place};
use super::finding::{Finding, Kind, Remedy};
use super::mounts::within;
use super::strays::strays;
use crate::host::health::{self, Ailment};
use crate::host::loops;

const SCANS: [TaskKind; 4] =
    [TaskKind::ListPods, TaskKind::ListStages, TaskKind::ScanPod, TaskKind::ScanStage];

struct Diagnosis<'a> {
    of: &'a Examination<'a>,
    findings: Vec<Finding>,
}

pub(super) fn findings(of: &Examination<'_>) -> Vec<Finding> {
    let mut diagnosis = Diagnosis { of, findings: Vec::new() };
    diagnosis.scans();
    for pod in of.found.present_pods() {
        diagnosis.pod(&pod);
    }
    for (folder, holders) in of.found.present_stages() {
        diagnosis.staging(folder, holders);
        diagnosis.reservation(folder, holders);
    }
    diagnosis.records();
    diagnosis.loop_devices();
    diagnosis.mounts();
    let mut findings = diagnosis.findings;
    findings.sort_by(|one, other| (one.kind, &one.path).cmp(&(other.kind, &other.path)));
    findings
}

impl Diagnosis<'_> {
    fn find(&mut self, kind: Kind, path: &Path, detail: impl Into<String>, remedy: Remedy) {
        let path = self.of.site.shown(path);
        self.findings.push(Finding::new(kind, path, detail.into(), remedy));
    }

    fn scans(&mut self) {
        let found = &self.of.found;
        let pods = found.present_pods().into_iter().map(Subject::Pod);
        let stages = found.present_stages().map(|(folder, _)| Subject::Stage(folder.clone()));
        for subject in [Subject::PodList, Subject::StageList].into_iter().chain(pods).chain(stages)
        {
            let detail = match (found.problem_of(&subject), self.of.pass.running.get(&subject)) {
                // Nothing but scans had ended by then.
                (Some(problem), _) => format!("The scan failed: {problem}."),
                (None, Some(kind)) if SCANS.contains(kind) => "The scan did not end.".to_owned(),
                (None, _) => continue,
            };
            self.find(Kind::Unreadable, &place(&subject), detail, Remedy::Repair);
        }
    }

    fn pod(&mut self, pod: &PodUid) {
        let (of, dir, remedy) = (self.of, layout::pod_dir(pod), self.of.pod_remedy(pod));
        for stray in strays(of, pod) {
            self.find(
                Kind::StrayFile,
                &stray,
                "No volume holds it. `clean` quarantines it.",
                remedy,
            );
        }
        let Some(departure) = of.departure(pod) else { return };
        let (volumes, mounts) =
            (of.found.present_volumes(pod).count(), of.mounts.below(&dir).count());
        let holds = format!("Volumes left: {volumes}. Mounts left: {mounts}.");
        let (kind, detail) = match (departure, of.found.source_of(pod)) {
            // It may just be within its grace period.
            (Departure::Unconfirmed(_), Some(_)) => return,
            (Departure::Unconfirmed(why), None) => (
                Kind::OrphanedPod,
                format!("No source lists the pod, but it may run: {why}. {holds}"),
            ),
            (_, None) => (Kind::OrphanedPod, format!("The pod is gone. {holds}")),
            (_, Some(_)) => (Kind::UnfinishedTeardown, format!("The pod has stopped. {holds}")),
        };
        self.find(kind, &dir, detail, remedy);
        for slot in
            of.found.present_volumes(pod).filter(|it| matches!(it.plugin, Plugin::Unknown(_)))
        {
            let detail = format!("It is of {}, which mountright lacks.", slot.plugin);
            self.find(Kind::UnknownPlugin, &layout::slot_dir(slot), detail, remedy);
        }
    }

    fn staging(&mut self, folder: &StageFolder, holders: &BTreeSet<Slot>) {
        let (of, dir, pods) = (self.of, layout::stage_dir(folder), layout::pods());
        // A pod's mount whose record is lost holds it too, though the engine cannot tell.
        let is_shown = || {
            of.mounts.below(&dir).any(|it| of.mounts.below(&pods).any(|view| view.is_view_of(it)))
        };
        let is_wanted = of.found.wanted_slots(folder).next().is_some();
        if holders.is_empty() && !is_wanted && !(self.has_nameless_slot() && is_shown()) {
            let name = of.found.csi_volume_of(&Subject::Stage(folder.clone()));
            let name = name.map_or_else(|| folder.to_string(), |it| it.unique_name().to_string());
            let mounts = of.mounts.below(&dir).count();
            let detail = format!("No pod has {name}. Mounts left: {mounts}.");
            self.find(Kind::LeakedStaging, &dir, detail, self.of.stage_remedy(folder));
        }
    }

    fn has_nameless_slot(&self) -> bool {
        let is_nameless =
            |it: &Unnamed| matches!(it, Unnamed::Slot(it) if self.of.found.is_nameless(it));
        self.of.seen.lost_records.iter().any(is_nameless)
    }

    fn reservation(&mut self, folder: &StageFolder, holders: &BTreeSet<Slot>) {
        let (of, dir) = (self.of, layout::stage_dir(folder));
        let volume = of.found.csi_volume_of(&Subject::Stage(folder.clone()));
        let Some((volume, cluster)) = volume.zip(of.cluster.as_ref()) else { return };
        let (name, mut points) = (volume.unique_name(), holders.iter().map(layout::csi_target));
        let is_mounted = of.mounts.below(&dir).next().is_some()
            || of.mounts.has(&layout::stage_mount(folder))
            || points.any(|point| of.mounts.has(&point));
        if is_mounted && cluster.attaches(&volume.driver) && !cluster.status.in_use.contains(&name)
        {
            let state = match cluster.status.attached.get(&name) {
                Some(_) => "is not in the Node's volumesInUse",
                None => "is neither in the Node's volumesInUse nor attached any more",
            };
            let remedy = Some(self.of.stage_remedy(folder)).filter(|it| *it != Remedy::ReplacePod);
            let detail = format!("{name} is mounted, and {state}.");
            self.find(
                Kind::UnreportedInUse,
                &dir,
                detail,
                remedy.unwrap_or(Remedy::RestartKubelet),
            );
        }
    }

    fn records(&mut self) {
        for lost in &self.of.seen.lost_records {
            let (subject, remedy) = match lost {
                Unnamed::Slot(slot) => (Subject::Slot(slot.clone()), self.of.pod_remedy(&slot.pod)),
                Unnamed::Stage(folder) => {
                    (Subject::Stage(folder.clone()), self.of.stage_remedy(folder))
                }
                _ => continue,
            };
            let clue = match self.of.found.csi_volume_of(&subject) {
                Some(volume) => format!("The volume is {}.", volume.unique_name()),
                None => "Nothing else names the volume.".to_owned(),
            };
            let detail = format!("It is empty, missing or unreadable. {clue}");
            self.find(Kind::DamagedRecord, &lost.record(), detail, remedy);
        }
    }

    fn loop_devices(&mut self) {
        let of = self.of;
        for (device, file) in loops::all().unwrap_or_default() {
            // Loop devices are the whole machine's, and another namespace may have the same paths.
            let Some(file) = within(&of.site.root.path, &file) else { continue };
            let Some((dir, name)) = file.parent().zip(file.file_name()) else { continue };
            let is_a_pods = dir.components().any(|it| it == layout::VOLUME_DEVICES);
            if !is_a_pods || !of.list(&dir).iter().any(|entry| entry.name == name) {
                continue;
            }
            let pod = PodUid::from(name);
            let is_its =
                |it: &Slot| it.plugin == Plugin::CinderBlock || layout::block_map(it) == file;
            let is_linked = of.found.present_volumes(&pod).any(is_its);
            if of.found.pod(&pod).is_none() && (!is_linked || of.departure(&pod).is_some()) {
                let detail = format!("/dev/{} is attached to it for pod {pod}.", device.display());
                self.find(Kind::LeakedLoopDevice, &file, detail, self.of.remedy_at(&file));
            }
        }
    }

    fn mounts(&mut self) {
        for (point, height) in self.of.mounts.stacks() {
            let detail = format!("{height} mounts lie on top of each other.");
            self.find(Kind::StackedMount, point, detail, self.of.remedy_at(point));
        }
        for (point, ailment) in &self.of.mounts.ailing {
            let (kind, detail) = match ailment {
                Ailment::Dead(errno) => (Kind::DeadMount, format!("It answers: {}.", errno.desc())),
                Ailment::Hung => {
                    (Kind::HungMount, format!("It gave no answer in {:?}.", health::PATIENCE))
                }
            };
            let remedy = Some(self.of.remedy_at(point)).filter(|it| *it != Remedy::ReplacePod);
            self.find(kind, point, detail, remedy.unwrap_or(Remedy::RestoreStorage));
        }
    }
}
