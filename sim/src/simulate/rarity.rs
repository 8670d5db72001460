//! The rare situations that runs are meant to reach, and how a step is known to be in one.

use mountright_engine::{Belief, Subject, TaskKind};
use mountright_model::{DiskContent, EffectKind, layout};
use strum::VariantArray;

use crate::action::{Action, Mishap, UserAction, Work};
use crate::cluster::{ControllerStep, Outage};
use crate::host::Verb;
use crate::setting::{PodId, Setting, SubjectId, SubjectInfo};
use crate::state::State;
use crate::world::{Source, Start, Trait};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Rarity {
    CrashBetweenStageAndPublish,
    CrashBetweenUnpublishAndUnstage,
    CrashDuringReconstruction,
    CrashWhileFormatting,
    CrashWithALateCallPending,
    HalfFormattedDiskFormattedAgain,
    LateMountForADeletedPod,
    LateWriteOfVolumesInUse,
    PodDeletedBeforeItIsScanned,
    PodReturnsDuringItsTeardown,
    VolumeWantedDuringItsDetach,
    VolumeRelisted,
    DiskMovesToTheOtherNode,
    TwoPodsMountOneVolume,
    ContentSwitchedUnderContainers,
    FilesystemGrown,
    VolumeExpandedByItsDriver,
    ClaimResized,
    VolumeRepublished,
    NamelessMountUnpublished,
    FilesQuarantined,
    UnmountForced,
    KubeletsOrphanSwept,
    PodStartsWithTheApiLost,
    PodStartsBesideAHungCall,
    BackoffPassesAMinute,
    TwentyOperationsAtOnce,
}

impl Rarity {
    /// Those in which `action` comes, if it is taken in `state`.
    pub(super) fn of_step<'a>(
        setting: &'a Setting,
        state: &'a State,
        action: &'a Action,
    ) -> impl Iterator<Item = Self> {
        let step = Step { setting, state, action };
        Self::VARIANTS.iter().copied().filter(move |it| step.is(*it))
    }
}

struct Step<'a> {
    setting: &'a Setting,
    state: &'a State,
    action: &'a Action,
}

