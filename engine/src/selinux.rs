//! SELinux: which label a volume is mounted with, and what is said when pods disagree.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt;

use mountright_model::{
    AccessMode, ContainerLabel, ContextMount, Label, PodUid, Slot, VolumeKind, VolumeSpec,
};
use serde::{Deserialize, Serialize};

/// Which volumes are mounted with their pod's label.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Selinux {
    /// None, and nothing is checked. This is also right where the host has no SELinux.
    #[default]
    Off,
    /// Those whose only access mode is `ReadWriteOncePod`.
    ReadWriteOncePod,
    /// Those with any one access mode.
    AnyAccessMode,
}

/// Something about a volume's label that is worth a log line and a count.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Notice {
    slot: Slot,
    matter: Matter,
    severity: Severity,
    access_mode: &'static str,
    plugin: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, thiserror::Error)]
pub(crate) enum Matter {
    #[error("a container's SELinux options make no label: {0}")]
    Container(String),
    #[error("containers of one pod want the SELinux labels {0} and {1}")]
    PodMismatch(Label, Label),
    #[error("another pod uses it with a different SELinux label")]
    VolumeMismatch,
    #[error("it is wanted with an SELinux label")]
    Admitted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Severity {
    /// The volume is mounted with a label, so a problem keeps it from the pod.
    Error,
    /// It is mounted without one, whatever the pod wants.
    Warning,
}

/// What one pod's options come to for one volume.
pub(crate) struct Labelling {
    /// The first label that a container asks for.
    pub(crate) label: Option<Label>,
    pub(crate) severity: Severity,
    pub(crate) problems: Vec<Matter>,
}

impl Selinux {
    /// Nothing, if labels are not checked for this volume.
    pub(crate) fn labelling(self, spec: &VolumeSpec) -> Option<Labelling> {
        let VolumeKind::Csi(csi) = &spec.kind else { return None };
        let modes = spec.persistent.as_ref().map_or(&[][..], |volume| &volume.access_modes);
        let is_enforced = match self {
            _ if csi.context_mount == ContextMount::Unsupported => return None,
            Self::Off => return None,
            Self::ReadWriteOncePod => spec.is_exclusive(),
            Self::AnyAccessMode => modes.len() == 1,
        };
        let severity = if is_enforced { Severity::Error } else { Severity::Warning };
        let mut labelling = Labelling { label: None, severity, problems: Vec::new() };
        for asked in &spec.container_labels {
            match (asked, &labelling.label) {
                (ContainerLabel::Untranslatable(why), _) => {
                    labelling.problems.push(Matter::Container(why.to_string()))
                }
                (ContainerLabel::Label(label), None) => labelling.label = Some(label.clone()),
                (ContainerLabel::Label(label), Some(first)) if label != first => {
                    labelling.problems.push(Matter::PodMismatch(first.clone(), label.clone()));
                }
                (ContainerLabel::Label(_), Some(_)) => {}
            }
        }
        Some(labelling)
    }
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
