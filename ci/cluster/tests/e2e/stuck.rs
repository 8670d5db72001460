//! The states that a kubelet never gets out of. Either manager sets the pods up, and mountright must
//! end clean. The disk driver marks any detachment of a disk that is staged or mounted.

use serde_json::json;

use crate::fixtures::damage::{
    DAMAGE, LOCAL_DAMAGE, User, check_local_disks, damage_local_pod, kill_between_calls, local_pod,
    mount_root_disk, quarantined,
};
use crate::harness::{
    Driver, Lab, Manager, PodSpec, ROOT, assert_has, items, linger, read, text, until, until_none,
};

#[test]
fn what_a_killed_kubelet_left_is_cleaned() {
    clean_up_after(Manager::Kubelet);
}

#[test]
fn what_a_killed_mountright_left_is_cleaned() {
    clean_up_after(Manager::Mountright);
}

fn clean_up_after(first: Manager) {
    Lab::run(|lab| {
        lab.start(first);
        let drivers = [lab.folder_driver(), lab.disk_driver()];
        let damaged = User::create(lab, &drivers, &DAMAGE.map(|(stem, _)| stem));
        let unpublished = User::create(lab, &drivers, &["unpublished"]);
        let local = lab.ready_pod(local_pod(lab, "local", &LOCAL_DAMAGE));

        let staged = kill_between_calls(lab, &unpublished);
        let gone = damaged.iter().map(|user| &user.pod).chain(&staged).chain([&local]);
        lab.end(&Vec::from_iter(gone));
        damaged.iter().for_each(User::damage);
        damage_local_pod(lab, &local, &LOCAL_DAMAGE);

        lab.start(Manager::Mountright);
        lab.await_clean();
        damaged.iter().chain(&unpublished).for_each(User::check);
        check_local_disks(lab);
        let strays = "local stray-beside-disks stray-beside-folders stray-under-disks \
            stray-under-folders unknown-plugin";
        assert_eq!(quarantined(lab).join(" "), strays);
    });
}

#[test]
fn damage_under_a_running_mountright_holds_nothing_up() {
    Lab::run(|lab| {
        lab.start(Manager::Mountright);
        let drivers = [lab.folder_driver(), lab.disk_driver()];
        let users = User::create(lab, &drivers, &DAMAGE.map(|(stem, _)| stem));
        users.iter().for_each(User::damage);
        users.iter().for_each(|user| lab.delete(&user.pod));
        lab.await_clean();
        users.iter().for_each(User::check);
        let strays =
            "stray-beside-disks stray-beside-folders stray-under-disks stray-under-folders";
        assert_eq!(quarantined(lab).join(" "), strays);
    });
}

#[test]
fn pods_deleted_during_a_power_cut_are_unpublished() {
    Lab::run(|lab| {
        mount_root_disk(lab);
        lab.start(Manager::Mountright);
        let drivers = [lab.folder_driver(), lab.disk_driver()];
        let users = User::create(lab, &drivers, &["deleted", "stays"]);
        lab.sh("echo unsynced > canary; xfs_io -x -c shutdown .");
        lab.reboot();
        mount_root_disk(lab);
        assert_eq!(lab.read("canary"), "", "the cut lost nothing");

        let (deleted, staying): (Vec<_>, Vec<_>) =
            users.iter().partition(|user| user.pod.name.starts_with("deleted"));
        deleted.iter().for_each(|user| lab.delete(&user.pod));
        lab.start(Manager::Mountright);
        drivers.iter().for_each(Driver::start);
        for User { pod, .. } in staying {
            lab.await_ready(pod);
            assert_eq!(
                lab.read(&pod.volume("csi", &format!("{}/mount/precious", pod.name))).trim(),
                pod.name
            );
            lab.delete(pod);
        }
        lab.await_clean();
        users.iter().for_each(User::check);
    });
}

/// As a power cut leaves a kubelet's root: both records of each volume are empty.
#[test]
fn a_volume_whose_identity_is_lost_is_kept_and_reported_until_something_names_it() {
    Lab::run(|lab| {
        lab.start(Manager::Kubelet);
        let drivers = [lab.folder_driver(), lab.disk_driver()];
        let users = User::create(lab, &drivers, &["lost"]);
        lab.reboot();
        for user in &users {
            user.run(": > $slot/vol_data.json; : > $stage/vol_data.json");
            lab.delete(&user.pod);
        }
        drivers.iter().for_each(Driver::start);
        lab.start(Manager::Mountright);

        // The Node's status names the disk. Nothing names the folder.
        let [folders, disks] = &drivers;
        let lost = folders.staging_dir("lost-folders");
        until_none(|| lab.leftovers().into_iter().filter(|it| *it != lost).collect());
        disks.await_call("NodeUnstageVolume", "lost-disks", "Done");
        assert_eq!(disks.stored("lost-disks", "precious"), "lost-disks");
        linger();
        let status = lab.status();
        let [report] = items(&status["leftovers"]) else { panic!("{status}") };
        assert_eq!(text(&report["path"]), format!("{ROOT}/{lost}"));
        assert_eq!((&report["state"], lab.has(&lost)), (&json!("failed"), true));
        assert_has(&read(lab.log("mountright.log")), text(&report["reason"]));

        let heir = lab.ready_pod(PodSpec::new("heir").claim("lost-folders"));
        assert_eq!(lab.read(&heir.volume("csi", "lost-folders/mount/precious")), "lost-folders\n");
        lab.delete(&heir);
        until_none(|| lab.leftovers());
        until("nothing is staged", || folders.ledger().values().all(|it| it["staged"].is_null()));
    });
}
