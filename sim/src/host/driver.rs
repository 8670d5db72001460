//! A strict CSI driver: it mounts for real, remembers what it was asked, will not unstage a volume
//! that it counts as published, and notes calls that come out of order.

use std::sync::Arc;

use mountright_model::{
    Access, Attach, BlockRecord, Csi, CsiCall, CsiVolume, DiskId, Effect, Grant, Mode, MountOption,
    MountOptions, ObjectData, Outcome, Path, StageFolder, VolumeHandle, VolumeSpec, layout,
};

use super::{Answer, Extent, Failure, Fs, Harm, Health, Host, Location, Mount, Objects};

/// How the driver treats one volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Manner {
    pub(crate) stages: bool,
    pub(crate) applies_group: bool,
    pub(crate) expansion: Expansion,
    pub(crate) attach: Attach,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Expansion {
    Online,
    Offline,
    Unsupported,
}

/// A call as the driver sees it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Call {
    pub(crate) verb: Verb,
    pub(crate) volume: CsiVolume,
    pub(crate) target: Path,
    /// What a publish is to show at the target.
    root: Location,
    /// Where a publish expects the volume to be staged.
    staging: Option<Path>,
    options: MountOptions,
    group: Option<u32>,
    token: Option<Token>,
    size: Option<u64>,
}

pub(crate) type Token = Arc<[u8]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
pub(crate) enum Verb {
    Stage,
    Publish,
    Unpublish,
    Unstage,
    Expand,
}

impl Verb {
    /// What `effect` asks of a driver, and where.
    #[expect(clippy::wildcard_enum_match_arm, reason = "no other effect is a driver's")]
    fn of(effect: &Effect) -> Option<(Self, &CsiCall)> {
        match effect {
            Effect::CsiStage(at, _) => Some((Self::Stage, at)),
            Effect::CsiPublish(at, _) => Some((Self::Publish, at)),
            Effect::CsiUnpublish(at) => Some((Self::Unpublish, at)),
            Effect::CsiUnstage(at) => Some((Self::Unstage, at)),
            Effect::CsiExpand(at, ..) => Some((Self::Expand, at)),
            _ => None,
        }
    }

    pub(crate) fn mounts(self) -> bool {
        matches!(self, Self::Stage | Self::Publish)
    }
}

impl Location {
    /// The device of a CSI block volume, which the driver keeps in what it stages.
    pub(crate) fn of_device(handle: &VolumeHandle) -> Self {
        Self::top(Fs::Remote(handle.clone())).join("device")
    }
}

/// The disk behind a CSI volume.
pub(crate) fn disk_behind(handle: &VolumeHandle) -> DiskId {
    DiskId::new(&format!("behind {handle}")).expect("not empty")
}

pub(crate) fn token_in(data: &ObjectData) -> Option<Token> {
    data.entries().find(|(key, _)| *key == ObjectData::TOKEN).map(|(_, bytes)| bytes.into())
}

fn is_label(option: &&str) -> bool {
    option.starts_with("context=")
}

impl Call {
    /// The call that `effect` asks for, before it is fitted to the driver.
    pub(crate) fn of(effect: &Effect) -> Option<Self> {
        let (verb, at) = Verb::of(effect)?;
        Some(if let Effect::CsiPublish(_, spec) = effect {
            Self::publish(at, spec)
        } else if let Effect::CsiStage(_, spec) = effect {
            let options = spec.mount_options();
            let options = options.iter().map(MountOption::expose).filter(is_label).collect();
            Self { options, ..Self::new(verb, at) }
        } else if let Effect::CsiExpand(_, _, size) = effect {
            Self { size: Some(*size), ..Self::new(verb, at) }
        } else {
            Self::new(verb, at)
        })
    }

    /// The volume that `effect` calls a driver about, if it does. It costs less than the whole call.
    pub(crate) fn volume_of(effect: &Effect) -> Option<&CsiVolume> {
        Verb::of(effect).map(|(_, at)| &at.volume)
    }

    fn new(verb: Verb, CsiCall { volume, target }: &CsiCall) -> Self {
        let (staging, options, group, token, size) = Default::default();
        let root = Location::top(Fs::Remote(volume.handle.clone()));
        let (volume, target) = (volume.clone(), target.clone());
        Self { verb, volume, target, root, staging, options, group, token, size }
    }

