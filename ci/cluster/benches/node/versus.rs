//! Beside the kubelet. The managers take turns in one lab, on the same objects.

use std::thread;
use std::time::{Duration, Instant};

use crate::daemon::{Daemon, Program};
use crate::harness::{Lab, until};
use crate::table::{Samples, Target, compare};
use crate::workload::{Containers, Kind, Lives, Span, Workload, in_lab};

const PODS: usize = 100;
const SINGLE_ROUNDS: usize = 21;
const ROUNDS: usize = 5;
const RESTARTS: usize = 3;
/// What a start leaves to do is over after this long.
const SETTLING: Duration = Duration::from_secs(10);
/// Long enough for a kubelet to go over each pod, and for mountright to renew each watch.
const IDLING: [Duration; 2] = [Duration::from_secs(90), Duration::from_secs(240)];

/// Counts from when the request is sent, since a manager may hear of a pod before its maker does.
pub(crate) fn one_pod() {
    in_lab(|lab| {
        let loads = Kind::ALL.map(|kind| Workload::new(lab, kind, 1));
        let [ours, peer] = [Program::Mountright, Program::Kubelet].map(|program| {
            take_turn(lab, program, &loads, |load, lives| {
                let pods: Vec<_> =
                    (0..SINGLE_ROUNDS).flat_map(|_| load.live(|it| it.began, lives)).collect();
                load.await_swept(&pods);
            })
        });
        for ((kind, ours), peer) in Kind::ALL.iter().zip(ours).zip(peer) {
            let (work, target) = (format!("1 pod, {kind}"), Target::Better(5.0));
            compare(&format!("{work}: set-up"), &ours.set_up, &peer.set_up, target);
            compare(&format!("{work}: teardown"), &ours.teardown, &peer.teardown, target);
        }
    });
}

pub(crate) fn many_pods() {
    const AFTER_THE_LAST: fn(Span) -> Instant = |span| span.ended;
    in_lab(|lab| {
        let loads = Kind::ALL.map(|kind| Workload::new(lab, kind, PODS));
        let [ours, peer] = [Program::Mountright, Program::UnthrottledKubelet].map(|program| {
            take_turn(lab, program, &loads, |load, lives| {
                for _ in 0..ROUNDS {
                    load.await_swept(&load.live(AFTER_THE_LAST, lives));
                    thread::sleep(Duration::from_secs(1));
                }
            })
        });
        for ((kind, ours), peer) in Kind::ALL.iter().zip(ours).zip(peer) {
            let (work, target) = (format!("{PODS} pods, {kind}"), Target::Better(3.0));
            compare(&format!("{work}: set-up"), &ours.set_up, &peer.set_up, target);
            compare(&format!("{work}: teardown"), &ours.teardown, &peer.teardown, target);
        }
    });
}

/// Has `program` manage the node while each of `loads` is measured, after a pod of each kind that
/// does not count.
fn take_turn(
    lab: &Lab,
    program: Program,
    loads: &[Workload<'_>; 3],
    measure: impl Fn(&Workload<'_>, &mut Lives),
) -> [Lives; 3] {
    let daemon = Daemon::start(lab, program);
    for load in Kind::ALL.map(|kind| Workload::new(lab, kind, 1)) {
        load.await_swept(&load.live(|it| it.began, &mut Lives::default()));
    }
    let all = loads.each_ref().map(|load| {
        let mut lives = Lives::default();
        measure(load, &mut lives);
        lives
    });
    daemon.kill();
    all
}

#[derive(Default)]
struct Residence {
    restart: Samples,
    cpu: Samples,
    memory: Samples,
}

/// A kubelet starts the containers, and they run throughout.
pub(crate) fn running_pods() {
    in_lab(|lab| {
        let mut load = Workload::new(lab, Kind::Content, PODS);
        load.containers = Containers::Run;
        let mut daemon = Daemon::start(lab, Program::UnthrottledKubelet);
        let (pods, _) = load.create_pods();
        for pod in &pods {
            until("it runs", || lab.api.get("Pod", &pod.name)["status"]["phase"] == "Running");
        }
        let (mut peer, mut ours) = (Residence::default(), Residence::default());
        let turns = [(Program::Kubelet, &mut peer), (Program::Mountright, &mut ours)];
        for ((program, figures), idling) in turns.into_iter().zip(IDLING) {
            for _ in 0..RESTARTS {
                daemon = load.restart(daemon, program, &pods, &mut figures.restart);
            }
            thread::sleep(SETTLING);
            let usage = daemon.usage();
            let (before, memory) = (usage.cpu(), usage.memory());
            thread::sleep(idling);
            figures.cpu.add_time((usage.cpu() - before).div_f64(idling.as_secs_f64() / 60.0));
            // The longer wait must not pay off in pages that the kernel has taken back.
            figures.memory.add_memory(usage.memory().max(memory));
        }
        let mut unthrottled = Samples::default();
        for _ in 0..RESTARTS {
            daemon = load.restart(daemon, Program::UnthrottledKubelet, &pods, &mut unthrottled);
        }
        let (work, sooner) = (format!("{PODS} running pods"), Target::Better(5.0));
        compare(&format!("{work}: restart"), &ours.restart, &peer.restart, sooner);
        compare(&format!("{work}: restart, unthrottled peer"), &ours.restart, &unthrottled, sooner);
        let idling = format!("{work}: CPU in an idle minute");
        compare(&idling, &ours.cpu, &peer.cpu, Target::Better(20.0));
        compare(&format!("{work}: memory"), &ours.memory, &peer.memory, Target::Better(4.0));
    });
}
