//! Equality with a real kubelet, whose recordings are in `tests/kubelet/`.
//!
//! Both sides become sorted lines of one form. All that may differ is in [`DIFFERENCES`].

use std::{fs, thread};

use crate::fixtures::{Loop, volume};
use crate::recorded_lines::{
    CONTAINER_FILES, FIND_FORMAT, OUR_RECORD, THEIR_MEMORY, content, differences, file_of, labelled,
};
use crate::sandbox::{Sandbox, assert_has, eventually, exists, isolated_as_root, read, sh};

/// Each case, and what was on the machine beforehand.
const CASES: [(&str, &str); 14] = [
    ("emptydir", ""),
    ("hostpath", "mkdir lab/hp"),
    ("configmap", ""),
    ("secret", ""),
    ("downward", ""),
    ("projected", ""),
    ("projected-runasuser", ""),
    ("fsgroup", "mkdir -p lab/ldir2/sub; cd lab/ldir2/sub; printf x > f; chmod 600 f; ln -s f l"),
    ("subpath", ""),
    ("local-dir", "mkdir lab/ldir"),
    ("local-fs", ""),
    ("local-block", ""),
    ("unused-volume", ""),
    ("update", ""),
];

enum Difference {
    /// Only we have the lines that hold this.
    Ours(&'static str),
    /// Only the kubelet has the lines that hold one of these.
    Theirs(&'static [&'static str]),
    /// Only the kubelet has this text within a line.
    TheirText(&'static str),
}

/// Every deliberate difference, under the name that the manual gives it.
const DIFFERENCES: [(&str, Difference); 4] = [
    ("Our records", Difference::Ours(OUR_RECORD)),
    ("Container files", Difference::Theirs(&CONTAINER_FILES)),
    ("Service account tokens", Difference::Theirs(&["/token", "kube-api-access-"])),
    (
        "The kubelet's annotations",
        Difference::TheirText(
            r#"kubernetes.io/config.seen="2026-12-25T05:17:01.431323110Z"\nkubernetes.io/config.source="api"\n"#,
        ),
    ),
];

const THEIR_ROOT: &str = "/var/lib/kubelet/";

#[test]
fn every_recorded_case_equals_the_kubelets() {
    isolated_as_root(|node| {
        // As on the kubelet's machine.
        sh("mount -o remount,bind,suid \"$PWD\"");
        let mut report = Vec::new();
        for (name, preparation) in CASES {
            sh(&format!("umask 022; rm -rf root lab; mkdir lab; {preparation}"));
            let case = Case { node, name, disk: Loop::blank("lab/disk", "64M") };
            let daemon = case.start();
            report.extend(case.compare("running", case.recorded(), case.observed()));
            node.delete("case");
            eventually(|| !exists(format!("root/pods/{}", case.uid())));
            drop(daemon);
            // Whatever the daemon had yet to unstage.
            node.once(&[], 0);
            let left = labelled("tree", &case.recording("after-delete"));
            report.extend(case.compare("deleted", left, case.observed_in_root()));
        }
        assert!(report.is_empty(), "{}", report.join("\n"));
    });
}

#[test]
fn the_manual_names_every_difference() {
    for (name, _) in DIFFERENCES {
        assert_has(include_str!("../../../docs/volumes.md"), &format!("| {name} |"));
    }
}

struct Case<'a> {
    node: &'a Sandbox,
    name: &'a str,
    disk: Loop,
}

