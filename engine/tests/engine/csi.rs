//! CSI calls, their records, and what each class of failure leaves behind.

use mountright_engine::{Belief, Wait};
use mountright_model::{ErrorKind, Lifecycle, NodeName, Path, PublishRecord, Record, layout};

use crate::driver::*;
use crate::host::{FILE, File};
use crate::specs::*;

const WRITE_RECORD: [&str; 6] = [
    "make $",
    "read $/vol_data.json",
    "write $/.vol_data.json.tmp",
    "sync $/.vol_data.json.tmp",
    "put $/vol_data.json in place",
    "sync $",
];

#[test]
fn a_record_is_durable_before_each_call() {
    let data = csi("data");
    let mut node = Driver::new();
    node.list(pod("a", &[&data]));
    let staging = [&WRITE_RECORD[..], &["make $/globalmount", STAGE, PUBLISH]].concat();
    assert_eq!(node.story(&stage_dir(&data)), staging);
    assert_eq!(
        node.story(&slot_dir("a", &data)),
        [&[STAGE], &WRITE_RECORD[..], &[PUBLISH]].concat()
    );

    let (volume, name) = (csi_volume("data"), NodeName::new("node").unwrap());
    let record =
        PublishRecord::new(volume.clone(), data.inner.clone(), name, Lifecycle::Persistent);
    let stored = |dir: Path| &node.host.files[&dir.join(layout::CSI_RECORD)];
    assert_eq!(stored(stage_dir(&data)), &File::Record(Record::Stage(volume, None)));
    assert_eq!(stored(slot_dir("a", &data)), &File::Record(Record::Publish(record)));
}

#[test]
fn no_call_is_made_if_its_record_cannot_be_synced() {
    let data = csi("data");
    let mut node = Driver::new();
    node.answer(format!("sync {}", stage_dir(&data)), ErrorKind::NoSpace);
    node.list(pod("a", &[&data]));
    assert!(node.calls().is_empty());
    assert_eq!(node.wait("a"), Some(Wait::Staging));
}

#[test]
fn a_record_goes_after_the_mount_that_it_explains() {
    let data = csi("data");
    let mut node = Driver::with_ready([pod("a", &[&data])]);
    node.unlist("a");
    let expected = [
        ASK_RUNTIME,
        "list the mounts under $/mount",
        UNPUBLISH,
        "unmount $/mount",
        "remove $/mount",
        "remove $/vol_data.json",
        "remove $",
        UNSTAGE,
    ];
    assert_eq!(node.story(&slot_dir("a", &data)), expected);
    node.assert_clean();
}

#[test]
fn a_first_call_that_did_nothing_is_rolled_back_and_needs_no_driver_to_undo() {
    let data = csi("data");
    for kind in [ErrorKind::Refused, ErrorKind::Unavailable] {
        for (call, subject, dir, calls) in [
            (STAGE, stage(&data), stage_dir(&data), &[STAGE][..]),
            (PUBLISH, slot("a", &data), slot_dir("a", &data), &[STAGE, PUBLISH, UNSTAGE]),
        ] {
            let mut node = Driver::new();
            node.answer(call, kind);
            node.list(pod("a", &[&data]));
            assert_eq!(node.belief(&subject), Belief::Absent);
            assert!(!node.host.has(&dir));
            node.unlist("a");
            assert_eq!(node.calls(), calls);
            node.assert_clean();
        }
    }
}

#[test]
fn a_call_that_timed_out_is_not_ready_and_must_be_undone() {
    let data = csi("data");
    for (call, subject, calls) in [
        (STAGE, stage(&data), &[STAGE, UNSTAGE][..]),
        (PUBLISH, slot("a", &data), &[STAGE, PUBLISH, UNPUBLISH, UNSTAGE]),
    ] {
        let mut node = Driver::new();
        node.answer(call, ErrorKind::Uncertain);
        node.list(pod("a", &[&data]));
        assert_eq!(node.belief(&subject), Belief::Uncertain);
        assert!(node.wait("a").is_some());
        node.unlist("a");
        assert_eq!(node.calls(), calls);
        node.assert_clean();
    }
}

#[test]
fn a_refusal_speaks_only_for_its_own_attempt() {
    let data = csi("data");
    for (call, subject) in [(STAGE, stage(&data)), (PUBLISH, slot("a", &data))] {
        let mut node = Driver::new();
        node.answer_once(call, ErrorKind::Uncertain);
        node.answer(call, ErrorKind::Refused);
        node.list(pod("a", &[&data]));
        node.fire(&subject);
        assert_eq!(node.belief(&subject), Belief::Uncertain);
    }
}

#[test]
fn a_refusal_never_erases_a_mount_found_on_disk() {
    let data = csi("data");
    for (call, subject) in [(STAGE, stage(&data)), (PUBLISH, slot("a", &data))] {
        let mut node = Driver::with_ready([pod("a", &[&data])]);
        let files = node.host.files.clone();
        node.answer(call, ErrorKind::Refused);
        node.restart();
        node.list(pod("a", &[&data]));
        assert_eq!(node.belief(&subject), Belief::Uncertain);
        assert_eq!(node.host.files, files);
    }
}

#[test]
fn a_failed_unpublish_keeps_the_record_and_the_stage() {
    let data = csi("data");
    let mut node = Driver::with_ready([pod("a", &[&data])]);
    node.answer_once(UNPUBLISH, ErrorKind::Refused);
    node.unlist("a");
    assert_eq!(node.calls(), [UNPUBLISH]);
    assert_eq!(node.belief(&slot("a", &data)), Belief::Uncertain);
    assert!(node.host.has(&slot_dir("a", &data).join(layout::CSI_RECORD)));
    assert_eq!(node.leftover(&stage(&data)).wait, Wait::HeldBy(uid("a")));
    node.fire(&slot("a", &data));
    node.assert_clean();
}

#[test]
fn after_a_failed_unstage_the_next_pod_stages_again() {
    let data = csi("data");
    let mut node = Driver::with_ready([pod("a", &[&data])]);
    node.answer_once(UNSTAGE, ErrorKind::Refused);
    node.unlist("a");
    assert_eq!(node.belief(&stage(&data)), Belief::Uncertain);
    node.list(pod("b", &[&data]));
    assert_eq!(node.calls(), [UNPUBLISH, UNSTAGE, STAGE, PUBLISH]);
}

#[test]
fn files_under_a_bare_mount_point_are_quarantined() {
    let data = csi("data");
    let mount = slot_dir("a", &data).join(layout::CSI_MOUNT);
    let mut node = Driver::with_ready([pod("a", &[&data])]);
    node.host.put(&mount.join("written-to-the-root-disk"), FILE);
    node.unlist("a");
    assert_eq!(node.host.quarantined, [mount]);
    node.assert_clean();
}

#[test]
fn files_in_a_target_that_is_not_mounted_are_quarantined_before_the_driver_can_touch_them() {
    let data = csi("data");
    let mount = slot_dir("a", &data).join(layout::CSI_MOUNT);
    let mut node = Driver::with_ready([pod("a", &[&data])]);
    node.host.mounts.retain(|it| it.target != mount);
    node.host.put(&mount.join("written-to-the-root-disk"), FILE);
    node.hold(UNPUBLISH);
    node.unlist("a");
    assert_eq!(node.host.quarantined, [mount]);
    node.release(UNPUBLISH);
    node.assert_clean();
}
