//! The properties that must hold in every state.

use mountright_engine::{Belief, Subject, TaskKind};
use mountright_model::{
    Access, BlockRecord, FileKind, ObjectKind, ObjectRef, Outcome, Path, Payload, Plugin,
    PublishRecord, Record, RecordKind, RelativePath, StageFolder, layout,
};

use super::{Breach, Property};
use crate::agent::Running;
use crate::claims::Claims;
use crate::cluster::{Cluster, Edition};
use crate::focus::Focus;
use crate::form::{Form, MOUNT_OPTION};
use crate::host::{Call, Fs, Harm, Health, Host, Location, Node, token_in};
use crate::setting::{Attachable, PodId, Setting, SubjectInfo, VolumeId, mount_point};
use crate::start::neighbour;
use crate::words::Words;
use crate::world::{Kind, Start, Trait};

/// The ground truth, and what the engine claims of it.
#[derive(Clone, Copy)]
pub(crate) struct Facts<'a> {
    pub(crate) setting: &'a Setting,
    pub(crate) claims: &'a Claims,
    pub(crate) host: &'a Host,
    pub(crate) cluster: &'a Cluster,
}

impl<'a> Facts<'a> {
    /// What is broken within `focus`, which the claims must cover.
    pub(crate) fn breaches(self, focus: Focus) -> Vec<Breach> {
        let mut found = Vec::from_iter(self.harm());
        let mut judge = |property, why: Option<String>| {
            if let Some(why) = why {
                found.push((property, why));
            }
        };
        judge(Property::NoTeardownUnderContainers, self.torn_from_containers(focus));
        judge(
            Property::InUseWhileMounted,
            self.mounted_unprotected(focus).or_else(|| self.mounted_while_detaching(focus)),
        );
        if !self.claims.ready_volumes.is_empty() {
            let ready = || self.ready_forms(focus);
            judge(Property::ReadyMeansRightStore, ready().find_map(|it| self.wrong_store(it)));
            judge(Property::ContentIsWhole, ready().find_map(|it| self.broken_content(it)));
        }
        judge(
            Property::EffectsRediscoverable,
            self.unrecorded(focus).or_else(|| self.unrecorded_attachment(focus)),
        );
        judge(Property::SizeIsHonest, self.overstated_size().or_else(|| self.overstated_claim()));
        judge(Property::BeliefIsSound, self.unsound_belief(focus));
        judge(Property::CleaningStaysInBounds, self.trespass());
        judge(Property::CleaningIsComplete, self.overlooked());
        found
    }

