//! The real binary under a churn of pods, ended at random moments.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::{Duration, Instant};

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};
use serde_json::{Value, json};

use super::kind::Kind;
use super::machine::Machine;
use super::{audit, report, scale, seeds};
use crate::sandbox::{Running, eventually, isolated_as_root, read};

const SOCKET: &str = "root/mountright/control.sock";
const MOST_PODS: usize = 3;
/// How long a running daemon waits before it believes a deletion.
const GRACE: Duration = Duration::from_millis(150);

/// How a daemon is ended.
pub(super) trait Crash {
    /// Whether the manifests may change again before the daemon has caught up with them.
    const ALLOWS_BACKLOG: bool;

    /// Finishes what a `kill -9` began, and leaves the machine ready for the next daemon.
    fn follow_kill(&mut self, machine: &mut Machine<'_>);
}

#[derive(Default)]
pub(super) struct Tally {
    pub(super) crashes: u64,
    /// Crashes that left mounts, loop devices, folders or content changed and not yet right.
    pub(super) midway: u64,
    pub(super) pods: u64,
    pub(super) audits: u64,
    /// How long the work after a start has lately taken, which is when crashes are aimed.
    pace: Duration,
}

struct Dice(ChaCha8Rng);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0.next_u32() as usize % bound
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    fn share_of(&mut self, time: Duration) -> Duration {
        time.mul_f64(f64::from(self.0.next_u32()) / f64::from(u32::MAX))
    }
}

/// One life of a machine: from blank disks, through `crashes` crashes, until no pod is left.
pub(super) fn live<C: Crash>(
    machine: &mut Machine<'_>,
    crash: &mut C,
    seed: u64,
    crashes: u64,
    tally: &mut Tally,
) {
    let mut dice = Dice(ChaCha8Rng::seed_from_u64(seed));
    machine.wipe();
    machine.add("first", &machine.kinds.clone(), Some(2000));
    tally.pods += 1;
    let mut settled = None;
    for number in 0..crashes {
        let moment = format!("seed {seed}, crash {number}");
        let had: Vec<_> = machine.pods.keys().cloned().collect();
        if settled.is_some() || (C::ALLOWS_BACKLOG && number > 0 && dice.one_in(2)) {
            tally.pods += change(machine, &mut dice, number);
        }
        let to_do = audit::unfinished(machine);
        machine.publish();
        let deleted = had.iter().any(|pod| !machine.pods.contains_key(pod));
        let delay = dice.share_of(tally.pace.max(Duration::from_millis(50)));
        let (daemon, delay) = match settled.take() {
            Some(daemon) if deleted && dice.one_in(2) => (daemon, GRACE + delay / 4),
            Some(daemon) => (daemon, delay / 2),
            // Some crashes come before it has even claimed the root.
            None if dice.one_in(10) => (spawn(machine), delay / 10),
            None => (listening(spawn(machine)), delay),
        };
        let pods: Vec<_> = machine.pods.keys().cloned().collect();
        thread::scope(|scope| {
            for pod in &pods {
                scope.spawn(|| prepare_container(pod));
            }
            thread::sleep(delay);
            kill(daemon, &moment);
        });
        let left = audit::unfinished(machine);
        tally.midway += u64::from(!left.is_empty() && left != to_do);
        crash.follow_kill(machine);
        tally.crashes += 1;
        audit::expect_none(audit::harm(machine), &moment);
        if dice.one_in(2) || number + 1 == crashes {
            settled = Some(recover(machine, tally, &moment));
        }
    }
    drop(settled);
    delete_all(machine);
    drop(recover(machine, tally, &format!("seed {seed}, with no pods")));
}

pub(super) fn delete_all(machine: &mut Machine<'_>) {
    while let Some(pod) = machine.pods.keys().next().cloned() {
        machine.delete(&pod);
    }
    machine.publish();
}

/// Deletes a pod, adds one, edits the settings, or several of those. Returns how many it added.
fn change(machine: &mut Machine<'_>, dice: &mut Dice, number: u64) -> u64 {
    let count = machine.pods.len();
    let deletes = dice.below(MOST_PODS) < count;
    if deletes {
        machine.delete(&machine.pods.keys().nth(dice.below(count)).unwrap().clone());
    }
    if dice.one_in(3) {
        machine.edit();
    }
    if deletes && dice.one_in(2) {
        return 0;
    }
    let kinds: Vec<_> = machine.kinds.iter().copied().filter(|_| dice.one_in(2)).collect();
    machine.add(&format!("pod{number}"), &kinds, dice.one_in(2).then_some(2000));
    1
}

