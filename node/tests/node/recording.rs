//! `--record`, and the replay of what it wrote.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;

use mountright_sim::{Guard, Playback, Recording};
use nix::sys::signal::Signal;

use crate::fixtures::{MEMORY, claim, object, pod, volume};
use crate::sandbox::{
    Running, Sandbox, assert_has, await_log, eventually, exists, isolated, read, sh,
};

const FILE: &str = "recording";
const RECORD: [&str; 2] = ["--record", FILE];

fn start(node: &Sandbox, flags: &[&str]) -> Running {
    let mut command = node.command("manifests", flags);
    command.arg("--json").stdout(File::create("status").unwrap());
    let daemon = Running(command.stderr(File::create("log").unwrap()).spawn().unwrap());
    eventually(|| read("status").contains(r#""manifestsRead":true"#));
    daemon
}

fn stop(daemon: Running) {
    daemon.signal(Signal::SIGTERM);
    assert_eq!(daemon.exit_code(), Some(0));
}

fn replay(bytes: impl Into<Vec<u8>>) -> Playback {
    Recording::parse(FILE, bytes.into()).unwrap().replay().unwrap()
}

#[track_caller]
fn confirm(file: &str) -> Playback {
    let playback = replay(fs::read(file).unwrap());
    assert!(playback.passed(), "{playback}");
    playback
}

fn busy_pod(name: &str) -> String {
    let volumes = [("mem", MEMORY), ("disk", "emptyDir: {}"), ("map", "configMap: {name: map}")];
    pod(name, &volumes)
}

#[test]
fn a_run_with_kills_in_it_replays_with_no_difference() {
    isolated(|node| {
        const KILLS: usize = 12;
        node.put("map", &object("ConfigMap", "map", "data: {key: value}"));
        for kill in 0..KILLS {
            node.put(&format!("pod-{kill}"), &busy_pod(&format!("pod-{kill}")));
            if kill > 1 {
                node.delete(&format!("pod-{}", kill - 2));
            }
            // Each run is killed a little further into its work.
            let lines = || read(FILE).matches('\n').count();
            let enough = lines() + 2 + 9 * kill;
            let mut command = node.command("manifests", &RECORD);
            let _daemon = Running(command.stderr(File::create("log").unwrap()).spawn().unwrap());
            eventually(|| lines() >= enough);
        }
        node.once(&RECORD, 0);
        let playback = confirm(FILE);
        assert_eq!((playback.starts, playback.kills), (KILLS + 1, KILLS));
        assert_eq!(playback.effects, read(FILE).matches(r#"{"entry":"effect""#).count());
        assert_eq!(fs::metadata(FILE).unwrap().permissions().mode() & 0o777, 0o600);

        let unguarded = Recording::read(FILE).unwrap().without(Guard::WaitForContainers);
        let difference = unguarded.replay().unwrap().difference.unwrap();
        assert_eq!(difference.recorded, "ask the container runtime");
    });
}

#[test]
fn a_recording_may_be_cut_at_any_byte_and_goes_on_with_the_next_start() {
    isolated(|node| {
        node.once(&RECORD, 0);
        let second_run = read(FILE).split_once('\n').unwrap().1.to_owned();
        fs::remove_file(FILE).unwrap();
        // With a letter of two bytes, to be cut in the middle.
        node.put(
            "web",
            &pod("web", &[("v", &format!("hostPath: {{path: '{}/é'}}", node.dir.display()))]),
        );
        node.once(&RECORD, 0);
        let whole = fs::read(FILE).unwrap();
        let ends: Vec<_> = (0..whole.len()).filter(|at| whole[*at] == b'\n').collect();
        let mut effects = 0;
        for cut in 0..=whole.len() {
            let alone = Recording::parse(FILE, whole[..cut].into()).and_then(|it| it.replay());
            assert_eq!(alone.is_ok(), cut >= ends[1], "at byte {cut}: {alone:?}");
            if let Ok(playback) = alone {
                assert!(playback.passed() && playback.effects >= effects, "{cut}: {playback}");
                effects = playback.effects;
            }
            if cut >= ends[0] {
                let continued = replay([&whole[..cut], b"\n", second_run.as_bytes()].concat());
                assert!(continued.passed() && continued.effects > effects, "{cut}: {continued}");
            }
        }
        assert_eq!(effects, confirm(FILE).effects);

        for cut in [0, 9, ends[0], ends[0] + 9, ends[5] - 9, ends[5], ends[5] + 1] {
            fs::write(FILE, &whole[..cut]).unwrap();
            node.once(&RECORD, 0);
            assert!(fs::read(FILE).unwrap().starts_with(&whole[..cut]));
            assert_eq!(confirm(FILE).starts, if cut < ends[1] { 1 } else { 2 }, "at byte {cut}");
        }
    });
}

#[test]
fn a_tampered_effect_is_the_first_difference() {
    isolated(|node| {
        node.put("web", &pod("web", &[("mem", MEMORY)]));
        node.once(&RECORD, 0);
        let text = read(FILE);
        let (at, line) = text.lines().enumerate().find(|it| it.1.contains("MountMemory")).unwrap();
        let tampered =
            |from, to| replay(text.replacen(line, &line.replace(from, to), 1)).difference.unwrap();
        let difference = tampered("empty-dir/mem", "empty-dir/other");
        assert_eq!(difference.line, at + 1);
        assert_eq!(difference.situation, "in set-up for mem in pod default/web");
        assert!(difference.recorded.ends_with("empty-dir/other"), "{difference}");
        assert!(difference.replayed.starts_with("mount a tmpfs at"), "{difference}");

        let detail = tampered("size=1048576", "size=1").detail.unwrap();
        assert_has(&detail, r#"was "size=1", and is "size=1048576""#);
    });
}

#[test]
fn what_is_not_a_recording_is_refused_and_left_alone() {
    isolated(|node| {
        for (text, why) in [
            ("kind: Pod\n", "it is not a recording"),
            ("{\"format\":\"mountright-recording\",\"version\":2}\n", "has format version 2"),
        ] {
            fs::write(FILE, text).unwrap();
            sh("chmod 644 recording");
            let log = node.once(&RECORD, 2).log;
            assert_has(&log, "cannot record to recording");
            assert_has(&log, why);
            assert_eq!((read(FILE), sh("stat -c %a recording")), (text.into(), "644".into()));
        }
        sh("rm recording; mkfifo recording");
        assert_has(&node.once(&RECORD, 2).log, "it is not a regular file");

        sh("rm recording; touch recording");
        let other = File::open(FILE).unwrap();
        other.lock().unwrap();
        assert_has(&node.once(&RECORD, 2).log, "another node is recording to it");
    });
}

#[test]
fn no_planted_value_is_recorded_and_a_change_of_one_still_replays() {
    isolated(|node| {
        node.fake_tool("mount", "echo \"planted-by-the-tool $*\" >&2; exit 32");
        let manifests = |edition: &str| {
            let options = format!("[zz-planted, password=planted-{edition}, hard, aa=planted]");
            let export = format!(
                "spec: {{capacity: {{storage: 1Gi}}, accessModes: [ReadWriteMany], \
                 nfs: {{server: 127.0.0.1, path: /export}}, mountOptions: {options}}}"
            );
            let facts =
                "downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.annotations}}]}";
            let csi = "csi: {driver: d.example, volumeAttributes: {planted-key: planted-value}}";
            let web = format!(
                "spec: {{volumes: [{{name: s, secret: {{secretName: s}}}}, {{name: f, {facts}}}, \
                 {{name: e, emptyDir: {{}}}}], containers: [{{name: app, image: app, \
                 env: [{{name: A, value: planted-variable}}], volumeMounts: [{{name: s, mountPath: /s}}, \
                 {{name: f, mountPath: /f}}, {{name: e, mountPath: /e, subPathExpr: $(A)}}]}}]}}"
            );
            object("Secret", "s", &format!("stringData: {{key: planted-{edition}}}"))
                + &object(
                    "Pod",
                    &format!("web, uid: web, annotations: {{a: planted-{edition}}}"),
                    &web,
                )
                + &object("PersistentVolume", "nfs", &export)
                + &object(
                    "PersistentVolumeClaim",
                    "nfs",
                    "spec: {accessModes: [ReadWriteMany], volumeName: nfs}",
                )
                + &pod("failing", &[("nfs", &claim("nfs")), ("csi", csi)])
        };
        node.put("all", &manifests("first"));
        let daemon = start(node, &RECORD);
        node.ask(&["wait", "web"], 0);
        node.ask(&["mounts", "web", "app"], 0);
        assert!(exists(volume("web", "empty-dir", "e") + "/planted-variable"));
        node.put("all", &manifests("second"));
        eventually(|| read(volume("web", "downward-api", "f") + "/a").contains("planted-second"));
        let has_failed = |effect| read(FILE).contains(effect) && read(FILE).contains("Failed");
        eventually(|| ["MountNfs", "CsiPublish", "BindSubPath"].into_iter().all(has_failed));
        stop(daemon);

        let text = read(FILE);
        assert_eq!(text.lines().find(|line| line.contains("planted")), None);
        assert_has(&text, "password=<redacted ");
        confirm(FILE);
    });
}

#[test]
fn a_full_disk_costs_a_gap_and_one_warning() {
    isolated(|node| {
        sh("mkdir small; mount -t tmpfs -o size=256k small small");
        sh("head -c 248k /dev/zero > small/filler");
        node.put("map", &object("ConfigMap", "map", "data: {key: value}"));
        let daemon = start(node, &["--record", "small/recording"]);
        let add = |name: &str| {
            node.put(name, &busy_pod(name));
            eventually(|| exists(volume(name, "configmap", "map") + "/key"));
        };
        ["a", "b", "c"].into_iter().for_each(add);
        await_log("will have a gap: No space left on device");
        sh("rm small/filler");
        eventually(|| read("small/recording").contains(r#"{"entry":"gap","cause":"No space left"#));
        add("d");
        await_log("goes on");
        add("e");
        stop(daemon);

        assert_eq!(read("log").matches("will have a gap").count(), 1);
        let playback = confirm("small/recording");
        assert_eq!((playback.gaps.len(), playback.resumed_at.len()), (1, 1), "{playback}");
        assert!(playback.effects > 20, "{playback}");
    });
}
