//! The reconciler's timers.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use mountright_engine::{Backoff, Pace, Subject};

use super::Lifetime;
use crate::deadlines::Deadlines;

/// A single run retries only what may be a passing failure, such as a mount that is busy.
const QUICK_RETRIES: [Duration; 2] = [Duration::from_millis(20), Duration::from_millis(200)];

pub(crate) struct Timers {
    patience: Patience,
    backoff: Backoff,
    deadlines: Deadlines<Subject, Pace>,
}

enum Patience {
    Endless,
    /// How many retries each subject has had. Success gives none back, so the run must end.
    Brief(BTreeMap<Subject, usize>),
}

impl Timers {
    pub(crate) fn new(lifetime: Lifetime) -> Self {
        let patience = match lifetime {
            Lifetime::UntilStopped => Patience::Endless,
            Lifetime::Once(_) => Patience::Brief(BTreeMap::new()),
        };
        Self { patience, backoff: Backoff::default(), deadlines: Deadlines::default() }
    }

    pub(crate) fn set(&mut self, subject: Subject, pace: Pace, now: Instant) {
        self.deadlines.cancel(&subject);
        let delay = match &mut self.patience {
            Patience::Brief(_) if pace == Pace::Renewal => None,
            // A cloud that is at work is waited for until the run's own time is up.
            Patience::Brief(retries) if pace != Pace::Await => {
                let retry = retries.entry(subject.clone()).and_modify(|it| *it += 1).or_default();
                QUICK_RETRIES.get(*retry).copied()
            }
            Patience::Endless | Patience::Brief(_) => Some(self.backoff.delay(&subject, pace)),
        };
        if let Some(delay) = delay {
            self.deadlines.set(subject, now + delay, pace);
        }
    }

    pub(crate) fn clear(&mut self, subject: &Subject) {
        self.deadlines.cancel(subject);
        self.backoff.clear(subject);
    }

    /// The subjects whose wait for a cloud has timed out, and goes on.
    pub(crate) fn overdue(&self) -> impl Iterator<Item = &Subject> {
        self.backoff.overdue()
    }

    /// Makes the subject's timer due, if it has one.
    pub(crate) fn hasten(&mut self, subject: Subject, now: Instant) {
        if let Some(pace) = self.deadlines.cancel(&subject) {
            self.deadlines.set(subject, now, pace);
        }
    }

    /// Makes the timer of every failure due.
    pub(crate) fn hasten_retries(&mut self, now: Instant) {
        let retries = self.deadlines.notes().filter(|(_, pace)| **pace == Pace::Backoff);
        let subjects: Vec<_> = retries.map(|(subject, _)| subject.clone()).collect();
        subjects.into_iter().for_each(|subject| self.hasten(subject, now));
    }

    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.earliest()
    }

    pub(crate) fn pop_due(&mut self, now: Instant) -> Option<Subject> {
        self.deadlines.pop_due(now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delays(lifetime: Lifetime) -> Vec<Option<u128>> {
        let (mut timers, now) = (Timers::new(lifetime), Instant::now());
        let mut fail = || {
            timers.set(Subject::PodList, Pace::Backoff, now);
            timers.next_deadline().map(|deadline| (deadline - now).as_millis())
        };
        vec![fail(), fail(), fail()]
    }

    #[test]
    fn a_daemon_backs_off_and_a_single_run_gives_up() {
        assert_eq!(delays(Lifetime::UntilStopped), [Some(500), Some(1000), Some(2000)]);
        assert_eq!(delays(Lifetime::Once(Duration::MAX)), [Some(20), Some(200), None]);
    }

    #[test]
    fn a_single_run_does_not_stay_for_a_renewal() {
        let mut timers = Timers::new(Lifetime::Once(Duration::MAX));
        timers.set(Subject::PodList, Pace::Renewal, Instant::now());
        assert_eq!(timers.next_deadline(), None);
    }

    #[test]
    fn only_retries_are_hastened() {
        let (mut timers, now) = (Timers::new(Lifetime::UntilStopped), Instant::now());
        timers.set(Subject::PodList, Pace::Renewal, now);
        timers.set(Subject::StageList, Pace::Backoff, now);
        timers.hasten_retries(now);
        assert_eq!([timers.pop_due(now), timers.pop_due(now)], [Some(Subject::StageList), None]);
    }

    #[test]
    fn a_timer_fires_once_and_a_cleared_one_never() {
        let (mut timers, now) = (Timers::new(Lifetime::UntilStopped), Instant::now());
        timers.set(Subject::PodList, Pace::Backoff, now);
        timers.set(Subject::StageList, Pace::Backoff, now);
        timers.clear(&Subject::PodList);
        assert_eq!(timers.pop_due(now), None);
        let later = now + Duration::from_secs(1);
        assert_eq!(
            [timers.pop_due(later), timers.pop_due(later)],
            [Some(Subject::StageList), None]
        );
    }
}
