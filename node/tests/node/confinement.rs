//! Neither a subPath nor an item's path can leave its volume.

use std::sync::Arc;
use std::{fs, thread};

use mountright_model::{
    Effect, ErrorKind, Field, MountMatch, Outcome, Payload, Projection, RelativePath, Removal,
    Store,
};
use mountright_node::{Host, Objects};

use crate::effects::{failure, inspect, path, remove, spec};
use crate::fixtures::{object, pod, volume, while_swapping};
use crate::sandbox::{assert_has, exists, isolated, read, sh, tree};

fn bind(host: &Host, volume: &str, part: &str) -> Outcome {
    let part = RelativePath::new(part).unwrap();
    host.perform(&Effect::BindSubPath { volume: path(volume), path: part, target: path("target") })
}

fn compare(host: &Host, volume: &str, part: &str) -> MountMatch {
    let store = Store::Part(path(volume), RelativePath::new(part).unwrap());
    inspect(host, &spec(store, "target", &["ro"]))
}

#[track_caller]
fn unbind(host: &Host) {
    assert_eq!(host.perform(&Effect::Unmount(path("target"))), Outcome::Done);
    assert_eq!(remove(host, "target", Removal::MountPoints), Outcome::Done);
}

#[test]
fn links_are_followed_while_they_stay_inside_the_volume() {
    isolated(|node| {
        let host = node.host(&Objects::default());
        sh(r#"ln -s root/v alias; mkdir -p root/v/..1/d; top=$PWD; cd root/v; echo in > ..1/d/f
              ln -s ..1 ..data; ln -s ..data/d d; ln -s ../../d/./f ..1/d/up
              ln -s "$top/root/v/d" real; ln -s "$top/alias/d" given"#);
        let alias = format!("{}/alias", node.dir.display());
        for (volume, part) in
            [("v", "d/f"), ("v", "d/up"), ("v", "real/f"), (&alias, "real/up"), (&alias, "given/f")]
        {
            assert_eq!(bind(&host, volume, part), Outcome::Done, "{part}");
            assert_eq!(read("root/target"), "in\n");
            assert_eq!(compare(&host, volume, part), MountMatch::Same);
            assert_eq!(failure(bind(&host, volume, part)), ErrorKind::Exists);
            unbind(&host);
        }
    });
}

#[test]
fn a_link_that_leads_out_is_refused_and_nothing_is_made() {
    isolated(|node| {
        let host = node.host(&Objects::default());
        sh(
            r#"mkdir -p root/v/d root/v2; top=$PWD; cd root/v; ln -s ../v2 up; ln -s d/../../v/d back
              ln -s "$top/root/v2" twin; ln -s "$top/root/v/../v2" through; ln -s loop loop"#,
        );
        let before = tree("root");
        for part in ["up", "up/new", "back", "twin/new", "through"] {
            assert_eq!(failure(bind(&host, "v", part)), ErrorKind::Invalid, "{part}");
        }
        assert_eq!(failure(bind(&host, "v", "loop")), ErrorKind::NotADirectory);
        assert_eq!(tree("root"), before);
    });
}

#[test]
fn missing_directories_get_the_volumes_mode_and_a_replaced_part_is_another_store() {
    isolated(|node| {
        let host = node.host(&Objects::default());
        sh("mkdir -m 3770 root/v");
        assert_eq!(bind(&host, "v", "a/b"), Outcome::Done);
        assert_eq!(tree("root/v"), "d 3770 a\nd 3770 a/b");
        for change in ["mv b old", "mkdir b", "rmdir b; ln -s ../.. b"] {
            sh(&format!("cd root/v/a; {change}"));
            assert_eq!(compare(&host, "v", "a/b"), MountMatch::OtherStore, "{change}");
        }
        host.perform(&Effect::Unmount(path("target")));
        assert_eq!(sh("stat -c %a root/target"), "750");
    });
}

#[test]
fn only_empty_files_are_taken_for_mount_points() {
    isolated(|node| {
        let host = node.host(&Objects::default());
        sh(
            "mkdir -p root/t/d; cd root/t; touch d/empty; echo x > kept; mkfifo pipe; chmod 644 *e*; ln -s d/empty link",
        );
        assert_eq!(failure(remove(&host, "t", Removal::MountPoints)), ErrorKind::NotEmpty);
        assert_eq!(tree("root/t"), "f 644 kept\nl 777 link d/empty\np 644 pipe");
    });
}

#[test]
fn a_link_swapped_in_at_any_moment_never_gets_the_outside_bound() {
    isolated(|node| {
        let host = node.host(&Objects::default());
        sh(r#"mkdir -p outside/b root/v/a/b; echo out > outside/b/f; echo in > root/v/a/b/f
              ln -s "$PWD/outside" root/v/link; ln -s ../../../outside/b root/v/a/link"#);
        let before = tree("outside");
        for (one, other) in [("root/v/a", "root/v/link"), ("root/v/a/b", "root/v/a/link")] {
            while_swapping(one, other, || {
                let (mut bound, mut refused) = (0, 0);
                while bound < 100 || refused < 100 {
                    let new = format!("a/b/new{bound}");
                    let (part, file, text) = [
                        ("a/b", "root/target/f", "in\n"),
                        ("a/b/f", "root/target", "in\n"),
                        (&new, "root/target", ""),
                    ][bound % 3];
                    if bind(&host, "v", part) == Outcome::Done {
                        assert_eq!(read(file), text);
                        bound += 1;
                    } else {
                        refused += 1;
                    }
                    unbind(&host);
                }
            });
        }
        assert_eq!(tree("outside"), before);
    });
}

#[test]
fn a_link_swapped_in_at_any_moment_never_gets_an_item_written_outside() {
    isolated(|node| {
        let host = node.host(&Objects::default());
        sh(r#"mkdir -p outside root/v/d; ln -s "$PWD/outside" root/v/link"#);
        let write = |name: usize| {
            let item = RelativePath::new(&format!("d/{name}")).unwrap();
            let field = Field { path: item, mode: None, text: Arc::from("text") };
            host.perform(&Effect::WritePayload(
                path("v"),
                Payload::new(vec![Projection::Field(field)]),
            ))
        };
        let mut written = 0;
        while_swapping("root/v/d", "root/v/link", || {
            let mut refused = 0;
            while written < 200 || refused < 200 {
                *if write(written) == Outcome::Done { &mut written } else { &mut refused } += 1;
                thread::yield_now();
            }
        });
        assert_eq!(tree("outside"), "");
        assert_eq!(fs::read_dir("root/v/d").unwrap().count(), written);
    });
}

#[test]
fn dot_dot_in_a_manifest_is_refused() {
    isolated(|node| {
        let settings = object("ConfigMap", "settings", "data: {a: one}");
        let item = |path| {
            let source =
                format!("configMap: {{name: settings, items: [{{key: a, path: {path}}}]}}");
            settings.clone() + &pod("web", &[("v", &source)])
        };
        let part = |path| {
            pod("web", &[("v", "emptyDir: {}")]).replace("/v}", &format!("/v, subPath: {path}}}"))
        };
        for manifest in [
            item("../escaped"),
            item("d/../../escaped"),
            part("../escaped"),
            part("d/../../escaped"),
        ] {
            node.put("web", &manifest);
            let ran = node.command("manifests", &["--once"]).output().unwrap();
            let said = String::from_utf8([ran.stdout, ran.stderr].concat()).unwrap();
            assert!(matches!(ran.status.code(), Some(1 | 2)), "{said}");
            assert_has(&said, "../escaped");
            assert_eq!(sh("find . -name escaped"), "");
        }
    });
}

#[test]
fn a_link_that_a_pod_leaves_at_its_sub_path_fails_the_next_container() {
    isolated(|node| {
        node.put("web", &pod("web", &[("v", "emptyDir: {}")]).replace("/v}", "/v, subPath: d}"));
        let _daemon = node.start();
        node.ask(&["wait", "web"], 0);
        node.ask(&["mounts", "web", "app"], 0);
        let part = volume("web", "empty-dir", "v/d");
        sh(&format!(r#"mkdir outside; rmdir {part}; ln -s "$PWD/outside" {part}"#));
        let ran = node.ask(&["mounts", "web", "app"], 1);
        assert_has(&(ran.out + &ran.log), "leads out of the volume");
        assert!(node.mounts().is_empty() && !exists("root/pods/web/volume-subpaths/v/app/0"));
    });
}
