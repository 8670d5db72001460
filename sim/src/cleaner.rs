//! A second engine, which cleans the manager's root.

use serde::{Deserialize, Serialize};

/// When a world's cleaner runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Cleaning {
    /// While the manager runs.
    Beside,
    /// While the manager is stopped.
    Alone,
}