    fn words(self) -> Words<'a> {
        Words(self.setting)
    }

    fn harm(self) -> Option<Breach> {
        Some(match self.host.history.harm.as_ref()? {
            Harm::Deleted(path) => (
                Property::DataSurvives,
                format!(
                    "{} deleted data at {path}",
                    if self.setting.world.cleaner.is_some() { "an engine" } else { "the engine" }
                ),
            ),
            Harm::Formatted(device) => {
                (Property::NoFormatOverData, format!("{device} held data, and was formatted"))
            }
            Harm::OutOfOrder(what) => (Property::OperationsInOrder, (*what).into()),
        })
    }

    fn torn_from_containers(self, focus: Focus) -> Option<String> {
        focus.pods(self.setting).find_map(|(_, pod)| {
            let sandbox = self.host.containers.get(&pod.uid)?;
            let forms = || pod.uses.iter().map(|used| used.form(&sandbox.changed));
            let contents = || forms().filter(|form| form.kind.has_content());
            let is_old_version = |path: &Path, now: &Location| {
                now.is_unlinked()
                    && contents().any(|form| path.starts_with(&layout::subpath_dir(&form.slot)))
            };
            let is_gone = |(path, root): &&(Path, Location)| {
                let now = self.host.resolve(path);
                (now != *root && !is_old_version(path, &now))
                    || (self.host.mount_at(path).is_none() && !self.host.is_dir(path))
            };
            let lost_mount = sandbox.held.iter().find(is_gone).map(|(path, _)| path.clone());
            let mut dirs = contents().map(|form| layout::slot_dir(&form.slot));
            let lost =
                lost_mount.or_else(|| dirs.find(|dir| self.current_version(dir).is_none()))?;
            Some(format!(
                "the containers of pod {} still run, and what they had at {lost} is gone",
                pod.uid
            ))
        })
    }

    fn mounted_unprotected(self, focus: Focus) -> Option<String> {
        let (setting, host, cluster) = (self.setting, self.host, self.cluster);
        let mut mounted = setting.attachable().filter(|(_, volume)| {
            focus.covers(setting, None, Some(volume.id))
                && !cluster.exposed.contains(&volume.name)
                && host.is_mounted(&Fs::Remote(volume.handle.clone()))
        });
        mounted.find_map(|(stage, Attachable { name, handle, .. })| {
            // A detach by force is the controller's fault, and excuses nothing else.
            let fault = if !cluster.is_attached(name) && !host.severed.contains(handle) {
                ", and is detached or being detached"
            } else if !cluster.in_use.contains(name) {
                " but is not in volumesInUse, so the controller is free to detach it"
            } else {
                return None;
            };
            Some(format!("{} is mounted on this node{fault}", self.words().volume_of(stage)))
        })
    }

    /// The volumes called ready, each as the engine was asked for it.
    fn ready_forms(self, focus: Focus) -> impl Iterator<Item = (PodId, VolumeId, &'a Form)> {
        let uses_of = move |(pod, _)| focus.uses(self.setting, pod).map(move |used| (pod, used));
        focus.pods(self.setting).flat_map(uses_of).filter_map(move |(pod, used)| {
            let changed = self.claims.ready_volumes.get(&(pod, used.volume))?;
            Some((pod, used.volume, used.form(changed)))
        })
    }

    fn wrong_store(self, (pod, volume, form): (PodId, VolumeId, &Form)) -> Option<String> {
        let fault = self
            .store_fault(volume, form)
            .or_else(|| self.group_fault(volume, form))
            .or_else(|| self.part_fault(pod, volume, form))?;
        let (name, pod) = (&self.setting.volumes[volume].name, &self.setting.pods[pod].uid);
        Some(format!("{name} is called ready for pod {pod}, but {fault}"))
    }

    fn store_fault(self, volume: VolumeId, form: &Form) -> Option<&'static str> {
        let (host, info) = (self.host, &self.setting.volumes[volume]);
        let path = layout::slot_mount(&form.slot);
        let store = match form.kind {
            Kind::HostPath => {
                let wanted =
                    if info.has(Trait::File) { FileKind::File } else { FileKind::Directory };
                return (host.kind(form.host_path()?) != Some(wanted))
                    .then_some("its host path is not there");
            }
            Kind::EmptyDir | Kind::ConfigMap => {
                let is_plain = host.is_dir(&path) && host.mount_at(&path).is_none();
                return (!is_plain).then_some("it is not a plain directory");
            }
            Kind::LocalBlock => {
                let bind = mount_point(&form.slot);
                let is_whole = host.resolve(&bind) == host.resolve(form.host_path()?)
                    && host.pinned.contains(&bind)
                    && host.node(&path).is_some();
                return (!is_whole).then_some("its link, its bind or its loop device is missing");
            }
            Kind::CsiBlock | Kind::CsiBlockAttached => return self.device_fault(form),
            Kind::CinderBlock => return self.cinder_device_fault(form),
            Kind::Nfs => Location::top(Fs::of_export(form.export()?)),
            Kind::Memory | Kind::Secret | Kind::DownwardApi | Kind::Projected => {
                Location::top(Fs::Memory(path.clone()))
            }
            Kind::LocalDirectory => host.resolve(form.host_path()?),
            Kind::LocalDisk | Kind::Cinder => Location::top(Fs::Disk(host.disk_under(form)?)),
            Kind::Csi | Kind::CsiAttached | Kind::CsiInline => {
                Location::top(Fs::Remote(form.csi_volume()?.handle.clone()))
            }
        };
        let Some(mount) = host.mount_at(&path) else { return Some("nothing is mounted there") };
        let is_memory = matches!(store.fs, Fs::Memory(_));
        let read_only = form.spec.access == Access::ReadOnly && !is_memory;
        if mount.root != store {
            Some("another store is mounted there")
        } else if mount.health == Health::Dead {
            Some("its mount was dead before the engine started")
        } else if mount.options.contains("ro") != read_only {
            Some(if read_only {
                "it is writable, and was asked for read-only"
            } else {
                "it is read-only"
            })
        } else if info.has(Trait::MountOptions)
            && Trait::MountOptions.suits(form.kind)
            && !mount.options.contains(MOUNT_OPTION)
        {
            Some("it lacks its mount options")
        } else if !mount
            .options
            .iter()
            .filter_map(|it| it.expose().strip_prefix("context="))
            .eq(form.label.iter().map(|it| format!("\"{it}\"")))
        {
            Some("it has another SELinux label")
        } else {
            form.memory_size()
                .filter(|size| !mount.options.contains(&format!("size={size}")))
                .map(|_| "its size is wrong")
        }
    }

    fn device_fault(self, form: &Form) -> Option<&'static str> {
        let (host, target) = (self.host, layout::csi_target(&form.slot));
        let (device, bind) =
            (Location::of_device(&form.csi_volume()?.handle), mount_point(&form.slot));
        let mounts = [&target, &bind].map(|path| host.mount_at(path));
        let is_linked = host.node(&layout::slot_dir(&form.slot)) == Some(&Node::HostLink(target));
        if !is_linked || !host.pinned.contains(&bind) || mounts.contains(&None) {
            Some("its link, its publication, its bind or its loop device is missing")
        } else if mounts.iter().flatten().any(|mount| mount.root != device) {
            Some("another device is there")
        } else {
            let is_dead = mounts.iter().flatten().any(|mount| mount.health == Health::Dead);
            is_dead.then_some("its device was dead before the engine started")
        }
    }

    fn group_fault(self, volume: VolumeId, form: &Form) -> Option<&'static str> {
        // A local volume keeps its group while a pod that asked for none holds it, as a kubelet's does.
        let mut uses = self.setting.uses_of(volume).flat_map(|(_, used)| used.forms());
        if form.slot.plugin == Plugin::Local && uses.any(|it| it.spec.fs_group.is_none()) {
            return None;
        }
        let (gid, top) = (form.spec.fs_group?.gid, layout::slot_mount(&form.slot));
        let dir = if form.kind.has_content() { self.current_version(&top)? } else { top.clone() };
        let location = self.host.resolve(&dir);
        let files = self.host.tree(&location).filter(|(_, node)| node.bytes().is_some());
        let paths = files.filter_map(|(at, _)| at.path.rebased(&location.path, &dir));
        paths
            .chain([top])
            .any(|path| self.host.group_of(&path) != Some(gid))
            .then_some("not all of it has the pod's group")
    }

    fn part_fault(self, pod: PodId, volume: VolumeId, form: &Form) -> Option<&'static str> {
        let part =
            form.sub_path.as_ref().filter(|_| self.claims.bound_parts.contains(&(pod, volume)))?;
        let top = if form.kind == Kind::HostPath {
            form.host_path()?.clone()
        } else {
            layout::slot_mount(&form.slot)
        };
        let (top, bind) =
            (self.host.resolve(&top), self.host.mount_at(&layout::subpath_mount(&form.slot, part)));
        // A bind of content keeps the version that it was made from, as Kubernetes documents.
        let is_old_version = |root: &Location| form.kind.has_content() && root.is_unlinked();
        let is_inside = bind.is_some_and(|it| {
            top.holds(&it.root) || (it.root.fs == top.fs && is_old_version(&it.root))
        });
        (!is_inside).then_some("its subPath is not a part of it")
    }

    fn overstated_size(self) -> Option<String> {
        self.claims.sizes.iter().find_map(|(&volume, &reported)| {
            let real = self.host.sizes_of(self.setting.forms_of(volume).first()?)?.filesystem;
            let name = &self.setting.volumes[volume].name;
            (reported > real)
                .then(|| format!("{name} is reported to have {reported} bytes, and has {real}"))
        })
    }

    fn overstated_claim(self) -> Option<String> {
        self.cluster.claim_sizes.iter().find_map(|(&volume, &written)| {
            let form = self.setting.forms_of(volume).first()?;
            // The disk that was grown may have lost its name since.
            let renamed = form.host_path().and_then(|it| self.host.sizes_at(&neighbour(it)));
            let real =
                self.host.sizes_of(form).iter().chain(&renamed).map(|it| it.filesystem).max()?;
            let name = &self.setting.volumes[volume].name;
            (written > real)
                .then(|| format!("the claim of {name} says {written} bytes, and it has {real}"))
        })
    }

    /// Whether the driver was last given the token as it is now, if it takes one and there is one.
    pub(crate) fn has_current_token(self, volume: VolumeId, form: &Form) -> Option<bool> {
        form.spec.kind.csi().filter(|csi| !csi.tokens.is_empty())?;
        let current = token_in(&self.cluster.objects.get(&volume)?.data(ObjectKind::Token));
        Some(self.host.driver_tokens.get(&layout::csi_target(&form.slot)) == current.as_ref())
    }

    /// The directory that `..data` names.
    pub(super) fn current_version(self, dir: &Path) -> Option<Path> {
        let Node::Link(target) = self.host.node(&dir.join(layout::DATA_LINK))? else { return None };
        Some(dir.join(target)).filter(|version| self.host.is_dir(version))
    }

    /// Whether `version` holds exactly what `payload` makes of an object's edition, or its absence.
    pub(super) fn holds(self, version: &Path, payload: &Payload, edition: Option<Edition>) -> bool {
        let object = |object: &ObjectRef| Ok(edition.map(|it| it.data(object.kind)));
        self.host.compare_payload(version, payload, &object) == Ok(Outcome::Same)
    }

    fn broken_content(self, (pod, volume, form): (PodId, VolumeId, &Form)) -> Option<String> {
        let dir = form.payload().map(|_| layout::slot_dir(&form.slot))?;
        // An update of the pod's own fields may be under way, like one of an object.
        let payloads = || self.setting.forms_of(volume).iter().filter_map(Form::payload);
        let editions = [Some(Edition::First), Some(Edition::Second), None];
        let is_whole = |version: &Path| {
            payloads()
                .any(|payload| editions.into_iter().any(|it| self.holds(version, payload, it)))
        };
        let fault = match self.current_version(&dir).filter(is_whole) {
            None => "..data does not name a complete version".to_owned(),
            Some(version) => {
                let link = |name| Node::Link(RelativePath::within(layout::DATA_LINK, name));
                let entries = self.host.entries(&version);
                let hidden = entries
                    .iter()
                    .find(|it| self.host.node(&dir.join(&it.name)) != Some(&link(&it.name)))?;
                format!("no link leads to {}", hidden.name)
            }
        };
        let (name, pod) = (&self.setting.volumes[volume].name, &self.setting.pods[pod].uid);
        Some(format!("{name} is called ready for pod {pod}, but {fault}"))
    }

    fn unrecorded(self, focus: Focus) -> Option<String> {
        let (setting, host) = (self.setting, self.host);
        let places = focus.subjects(setting).map(|(_, info)| info);
        let mut holds = places.filter_map(|info| {
            Some((info, host.driver_holds.get_key_value(info.driver_target()?)?))
        });
        let untold = holds.find_map(|(info, (target, volume))| {
            let (dir, kind) = match (info.csi_block(), info.pod) {
                (Some(folder), _) => (layout::stage_record_dir(&folder), RecordKind::Block),
                (None, Some(_)) => (info.record_dir()?, RecordKind::Publish),
                (None, None) => (info.record_dir()?, RecordKind::Stage),
            };
            let is_told = matches!(
                host.read_record(&dir.join(layout::CSI_RECORD), kind),
                Outcome::Record(
                    Record::Stage(named, _)
                        | Record::Publish(PublishRecord { volume: named, .. })
                        | Record::Block(BlockRecord { volume: named, .. })
                ) if named == *volume
            );
            let is_excused =
                host.history.damaged.contains(&dir) || host.history.overtaken.contains(&dir);
            let target = (!is_told && !is_excused).then_some(target)?;
            Some(format!(
                "the driver holds {}, and no record on disk says so",
                self.words().path(target)
            ))
        });
        // With no runtime to ask, only a pod's record allows its folder to be removed.
        let pods = focus.pods(setting).map(|(_, pod)| pod).filter(|_| !host.traits.has_runtime);
        let mut ours = pods.filter(|pod| matches!(pod.start, Start::Absent | Start::Running));
        let unowned = ours.find(|pod| {
            let dir = layout::pod_dir(&pod.uid);
            let record = || host.read_record(&dir.join(layout::POD_RECORD), RecordKind::Pod);
            host.is_dir(&dir.join(layout::VOLUMES)) && !matches!(record(), Outcome::Record(_))
        });
        untold.or_else(|| {
            unowned.map(|pod| format!("no record says which source may retire pod {}", pod.uid))
        })
    }

    /// Whether the node shows anything of a pod or a volume.
    pub(crate) fn has_trace(self, info: &SubjectInfo) -> bool {
        self.host.has_trace(info)
    }

    /// Whether a pod's folder or a volume is in place, as far as its kind leaves any trace.
    fn is_in_place(self, info: &SubjectInfo) -> bool {
        let is_mounted =
            || info.mount_point().is_some_and(|path| self.host.mount_at(path).is_some());
        let may_be = |kind| info.volume.is_some_and(|id| self.setting.volumes[id].may_be(kind));
        match &info.subject {
            Subject::Stage(StageFolder::Local(_)) => is_mounted() || may_be(Kind::LocalDirectory),
            Subject::Stage(StageFolder::LocalBlock(_)) => self.has_trace(info),
            Subject::Stage(_) if may_be(Kind::CinderBlock) => self.has_trace(info),
            Subject::Stage(_)
                if info.volume.is_some_and(|id| self.setting.volumes[id].has(Trait::NoStaging)) =>
            {
                self.has_trace(info)
            }
            Subject::Slot(slot) if slot.plugin == Plugin::HostPath => true,
            Subject::Slot(slot) if matches!(slot.plugin, Plugin::EmptyDir | Plugin::ConfigMap) => {
                self.has_trace(info)
            }
            Subject::Stage(_) | Subject::Slot(_) => is_mounted(),
            Subject::Pod(_) | Subject::PodList | Subject::StageList | Subject::InUse | _ => {
                self.has_trace(info)
            }
        }
    }

    fn unsound_belief(self, focus: Focus) -> Option<String> {
        focus.subjects(self.setting).find_map(|(id, info)| {
            let belief = self.claims.beliefs[id];
            let subject = || self.words().subject(id);
            if belief == Belief::Absent && self.has_trace(info) {
                Some(format!(
                    "{} exists, and the engine, having scanned, knows nothing of it",
                    subject()
                ))
            } else if belief == Belief::Certain
                && !self.is_in_place(info)
                && !self.may_be_cleaned_away(info)
            {
                Some(format!("the engine is certain of {}, which is not there", subject()))
            } else {
                None
            }
        })
    }
}

