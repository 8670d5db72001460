//! What a world may say has befallen its pods and volumes before it starts.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Definition, Kind, PodDefinition, Start};

/// What has befallen a pod.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum PodMark {
    Terminating,
    Deleted,
    /// Its containers do not run.
    Stopped,
    /// It has nothing on the node, but for what was staged for it.
    NoFolder,
    /// It has a folder of an unknown plugin, with a file in it.
    UnknownFolder,
    /// It has a mount of an unknown plugin.
    UnknownMount,
    StrayMount,
}

/// What has befallen a volume's staging, or its place in a pod's folder.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Mark {
    /// Nothing of it is left.
    Absent,
    /// Its mounts are gone, as after a reboot. A driver still counts it.
    Unmounted,
    /// Its driver has undone it, and the mount point is gone.
    Released,
    /// A device's link is gone, and its bind and loop device stay.
    Unlinked,
    EmptyRecord,
    MissingRecord,
    StrayBesideRecord,
    StrayUnderMount,
    Stacked,
    /// Every mount of its store answers with errors.
    Dead,
    NotInUse,
    Detached,
}

/// Where a [`Mark`] is made.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Site {
    Pod,
    Staging,
}

impl Mark {
    /// Whether no container could run on what is left.
    fn takes_the_mount(self) -> bool {
        matches!(self, Self::Absent | Self::Unmounted | Self::Released | Self::Unlinked)
    }

    fn suits(self, kind: Kind, site: Site) -> bool {
        let is_mounted = match site {
            Site::Pod => !matches!(kind, Kind::EmptyDir | Kind::HostPath | Kind::ConfigMap),
            Site::Staging => kind.has_own_filesystem() || kind.is_shared_csi(),
        };
        let has_record = kind.is_csi() && is_mounted && (site == Site::Staging || !kind.is_block());
        match self {
            Self::Absent => site == Site::Pod || kind.is_shared(),
            Self::Unmounted => is_mounted,
            Self::Released => has_record && !kind.is_block(),
            Self::Unlinked => site == Site::Pod && kind.is_block() && !kind.is_cinder(),
            Self::EmptyRecord | Self::MissingRecord | Self::StrayBesideRecord => has_record,
            Self::StrayUnderMount => {
                is_mounted && !kind.is_block() && (kind.is_shared() || kind.is_csi())
            }
            Self::Stacked => is_mounted && !kind.is_block(),
            Self::Dead => {
                site == Site::Staging
                    && (kind.has_own_filesystem() || kind.is_csi() || kind == Kind::Nfs)
            }
            Self::NotInUse | Self::Detached => site == Site::Staging && kind.is_attached(),
        }
    }

    /// Whether a place cannot have both this and a later mark.
    fn excludes(self, later: Self) -> bool {
        match self {
            Self::Absent => later < Self::Dead,
            Self::Unmounted => matches!(later, Self::Released | Self::Stacked),
            Self::Released => matches!(later, Self::StrayUnderMount | Self::Stacked),
            Self::EmptyRecord => later == Self::MissingRecord,
            Self::Unlinked
            | Self::MissingRecord
            | Self::StrayBesideRecord
            | Self::StrayUnderMount
            | Self::Stacked
            | Self::Dead
            | Self::NotInUse
            | Self::Detached => false,
        }
    }
}

impl PodDefinition {
    pub(crate) fn has(&self, mark: PodMark) -> bool {
        self.found.contains(&mark)
    }

    pub(crate) fn has_foreign_slot(&self) -> bool {
        self.start == Start::Orphaned
            || self.has(PodMark::UnknownFolder)
            || self.has(PodMark::UnknownMount)
    }

    /// Whether its source lists it at the start.
    pub(crate) fn is_listed(&self) -> bool {
        matches!(self.start, Start::Running | Start::Inherited) && !self.has(PodMark::Deleted)
    }

    /// Whether its containers have stopped, as they have if it lacks a mount.
    pub(crate) fn is_stopped(&self) -> bool {
        self.has(PodMark::Stopped)
            || self.has(PodMark::NoFolder)
            || self.found_in.values().flatten().any(|mark| mark.takes_the_mount())
    }

    fn has_marks(&self) -> bool {
        !self.found.is_empty() || !self.found_in.is_empty()
    }

    fn check_found(&self, world: &Definition) -> Result<(), String> {
        let has_contents = self.has_foreign_slot() || self.has(PodMark::StrayMount);
        if self.has_marks() && !matches!(self.start, Start::Running | Start::Inherited) {
            return Err("only a pod that starts `running` or `inherited` can be `found`".into());
        } else if self.has(PodMark::Terminating) && self.has(PodMark::Deleted) {
            return Err("it cannot be both `terminating` and `deleted`".into());
        } else if self.has(PodMark::NoFolder) && (has_contents || !self.found_in.is_empty()) {
            return Err("with `no-folder`, nothing can be found in its folder".into());
        } else if self.has_foreign_slot() && self.is_listed() && !self.has(PodMark::Terminating) {
            return Err("only a `terminating` or `deleted` pod can have an unknown plugin".into());
        }
        self.found_in.iter().try_for_each(|(name, marks)| {
            let volume = world.volumes.get(name).filter(|_| self.mounts(name));
            let volume =
                volume.ok_or_else(|| format!("`found-in` names {name}, which it lacks"))?;
            check_marks(marks, volume.kind, Site::Pod).map_err(|why| format!("{name}: {why}"))
        })
    }
}

impl Definition {
    pub(crate) fn has_marks(&self) -> bool {
        self.pods.values().any(PodDefinition::has_marks)
            || self.volumes.values().any(|volume| !volume.found.is_empty())
    }

    pub(crate) fn check_found(&self) -> Result<(), String> {
        if self.has_marks() && self.version.is_first() {
            return Err("`found` and `found-in` need `version: 2`".into());
        }
        for (name, pod) in &self.pods {
            pod.check_found(self).map_err(|why| format!("pod {name}: {why}"))?;
        }
        for (name, volume) in self.volumes.iter().filter(|(_, it)| !it.found.is_empty()) {
            check_marks(&volume.found, volume.kind, Site::Staging)
                .map_err(|why| format!("volume {name}: {why}"))?;
            if !self.pods.values().any(|pod| pod.start != Start::Absent && pod.mounts(name)) {
                return Err(format!("volume {name}: it is `found`, and all its pods are absent"));
            }
        }
        Ok(())
    }
}

fn check_marks(marks: &BTreeSet<Mark>, kind: Kind, site: Site) -> Result<(), String> {
    for mark in marks {
        if !mark.suits(kind, site) {
            let place = if site == Site::Pod { "a pod's place" } else { "the staging" };
            return Err(format!("`{mark}` does not apply to {place} of {kind}"));
        }
        if let Some(other) = marks.iter().find(|other| *other > mark && mark.excludes(**other)) {
            return Err(format!("it cannot be both `{mark}` and `{other}`"));
        }
    }
    Ok(())
}
