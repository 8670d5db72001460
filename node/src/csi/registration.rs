//! Finding the sockets in `plugins_registry/`, and registering the drivers behind them.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use mountright_model::DriverName;
use nix::sys::inotify::{AddWatchFlags as Mask, InitFlags, Inotify};
use tonic::Status;

use super::registry::{DriverInfo, Version};
use super::wire::{NodeInfo, PluginInfo, RegistrationStatus};
use super::{Drivers, GET_INFO, Session};
use crate::daemon::Lifetime;
use crate::grpc::Connection;
use crate::root::unless_absent;
use crate::tasks::{Pauses, Task};

const FOLDER: &str = "plugins_registry";
const PLUGIN_INFO: &str = "/pluginregistration.Registration/GetInfo";
const NOTIFY: &str = "/pluginregistration.Registration/NotifyRegistrationStatus";
const INFO_TIMEOUT: Duration = Duration::from_secs(1);
const NOTIFY_TIMEOUT: Duration = Duration::from_secs(5);
/// How soon to read the folder again if it cannot be read or watched.
const RETRY: Duration = Duration::from_secs(2);
/// A socket that says no will most likely say so again.
const AFTER_REFUSAL: Duration = Duration::from_secs(5);

/// What tells a socket from the next one at its path.
type Birth = (u64, i64, i64);

/// What we are to the drivers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    /// Their manager, which makes the folder and tells each whether it is registered.
    Resident,
    /// The same for one run. No driver can be waiting for that to make the folder.
    Passing,
    /// Nothing. A registrar exits when it is refused, so it hears nothing from us.
    Visitor,
}

impl From<Lifetime> for Part {
    fn from(lifetime: Lifetime) -> Self {
        if lifetime == Lifetime::UntilStopped { Self::Resident } else { Self::Passing }
    }
}

struct Watcher {
    drivers: Drivers,
    part: Part,
    on_arrival: Arc<dyn Fn() + Send + Sync>,
    sockets: BTreeMap<PathBuf, (Birth, Task)>,
}

/// Returns the work of a thread that keeps `drivers` up to date. Calls wait for its first reading.
pub(crate) fn watch(
    drivers: Drivers,
    part: Part,
    on_arrival: Arc<dyn Fn() + Send + Sync>,
) -> impl FnOnce() + Send {
    drivers.registry.expect_reading();
    move || Watcher { drivers, part, on_arrival, sockets: BTreeMap::new() }.run()
}

impl Watcher {
    fn run(mut self) {
        let mut has_warned = false;
        loop {
            let Err(error) = self.follow();
            self.drivers.registry.note_reading();
            let is_expected = error.kind() == io::ErrorKind::NotFound;
            if !is_expected && !std::mem::replace(&mut has_warned, true) {
                tracing::warn!(%error, "cannot watch {FOLDER}, so reading it every {RETRY:?}");
            }
            std::thread::sleep(RETRY);
        }
    }

    fn follow(&mut self) -> io::Result<std::convert::Infallible> {
        let folder = self.drivers.root.join(FOLDER);
        let inotify = Inotify::init(InitFlags::IN_CLOEXEC);
        loop {
            if self.part == Part::Resident {
                DirBuilder::new().recursive(true).mode(0o750).create(&folder)?;
            }
            let mask = Mask::IN_CREATE | Mask::IN_DELETE | Mask::IN_MOVE | Mask::IN_DELETE_SELF;
            let mut watching = inotify.as_ref().map_err(|errno| *errno);
            let mut found = BTreeMap::new();
            scan(&folder, &mut found, &mut |dir| {
                watching =
                    watching.and_then(|inotify| inotify.add_watch(dir, mask).and(Ok(inotify)));
            })?;
            self.take(found);
            watching?.read_events()?;
        }
    }

    fn take(&mut self, found: BTreeMap<PathBuf, Birth>) {
        let registry = &self.drivers.registry;
        self.sockets.retain(|socket, (birth, _)| {
            let stays = found.get(socket) == Some(birth);
            if !stays && let Some(driver) = registry.remove(socket) {
                tracing::info!(%driver, "a CSI driver's socket is gone");
            }
            stays
        });
        for (socket, birth) in found {
            self.sockets.entry(socket).or_insert_with_key(|socket| {
                registry.add(socket);
                let work =
                    greet(self.drivers.clone(), socket.clone(), self.part, self.on_arrival.clone());
                (birth, Task::spawn(work))
            });
        }
        registry.note_reading();
    }
}

/// Calls `watch` on each directory before it is read.
fn scan(
    dir: &Path,
    found: &mut BTreeMap<PathBuf, Birth>,
    watch: &mut impl FnMut(&Path),
) -> io::Result<()> {
    watch(dir);
    for entry in unless_absent(fs::read_dir(dir))?.into_iter().flatten() {
        let entry = entry?;
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        if entry.file_type()?.is_dir() {
            scan(&entry.path(), found, watch)?;
        } else if let Ok(it) = fs::metadata(entry.path())
            && it.file_type().is_socket()
        {
            found.insert(entry.path(), (it.ino(), it.mtime(), it.mtime_nsec()));
        }
    }
    Ok(())
}

enum Setback {
    /// Nothing listens yet, or any more.
    Silence(String),
    Refusal(String),
    /// It is another kind of plugin, and none of our business.
    Stranger,
}

