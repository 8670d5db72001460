//! What is wrong with a machine, judged from the kernel's own tables and with none of the
//! product's code.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;

use nix::mount::{MsFlags, mount, umount};

use super::agent::Agent;
use super::kind::{BLOCK_MAPS, Kind, STAGES};
use super::machine::{Machine, Pod, data_file, store};
use crate::sandbox::{exists, isolated_as_root, read, sh};

type Findings = Vec<String>;

#[track_caller]
pub(super) fn expect_none(findings: Findings, moment: impl Display) {
    assert!(findings.is_empty(), "{moment}:\n{}\n{}", findings.join("\n"), read("log"));
}

/// All that is wrong with a machine on which nothing is left to do.
pub(super) fn settled(machine: &Machine<'_>) -> Findings {
    let mut findings = unfinished(machine);
    for (name, pod) in &machine.pods {
        findings.extend(damage(machine, name, pod));
    }
    for ((kind, _), synced) in &machine.synced {
        if kind.is_persistent() && !machine.pods.values().any(|pod| pod.kinds.contains(kind)) {
            findings.extend(lost_at_rest(machine, *kind, synced));
        }
    }
    findings
}

/// What may not be wrong at any moment: damage to the volumes of a running pod.
pub(super) fn harm(machine: &Machine<'_>) -> Findings {
    let running = machine.pods.iter().filter(|(_, pod)| pod.running);
    running.flat_map(|(name, pod)| damage(machine, name, pod)).collect()
}

/// What is missing, out of date, or left over.
pub(super) fn unfinished(machine: &Machine<'_>) -> Findings {
    let mut findings = layout(machine);
    for (name, pod) in &machine.pods {
        let top = format!("root/pods/{name}");
        let known = ["mountright.json", "plugins", "volume-subpaths", "volumeDevices", "volumes"];
        let strays = names(&top).into_iter().filter(|name| !known.contains(&name.as_str()));
        findings.extend(strays.map(|stray| format!("leaked file {top}/{stray}")));
        for (kind, bind) in sub_paths(name, pod) {
            let dir = kind.path(name);
            if identity(&bind) != identity(&format!("{dir}/{}", kind.part())) {
                findings.push(format!("{bind} is not a part of {dir}"));
            }
            if kind.has_versions() {
                findings.extend(untidy_versions(kind, &dir, &machine.version()));
            }
        }
    }
    findings
}

/// How the mounts, loop devices and folders differ from exactly those that the pods need.
pub(super) fn layout(machine: &Machine<'_>) -> Findings {
    let (mut mounts, mut pins, mut folders) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for (name, pod) in &machine.pods {
        folders.insert(format!("root/pods/{name}"));
        mounts.extend(sub_paths(name, pod).map(|(_, bind)| bind));
        for kind in &pod.kinds {
            mounts.extend(kind.is_mounted().then(|| kind.path(name)));
            if *kind == Kind::Block {
                let map = format!("{BLOCK_MAPS}/block/{name}");
                folders.extend([format!("{BLOCK_MAPS}/block"), map.clone()]);
                mounts.insert(map.clone());
                pins.insert(map);
            } else if kind.disk_size().is_some() {
                let stage = format!("{STAGES}/{}", kind.name());
                folders.insert(stage.clone());
                mounts.insert(stage);
            }
        }
    }
    let shelves = [
        "root/pods",
        STAGES,
        BLOCK_MAPS,
        &format!("{BLOCK_MAPS}/block"),
        "root/mountright/formatting",
        "root/quarantine",
    ];
    let entries = |dir: &&str| Vec::from_iter(names(dir).iter().map(|it| format!("{dir}/{it}")));
    let found_pins = machine.node.pins().into_iter().map(|(_, file)| format!("root/{file}"));
    [
        differences("mount", mounts, mount_points(machine)),
        differences("loop device on", pins, found_pins),
        differences("entry", folders, shelves.iter().flat_map(entries)),
    ]
    .concat()
}

pub(super) fn mount_points(machine: &Machine<'_>) -> Vec<String> {
    let place = |line: &String| format!("root/{}", line.split(' ').next().unwrap());
    machine.node.mounts().iter().map(place).collect()
}

/// The second of two equal things found is a leak too.
fn differences(
    what: &str,
    mut wanted: BTreeSet<String>,
    found: impl IntoIterator<Item = String>,
) -> Findings {
    let leaked = found.into_iter().filter(|it| !wanted.remove(it));
    let leaked: Findings = leaked.map(|it| format!("leaked {what} {it}")).collect();
    leaked.into_iter().chain(wanted.iter().map(|it| format!("missing {what} {it}"))).collect()
}

fn sub_paths(name: &str, pod: &Pod) -> impl Iterator<Item = (Kind, String)> {
    let mounted = pod.kinds.iter().filter(|kind| **kind != Kind::Block).enumerate();
    mounted.map(move |(index, kind)| {
        (*kind, format!("root/pods/{name}/volume-subpaths/{}/app/{index}", kind.name()))
    })
}

