//! Edits that reach a running pod's files.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, io, thread};

use crate::fixtures::{object, pod, volume, with_spec};
use crate::sandbox::{Sandbox, eventually, exists, isolated, isolated_as_root, read, sh};

/// Writes a manifest, and waits until `file` holds `text`, for far less than a kubelet's minute.
#[track_caller]
fn edit(node: &Sandbox, manifest: &str, file: &str, text: &str) {
    node.put("web", manifest);
    eventually(|| read(file) == text);
}

#[test]
fn a_config_map_edit_and_a_label_edit_reach_the_pod_at_once() {
    isolated(|node| {
        let labels =
            "downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}";
        let web = pod("web", &[("settings", "configMap: {name: settings}"), ("facts", labels)]);
        let manifest = |data: &str, tier: &str| {
            object("ConfigMap", "settings", &format!("data: {{{data}}}"))
                + &web.replace("uid: web", &format!("uid: web, labels: {{tier: {tier}}}"))
        };
        let key = |key| volume("web", "configmap", &format!("settings/{key}"));
        let labels = volume("web", "downward-api", "facts/labels");
        let _daemon = node.start();
        edit(node, &manifest("old: one", "test"), &key("old"), "one");
        eventually(|| read(&labels) == r#"tier="test""#);

        edit(node, &manifest("new: two", "test"), &key("new"), "two");
        eventually(|| !exists(key("old")));
        edit(node, &manifest("new: two", "live"), &labels, r#"tier="live""#);
    });
}

/// Stops a reader however the test ends.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn a_reader_never_sees_a_mixed_version() {
    const EDITS: usize = 40;
    isolated(|node| {
        let sources = "projected: {sources: [{configMap: {name: one}}, {secret: {name: two}}]}";
        let text = |edit: usize| format!("v{edit:03}").repeat(2000);
        let manifest = |edit| {
            object("ConfigMap", "one", &format!("data: {{a: {0}, b: {0}}}", text(edit)))
                + &object("Secret", "two", &format!("stringData: {{c: {}}}", text(edit)))
                + &pod("web", &[("v", sources)])
        };
        let file = |name: &str| volume("web", "projected", &format!("v/{name}"));
        let _daemon = node.start();
        edit(node, &manifest(0), &file("a"), &text(0));

        let stopped = AtomicBool::new(false);
        let current = || fs::read_link(file("..data")).unwrap().display().to_string();
        let reader = || {
            let mut seen = Vec::new();
            while !stopped.load(Ordering::Relaxed) {
                let version = current();
                let paths = [format!("{version}/a"), "b".into(), format!("{version}/c")];
                let found: io::Result<Vec<_>> =
                    paths.iter().map(|path| fs::read_to_string(file(path))).collect();
                let Ok([a, b, c]) = found.as_deref() else {
                    assert_ne!(current(), version, "a file of the current version was missing");
                    continue;
                };
                // `b` is read by its visible name, which may have moved on to a later version.
                let number = |found: &String| {
                    (0..=EDITS).find(|edit| found.starts_with(&format!("v{edit:03}")))
                };
                let [a, b, c] =
                    [a, b, c].map(|found| number(found).filter(|it| text(*it) == *found).unwrap());
                assert!(a == c && a <= b && seen.last() <= Some(&a), "{a} {b} {c} after {seen:?}");
                seen.extend((seen.last() != Some(&a)).then_some(a));
            }
            seen
        };
        thread::scope(|scope| {
            let (reader, stop) = (scope.spawn(reader), Stop(&stopped));
            for number in 1..=EDITS {
                edit(node, &manifest(number), &file("c"), &text(number));
            }
            drop(stop);
            assert!(reader.join().unwrap().len() > EDITS / 4);
        });
    });
}

#[test]
fn a_version_with_a_group_is_kept_until_its_content_changes() {
    isolated_as_root(|node| {
        let items = "secret: {secretName: login, defaultMode: 0400, items: [{key: a, path: d/a}]}";
        let web = with_spec(&pod("web", &[("v", items)]), "securityContext: {fsGroup: 2000}");
        let run = |value| {
            node.put(
                "web",
                &(object("Secret", "login", &format!("stringData: {{a: {value}}}")) + &web),
            );
            node.once(&[], 0);
            let dir = volume("web", "secret", "v");
            let modes = sh(&format!("cd {dir}; stat -L -c '%a %g' ..data d d/a"));
            assert_eq!(modes, "2755 2000\n2755 2000\n440 2000");
            fs::read_link(format!("{dir}/..data")).unwrap()
        };
        let [first, again, edited] = ["one", "one", "two"].map(run);
        assert_eq!(first, again);
        assert_ne!(first, edited);
    });
}
