//! The decisions of a Kubernetes node volume manager, as pure state transitions.
//!
//! This crate has no clock, no I/O and no randomness. An *interpreter* supplies them: the node
//! binary on Linux, or the simulator under the model checker. Both run the same two layers:
//!
//! - The [`Reconciler`] holds desired and actual state. It takes [`Input`]s and answers with
//!   [`Command`]s, chiefly to start operations.
//! - An [`Operation`] is a sequence of [effects](mountright_model::Effect). The interpreter
//!   performs each and hands back its outcome, until the operation yields a [`Report`], which goes
//!   to the reconciler.
//!
//! Operations may run at the same time, and all state may be lost at any moment: a new reconciler
//! rebuilds what it needs from the disk.
//!
//! ```
//! use mountright_engine::{Command, Config, Input, Reconciler, Step};
//! use mountright_model::{NodeName, Outcome};
//!
//! let (mut reconciler, mut commands) = Reconciler::start(Config::new(NodeName::new("a")?));
//! while let Some(command) = commands.pop() {
//!     let Command::Start(mut operation) = command else { continue };
//!     let report = loop {
//!         match operation.next() {
//!             // An interpreter for a root with nothing in it.
//!             Step::Perform(_effect) => operation.record(Outcome::Absent),
//!             Step::Finished(report) => break report,
//!         }
//!     };
//!     commands.extend(reconciler.handle(Input::Finished(operation.subject(), report)));
//! }
//! assert!(reconciler.leftovers().is_empty());
//! # Ok::<(), mountright_model::InvalidName>(())
//! ```

#![no_std]

extern crate alloc;
#[cfg(test)]
extern crate std;

mod backoff;
mod config;
mod guard;
mod operation;
mod problem;
pub mod provision;
mod reconciler;
pub mod recording;
mod selinux;
mod task;
mod volume;

pub use backoff::{Backoff, Pace};
pub use config::{Attacher, Config, Mandate};
pub use guard::{Guard, Guards};
pub use operation::{Operation, Report, Step};
pub use problem::{CloudTrouble, CloudWait, DiskRefusal, Problem};
pub use reconciler::{
    Belief, Command, Hindrance, Input, PodStatus, Reconciler, SubPathStatus, VolumeStatus, Wait,
};
pub use selinux::{Notice, Selinux, SelinuxMetrics};
pub use task::{Subject, TaskKind};