    fn publish(at: &CsiCall, spec: &VolumeSpec) -> Self {
        let call = Self::new(Verb::Publish, at);
        Self {
            root: if spec.is_block() { Location::of_device(&at.volume.handle) } else { call.root },
            staging: spec.stage_folder().map(|folder| layout::stage_mount(&folder)),
            options: spec.mount_options(),
            group: spec.kind.csi().and_then(|csi| csi.mount_group),
            ..call
        }
    }
}

/// A token that cannot be had keeps the call from being made.
fn fetch_token(csi: &Csi, objects: Objects<'_>) -> Result<Option<Token>, Failure> {
    let fetch = |it| objects(it).ok().flatten().as_ref().and_then(token_in);
    csi.tokens.values().next().map(|it| fetch(it).ok_or(Failure::Unavailable)).transpose()
}

impl Host {
    /// The call that reaches the driver, or none if the driver lacks the capability.
    fn dial(&self, effect: &Effect, objects: Objects<'_>) -> Result<Option<Call>, Failure> {
        if self.traits.lacks_driver {
            return Err(Failure::Unavailable);
        }
        let mut call = Call::of(effect).expect("a CSI call");
        let manner = self.manners[&call.volume.handle];
        call.staging.take_if(|_| !manner.stages);
        call.group.take_if(|_| !manner.applies_group);
        if let Effect::CsiPublish(_, spec) = effect
            && let Some(csi) = spec.kind.csi()
        {
            call.token = fetch_token(csi, objects)?;
        }
        let is_able = match call.verb {
            Verb::Stage | Verb::Unstage => manner.stages,
            Verb::Expand => manner.expansion != Expansion::Unsupported,
            Verb::Publish | Verb::Unpublish => true,
        };
        Ok(is_able.then_some(call))
    }

    pub(super) fn ask_driver(&mut self, effect: &Effect, objects: Objects<'_>) -> Answer {
        let Some(call) = self.dial(effect, objects)? else { return Ok(Outcome::Unsupported) };
        self.call_driver(&call)?;
        Ok(if call.group.is_some() { Outcome::GroupApplied } else { Outcome::Done })
    }

    /// Notes that a call has reached the driver. An earlier one on its volume that has not landed
    /// by now never will.
    fn receive(&mut self, call: &Call) {
        self.late_calls.retain(|late| late.volume != call.volume);
    }

    /// Leaves a call with the driver, to land later or never. One that asks for what is so already
    /// is not kept: only the next call could make it matter, and that call ends it.
    pub(crate) fn abandon(&mut self, effect: &Effect, objects: Objects<'_>) {
        let Ok(Some(call)) = self.dial(effect, objects) else { return };
        self.receive(&call);
        let mut landed = self.clone();
        landed.call_driver(&call).ok();
        if landed != *self {
            self.late_calls.insert(call);
        }
    }

    pub(crate) fn call_driver(&mut self, call: &Call) -> Result<(), Failure> {
        self.receive(call);
        let result = match call.verb {
            Verb::Stage | Verb::Publish => self.driver_mount(call),
            Verb::Unpublish | Verb::Unstage => self.driver_unmount(call),
            Verb::Expand => return self.driver_expand(call),
        };
        result.map_err(|cause| if cause == Failure::Exists { cause } else { Failure::Refused })
    }

    fn driver_mount(&mut self, call: &Call) -> Result<(), Failure> {
        if self.severed.contains(&call.volume.handle) {
            return Err(Failure::NotFound);
        }
        let mut mount = Mount::new(call.root.clone(), call.options.clone());
        if let Some(staging) = &call.staging {
            let Some(staged) = self.mount_at(staging).filter(|it| it.root.fs == mount.root.fs)
            else {
                self.note(Harm::OutOfOrder("a volume was published without being staged"));
                return Err(Failure::Refused);
            };
            // A label belongs to the filesystem as it was first mounted, whatever a bind asks for.
            let own = call.options.iter().map(MountOption::expose).filter(|it| !is_label(it));
            mount.options = own.chain(staged.options.iter().map(MountOption::expose)).collect();
            mount.health = staged.health;
        }
        match self.mount_at(&call.target) {
            Some(there) if there.root != mount.root => return Err(Failure::Exists),
            Some(there) if there.health == Health::Live => {}
            // Asked again, a driver replaces a mount that has died.
            Some(_) => {
                self.unmount(&call.target)?;
                self.attach(&call.target, mount)?;
            }
            None => {
                if call.root == Location::of_device(&call.volume.handle) {
                    self.make_file(&call.target, Mode(0o640))?;
                } else {
                    self.make_dirs(&call.target, Mode(0o750), Extent::Whole)?;
                }
                self.attach(&call.target, mount)?;
            }
        }
        self.driver_holds.insert(call.target.clone(), call.volume.clone());
        self.driver_tokens.extend(call.token.clone().map(|token| (call.target.clone(), token)));
        call.group.map_or(Ok(()), |gid| {
            self.grant_group(&call.target, Grant { gid, access: Access::ReadWrite }, Extent::Whole)
        })
    }

