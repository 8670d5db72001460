//! Kubernetes quantities that are written elsewhere than in a manifest.

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use super::quantity;

/// The bytes that a quantity such as `64Mi` stands for, rounded up.
pub fn quantity_bytes(text: &str) -> Option<u64> {
    quantity::bytes("", &Quantity(text.into())).ok()
}

/// The thousandths that a quantity such as `250m` stands for, rounded up.
pub fn quantity_millis(text: &str) -> Option<u64> {
    quantity::millis("", &Quantity(text.into())).ok()
}
