//! The reconciler under random events, timers and reports, in any order.
//!
//! After every input, planning everything afresh must find nothing to do. That is the proof that
//! an input touches every subject whose plan it changes.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::cell::RefCell;

use mountright_model::{ErrorKind, Event, NodeName, Plugin, PodUid, PodVolume, Slot, SubPath};
use proptest::bool::weighted;
use proptest::collection;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;
use strum::VariantArray;

use super::chaos::{Chaos, Fate};
use super::generate::{
    HANDLES, Leftovers, Listing, PODS, csi_volume, leftovers, listing, object, selinux, source,
    sub_path, uid,
};
use crate::reconciler::actual::MountLabel;
use crate::reconciler::plan::Plan;
use crate::{
    Belief, Command, Config, Input, Operation, Pace, Reconciler, Selinux, SubPathStatus, Subject,
    TaskKind, Wait,
};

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
    /// Asks for a part of one of the volumes that are wanted.
    WantPart(usize, SubPath),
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

/// What some run must come to, so that the generators cannot pass a feature by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, VariantArray)]
enum Sight {
    Growth,
    BoundPart,
    FailedPart,
    ReadyBlock,
    ReadyExport,
    ReadyWithGroup,
    ReadyWithLabel,
    LabelConflict,
}

struct Run {
    reconciler: Reconciler,
    chaos: Chaos,
    running: Vec<Operation>,
    timers: BTreeMap<Subject, Timer>,
    /// The subjects whose timer was last set for a renewal.
    renewals: BTreeSet<Subject>,
    parts: BTreeSet<(Slot, SubPath)>,
    reached: BTreeSet<Sight>,
}

