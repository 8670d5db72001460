//! configMap and secret volumes.

use mountright_engine::{Belief, Wait};
use mountright_model::{
    Effect, EffectKind, ErrorKind, Event, Mode, Path, RelativePath, VolumeKind,
};

use crate::driver::*;
use crate::host::{DIR, FILE, File};
use crate::specs::*;

const COMPARE: &str = "compare with ConfigMap default/settings";
const WRITE: &str = "write the files of ConfigMap default/settings";

fn dir() -> Path {
    slot_dir("a", &config_map())
}

fn ready() -> Driver {
    Driver::with_ready([pod("a", &[&config_map()])])
}

fn change(node: &mut Driver, key: &'static str) {
    node.host.keys = [key].into();
    node.send(Event::ObjectChanged(object("settings")));
}

fn current(node: &Driver) -> &File {
    &node.host.files[&dir().join("..data")]
}

#[test]
fn an_update_writes_a_version_links_it_switches_and_then_removes_the_old() {
    let mut node = ready();
    change(&mut node, "new");
    let expected = [
        "make $",
        "list $",
        "read $/..data",
        COMPARE,
        "make a new version in $",
        WRITE,
        "list $/..v2",
        "link $/new",
        "link $/..data_tmp",
        "put $/..data in place",
        "remove $/key",
        "clear $/..v1",
    ];
    assert_eq!(node.story(&dir()), expected);
    assert_eq!(node.host.names(&dir()), ["..data", "..v2", "new"]);
    assert_eq!(current(&node), &File::Link("..v2".into()));
    assert_eq!(node.host.files[&dir().join("new")], File::Link("..data/new".into()));
}

#[test]
fn unchanged_content_gets_only_its_missing_links() {
    let mut node = ready();
    node.host.files.remove(&dir().join("key"));
    change(&mut node, "key");
    assert_eq!(node.story(&dir())[3..], [COMPARE, "list $/..v1", "link $/key"]);
}

#[test]
fn a_change_to_another_object_touches_nothing() {
    let mut node = ready();
    node.send(Event::ObjectChanged(object("other")));
    assert_eq!(node.started, []);
}

#[test]
fn what_an_interrupted_update_left_is_cleared_first() {
    let mut node = ready();
    node.host.put(&dir().join("..half"), DIR);
    node.host.put(&dir().join("..data_tmp"), File::Link("..half".into()));
    change(&mut node, "new");
    assert_eq!(node.story(&dir())[3..6], ["clear $/..data_tmp", "clear $/..half", COMPARE]);
    assert_eq!(node.host.names(&dir()), ["..data", "..v2", "new"]);
}

#[test]
fn a_data_link_that_names_no_version_is_replaced_and_costs_nothing_else() {
    // Nothing, a link, and a directory that the writer did not make.
    for target in ["..gone", "..data", "cache"] {
        let mut node = ready();
        node.host.put(&dir().join("cache/kept"), FILE);
        node.host.put(&dir().join("..data"), File::Link(target.into()));
        change(&mut node, "key");
        assert_eq!(node.host.names(&dir()), ["..data", "..v2", "cache", "key"], "{target}");
        assert_eq!(current(&node), &File::Link("..v2".into()), "{target}");
        assert!(node.host.has(&dir().join("cache/kept")), "{target}");
    }
}

#[test]
fn a_failed_update_keeps_the_pod_ready_on_the_last_good_content() {
    let mut node = ready();
    node.answer_once(WRITE, ErrorKind::NoSpace);
    change(&mut node, "new");
    assert_eq!(node.wait("a"), None);
    assert_eq!(node.status("a").errors(), [format!("settings: cannot {WRITE}: no space left")]);
    assert_eq!(current(&node), &File::Link("..v1".into()));
    assert!(node.host.has(&dir().join("..v1/key")) && node.host.has(&dir().join("key")));

    node.fire(&slot("a", &config_map()));
    assert!(node.status("a").errors().is_empty());
    assert_eq!(node.host.names(&dir()), ["..data", "..v3", "new"]);
}

#[test]
fn a_change_during_an_update_causes_one_more() {
    let switch = format!("put {}/..data in place", dir());
    let mut node = ready();
    node.hold(&switch);
    for key in ["first", "second", "third"] {
        change(&mut node, key);
    }
    node.release(&switch);
    assert_eq!(node.count(EffectKind::WritePayload), 2);
    assert_eq!(node.host.names(&dir()), ["..data", "..v3", "third"]);
}

#[test]
fn a_missing_object_is_waited_for_and_used_as_soon_as_it_appears() {
    let mut node = Driver::new();
    node.answer(COMPARE, ErrorKind::NotFound);
    node.list(pod("a", &[&config_map()]));
    assert_eq!((node.wait("a"), node.host.names(&dir())), (Some(Wait::SetUp), vec![]));
    node.heal();
    change(&mut node, "key");
    assert_eq!((node.wait("a"), node.timers.len()), (None, 0));
}

#[test]
fn content_found_on_disk_is_still_torn_down_after_its_object_has_gone() {
    let mut node = ready();
    node.answer(COMPARE, ErrorKind::NotFound);
    node.restart();
    node.list(pod("a", &[&config_map()]));
    node.load();
    assert_eq!(node.belief(&slot("a", &config_map())), Belief::Uncertain);
    assert!(node.host.has(&dir().join("..v1/key")));
    node.unlist("a");
    node.assert_clean();
}

#[test]
fn mount_points_inside_the_volume_are_made_unless_the_payload_has_the_name() {
    let mut spec = config_map();
    let VolumeKind::Content(content) = &mut spec.kind else { unreachable!() };
    content.nested_mounts = ["cache/a", "key/b"].map(|it| RelativePath::new(it).unwrap()).into();
    let mut node = Driver::new();
    node.list(pod("a", &[&spec]));
    assert_eq!(node.effects.last(), Some(&Effect::MakeDirs(dir().join("cache/a"), Mode(0o755))));
    change(&mut node, "new");
    assert!(node.host.has(&dir().join("cache/a")));
}
