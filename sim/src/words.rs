//! The domain's words for subjects, operations and actions.
//!
//! An action's [phrase](Words::step) is how a scenario file names it, so phrases are a stored
//! format: add to them, and do not reword them.

use mountright_engine::{Subject, TaskKind};
use mountright_model::{EffectKind, Path, UniqueName, layout};

use crate::action::{Action, Ailment, CleanerStep, Crash, Fault, Mishap, News, UserAction, Work};
use crate::agent::Process;
use crate::cluster::ControllerStep;
use crate::form::Era;
use crate::host::CloudStep;
use crate::setting::{PodId, Setting, SubjectId, VolumeId};

#[derive(Clone, Copy)]
pub(crate) struct Words<'a>(pub(crate) &'a Setting);

impl<'a> Words<'a> {
    pub(crate) fn pod(self, pod: PodId) -> &'a str {
        self.0.pods[pod].uid.as_str()
    }

    pub(crate) fn volume(self, volume: VolumeId) -> &'a str {
        self.0.volumes[volume].name.as_str()
    }

    /// The names of a subject's pod and volume, where it has them.
    fn names(self, subject: SubjectId) -> (&'a str, String) {
        let info = &self.0.subjects[subject];
        let volume = match (info.volume, info.era) {
            (None, _) => "an unknown plugin's volume".into(),
            (Some(id), Era::First) => self.volume(id).into(),
            (Some(id), Era::Second) => format!("the changed {}", self.volume(id)),
        };
        (info.pod.map_or("", |pod| self.pod(pod)), volume)
    }

    /// The volume that a staging or a slot is of.
    pub(crate) fn volume_of(self, subject: SubjectId) -> String {
        self.names(subject).1
    }

    pub(crate) fn subject(self, subject: SubjectId) -> String {
        let (pod, volume) = self.names(subject);
        match &self.0.subjects[subject].subject {
            Subject::Pod(_) => format!("the folder of pod {pod}"),
            Subject::Stage(_) => format!("the staging of {volume}"),
            Subject::Slot(_) => format!("{volume} in pod {pod}"),
            other @ (Subject::PodList | Subject::StageList | Subject::InUse | _) => {
                other.to_string()
            }
        }
    }

    /// An operation, as a verb phrase.
    pub(crate) fn work(self, Work { task, subject, .. }: Work) -> String {
        let (pod, volume) = self.names(subject);
        match task {
            TaskKind::ListPods => "list the pod folders".into(),
            TaskKind::ListStages => "list the staging folders".into(),
            TaskKind::ScanPod => format!("scan the folder of pod {pod}"),
            TaskKind::ScanStage => format!("scan the staging folder of {volume}"),
            TaskKind::Prepare => format!("prepare the folder of pod {pod}"),
            TaskKind::AskRuntime => format!("confirm that pod {pod} has stopped"),
            TaskKind::AskManager => format!("confirm that pod {pod} is gone for good"),
            TaskKind::Sweep => format!("remove the folder of pod {pod}"),
            TaskKind::ReportInUse => "report the volumes in use".into(),
            TaskKind::VerifyAttached => format!("confirm that {volume} is attached"),
            TaskKind::Attach => format!("attach {volume}"),
            TaskKind::Detach => format!("detach {volume}"),
            TaskKind::Stage => format!("stage {volume}"),
            TaskKind::Unstage => format!("unstage {volume}"),
            TaskKind::SetUp => format!("set up {volume} for pod {pod}"),
            TaskKind::BindSubPath => format!("bind a part of {volume} for pod {pod}"),
            TaskKind::Grow => format!("size {volume}"),
            TaskKind::Expand => format!("ask the driver to expand {volume}"),
            TaskKind::WriteClaim => format!("report the size of {volume}"),
            TaskKind::Republish => format!("republish {volume} for pod {pod}"),
            TaskKind::Vacate => format!("unmount the nameless {volume} of pod {pod}"),
            TaskKind::Unpublish => format!("tell a driver of the nameless {volume} of pod {pod}"),
            TaskKind::TearDown => format!("tear down {volume} for pod {pod}"),
            _ => format!("{task} {}", self.subject(subject)),
        }
    }

    /// `text`, with each digest of a volume's handle replaced by the volume's name.
    pub(crate) fn shorten(self, mut text: String) -> String {
        for (_, form) in self.0.forms() {
            if let (Some(folder), Some(csi)) = (&form.stage, form.csi_volume())
                && !form.kind.is_block()
            {
                text = text.replace(
                    layout::stage_dir(folder).as_str(),
                    &format!("staging/{}", csi.handle),
                );
            }
        }
        text.replace("/volumes/kubernetes.io~", "/")
            .replace(layout::csi_blocks().as_str(), "devices")
    }

    pub(crate) fn path(self, path: &Path) -> String {
        self.shorten(path.to_string())
    }

    /// A list of volumes as the node's status would hold it.
    pub(crate) fn list<'n>(self, names: impl IntoIterator<Item = &'n UniqueName>) -> String {
        let handles =
            names.into_iter().filter_map(|name| Some(name.csi_volume()?.handle.to_string()));
        format!("[{}]", handles.collect::<Vec<_>>().join(", "))
    }

    /// The step of a scenario that takes `action`.
    pub(crate) fn step(self, action: &Action) -> String {
        match action {
            Action::Effect(work, kind, mishap) => {
                let lead = match mishap {
                    None => format!("let the {}", work.by),
                    Some(Mishap::FindsNothing) => "find nothing trying to".into(),
                    Some(Mishap::Fails) => "fail trying to".into(),
                    Some(Mishap::FailsPartway) => "fail partway trying to".into(),
                    Some(Mishap::TimesOut) => "time out trying to".into(),
                    Some(Mishap::Hangs) => "hang trying to".into(),
                    Some(Mishap::Interrupted(crash)) => {
                        format!("{} while trying to", crash_step(*crash))
                    }
                };
                let is_unsaid = mishap.is_some() && work.by == Process::Cleaner;
                let whose = if is_unsaid { " in a cleaning" } else { "" };
                format!("{lead} {} to {}{whose}", effect(*kind), self.work(*work))
            }
            Action::Finish(work) => format!("let the {} {}", work.by, self.work(*work)),
            Action::Cleaner(CleanerStep::Start) => "start the cleaner".into(),
            Action::Cleaner(CleanerStep::List) => "let the cleaner list the pods".into(),
            Action::Cleaner(CleanerStep::Retry(subject)) => {
                format!("let the cleaner try again for {}", self.subject(*subject))
            }
            Action::Cleaner(CleanerStep::End) => "let the cleaner end".into(),
            Action::Timer(subject) => format!("fire the timer of {}", self.subject(*subject)),
            Action::Hear(news) => self.news_step(*news),
            Action::Control(stage, step) => {
                format!("let the controller {} {}", control(*step), self.volume_of(*stage))
            }
            Action::Cloud(stage, CloudStep::Land) => {
                format!("land the late request to the cloud for {}", self.volume_of(*stage))
            }
            Action::Cloud(stage, step) => format!("see that {}", self.cloud(*stage, *step)),
            Action::AskForSubPath(pod, volume) => {
                format!("ask for a part of {} for {}", self.volume(*volume), self.pod(*pod))
            }
            Action::StartContainers(pod) => format!("start the containers of {}", self.pod(*pod)),
            Action::StopContainers(pod) => format!("stop the containers of {}", self.pod(*pod)),
            Action::Heal(Ailment::Outage(source)) => format!("bring {} back", source.id()),
            Action::Heal(Ailment::FullDisk) => "free space on the disk".into(),
            Action::Heal(Ailment::DriverOutage) => "bring the driver back".into(),
            Action::User(action, _) => action.phrase(self.0),
            Action::Crash(crash) => crash_step(*crash).into(),
            Action::Fault(fault) => self.fault_step(fault),
            Action::LandCall(verb, subject) => {
                format!("land the late Node{verb}Volume for {}", self.subject(*subject))
            }
            Action::LandWrite(names) => {
                format!("land the late write of {} to volumesInUse", self.list(names))
            }
        }
    }

    /// What becomes of a Cinder volume, as a clause.
    pub(crate) fn cloud(self, stage: SubjectId, step: CloudStep) -> String {
        let volume = self.volume_of(stage);
        match step {
            CloudStep::Change(change) => format!("the cloud {change} {volume}"),
            CloudStep::Relink => format!("udev updates the link of {volume}"),
            CloudStep::Reset => format!("an administrator resets {volume}"),
            CloudStep::Expire => format!("the late request for {volume} expires"),
            CloudStep::Land => format!("the late request for {volume} reaches the cloud"),
        }
    }

    fn news_step(self, news: News) -> String {
        match news {
            News::Pod(pod) => format!("tell the engine of pod {}", self.pod(pod)),
            News::PodWithoutClaims(pod) => {
                format!("tell the engine of pod {} without its claims", self.pod(pod))
            }
            News::Loaded(source) => {
                format!("tell the engine that {} has listed all its pods", source.id())
            }
            News::FolderUnreadable => {
                "tell the engine that the manifest folder is unreadable".into()
            }
            News::Object(volume) => {
                format!("tell the engine that the object of {} changed", self.volume(volume))
            }
            News::Attachments => "tell the engine what is attached".into(),
        }
    }

    fn fault_step(self, fault: &Fault) -> String {
        match fault {
            Fault::Begin(Ailment::Outage(source)) => format!("take {} away", source.id()),
            Fault::Begin(Ailment::FullDisk) => "fill the disk".into(),
            Fault::Begin(Ailment::DriverOutage) => "take the driver away".into(),
            Fault::ApiLoss => "take the API server away for good".into(),
            Fault::DeviceRename(device) => format!("swap {device} with a disk that holds raw data"),
            Fault::DiskReuse(device) => format!("write raw data to {device}"),
            Fault::DeadMount(volume) => format!("kill the mounts of {}", self.volume(*volume)),
            Fault::FailedDetach(stage) => format!("fail to detach {}", self.volume_of(*stage)),
            Fault::ForcedDetach(stage) => format!("force the detach of {}", self.volume_of(*stage)),
            Fault::Cloud(stage, step) => format!("see that {}", self.cloud(*stage, *step)),
            Fault::StaleLink(stage) => {
                format!("plug in another disk where the link of {} leads", self.volume_of(*stage))
            }
            Fault::StrayFile(dir) => format!("leave a file in {}", self.path(dir)),
            Fault::StrayMount(target) => {
                format!("bind a directory of data at {}", self.path(target))
            }
            Fault::MissingRecord(subject) => {
                format!("delete the record of {}", self.subject(*subject))
            }
            Fault::DamagedRecord(subject) => {
                format!("empty the record of {}", self.subject(*subject))
            }
        }
    }
}

