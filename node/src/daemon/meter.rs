//! Counting and timing the engine's operations under the kubelet's names for them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mountright_engine::{Reconciler, SelinuxMetrics, Subject, TaskKind};
use mountright_model::{DriverName, Event, Plugin, PodUid, Slot, StageFolder};

use super::workers::{FeatKind, Worker};
use crate::csi::Drivers;
use crate::metrics::Metrics;

pub(super) struct Meter {
    pub(super) metrics: Arc<Metrics>,
    pub(super) selinux: SelinuxMetrics,
    /// Since when each volume that is not mounted yet has been wanted.
    wanted: BTreeMap<PodUid, BTreeMap<Slot, Instant>>,
    /// For the kubelet, staging is a part of the first pod's mount, which takes this time over.
    staging: BTreeMap<StageFolder, Duration>,
    /// When each change began that a cloud has not finished. It takes several operations.
    awaited: BTreeMap<Subject, (TaskKind, Instant)>,
}

impl Meter {
    pub(super) fn new(drivers: &Drivers) -> Self {
        let metrics = Metrics::new();
        let shared = metrics.clone();
        drivers.observe(move |driver, method, code, took| {
            shared.time_call(driver, method, code, took)
        });
        let (selinux, wanted, staging, awaited) = Default::default();
        Self { metrics, selinux, wanted, staging, awaited }
    }

    /// Takes an event that `reconciler` has handled.
    pub(super) fn note_event(&mut self, reconciler: &Reconciler, event: &Event) {
        let pod = if let Event::PodListed(_, pod) = event {
            &pod.uid
        } else if let Event::PodUnlisted(_, pod) = event {
            pod
        } else {
            return;
        };
        let (before, now) = (self.wanted.remove(pod).unwrap_or_default(), Instant::now());
        let slots = reconciler.wanted_volumes(pod).map(|(slot, _)| slot);
        for slot in slots.filter(|slot| reconciler.mounted_spec(slot).is_none()) {
            let since = before.get(slot).copied().unwrap_or(now);
            self.wanted.entry(pod.clone()).or_default().insert(slot.clone(), since);
        }
    }

    /// Takes the end of an operation that left its change under way.
    pub(super) fn note_wait(&mut self, subject: &Subject, worker: &Worker) {
        let began = self.take_start(subject, worker);
        self.awaited.insert(subject.clone(), (worker.kind, began));
    }

    fn take_start(&mut self, subject: &Subject, worker: &Worker) -> Instant {
        let earlier = self.awaited.remove(subject).filter(|(kind, _)| *kind == worker.kind);
        earlier.map_or(worker.started, |(_, began)| began)
    }

    /// Takes the end of an operation, of which `reconciler` has not heard yet.
    pub(super) fn note_end(
        &mut self,
        reconciler: &Reconciler,
        subject: &Subject,
        worker: &Worker,
        succeeded: bool,
    ) {
        let Some(plugin) = plugin_of(subject) else { return };
        let label = plugin_label(&plugin, reconciler.driver_of(subject));
        for feat in worker.feats() {
            let name = match feat.kind {
                FeatKind::Growth => "volume_fs_resize",
                FeatKind::GroupChange => "volume_apply_access_control",
            };
            self.metrics.time_operation(&label, name, feat.succeeded, feat.took);
        }
        let mut took = self.take_start(subject, worker).elapsed();
        match (subject, worker.kind) {
            (Subject::Stage(folder), TaskKind::Stage) if succeeded => {
                self.staging.insert(folder.clone(), took);
                return;
            }
            (Subject::Stage(folder), TaskKind::Unstage) => _ = self.staging.remove(folder),
            (Subject::Slot(slot), TaskKind::SetUp) => {
                let folder = reconciler.wanted_spec(slot).and_then(|spec| spec.stage_folder());
                took += folder.and_then(|it| self.staging.remove(&it)).unwrap_or_default();
                let wanted = self.wanted.get_mut(&slot.pod).filter(|_| succeeded);
                if let Some(since) = wanted.and_then(|slots| slots.remove(slot)) {
                    self.metrics.time_wait(&label, since.elapsed());
                }
            }
            (Subject::Slot(slot), TaskKind::TearDown | TaskKind::Vacate)
                if reconciler.is_nameless(slot) =>
            {
                self.metrics.forced_cleanups.count(succeeded);
            }
            _ => {}
        }
        if let Some(name) = operation_name(worker.kind, &plugin) {
            self.metrics.time_operation(&label, name, succeeded, took);
        }
    }

    /// Takes the end of the scan of a pod's folder, which `reconciler` has handled.
    pub(super) fn note_scan(&self, reconciler: &Reconciler, pod: &PodUid, succeeded: bool) {
        if !succeeded {
            self.metrics.reconstructions.count(false);
        }
        for slot in reconciler.present_volumes(pod) {
            self.metrics.reconstructions.count(!reconciler.is_nameless(slot));
        }
    }
}

/// The plugin's name, and after a colon its driver's.
pub(super) fn plugin_label(plugin: &Plugin, driver: Option<&DriverName>) -> String {
    driver.map_or_else(|| plugin.to_string(), |driver| format!("{plugin}:{driver}"))
}

fn plugin_of(subject: &Subject) -> Option<Plugin> {
    match subject {
        Subject::Slot(slot) => Some(slot.plugin.clone()),
        Subject::Stage(StageFolder::Local(_)) => Some(Plugin::Local),
        Subject::Stage(StageFolder::LocalBlock(_)) => Some(Plugin::LocalBlock),
        Subject::Stage(StageFolder::Csi { .. }) => Some(Plugin::Csi),
        Subject::Stage(StageFolder::CsiBlock(_)) => Some(Plugin::CsiBlock),
        Subject::Stage(StageFolder::Cinder(_)) => Some(Plugin::Cinder),
        Subject::PodList | Subject::StageList | Subject::Pod(_) | Subject::InUse | _ => None,
    }
}

fn operation_name(kind: TaskKind, plugin: &Plugin) -> Option<&'static str> {
    Some(match (kind, plugin.is_block()) {
        (TaskKind::Attach, _) => "volume_attach",
        (TaskKind::Detach, _) => "volume_detach",
        (TaskKind::VerifyAttached, _) => "verify_controller_attached_volume",
        (TaskKind::Stage | TaskKind::SetUp | TaskKind::Republish, false) => "volume_mount",
        (TaskKind::Stage | TaskKind::SetUp | TaskKind::Republish, true) => "map_volume",
        (TaskKind::TearDown, false) => "volume_unmount",
        (TaskKind::TearDown, true) => "unmap_volume",
        (TaskKind::Unstage, false) => "unmount_device",
        (TaskKind::Unstage, true) => "unmap_device",
        _ => return None,
    })
}
