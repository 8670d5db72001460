//! Life under a service manager: waiting for the root, and systemd's notifications.

use std::time::Duration;
use std::{io, thread};

use sd_notify::NotifyState;

use super::printer::Printer;
use super::settings::WhenLocked;
use super::status::{Fate, Status};
use super::{Fatal, Lifetime, Settings, signals};
use crate::process::Exit;
use crate::root::Refusal;

const LOCK_RETRY_PERIOD: Duration = Duration::from_millis(500);

/// Runs the daemon, if the settings say so, as soon as the root is free.
pub(crate) fn run(settings: &Settings) -> Result<Exit, Fatal> {
    if settings.lifetime == Lifetime::UntilStopped {
        signals::defer_hangups()?;
    }
    let mut has_waited = false;
    loop {
        match super::run(settings.clone()) {
            Err(Fatal::Root(root, why @ Refusal::Locked))
                if settings.when_locked == WhenLocked::Wait =>
            {
                if !std::mem::replace(&mut has_waited, true) {
                    tracing::warn!(root = %root.display(), "waiting for the root: {why}");
                    notify(&[NotifyState::Status(&format!("waiting for the root: {why}"))]);
                }
                thread::sleep(LOCK_RETRY_PERIOD);
            }
            result => return result,
        }
    }
}

/// Whatever listens at `NOTIFY_SOCKET`. Dropping this tells it that the daemon is stopping.
pub(super) struct Manager {
    summaries: Printer,
    told: String,
}

impl Manager {
    /// The start is over once the root is ours and the sockets listen. It cannot wait for the
    /// sources, or an API outage would hold up the boot, and the pods from files with it.
    pub(super) fn tell_ready() -> io::Result<Self> {
        let summaries = Printer::start(|summary| notify(&[NotifyState::Status(summary)]))?;
        if let Err(error) = sd_notify::notify(&[NotifyState::Ready]) {
            tracing::warn!(%error, "cannot notify the service manager");
        }
        Ok(Self { summaries, told: String::new() })
    }

    /// Of the node's `pods`, `status` has at least those that are not ready.
    pub(super) fn tell(&mut self, pods: usize, status: &Status, unreadiness: Option<String>) {
        let ready = pods - status.pods.iter().filter(|pod| !pod.ready).count();
        let stuck = status.leftovers.iter().filter(|it| it.state == Fate::Failed).count();
        let mut parts = vec![format!("pods ready: {ready} of {pods}")];
        parts.extend((stuck > 0).then(|| format!("failed teardowns: {stuck}")));
        parts.extend(unreadiness);
        let summary = parts.join("; ").replace('\n', " ");
        if summary != self.told {
            self.summaries.offer(summary.clone());
            self.told = summary;
        }
    }
}

impl Drop for Manager {
    fn drop(&mut self) {
        notify(&[NotifyState::Stopping]);
    }
}

/// A manager that cannot be reached changes nothing about the volumes.
fn notify(states: &[NotifyState<'_>]) {
    let _ = sd_notify::notify(states);
}
