//! Everything that can happen in a world, and who does it.

use std::collections::BTreeSet;

use mountright_engine::TaskKind;
use mountright_model::{EffectKind, Path, UniqueName};

use crate::agent::Process;
use crate::cluster::ControllerStep;
use crate::effects::is_remote;
use crate::host::{CloudStep, Verb};
use crate::setting::{PodId, Setting, SubjectId, VolumeId};
use crate::world::{CrashKind, FaultKind, Kind, Source, Trait};

/// One step of a world. Within a state, no two steps are the same action.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Action {
    /// An operation's next effect is performed, or goes wrong.
    Effect(Work, EffectKind, Option<Mishap>),
    /// An operation's report reaches the reconciler.
    Finish(Work),
    Timer(SubjectId),
    Hear(News),
    /// The controller acts on the volume that has this staging.
    Control(SubjectId, ControllerStep),
    /// Something becomes of the Cinder volume that has this staging.
    Cloud(SubjectId, CloudStep),
    AskForSubPath(PodId, VolumeId),
    StartContainers(PodId),
    StopContainers(PodId),
    Heal(Ailment),
    /// The user acts, following this list of the world if any.
    User(UserAction, Option<usize>),
    Crash(Crash),
    Fault(Fault),
    LandCall(Verb, SubjectId),
    LandWrite(BTreeSet<UniqueName>),
    Cleaner(CleanerStep),
}

/// What the cleaner does, its operations aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CleanerStep {
    Start,
    /// It reads its sources, all at one moment.
    List,
    Retry(SubjectId),
    End,
}

/// An operation, by what it does and to what.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Work {
    pub(crate) task: TaskKind,
    pub(crate) subject: SubjectId,
    pub(crate) by: Process,
}

impl Work {
    /// What tells it from the other operations of a state, and orders them.
    pub(crate) fn key(self) -> (Process, SubjectId) {
        (self.by, self.subject)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Mishap {
    Fails,
    FailsPartway,
    TimesOut,
    Hangs,
    /// The crash comes while the effect is half done, or under way at the other end.
    Interrupted(Crash),
    /// Nothing names the volume of a lost record. That is no fault.
    FindsNothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Crash {
    Restart,
    Reboot,
    /// Files that were not synced come back empty.
    PowerCut,
    /// Files whose directory was not synced vanish, or come back from the dead.
    PowerCutLosingNames,
    KillCleaner,
}

/// What a watch delivers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum News {
    Pod(PodId),
    /// A fault: the pod comes without its claims.
    PodWithoutClaims(PodId),
    Loaded(Source),
    FolderUnreadable,
    Object(VolumeId),
    Attachments,
}

/// A fault that is not one effect's.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Fault {
    Begin(Ailment),
    ApiLoss,
    DeviceRename(Path),
    DiskReuse(Path),
    DeadMount(VolumeId),
    StrayFile(Path),
    StrayMount(Path),
    DamagedRecord(SubjectId),
    MissingRecord(SubjectId),
    FailedDetach(SubjectId),
    ForcedDetach(SubjectId),
    Cloud(SubjectId, CloudStep),
    StaleLink(SubjectId),
}

/// A fault that lasts, and heals in the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Ailment {
    Outage(Source),
    FullDisk,
    DriverOutage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum UserAction {
    Create(PodId),
    /// A graceful deletion: the pod stays listed.
    End(PodId),
    Delete(PodId),
    Edit(VolumeId),
    DeleteObject(VolumeId),
    Change(VolumeId),
    EnlargeDisk(VolumeId),
    /// A Cinder volume is attached to another instance.
    AttachElsewhere(VolumeId),
    DetachElsewhere(VolumeId),
}

/// Who takes a step that is bound to happen. Fairness is owed to each.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Actor {
    Operation(Process, SubjectId),
    Cleaner,
    Timer(SubjectId),
    Watch(News),
    Controller(SubjectId),
    Cloud(SubjectId),
    Udev(SubjectId),
    Runtime(PodId),
    Repair(Ailment),
}

/// The budget that an action draws on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cost {
    Free,
    Fault,
    Crash,
}

impl Action {
    /// Its actor, unless it may never happen: a fault, a crash, a user's act, a late call landing.
    pub(crate) fn actor(&self) -> Option<Actor> {
        Some(match self {
            Self::Effect(work, _, None) | Self::Finish(work) => {
                Actor::Operation(work.by, work.subject)
            }
            Self::Cleaner(CleanerStep::List | CleanerStep::End) => Actor::Cleaner,
            Self::Cleaner(CleanerStep::Start | CleanerStep::Retry(_)) => return None,
            Self::Timer(subject) => Actor::Timer(*subject),
            Self::Hear(News::PodWithoutClaims(_)) => return None,
            Self::Hear(news) => Actor::Watch(*news),
            Self::Control(stage, _) => Actor::Controller(*stage),
            Self::AskForSubPath(pod, _)
            | Self::StartContainers(pod)
            | Self::StopContainers(pod) => Actor::Runtime(*pod),
            Self::Cloud(_, CloudStep::Land) => return None,
            Self::Cloud(stage, CloudStep::Relink) => Actor::Udev(*stage),
            Self::Cloud(stage, _) => Actor::Cloud(*stage),
            Self::Heal(ailment) => Actor::Repair(*ailment),
            Self::Effect(_, _, Some(_))
            | Self::User(..)
            | Self::Crash(_)
            | Self::Fault(_)
            | Self::LandCall(..)
            | Self::LandWrite(_) => return None,
        })
    }

