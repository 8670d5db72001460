//! Live progress on stderr, shown only on a terminal.

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

pub(crate) struct Progress {
    lines: MultiProgress,
    worlds: ProgressBar,
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are valid")
}

/// One line for work of no known length.
pub(crate) fn spinner() -> ProgressBar {
    ProgressBar::no_length().with_style(style("{spinner} {msg} in {elapsed}"))
}

impl Progress {
    pub(crate) fn new(worlds: usize) -> Self {
        let lines = MultiProgress::new();
        let bar = ProgressBar::new(worlds as u64)
            .with_style(style("{pos} of {len} worlds searched in {elapsed}"));
        Self { worlds: lines.add(bar), lines }
    }

    /// Shows a line for `world` while `search` runs. `search` is given a way to update it.
    pub(crate) fn during<T>(
        &self,
        world: &str,
        search: impl FnOnce(&(dyn Fn(usize) + Sync)) -> T,
    ) -> T {
        let line =
            ProgressBar::no_length().with_style(style("{spinner} {msg:20} {human_pos:>12} states"));
        let line = self.lines.insert_before(&self.worlds, line.with_message(world.to_owned()));
        let result = search(&|states| {
            line.set_position(states as u64);
            self.worlds.inc(0);
        });
        line.finish_and_clear();
        self.lines.remove(&line);
        self.worlds.inc(1);
        result
    }

    /// Lets `print` write to the terminal without the progress lines in its way.
    pub(crate) fn aside<T>(&self, print: impl FnOnce() -> T) -> T {
        self.lines.suspend(print)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.worlds.finish_and_clear();
    }
}
