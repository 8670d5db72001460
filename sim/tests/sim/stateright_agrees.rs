//! Stateright's own checker, on the plain model, against ours on the cached one.

use mountright_sim::{Check, Guard, World};
use stateright::{Checker, HasDiscoveries, Model};

const SMALL_WORLDS: [&str; 3] = [
    "pods: {db: {writes: [data]}}
volumes: {data: {kind: csi-attached}}
user: [[create pod db, delete pod db]]
faults: {kinds: [timeout], budget: 1}
reach: [a late call is pending]",
    "pods: {db: {source: files, writes: [data]}}
volumes: {data: {kind: local-disk, with: [blank]}}
user: [[create pod db, delete pod db]]
crashes: {kinds: [restart, power-cut], budget: 1}
reach: [data is half formatted]",
    "pods: {web: {source: files, start: running, reads: [token]}}
volumes: {token: {kind: secret}}
user: [[edit the object of token], [delete pod web]]
faults: {kinds: [failure, partial-failure], budget: 1}",
];

fn small_world(body: &str) -> World {
    World::parse("test", &format!("version: 1\nname: small\n{body}")).unwrap()
}

#[test]
fn on_state_counts_where_everything_holds() {
    for body in SMALL_WORLDS {
        let check = Check::new(small_world(body));
        let (ours, theirs) = (check.run(), check.model().checker().spawn_bfs().join());
        ours.assert_holds();
        theirs.assert_properties();
        assert_eq!(ours.states, theirs.unique_state_count(), "{body}");
    }
}

#[test]
fn on_the_property_that_a_missing_guard_breaks() {
    let guards = [Guard::TimeoutIsUncertain, Guard::ProveBlank, Guard::WaitForContainers];
    let worlds = [
        small_world(SMALL_WORLDS[0]),
        World::built_in("refused-disks").unwrap(),
        small_world(SMALL_WORLDS[2]),
    ];
    for (guard, world) in guards.into_iter().zip(worlds) {
        let check = Check::new(world).without(guard);
        let ours = &check.run().violations[0];
        let name: &'static str = ours.property.into();
        let until_found = HasDiscoveries::AnyOf([name].into());
        let theirs = check.model().checker().finish_when(until_found).spawn_bfs().join();
        assert!(theirs.discovery(name).unwrap().into_actions().len() >= ours.steps, "{guard}");
    }
}