fn crash_step(crash: Crash) -> &'static str {
    match crash {
        Crash::Restart => "restart",
        Crash::KillCleaner => "kill the cleaner",
        Crash::Reboot => "reboot",
        Crash::PowerCut => "cut the power",
        Crash::PowerCutLosingNames => "cut the power and lose unsynced names",
    }
}

fn control(step: ControllerStep) -> &'static str {
    match step {
        ControllerStep::Attach => "attach",
        ControllerStep::Unlist => "unlist",
        ControllerStep::Relist => "relist",
        ControllerStep::BeginDetach => "decide to detach",
        ControllerStep::Detach => "detach",
    }
}

/// An effect without its arguments, as a verb phrase.
fn effect(kind: EffectKind) -> String {
    let phrase = match kind {
        EffectKind::Stat => "look at a path",
        EffectKind::ListDir => "list a directory",
        EffectKind::ReadLink => "read a link",
        EffectKind::ReadRecord => "read a record",
        EffectKind::MakeDirs => "make a directory",
        EffectKind::MakeFile => "make a file",
        EffectKind::Stamp => "stamp a file",
        EffectKind::CheckAge => "read a stamp",
        EffectKind::WriteRecord => "write a record",
        EffectKind::Sync => "sync",
        EffectKind::Symlink => "make a link",
        EffectKind::Rename => "rename a file",
        EffectKind::RemoveFile => "remove a file",
        EffectKind::RemoveDir => "remove a directory",
        EffectKind::RemoveTree => "remove a tree",
        EffectKind::Quarantine => "quarantine files",
        EffectKind::MakeVersionDir => "make a version",
        EffectKind::WritePayload => "write the content",
        EffectKind::ComparePayload => "compare the content",
        EffectKind::InspectMount => "inspect a mount",
        EffectKind::ListMounts => "list mounts",
        EffectKind::MountMemory => "mount a tmpfs",
        EffectKind::Bind => "bind",
        EffectKind::MountDisk => "mount the disk",
        EffectKind::Remount => "remount",
        EffectKind::Unmount => "unmount",
        EffectKind::MountNfs => "mount the export",
        EffectKind::UnmountRemote => "unmount the export",
        EffectKind::ForceUnmount => "force an unmount",
        EffectKind::BindSubPath => "bind the subPath",
        EffectKind::InspectGroup => "read the group",
        EffectKind::GrantGroup => "change the group",
        EffectKind::ResolveDevice => "find the device",
        EffectKind::LinkDevice => "link the device",
        EffectKind::BindDevice => "bind the device",
        EffectKind::PinDevice => "attach a loop device",
        EffectKind::UnpinDevice => "detach a loop device",
        EffectKind::MeasureFilesystem => "measure the filesystem",
        EffectKind::GrowFilesystem => "grow the filesystem",
        EffectKind::ProbeDisk => "probe the disk",
        EffectKind::FormatDisk => "format the disk",
        EffectKind::CheckFilesystem => "run fsck",
        EffectKind::CsiStage => "call NodeStageVolume",
        EffectKind::CsiPublish => "call NodePublishVolume",
        EffectKind::CsiUnpublish => "call NodeUnpublishVolume",
        EffectKind::CsiUnstage => "call NodeUnstageVolume",
        EffectKind::CsiExpand => "call NodeExpandVolume",
        EffectKind::ReadCloudVolume => "read the volume",
        EffectKind::ReadCloudAttachment => "list the attachments",
        EffectKind::AttachCloudVolume => "ask for an attachment",
        EffectKind::DetachCloudVolume => "ask for a detachment",
        EffectKind::ProbeBus => "probe the bus",
        EffectKind::FindCloudDisk => "follow the link",
        EffectKind::ReadSerials => "read the serial number",
        EffectKind::RescanDisk => "rescan the disk",
        EffectKind::CheckDiskIdle => "open the disk exclusively",
        EffectKind::WriteClaimSize => "write the claim",
        EffectKind::AskManager => "ask the manager",
        EffectKind::NameVolume => "look for a name",
        EffectKind::AskRuntime => "ask the runtime",
        EffectKind::ReadNode | EffectKind::ReadNodeForUpdate => "read the node",
        EffectKind::WriteInUse => "write volumesInUse",
        _ => return kind.to_string(),
    };
    phrase.into()
}

