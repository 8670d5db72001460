//! SELinux: the label that a volume is mounted with, and what a change of it takes.

use mountright_engine::{Belief, Selinux, Wait};
use mountright_model::{
    AccessMode, Attach, Containers, EffectKind, ErrorKind, Label, Path, Record, VolumeKind,
    VolumeSpec, layout,
};

use crate::driver::*;
use crate::host::{FILE, File};
use crate::specs::*;

const REMOUNT: [&str; 4] = [UNPUBLISH, UNSTAGE, STAGE, PUBLISH];

/// A volume that pods may share, as a pod with these levels asks for it.
fn shared(levels: &[&str]) -> VolumeSpec {
    labelled(&[AccessMode::ReadWriteMany], levels)
}

/// A node that enforces labels, on which pod `a` is ready with these levels.
fn with_pod_a(levels: &[&str]) -> Driver {
    let mut node = Driver::with_selinux(Selinux::AnyAccessMode);
    node.list(pod("a", &[&shared(levels)]));
    assert_eq!(node.wait("a"), None);
    node.clear_log();
    node
}

/// The options of each mount, oldest first.
fn options(node: &Driver) -> Vec<String> {
    let options = node.host.mounts.iter().map(|mount| mount.options.iter().map(|it| it.expose()));
    options.map(|options| options.collect::<Vec<_>>().join(",")).collect()
}

/// The options of a stage and of `pods` mounts with this level, or with none.
fn mounted_with(level: Option<&str>, pods: usize) -> Vec<String> {
    let option = level.map(|level| format!("context=\"{}\"", label(level)));
    vec![option.unwrap_or_default(); 1 + pods]
}

fn recorded(node: &Driver, dir: &Path) -> Option<Label> {
    match &node.host.files[&dir.join(layout::CSI_RECORD)] {
        File::Record(Record::Stage(_, label)) => label.clone(),
        File::Record(Record::Publish(record)) => record.label.clone(),
        other @ (File::Record(_) | File::Plain(_) | File::Empty | File::Link(_)) => {
            panic!("{other:?} is no CSI record")
        }
    }
}

#[test]
fn only_an_enforced_volume_is_mounted_with_its_label() {
    use AccessMode::{ReadOnlyMany, ReadWriteMany, ReadWriteOnce, ReadWriteOncePod};
    for (modes, if_exclusive, if_any) in [
        (&[ReadWriteOncePod][..], true, true),
        (&[ReadWriteOnce], false, true),
        (&[ReadWriteMany], false, true),
        (&[ReadOnlyMany], false, true),
        (&[ReadWriteOncePod, ReadWriteOnce], false, false),
        (&[], false, false),
    ] {
        for (selinux, enforced) in [
            (Selinux::Off, false),
            (Selinux::ReadWriteOncePod, if_exclusive),
            (Selinux::AnyAccessMode, if_any),
        ] {
            let mut node = Driver::with_selinux(selinux);
            node.list(pod("a", &[&labelled(modes, &["s0:c1,c2"])]));
            let expected = mounted_with(enforced.then_some("s0:c1,c2"), 1);
            assert_eq!(options(&node), expected, "{selinux:?} {modes:?}");
        }
    }
}

#[test]
fn the_label_is_one_quoted_option_beside_the_others_and_is_in_both_records() {
    let spec =
        claimed(shared(&["s0:c1,c2"]), |it| it.mount_options = ["sync"].into_iter().collect());
    let mut node = Driver::with_selinux(Selinux::AnyAccessMode);
    node.list(pod("a", &[&spec]));
    assert_eq!(options(&node), ["context=\"system_u:object_r:container_file_t:s0:c1,c2\",sync"; 2]);
    for dir in [stage_dir(&spec), slot_dir("a", &spec)] {
        assert_eq!(recorded(&node, &dir), Some(label("s0:c1,c2")));
    }
}

#[test]
fn nothing_is_labelled_checked_or_counted_without_the_feature_or_the_drivers_support() {
    let of_kind = |kind: VolumeKind, levels: &[&str]| {
        let mut spec = shared(levels);
        // A source has no say in this.
        (spec.kind, spec.label) = (kind, Some(label("s9")));
        spec
    };
    for (selinux, kind) in [
        (Selinux::Off, shared(&[]).kind),
        (Selinux::AnyAccessMode, csi("data").kind),
        (Selinux::AnyAccessMode, local("/data").kind),
        (Selinux::AnyAccessMode, nfs("/export").kind),
    ] {
        let mut node = Driver::with_selinux(selinux);
        node.list(pod("a", &[&of_kind(kind.clone(), &["s1", UNTRANSLATABLE, "s2"])]));
        node.list(pod("b", &[&of_kind(kind, &["s3"])]));
        assert_eq!((node.wait("a"), node.wait("b")), (None, None));
        assert!(options(&node).iter().all(String::is_empty));
        assert_eq!(node.metrics.samples().count(), 0);
    }
}

