//! Power cuts: every filesystem stops without flushing its log, and is mounted again.

use std::fs::{self, File};
use std::os::fd::AsRawFd;

use mountright_engine::{Guard, Guards};
use nix::mount::{MntFlags, umount2};

use super::agent::Agent;
use super::churn::{self, Crash, Tally};
use super::kind::{Kind, STAGES};
use super::machine::Machine;
use super::{audit, report, scale, seeds};
use crate::fixtures::Loop;
use crate::sandbox::{isolated_as_root, read, sh};

/// A file that is not synced, whose loss shows that a cut is real.
const CANARY: &str = "host/canary";

struct PowerCut {
    root: Loop,
    host: Loop,
    canaries_lost: u64,
}

#[expect(unsafe_code, reason = "no library wraps FS_IOC_SHUTDOWN")]
fn shut_down(filesystem: &File) {
    const FS_IOC_SHUTDOWN: nix::sys::ioctl::ioctl_num_type = nix::request_code_read!(b'X', 125, 4);
    const NO_LOG_FLUSH: u32 = 2;
    // SAFETY: the descriptor is open, and the call reads one `u32`, which outlives it.
    let result =
        unsafe { nix::libc::ioctl(filesystem.as_raw_fd(), FS_IOC_SHUTDOWN, &NO_LOG_FLUSH) };
    nix::errno::Errno::result(result).unwrap();
}

impl PowerCut {
    fn new(root_filesystem: &str) -> Self {
        let root = Loop::blank("root.image", if root_filesystem == "xfs" { "300M" } else { "16M" });
        let host = Loop::blank("host.image", "8M");
        sh(&format!("mkdir -p root host; mkfs.{root_filesystem} -q {}", root.path));
        sh(&format!("mkfs.ext4 -q {}; rm root.image host.image", host.path));
        let cut = Self { root, host, canaries_lost: 0 };
        cut.boot();
        cut
    }

    fn boot(&self) {
        sh(&format!("mount {} root; mount {} host", self.root.path, self.host.path));
    }

    /// Takes every mount along. Nothing below a filesystem that has stopped can be named.
    fn halt(&self) {
        for dir in ["root", "host"] {
            umount2(dir, MntFlags::MNT_DETACH).unwrap();
        }
    }
}

impl Crash for PowerCut {
    /// A disk that is given up while half formatted is refused from then on, as it should be.
    const ALLOWS_BACKLOG: bool = false;

    fn follow_kill(&mut self, machine: &mut Machine<'_>) {
        let words = format!("before cut {}", self.canaries_lost);
        fs::write(CANARY, &words).unwrap();
        let stages = audit::mount_points(machine).into_iter().filter(|it| it.starts_with(STAGES));
        let root = File::open("root").unwrap();
        for dir in stages.chain(["host".into()]) {
            shut_down(&File::open(dir).unwrap());
        }
        shut_down(&root);
        churn::await_tools(root);
        for (name, _) in machine.node.pins() {
            sh(&format!("losetup --detach /dev/{name}"));
        }
        self.halt();
        machine.lose_power();
        self.boot();
        self.canaries_lost += u64::from(read(CANARY) != words);
        // Truncating an old one would have ext4 flush the new.
        let _ = fs::remove_file(CANARY);
    }
}

#[test]
fn cuts_at_random_moments_leak_nothing_and_lose_nothing_that_was_synced() {
    isolated_as_root(|node| {
        for tool in ["mkfs.ext4", "mkfs.xfs"] {
            node.fake_tool(tool, &format!(r#"exec setpriv --pdeathsig KILL {tool} "$@""#));
        }
        let (mut tally, mut canaries_lost) = (Tally::default(), 0);
        for seed in seeds(scale(2, 10)) {
            let mut cut = PowerCut::new(if seed % 2 == 0 { "ext4" } else { "xfs" });
            let mut machine = Machine::new(node, &Kind::ALL);
            churn::live(&mut machine, &mut cut, seed, scale(3, 5), &mut tally);
            machine.expect_disks_to_be_free();
            cut.halt();
            canaries_lost += cut.canaries_lost;
        }
        let Tally { crashes, midway, pods, audits, .. } = tally;
        assert_ne!(canaries_lost, 0, "no cut lost what was not synced");
        report(&format!(
            "power cuts: {crashes}, {midway} of them midway; {canaries_lost} lost an unsynced \
             file; {pods} pods, {audits} audits"
        ));
    });
}

#[test]
fn an_engine_that_does_not_sync_its_records_is_caught_leaking_a_folder() {
    isolated_as_root(|node| {
        let mut cut = PowerCut::new("xfs");
        let mut machine = Machine::new(node, &[Kind::EmptyDir]);
        let careless = Guards::default().without(Guard::SyncRecords);
        for (guards, leaks) in
            [(Guards::default(), &[][..]), (careless, &["leaked entry root/pods/web"])]
        {
            machine.add("web", &[Kind::EmptyDir], None);
            Agent::start(&machine, guards).finish("before the cut");
            machine.run_containers();
            cut.follow_kill(&mut machine);
            machine.delete("web");
            Agent::start(&machine, Guards::default()).run(usize::MAX);
            assert_eq!(audit::settled(&machine), leaks);
        }
    });
}