pub(super) fn spawn(machine: &Machine<'_>) -> Running {
    let log = File::options().create(true).append(true).open("log").unwrap();
    Running(machine.node.command("manifests", &[]).stderr(log).spawn().unwrap())
}

/// Starts a daemon, and waits until it answers.
pub(super) fn start(machine: &Machine<'_>) -> Running {
    listening(spawn(machine))
}

pub(super) fn listening(mut daemon: Running) -> Running {
    eventually(|| {
        assert_eq!(daemon.0.try_wait().unwrap(), None, "{}", read("log"));
        UnixStream::connect(SOCKET).is_ok()
    });
    daemon
}

fn kill(mut daemon: Running, moment: &str) {
    daemon.0.kill().unwrap();
    let code = daemon.0.wait().unwrap().code();
    assert_eq!(code, None, "{moment}: it ended by itself\n{}", read("log"));
}

/// Waits for the tools that outlive a daemon, which keep the root locked.
pub(super) fn await_tools(root: File) {
    eventually(|| root.try_lock().is_ok());
}

fn recover(machine: &mut Machine<'_>, tally: &mut Tally, moment: &str) -> Running {
    let daemon = start(machine);
    let started = Instant::now();
    await_rest(machine, moment);
    tally.pace = (tally.pace * 3 + started.elapsed().min(Duration::from_millis(400))) / 4;
    audit::expect_none(audit::settled(machine), moment);
    tally.audits += 1;
    machine.run_containers();
    File::create("log").unwrap();
    daemon
}

/// Waits until the daemon says that every container can start, and that nothing is left over.
pub(super) fn await_rest(machine: &Machine<'_>, moment: &str) {
    for pod in machine.pods.keys() {
        if let Err(why) = prepare_container(pod) {
            panic!("{moment}: {why}\n{}", read("log"));
        }
    }
    eventually(|| {
        let status = call("GET /v1/status", None).unwrap();
        status["manifestsRead"] == true && status["leftovers"] == json!([])
    });
}

fn prepare_container(pod: &str) -> Result<Value, String> {
    call("POST /v1/wait", Some(json!({"pod": pod, "timeoutSeconds": 20})))?;
    call("POST /v1/mounts", Some(json!({"pod": pod, "container": "app", "timeoutSeconds": 20})))
}

fn call(route: &str, body: Option<Value>) -> Result<Value, String> {
    let body = body.map(|body| body.to_string()).unwrap_or_default();
    let request = format!("{route} HTTP/1.1\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    let mut answer = String::new();
    let exchanged = UnixStream::connect(SOCKET).and_then(|mut stream| {
        stream.write_all(request.as_bytes())?;
        stream.read_to_string(&mut answer)
    });
    exchanged.map_err(|error| error.to_string())?;
    let body = answer.strip_prefix("HTTP/1.1 200").and_then(|rest| rest.split_once("\r\n\r\n"));
    body.and_then(|(_, body)| serde_json::from_str(body).ok()).ok_or(answer)
}

struct Kill;

impl Crash for Kill {
    const ALLOWS_BACKLOG: bool = true;

    fn follow_kill(&mut self, _: &mut Machine<'_>) {
        await_tools(File::open("root").unwrap());
    }
}

#[test]
fn kills_at_random_moments_leak_and_lose_nothing() {
    isolated_as_root(|node| {
        let (mut machine, mut tally) = (Machine::new(node, &Kind::ALL), Tally::default());
        for seed in seeds(scale(2, 100)) {
            live(&mut machine, &mut Kill, seed, 10, &mut tally);
        }
        machine.expect_disks_to_be_free();
        let Tally { crashes, midway, pods, audits, .. } = tally;
        assert_ne!(midway, 0, "no kill interrupted anything");
        report(&format!("kills: {crashes}, {midway} of them midway; {pods} pods, {audits} audits"));
    });
}
