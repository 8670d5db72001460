//! A root that runs out of blocks or of inodes, at each point of a set-up and an update.

use std::fs::{self, File};
use std::io::Write;

use mountright_engine::Guards;

use super::agent::Agent;
use super::kind::Kind;
use super::machine::Machine;
use super::{audit, churn, report, scale};
use crate::fixtures::Loop;
use crate::sandbox::{await_log, eventually, exists, isolated_as_root, read, sh};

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

fn small_root() -> Loop {
    let disk = Loop::blank("root.image", "2M");
    sh(&format!("mkfs.ext4 -q -b {BLOCK} -N 200 -m0 {0}; mkdir root; mount {0} root", disk.path));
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
        let _root = small_root();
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

#[test]
fn the_daemon_says_so_goes_on_once_there_is_room_and_starts_on_a_full_root_after_a_reboot() {
    isolated_as_root(|node| {
        let _root = small_root();
        let mut machine = Machine::new(node, &kinds());
        let daemon = churn::start(&machine);
        Lack::Blocks.fill(0);
        machine.add("web", &kinds(), None);
        machine.publish();
        await_log(NO_SPACE);
        make_room();
        churn::await_rest(&machine, "with room again");
        audit::expect_none(audit::settled(&machine), "with room again");
        machine.run_containers();
        drop(daemon);

        // After a reboot the root's record must be written anew.
        let boot = read("/proc/sys/kernel/random/boot_id").trim().to_owned();
        sh(&format!("sed -i s/{boot}/{}/ root/mountright/root.json", "0".repeat(boot.len())));
        Lack::Blocks.fill(0);
        churn::delete_all(&mut machine);
        let _daemon = churn::start(&machine);
        eventually(|| !exists("root/pods/web"));
        churn::await_rest(&machine, "after the reboot");
        audit::expect_none(audit::settled(&machine), "after the reboot");
        assert!(read("root/mountright/root.json").contains(&boot));
    });
}
