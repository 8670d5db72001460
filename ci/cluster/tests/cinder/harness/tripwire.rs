//! Kills a daemon each time it has taken a step that it never took before, and starts it again.
//!
//! A step is a system call that changes a folder or a mount, starts a tool, or sends a request to
//! change something. `strace` reports it, and holds the thread that made it while the kill comes.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::daemon::Launch;

const CALLS: &str = "execve,mkdirat,unlinkat,renameat,renameat2,mount,umount2,writev";

static LAST_KILL: Mutex<Option<Instant>> = Mutex::new(None);

/// A kill shows that a daemon has got further, so a test's patience begins again.
pub(super) fn last_kill() -> Option<Instant> {
    *LAST_KILL.lock().unwrap()
}

pub(super) struct Tripwire {
    shared: Arc<Mutex<Shared>>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    kills: Vec<String>,
    daemon: Option<Pid>,
    is_over: bool,
}

impl Shared {
    fn kill(&mut self) {
        if let Some(daemon) = self.daemon.take() {
            let _ = kill(daemon, Signal::SIGKILL);
        }
    }
}

impl Tripwire {
    pub(super) fn start(launch: Launch) -> Self {
        let shared = Arc::<Mutex<Shared>>::default();
        let own = shared.clone();
        let thread = thread::spawn(move || {
            while !own.lock().unwrap().is_over {
                live_once(&launch, &own);
            }
        });
        Self { shared, thread: Some(thread) }
    }

    pub(super) fn take_kills(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.lock().unwrap().kills)
    }
}

impl Drop for Tripwire {
    fn drop(&mut self) {
        let mut shared = self.shared.lock().unwrap();
        shared.is_over = true;
        shared.kill();
        drop(shared);
        let outcome = self.thread.take().unwrap().join();
        assert!(outcome.is_ok() || thread::panicking(), "a daemon has ended by itself");
    }
}

fn live_once(launch: &Launch, shared: &Mutex<Shared>) {
    let (trace, hold) = (format!("--trace={CALLS}"), format!("--inject={CALLS}:delay_exit=15ms"));
    let strace = ["strace", "-fqqzy", "-s200", "--seccomp-bpf", "--signal=none", "-o/dev/stdout"];
    let mut command = launch.command(&[&strace[..], &[&trace, &hold]].concat());
    let mut strace = command.stdout(Stdio::piped()).spawn().unwrap();
    for (index, line) in BufReader::new(strace.stdout.take().unwrap()).lines().enumerate() {
        let (line, mut shared) = (line.unwrap(), shared.lock().unwrap());
        let (thread, call) = line.split_once(' ').unwrap();
        if index == 0 {
            shared.daemon = Some(Pid::from_raw(thread.parse().unwrap()));
        } else if let Some(step) = step(call.trim_start()).filter(|it| !shared.kills.contains(it))
            && shared.daemon.is_some()
        {
            shared.kill();
            shared.kills.push(step);
            *LAST_KILL.lock().unwrap() = Some(Instant::now());
        }
        if shared.is_over {
            shared.kill();
        }
    }
    let status = strace.wait().unwrap();
    let survivor = shared.lock().unwrap().daemon.take();
    assert_eq!(survivor, None, "{status}");
}

/// A call without what differs from run to run, if it is a step.
fn step(call: &str) -> Option<String> {
    let words = if call.starts_with("writev") {
        let request = call.split_once("iov_base=\"")?.1.split([' ', '?']).take(2);
        let request = request.collect::<Vec<_>>().join(" ");
        let changes = ["POST ", "PATCH ", "DELETE "].iter().any(|it| request.starts_with(it));
        let is_aside = request.contains("/auth/tokens") || request.contains("/events");
        (changes && !is_aside).then_some(request)?
    } else if call.starts_with("execve") {
        call.split(", 0x").next()?.into()
    } else {
        call.into()
    };
    Some(words.replace(|it: char| it.is_ascii_digit(), ""))
}
