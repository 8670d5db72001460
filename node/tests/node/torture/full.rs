//! A root that runs out of blocks or of inodes, at each point of a set-up and an update.

use std::fs::{self, File};
use std::io::Write;

use mountright_engine::Guards;
use nix::sys::signal::Signal;
use rustix::fs::{FallocateFlags, fallocate, fstatvfs};

use super::agent::Agent;
use super::kind::Kind;
use super::machine::Machine;
use super::{audit, churn, report, scale};
use crate::fixtures::Loop;
use crate::sandbox::{Sandbox, await_log, isolated_as_root, read, sh};

const BLOCK: u64 = 1024;
const FILLER: &str = "root/filler";
const NO_SPACE: &str = "No space left on device";
const OLD_KINDS: [Kind; 3] = [Kind::EmptyDir, Kind::ConfigMap, Kind::LocalDir];

#[derive(Clone, Copy, Debug)]
enum Lack {
    Blocks,
    Inodes,
}

impl Lack {
    /// Uses up all but `spare` of them.
    fn fill(self, spare: usize) {
        let _ = fs::create_dir(FILLER);
        match self {
            Self::Blocks => {
                let path = format!("{FILLER}/blocks");
                let mut file = File::options().append(true).create(true).open(path).unwrap();
                // Most of a large disk is only reserved, which costs its image no memory.
                let (space, length) = (fstatvfs(&file).unwrap(), file.metadata().unwrap().len());
                let bulk = (space.f_bavail * space.f_frsize).saturating_sub(2 << 20);
                if bulk > 0 {
                    fallocate(&file, FallocateFlags::empty(), length, bulk).unwrap();
                }
                // Syncing gives back what was reserved and not needed.
                for _ in 0..2 {
                    while file.write_all(&[1; BLOCK as usize]).is_ok() {}
                    rustix::fs::syncfs(&file).unwrap();
                }
                file.set_len(file.metadata().unwrap().len() - spare as u64 * BLOCK).unwrap();
                rustix::fs::syncfs(&file).unwrap();
            }
            Self::Inodes => {
                let names = (0..).map(|number| format!("{FILLER}/{number}"));
                let made: Vec<_> = names.take_while(|name| File::create(name).is_ok()).collect();
                made[..spare].iter().for_each(|name| fs::remove_file(name).unwrap());
            }
        }
    }
}

fn make_room() {
    fs::remove_dir_all(FILLER).unwrap();
    rustix::fs::syncfs(File::open("root").unwrap()).unwrap();
}

#[derive(Clone, Copy)]
enum Filesystem {
    Ext4,
    Xfs,
}

fn small_root(filesystem: Filesystem) -> Loop {
    let (size, format) = match filesystem {
        Filesystem::Ext4 => ("2M", format!("mkfs.ext4 -b {BLOCK} -N 200 -m0")),
        Filesystem::Xfs => ("300M", "mkfs.xfs".into()),
    };
    let disk = Loop::blank("root.image", size);
    sh(&format!("{format} -q {0}; mkdir root; mount {0} root", disk.path));
    disk
}

fn kinds() -> Vec<Kind> {
    Kind::ALL.into_iter().filter(|kind| *kind != Kind::Xfs).collect()
}

/// Runs out during an update and a set-up. Returns the agent, unless `spare` was enough.
fn run_out(machine: &mut Machine<'_>, lack: Lack, spare: usize, moment: &str) -> Option<Agent> {
    machine.wipe();
    machine.add("old", &OLD_KINDS, None);
    Agent::settle(machine, moment);
    lack.fill(spare);
    machine.edit();
    machine.add("new", &kinds(), Some(2000));
    let mut agent = Agent::start(machine, Guards::default());
    agent.run(usize::MAX);
    audit::expect_none(audit::harm(machine), moment);
    for pod in agent.ready() {
        audit::expect_none(
            audit::damage(machine, pod.as_str(), &machine.pods[pod.as_str()]),
            moment,
        );
    }
    let problems = &agent.problems;
    assert!(problems.iter().all(|it| it.contains(NO_SPACE)), "{moment}: {problems:?}");
    (!problems.is_empty()).then_some(agent)
}

#[test]
fn running_out_at_each_point_harms_no_pod_and_holds_up_no_teardown() {
    isolated_as_root(|node| {
        let _root = small_root(Filesystem::Ext4);
        let mut machine = Machine::new(node, &kinds());
        for lack in [Lack::Blocks, Lack::Inodes] {
            let mut points = 0;
            for spare in (0..).step_by(scale(13, 1)) {
                let moment = format!("with {spare} {lack:?} to spare");
                // Room is made, and the same run goes on.
                let agent = run_out(&mut machine, lack, spare, &moment);
                let was_enough = agent.is_none();
                make_room();
                agent.into_iter().for_each(|mut agent| agent.finish(&moment));
                audit::expect_none(audit::settled(&machine), &moment);
                churn::delete_all(&mut machine);
                Agent::settle(&mut machine, &moment);
                if was_enough {
                    break;
                }
                // No room is made, and a new run must remove the pods.
                run_out(&mut machine, lack, spare, &moment);
                lack.fill(0);
                churn::delete_all(&mut machine);
                Agent::settle(&mut machine, &moment);
                points += 1;
            }
            assert!(points > 1, "{lack:?}");
            report(&format!("full disk: {points} points of running out of {lack:?}"));
        }
        machine.expect_disks_to_be_free();
    });
}

/// The real daemon: it says what it lacks, goes on once there is room, and can start with none.
fn run_the_daemon_out(node: &Sandbox, filesystem: Filesystem, lack: Lack) {
    let _root = small_root(filesystem);
    let mut machine = Machine::new(node, &kinds());
    let daemon = churn::start(&machine);
    lack.fill(0);
    machine.add("web", &kinds(), None);
    machine.publish();
    await_log(NO_SPACE);
    make_room();
    churn::await_rest(&machine, "with room again");
    audit::expect_none(audit::settled(&machine), "with room again");
    machine.run_containers();
    daemon.signal(Signal::SIGTERM);
    assert_eq!(daemon.exit_code(), Some(0));

    // After a shutdown and a boot, the root's record and the socket must both be made anew.
    let boot = read("/proc/sys/kernel/random/boot_id").trim().to_owned();
    sh(&format!("sed -i s/{boot}/{}/ root/mountright/root.json", "0".repeat(boot.len())));
    lack.fill(0);
    churn::delete_all(&mut machine);
    let daemon = churn::spawn(&machine);
    await_log("removed pod web");
    assert!(read("root/mountright/root.json").contains(&boot));
    if matches!(lack, Lack::Inodes) {
        await_log("the control socket must wait for room");
    }
    make_room();
    let _daemon = churn::listening(daemon);
    churn::await_rest(&machine, "after the reboot");
    audit::expect_none(audit::settled(&machine), "after the reboot");
}

#[test]
fn the_daemon_outlasts_an_ext4_with_no_blocks() {
    isolated_as_root(|node| run_the_daemon_out(node, Filesystem::Ext4, Lack::Blocks));
}

#[test]
fn the_daemon_outlasts_an_ext4_with_no_inodes() {
    isolated_as_root(|node| run_the_daemon_out(node, Filesystem::Ext4, Lack::Inodes));
}

#[test]
fn the_daemon_outlasts_a_full_xfs() {
    isolated_as_root(|node| run_the_daemon_out(node, Filesystem::Xfs, Lack::Blocks));
}
