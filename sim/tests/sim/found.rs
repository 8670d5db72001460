//! Worlds that start in trouble, and worlds of a whole node.

use mountright_sim::{Check, Guard, Profile, Property, Scenario, Verdict, World};

fn world(pod: &str, volume: &str, rest: &str) -> Result<World, String> {
    let text = format!(
        "version: 2\nname: w\npods: {{p: {{start: inherited, writes: [v], {pod}}}}}\n\
         volumes: {{v: {{{volume}}}}}\n{rest}"
    );
    World::parse("w.yaml", &text).map_err(|error| error.to_string())
}

#[test]
fn the_engine_recovers_from_where_a_kubelet_stays_stuck() {
    let (gone, in_v) = ("found: [deleted, stopped]", "found: [deleted, stopped], found-in");
    let table = [
        ("found: [deleted, no-folder]", "kind: csi-attached"),
        (&format!("{in_v}: {{v: [missing-record]}}"), "kind: csi-attached, found: [not-in-use]"),
        (&format!("{in_v}: {{v: [unmounted, stray-under-mount]}}"), "kind: csi"),
        (&format!("{in_v}: {{v: [released, missing-record, stray-beside-record]}}"), "kind: csi"),
        (&format!("{in_v}: {{v: [absent]}}"), "kind: local-disk"),
        (&format!("{in_v}: {{v: [unlinked]}}"), "kind: local-block"),
        (gone, "kind: csi-attached, found: [empty-record]"),
    ];
    for (pod, volume) in table {
        let reach = "reach: [p is gone and v is not staged]\nreduction: bookkeeping-first";
        let world = world(pod, volume, reach).unwrap();
        Check::new(world.clone()).run().assert_holds();
        let report = Check::new(world).profile(Profile::Kubelet).run();
        assert_eq!(report.verdict, Verdict::Violated, "{pod}; {volume}");
    }
}

#[test]
fn a_volume_that_is_found_exposed_is_judged_again_once_it_is_protected() {
    let rest = "user: [[delete pod p]]\ncrashes: {kinds: [restart], budget: 1}\n\
                reduction: bookkeeping-first";
    let world = world("", "kind: csi-attached, found: [not-in-use]", rest).unwrap();
    let report = Check::new(world).without(Guard::HoldInUseUntilScanned).run();
    assert_eq!(report.violations[0].property, Property::InUseWhileMounted);
    assert!(report.violations[0].steps > 0);
    let saved = Scenario::parse("saved", &report.violations[0].scenario.to_yaml()).unwrap();
    assert_eq!(saved.replay().unwrap().broken, [Property::InUseWhileMounted]);
}

#[test]
fn a_mark_that_makes_no_sense_is_refused() {
    let table = [
        ("found-in: {v: [empty-record]}", "kind: nfs", "", "`empty-record` does not apply"),
        ("found-in: {w: [absent]}", "kind: nfs", "", "`found-in` names w"),
        ("found-in: {v: [absent, stacked]}", "kind: nfs", "", "both `absent` and `stacked`"),
        ("found: [unknown-mount]", "kind: nfs", "", "only a `terminating` or `deleted` pod"),
        ("", "kind: csi, found: [detached]", "", "volume v: `detached` does not apply"),
        ("", "kind: csi", "left-out: [x]", "`left-out` needs `split`"),
        ("", "kind: csi", "split: by-volume\nuser: [[delete pod p]]", "no `user`"),
    ];
    for (pod, volume, rest, cause) in table {
        let error = world(pod, volume, rest).unwrap_err();
        assert!(error.starts_with("w.yaml: ") && error.contains(cause), "{error}");
    }
    let old = "version: 1\nname: w\npods: {p: {start: running, found: [deleted]}}";
    assert!(World::parse("w.yaml", old).unwrap_err().to_string().contains("`version: 2`"));
}

#[test]
fn a_node_is_searched_once_for_each_shape_and_no_damage_is_dropped() {
    let (mut pods, mut volumes) = (String::new(), String::new());
    for pod in 0..20 {
        let found = match pod {
            7 => "found: [deleted], found-in: {shared: [stacked]}",
            9 => "found: [stray-mount]",
            _ => "",
        };
        pods += &format!("  p{pod}: {{start: inherited, writes: [v{pod}, shared], {found}}}\n");
        volumes += &format!("  v{pod}: {{kind: empty-dir}}\n");
    }
    let text = format!(
        "version: 2\nname: n\nsplit: by-volume\nleft-out: [iscsi]\n\
         pods:\n{pods}volumes:\n{volumes}  shared: {{kind: local-directory}}"
    );
    let split = World::parse("n.yaml", &text).unwrap().split().unwrap();
    let expected = [
        "local-directory in a pod: shared",
        "local-directory in a pod (deleted) (stacked): shared",
        "empty-dir in a pod: v0, v1, v10 and 16 more",
        "empty-dir in a pod (deleted): v7",
        "a pod's folder (stray-mount): p9",
        "local-directory in a pod and a pod: shared",
        "local-directory in a pod and a pod (deleted) (stacked): shared",
    ];
    assert_eq!(Vec::from_iter(split.worlds.iter().map(World::about)), expected);
    assert!(split.notes[0].contains("20 pod(s) with 21 volume(s) make 7 distinct shape(s)"));
    assert_eq!(split.unchecked, ["iscsi"]);
    assert_eq!(split.sample.about(), "one of each shape: 4 of 20 pod(s), and 3 of 21 volume(s)");
}
