//! What a claim and its class ask for, checked before anything is made.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;

use super::{Claim, Class, GIB, NAME};

const LONGEST_NAME: usize = 255;
const ACCESS_MODE: &str = "ReadWriteOnce";

/// A request that can be met. A parameter that is empty counts as not given.
pub(super) struct Request {
    pub(super) gibibytes: u64,
    pub(super) volume_type: Option<String>,
    pub(super) availability: Option<String>,
    pub(super) fs_type: Option<String>,
}

impl Request {
    pub(super) fn new(claim: &Claim, class: &Class) -> Result<Self, String> {
        let mut given = BTreeMap::new();
        for (key, value) in &class.parameters {
            let lower = key.to_lowercase();
            if !["type", "availability", "fstype"].contains(&lower.as_str()) {
                return Err(format!(
                    "storage class {} has the parameter {key:?}, and {NAME} takes only type, \
                     availability and fstype",
                    claim.class
                ));
            }
            if let Some((other, _)) = given.insert(lower, (key, value)).filter(|it| it.1 != value) {
                return Err(format!(
                    "the parameters {other:?} and {key:?} of storage class {} conflict",
                    claim.class
                ));
            }
        }
        if let Some(feature) = claim.features.first() {
            return Err(format!("{NAME} does not support a claim with a {feature}"));
        }
        if let Some(mode) = claim.access_modes.iter().find(|it| *it != ACCESS_MODE) {
            return Err(format!("{NAME} supports the access mode {ACCESS_MODE}, and not {mode}"));
        }
        let value = |key| given.get(key).map(|it| it.1.clone()).filter(|it| !it.is_empty());
        Ok(Self {
            gibibytes: gibibytes(claim.request)?,
            volume_type: value("type"),
            availability: value("availability"),
            fs_type: value("fstype"),
        })
    }
}

/// Kubernetes caps a quantity at 2⁶³−1, so that value stands for any greater one.
pub(super) fn gibibytes(bytes: u64) -> Result<u64, String> {
    if bytes >= i64::MAX as u64 {
        return Err("the size asked for is too large".into());
    }
    Ok(bytes.div_ceil(GIB))
}

pub(super) fn cloud_name(cluster: &str, volume: &str) -> Result<String, String> {
    let too_long = || format!("the name {volume} is too long for a volume");
    let room = LONGEST_NAME.checked_sub(volume.len() + 1).ok_or_else(too_long)?;
    let prefix = format!("{cluster}-dynamic");
    Ok(format!("{}-{volume}", &prefix[..prefix.floor_char_boundary(room)]))
}
