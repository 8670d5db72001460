//! Every file in `scenarios/`, on the real interpreter.
//!
//! The engine is pure, so as long as each real outcome is the simulated one, the effects that it
//! asks for in the simulation are those that it would ask for on this node.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;

use mountright_model::{Effect, MountSpec, layout};
use mountright_sim::Scenario;
use mountright_sim::conformance::{Deed, Filesystem, Kernel, Moment, Reply, moments};

use crate::compare::{Aspect, Verdict, is_label, same, same_disks, same_state};
use crate::real::{Disks, Real};
use crate::sandbox::isolated_as_root;

const NEEDS_NFS: &str = "it needs an NFS server";
const NEEDS_CLOUD: &str = "it needs a cloud to plug its disk in";
const NEEDS_SELINUX: &str = "it mounts with an SELinux label";
const NEEDS_DRIVER: &str = "a mount dies that only a real driver or server could kill";

/// Why a step cannot be made real, if it cannot.
fn obstacle(Moment { deed, after, .. }: &Moment) -> Option<&'static str> {
    if let Deed::Effect(effect, ..) = deed {
        if let Effect::MountNfs(..) = **effect {
            return Some(NEEDS_NFS);
        } else if let Effect::Stamp(_) = **effect {
            return Some(NEEDS_CLOUD);
        } else if let Effect::MountDisk { options, .. }
        | Effect::MountMemory(_, options)
        | Effect::Remount(MountSpec { options, .. }) = &**effect
            && options.iter().any(|option| is_label(option.expose()))
        {
            return Some(NEEDS_SELINUX);
        }
    }
    after.mounts().iter().find_map(|mount| match mount.filesystem {
        Filesystem::Export(_) => Some(NEEDS_NFS),
        Filesystem::Disk(_) => {
            mount.point.starts_with(&layout::cinder_stages()).then_some(NEEDS_CLOUD)
        }
        Filesystem::Root | Filesystem::Memory(_) | Filesystem::Remote(_) => {
            mount.is_dead.then_some(NEEDS_DRIVER)
        }
    })
}

/// What a run takes from the simulation, and so does not confirm.
fn stand_ins(moments: &[Moment]) -> impl Iterator<Item = &'static str> {
    let mounts = || moments.iter().flat_map(|moment| moment.after.mounts());
    let all = [
        ("the CSI driver", mounts().any(|it| matches!(it.filesystem, Filesystem::Remote(_)))),
        ("labels", mounts().any(|it| it.options.iter().any(|option| is_label(option)))),
        ("what a power cut loses", moments.iter().any(|it| matches!(it.deed, Deed::PowerCut))),
    ];
    all.into_iter().filter_map(|(name, is_used)| is_used.then_some(name))
}

fn take(real: &mut Real<'_>, before: &Kernel, Moment { deed, after, .. }: &Moment) -> Verdict {
    match deed {
        Deed::Effect(effect, objects, reply) if matches!(**effect, Effect::RemoveTree(..)) => {
            // Where a removal stops early, the story took one of the orders that the contract
            // allows and this filesystem may take another. Each is held to its own, and then what
            // only the other removed is made up for.
            let mut here = before.clone();
            let expected = here.perform_in_order(effect, objects, &real.order_of_removal(effect));
            same(Aspect::Reply, &expected, &real.perform(effect, objects))?;
            same_state(&here, real)?;
            let kind = |reply: &Reply| reply.as_ref().map(std::mem::discriminant).map_err(|it| *it);
            same(Aspect::Reply, &kind(reply), &kind(&expected))?;
            real.stage(&here, after);
        }
        Deed::Effect(effect, objects, reply) => {
            same(Aspect::Reply, reply, &real.perform(effect, objects))?;
        }
        Deed::Reboot => real.reboot(),
        Deed::PowerCut | Deed::Outside if before == after => return Ok(()),
        Deed::PowerCut | Deed::Outside => real.stage(before, after),
    }
    same_state(after, real)
}

/// Plays a run, and tells of the first disagreement.
fn play(disks: &mut Disks, moments: &[Moment]) -> Result<(), String> {
    let (mut real, mut before) = (Real::new(disks), &Kernel::default());
    for (number, moment) in moments.iter().enumerate() {
        let verdict = take(&mut real, before, moment);
        verdict.map_err(|found| format!("step {number} ({}): {found}", moment.phrase))?;
        before = &moment.after;
    }
    same_disks(before, &real).map_err(|found| format!("in the end: {found}"))
}