    /// The operation that it moves, if any.
    pub(crate) fn work(&self) -> Option<Work> {
        if let Self::Effect(work, ..) | Self::Finish(work) = self { Some(*work) } else { None }
    }

    /// Whether it is the cleaner's step, or befalls the cleaner only.
    pub(crate) fn is_cleaners(&self) -> bool {
        matches!(self, Self::Cleaner(_) | Self::Crash(Crash::KillCleaner))
            || self.work().is_some_and(|work| work.by == Process::Cleaner)
    }

    /// The crash that it is, or that interrupts it.
    pub(crate) fn crash(&self) -> Option<Crash> {
        let (Self::Crash(crash) | Self::Effect(_, _, Some(Mishap::Interrupted(crash)))) = self
        else {
            return None;
        };
        Some(*crash)
    }

    /// The kind of fault that a world must allow for it, if it is one.
    pub(crate) fn fault_kind(&self) -> Option<FaultKind> {
        Some(match self {
            Self::Effect(_, effect, Some(Mishap::Fails)) if is_remote(*effect) => {
                FaultKind::Refusal
            }
            Self::Effect(_, _, Some(Mishap::Fails)) => FaultKind::Failure,
            Self::Effect(_, _, Some(Mishap::FailsPartway)) => FaultKind::PartialFailure,
            Self::Effect(_, _, Some(Mishap::TimesOut)) => FaultKind::Timeout,
            Self::Effect(_, _, Some(Mishap::Hangs)) => FaultKind::Hang,
            Self::Hear(News::PodWithoutClaims(_)) => FaultKind::LookupFailure,
            Self::Fault(fault) => fault.kind(),
            Self::Effect(..)
            | Self::Finish(_)
            | Self::Cleaner(_)
            | Self::Timer(_)
            | Self::Hear(_)
            | Self::Control(..)
            | Self::Cloud(..)
            | Self::AskForSubPath(..)
            | Self::StartContainers(_)
            | Self::StopContainers(_)
            | Self::Heal(_)
            | Self::User(..)
            | Self::Crash(_)
            | Self::LandCall(..)
            | Self::LandWrite(_) => return None,
        })
    }

    pub(crate) fn cost(&self) -> Cost {
        match (self.crash(), self.fault_kind()) {
            (Some(_), _) => Cost::Crash,
            (None, Some(_)) => Cost::Fault,
            (None, None) => Cost::Free,
        }
    }
}

impl Fault {
    pub(crate) fn kind(&self) -> FaultKind {
        match self {
            Self::Begin(Ailment::Outage(_)) => FaultKind::Outage,
            Self::Begin(Ailment::FullDisk) => FaultKind::FullDisk,
            Self::Begin(Ailment::DriverOutage) => FaultKind::DriverOutage,
            Self::ApiLoss => FaultKind::ApiLoss,
            Self::DeviceRename(_) => FaultKind::DeviceRename,
            Self::DiskReuse(_) => FaultKind::DiskReuse,
            Self::DeadMount(_) => FaultKind::DeadMount,
            Self::StrayFile(_) => FaultKind::StrayFile,
            Self::StrayMount(_) => FaultKind::StrayMount,
            Self::DamagedRecord(_) => FaultKind::DamagedRecord,
            Self::MissingRecord(_) => FaultKind::MissingRecord,
            Self::FailedDetach(_) => FaultKind::FailedDetach,
            Self::ForcedDetach(_) => FaultKind::ForcedDetach,
            Self::Cloud(..) => FaultKind::CloudFailure,
            Self::StaleLink(_) => FaultKind::StaleLink,
        }
    }
}

impl Crash {
    pub(crate) fn allowed(setting: &Setting) -> impl Iterator<Item = Self> {
        let all = [Self::Restart, Self::Reboot, Self::PowerCut, Self::PowerCutLosingNames];
        all.into_iter().filter(|crash| setting.allows_crash(crash.kind()))
    }

    pub(crate) fn kind(self) -> CrashKind {
        match self {
            Self::Restart | Self::KillCleaner => CrashKind::Restart,
            Self::Reboot => CrashKind::Reboot,
            Self::PowerCut | Self::PowerCutLosingNames => CrashKind::PowerCut,
        }
    }
}

impl UserAction {
    /// Every action that a user could take on this world's pods and volumes.
    pub(crate) fn all(setting: &Setting) -> Vec<Self> {
        let pods = 0..setting.pods.len();
        let mut all: Vec<_> =
            pods.flat_map(|pod| [Self::Create(pod), Self::End(pod), Self::Delete(pod)]).collect();
        for (id, volume) in setting.volumes.iter().enumerate() {
            if volume.definition.has_object() {
                all.extend([Self::Edit(id), Self::DeleteObject(id)]);
            }
            let has_disk =
                volume.has(Trait::Sized) && volume.definition.kinds().any(Kind::has_own_filesystem);
            all.extend(has_disk.then_some(Self::EnlargeDisk(id)));
            if volume.definition.kind.is_cinder() {
                all.extend([Self::AttachElsewhere(id), Self::DetachElsewhere(id)]);
            }
            all.extend(volume.definition.becomes.map(|_| Self::Change(id)));
        }
        all
    }
}
