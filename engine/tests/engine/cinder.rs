//! Cinder volumes, with a cloud that answers as each test says.

use std::time::Duration;

use mountright_engine::{
    Attacher, Backoff, CloudTrouble, CloudWait, DiskRefusal, Pace, Problem, Subject, Wait,
};
use mountright_model::{
    Cinder, CinderId, CloudStatus, DiskContent, DiskId, Effect, EffectKind, ErrorKind, FsType,
    Holder, InstanceId, Outcome, Path, VolumeKind, VolumeSpec, layout,
};

use crate::driver::*;
use crate::host::disk_id;
use crate::specs::*;

const READ: &str = "read Cinder volume vol";
const LIST: &str = "list this instance's attachments";
const ATTACH: &str = "attach Cinder volume vol";
const DETACH: &str = "detach Cinder volume vol";
const FIND: &str = "look for the disk of Cinder volume vol";
const SERIAL: &str = "read the serial number of /dev/sda";
const IDLE: &str = "open /dev/sda exclusively";
const PROBES: [&str; 3] = ["rescan the SCSI hosts", "trigger udev", "wait for udev"];

fn id() -> CinderId {
    CinderId::new("vol").unwrap()
}

fn disk() -> VolumeSpec {
    claimed(volume("pv", VolumeKind::Cinder(Cinder::new(id()))), |_| {})
}

fn raw() -> VolumeSpec {
    claimed(volume("raw", VolumeKind::CinderBlock(id())), |_| {})
}

fn record() -> Path {
    layout::attachments().join(&id())
}

fn awaiting(wait: CloudWait) -> Option<Problem> {
    Some(Problem::AwaitingCloud(wait))
}

impl Driver {
    fn in_cloud() -> Self {
        let mut node = Self::with_config(|config| config.attacher = Attacher::Node);
        for effect in [ATTACH, DETACH, IDLE, "rescan /dev/sda"].into_iter().chain(PROBES) {
            node.answer(effect, Outcome::Done);
        }
        node.answer(SERIAL, Outcome::Serials(disk_id(), vec!["vol".into()]));
        node.cloud_has(CloudStatus::Available, Holder::Nobody);
        node
    }

    /// With `spec` attached and ready in the pod `a`.
    fn using(spec: &VolumeSpec) -> Self {
        let mut node = Self::in_cloud();
        node.cloud_has(CloudStatus::InUse, Holder::ThisInstance);
        node.list(pod("a", &[spec]));
        assert_eq!(node.wait("a"), None);
        node.clear_log();
        node
    }

    fn cloud_has(&mut self, status: CloudStatus, holder: Holder) {
        let is_here = holder == Holder::ThisInstance;
        self.answer(LIST, if is_here { Outcome::Done } else { Outcome::Absent });
        self.answer(FIND, Outcome::Paths(Vec::from_iter(is_here.then(|| path("/dev/sda")))));
        self.answer(READ, Outcome::CloudVolume(status, holder));
    }

    fn look_again(&mut self) -> Duration {
        self.clear_log();
        self.fire(&stage(&disk()))
    }
}

#[test]
fn an_attachment_is_recorded_durably_and_then_asked_for_once() {
    let mut node = Driver::in_cloud();
    node.list(pod("a", &[&disk()]));
    let expected = [
        READ,
        "look at $/vol/unanswered",
        "make $/vol",
        "sync $",
        "stamp $/vol/unanswered",
        "sync $/vol",
        ATTACH,
        "remove $/vol/unanswered",
    ];
    assert_eq!(node.story(&layout::attachments()), expected);
    assert_eq!((node.status("a").errors(), node.in_use()), (vec![], vec![]));

    node.cloud_has(CloudStatus::Attaching, Holder::Nobody);
    node.look_again();
    assert_eq!(node.story(&record()), [READ]);
    node.cloud_has(CloudStatus::InUse, Holder::ThisInstance);
    node.look_again();
    assert_eq!((node.wait("a"), node.count(EffectKind::AttachCloudVolume)), (None, 0));
}

