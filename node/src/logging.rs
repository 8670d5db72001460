//! The log: its format, and a queue that keeps a stalled reader from holding up the daemon.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;
use std::{env, thread};

use nix::sys::signal::{SigSet, SigmaskHow};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt};

use crate::process::Format;

/// Lines beyond these are dropped and counted.
const MOST_QUEUED: usize = 4096;
/// How long the last lines may take to be written.
const FLUSH_PATIENCE: Duration = Duration::from_secs(1);

/// What a thread does whose line cannot be written at once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stall {
    Wait,
    Queue,
}

/// Waits a little, when dropped, for the lines that are still queued.
pub(crate) struct Flush(Option<Arc<Queue>>);

struct Queue {
    lines: SyncSender<Vec<u8>>,
    unwritten: Mutex<usize>,
    written: Condvar,
    dropped: AtomicUsize,
}

/// Sets the process's logger, which can be done once.
pub(crate) fn start(format: Format, stall: Stall) -> Flush {
    let queue = (stall == Stall::Queue).then(Queue::start).and_then(Result::ok);
    let writer = queue.clone().map_or_else(|| BoxMakeWriter::new(io::stderr), BoxMakeWriter::new);
    // Complaining about a closed stderr, on stderr, would panic.
    let lines = fmt::layer().with_writer(writer).with_target(false).log_internal_errors(false);
    let lines = match format {
        Format::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
        Format::Text if io::stderr().is_terminal() && env::var_os("NO_COLOR").is_none() => {
            lines.with_ansi(true).boxed()
        }
        Format::Text => lines.with_ansi(false).boxed(),
    };
    // A library logs each retry, and may quote what a server sent, which can be a Secret.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), LevelFilter::INFO);
    tracing_subscriber::registry().with(lines).with(ours).init();
    Flush(queue)
}

impl Queue {
    fn start() -> io::Result<Arc<Self>> {
        let (lines, queued) = mpsc::sync_channel(MOST_QUEUED);
        let (unwritten, written, dropped) = Default::default();
        let queue = Arc::new(Self { lines, unwritten, written, dropped });
        let writer = Arc::clone(&queue);
        // Signals are for the thread that waits for them, which starts later.
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let thread = thread::Builder::new().spawn(move || writer.drain(&queued));
        mask.thread_set_mask()?;
        thread.map(|_| queue)
    }

    fn drain(&self, queued: &Receiver<Vec<u8>>) {
        for line in queued {
            let _ = io::stderr().write_all(&line);
            let mut unwritten = self.unwritten.lock().unwrap_or_else(PoisonError::into_inner);
            *unwritten -= 1;
            if *unwritten == 0 {
                drop(unwritten);
                match self.dropped.swap(0, Ordering::Relaxed) {
                    0 => self.written.notify_all(),
                    lines => tracing::warn!(lines, "log lines were lost while stderr was not read"),
                }
            }
        }
    }
}

/// Each write is one whole line.
impl Write for &Queue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut unwritten = self.unwritten.lock().unwrap_or_else(PoisonError::into_inner);
        match self.lines.try_send(line.to_vec()) {
            Ok(()) => *unwritten += 1,
            Err(_) => _ = self.dropped.fetch_add(1, Ordering::Relaxed),
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Flush {
    fn drop(&mut self) {
        if let Some(queue) = &self.0 {
            let unwritten = queue.unwritten.lock().unwrap_or_else(PoisonError::into_inner);
            drop(queue.written.wait_timeout_while(unwritten, FLUSH_PATIENCE, |it| *it > 0));
        }
    }
}
