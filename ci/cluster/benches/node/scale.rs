//! A large node beside a small one.
//!
//! The API server takes most of the time, and could hide a daemon that slows down. So the daemon's
//! own CPU time is compared too.

use std::thread;
use std::time::Duration;

use crate::daemon::{Daemon, Program};
use crate::harness::Lab;
use crate::table::{Samples, Target, compare};
use crate::workload::{Kind, Lives, Workload, in_lab};

const SMALL: usize = 110;
const LARGE: usize = 1100;
const ROUNDS: usize = 3;
const SINGLE_ROUNDS: usize = 31;
/// Work that follows the last volume, such as opening watches, is over after this long.
const SETTLING: Duration = Duration::from_secs(3);

#[derive(Default)]
struct Figures {
    lives: Lives,
    restart: Samples,
    memory: Samples,
    cpu: Samples,
}

/// One pod's life, over and over.
#[derive(Default)]
struct Newcomer {
    lives: Lives,
    cpu: Samples,
}

pub(crate) fn run(kind: Kind) {
    in_lab(|lab| {
        let one = Workload::new(lab, kind, 1);
        let daemon = Daemon::start(lab, Program::Mountright);
        let on_empty = Newcomer::measure(&daemon, &one);
        daemon.kill();

        let mut loads = [SMALL, LARGE].map(|count| Workload::new(lab, kind, count));
        let (mut small, mut large) = (Figures::default(), Figures::default());
        let mut on_full = Newcomer::default();
        for round in 1..=ROUNDS {
            small.measure(lab, &mut loads[0], |_| {});
            large.measure(lab, &mut loads[1], |daemon| {
                if round == ROUNDS {
                    on_full = Newcomer::measure(daemon, &one);
                }
            });
        }

        let (work, target) = (format!("{LARGE} pods beside {SMALL}, {kind}"), Target::Within(12.0));
        let row = |what, ours, peer| compare(&format!("{work}: {what}"), ours, peer, target);
        row("set-up", &large.lives.set_up, &small.lives.set_up);
        if kind == Kind::Content {
            row("restart", &large.restart, &small.restart);
        }
        row("teardown", &large.lives.teardown, &small.lives.teardown);
        row("CPU for set-up and teardown", &large.cpu, &small.cpu);
        row("memory", &large.memory, &small.memory);

        let (work, target) =
            (format!("1 pod among {LARGE} beside alone, {kind}"), Target::Within(2.0));
        let row = |what, ours, peer| compare(&format!("{work}: {what}"), ours, peer, target);
        row("set-up", &on_full.lives.set_up, &on_empty.lives.set_up);
        row("teardown", &on_full.lives.teardown, &on_empty.lives.teardown);
        row("CPU for both", &on_full.cpu, &on_empty.cpu);
    });
}

impl Figures {
    /// Takes a new daemon through one round, counting from the first request of each batch.
    fn measure<'a>(
        &mut self,
        lab: &'a Lab,
        load: &mut Workload<'a>,
        when_full: impl FnOnce(&Daemon<'_>),
    ) {
        let mut daemon = Daemon::start(lab, Program::Mountright);
        thread::sleep(Duration::from_millis(500));
        let usage = daemon.usage();
        let (before, (pods, span)) = (usage.cpu(), load.create_pods());
        self.lives.set_up.add_time(load.await_on_disk(&pods) - span.began);
        thread::sleep(SETTLING);
        let setting_up = usage.cpu() - before;
        self.memory.add_memory(usage.memory());

        if load.kind == Kind::Content {
            daemon = load.restart(daemon, Program::Mountright, &pods, &mut self.restart);
            thread::sleep(SETTLING);
        }
        when_full(&daemon);

        let usage = daemon.usage();
        let (before, span) = (usage.cpu(), load.delete_pods());
        load.await_gone(&pods);
        self.lives.teardown.add_time(load.await_swept(&pods) - span.began);
        self.cpu.add_time(setting_up + usage.cpu() - before);
        daemon.kill();
    }
}

impl Newcomer {
    fn measure(daemon: &Daemon<'_>, one: &Workload<'_>) -> Self {
        one.live(|it| it.began, &mut Lives::default());
        let (mut figures, usage) = (Self::default(), daemon.usage());
        let before = usage.cpu();
        for _ in 0..SINGLE_ROUNDS {
            one.live(|it| it.began, &mut figures.lives);
        }
        figures.cpu.add_time((usage.cpu() - before) / SINGLE_ROUNDS as u32);
        figures
    }
}
