//! Running an operation on a thread of its own. A pool could be used up by calls that hang.

use std::panic::{self, AssertUnwindSafe};
use std::thread;

use mountright_engine::{Operation, Report, Step, Subject};
use mountright_model::{Effect, Outcome};

/// Whatever happens, `finish` is called exactly once, unless an effect hangs.
pub(crate) fn launch(
    operation: Operation,
    perform: impl Fn(&Effect) -> Outcome + Send + 'static,
    finish: impl FnOnce(Subject, Report) + Clone + Send + 'static,
) {
    let (subject, abort) = (operation.subject(), finish.clone());
    let work = move || finish(operation.subject(), drive(operation, perform));
    if let Err(error) = thread::Builder::new().spawn(work) {
        abort(subject, Report::aborted(&format!("cannot start a thread: {error}")));
    }
}

/// Runs an operation to its end. A panic is its failure.
fn drive(mut operation: Operation, perform: impl Fn(&Effect) -> Outcome) -> Report {
    let run = || {
        loop {
            match operation.next() {
                Step::Perform(effect) => operation.record(perform(&effect)),
                Step::Finished(report) => return report,
            }
        }
    };
    panic::catch_unwind(AssertUnwindSafe(run))
        .unwrap_or_else(|_| Report::aborted("the operation panicked"))
}

#[cfg(test)]
mod tests {
    use mountright_engine::{Command, Config, Reconciler};
    use mountright_model::NodeName;

    use super::*;

    #[test]
    fn a_panic_is_the_operations_failure() {
        let (_, mut commands) = Reconciler::start(Config::new(NodeName::new("a").unwrap()));
        let Some(Command::Start(operation)) = commands.pop() else { panic!("nothing to run") };
        let report = drive(operation, |_| panic!("a bug in the interpreter"));
        assert_eq!(report.problem().unwrap().to_string(), "internal error: the operation panicked");
    }
}