#[test]
fn a_cloud_that_cannot_be_asked_or_refuses_ends_the_attempt() {
    for failing in [READ, ATTACH] {
        let mut node = Driver::in_cloud();
        node.answer(failing, ErrorKind::Unavailable);
        node.list(pod("a", &[&disk()]));
        assert_eq!(node.count(EffectKind::FindCloudDisk), 0);
        assert_eq!(node.status("a").errors(), [format!("pv: cannot {failing}: unavailable")]);
    }
}

#[test]
fn an_attachment_that_falls_back_is_an_error_and_is_asked_for_ever_more_slowly() {
    let mut node = Driver::in_cloud();
    node.list(pod("a", &[&disk()]));
    for backoff in [500, 1000, 2000] {
        node.look_again();
        assert_eq!(node.problem("a"), Some(Problem::Cloud(CloudTrouble::AttachFailed)));
        assert_eq!(node.look_again().as_millis(), backoff);
        assert_eq!(node.count(EffectKind::AttachCloudVolume), 1);
    }
}

#[test]
fn a_volume_that_is_anothers_broken_busy_or_missing_is_left_alone() {
    let other = InstanceId::new("other").unwrap();
    let has = |status, holder| Outcome::CloudVolume(status, holder);
    for (answer, expected) in [
        (
            has(CloudStatus::InUse, Holder::Another(other.clone())),
            Problem::Cloud(CloudTrouble::HeldBy(other)),
        ),
        (
            has(CloudStatus::Error, Holder::Nobody),
            Problem::Cloud(CloudTrouble::Broken(CloudStatus::Error)),
        ),
        (
            has(CloudStatus::Creating, Holder::Nobody),
            Problem::AwaitingCloud(CloudWait::Busy(CloudStatus::Creating)),
        ),
        (Outcome::Absent, Problem::Cloud(CloudTrouble::NoSuchVolume)),
    ] {
        let mut node = Driver::in_cloud();
        node.answer(READ, answer);
        node.list(pod("a", &[&disk()]));
        assert_eq!(node.problem("a"), Some(expected));
        node.unlist("a");
        let changes = [EffectKind::AttachCloudVolume, EffectKind::DetachCloudVolume];
        assert_eq!(changes.map(|kind| node.count(kind)), [0, 0]);
        node.assert_clean();
    }
}

#[test]
fn a_missing_disk_is_probed_for_in_order_whatever_fails_and_then_looked_for_again() {
    let mut node = Driver::in_cloud();
    node.cloud_has(CloudStatus::InUse, Holder::ThisInstance);
    node.answer(FIND, Outcome::Paths(Vec::new()));
    PROBES.into_iter().for_each(|probe| node.answer(probe, ErrorKind::Other));
    node.list(pod("a", &[&disk()]));
    let story = node.story(&layout::attachments());
    assert_eq!(story[4..], [FIND, PROBES[0], PROBES[1], PROBES[2], FIND]);
    assert_eq!(node.problem("a"), awaiting(CloudWait::Disk));

    // Anything but "not there" is a failure, and no reason to go on waiting.
    node.answer(FIND, ErrorKind::Other);
    node.look_again();
    assert_eq!(node.status("a").errors().len(), 1);
}

#[test]
fn a_wait_slows_to_six_seconds_and_times_out_only_once_a_minute_has_really_passed() {
    let (mut backoff, mut passed, mut delays) = (Backoff::default(), Duration::ZERO, Vec::new());
    loop {
        let delay = backoff.delay(&Subject::StageList, Pace::Await);
        if backoff.overdue().next().is_some() {
            break;
        }
        delays.push(delay.as_millis());
        passed += delay;
    }
    assert_eq!(delays, [&[250, 250, 500, 1000, 2000, 4000][..], &[6000; 9]].concat());
    assert_eq!((passed.as_secs(), Backoff::PATIENCE.as_secs()), (62, 60));
    backoff.clear(&Subject::StageList);
    assert_eq!(backoff.overdue().count(), 0);
}

