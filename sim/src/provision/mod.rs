//! Model-checks the provisioner against a simulated API server, its controllers and a cloud.
//!
//! Its worlds have one claim where a node's have pods, so they have types of their own here. They
//! share the [properties](crate::Property), the fairness check and the [`Report`](crate::Report).
//!
//! ```
//! use mountright_sim::Property;
//! use mountright_sim::provision::{Check, Guard, World};
//!
//! let world = World::parse("inline", "
//! version: 1
//! name: regretted
//! claim: {}
//! user: [[create the claim, delete the claim]]
//! crashes: 1
//! ")?;
//! Check::new(world.clone()).run().assert_holds();
//!
//! let report = Check::new(world).without(Guard::SweepForStrays).run();
//! assert_eq!(report.violations[0].property, Property::UnwantedGoesAway);
//! # Ok::<(), mountright_sim::Error>(())
//! ```

mod action;
mod agent;
mod builtin;
mod check;
mod judge;
mod outside;
mod player;
mod scenario;
mod search;
mod space;
mod truth;
mod world;

pub use mountright_engine::provision::Guard;

pub use self::builtin::Demonstration;
pub use self::check::Check;
pub use self::player::Replay;
pub use self::scenario::Scenario;
pub use self::world::World;