impl UserAction {
    pub(crate) fn phrase(self, setting: &Setting) -> String {
        let pod = |pod: PodId| &setting.pods[pod].uid;
        let volume = |volume: VolumeId| &setting.volumes[volume].name;
        match self {
            Self::Create(id) => format!("create pod {}", pod(id)),
            Self::End(id) => format!("mark pod {} for deletion", pod(id)),
            Self::Delete(id) => format!("delete pod {}", pod(id)),
            Self::Edit(id) if setting.volumes[id].definition.has_token() => {
                format!("renew the token of {}", volume(id))
            }
            Self::Edit(id) => format!("edit the object of {}", volume(id)),
            Self::DeleteObject(id) => format!("delete the object of {}", volume(id)),
            Self::EnlargeDisk(id) => format!("enlarge the disk of {}", volume(id)),
            Self::AttachElsewhere(id) => format!("attach {} to another instance", volume(id)),
            Self::DetachElsewhere(id) => format!("detach {} from the other instance", volume(id)),
            Self::Change(id) => format!("change volume {}", volume(id)),
        }
    }

    pub(crate) fn parse(setting: &Setting, text: &str) -> Result<Self, String> {
        let all = Self::all(setting);
        all.iter().copied().find(|action| action.phrase(setting) == text).ok_or_else(|| {
            let known: Vec<_> = all.iter().map(|action| action.phrase(setting)).collect();
            format!("a user cannot `{text}` in this world, only: {}", known.join("; "))
        })
    }
}
