//! Local block devices: formatting, checking and mounting.

use mountright_engine::{Belief, DiskRefusal, Problem};
use mountright_model::{
    DiskContent, EffectKind, ErrorKind, FsType, Outcome, Provenance, VolumeKind, VolumeSpec, layout,
};

use crate::driver::*;

use crate::specs::*;

const FSCK: &str = "check the filesystem on /dev/sda";

fn disk() -> VolumeSpec {
    local("/dev/sda")
}

fn holding(content: DiskContent) -> Driver {
    let mut node = Driver::new();
    node.host.disk = content;
    node
}

fn filesystem(name: &str) -> DiskContent {
    DiskContent::Filesystem(FsType::new(name).unwrap())
}

fn refused(why: DiskRefusal) -> Option<Problem> {
    Some(Problem::DiskRefused(path("/dev/sda"), why))
}

#[test]
fn a_blank_disk_is_formatted_under_a_durable_intent_that_goes_before_the_mount() {
    let mut node = holding(DiskContent::Zeros);
    node.list(pod("a", &[&disk()]));
    let name = layout::format_intent(&disk().inner);
    let story = node.story(&layout::format_intents());
    let story: Vec<_> = story.iter().map(|it| it.replace(name.as_str(), "intent")).collect();
    let expected = [
        "look at /dev/sda",
        "probe /dev/sda",
        "make $",
        "read $/intent",
        "write $/.intent.tmp",
        "sync $/.intent.tmp",
        "put $/intent in place",
        "sync $",
        "format /dev/sda",
        "remove $/intent",
        "sync $",
        "mount /dev/sda",
    ];
    assert_eq!(story, expected);
    assert_eq!((node.wait("a"), node.host.disk), (None, filesystem("ext4")));
}

#[test]
fn a_disk_that_is_not_proven_blank_is_refused() {
    for (content, spec, why) in [
        (DiskContent::Unrecognised, disk(), DiskRefusal::NotBlank),
        (DiskContent::Partitioned, disk(), DiskRefusal::Partitioned),
        (DiskContent::Zeros, read_only(disk()), DiskRefusal::BlankAndReadOnly),
    ] {
        let mut node = holding(content.clone());
        node.list(pod("a", &[&spec]));
        assert_eq!(node.problem("a"), refused(why));
        assert_eq!((node.host.disk, node.host.mounts), (content, vec![]));
    }
}

#[test]
fn an_unreadable_disk_is_not_blank() {
    let mut node = holding(DiskContent::Zeros);
    node.answer("probe /dev/sda", ErrorKind::Other);
    node.list(pod("a", &[&disk()]));
    assert_eq!(node.status("a").errors(), ["local: cannot probe /dev/sda: input/output error"]);
    assert_eq!(node.count(EffectKind::FormatDisk), 0);
}

#[test]
fn the_operators_word_covers_noise_and_nothing_else() {
    let mut vouched = disk();
    let VolumeKind::Local(source) = &mut vouched.kind else { unreachable!() };
    source.provenance = Provenance::VouchedBlank;
    for (content, formats) in
        [(DiskContent::Unrecognised, 1), (DiskContent::Partitioned, 0), (filesystem("xfs"), 0)]
    {
        let mut node = holding(content);
        node.list(pod("a", &[&vouched]));
        assert_eq!(node.count(EffectKind::FormatDisk), formats);
    }
}

#[test]
fn an_interrupted_format_is_run_again_but_later_damage_is_not_formatted() {
    let mut node = holding(DiskContent::Zeros);
    node.answer_once("format /dev/sda", ErrorKind::Other);
    node.list(pod("a", &[&disk()]));
    for expected in [None, refused(DiskRefusal::NotBlank)] {
        node.host.disk = DiskContent::Unrecognised;
        node.host.mounts.clear();
        node.restart();
        node.list(pod("a", &[&disk()]));
        assert_eq!(node.problem("a"), expected);
    }
}

#[test]
fn only_uncorrected_errors_stop_a_mount() {
    for (code, mounts) in [(0, true), (1, true), (2, true), (4, false), (8, true), (12, false)] {
        let mut node = holding(filesystem("ext4"));
        node.answer(FSCK, Outcome::Exit(code));
        node.list(pod("a", &[&disk()]));
        let expected = if mounts { None } else { refused(DiskRefusal::Corrupt) };
        assert_eq!(node.problem("a"), expected, "exit {code}");
        assert_eq!(node.count(EffectKind::MountDisk), usize::from(mounts));
    }
}

#[test]
fn a_read_only_disk_is_not_checked() {
    let mut node = holding(filesystem("ext4"));
    node.list(pod("a", &[&read_only(disk())]));
    assert_eq!(node.count(EffectKind::CheckFilesystem), 0);
    assert!(node.host.mounts.iter().map(|mount| mount.options.contains("ro")).eq([true, true]));
}

#[test]
fn another_filesystem_that_will_not_mount_is_a_mismatch() {
    let mut node = holding(filesystem("xfs"));
    node.answer("mount /dev/sda", ErrorKind::Invalid);
    node.list(pod("a", &[&disk()]));
    let (found, wanted) = (FsType::new("xfs").unwrap(), FsType::ext4());
    assert_eq!(node.problem("a"), refused(DiskRefusal::Mismatch { found, wanted }));
    assert_eq!(node.host.disk, filesystem("xfs"));
}

#[test]
fn a_writer_makes_a_shared_disk_writable_and_the_reader_stays_read_only() {
    let mut node = holding(filesystem("ext4"));
    node.list(pod("reader", &[&read_only(disk())]));
    node.list(pod("writer", &[&disk()]));
    let read_only = node.host.mounts.iter().map(|mount| mount.options.contains("ro"));
    assert_eq!(read_only.collect::<Vec<_>>(), [false, true, false]);
}

#[test]
fn a_disk_that_will_not_unmount_stays_uncertain() {
    let mut node = Driver::with_ready([pod("a", &[&disk()])]);
    node.answer_once(format!("unmount {}", stage_dir(&disk())), ErrorKind::Busy);
    node.unlist("a");
    assert_eq!(node.belief(&stage(&disk())), Belief::Uncertain);
    node.fire(&stage(&disk()));
    node.assert_clean();
    assert_eq!(node.host.disk, filesystem("ext4"));
}
