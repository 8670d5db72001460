//! The states that a kubelet never gets out of. Either manager sets the pods up, and mountright must
//! end clean. The disk driver marks any detachment of a disk that is staged or mounted.

use serde_json::json;

use crate::harness::{
    Driver, Lab, Manager, Pod, PodSpec, ROOT, assert_has, items, linger, read, text, until,
    until_none,
};

/// What is done to a CSI volume's files. `$slot` is its folder in the pod's, and `$stage` its own.
const DAMAGE: [(&str, &str); 6] = [
    ("empty-record", ": > $slot/vol_data.json"),
    ("missing-record", "rm $slot/vol_data.json"),
    ("stray-beside", "echo $name > $slot/stray"),
    ("stray-under", "umount $slot/mount; echo $name > $slot/mount/stray"),
    ("empty-staging-record", ": > $stage/vol_data.json"),
    ("missing-staging-record", "rm $stage/vol_data.json"),
];

/// A pod with a CSI volume of its name, which holds a file.
struct User<'a> {
    lab: &'a Lab,
    driver: &'a Driver<'a>,
    pod: Pod,
}

impl<'a> User<'a> {
    /// One for each of `stems` with each driver.
    fn create(lab: &'a Lab, drivers: &'a [Driver<'a>], stems: &[&str]) -> Vec<Self> {
        let mut names = Vec::new();
        for driver in drivers {
            for stem in stems {
                let name = format!("{stem}-{}", driver.name.split('.').next().unwrap());
                lab.csi_claim(&driver.name, &name, json!({}));
                names.push((driver, name));
            }
        }
        let schedule = |(driver, name): (_, String)| Self {
            lab,
            driver,
            pod: lab.schedule(PodSpec::new(&name).claim(&name)),
        };
        let users: Vec<_> = names.into_iter().map(schedule).collect();
        for user in &users {
            lab.await_ready(&user.pod);
            user.run("echo $name > $slot/mount/precious; sync $slot/mount/precious $slot/mount");
        }
        users
    }

    fn run(&self, script: &str) {
        let name = &self.pod.name;
        let (slot, stage) = (self.pod.volume("csi", name), self.driver.staging_dir(name));
        self.lab.sh(&format!("name={name} slot={slot} stage={stage}; {script}"));
    }

    fn damage(&self) {
        self.run(DAMAGE.iter().find(|(stem, _)| self.pod.name.starts_with(stem)).unwrap().1);
    }

    /// That its file survived, and its driver was told to let go.
    fn check(&self) {
        let name = &self.pod.name;
        assert_eq!(self.driver.stored(name, "precious").trim(), name);
        assert_ne!(self.driver.requests("NodeUnpublishVolume", name, "Done").len(), 0, "{name}");
        assert_ne!(self.driver.requests("NodeUnstageVolume", name, "Done").len(), 0, "{name}");
    }
}

/// The lines of all files in quarantine, sorted.
fn quarantined(lab: &Lab) -> Vec<String> {
    let script = "[ ! -d quarantine ] || find quarantine -name stray -exec cat {} + | sort";
    lab.sh(script).lines().map(Into::into).collect()
}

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
        let local = local_pod(lab);

        // The kill comes between unpublish and unstage of one, and stage and publish of another.
        let mut staged = Vec::new();
        for User { driver, pod, .. } in &unpublished {
            driver.set_fault("NodeUnstageVolume", &pod.name, "hang-before");
            lab.delete(pod);
            let name = pod.name.replace("unpublished", "staged");
            driver.set_fault("NodeStageVolume", &name, "hang-after");
            lab.csi_claim(&driver.name, &name, json!({}));
            staged.push(lab.schedule(PodSpec::new(&name).claim(&name)));
        }
        for (user, pod) in unpublished.iter().zip(&staged) {
            user.driver.await_call("NodeUnstageVolume", &user.pod.name, "Hangs");
            user.driver.await_call("NodeStageVolume", &pod.name, "Hangs");
            lab.await_gone(&user.pod);
        }
        lab.kill_manager();
        damaged
            .iter()
            .map(|user| &user.pod)
            .chain(&staged)
            .chain([&local])
            .for_each(|it| lab.delete(it));
        drivers.iter().for_each(Driver::clear_faults);
        damaged.iter().for_each(User::damage);
        damage_local_pod(lab, &local);

        lab.start(Manager::Mountright);
        lab.await_clean();
        damaged.iter().chain(&unpublished).for_each(User::check);
        for name in ["unbound", "stray"] {
            assert_eq!(lab.stored(&lab.data(&format!("disks/{name}.img")), "precious"), name);
        }
        let strays = "local stray-beside-disks stray-beside-folders stray-under-disks \
            stray-under-folders unknown-plugin";
        assert_eq!(quarantined(lab).join(" "), strays);
    });
}

fn local_pod(lab: &Lab) -> Pod {
    lab.local_disk_claim("unbound", json!({}));
    lab.local_disk_claim("stray", json!({}));
    lab.local_disk_claim("unlinked", json!({"volumeMode": "Block"}));
    lab.ready_pod(PodSpec::new("local").claim("unbound").claim("stray").device("unlinked"))
}

fn damage_local_pod(lab: &Lab, pod: &Pod) {
    lab.sh(&format!(
        "cd {}; rm volumeDevices/*/unlinked
         mkdir -p volumes/example.com~x/v; echo unknown-plugin > volumes/example.com~x/v/stray
         cd volumes/kubernetes.io~local-volume
         for v in unbound stray; do echo $v > $v/precious; umount $v; done
         rmdir unbound; echo local > stray/stray",
        pod.dir()
    ));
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

/// Puts the root on a disk that can lose power. Its journal is written only when someone syncs.
fn mount_root_disk(lab: &Lab) {
    let disk = lab.control(&["loop", "root", "64M"]);
    lab.sh(&format!("blkid -p {disk} || mkfs.ext4 -q {disk}; mount -o commit=600 {disk} {ROOT}"));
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
