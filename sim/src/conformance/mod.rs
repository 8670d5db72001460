//! What the tests that hold the simulated kernel to the real one need. It is no stable interface.

mod kernel;
mod moments;

pub use self::kernel::{
    Body, Drive, Filesystem, Kernel, Mount, Objects, Refusal, Reply, Thing, Tree, anchors,
};
pub use self::moments::{Deed, Moment, moments};