    fn driver_unmount(&mut self, call: &Call) -> Result<(), Failure> {
        if call.verb == Verb::Unstage {
            let in_pod = |(path, mount): (&Path, &Mount)| {
                mount.root.fs == call.root.fs && *path != call.target
            };
            if self.mounts().any(in_pod) {
                self.note(Harm::OutOfOrder("a volume was unstaged while a pod had it mounted"));
            } else if self.holds_of(&call.volume).any(|target| *target != call.target) {
                return Err(Failure::Refused);
            }
        }
        // It unmounts whatever is there, as most drivers do, but keeps count by volume.
        self.unmount(&call.target)?;
        if call.verb == Verb::Unpublish {
            // It made the mount point, and fails if something else is in there.
            match self.remove_dir(&call.target) {
                Err(Failure::NotADirectory) => self.remove_file(&call.target)?,
                result => result?,
            }
        }
        self.driver_holds.retain(|target, held| (target, &*held) != (&call.target, &call.volume));
        self.driver_tokens.remove(&call.target);
        Ok(())
    }

    fn holds_of<'a>(&'a self, volume: &'a CsiVolume) -> impl Iterator<Item = &'a Path> {
        self.driver_holds.iter().filter(move |(_, held)| *held == volume).map(|(target, _)| target)
    }

    fn driver_expand(&mut self, call: &Call) -> Result<(), Failure> {
        let (handle, wanted) = (&call.volume.handle, call.size.expect("it is an expansion"));
        if self.mount_at(&call.target).is_none_or(|mount| mount.root.fs != call.root.fs) {
            self.note(Harm::OutOfOrder("a volume was expanded where it is not published"));
            return Err(Failure::Refused);
        }
        let mut held = self.containers.values().flat_map(|sandbox| &sandbox.held);
        let must_wait = self.manners[handle].expansion == Expansion::Offline
            && held.any(|(_, root)| root.fs == call.root.fs);
        let sizes = self.sizes.get_mut(&disk_behind(handle)).ok_or(Failure::Refused)?;
        if sizes.filesystem < wanted && must_wait {
            self.history.too_busy_to_grow.insert(handle.clone());
            return Err(Failure::Busy);
        }
        sizes.filesystem = sizes.filesystem.max(wanted);
        self.history.too_busy_to_grow.remove(handle);
        Ok(())
    }

    /// Drops what the driver has for pods whose record is lost, at or below `dir`, if nothing else
    /// names the volume. Nobody can tell the driver of it any more, and that loss is the fault's.
    pub(crate) fn write_off(&mut self, dir: &Path) {
        let is_lost = |target: &Path, volume: &CsiVolume| {
            let is_named = || {
                let staging = layout::stage_dir(&volume.stage_folder());
                self.manners[&volume.handle].attach == Attach::Needed
                    || (self.is_dir(&staging) && !self.history.damaged.contains(&staging))
            };
            target.starts_with(dir)
                && target.starts_with(&layout::pods())
                && target.parent().is_some_and(|it| self.history.damaged.contains(&it))
                && !is_named()
        };
        let (mut holds, mut calls) = (self.driver_holds.clone(), self.late_calls.clone());
        holds.retain(|target, volume| !is_lost(target, volume));
        calls.retain(|call| !is_lost(&call.target, &call.volume));
        (self.driver_holds, self.late_calls) = (holds, calls);
    }

    /// The same for a block volume whose lost record has been replaced by another volume's.
    pub(super) fn write_off_predecessor(
        &mut self,
        BlockRecord { volume, inner, .. }: &BlockRecord,
    ) {
        let staging = layout::stage_mount(&StageFolder::CsiBlock(inner.clone()));
        let publications = layout::csi_block_publications(inner);
        let is_lost = |target: &Path, held: &CsiVolume| {
            held != volume && (*target == staging || target.starts_with(&publications))
        };
        self.driver_holds.retain(|target, held| !is_lost(target, held));
        self.late_calls.retain(|call| !is_lost(&call.target, &call.volume));
    }
}
