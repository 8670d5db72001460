//! What is said and counted about labels, in the kubelet's words.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::{String, ToString};
use core::fmt;

use mountright_model::{AccessMode, PodUid, Slot, VolumeKind, VolumeSpec};
use serde::Serialize;

use super::{Matter, Severity};

/// Something about a volume's label that is worth a log line and a count.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Notice {
    slot: Slot,
    matter: Matter,
    severity: Severity,
    access_mode: &'static str,
    plugin: String,
}

impl Notice {
    pub(crate) fn new(pod: &PodUid, spec: &VolumeSpec, matter: Matter, severity: Severity) -> Self {
        const MODES: [(AccessMode, &str); 4] = [
            (AccessMode::ReadWriteMany, "RWX"),
            (AccessMode::ReadOnlyMany, "ROX"),
            (AccessMode::ReadWriteOnce, "RWO"),
            (AccessMode::ReadWriteOncePod, "RWOP"),
        ];
        let access_mode = spec.persistent.as_ref().map_or("inline", |volume| {
            MODES
                .iter()
                .find(|(mode, _)| volume.access_modes.contains(mode))
                .map_or("", |(_, name)| name)
        });
        let mut plugin = spec.kind.plugin().to_string();
        if let VolumeKind::Csi(csi) = &spec.kind {
            plugin = format!("{plugin}/{}", csi.volume.driver);
        }
        Self { slot: spec.slot(pod), matter, severity, access_mode, plugin }
    }

    /// The volume that it is about.
    pub fn slot(&self) -> &Slot {
        &self.slot
    }

    /// Whether something is wrong, as opposed to a label being taken note of.
    pub fn is_problem(&self) -> bool {
        self.matter != Matter::Admitted
    }

    /// The series that it raises by one, as Prometheus writes it.
    fn series(&self) -> String {
        let outcome = if self.severity == Severity::Error { "errors" } else { "warnings" };
        let mode = format!("access_mode={:?}", self.access_mode);
        let both = format!("{mode},volume_plugin={:?}", self.plugin);
        let (name, labels) = match self.matter {
            Matter::Container(_) => (format!("container_{outcome}"), mode),
            Matter::PodMismatch(..) => (format!("pod_context_mismatch_{outcome}"), mode),
            Matter::VolumeMismatch => (format!("volume_context_mismatch_{outcome}"), both),
            Matter::Admitted => ("volumes_admitted".into(), both),
        };
        format!("volume_manager_selinux_{name}_total{{{labels}}}")
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.slot, self.matter)
    }
}

/// The kubelet's SELinux metrics. They only rise, so they live beside the engine's state.
#[derive(Clone, Debug, Default)]
pub struct SelinuxMetrics(BTreeMap<String, u64>);

impl SelinuxMetrics {
    /// Counts a [`Notice`](crate::Command::Notice).
    pub fn count(&mut self, notice: &Notice) {
        *self.0.entry(notice.series()).or_default() += 1;
    }

    /// Each series that has risen, with its labels, and its value.
    pub fn samples(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.iter().map(|(series, value)| (series.as_str(), *value))
    }
}