#[test]
fn pods_with_one_label_share_the_stage() {
    let mut node = with_pod_a(&["s1"]);
    node.list(pod("b", &[&shared(&["s1", "s1"])]));
    assert_eq!(node.calls(), [PUBLISH]);
    assert_eq!(options(&node), mounted_with(Some("s1"), 2));
}

#[test]
fn a_pod_with_another_label_waits_for_a_full_remount() {
    for (first, second) in [(Some("s1"), Some("s2")), (Some("s1"), None), (None, Some("s2"))] {
        // The latecomer's name sorts before the holder's and after it.
        for late in ["0", "b"] {
            let mut node = with_pod_a(first.as_slice());
            node.list(pod(late, &[&shared(second.as_slice())]));
            assert_eq!((node.wait("a"), node.wait(late)), (None, Some(Wait::Label)));
            assert_eq!(options(&node), mounted_with(first, 1));

            node.unlist("a");
            assert_eq!((node.calls(), node.wait(late)), (REMOUNT.map(String::from).into(), None));
            assert_eq!(options(&node), mounted_with(second, 1));
            assert_eq!(recorded(&node, &stage_dir(&shared(&[]))), second.map(label));
        }
    }
}

#[test]
fn the_first_pod_has_the_volume_even_before_it_is_staged() {
    let mut node = Driver::with_selinux(Selinux::AnyAccessMode);
    node.answer(STAGE, ErrorKind::Refused);
    node.list(pod("b", &[&shared(&["s1"])]));
    node.list(pod("a", &[&shared(&["s2"])]));
    node.list(pod("c", &[&shared(&["s3"])]));
    node.heal();
    node.fire(&stage(&shared(&[])));
    assert_eq!(
        ["a", "b", "c"].map(|it| node.wait(it)),
        [Some(Wait::Label), None, Some(Wait::Label)]
    );
    assert_eq!(options(&node), mounted_with(Some("s1"), 1));
}

#[test]
fn a_successor_with_another_label_waits_for_the_old_pods_containers() {
    let mut node = with_pod_a(&["s1"]);
    node.host.containers = Containers::Running;
    node.unlist("a");
    node.list(pod("b", &[&shared(&["s2"])]));
    assert_eq!(node.status("b").errors(), ["data: pod a holds it"]);
    assert!(node.calls().is_empty());
    node.host.containers = Containers::Stopped;
    node.fire(&folder("a"));
    assert_eq!(node.calls(), REMOUNT);
    assert_eq!(options(&node), mounted_with(Some("s2"), 1));
}

#[test]
fn a_pod_whose_own_label_changes_is_remounted_once_its_containers_stop() {
    let mut node = with_pod_a(&["s1"]);
    node.host.containers = Containers::Running;
    node.list(pod("a", &[&shared(&["s2"])]));
    assert_eq!((node.wait("a"), node.calls().len()), (Some(Wait::Containers), 0));
    node.host.containers = Containers::Stopped;
    node.fire(&folder("a"));
    assert_eq!(node.calls(), REMOUNT);
    assert_eq!((node.wait("a"), options(&node)), (None, mounted_with(Some("s2"), 1)));
}

#[test]
fn a_pod_that_changes_its_label_gives_way_to_one_that_does_not() {
    let mut node = with_pod_a(&["s1"]);
    node.list(pod("b", &[&shared(&["s1"])]));
    node.list(pod("a", &[&shared(&["s2"])]));
    assert_eq!((node.wait("a"), node.wait("b")), (Some(Wait::Label), None));
    assert_eq!(node.calls(), [PUBLISH, UNPUBLISH]);
}

#[test]
fn the_new_label_is_not_staged_until_the_unstaging_has_succeeded() {
    let mut node = with_pod_a(&["s1"]);
    node.list(pod("b", &[&shared(&["s2"])]));
    node.answer_once(UNSTAGE, ErrorKind::Uncertain);
    node.unlist("a");
    assert_eq!(node.calls(), [UNPUBLISH, UNSTAGE]);
    assert_eq!(node.status("b").errors(), ["data: cannot call NodeUnstageVolume: timed out"]);
    node.fire(&stage(&shared(&[])));
    assert_eq!(options(&node), mounted_with(Some("s2"), 1));
}