impl Case<'_> {
    /// One file of the recording, with the facts of its machine replaced by this one's.
    fn recording(&self, extension: &str) -> String {
        let text =
            read(format!("{}/tests/kubelet/{}.{extension}", env!("CARGO_MANIFEST_DIR"), self.name));
        let memory: u64 = sh("grep MemTotal /proc/meminfo | tr -dc 0-9").parse().unwrap();
        let cores = thread::available_parallelism().unwrap();
        let their_disk = if self.name == "local-fs" { "/loop1" } else { "/loop2" };
        text.replace(their_disk, self.disk.path.trim_start_matches("/dev"))
            .replace(&format!("size={THEIR_MEMORY}k"), &format!("size={memory}k"))
            .replace(&format!("'{}'", THEIR_MEMORY << 10), &format!("'{}'", memory << 10))
            .replace("cpu_lim_unset: '2'", &format!("cpu_lim_unset: '{cores}'"))
    }

    fn uid(&self) -> String {
        self.recording("tree").lines().next().unwrap().rsplit_once('/').unwrap().1.to_owned()
    }

    /// Brings the pod to where a container could start, under the UID that the API server gave it.
    fn start(&self) -> impl Drop + use<> {
        let manifest = self
            .recording("yaml")
            .replace(
                "kind: Pod\nmetadata:\n",
                &format!("kind: Pod\nmetadata:\n  uid: {}\n", self.uid()),
            )
            .replace(" /lab/", &format!(" {}/lab/", self.node.dir.display()));
        self.node.put("case", &manifest);
        let daemon = self.node.start();
        self.node.ask(&["wait", self.name], 0);
        self.node.ask(&["mounts", self.name, "c"], 0);
        if self.name == "update" {
            let edited =
                manifest.replace("'one\n\n    '", "changed").replace("b.conf: two", "new: 'n'");
            let dir = volume(&self.uid(), "configmap", "cm");
            let old =
                format!("{dir}/{}", fs::read_link(format!("{dir}/..data")).unwrap().display());
            self.node.put("case", &edited);
            eventually(|| !exists(&old));
        }
        daemon
    }

    fn recorded(&self) -> Vec<String> {
        let mut all = labelled("tree", &self.recording("tree"));
        all.extend(labelled("file", &self.recording("files")));
        all.extend(labelled("host", &self.recording("host-tree")));
        all.extend(mounts(&self.recording("mountinfo"), THEIR_ROOT, THEIR_ROOT, "/dev/vda"));
        all.extend(pins(&self.recording("losetup"), THEIR_ROOT));
        all
    }

    fn observed(&self) -> Vec<String> {
        let mut all = self.observed_in_root();
        if exists("lab/hp") {
            all.extend(labelled("host", &listing(".", "lab/hp").replace(" lab/", " /lab/")));
        }
        all
    }

    fn observed_in_root(&self) -> Vec<String> {
        let root = format!("{}/root/", self.node.dir.display());
        let tree =
            labelled("tree", &listing("root", "$(ls | grep -xE 'pods|plugins') -mindepth 1"));
        let shown = |path| content(path, &fs::read(format!("root/{path}")).unwrap());
        let mut all: Vec<_> = tree.iter().filter_map(|line| file_of(line)).map(shown).collect();
        all.extend(tree);
        all.extend(mounts(&read("/proc/self/mountinfo"), &root, "/root/", "scratch"));
        for (name, _) in self.node.pins() {
            let columns = "NAME,SIZELIMIT,OFFSET,AUTOCLEAR,RO,BACK-FILE,DIO,LOG-SEC";
            all.extend(pins(&sh(&format!("losetup -l -O {columns} /dev/{name}")), &root));
        }
        all
    }

    /// The lines that only one side has, once the deliberate differences are taken out.
    fn compare(&self, moment: &str, mut theirs: Vec<String>, mut ours: Vec<String>) -> Vec<String> {
        for (_, difference) in DIFFERENCES {
            match difference {
                Difference::Ours(part) => ours.retain(|line| !line.contains(part)),
                Difference::Theirs(parts) => {
                    theirs.retain(|line| !parts.iter().any(|part| line.contains(part)));
                }
                Difference::TheirText(text) => {
                    theirs.iter_mut().for_each(|line| *line = line.replace(text, ""));
                }
            }
        }
        differences(&format!("{}, {moment}", self.name), &theirs, &ours)
    }
}

fn listing(dir: &str, selection: &str) -> String {
    sh(&format!("cd {dir}; find {selection} {FIND_FORMAT}"))
}

/// The mounts under `root`, which is the directory `root_subtree` of the filesystem `own`.
fn mounts(table: &str, root: &str, root_subtree: &str, own: &str) -> Vec<String> {
    let describe = |line: &str| {
        let (mount, filesystem) = line.split_once(" - ")?;
        let (mount, filesystem): (Vec<_>, Vec<_>) =
            (mount.split(' ').collect(), filesystem.split(' ').collect());
        let (subtree, place, flags) = (mount[3], mount[4].strip_prefix(root)?, mount[5]);
        let [kind, source, options] = filesystem[..] else { panic!("{line}") };
        Some(if source == own {
            format!("mount {place} {flags} bind of {}", subtree.trim_start_matches(root_subtree))
        } else if subtree.starts_with("/loop") {
            // The flags are those of the machine's /dev.
            format!("mount {place} bind of /dev{subtree}")
        } else {
            // Whether this is shown depends on how the kernel was built.
            let options = options.replace(",inode64", "");
            format!("mount {place} {flags} {kind} {source} {subtree} {options}")
        })
    };
    table.lines().filter_map(describe).collect()
}

/// The loop devices on files under `root`, without their numbers.
fn pins(table: &str, root: &str) -> Vec<String> {
    let columns = |line: &str| line.split_whitespace().skip(1).collect::<Vec<_>>().join(" ");
    let rows = table.lines().filter(|line| line.contains(root));
    rows.map(|line| format!("loop {}", columns(line).replace(root, ""))).collect()
}
