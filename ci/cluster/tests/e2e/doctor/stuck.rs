//! The real kubelet is driven into each state that it never leaves, and is then got out of it.

use std::collections::BTreeSet;
use std::fs;

use super::bystanders::Bystanders;
use super::capture::{capture, check, replay};
use super::command::{Rights, look, run, state};
use super::kubelet::{Kubelet, NO_PLUGIN};
use super::symptoms::{LOCAL_BLOCK, Symptoms};
use crate::fixtures::damage::{
    DAMAGE, LOCAL_DAMAGE, User, check_local_disks, damage_local_pod, kill_between_calls, local_pod,
    mount_root_disk, quarantined,
};
use crate::fixtures::static_pods::{mirrored, static_pod};
use crate::harness::{Driver, Lab, Pod, assert_same, text, until, until_none};

const RESERVED: &str = "nothing else names its volume, so it stays reserved";

/// The folder of a user's pod, and of its volume in there.
fn pod_folders(User { pod, .. }: &User<'_>) -> [String; 2] {
    [pod.dir(), pod.volume("csi", &pod.name)]
}

/// Waits until the controller has detached these disks from under the kubelet.
fn await_unsafe_detachments(disks: &Driver<'_>, stems: &str) {
    let wanted = stems.split_whitespace().map(|stem| format!("Detach {stem}-disks:"));
    until_none(|| {
        let refusals = disks.refusals();
        wanted.clone().filter(|it| !refusals.iter().any(|line| line.starts_with(it))).collect()
    });
}

/// That `clean --apply` beside the kubelet changes the folders of `gone` and nothing else. Returns
/// what it says needs the kubelet stopped.
#[track_caller]
fn clean_beside(lab: &Lab, gone: &[&Pod]) -> BTreeSet<String> {
    let before = state(lab);
    let answer = run(lab, Rights::Node, &["clean", "--apply", "--json"]).exits(1);
    let is_allowed = |line: &String| {
        line.starts_with("quarantine") || gone.iter().any(|pod| line.contains(&pod.dir()))
    };
    let others = |all: BTreeSet<String>| all.into_iter().filter(|it| !is_allowed(it)).collect();
    assert_same(&others(state(lab)), &others(before));
    let reserved = answer.left(RESERVED);
    for pod in gone {
        // The kubelet keeps retrying these, and would never stop if their records went.
        let stays = pod.name.starts_with("stray-under") || reserved.contains(&pod.dir());
        assert_eq!(lab.has(&pod.dir()), stays, "{}", pod.name);
    }
    answer.left("it needs the kubelet stopped")
}

/// Stops the kubelet. With the node's rights exactly `nameless` must then stay, and be said to. With
/// the right to list PersistentVolumes, nothing may.
#[track_caller]
fn clean_alone(lab: &Lab, nameless: &BTreeSet<String>) {
    lab.kill_manager();
    let answer = run(lab, Rights::Node, &["clean", "--apply", "--json"]).exits(1);
    assert_ne!(answer.writes.len(), 0, "the trace misses writes");
    assert_same(&answer.left(""), nameless);
    assert_same(&answer.left(RESERVED), nameless);
    nameless.iter().for_each(|path| assert!(lab.has(path), "{path} is gone"));
    run(lab, Rights::Admin, &["clean", "--apply"]).exits(0);
    assert_eq!(Vec::from_iter(look(lab, &["inspect", "--json"]).exits(0).findings()), [""; 0]);
    assert!(!lab.has("mountright"), "the root is no longer the kubelet's alone");
}

/// That a new kubelet has no complaint, and ends clean once the healthy pods have left too.
#[track_caller]
fn check_recovery(lab: &Lab, bystanders: Bystanders<'_>) {
    bystanders.check();
    let kubelet = Kubelet::start(lab);
    until_none(|| {
        let names =
            lab.api.list("Pod").into_iter().map(|it| text(&it["metadata"]["name"]).to_owned());
        names.filter(|name| !["healthy", "mirrored-lab"].contains(&name.as_str())).collect()
    });
    until_none(|| {
        let attachments = lab.api.list("VolumeAttachment").into_iter();
        let names =
            attachments.map(|it| text(&it["spec"]["source"]["persistentVolumeName"]).to_owned());
        names.filter(|name| name != "own-disk" && !name.contains("shared")).collect()
    });
    kubelet.check_content();
    bystanders.check();
    bystanders.leave();
    lab.await_clean();
}