#[test]
fn a_staging_with_the_old_label_is_undone_unless_it_certainly_did_nothing() {
    for (failure, calls) in [
        (ErrorKind::Uncertain, &[STAGE, UNSTAGE, STAGE, PUBLISH][..]),
        (ErrorKind::Refused, &[STAGE, STAGE, PUBLISH]),
    ] {
        let mut node = Driver::with_selinux(Selinux::AnyAccessMode);
        node.answer_once(STAGE, failure);
        node.list(pod("a", &[&shared(&["s1"])]));
        node.list(pod("a", &[&shared(&["s2"])]));
        assert_eq!(node.calls(), calls);
    }
}

#[test]
fn a_restart_keeps_the_label_for_its_pod_whichever_is_listed_first() {
    let mut node = with_pod_a(&["s1"]);
    let before = (node.host.mounts.clone(), recorded(&node, &stage_dir(&shared(&[]))));
    node.restart();
    node.list(pod("b", &[&shared(&["s2"])]));
    node.list(pod("a", &[&shared(&["s1"])]));
    node.load();
    assert_eq!((node.wait("a"), node.wait("b")), (None, Some(Wait::Label)));
    assert_eq!(node.calls(), [STAGE, PUBLISH]);
    assert_eq!((node.host.mounts.clone(), recorded(&node, &stage_dir(&shared(&[])))), before);
}

#[test]
fn a_pod_replaced_while_the_engine_is_down_gets_its_own_label_from_either_record() {
    let data = shared(&[]);
    for damaged in [None, Some(stage_dir(&data)), Some(slot_dir("a", &data))] {
        let mut node = with_pod_a(&["s1"]);
        damaged.iter().for_each(|dir| node.host.put(&dir.join(layout::CSI_RECORD), FILE));
        node.restart();
        node.list(pod("b", &[&shared(&["s2"])]));
        assert!(node.calls().is_empty(), "{damaged:?}");
        node.load();
        assert_eq!(node.wait("b"), None);
        assert_eq!(options(&node), mounted_with(Some("s2"), 1), "{damaged:?}");
    }
}

#[test]
fn a_stage_that_outlived_its_pod_is_reused_only_with_the_same_label() {
    for (level, calls) in [("s1", &REMOUNT[2..]), ("s2", &REMOUNT[1..])] {
        let mut node = with_pod_a(&["s1"]);
        node.answer_once(UNSTAGE, ErrorKind::Unavailable);
        node.unlist("a");
        node.hold("list pods");
        node.restart();
        node.list(pod("b", &[&shared(&[level])]));
        node.release("list pods");
        assert_eq!(node.calls(), calls);
        assert_eq!(node.belief(&stage(&shared(&[]))), Belief::Certain);
        assert_eq!(options(&node), mounted_with(Some(level), 1));
    }
}

#[test]
fn a_volume_stays_in_use_while_it_is_remounted() {
    let attached = |level| {
        let mut spec = shared(&[level]);
        let VolumeKind::Csi(source) = &mut spec.kind else { unreachable!() };
        source.attach = Attach::Needed;
        spec
    };
    let mut node = Driver::with_selinux(Selinux::AnyAccessMode);
    node.attach(&["data"]);
    node.list(pod("a", &[&attached("s1")]));
    node.clear_log();
    node.list(pod("a", &[&attached("s2")]));
    assert_eq!(node.calls(), REMOUNT);
    assert_eq!(node.count(EffectKind::WriteInUse), 0);
    assert_eq!((node.wait("a"), node.in_use()), (None, vec!["data"]));
}

#[test]
fn a_pod_whose_record_is_lost_and_whose_label_has_changed_is_remounted() {
    let mut node = with_pod_a(&["s1"]);
    node.host.put(&slot_dir("a", &shared(&[])).join(layout::CSI_RECORD), FILE);
    node.host.containers = Containers::Running;
    node.restart();
    node.list(pod("a", &[&shared(&["s2"])]));
    node.load();
    assert_eq!((node.wait("a"), node.calls().len()), (Some(Wait::Containers), 0));
    node.host.containers = Containers::Stopped;
    node.fire(&folder("a"));
    assert_eq!(node.calls(), REMOUNT);
    assert_eq!((node.wait("a"), options(&node)), (None, mounted_with(Some("s2"), 1)));
}