#[test]
fn a_link_to_a_disk_with_another_serial_number_is_not_followed() {
    let mut node = Driver::in_cloud();
    node.cloud_has(CloudStatus::InUse, Holder::ThisInstance);
    node.answer(SERIAL, Outcome::Serials(disk_id(), vec!["volume".into()]));
    node.list(pod("a", &[&disk()]));
    assert_eq!(
        (node.problem("a"), node.count(EffectKind::ProbeDisk)),
        (awaiting(CloudWait::Disk), 0)
    );

    node.answer(SERIAL, Outcome::Serials(DiskId::new("earlier").unwrap(), vec!["vol".into()]));
    node.look_again();
    assert_eq!(
        node.problem("a"),
        Some(Problem::DiskRefused(path("/dev/sda"), DiskRefusal::Replaced))
    );
    assert_eq!(node.host.disk, DiskContent::Zeros);
}

#[test]
fn a_disk_is_mounted_once_under_its_id_with_its_options_and_bound_into_each_pod() {
    let spec = claimed(disk(), |it| it.mount_options = ["noatime"].into_iter().collect());
    let mut node = Driver::using(&spec);
    node.list(pod("b", &[&spec]));
    assert_eq!(node.host.disk, DiskContent::Filesystem(FsType::ext4()));
    let targets: Vec<_> = node.host.mounts.iter().map(|it| it.target.as_str()).collect();
    let expected = [
        "plugins/kubernetes.io/cinder/mounts/vol",
        "pods/a/volumes/kubernetes.io~cinder/pv",
        "pods/b/volumes/kubernetes.io~cinder/pv",
    ];
    assert_eq!(targets, expected);
    assert!(node.host.mounts.iter().all(|mount| mount.options.contains("noatime")));
}

#[test]
fn a_read_only_disk_is_mounted_so_and_never_formatted() {
    let mut node = Driver::in_cloud();
    node.cloud_has(CloudStatus::InUse, Holder::ThisInstance);
    node.list(pod("a", &[&read_only(disk())]));
    let refusal = Problem::DiskRefused(path("/dev/sda"), DiskRefusal::BlankAndReadOnly);
    assert_eq!(node.problem("a"), Some(refusal));
    node.host.disk = DiskContent::Filesystem(FsType::ext4());
    node.look_again();
    assert_eq!(node.wait("a"), None);
    assert!(node.host.mounts.iter().all(|mount| mount.options.contains("ro")));
}

#[test]
fn a_detachment_follows_the_unmount_and_its_record_goes_when_both_services_agree() {
    for spec in [disk(), raw()] {
        let mut node = Driver::using(&spec);
        node.hold(DETACH);
        node.unlist("a");
        assert_eq!((&node.host.mounts[..], node.host.has(&stage_dir(&spec))), (&[][..], false));
        node.release(DETACH);

        node.cloud_has(CloudStatus::Available, Holder::Nobody);
        node.answer_once(LIST, Outcome::Done);
        node.look_again();
        assert_eq!(node.leftover(&stage(&disk())).problem, awaiting(CloudWait::Detachment));
        // An instance that is not found says nothing of what is attached to it.
        node.answer_once(LIST, ErrorKind::NotFound);
        node.look_again();
        assert!(node.host.has(&record()));
        node.look_again();
        assert!(!node.host.has(&record()));
        node.assert_clean();
    }
}