/// Tries until the driver is registered.
async fn greet(
    drivers: Drivers,
    socket: PathBuf,
    part: Part,
    on_arrival: Arc<dyn Fn() + Send + Sync>,
) {
    let (mut pauses, mut last, mut logged) = (Pauses::default(), None, None);
    loop {
        let setback = match register(&drivers, &socket, part).await {
            Ok(_) if part == Part::Visitor => return,
            Ok(driver) => {
                tracing::info!(%driver, "registered a CSI driver");
                return on_arrival();
            }
            Err(setback) => setback,
        };
        drivers.registry.note_failure(&socket);
        let (why, pause) = match setback {
            Setback::Stranger => return,
            Setback::Silence(why) => (Some(why), Duration::ZERO),
            Setback::Refusal(why) => (Some(why), AFTER_REFUSAL),
        };
        // A socket exists a moment before it listens, so one silence is not worth a line.
        if why != logged && (why == last || pause == AFTER_REFUSAL) {
            tracing::warn!(socket = %socket.display(), error = why, "cannot register a plugin");
            logged.clone_from(&why);
        }
        last = why;
        pauses.wait(pause).await;
    }
}

async fn register(drivers: &Drivers, socket: &Path, part: Part) -> Result<DriverName, Setback> {
    let silence = |status| Setback::Silence(text(status));
    let mut registrar =
        Connection::open(socket).await.map_err(|error| Setback::Silence(error.to_string()))?;
    let plugin: PluginInfo =
        registrar.call(PLUGIN_INFO, (), INFO_TIMEOUT).await.map_err(silence)?;
    if plugin.kind != "CSIPlugin" {
        return Err(Setback::Stranger);
    }
    let result = interview(drivers, socket, plugin).await.and_then(|driver| {
        let name = driver.name.clone();
        drivers.registry.register(socket, driver).map(|()| name)
    });
    if part == Part::Visitor {
        return result.map_err(Setback::Refusal);
    }
    let error = result.as_ref().err().cloned().unwrap_or_default();
    let status = RegistrationStatus { plugin_registered: result.is_ok(), error };
    let told: Result<(), _> = registrar.call(NOTIFY, status, NOTIFY_TIMEOUT).await;
    let name = result.map_err(Setback::Refusal)?;
    told.map(|()| name).map_err(silence)
}

async fn interview(
    drivers: &Drivers,
    socket: &Path,
    plugin: PluginInfo,
) -> Result<DriverInfo, String> {
    let name = DriverName::new(&plugin.name).map_err(|error| error.to_string())?;
    let versions = plugin.supported_versions.iter().filter_map(|text| version(text));
    let version = versions.filter(|version| version[0] == 1).max().ok_or_else(|| {
        format!("driver {name} speaks CSI {:?}, and no version 1", plugin.supported_versions)
    })?;
    let endpoint = match plugin.endpoint.trim_start_matches("unix://") {
        "" => socket.to_owned(),
        path => path.into(),
    };
    let connection = Connection::open(&endpoint)
        .await
        .map_err(|error| format!("driver {name} is not at {}: {error}", endpoint.display()))?;
    let mut session = Session { drivers, name: &name, connection };
    let info: NodeInfo = (session.call(GET_INFO, ()).await)
        .map_err(|status| format!("driver {name}: NodeGetInfo: {}", text(status)))?;
    if info.node_id.is_empty() {
        return Err(format!("driver {name} gave no node ID"));
    }
    let limit = i32::try_from(info.max_volumes_per_node).unwrap_or(i32::MAX);
    Ok(DriverInfo {
        name,
        node_id: info.node_id,
        volume_limit: (info.max_volumes_per_node > 0).then_some(limit),
        topology: info.accessible_topology.unwrap_or_default().segments,
        endpoint,
        version,
    })
}

fn text(status: Status) -> String {
    format!("{:?}: {}", status.code(), status.message().escape_debug())
}

fn version(text: &str) -> Option<Version> {
    let numbers = text.trim().trim_start_matches('v').split(['-', '+']).next()?;
    let mut numbers = numbers.split('.').map(str::parse);
    let mut next = || numbers.next().unwrap_or(Ok(0)).ok();
    Some([next()?, next()?, next()?])
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixListener;

    use super::*;

    #[test]
    fn versions_are_read_as_drivers_write_them() {
        let read = ["1.0.0", "v1.10.2", "1.1", "1.2.0-rc1", "0.3.0", "one", ""].map(version);
        let expected = [[1, 0, 0], [1, 10, 2], [1, 1, 0], [1, 2, 0], [0, 3, 0]].map(Some);
        assert_eq!((&read[..5], &read[5..]), (&expected[..], &[None, None][..]));
    }

    #[test]
    fn sockets_are_found_in_subfolders_but_not_under_dot_names() {
        let top = tempfile::tempdir().unwrap();
        let path = |name: &str| top.path().join(name);
        ["sub", ".hidden"].iter().for_each(|dir| fs::create_dir(path(dir)).unwrap());
        let _listeners = ["a", ".b", "sub/c", ".hidden/d"].map(|it| UnixListener::bind(path(it)));
        fs::write(path("file"), "").unwrap();
        let (mut found, mut watched) = (BTreeMap::new(), Vec::new());
        scan(top.path(), &mut found, &mut |dir| watched.push(dir.to_owned())).unwrap();
        assert!(found.into_keys().eq([path("a"), path("sub/c")]));
        assert_eq!(watched, [top.path().to_owned(), path("sub")]);
    }
}
