//! What each call does, and the log of calls.

use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::{Value, json};
use tonic::Status;

use crate::call::Call;
use crate::fault::Fault;
use crate::ledger::{Ledger, Publication, Stage, Volume};
use crate::rules::{Rules, is_inline, require};
use crate::store::{self, Store, is_mounted};
use crate::wire::{
    Ability, ExpandRequest, Expanded, NodeCapabilities, NodeCapability, NodeInfo, PathRequest,
    PluginInfo, PublishRequest, RegistrationStatus, Rpc, StageRequest, Topology, Unit, VolumeStats,
    VolumeUsage,
};
use crate::{Capability, Options, StoreKind};

/// Volumes share this many locks.
const TURNS: usize = 64;

pub(crate) enum Failure {
    /// The caller broke a rule.
    Refused(String),
    Failed(Status),
}

pub(crate) type Answer<T> = Result<T, Failure>;

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Failed(Status::internal(error.to_string()))
    }
}

pub(crate) struct Driver {
    pub(crate) options: Options,
    boot: String,
    log: File,
    ledger: Mutex<Ledger>,
    /// A volume's is held for the whole of an effect, so that effects on it never interleave.
    turns: [Mutex<()>; TURNS],
    /// The requests that a fault is holding up.
    hanging: Mutex<Vec<Value>>,
}

/// Takes a request off the list of those that hang, also when its caller goes away.
struct Hanging<'a>(&'a Driver, &'a Value);

