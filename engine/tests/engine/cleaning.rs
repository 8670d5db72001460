//! Cleaning a root that is another manager's.

use mountright_engine::{Mandate, Problem, Subject, TaskKind, Wait};
use mountright_model::{EffectKind, Outcome, Path, PodPhase, Tenancy, VolumeSpec, layout};

use crate::driver::*;
use crate::host::FILE;
use crate::specs::*;

const ASK_MANAGER: &str = "ask the root's manager";

/// A cleaner beside a manager that had set pod `a` up, and now says `word` of it.
fn beside(word: Tenancy, volumes: &[&VolumeSpec]) -> Driver {
    let mut node = Driver::with_ready([pod("a", volumes)]);
    node.answer(ASK_MANAGER, Outcome::Tenancy(word));
    node.restart_as(Mandate::CleanBeside);
    node.load();
    node
}

/// Damages the record in `dir`, and offers these volumes in its place.
fn lose_record(node: &mut Driver, dir: &Path, offered: &[&str]) {
    let record = dir.join(layout::CSI_RECORD);
    node.host.put(&record, FILE);
    let volumes = offered.iter().map(|handle| csi_volume(handle)).collect();
    node.answer(format!("find what {record} said"), Outcome::Volumes(volumes));
}

/// A cleaner that is alone with a volume whose two records are lost.
fn alone_with_guesses(guesses: &[&str]) -> Driver {
    let data = csi("data");
    let mut node = Driver::with_ready([pod("a", &[&data])]);
    lose_record(&mut node, &slot_dir("a", &data), &[]);
    lose_record(&mut node, &stage_dir(&data), guesses);
    node.restart_as(Mandate::Clean);
    node.load();
    node
}

#[test]
fn a_listed_pod_that_has_ended_loses_its_volumes_and_keeps_its_folder() {
    let mut ended = pod("a", &[&csi("data")]);
    let mut node = Driver::with_ready([ended.clone()]);
    ended.phase = PodPhase::Ending;
    node.restart_as(Mandate::Clean);
    node.list(ended);
    node.load();
    assert_eq!(node.host.mounts, []);
    assert_eq!(node.host.names(&path("pods")), ["a"]);
}

#[test]
fn beside_a_manager_only_a_pod_that_is_gone_for_good_is_touched() {
    for (word, problem) in
        [(Tenancy::Current, Problem::StillManaged), (Tenancy::Lapsed, Problem::ManagerRuns)]
    {
        let node = beside(word, &[&memory(1)]);
        assert_eq!(node.leftover(&folder("a")).problem, Some(problem));
        assert_eq!(node.host.mounts.len(), 1);
    }
    beside(Tenancy::Ended, &[&memory(1)]).assert_clean();
}

#[test]
fn beside_a_manager_a_raw_device_waits() {
    let device = block("/dev/sda");
    let node = beside(Tenancy::Ended, &[&device]);
    assert_eq!(node.leftover(&slot("a", &device)).wait, Wait::OtherManager);
    assert_eq!(node.host.pins.len(), 1);
}

#[test]
fn beside_a_manager_a_csi_mount_goes_only_if_its_record_is_lost_and_its_staging_waits() {
    let data = csi("data");
    let mut node = beside(Tenancy::Ended, &[&data]);
    assert_eq!(node.leftover(&folder("a")).problem, Some(Problem::ManagerRuns));
    assert_eq!(node.calls(), [""; 0]);

    lose_record(&mut node, &slot_dir("a", &data), &["data"]);
    node.restart();
    node.load();
    assert_eq!((node.count(EffectKind::CsiUnpublish), node.count(EffectKind::CsiUnstage)), (1, 0));
    assert_eq!(node.host.names(&path("pods")), [""; 0]);
    assert_eq!(node.leftover(&stage(&data)).wait, Wait::OtherManager);
}

#[test]
fn beside_a_manager_a_mount_that_nothing_names_goes_once_every_staging_has_a_name() {
    let data = csi("data");
    let mut node = beside(Tenancy::Ended, &[&data]);
    lose_record(&mut node, &slot_dir("a", &data), &[]);
    node.restart();
    node.load();
    assert_eq!(node.calls(), [UNPUBLISH]);
    assert_eq!(node.host.names(&path("pods")), [""; 0]);
}

#[test]
fn the_guess_that_fits_the_digest_names_a_staging() {
    let node = alone_with_guesses(&["other", "data"]);
    assert_eq!((node.count(EffectKind::CsiUnpublish), node.count(EffectKind::CsiUnstage)), (1, 1));
    node.assert_clean();
}

#[test]
fn a_wrong_guess_is_refused_and_the_pods_mount_is_unmounted_and_kept() {
    let (node, data) = (alone_with_guesses(&["other"]), csi("data"));
    assert_eq!(node.calls(), [""; 0]);
    let mounted: Vec<_> = node.host.mounts.iter().map(|mount| mount.target.parent()).collect();
    assert_eq!(mounted, [Some(stage_dir(&data))]);
    assert!(node.host.has(&slot_dir("a", &data)));
    assert_eq!(node.leftover(&slot("a", &data)).wait, Wait::LostIdentity);
    assert_eq!(node.leftover(&stage(&data)).wait, Wait::LostIdentity);
}

#[test]
fn a_cleaner_sets_nothing_up_and_reports_nothing() {
    for mandate in [Mandate::Clean, Mandate::CleanBeside] {
        let mut node = Driver::new();
        node.restart_as(mandate);
        node.attach(&["data"]);
        node.list(pod("a", &[&attachable("data"), &scratch()]));
        node.load();
        let lists =
            [(TaskKind::ListPods, Subject::PodList), (TaskKind::ListStages, Subject::StageList)];
        assert_eq!(node.started, lists);
    }
}
