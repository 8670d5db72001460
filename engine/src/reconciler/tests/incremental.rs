//! The reconciler under random events, timers and reports, in any order.
//!
//! After every input, planning everything afresh must find nothing to do. That is the proof that
//! an input touches every subject whose plan it changes.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;

use mountright_model::{ErrorKind, Event, NodeName};
use proptest::bool::weighted;
use proptest::collection;
use proptest::prelude::*;
use proptest::sample::select;

use super::chaos::{Chaos, Fate};
use super::generate::{
    HANDLES, Leftovers, Listing, PODS, csi_volume, leftovers, listing, object, source, uid,
};
use crate::{Belief, Command, Config, Input, Operation, Reconciler, Subject, Wait};

#[derive(Clone, Debug)]
enum Move {
    List(Listing),
    Unlist {
        source: usize,
        pod: usize,
    },
    Load(usize),
    Unload(usize),
    ChangeObject,
    Attach(BTreeSet<usize>),
    /// Ends one of the running operations.
    Finish(usize, Fate),
    /// Fires one of the timers that are set.
    Fire(usize),
    /// Lets this many operations succeed, to reach the deeper states.
    Advance(usize),
}

#[derive(Clone, Copy, PartialEq)]
enum Timer {
    Set,
    Fired,
}

struct Run {
    reconciler: Reconciler,
    chaos: Chaos,
    running: Vec<Operation>,
    timers: BTreeMap<Subject, Timer>,
}

impl Run {
    fn start(leftovers: &Leftovers, standalone: bool) -> Self {
        let mut config = Config::new(NodeName::new("node").unwrap());
        config.sources = [source(0), source(1)].into();
        config.cluster = (!standalone).then(|| source(0));
        let (reconciler, commands) = Reconciler::start(config);
        let chaos = Chaos::new(leftovers);
        let mut run = Self { reconciler, chaos, running: Vec::new(), timers: BTreeMap::new() };
        run.obey(commands);
        run
    }

    fn play(&mut self, step: Move) {
        let event = match step {
            Move::List(listing) => Event::PodListed(source(listing.source), listing.build()),
            Move::Unlist { source: from, pod } => Event::PodUnlisted(source(from), uid(pod)),
            Move::Load(index) => Event::SourceLoaded(source(index)),
            Move::Unload(index) => Event::SourceUnreadable(source(index)),
            Move::ChangeObject => Event::ObjectChanged(object()),
            Move::Attach(handles) => {
                let names = handles.into_iter().map(|it| csi_volume(it).unique_name()).collect();
                self.chaos.attach(&names);
                Event::VolumesAttached(names)
            }
            Move::Finish(choice, fate) => return self.finish(choice, fate),
            Move::Fire(choice) => return self.fire(choice),
            Move::Advance(count) => return (0..count).for_each(|_| self.finish(0, Fate::Succeeds)),
        };
        self.input(Input::Event(event));
    }

    fn finish(&mut self, choice: usize, fate: Fate) {
        let Some(index) = choice.checked_rem(self.running.len()) else { return };
        let operation = self.running.remove(index);
        let subject = operation.subject();
        let report = self.chaos.run(operation, fate);
        self.input(Input::Finished(subject, report));
    }

    fn set_timers(&self) -> Vec<Subject> {
        let set = self.timers.iter().filter(|(_, timer)| **timer == Timer::Set);
        set.map(|(subject, _)| subject.clone()).collect()
    }

    fn fire(&mut self, choice: usize) {
        let set = self.set_timers();
        let Some(index) = choice.checked_rem(set.len()) else { return };
        self.timers.insert(set[index].clone(), Timer::Fired);
        self.input(Input::TimerFired(set[index].clone()));
    }

    fn input(&mut self, input: Input) {
        let commands = self.reconciler.handle(input.clone());
        self.obey(commands);

        let mut afresh = self.reconciler.clone();
        assert_eq!(afresh.plan_afresh(), [], "left unplanned by {input:?}");
        assert_eq!(afresh, self.reconciler, "left unplanned by {input:?}");
        assert!(self.reconciler.schedule.subjects().eq(self.timers.keys()));
        self.check_indexes();
        self.check_status();
    }