/// Each scenario as it is written, and if it switches guards off, with all of them too.
fn runs() -> Vec<(String, Scenario)> {
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../scenarios")).unwrap();
    let files: BTreeSet<_> = folder.map(|entry| entry.unwrap().path()).collect();
    let mut runs = Vec::new();
    for file in files.iter().filter(|file| file.extension().is_some_and(|it| it == "yaml")) {
        let (name, scenario) = (file.file_stem().unwrap().display(), Scenario::read(file).unwrap());
        runs.push((name.to_string(), scenario.clone()));
        if !scenario.guards_off().is_empty() {
            runs.push((format!("{name} (all guards)"), scenario.with_all_guards()));
        }
    }
    runs
}

#[test]
fn scenarios_end_in_the_same_state() {
    isolated_as_root(|_| {
        let (mut disks, mut listing, mut failures) =
            (Disks::default(), String::new(), String::new());
        let (runs, mut played, mut effects) = (runs(), 0, 0);
        for (name, scenario) in &runs {
            let moments = moments(scenario).unwrap();
            if let Some(reason) = moments.iter().find_map(obstacle) {
                writeln!(listing, "not run  {name}: {reason}").unwrap();
            } else if let Err(failure) = play(&mut disks, &moments) {
                writeln!(failures, "{name}: {failure}").unwrap();
            } else {
                let notes = stand_ins(&moments).collect::<Vec<_>>().join(", ");
                let notes = if notes.is_empty() { notes } else { format!(" [simulated: {notes}]") };
                writeln!(listing, "agrees   {name}{notes}").unwrap();
                played += 1;
                effects += moments.iter().filter(|it| matches!(it.deed, Deed::Effect(..))).count();
            }
        }
        let total = runs.len();
        writeln!(listing, "{played} of {total} runs agree, with {effects} real effects.").unwrap();
        crate::report("scenarios", &listing);
        assert!(failures.is_empty(), "\n{failures}");
        assert!(2 * played > total && effects > 0, "too little was run:\n{listing}");
    });
}

fn story(world: &str, steps: &str) -> Vec<Moment> {
    let text = format!("version: 1\nworld: {world}\nsteps: [{steps}]");
    let scenario = Scenario::parse("a test", &text).unwrap();
    // Only a replay refuses a step that cannot happen.
    scenario.replay().and_then(|_| moments(&scenario)).unwrap()
}

#[test]
fn only_what_a_run_does_keeps_it_from_being_real() {
    let obstacle = |world, steps| story(world, steps).iter().find_map(obstacle);
    assert_eq!(obstacle("nfs", "settle"), None);
    assert_eq!(obstacle("nfs", "create pod web, settle"), Some(NEEDS_NFS));
    assert_eq!(obstacle("csi-damaged", "delete pod db, settle"), None);
    assert_eq!(obstacle("csi-damaged", "kill the mounts of data"), Some(NEEDS_DRIVER));
}

#[test]
fn a_run_that_the_real_node_does_not_follow_is_caught() {
    isolated_as_root(|_| {
        let mut moments = story("memory", "create pod web, settle");
        assert_eq!(play(&mut Disks::default(), &moments), Ok(()));
        moments.retain(|moment| {
            !matches!(&moment.deed, Deed::Effect(it, ..) if matches!(**it, Effect::MountMemory(..)))
        });
        let failure = play(&mut Disks::default(), &moments).unwrap_err();
        assert!(failure.contains("differs"), "{failure}");
    });
}

#[test]
fn faults_of_disks_can_be_made_real() {
    isolated_as_root(|_| {
        let mut disks = Disks::default();
        let running = "create pod db, run until db is running";
        let swap = "swap /dev/data with a disk that holds raw data";
        for (world, steps) in [
            ("local-disk", format!("{running}, kill the mounts of data, restart, settle")),
            ("local-disk", format!("{running}, reboot, {swap}, settle")),
            ("growth", format!("{running}, enlarge the disk of data, change volume data, settle")),
            (
                "empty-dir",
                "fill the disk, create pod web, run until cache is failing, settle".into(),
            ),
        ] {
            let moments = story(world, &steps);
            assert_eq!(moments.iter().find_map(obstacle), None);
            play(&mut disks, &moments).unwrap_or_else(|failure| panic!("{steps}: {failure}"));
        }
    });
}