/// Two running operations of one process that must not run together. Two processes cannot exclude
/// each other, so there every order of their effects must be harmless.
pub(crate) fn overlap(setting: &Setting, running: &[&Running]) -> Option<Breach> {
    // The driver is a CSI volume's only keeper, so what counts there is two calls at once. Every
    // order is searched, so two operations that overlap and both call are seen at their calls.
    let call_at_once = |a: &Running, b: &Running| {
        let one = a.effect().and_then(Call::volume_of);
        one.is_some() && one == b.effect().and_then(Call::volume_of)
    };
    let is_local = |volume| matches!(setting.forms_of(volume), [form] if form.kind == Kind::LocalDirectory || form.kind.is_on_disk() || form.kind.is_cinder());
    let conflict = |a: &Running, b: &Running| {
        let [one, other] = [a, b].map(|running| &setting.subjects[running.subject]);
        let kinds = [a.operation.kind(), b.operation.kind()];
        let share_a_store = || match one.volume == other.volume && one.volume.is_some_and(is_local)
        {
            true => !kinds.contains(&TaskKind::WriteClaim),
            false => call_at_once(a, b),
        };
        let both_undo =
            kinds.iter().all(|it| matches!(it, TaskKind::TearDown | TaskKind::Unpublish));
        a.subject == b.subject
            || (one.pod == other.pod && kinds.contains(&TaskKind::Sweep))
            || (!both_undo && share_a_store())
    };
    let mut pairs = running
        .iter()
        .enumerate()
        .flat_map(|(at, a)| running[at + 1..].iter().map(move |b| (*a, *b)));
    let (a, b) = pairs.find(|(a, b)| a.by == b.by && conflict(a, b))?;
    let by = a.by;
    let [a, b] = [a, b].map(|running| Words(setting).work(running.work()));
    Some((
        Property::OperationsInOrder,
        format!("the {by} tries to {a} and to {b} at the same time"),
    ))
}