    fn obey(&mut self, commands: Vec<Command>) {
        for command in commands {
            match command {
                Command::Start(operation) => {
                    let subject = operation.subject();
                    assert!(self.running.iter().all(|other| other.subject() != subject));
                    assert!(self.timers.get(&subject) != Some(&Timer::Set), "{subject} is early");
                    self.running.push(operation);
                }
                Command::SetTimer(subject, _) => {
                    assert!(self.timers.insert(subject, Timer::Set) != Some(Timer::Set));
                }
                Command::ClearTimer(subject) => assert!(self.timers.remove(&subject).is_some()),
                Command::Notice(_) => {}
            }
        }
    }

    fn check_indexes(&self) {
        let actual = &self.reconciler.actual;
        let by_device = actual.devices().flat_map(|(folder, device)| {
            device.slots.iter().map(move |slot| (slot.clone(), folder.clone()))
        });
        let by_pair = actual.subjects().filter_map(|subject| {
            let Subject::Slot(slot) = subject else { return None };
            let pair = actual.pair(&slot).expect("only a pair can have a lost identity");
            Some((slot, pair.stage.clone()?))
        });
        assert_eq!(by_device.collect::<BTreeSet<_>>(), by_pair.collect());
    }

    /// Every query ends, and a pod is called ready only if all its volumes are certain.
    fn check_status(&self) {
        self.reconciler.leftovers();
        for pod in self.reconciler.pods() {
            let status = self.reconciler.pod_status(pod).unwrap();
            for (slot, _) in self.reconciler.desired.pairs(pod) {
                let belief = self.reconciler.belief(&Subject::Slot(slot.clone()));
                assert!(status.hindrance.is_some() || belief == Belief::Certain, "{slot}");
            }
        }
    }

    /// Lets everything succeed until nothing is left to do, and returns what is still waited for.
    fn settle(&mut self) -> Vec<Wait> {
        for step in [Move::Load(0), Move::Load(1), Move::Attach((0..HANDLES).collect())] {
            self.play(step);
        }
        for _ in 0..300 {
            self.fire(0);
            self.finish(0, Fate::Succeeds);
        }
        assert_eq!(self.running, [], "it never settles");
        assert!(self.timers.is_empty());
        let pods = self.reconciler.pods().filter_map(|pod| self.reconciler.pod_status(pod));
        let hindrances = pods.filter_map(|status| status.hindrance);
        hindrances.chain(self.reconciler.leftovers().into_values()).map(|it| it.wait).collect()
    }
}

fn fate() -> impl Strategy<Value = Fate> {
    use ErrorKind::*;
    let local = select(&[NotFound, NotEmpty, NotADirectory, Busy, Invalid, Changed, Other][..]);
    prop_oneof![
        8 => Just(Fate::Succeeds),
        3 => (0..4usize, local).prop_map(|(position, kind)| Fate::FailsAt(position, kind)),
        5 => select(&[Refused, Unavailable, Uncertain][..]).prop_map(Fate::CallFails),
        3 => Just(Fate::BadNews),
        1 => Just(Fate::NoRuntime),
        1 => Just(Fate::Panics),
    ]
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    let step = prop_oneof![
        6 => listing().prop_map(Move::List),
        2 => (0..2usize, 0..PODS).prop_map(|(source, pod)| Move::Unlist { source, pod }),
        3 => (0..2usize).prop_map(Move::Load),
        1 => (0..2usize).prop_map(Move::Unload),
        1 => Just(Move::ChangeObject),
        2 => collection::btree_set(0..HANDLES, 0..=HANDLES).prop_map(Move::Attach),
        20 => (0..6usize, fate()).prop_map(|(choice, fate)| Move::Finish(choice, fate)),
        8 => (0..6usize).prop_map(Move::Fire),
        4 => (1..8usize).prop_map(Move::Advance),
    ];
    collection::vec(step, 0..120)
}

proptest! {
    #![proptest_config(super::seeded(500))]

    #[test]
    fn the_incremental_plan_equals_planning_afresh_and_settles(
        leftovers in leftovers(),
        standalone in weighted(0.15),
        moves in moves(),
    ) {
        let mut run = Run::start(&leftovers, standalone);
        moves.into_iter().for_each(|step| run.play(step));
        for wait in run.settle() {
            let is_blocker = matches!(
                wait,
                Wait::Spec(_)
                    | Wait::NoCluster
                    | Wait::HeldBy(_)
                    | Wait::OtherSource(_)
                    | Wait::LostIdentity
            );
            prop_assert!(is_blocker, "stuck for good on {wait:?}");
        }
    }
}
