//! CSI drivers: which are registered, and the calls that effects make to them.

mod registration;
mod registry;
mod request;
mod scrub;
mod wire;

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use mountright_model::{CsiCall, DriverName, Error, ErrorKind, Outcome};
use prost::Message;
use tonic::{Code, Status};

pub(crate) use self::registration::{Part, watch};
use self::registry::Registry;
pub(crate) use self::registry::{DriverInfo, Roll};
pub(crate) use self::request::Order;
use self::request::Writer;
use self::scrub::Scrubber;
use self::wire::{Ability, PathRequest, Unit};
use crate::grpc::Connection;
use crate::{Objects, tasks};

const CALL_TIMEOUT: Duration = Duration::from_secs(120);

const GET_CAPABILITIES: &str = "/csi.v1.Node/NodeGetCapabilities";
const GET_INFO: &str = "/csi.v1.Node/NodeGetInfo";
const GET_STATS: &str = "/csi.v1.Node/NodeGetVolumeStats";
const STAGE: &str = "/csi.v1.Node/NodeStageVolume";
const PUBLISH: &str = "/csi.v1.Node/NodePublishVolume";
const EXPAND: &str = "/csi.v1.Node/NodeExpandVolume";
const UNPUBLISH: &str = "/csi.v1.Node/NodeUnpublishVolume";
const UNSTAGE: &str = "/csi.v1.Node/NodeUnstageVolume";

type Observer = Box<dyn Fn(&DriverName, &str, Code, Duration) + Send + Sync>;

/// The drivers of one root. Clones share them. Every call blocks the thread that makes it.
#[derive(Clone, Default)]
pub(crate) struct Drivers {
    root: PathBuf,
    objects: Objects,
    registry: Registry,
    observer: Arc<OnceLock<Observer>>,
}

/// How much of a volume is used, as far as its driver says.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    pub(crate) bytes: Option<Amounts>,
    pub(crate) inodes: Option<Amounts>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Amounts {
    pub(crate) total: i64,
    pub(crate) available: i64,
    pub(crate) used: i64,
}

impl Drivers {
    pub(crate) fn new(root: PathBuf, objects: Objects) -> Self {
        Self { root, objects, ..Self::default() }
    }

    /// Has `observer` told of each call: the driver, the method, how it ended and how long it took.
    pub(crate) fn observe(
        &self,
        observer: impl Fn(&DriverName, &str, Code, Duration) + Send + Sync + 'static,
    ) {
        let _ = self.observer.set(Box::new(observer));
    }

    /// Each socket in the registry, and the driver that is registered through it.
    pub(crate) fn sockets(&self) -> Vec<(PathBuf, Option<DriverName>)> {
        self.registry.sockets()
    }

    /// Follows the registrations.
    pub(crate) fn roll(&self) -> tokio::sync::watch::Receiver<Roll> {
        self.registry.subscribe()
    }

    pub(crate) fn stage(&self, order: &Order<'_>) -> Result<Outcome, Error> {
        let mut session = self.open(order.call)?;
        let abilities = session.abilities()?;
        if !abilities.contains(&Ability::StageUnstageVolume) {
            return Ok(Outcome::Unsupported);
        }
        let request = self.writer(order, &abilities).stage()?;
        session.act(STAGE, request, Some(order)).map(|()| Outcome::Done)
    }

    pub(crate) fn publish(&self, order: &Order<'_>) -> Result<Outcome, Error> {
        let mut session = self.open(order.call)?;
        let abilities = session.abilities()?;
        let writer = self.writer(order, &abilities);
        session.act::<()>(PUBLISH, writer.publish()?, Some(order))?;
        Ok(if writer.group().is_some() { Outcome::GroupApplied } else { Outcome::Done })
    }

    pub(crate) fn expand(&self, order: &Order<'_>, size: u64) -> Result<Outcome, Error> {
        let mut session = self.open(order.call)?;
        let abilities = session.abilities()?;
        if !abilities.contains(&Ability::ExpandVolume) {
            return Ok(Outcome::Unsupported);
        }
        let request = self.writer(order, &abilities).expand(size)?;
        let answer: wire::Expanded = session.act(EXPAND, request, Some(order))?;
        match u64::try_from(answer.capacity_bytes) {
            Ok(got @ 1..) if got < size => {
                Err(Error::new(ErrorKind::Refused, &format!("it grew to only {got} bytes")))
            }
            Ok(_) | Err(_) => Ok(Outcome::Done),
        }
    }

    pub(crate) fn unpublish(&self, call: &CsiCall) -> Result<Outcome, Error> {
        self.open(call)?.act(UNPUBLISH, self.path_request(call)?, None).map(|()| Outcome::Done)
    }

    pub(crate) fn unstage(&self, call: &CsiCall) -> Result<Outcome, Error> {
        let mut session = self.open(call)?;
        if !session.abilities()?.contains(&Ability::StageUnstageVolume) {
            return Ok(Outcome::Unsupported);
        }
        session.act(UNSTAGE, self.path_request(call)?, None).map(|()| Outcome::Done)
    }

