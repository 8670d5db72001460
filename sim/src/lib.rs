//! Model-checks the mountright engine against a simulated node and cluster.
//!
//! A [`World`] says which pods and volumes exist, and which crashes and faults may befall them. A
//! [`Check`] runs the production engine through every order in which all that can happen, and
//! judges each [`Property`]. A counterexample comes as a story and as a [`Scenario`] that replays.
//!
//! ```
//! use mountright_sim::{Check, Guard, Property, World};
//!
//! let world = World::parse("inline", "
//! version: 1
//! name: cache
//! pods: {web: {start: running, writes: [cache]}}
//! volumes: {cache: {kind: memory}}
//! user: [[delete pod web]]
//! crashes: {kinds: [restart], budget: unlimited}
//! ")?;
//! Check::new(world.clone()).run().assert_holds();
//!
//! let report = Check::new(world).without(Guard::WaitForContainers).run();
//! assert_eq!(report.violations[0].property, Property::NoTeardownUnderContainers);
//! # Ok::<(), mountright_sim::Error>(())
//! ```

mod action;
mod agent;
mod calm;
mod check;
mod claims;
mod cleaner;
#[doc(hidden)]
pub mod cloud;
mod cluster;
mod condition;
#[doc(hidden)]
pub mod conformance;
mod document;
mod effects;
mod focus;
mod form;
mod host;
mod inspect;
mod limits;
mod model;
mod moves;
mod page;
mod plot;
mod profile;
mod property;
pub mod provision;
mod recording;
mod report;
mod scenario;
mod search;
mod setting;
mod simulate;
mod start;
mod state;
mod story;
mod text;
mod words;
mod world;

pub use mountright_engine::Guard;
use mountright_engine::Guards;

pub use self::check::Check;
pub use self::document::Error;
pub use self::model::{Moment, Transition, WorldModel};
pub use self::profile::{Lead, Profile};
pub use self::property::Property;
pub use self::recording::{Difference, Lapse, Playback, Recording};
pub use self::report::{Report, Verdict, Violation};
pub use self::scenario::{Replay, Scenario};
pub use self::simulate::{Coverage, Digest, Failure, Length, Shard, Simulation, Summary};
pub use self::world::{Demonstration, ManifestWorlds, Split, Tier, World};

/// Runs `work` on a thread with a large stack, since finding cycles recurses along paths.
fn on_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(256 << 20).spawn_scoped(scope, work);
        let result = thread.expect("the system can start a thread").join();
        result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
