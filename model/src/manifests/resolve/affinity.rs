//! A PersistentVolume's node affinity, against a node of which only the name is known.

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
            fit = fit.max(term_fit(term, node.as_str())?);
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

fn term_fit(term: &api::NodeSelectorTerm, node: &str) -> Result<Fit, Unresolved> {
    let labels =
        term.match_expressions.iter().flatten().map(|rule| (rule, "kubernetes.io/hostname"));
    let fields = term.match_fields.iter().flatten().map(|rule| (rule, "metadata.name"));
    let fits = labels.chain(fields).map(|(rule, known_key)| match holds(rule, node)? {
        _ if rule.key != known_key => Ok(Fit::Unknown),
        true => Ok(Fit::Yes),
        false => Ok(Fit::No),
    });
    // An empty term selects no node.
    Ok(fits.collect::<Result<Vec<_>, _>>()?.into_iter().min().unwrap_or(Fit::No))
}

fn holds(rule: &api::NodeSelectorRequirement, value: &str) -> Result<bool, Unresolved> {
    let values = rule.values.as_deref().unwrap_or_default();
    let listed = values.iter().any(|listed| listed == value);
    let numbers = || Some((value.parse::<i64>().ok()?, values.first()?.parse::<i64>().ok()?));
    Ok(match rule.operator.as_str() {
        "In" => listed,
        "NotIn" => !listed,
        "Exists" => true,
        "DoesNotExist" => false,
        "Gt" => numbers().is_some_and(|(value, bound)| value > bound),
        "Lt" => numbers().is_some_and(|(value, bound)| value < bound),
        other => return Err(invalid(format!("unknown node affinity operator {}", quoted(other)))),
    })
}