#[test]
fn the_first_error_stops_a_teardown_and_a_retry_or_a_restart_still_reaches_the_cloud() {
    let unmount = format!("unmount {}", stage_dir(&disk()));
    for failing in [&unmount, IDLE, DETACH] {
        for restarts in [false, true] {
            let mut node = Driver::using(&disk());
            node.answer_once(failing, ErrorKind::Busy);
            node.unlist("a");
            assert_eq!(
                node.effects.iter().filter(|it| it.to_string() == DETACH).count(),
                usize::from(failing == DETACH)
            );
            assert!(node.leftover(&stage(&disk())).is_error());
            if restarts {
                node.restart()
            } else {
                _ = node.look_again()
            }
            assert_eq!(node.effects.last(), Some(&Effect::DetachCloudVolume(id())));
        }
    }
}

#[test]
fn a_detachment_that_falls_back_is_an_error_and_is_asked_for_again() {
    let mut node = Driver::using(&disk());
    node.unlist("a");
    node.look_again();
    let problem = node.leftover(&stage(&disk())).problem;
    assert_eq!(problem, Some(Problem::Cloud(CloudTrouble::DetachFailed)));
    node.look_again();
    assert_eq!(node.count(EffectKind::DetachCloudVolume), 1);
}

#[test]
fn an_attachment_that_timed_out_is_found_after_a_restart_and_detached() {
    let mut node = Driver::in_cloud();
    node.answer(ATTACH, ErrorKind::Uncertain);
    node.list(pod("a", &[&disk()]));
    node.cloud_has(CloudStatus::InUse, Holder::ThisInstance);
    node.restart();
    node.load();
    assert_eq!(node.count(EffectKind::DetachCloudVolume), 1);
}

#[test]
fn only_a_request_that_may_still_be_queued_keeps_the_record_of_a_free_volume() {
    use ErrorKind::{Refused, Uncertain};
    for (answers, is_kept) in
        [(&[Refused][..], false), (&[Uncertain], true), (&[Uncertain, Refused], true)]
    {
        let mut node = Driver::in_cloud();
        node.answer(ATTACH, answers[0]);
        node.list(pod("a", &[&disk()]));
        for answer in &answers[1..] {
            node.answer(ATTACH, *answer);
            node.look_again();
        }
        node.unlist("a");
        assert_eq!(node.host.has(&record()), is_kept);
        if is_kept {
            assert_eq!(node.leftover(&stage(&disk())).problem, awaiting(CloudWait::LateAttachment));
            node.answer(format!("read the age of {}/unanswered", record()), Outcome::Done);
            node.look_again();
        }
        assert!(!node.host.has(&record()) && node.host.quarantined.is_empty());
    }
}

#[test]
fn a_restart_needs_neither_the_cloud_nor_the_pod_list_to_keep_a_mounted_disk() {
    for spec in [disk(), raw()] {
        let mut node = Driver::using(&spec);
        let mounts = node.host.mounts.clone();
        node.answer(READ, ErrorKind::Unavailable);
        node.restart();
        assert_eq!(node.leftover(&stage(&spec)).wait, Wait::HeldBy(uid("a")));
        node.list(pod("a", &[&spec]));
        assert_eq!((node.wait("a"), &node.host.mounts), (None, &mounts));
    }
}

#[test]
fn one_disk_is_never_a_filesystem_and_a_raw_device_at_once() {
    let mut node = Driver::using(&disk());
    node.list(pod("b", &[&raw()]));
    assert_eq!((node.wait("a"), node.wait("b")), (None, Some(Wait::HeldBy(uid("a")))));
    node.unlist("a");
    assert_eq!(node.wait("b"), None);
    assert!(node.host.mounts.iter().all(|mount| mount.target != stage_dir(&disk())));
}

#[test]
fn a_node_serves_either_its_cloud_or_the_controller_and_says_why() {
    let mut node = Driver::in_cloud();
    node.list(pod("a", &[&attachable("data")]));
    assert_eq!(node.wait("a"), Some(Wait::NoController));
    assert!(node.status("a").errors()[0].contains("attach/detach controller"));

    let mut node = Driver::new();
    node.list(pod("a", &[&disk()]));
    assert_eq!(node.status("a").errors(), ["pv: a Cinder volume needs a node that has --os-cloud"]);
}
