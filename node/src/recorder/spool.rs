//! The lines that wait for the disk, and the thread that writes them.
//!
//! Once a line is lost, all are dropped until the gap is written down and a checkpoint follows it.

use std::collections::VecDeque;
use std::fmt::Display;
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};
use std::{io, thread};

use mountright_engine::recording::{Entry, Line};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// How long a stopping node waits for the last lines.
const CLOSE_PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct Spool {
    /// The most bytes that may wait.
    backlog: usize,
    state: Mutex<State>,
    changed: Condvar,
}

/// Which lines are taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flow {
    Open,
    /// None, until the gap is written down.
    Broken,
    AwaitsCheckpoint,
    Closed,
}

struct State {
    flow: Flow,
    lines: VecDeque<Vec<u8>>,
    bytes: usize,
    /// The gap that comes after `lines`.
    gap: Option<Vec<u8>>,
    /// Whether the log's last word is that lines are lost.
    has_warned: bool,
    is_finished: bool,
    path: PathBuf,
}

impl State {
    /// Returns the warning to give, once the lock is released.
    fn break_off(&mut self, cause: impl Display) -> Option<String> {
        if self.flow != Flow::Closed {
            self.flow = Flow::Broken;
        }
        self.gap.get_or_insert_with(|| stamp(Entry::Gap { cause: cause.to_string() }));
        let warning = format!("the recording in {} will have a gap: {cause}", self.path.display());
        (!std::mem::replace(&mut self.has_warned, true)).then_some(warning)
    }
}

impl Spool {
    /// Starts a thread that hands each line to `write`. `path` is for the log.
    pub(super) fn start(
        path: PathBuf,
        backlog: usize,
        write: impl FnMut(&[u8]) -> io::Result<()> + Send + 'static,
    ) -> io::Result<Arc<Self>> {
        let (lines, bytes, gap, has_warned, is_finished) = Default::default();
        let state = State { flow: Flow::Open, lines, bytes, gap, has_warned, is_finished, path };
        let spool = Arc::new(Self { backlog, state: Mutex::new(state), changed: Condvar::new() });
        let writer = spool.clone();
        thread::Builder::new().name("recorder".into()).spawn(move || {
            writer.drain(write);
            writer.lock().is_finished = true;
            writer.changed.notify_all();
        })?;
        Ok(spool)
    }

    pub(super) fn flow(&self) -> Flow {
        self.lock().flow
    }

    /// Queues an entry if the flow allows, and returns its size. It never waits for the disk.
    pub(super) fn push(&self, entry: serde_json::Result<Entry>) -> u64 {
        let line = entry.map(stamp);
        let size = line.as_ref().map_or(0, Vec::len);
        let mut state = self.lock();
        let warning = match (line, state.flow) {
            (_, Flow::Broken | Flow::Closed) => None,
            (Err(cause), _) => state.break_off(cause),
            (Ok(line), Flow::AwaitsCheckpoint) if !Line::is_beginning(&line) => None,
            (Ok(_), _) if state.bytes > self.backlog => state.break_off("writing is too slow"),
            (Ok(line), _) => {
                state.flow = Flow::Open;
                state.bytes += size;
                state.lines.push_back(line);
                None
            }
        };
        drop(state);
        self.changed.notify_all();
        warn(warning);
        size as u64
    }

    /// Ends the run's record, and waits a moment for it to be written.
    pub(super) fn close(&self) {
        let mut state = self.lock();
        state.flow = Flow::Closed;
        self.changed.notify_all();
        drop(self.changed.wait_timeout_while(state, CLOSE_PATIENCE, |it| !it.is_finished));
    }

    fn drain(&self, mut write: impl FnMut(&[u8]) -> io::Result<()>) {
        let (mut pause, mut is_in_gap) = (FIRST_PAUSE, false);
        loop {
            let is_idle =
                |it: &mut State| it.lines.is_empty() && it.gap.is_none() && it.flow != Flow::Closed;
            let state = self.changed.wait_while(self.lock(), is_idle);
            let mut state = state.unwrap_or_else(PoisonError::into_inner);
            let (line, gap) = (state.lines.pop_front(), state.gap.clone());
            state.bytes -= line.as_ref().map_or(0, Vec::len);
            drop(state);

            let written = match (&line, gap) {
                (Some(line), _) => write(line).map(|()| {
                    if std::mem::take(&mut is_in_gap) {
                        pause = FIRST_PAUSE;
                        self.note_recovery();
                    }
                }),
                (None, Some(gap)) => (if is_in_gap { Ok(()) } else { write(&gap) }).map(|()| {
                    is_in_gap = true;
                    self.await_checkpoint();
                }),
                (None, None) => return drop(write(&stamp(Entry::Stop))),
            };
            if let Err(cause) = written {
                if self.give_up_lines(&cause) == Flow::Closed && line.is_none() {
                    return;
                }
                let is_open = |it: &mut State| it.flow != Flow::Closed;
                drop(self.changed.wait_timeout_while(self.lock(), pause, is_open));
                pause = LONGEST_PAUSE.min(pause * 2);
            }
        }
    }

    fn give_up_lines(&self, cause: &io::Error) -> Flow {
        let mut state = self.lock();
        (state.lines, state.bytes) = Default::default();
        let (warning, flow) = (state.break_off(cause), state.flow);
        drop(state);
        warn(warning);
        flow
    }

    fn await_checkpoint(&self) {
        let mut state = self.lock();
        state.gap = None;
        if state.flow == Flow::Broken {
            state.flow = Flow::AwaitsCheckpoint;
        }
    }

    fn note_recovery(&self) {
        let mut state = self.lock();
        // Lines may have been dropped again while the checkpoint was written.
        if state.gap.is_none() {
            state.has_warned = false;
            let path = state.path.clone();
            drop(state);
            tracing::info!("the recording in {} goes on", path.display());
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn warn(warning: Option<String>) {
    if let Some(warning) = warning {
        tracing::warn!("{warning}");
    }
}

fn stamp(entry: Entry) -> Vec<u8> {
    let since = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    Line { entry, at: since.as_millis().try_into().unwrap_or(u64::MAX) }.to_bytes()
}
