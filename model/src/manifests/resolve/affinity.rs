//! A PersistentVolume's node affinity, against a node of which only the name may be known.

use k8s_openapi::api::core::v1 as api;

use super::{Resolver, invalid};
use crate::manifests::names::quoted;
use crate::manifests::prelude::*;
use crate::{InnerName, Unresolved};

/// Ordered so that "and" is the least, and "or" the greatest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    No,
    /// It depends on another label.
    Unknown,
    Yes,
}

impl Resolver<'_> {
    pub(super) fn check_affinity(
        &mut self,
        volume: &InnerName,
        spec: &api::PersistentVolumeSpec,
    ) -> Result<(), Unresolved> {
        let required = spec.node_affinity.as_ref().and_then(|affinity| affinity.required.as_ref());
        let (Some(node), Some(required)) = (&self.context.node_name, required) else {
            return Ok(());
        };
        let mut fit = Fit::No;
        for term in &required.node_selector_terms {
            let labels = self.context.node_labels.as_ref();
            // Only a cloud controller gives a node its zone, and the cloud refuses a wrong one itself.
            let labels = labels.filter(|it| spec.cinder.is_none() || !lacks_zone(term, it));
            fit = fit.max(term_fit(term, node.as_str(), labels)?);
        }
        match fit {
            Fit::No => return Err(invalid(format!("its node affinity excludes node {node}"))),
            Fit::Unknown => self.assumptions.push(format!(
                "the labels of node {node} are not known: assumed that PersistentVolume {volume} fits it"
            )),
            Fit::Yes => {}
        }
        Ok(())
    }
}

/// Whether `term` asks about a zone or a region that the node has no label for.
fn lacks_zone(term: &api::NodeSelectorTerm, labels: &BTreeMap<String, String>) -> bool {
    let mut keys = term.match_expressions.iter().flatten().map(|rule| &rule.key);
    keys.any(|key| {
        (key.ends_with("/zone") || key.ends_with("/region")) && !labels.contains_key(key)
    })
}

fn term_fit(
    term: &api::NodeSelectorTerm,
    node: &str,
    labels: Option<&BTreeMap<String, String>>,
) -> Result<Fit, Unresolved> {
    let by_label = term
        .match_expressions
        .iter()
        .flatten()
        .map(|rule| (rule, "kubernetes.io/hostname", labels));
    let by_field = term.match_fields.iter().flatten().map(|rule| (rule, "metadata.name", None));
    let fits = by_label.chain(by_field).map(|(rule, key_of_name, known)| {
        let value = known.map_or(Some(node), |it| it.get(&rule.key).map(String::as_str));
        match holds(rule, value)? {
            _ if known.is_none() && rule.key != key_of_name => Ok(Fit::Unknown),
            true => Ok(Fit::Yes),
            false => Ok(Fit::No),
        }
    });
    // An empty term selects no node.
    Ok(fits.collect::<Result<Vec<_>, _>>()?.into_iter().min().unwrap_or(Fit::No))
}

fn holds(rule: &api::NodeSelectorRequirement, value: Option<&str>) -> Result<bool, Unresolved> {
    let values = rule.values.as_deref().unwrap_or_default();
    let listed = values.iter().any(|listed| Some(listed.as_str()) == value);
    let numbers = || Some((value?.parse::<i64>().ok()?, values.first()?.parse::<i64>().ok()?));
    Ok(match rule.operator.as_str() {
        "In" => listed,
        "NotIn" => !listed,
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => numbers().is_some_and(|(value, bound)| value > bound),
        "Lt" => numbers().is_some_and(|(value, bound)| value < bound),
        other => return Err(invalid(format!("unknown node affinity operator {}", quoted(other)))),
    })
}