impl Drop for Hanging<'_> {
    fn drop(&mut self) {
        lock(&self.0.hanging).retain(|request| request != self.1);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Only calls for different targets of a volume may be under way together.
fn conflict(one: &Value, other: &Value) -> bool {
    let targets = [&one["target_path"], &other["target_path"]];
    one["volume_id"] == other["volume_id"]
        && (targets[0] == targets[1] || targets.contains(&&Value::Null))
}

impl Driver {
    pub(crate) fn open(options: Options) -> io::Result<Self> {
        fs::create_dir_all(options.state.join("faults"))?;
        Ok(Self {
            boot: fs::read_to_string("/proc/sys/kernel/random/boot_id")?.trim().to_owned(),
            log: File::options().append(true).create(true).open(options.state.join("calls"))?,
            ledger: Mutex::new(Ledger::open(&options.state.join("ledger.json"))?),
            turns: [const { Mutex::new(()) }; TURNS],
            hanging: Mutex::default(),
            options,
        })
    }

    pub(crate) fn endpoint(&self) -> PathBuf {
        self.options.root_dir.join("plugins").join(&self.options.name).join("csi.sock")
    }

    /// Carries out one call, with any fault that is set for it, and logs it.
    pub(crate) async fn handle<C: Call, A>(
        &self,
        method: &str,
        call: &C,
        effect: fn(&Self, &C) -> Answer<A>,
    ) -> Result<A, Status> {
        let request = call.to_json(method);
        let volume = request["volume_id"].as_str().unwrap_or_default();
        let file = self.options.state.join(format!("faults/{method}.{volume}"));
        let changes_volume = !volume.is_empty() && method != "NodeGetVolumeStats";
        let overlaps =
            changes_volume && lock(&self.hanging).iter().any(|it| conflict(it, &request));
        let act = || tokio::task::block_in_place(|| effect(self, call));
        let answer = match Fault::read(&file) {
            _ if overlaps => Err(Failure::Refused("another call on it is under way".to_owned())),
            None => act(),
            Some(Fault::Fail(status)) => Err(Failure::Failed(status)),
            Some(Fault::HangBefore) => {
                self.hang(method, &request, &file).await;
                act()
            }
            Some(Fault::HangAfter) => {
                let answer = act();
                if answer.is_ok() {
                    self.hang(method, &request, &file).await;
                }
                answer
            }
        };
        self.conclude(method, &request, answer)
    }

    async fn hang(&self, method: &str, request: &Value, fault: &Path) {
        lock(&self.hanging).push(request.clone());
        let _hanging = Hanging(self, request);
        self.log(method, request, "Hangs", "");
        while fault.exists() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    fn conclude<A>(&self, method: &str, request: &Value, answer: Answer<A>) -> Result<A, Status> {
        match answer {
            Ok(answer) => {
                self.log(method, request, "Done", "");
                Ok(answer)
            }
            Err(Failure::Failed(status)) => {
                self.log(method, request, "Failed", status.message());
                Err(status)
            }
            Err(Failure::Refused(reason)) => {
                self.log(method, request, "Refused", &reason);
                Err(Status::failed_precondition(reason))
            }
        }
    }

    fn log(&self, method: &str, request: &Value, outcome: &str, error: &str) {
        let entry =
            json!({"Method": method, "Request": request, "Outcome": outcome, "Error": error});
        // One write, so that lines never mix. A test must not pass for want of a line.
        (&self.log).write_all(format!("{entry}\n").as_bytes()).expect("the log of calls is lost");
    }

    fn volume(&self, id: &str) -> Answer<(MutexGuard<'_, ()>, Rules<'_>, Store)> {
        require(!id.is_empty(), "there is no volume ID")?;
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(id);
        let turn = lock(&self.turns[hash as usize % TURNS]);
        let volume = lock(&self.ledger).get(id);
        let rules = Rules { options: &self.options, boot: &self.boot, volume };
        Ok((turn, rules, Store::new(&self.options.state, id)))
    }

    fn edit(&self, id: &str, change: impl FnOnce(&mut Volume)) -> Answer<()> {
        Ok(lock(&self.ledger).edit(id, change)?)
    }

    pub(crate) fn unknown_method(&self, (): &()) -> Answer<()> {
        require(false, "this socket has no such method")
    }

    pub(crate) fn plugin_info(&self, (): &()) -> Answer<PluginInfo> {
        Ok(PluginInfo {
            kind: "CSIPlugin".to_owned(),
            name: self.options.name.clone(),
            endpoint: self.endpoint().display().to_string(),
            supported_versions: vec!["1.0.0".to_owned()],
        })
    }

    pub(crate) fn registered(&self, _: &RegistrationStatus) -> Answer<()> {
        Ok(())
    }

    pub(crate) fn node_info(&self, (): &()) -> Answer<NodeInfo> {
        let node_id = self.options.node_id.clone();
        // The key of the driver in the recordings.
        let segments = [("topology.hostpath.csi/node".to_owned(), node_id.clone())].into();
        let accessible_topology = Some(Topology { segments });
        Ok(NodeInfo { node_id, max_volumes_per_node: 0, accessible_topology })
    }

    pub(crate) fn capabilities(&self, (): &()) -> Answer<NodeCapabilities> {
        let announce =
            |&it| NodeCapability { rpc: Some(Rpc { ability: Ability::from(it).into() }) };
        Ok(NodeCapabilities { capabilities: self.options.can.iter().map(announce).collect() })
    }

    pub(crate) fn stage(&self, request: &StageRequest) -> Answer<()> {
        let (_turn, rules, store) = self.volume(&request.volume_id)?;
        rules.stage(request)?;
        let path = &request.staging_target_path;
        let stage = Stage { path: path.clone(), boot: self.boot.clone() };
        self.edit(&request.volume_id, |volume| volume.staged = Some(stage))?;
        if let Some(how) = request.volume_capability.as_ref().and_then(|it| it.mount.as_ref())
            && self.options.store == StoreKind::Disk
            && !is_mounted(path)
        {
            store.mount_disk(path, how)?;
        }
        Ok(())
    }

    pub(crate) fn publish(&self, request: &PublishRequest) -> Answer<()> {
        let (_turn, rules, store) = self.volume(&request.volume_id)?;
        rules.publish(request)?;
        let (target, read_only) = (&request.target_path, request.readonly);
        self.edit(&request.volume_id, |volume| {
            volume.published.insert(target.clone(), Publication { read_only });
        })?;
        if is_mounted(target) {
            return Ok(());
        }
        let source = if request.volume_capability.as_ref().is_some_and(|it| it.block.is_some()) {
            store.device()?
        } else if self.options.store == StoreKind::Disk && !is_inline(request) {
            request.staging_target_path.clone()
        } else {
            store.folder()?
        };
        Ok(store::bind(&source, target, read_only)?)
    }

    pub(crate) fn unpublish(&self, request: &PathRequest) -> Answer<()> {
        let (_turn, rules, _) = self.volume(&request.volume_id)?;
        rules.unpublish(request)?;
        store::unmount(&request.path)?;
        store::remove_target(&request.path)?;
        self.edit(&request.volume_id, |volume| {
            volume.published.remove(&request.path);
        })
    }

    pub(crate) fn unstage(&self, request: &PathRequest) -> Answer<()> {
        let (_turn, rules, _) = self.volume(&request.volume_id)?;
        rules.unstage(request)?;
        store::unmount(&request.path)?;
        self.edit(&request.volume_id, |volume| volume.staged = None)
    }

    pub(crate) fn expand(&self, request: &ExpandRequest) -> Answer<Expanded> {
        let (_turn, rules, store) = self.volume(&request.volume_id)?;
        rules.expand(request)?;
        let capacity_bytes = request.capacity_range.as_ref().map_or(0, |it| it.required_bytes);
        store.grow(&request.volume_path, capacity_bytes.unsigned_abs())?;
        Ok(Expanded { capacity_bytes })
    }

    pub(crate) fn stats(&self, request: &PathRequest) -> Answer<VolumeStats> {
        let (_turn, rules, _) = self.volume(&request.volume_id)?;
        rules.announced(Capability::Stats)?;
        // No breach: statistics may cross a teardown.
        if !rules.volume.published.contains_key(&request.path) {
            return Err(Failure::Failed(Status::not_found("it is not published there")));
        }
        let found = rustix::fs::statvfs(&request.path).map_err(io::Error::from)?;
        let usage = |unit: Unit, each: u64, total: u64, free: u64, available: u64| VolumeUsage {
            available: (available * each).cast_signed(),
            total: (total * each).cast_signed(),
            used: ((total - free) * each).cast_signed(),
            unit: unit.into(),
        };
        let bytes =
            usage(Unit::Bytes, found.f_frsize, found.f_blocks, found.f_bfree, found.f_bavail);
        let inodes = usage(Unit::Inodes, 1, found.f_files, found.f_ffree, found.f_favail);
        Ok(VolumeStats { usage: vec![bytes, inodes] })
    }

    pub(crate) fn attach(&self, id: &str) -> Result<(), Status> {
        let answer =
            self.volume(id).and_then(|_turn| self.edit(id, |volume| volume.attached = true));
        self.conclude("Attach", &json!({"volume_id": id}), answer)
    }

    /// Detaches even a volume in use, as a cloud would, but marks that in the log.
    pub(crate) fn detach(&self, id: &str) {
        let answer = self.volume(id).and_then(|(_turn, rules, _)| {
            self.edit(id, |volume| volume.attached = false)?;
            rules.detach()
        });
        let _ = self.conclude("Detach", &json!({"volume_id": id}), answer);
    }
}
