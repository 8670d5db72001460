//! How many more crashes and faults a run may have.

use crate::action::Cost;
use crate::setting::{Freedom, Setting};
use crate::world::Limit;

/// What is left of the world's allowances.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Budget {
    crashes: Limit,
    faults: Limit,
}

impl Budget {
    pub(crate) const SPENT: Self = Self { crashes: Limit::AtMost(0), faults: Limit::AtMost(0) };

    pub(crate) const ENDLESS: Self = Self { crashes: Limit::UNLIMITED, faults: Limit::UNLIMITED };

    pub(crate) fn full(setting: &Setting) -> Self {
        match setting.freedom {
            Freedom::Budgeted => Self {
                crashes: setting.world.crashes.limit(),
                faults: setting.world.faults.limit(),
            },
            Freedom::Scripted => Self::ENDLESS,
        }
    }

    /// A number that no other budget has.
    pub(crate) fn number(self) -> u32 {
        let number = |limit| match limit {
            Limit::AtMost(count) => u32::from(count),
            Limit::Unlimited(_) => 1 << 8,
        };
        number(self.crashes) << 9 | number(self.faults)
    }

    pub(crate) fn covers(self, cost: Cost) -> bool {
        match cost {
            Cost::Free => true,
            Cost::Fault => !self.faults.is_spent(),
            Cost::Crash => !self.crashes.is_spent(),
        }
    }

    pub(crate) fn after(self, cost: Cost) -> Self {
        match cost {
            Cost::Free => self,
            Cost::Fault => Self { faults: self.faults.less_one(), ..self },
            Cost::Crash => Self { crashes: self.crashes.less_one(), ..self },
        }
    }
}
