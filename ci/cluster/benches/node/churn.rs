//! Pods that come and go for 10 minutes, each with new objects, among some that stay.
//!
//! A leak raises the floor of what the daemon holds. So the least of each measure in the last two
//! minutes is compared with the least in the third and fourth, by when every pool has filled.

use std::thread;
use std::time::{Duration, Instant};

use crate::daemon::{Daemon, Program};
use crate::table::row;
use crate::workload::{Kind, Workload, in_lab};

const ROUND: Duration = Duration::from_secs(3);
/// The rounds of two minutes.
const WINDOW: u32 = 40;
const WINDOWS: u32 = 5;
/// Of each kind.
const RESIDENTS: usize = 10;
const VISITORS: usize = 4;

/// Each measure, and by how much it may rise. Memory wanders by a few pages and a cached stack or
/// two; this much is 45 bytes for each pod between the two windows.
const MEASURES: [(&str, u64); 4] =
    [("anonymous memory in KiB", 64), ("descriptors", 0), ("threads", 0), ("mounts", 0)];

pub(crate) fn run() {
    let mut samples = Vec::new();
    in_lab(|lab| {
        let daemon = Daemon::start(lab, Program::Mountright);
        for load in Kind::ALL.map(|kind| Workload::new(lab, kind, RESIDENTS)) {
            load.await_on_disk(&load.create_pods().0);
        }
        let (usage, began) = (daemon.usage(), Instant::now());
        for round in 1..=WINDOWS * WINDOW {
            let loads = Kind::ALL.map(|kind| Workload::new(lab, kind, VISITORS));
            let pods = loads.each_ref().map(|load| load.create_pods().0);
            for (load, pods) in loads.into_iter().zip(pods) {
                load.await_on_disk(&pods);
                load.delete_pods();
                load.await_gone(&pods);
                load.await_swept(&pods);
                load.discard();
            }
            thread::sleep((ROUND * round).saturating_sub(began.elapsed()));
            let mounts = lab.mount_table().len() as u64;
            samples.push([usage.own_memory(), usage.descriptors(), usage.threads(), mounts]);
        }
        daemon.kill();
    });

    let (pods, mut grown) = (samples.len() * VISITORS * Kind::ALL.len(), Vec::new());
    for (index, (measure, slack)) in MEASURES.into_iter().enumerate() {
        let windows = samples.chunks(WINDOW as usize);
        let floors: Vec<_> = windows.flat_map(|all| all.iter().map(|it| it[index]).min()).collect();
        eprintln!("the least {measure} in each two minutes: {floors:?}");
        let (early, late) = (floors[1], floors[floors.len() - 1]);
        let work = format!("Churn of {pods} pods, late beside early: {measure}");
        let (change, is_met) = (format!("{:+}", late as i64 - early as i64), late <= early + slack);
        row(
            [&work, &late.to_string(), &early.to_string(), &change, &format!("≤ +{slack}")],
            is_met,
        );
        grown.extend((!is_met).then_some(measure));
    }
    assert!(grown.is_empty(), "these grew: {grown:?}");
}
