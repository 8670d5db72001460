//! A strict CSI driver: it mounts for real, remembers what it was asked, and notes calls that come
//! out of order.

use mountright_model::{CsiCall, CsiVolume, Effect, Mode, MountOption, MountOptions, Path, layout};

use super::{Extent, Failure, Fs, Harm, Health, Host, Location, Mount};

/// A call as the driver sees it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Call {
    pub(crate) verb: Verb,
    pub(crate) volume: CsiVolume,
    pub(crate) target: Path,
    /// Where a publish expects the volume to be staged.
    staging: Option<Path>,
    options: MountOptions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
pub(crate) enum Verb {
    Stage,
    Publish,
    Unpublish,
    Unstage,
}

impl Verb {
    pub(crate) fn mounts(self) -> bool {
        matches!(self, Self::Stage | Self::Publish)
    }
}

fn is_label(option: &&str) -> bool {
    option.starts_with("context=")
}

impl Call {
    pub(crate) fn of(effect: &Effect) -> Option<Self> {
        let call = |verb, CsiCall { volume, target }: &CsiCall| Self {
            verb,
            volume: volume.clone(),
            target: target.clone(),
            staging: None,
            options: MountOptions::default(),
        };
        if let Effect::CsiPublish(at, spec) = effect {
            let staging = spec.stage_folder().map(|folder| layout::stage_mount(&folder));
            Some(Self { staging, options: spec.mount_options(), ..call(Verb::Publish, at) })
        } else if let Effect::CsiStage(at, spec) = effect {
            Some(Self {
                options: spec
                    .mount_options()
                    .iter()
                    .map(MountOption::expose)
                    .filter(is_label)
                    .collect(),
                ..call(Verb::Stage, at)
            })
        } else if let Effect::CsiUnpublish(at) = effect {
            Some(call(Verb::Unpublish, at))
        } else if let Effect::CsiUnstage(at) = effect {
            Some(call(Verb::Unstage, at))
        } else {
            None
        }
    }
}

impl Host {
    /// Notes that a call has reached the driver. An earlier one on its volume that has not landed
    /// by now never will.
    fn receive(&mut self, call: &Call) {
        self.late_calls.retain(|late| late.volume != call.volume);
    }

    /// Leaves a call with the driver, to land later or never. One that asks for what is so already
    /// is not kept: only the next call could make it matter, and that call ends it.
    pub(crate) fn abandon(&mut self, call: &Call) {
        self.receive(call);
        let mut landed = self.clone();
        landed.call_driver(call).ok();
        if landed != *self {
            self.late_calls.insert(call.clone());
        }
    }

    pub(crate) fn call_driver(&mut self, call: &Call) -> Result<(), Failure> {
        self.receive(call);
        let result = match call.verb {
            Verb::Stage | Verb::Publish => self.driver_mount(call),
            Verb::Unpublish | Verb::Unstage => self.driver_unmount(call),
        };
        result.map_err(|cause| if cause == Failure::Exists { cause } else { Failure::Refused })
    }

    fn driver_mount(&mut self, call: &Call) -> Result<(), Failure> {
        if self.severed.contains(&call.volume.handle) {
            return Err(Failure::NotFound);
        }
        let root = Location::top(Fs::Remote(call.volume.handle.clone()));
        let mut mount = Mount::new(root, call.options.clone());
        if let Some(staging) = &call.staging {
            let Some(staged) = self.mount_at(staging).filter(|staged| staged.root == mount.root)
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
                self.make_dirs(&call.target, Mode(0o750), Extent::Whole)?;
                self.attach(&call.target, mount)?;
            }
        }
        self.driver_holds.insert(call.target.clone(), call.volume.clone());
        Ok(())
    }

    fn driver_unmount(&mut self, call: &Call) -> Result<(), Failure> {
        let fs = Fs::Remote(call.volume.handle.clone());
        let in_pod = |(path, mount): (&Path, &Mount)| mount.root.fs == fs && *path != call.target;
        if call.verb == Verb::Unstage && self.mounts().any(in_pod) {
            self.note(Harm::OutOfOrder("a volume was unstaged while a pod had it mounted"));
        }
        self.unmount(&call.target)?;
        self.driver_holds.remove(&call.target);
        if call.verb == Verb::Unpublish {
            // It made the directory, and leaves it only if something else is in there.
            self.remove_dir(&call.target).ok();
        }
        Ok(())
    }
}