    /// Measures a published volume, if its driver can.
    pub(crate) fn usage(&self, call: &CsiCall) -> Result<Option<Usage>, Error> {
        let mut session = self.open(call)?;
        if !session.abilities()?.contains(&Ability::GetVolumeStats) {
            return Ok(None);
        }
        let stats: wire::VolumeStats = session.act(GET_STATS, self.path_request(call)?, None)?;
        let of = |unit| {
            let found = stats.usage.iter().find(|usage| usage.unit() == unit)?;
            Some(Amounts { total: found.total, available: found.available, used: found.used })
        };
        Ok(Some(Usage { bytes: of(Unit::Bytes), inodes: of(Unit::Inodes) }))
    }

    fn writer<'a>(&'a self, order: &'a Order<'a>, abilities: &'a BTreeSet<Ability>) -> Writer<'a> {
        Writer { root: &self.root, objects: &self.objects, order, abilities }
    }

    fn path_request(&self, call: &CsiCall) -> Result<PathRequest, Error> {
        let path = request::absolute(&self.root, &call.target)?;
        Ok(PathRequest { volume_id: call.volume.handle.to_string(), path })
    }

    /// Connects afresh for each effect, since a driver may restart without registering again.
    fn open<'a>(&'a self, call: &'a CsiCall) -> Result<Session<'a>, Error> {
        let name = &call.volume.driver;
        let endpoint = tasks::block_on(self.registry.endpoint(name))
            .ok_or_else(|| never_asked(format_args!("driver {name} is not registered")))?;
        let connection = tasks::block_on(Connection::open(&endpoint)).map_err(|error| {
            never_asked(format_args!("driver {name} is not at {}: {error}", endpoint.display()))
        })?;
        Ok(Session { drivers: self, name, connection })
    }
}

impl fmt::Debug for Drivers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.sockets()).finish()
    }
}

/// A connection to one driver.
struct Session<'a> {
    drivers: &'a Drivers,
    name: &'a DriverName,
    connection: Connection,
}

impl Session<'_> {
    async fn call<A: Message + Default + 'static>(
        &mut self,
        method: &'static str,
        request: impl Message + 'static,
    ) -> Result<A, Status> {
        let started = Instant::now();
        let answer = self.connection.call(method, request, CALL_TIMEOUT).await;
        if let Some(observer) = self.drivers.observer.get() {
            let code = answer.as_ref().map_or_else(Status::code, |_| Code::Ok);
            observer(self.name, method, code, started.elapsed());
        }
        answer
    }

    fn abilities(&mut self) -> Result<BTreeSet<Ability>, Error> {
        let answer: wire::NodeCapabilities = self
            .act(GET_CAPABILITIES, (), None)
            .map_err(|error| never_asked(format_args!("NodeGetCapabilities: {error}")))?;
        Ok(answer.capabilities.iter().filter_map(|it| Some(it.rpc.as_ref()?.ability())).collect())
    }

    fn act<A: Message + Default + 'static>(
        &mut self,
        method: &'static str,
        request: impl Message + 'static,
        order: Option<&Order<'_>>,
    ) -> Result<A, Error> {
        // Beforehand, since a Secret may change or go during the call.
        let scrubber = Scrubber::new(&self.drivers.objects, order.map(|order| order.spec));
        tasks::block_on(self.call(method, request)).map_err(|status| {
            let detail = format!("{:?}: {}", status.code(), scrubber.scrub(status.message()));
            Error::new(kind_of(method, status.code()), &detail)
        })
    }
}

fn never_asked(why: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Unavailable, &why.to_string())
}

fn kind_of(method: &str, code: Code) -> ErrorKind {
    use Code::{Aborted, Cancelled, DeadlineExceeded, ResourceExhausted, Unavailable};
    if [Aborted, Cancelled, DeadlineExceeded, ResourceExhausted, Unavailable].contains(&code) {
        return ErrorKind::Uncertain;
    }
    match (method, code) {
        (STAGE | PUBLISH, Code::AlreadyExists) => ErrorKind::Exists,
        (EXPAND, Code::FailedPrecondition) => ErrorKind::Busy,
        _ => ErrorKind::Refused,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_five_codes_leave_a_call_uncertain() {
        let kinds = (1..=16).map(|code| (code, kind_of(UNSTAGE, Code::from_i32(code))));
        let (uncertain, rest): (Vec<_>, Vec<_>) =
            kinds.partition(|(_, kind)| *kind == ErrorKind::Uncertain);
        assert!(uncertain.iter().map(|(code, _)| *code).eq([1, 4, 8, 10, 14]));
        assert!(rest.iter().all(|(_, kind)| *kind == ErrorKind::Refused));
        assert_eq!(kind_of(PUBLISH, Code::AlreadyExists), ErrorKind::Exists);
        assert_eq!(kind_of(EXPAND, Code::FailedPrecondition), ErrorKind::Busy);
    }
}