impl Step<'_> {
    #[inline(always)]
    fn is(&self, rarity: Rarity) -> bool {
        use {EffectKind as K, Rarity as R};
        let Self { setting, state, action } = *self;
        let State { host, cluster, agent, running, .. } = state;
        let belief = |subject: &Subject| agent.reconciler.belief(subject);
        let uid = |pod: &PodId| &setting.pods[*pod].uid;
        let is_crash = action.crash().is_some();
        match (rarity, action) {
            (R::CrashBetweenStageAndPublish, _) => {
                is_crash && self.bare_stagings().any(|it| self.is_wanted(it))
            }
            (R::CrashBetweenUnpublishAndUnstage, _) => {
                is_crash && self.bare_stagings().any(|it| !self.is_wanted(it))
            }
            (R::CrashDuringReconstruction, _) => {
                is_crash && running.iter().any(|it| it.work().task == TaskKind::ScanPod)
            }
            (R::CrashWithALateCallPending, _) => is_crash && !host.late_calls.is_empty(),
            (
                R::CrashWhileFormatting,
                Action::Effect(_, K::FormatDisk, Some(Mishap::Interrupted(_))),
            )
            | (R::LateWriteOfVolumesInUse, Action::LandWrite(_))
            | (R::VolumeRelisted, Action::Control(_, ControllerStep::Relist))
            | (R::FilesystemGrown, Action::Effect(_, K::GrowFilesystem, None))
            | (R::VolumeExpandedByItsDriver, Action::Effect(_, K::CsiExpand, None))
            | (R::ClaimResized, Action::Effect(_, K::WriteClaimSize, None))
            | (R::VolumeRepublished, Action::Finish(Work { task: TaskKind::Republish, .. }))
            | (
                R::NamelessMountUnpublished,
                Action::Finish(Work { task: TaskKind::Unpublish, .. }),
            )
            | (R::FilesQuarantined, Action::Effect(_, K::Quarantine, None))
            | (R::UnmountForced, Action::Effect(_, K::ForceUnmount, None)) => true,
            (R::HalfFormattedDiskFormattedAgain, Action::Effect(work, K::FormatDisk, None)) => {
                let volume = setting.subjects[work.subject].volume;
                let mut forms = volume
                    .into_iter()
                    .filter(|id| setting.volumes[*id].has(Trait::Blank))
                    .flat_map(|id| setting.forms_of(id));
                forms.any(|form| {
                    form.host_path().is_some_and(|it| {
                        matches!(host.probe(it), Ok((_, DiskContent::Unrecognised)))
                    })
                })
            }
            (
                R::LateMountForADeletedPod,
                Action::LandCall(Verb::Stage | Verb::Publish, subject),
            ) => !self.is_wanted(&setting.subjects[*subject]),
            (R::PodDeletedBeforeItIsScanned, Action::User(UserAction::Delete(pod), _)) => {
                belief(&Subject::Pod(uid(pod).clone())) == Belief::Unscanned
                    && host.is_dir(&layout::pod_dir(uid(pod)))
            }
            (R::PodReturnsDuringItsTeardown, Action::User(UserAction::Create(pod), _)) => {
                running.iter().any(|it| {
                    it.work().task == TaskKind::TearDown
                        && setting.subjects[it.subject].pod == Some(*pod)
                })
            }
            (R::VolumeWantedDuringItsDetach, Action::Control(stage, ControllerStep::Detach)) => {
                cluster.wants(setting, *stage)
            }
            (R::TwoPodsMountOneVolume, Action::Effect(work, K::CsiPublish | K::Bind, None)) => {
                self.mounted_slots(work.subject).any(|other| other != work.subject)
            }
            (R::ContentSwitchedUnderContainers, Action::Effect(work, K::Rename, None)) => {
                let info = &setting.subjects[work.subject];
                info.volume.is_some_and(|id| setting.volumes[id].definition.kind.has_content())
                    && info.pod.is_some_and(|pod| host.containers.contains_key(uid(&pod)))
            }
            (R::KubeletsOrphanSwept, Action::Finish(work)) => {
                let info = &setting.subjects[work.subject];
                work.task == TaskKind::Sweep
                    && info.pod.is_some_and(|pod| setting.pods[pod].start == Start::Orphaned)
            }
            (R::PodStartsWithTheApiLost, Action::StartContainers(_)) => {
                cluster.down.get(&Source::Api) == Some(&Outage::ForGood)
            }
            (R::PodStartsBesideAHungCall, Action::StartContainers(_)) => {
                running.iter().any(|it| it.is_hung)
            }
            (R::TwentyOperationsAtOnce, Action::Finish(_)) => running.len() >= 20,
            _ => false,
        }
    }

    /// The slots in which the volume of `subject` is mounted.
    fn mounted_slots(&self, subject: SubjectId) -> impl Iterator<Item = SubjectId> {
        let subjects = &self.setting.subjects;
        (0..subjects.len()).filter(move |id| {
            let info = &subjects[*id];
            info.pod.is_some() && info.volume == subjects[subject].volume && self.is_mounted(info)
        })
    }

    /// The stagings that are mounted and that no pod has mounted from.
    fn bare_stagings(&self) -> impl Iterator<Item = &SubjectInfo> {
        let subjects = self.setting.subjects.iter().enumerate();
        let bare = subjects.filter(|(id, info)| {
            info.pod.is_none() && self.is_mounted(info) && self.mounted_slots(*id).next().is_none()
        });
        bare.map(|(_, info)| info)
    }

    fn is_mounted(&self, info: &SubjectInfo) -> bool {
        info.mount_point().is_some_and(|path| self.state.host.mount_at(path).is_some())
    }

    fn is_wanted(&self, info: &SubjectInfo) -> bool {
        let mut users = info.volume.into_iter().flat_map(|id| self.setting.uses_of(id));
        users.any(|(pod, _)| {
            info.pod.is_none_or(|it| it == pod) && self.state.cluster.is_active(pod)
        })
    }
}
