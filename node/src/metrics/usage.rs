//! The claims' usage. It is measured when a scrape asks, on threads that the scrape can leave
//! behind, and never twice at once for one claim.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{io, thread};

use mountright_model::ObjectName;

use super::gauging::{Gauging, Reading};
use super::{Metrics, observe};
use crate::Host;

/// A measurement serves every scrape for this long.
const FRESH: Duration = Duration::from_secs(10);
/// How long after its start a scrape still waits for a measurement.
const PATIENCE: Duration = Duration::from_secs(1);
/// Once a measurement has taken this long, the one before it is no longer reported.
const HUNG: Duration = Duration::from_secs(60);
/// Claims come and go, and each may leave a thread behind that hangs for good.
const MOST_THREADS: usize = 256;

pub(crate) struct Usages {
    host: Arc<Host>,
    root: PathBuf,
    metrics: Arc<Metrics>,
    claims: Mutex<Claims>,
    measured: Condvar,
}

#[derive(Default)]
struct Claims {
    /// When each measurement that is under way began.
    running: BTreeMap<ObjectName, Instant>,
    /// How and when the last one ended.
    last: BTreeMap<ObjectName, (io::Result<Option<Reading>>, Instant)>,
}

impl Usages {
    pub(crate) fn new(host: Arc<Host>, root: PathBuf, metrics: Arc<Metrics>) -> Arc<Self> {
        Arc::new(Self { host, root, metrics, claims: Mutex::default(), measured: Condvar::new() })
    }

    /// What is known of the `mounted` claims, within a second.
    pub(crate) fn read(
        self: &Arc<Self>,
        mounted: &BTreeMap<ObjectName, Gauging>,
    ) -> BTreeMap<ObjectName, Reading> {
        let mut claims = self.claims();
        claims.last.retain(|claim, _| mounted.contains_key(claim));
        let measured_at = |claim| claims.last.get(claim).map(|(_, at)| *at);
        let mut due: Vec<_> = mounted.iter().map(|it| (measured_at(it.0), it)).collect();
        due.retain(|(at, (claim, _))| {
            at.is_none_or(|at| at.elapsed() >= FRESH) && !claims.running.contains_key(claim)
        });
        // If there are not threads for all, each gets its turn.
        due.sort_by_key(|(at, _)| *at);
        for (_, (claim, gauging)) in due.into_iter().take(MOST_THREADS - claims.running.len()) {
            let (usages, name, gauging) = (Arc::clone(self), claim.clone(), gauging.clone());
            if thread::Builder::new().spawn(move || usages.measure(name, &gauging)).is_ok() {
                claims.running.insert(claim.clone(), Instant::now());
            }
        }

        let newest = claims.running.values().max();
        let patience = newest.map_or(Duration::ZERO, |at| PATIENCE.saturating_sub(at.elapsed()));
        let is_awaited = |it: &mut Claims| it.running.values().any(|at| at.elapsed() < PATIENCE);
        let waited = self.measured.wait_timeout_while(claims, patience, is_awaited);
        let (claims, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let reading = |claim: &ObjectName| {
            let is_hung = claims.running.get(claim).is_some_and(|at| at.elapsed() >= HUNG);
            let (result, _) = claims.last.get(claim).filter(|_| !is_hung)?;
            Some((claim.clone(), (*result.as_ref().ok()?)?))
        };
        mounted.keys().filter_map(reading).collect()
    }

    fn measure(&self, claim: ObjectName, gauging: &Gauging) {
        let start = Instant::now();
        let result = gauging.measure(&self.host, &self.root);
        observe(&self.metrics.measurements, &[gauging.source()], start.elapsed());
        let mut claims = self.claims();
        if let (Err(error), None | Some((Ok(_), _))) = (&result, claims.last.get(&claim)) {
            tracing::warn!(%claim, %error, "cannot measure a volume's usage");
        }
        claims.running.remove(&claim);
        claims.last.insert(claim, (result, Instant::now()));
        self.measured.notify_all();
    }

    fn claims(&self) -> MutexGuard<'_, Claims> {
        self.claims.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