#[test]
fn a_kubelet_stuck_after_a_kill_or_damage_is_diagnosed_and_cleaned() {
    let mut file = String::new();
    Lab::run(|lab| {
        lab.put("static-pods/retired.json", &static_pod("retired").0);
        Kubelet::start(lab);
        let drivers = [lab.folder_driver(), lab.disk_driver()];
        let shared = ["empty-record-shared-folders", "empty-record-shared-disks"];
        let others =
            ["empty-record-shared", "empty-record-live", "missing-record-live", "unpublished"];
        let stems = [&DAMAGE.map(|(stem, _)| stem)[..], &others].concat();
        let (bystanders, (locals, users)) = Bystanders::create(lab, &shared, || {
            let locals = LOCAL_DAMAGE.map(|row| local_pod(lab, row.0, &[row]));
            (locals.map(|pod| lab.schedule(pod)), User::create(lab, &drivers, &stems))
        });
        locals.iter().for_each(|pod| lab.await_ready(pod));
        let retired = mirrored(lab, "retired");
        let named = |part| move |user: &User<'_>| user.pod.name.contains(part);
        let (unpublished, users): (Vec<_>, Vec<_>) =
            users.into_iter().partition(named("unpublished"));
        let (live, damaged): (Vec<_>, Vec<_>) = users.into_iter().partition(named("-live-"));

        let staged = kill_between_calls(lab, &unpublished);
        let gone: Vec<_> =
            damaged.iter().map(|user| &user.pod).chain(&staged).chain(&locals).collect();
        lab.end(&gone);
        damaged.iter().for_each(User::damage);
        for (pod, row) in locals.iter().zip(LOCAL_DAMAGE) {
            damage_local_pod(lab, pod, &[row]);
        }
        fs::remove_file(lab.data("static-pods/retired.json")).unwrap();
        lab.delete(&retired);
        damage_local_pod(lab, &retired, &LOCAL_DAMAGE[3..]);

        let kubelet = Kubelet::start(lab);
        let mut symptoms = Symptoms::default();
        damaged.iter().chain(&unpublished).for_each(|user| symptoms.add_user(user));
        for (driver, pod) in drivers.iter().zip(&staged) {
            symptoms.finding("leaked-staging", &driver.staging_dir(&pod.name));
        }
        symptoms.add_local_pods(&locals);
        symptoms.orphan(NO_PLUGIN, &retired);
        kubelet.await_errors(&symptoms.errors);
        for user in &live {
            until("the kubelet has the volume again", || {
                user.driver.requests("NodePublishVolume", &user.pod.name, "Done").len() > 1
            });
            user.damage();
            lab.delete(&user.pod);
            symptoms.add_user(user);
        }
        kubelet.await_errors(&symptoms.errors);
        let disks = &drivers[1];
        let let_go = "unpublished staged empty-record missing-record missing-staging-record";
        await_unsafe_detachments(disks, let_go);
        symptoms.finding("unreported-in-use", &disks.staging_dir("unpublished-disks"));
        kubelet.await_sweep();
        let refusals = disks.refusals();

        symptoms.check_diagnosis(lab, &bystanders);
        file = capture(lab);
        let deferred = clean_beside(lab, &gone);
        let (stage, unlinked) = (disks.staging_dir("staged-disks"), LOCAL_BLOCK.to_owned());
        for path in [stage, unlinked, retired.dir(), live[0].pod.dir()] {
            assert!(deferred.contains(&path), "{path} is not in {deferred:#?}");
        }
        for User { pod, .. } in &live {
            assert!(lab.api.get("Pod", &pod.name)["metadata"]["deletionTimestamp"].is_string());
        }
        bystanders.check();
        // This driver mounts nothing when it stages, so the mount table names none of its volumes.
        let nameless = damaged.iter().flat_map(|user| match user.pod.name.as_str() {
            "empty-record-folders" | "missing-record-folders" => pod_folders(user).to_vec(),
            name if name.ends_with("staging-record-folders") => vec![user.driver.staging_dir(name)],
            _ => Vec::new(),
        });
        clean_alone(lab, &nameless.collect());
        assert!(!lab.has(&retired.dir()));
        check_recovery(lab, bystanders);

        damaged.iter().chain(&live).chain(&unpublished).for_each(User::check);
        check_local_disks(lab);
        let strays = "local stray-beside-disks stray-beside-folders stray-under-disks \
            stray-under-folders unknown-plugin unknown-plugin";
        assert_eq!(quarantined(lab).join(" "), strays);
        assert_eq!(disks.take_refusals(), refusals);
    });
    replay(&file);
}

#[test]
fn a_kubelet_stuck_after_a_power_cut_is_diagnosed_and_cleaned() {
    let mut file = String::new();
    Lab::run(|lab| {
        mount_root_disk(lab);
        Kubelet::start(lab);
        let drivers = [lab.folder_driver(), lab.disk_driver()];
        let users = User::create(lab, &drivers, &["cut"]);
        // The journal has the records' names, and the disk lacks their bytes.
        lab.sh("xfs_io -x -c 'shutdown -f' .");
        lab.reboot();
        mount_root_disk(lab);
        let mut symptoms = Symptoms::default();
        for user in &users {
            // On a slow machine the kernel has written some back in time.
            user.run(": > $slot/vol_data.json; : > $stage/vol_data.json");
            lab.delete(&user.pod);
            symptoms.add_user(user);
        }
        let kubelet = Kubelet::start(lab);
        drivers.iter().for_each(Driver::start);
        let (bystanders, ()) =
            Bystanders::create(lab, &[], || kubelet.await_errors(&symptoms.errors));
        let disks = &drivers[1];
        await_unsafe_detachments(disks, "cut");
        kubelet.await_sweep();
        let refusals = disks.refusals();

        symptoms.check_diagnosis(lab, &bystanders);
        file = capture(lab);
        clean_beside(lab, &users.iter().map(|user| &user.pod).collect::<Vec<_>>());
        let stages = users.iter().map(|user| user.driver.staging_dir(&user.pod.name));
        clean_alone(lab, &users.iter().flat_map(pod_folders).chain(stages).collect());
        check_recovery(lab, bystanders);
        users.iter().for_each(User::check);
        assert_eq!(disks.take_refusals(), refusals);
    });
    replay(&file);
    check(&file);
}