impl Run {
    fn start(leftovers: &Leftovers, standalone: bool, selinux: Selinux) -> Self {
        let mut config = Config::new(NodeName::new("node").unwrap());
        config.sources = [source(0), source(1)].into();
        config.cluster = (!standalone).then(|| source(0));
        config.selinux = selinux;
        let (reconciler, commands) = Reconciler::start(config);
        let chaos = Chaos::new(leftovers);
        let (running, timers, renewals, parts, reached) = Default::default();
        let mut run = Self { reconciler, chaos, running, timers, renewals, parts, reached };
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
            Move::WantPart(choice, part) => {
                let desired = &self.reconciler.desired;
                let pairs: Vec<_> = desired.pods().flat_map(|pod| desired.pairs(pod)).collect();
                let Some(index) = choice.checked_rem(pairs.len()) else { return };
                let slot = pairs[index].0.clone();
                self.parts.insert((slot.clone(), part.clone()));
                Event::SubPathWanted(slot, part)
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
        self.ring(set[index].clone());
    }

    fn ring(&mut self, subject: Subject) {
        if self.renewals.contains(&subject) {
            self.timers.remove(&subject);
        } else {
            self.timers.insert(subject.clone(), Timer::Fired);
        }
        self.input(Input::TimerFired(subject));
    }

    fn input(&mut self, input: Input) {
        let (before, mut noted) = (self.reconciler.clone(), BTreeSet::new());
        let mut note = |subject: &Subject| _ = noted.insert(subject.clone());
        let commands = self.reconciler.handle_noting(input.clone(), &mut note);
        self.obey(commands);
        self.check_notes(&before, &noted);

        let mut afresh = self.reconciler.clone();
        assert_eq!(afresh.plan_afresh(), [], "left unplanned by {input:?}");
        assert_eq!(afresh, self.reconciler, "left unplanned by {input:?}");
        let scheduled: BTreeSet<_> = self.reconciler.schedule.subjects().collect();
        assert!(scheduled.into_iter().eq(self.timers.keys()));
        self.check_indexes();
        self.check_status();
        self.check_volumes();
    }

    fn obey(&mut self, commands: Vec<Command>) {
        for command in commands {
            match command {
                Command::Start(operation) => {
                    let subject = operation.subject();
                    assert!(self.running.iter().all(|other| other.subject() != subject));
                    // A bind leaves the timer of a renewal running.
                    let is_free = self.timers.get(&subject) != Some(&Timer::Set)
                        || (operation.kind() == TaskKind::BindSubPath
                            && self.renewals.contains(&subject));
                    assert!(is_free, "{subject} is early");
                    self.reached
                        .extend((operation.kind() == TaskKind::Grow).then_some(Sight::Growth));
                    self.running.push(operation);
                }
                Command::SetTimer(subject, pace) => {
                    self.renewals.remove(&subject);
                    self.renewals.extend((pace == Pace::Renewal).then(|| subject.clone()));
                    assert!(self.timers.insert(subject, Timer::Set) != Some(Timer::Set));
                }
                Command::ClearTimer(subject) => assert!(self.timers.remove(&subject).is_some()),
                Command::Notice(_) => {}
            }
        }
    }

    /// No leftover appears, and no pod comes, goes or ceases to be well, unless it was noted.
    fn check_notes(&self, before: &Reconciler, noted: &BTreeSet<Subject>) {
        let now = &self.reconciler;
        for subject in now.leftovers().keys() {
            assert!(noted.contains(subject) || before.leftover(subject).is_some(), "{subject}");
        }
        let is_noted = |pod: &&PodUid| {
            noted.iter().any(|subject| {
                matches!(subject, Subject::Pod(it) | Subject::Slot(Slot { pod: it, .. }) if it == *pod)
            })
        };
        for pod in before.pods().chain(now.pods()).filter(|pod| !is_noted(pod)) {
            let [was_well, is_well] = [before, now].map(|reconciler| {
                let status = reconciler.pod_status(pod).expect("it came or went unnoted");
                status.hindrance.is_none() && status.errors().is_empty()
            });
            assert!(is_well || !was_well, "{pod}");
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

    /// A ready volume is staged with its pod's label, and a pod waits for a label only if another
    /// wants a different one.
    fn check_volumes(&mut self) {
        let Reconciler { desired, actual, .. } = &self.reconciler;
        let mut note = |seen: bool, sight| self.reached.extend(seen.then_some(sight));
        for pod in self.reconciler.pods() {
            let status = self.reconciler.pod_status(pod).unwrap();
            for (name, volume) in &self.reconciler.pod(pod).unwrap().volumes {
                let PodVolume::Resolved(spec) = volume else { continue };
                let slot = spec.slot(pod);
                let Some(pair) = desired.pair(&slot) else { continue };
                let (label, wait) = (&pair.spec.label, status.volumes[name].hindrance.as_ref());
                if wait.is_none() {
                    let device = pair.stage.as_ref().map(|folder| actual.device(folder).unwrap());
                    if let Some(device) = device.filter(|_| slot.plugin == Plugin::Csi) {
                        assert_eq!(device.label, MountLabel::Recorded(label.clone()), "{slot}");
                    }
                    note(slot.plugin == Plugin::LocalBlock, Sight::ReadyBlock);
                    note(slot.plugin == Plugin::Nfs, Sight::ReadyExport);
                    note(spec.fs_group.is_some(), Sight::ReadyWithGroup);
                    note(label.is_some(), Sight::ReadyWithLabel);
                } else if wait.is_some_and(|it| it.wait == Wait::Label) {
                    let volume = desired.volume(pair.stage.as_ref().unwrap()).unwrap();
                    assert!(
                        desired.sharers(volume).any(|(_, it)| it.spec.label != *label),
                        "{slot}"
                    );
                    note(true, Sight::LabelConflict);
                }
            }
        }
        for (slot, part) in &self.parts {
            let status = self.reconciler.sub_path_status(slot, part);
            note(matches!(status, SubPathStatus::Bound(_)), Sight::BoundPart);
            note(matches!(status, SubPathStatus::Failed(_)), Sight::FailedPart);
        }
    }

    /// Lets everything succeed until nothing is left to do, and returns what is still waited for.
    fn settle(&mut self) -> Vec<Wait> {
        for step in [Move::Load(0), Move::Load(1), Move::Attach((0..HANDLES).collect())] {
            self.play(step);
        }
        for _ in 0..300 {
            if let Some(retry) =
                self.set_timers().into_iter().find(|it| !self.renewals.contains(it))
            {
                self.ring(retry);
            }
            self.finish(0, Fate::Succeeds);
        }
        assert_eq!(self.running, [], "it never settles");
        // A pod that waits for another keeps its backoff, with no timer set.
        let is_held =
            |it: &Subject| matches!(self.reconciler.plan(it), Plan::Wait(Wait::HeldBy(_), _));
        assert!(self.timers.keys().all(|it| self.renewals.contains(it) || is_held(it)));
        for (slot, part) in &self.parts {
            assert_ne!(self.reconciler.sub_path_status(slot, part), SubPathStatus::Pending);
        }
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
        4 => (0..6usize, sub_path()).prop_map(|(choice, part)| Move::WantPart(choice, part)),
        20 => (0..6usize, fate()).prop_map(|(choice, fate)| Move::Finish(choice, fate)),
        8 => (0..6usize).prop_map(Move::Fire),
        4 => (1..8usize).prop_map(Move::Advance),
    ];
    collection::vec(step, 0..120)
}

#[test]
fn the_incremental_plan_equals_planning_afresh_and_settles() {
    let reached = RefCell::new(BTreeSet::new());
    let cases = (leftovers(), weighted(0.15), selinux(), moves());
    let result = TestRunner::new(super::seeded(500)).run(&cases, |case| {
        let (leftovers, standalone, selinux, moves) = case;
        let mut run = Run::start(&leftovers, standalone, selinux);
        moves.into_iter().for_each(|step| run.play(step));
        for wait in run.settle() {
            let is_blocker = matches!(
                wait,
                Wait::Spec(_)
                    | Wait::NoCluster
                    | Wait::HeldBy(_)
                    | Wait::Label
                    | Wait::OtherSource(_)
                    | Wait::LostIdentity
            );
            prop_assert!(is_blocker, "stuck for good on {wait:?}");
        }
        reached.borrow_mut().append(&mut run.reached);
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
    assert_eq!(Vec::from_iter(reached.into_inner()), Sight::VARIANTS);
}
