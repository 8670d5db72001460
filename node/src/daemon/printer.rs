//! Passing the status on, so that a reader that stalls holds up no volume.

use std::io;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

/// Writes on a thread of its own. A reader that falls behind gets only the newest text.
pub(super) struct Printer {
    newest: Arc<Mutex<Option<String>>>,
    bell: SyncSender<()>,
}

impl Printer {
    pub(super) fn start(write: fn(&str)) -> io::Result<Self> {
        let (bell, rings) = mpsc::sync_channel(1);
        let printer = Self { newest: Arc::default(), bell };
        let newest = Arc::clone(&printer.newest);
        let take = move |()| newest.lock().unwrap_or_else(PoisonError::into_inner).take();
        thread::Builder::new()
            .spawn(move || rings.into_iter().filter_map(take).for_each(|text| write(&text)))?;
        Ok(printer)
    }

    /// Never waits for the reader.
    pub(super) fn offer(&self, text: String) {
        *self.newest.lock().unwrap_or_else(PoisonError::into_inner) = Some(text);
        // If this fails, an earlier ring has not been answered yet, and it serves as well.
        let _ = self.bell.try_send(());
    }
}