/// Synced bytes that a pod cannot read, and content that is not one whole version.
pub(super) fn damage(machine: &Machine<'_>, name: &str, pod: &Pod) -> Findings {
    let check = |kind: &Kind| {
        let path = kind.path(name);
        if kind.has_versions() {
            return torn(*kind, &path);
        }
        lost(&data_file(*kind, &path), machine.synced.get(&store(*kind, name))?)
    };
    pod.kinds.iter().filter_map(check).collect()
}

fn lost(file: &str, synced: &str) -> Option<String> {
    let mut found = String::new();
    let read =
        File::open(file).and_then(|it| it.take(synced.len() as u64).read_to_string(&mut found));
    (found != synced).then(|| format!("lost bytes in {file} ({read:?}): {found:?}, not {synced:?}"))
}

fn lost_at_rest(machine: &Machine<'_>, kind: Kind, synced: &str) -> Option<String> {
    let place = kind.home().unwrap_or_else(|| &machine.disks[&kind].path);
    if kind.home().is_some() || kind == Kind::Block {
        return lost(&data_file(kind, place), synced);
    }
    if let Err(errno) =
        mount(Some(place), "peek", Some(&*kind.name()), MsFlags::empty(), None::<&str>)
    {
        return Some(format!("lost the filesystem on {place}: {errno}"));
    }
    let finding = lost("peek/data", synced);
    umount("peek").unwrap();
    finding
}

fn torn(kind: Kind, dir: &str) -> Option<String> {
    let wanted = kind.files(&read(format!("{dir}/..data/a")));
    let reached: BTreeMap<_, _> =
        wanted.keys().map(|name| (name.clone(), read(format!("{dir}/{name}")))).collect();
    let is_whole = reached == wanted && names(&format!("{dir}/..data")) == top_names(&wanted);
    (!is_whole).then(|| format!("torn content in {dir}: {reached:?}"))
}

/// Anything beside `version`, its links and `..data`.
fn untidy_versions(kind: Kind, dir: &str, version: &str) -> Findings {
    let mut wanted = top_names(&kind.files(version));
    wanted.insert("..data".into());
    let current = fs::read_link(format!("{dir}/..data"));
    wanted.extend(current.map(|name| name.display().to_string()));
    let mut findings = differences(&format!("entry in {dir}:"), wanted, names(dir));
    findings.extend((read(format!("{dir}/a")) != version).then(|| format!("{dir} is out of date")));
    findings
}

fn top_names(files: &BTreeMap<String, String>) -> BTreeSet<String> {
    files.keys().map(|path| path.split('/').next().unwrap().to_owned()).collect()
}

fn names(dir: &str) -> BTreeSet<String> {
    if !exists(dir) {
        return BTreeSet::new();
    }
    fs::read_dir(dir).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()).collect()
}

fn identity(path: &str) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|found| (found.dev(), found.ino()))
}

#[test]
fn the_audit_finds_each_fault_that_is_planted() {
    isolated_as_root(|node| {
        let mut machine =
            Machine::new(node, &[Kind::Secret, Kind::LocalDir, Kind::Ext4, Kind::Block]);
        machine.add("web", &[Kind::Secret, Kind::LocalDir, Kind::Block], None);
        machine.add("db", &[Kind::Ext4], None);
        Agent::settle(&mut machine, "at first");
        machine.delete("db");
        Agent::settle(&mut machine, "without db");

        let (secret, disk) = (Kind::Secret.path("web"), &machine.disks[&Kind::Ext4].path);
        let (bind, map) = (Kind::LocalDir.path("web"), format!("{BLOCK_MAPS}/block/web"));
        let on_disk = |script| format!("mount {disk} peek; {script}; umount peek");
        let faults: [(&str, String, String); 8] = [
            ("leaked mount", format!("mount --bind host/local {bind}"), format!("umount {bind}")),
            ("missing mount", format!("umount {bind}"), format!("mount --bind host/local {bind}")),
            (
                "leaked loop",
                format!("losetup -f --show {map} > extra"),
                "losetup -d $(cat extra)".into(),
            ),
            ("leaked entry root/pods/db", "mkdir root/pods/db".into(), "rmdir root/pods/db".into()),
            ("leaked entry in", format!("mkdir {secret}/..old"), format!("rmdir {secret}/..old")),
            ("torn content", format!("printf v9 > {secret}/b"), format!("printf v0 > {secret}/b")),
            (
                "lost bytes",
                "cd host/local; cp data copy; truncate -s -1 data".into(),
                "cd host/local; mv copy data".into(),
            ),
            (
                "lost bytes in peek",
                on_disk("mv peek/data peek/away"),
                on_disk("mv peek/away peek/data"),
            ),
        ];
        for (finding, plant, mend) in faults {
            sh(&plant);
            let findings = settled(&machine);
            assert!(findings.iter().any(|it| it.starts_with(finding)), "{plant}: {findings:?}");
            sh(&mend);
            crate::sandbox::eventually(|| settled(&machine).is_empty());
        }
    });
}
