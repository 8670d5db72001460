//! SELinux: which label a volume is mounted with.

mod notice;

use alloc::string::{String, ToString};
use alloc::vec::Vec;

use mountright_model::{ContainerLabel, ContextMount, Label, VolumeKind, VolumeSpec};
use serde::{Deserialize, Serialize};

pub use self::notice::{Notice, SelinuxMetrics};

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
