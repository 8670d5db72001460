//! What signals mean. None of them unmounts anything.

use std::sync::mpsc::Sender;
use std::time::Duration;
use std::{io, thread};

use nix::sys::signal::{SigSet, Signal};

use super::{Lifetime, Message, spawn};
use crate::process::Exit;
use crate::procfs;

/// How long the main loop has to stop after a signal.
const STOP_PATIENCE: Duration = Duration::from_secs(2);

/// Keeps a hangup from ending a daemon that does not yet [`listen`].
pub(super) fn defer_hangups() -> io::Result<()> {
    Ok(SigSet::from(Signal::SIGHUP).thread_block()?)
}

/// Must come before any other thread starts, so that each inherits the signal mask.
pub(super) fn listen(sender: &Sender<Message>, lifetime: Lifetime) -> io::Result<()> {
    let is_daemon = lifetime == Lifetime::UntilStopped;
    let mut signals = Signal::SIGTERM | Signal::SIGINT;
    // A signal that is blocked arrives even if it is ignored, which would undo `nohup`.
    if is_daemon || !procfs::is_ignored(Signal::SIGHUP)? {
        signals.add(Signal::SIGHUP);
    }
    signals.thread_block()?;
    spawn(sender, "waits for signals", move |sender| {
        while let Ok(signal) = signals.wait() {
            if is_daemon && signal == Signal::SIGHUP {
                tracing::warn!(%signal, "ignoring a signal: settings are read only at the start");
                continue;
            }
            let _ = sender.send(Message::Signal(signal));
            // The main loop may be stuck writing to a reader that has stalled.
            thread::sleep(STOP_PATIENCE);
            std::process::exit(if is_daemon { Exit::Fine } else { Exit::NotReady } as i32);
        }
    })
}
