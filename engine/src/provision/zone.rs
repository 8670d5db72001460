//! Choosing a volume's zone, and saying where it is.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::{Claim, ClaimRef, Class, Labels};

const ZONE: &str = "topology.kubernetes.io/zone";
const REGION: &str = "topology.kubernetes.io/region";
const BETA_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";
const BETA_REGION: &str = "failure-domain.beta.kubernetes.io/region";

/// The zone for a class with no `availability`. With none, the cloud chooses.
pub(super) fn choose(
    claim: &Claim,
    class: &Class,
    nodes: &BTreeMap<String, Labels>,
) -> Result<Option<String>, String> {
    let mut zones: BTreeSet<_> = nodes.values().filter_map(zone_of).collect();
    if let Some(name) = &claim.selected_node {
        let node = nodes.get(name).ok_or_else(|| format!("the selected node {name} is gone"))?;
        return match zone_of(node) {
            None if !(zones.is_empty() && class.topologies.is_empty()) => {
                Err(format!("the selected node {name} has no label {ZONE} or {BETA_ZONE}"))
            }
            zone => Ok(zone.cloned()),
        };
    }
    if !class.topologies.is_empty() {
        zones.clear();
        for (key, values) in &class.topologies {
            if key != ZONE && key != BETA_ZONE {
                return Err(format!("allowedTopologies may use {ZONE} or {BETA_ZONE}, not {key}"));
            }
            zones.extend(values.iter().filter(|it| !it.is_empty()));
        }
        if zones.is_empty() {
            return Err("allowedTopologies names no zone".into());
        }
    }
    let at = (spread(&claim.id) as usize).checked_rem(zones.len());
    Ok(at.and_then(|at| zones.into_iter().nth(at)).cloned())
}

fn zone_of(node: &Labels) -> Option<&String> {
    [ZONE, BETA_ZONE].into_iter().filter_map(|key| node.get(key)).find(|it| !it.is_empty())
}

/// The members of a StatefulSet get consecutive numbers, and all claims of one member the same.
fn spread(claim: &ClaimRef) -> u32 {
    let name = if claim.name.name.is_empty() { &*claim.uid } else { &*claim.name.name };
    let member = name.rsplit_once('-').and_then(|(stem, ordinal)| {
        Some((stem.rsplit_once('-').map_or(stem, |(_, set)| set), ordinal.parse::<u32>().ok()?))
    });
    let (text, ordinal) = member.unwrap_or((name, 0));
    let fnv1 = |hash: u32, byte| hash.wrapping_mul(16_777_619) ^ u32::from(byte);
    text.bytes().fold(2_166_136_261, fnv1).wrapping_add(ordinal)
}

/// The labels of a PersistentVolume in `zone`, and its affinity. A node may have either generation
/// of the labels.
pub(super) fn placement(zone: &str, region: &str) -> (Labels, Vec<Labels>) {
    let labels = |keys: [&str; 2]| -> Labels {
        let known = keys.into_iter().zip([zone, region]).filter(|(_, value)| !value.is_empty());
        known.map(|(key, value)| (key.into(), value.into())).collect()
    };
    let terms = [[BETA_ZONE, BETA_REGION], [ZONE, REGION]].map(labels);
    (terms[0].clone(), terms.into_iter().filter(|term| !term.is_empty()).collect())
}
