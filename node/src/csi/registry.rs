//! Which drivers are registered, and through which sockets.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use mountright_model::DriverName;
use tokio::sync::watch;

/// What a driver has said of itself.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DriverInfo {
    pub(crate) name: DriverName,
    pub(crate) node_id: String,
    pub(crate) volume_limit: Option<i32>,
    pub(crate) topology: BTreeMap<String, String>,
    pub(super) endpoint: PathBuf,
    pub(super) version: Version,
}

/// The numbers of a version of CSI.
pub(super) type Version = [u64; 3];

/// The registrations as they stand.
#[derive(Debug, Default)]
pub(crate) struct Roll {
    sockets: BTreeMap<PathBuf, State>,
    /// The drivers that have registered in this run, whether or not they still are.
    seen: BTreeSet<DriverName>,
    /// Whether the folder is yet to be read for the first time.
    is_unread: bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum State {
    /// It was there at the start and has not answered yet, so it may be any driver's.
    Awaited,
    Unregistered,
    Registered(DriverInfo),
}

impl Roll {
    /// Each registered driver, through the socket that is in use for it.
    pub(crate) fn chosen(&self) -> impl Iterator<Item = &DriverInfo> {
        self.seen.iter().filter_map(|name| self.driver(name))
    }

    fn drivers(&self) -> impl Iterator<Item = &DriverInfo> {
        self.sockets.values().filter_map(State::driver)
    }

    /// The drivers that have registered in this run, and are no longer.
    pub(crate) fn departed(&self) -> impl Iterator<Item = &DriverName> {
        self.seen.iter().filter(|name| self.driver(name).is_none())
    }

    fn driver(&self, name: &DriverName) -> Option<&DriverInfo> {
        self.drivers().filter(|driver| driver.name == *name).max_by_key(|driver| driver.version)
    }
}

impl State {
    fn driver(&self) -> Option<&DriverInfo> {
        if let Self::Registered(driver) = self { Some(driver) } else { None }
    }
}

#[derive(Clone, Default)]
pub(super) struct Registry(watch::Sender<Roll>);

impl Registry {
    pub(super) fn subscribe(&self) -> watch::Receiver<Roll> {
        self.0.subscribe()
    }

    /// Where the driver listens. Just after a start, this waits for it to be found again.
    pub(super) async fn endpoint(&self, name: &DriverName) -> Option<PathBuf> {
        let is_clear = |roll: &Roll| {
            roll.driver(name).is_some()
                || !(roll.is_unread || roll.sockets.values().any(|it| *it == State::Awaited))
        };
        let mut roll = self.subscribe();
        roll.wait_for(is_clear).await.ok()?.driver(name).map(|driver| driver.endpoint.clone())
    }

    pub(super) fn sockets(&self) -> Vec<(PathBuf, Option<DriverName>)> {
        let name = |state: &State| state.driver().map(|driver| driver.name.clone());
        self.0.borrow().sockets.iter().map(|(path, state)| (path.clone(), name(state))).collect()
    }

    pub(super) fn expect_reading(&self) {
        self.0.send_modify(|roll| roll.is_unread = true);
    }

    pub(super) fn note_reading(&self) {
        self.0.send_if_modified(|roll| std::mem::take(&mut roll.is_unread));
    }

    pub(super) fn add(&self, socket: &Path) {
        self.0.send_modify(|roll| {
            let state = if roll.is_unread { State::Awaited } else { State::Unregistered };
            roll.sockets.insert(socket.into(), state);
        });
    }

    /// Returns the driver that was registered through it.
    pub(super) fn remove(&self, socket: &Path) -> Option<DriverName> {
        let mut state = None;
        self.0.send_modify(|roll| state = roll.sockets.remove(socket));
        Some(state?.driver()?.name.clone())
    }

    pub(super) fn note_failure(&self, socket: &Path) {
        self.0.send_if_modified(|roll| {
            let state = roll.sockets.get_mut(socket).filter(|it| **it != State::Unregistered);
            state.map(|state| *state = State::Unregistered).is_some()
        });
    }

    /// A name that is taken yields only to a higher version.
    pub(super) fn register(&self, socket: &Path, driver: DriverInfo) -> Result<(), String> {
        let mut result = Ok(());
        self.0.send_if_modified(|roll| {
            if roll.driver(&driver.name).is_some_and(|rival| rival.version >= driver.version) {
                let name = &driver.name;
                result = Err(format!("driver {name} is registered already, at no lower a version"));
                return false;
            }
            roll.seen.insert(driver.name.clone());
            roll.sockets.get_mut(socket).map(|state| *state = State::Registered(driver)).is_some()
        });
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tasks::block_on;

    impl DriverInfo {
        pub(crate) fn example(name: &str) -> Self {
            let name = DriverName::new(name).unwrap();
            let (node_id, volume_limit, topology, endpoint, version) = Default::default();
            Self { name, node_id, volume_limit, topology, endpoint, version }
        }
    }

    fn driver(endpoint: &str, version: Version) -> DriverInfo {
        DriverInfo { endpoint: endpoint.into(), version, ..DriverInfo::example("d") }
    }

    #[test]
    fn a_name_yields_to_a_higher_version_and_goes_with_its_last_socket() {
        let (registry, name) = (Registry::default(), DriverName::new("d").unwrap());
        let register = |socket: &str, version| {
            registry.add(socket.as_ref());
            registry.register(socket.as_ref(), driver(socket, version)).is_ok()
        };
        let endpoint = || block_on(registry.endpoint(&name));
        assert_eq!(endpoint(), None);
        assert!(register("a", [1, 2, 0]) && !register("b", [1, 2, 0]) && register("c", [1, 10, 0]));
        assert_eq!(endpoint(), Some("c".into()));
        registry.remove("c".as_ref());
        assert_eq!(endpoint(), Some("a".into()));
        assert_eq!(registry.0.borrow().departed().count(), 0);
        registry.remove("a".as_ref());
        assert_eq!(endpoint(), None);
        assert!(registry.0.borrow().departed().eq([&name]));
    }
}
