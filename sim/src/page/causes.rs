//! Which steps a violation rests on.
//!
//! The graph has a node for each *change* that a step made, and an edge to each earlier change
//! that it read. So a step that serves several pods at once, such as a restart, joins none of
//! their histories. The chain is the steps that have a change among the violation's ancestors.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Walker};

use super::footprint::{Aspect, Fact, Read, Tracker, resets_manager};
use super::scope::Scope;
use crate::inspect::Change;
use crate::property::{Breach, Property};
use crate::setting::Setting;
use crate::story::Scene;

/// For each step, by its position in the run.
#[derive(Debug)]
pub(super) struct Causes {
    /// The earlier steps that it read from. On the chain, only what bears on the violation counts.
    pub(super) direct: Vec<BTreeSet<usize>>,
    pub(super) chain: BTreeSet<usize>,
    /// The steps whose changes the violation itself consists of.
    pub(super) last: BTreeSet<usize>,
}

pub(super) fn trace(
    setting: &Setting,
    steps: &[(&Scene, Vec<Change>)],
    breach: Option<&Breach>,
) -> Causes {
    let (mut graph, mut tracker) = (DiGraph::<usize, ()>::new(), Tracker::new(setting));
    let mut latest = BTreeMap::<Fact, NodeIndex>::new();
    let find = |latest: &BTreeMap<Fact, NodeIndex>, reads: &[Read]| -> Vec<NodeIndex> {
        let is_read = |fact: &Fact| reads.iter().any(|read| read.covers(setting, *fact));
        latest.iter().filter(|(fact, _)| is_read(fact)).map(|(_, node)| *node).collect()
    };
    for (step, (scene, changes)) in steps.iter().enumerate() {
        let mut written = Vec::new();
        for (fact, reads) in tracker.footprint(scene, changes) {
            let node = graph.add_node(step);
            graph.extend_with_edges(find(&latest, &reads).into_iter().map(|cause| (node, cause)));
            written.push((fact, node));
        }
        if resets_manager(setting, &scene.action) {
            latest.retain(|(aspect, _), _| !aspect.is_in_memory());
        }
        latest.extend(written);
    }

    let verdict = graph.add_node(steps.len());
    let mut last = BTreeSet::new();
    if let (Some(breach), Some((scene, _))) = (breach, steps.last()) {
        let evidence = find(&latest, &evidence(setting, breach, scene));
        last.extend(evidence.iter().map(|node| graph[*node]));
        // The step that breaks a safety property is a part of it, even if it left no trace.
        last.extend((!breach.0.is_liveness()).then_some(steps.len() - 1));
        graph.extend_with_edges(evidence.into_iter().map(|cause| (verdict, cause)));
    }
    let ancestors: BTreeSet<_> = Dfs::new(&graph, verdict).iter(&graph).skip(1).collect();
    let chain: BTreeSet<_> =
        ancestors.iter().map(|node| graph[*node]).chain(last.clone()).collect();

    let mut direct = vec![BTreeSet::new(); steps.len()];
    for node in graph.node_indices().filter(|node| *node != verdict) {
        if ancestors.contains(&node) || !chain.contains(&graph[node]) {
            direct[graph[node]].extend(graph.neighbors(node).map(|cause| graph[cause]));
        }
    }
    Causes { direct, chain, last }
}

/// What the judge read to find the breach. A breaking step alone would not do: what it overlooked,
/// such as a mount, is just what it did not read.
fn evidence(setting: &Setting, (property, why): &Breach, last: &Scene) -> Vec<Read> {
    use Aspect::{Attachment, Belief, Containers, Heard, InUse, Process, Reported, Storage, Wish};
    let is_harm = last.before.host.history.harm != last.after.host.history.harm;
    let actor = last.action.work().map(|work| Scope::of(setting, work.subject));
    let named = named_in(setting, why);
    let scopes = match actor {
        Some(scope) if is_harm || named.is_empty() => vec![scope],
        _ if named.is_empty() => vec![Scope::NODE],
        _ => named,
    };

    let mut aspects = vec![Storage];
    let mut reads = vec![Read::Exactly(Aspect::Cleaner, Scope::NODE)];
    let work = |id| Read::Overlapping(Aspect::Work(id), Scope::NODE);
    match property {
        Property::DataSurvives
        | Property::NoFormatOverData
        | Property::EffectsRediscoverable
        | Property::CleaningStaysInBounds
        | Property::CleaningIsComplete => {}
        Property::NoTeardownUnderContainers => aspects.push(Containers),
        Property::InUseWhileMounted => aspects.extend([Attachment, InUse]),
        Property::OperationsInOrder => {
            aspects.extend(last.after.running.iter().map(|it| Aspect::Work(it.subject)));
        }
        Property::ReadyMeansRightStore
        | Property::ContentIsWhole
        | Property::SizeIsHonest
        | Property::BeliefIsSound => aspects.extend([Process, Heard, Belief]),
        Property::WantedBecomesReady
        | Property::UnwantedGoesAway
        | Property::ProgressWithoutApi
        | Property::TroubleStaysLocal
        | Property::SettlesQuietly => {
            // A goal is missed for all that did not happen, so everything around it counts.
            let around = [Wish, Containers, Attachment, InUse, Process, Heard, Belief, Reported];
            for scope in &scopes {
                reads.extend(around.map(|aspect| Read::Adjoining(aspect, *scope)));
            }
            if *property == Property::ProgressWithoutApi {
                aspects.push(Aspect::Outage);
            }
            let hung = last.after.running.iter().filter(|it| it.is_hung);
            reads.extend(hung.map(|it| work(it.subject)));
        }
    }
    for scope in scopes {
        reads.extend(aspects.iter().map(|aspect| Read::Overlapping(*aspect, scope)));
    }
    reads
}

/// The pods and volumes that a breach speaks of.
fn named_in(setting: &Setting, why: &str) -> Vec<Scope> {
    let words: Vec<_> = why.split([' ', ',', '/']).collect();
    let is_pod =
        |name: &str| words.windows(2).any(|it| matches!(it[0], "pod" | "pods") && it[1] == name);
    let pods: Vec<_> =
        (0..setting.pods.len()).filter(|id| is_pod(setting.pods[*id].uid.as_str())).collect();
    let volumes: Vec<_> = (0..setting.volumes.len())
        .filter(|id| words.contains(&setting.volumes[*id].name.as_str()))
        .collect();
    let uses =
        setting.uses().filter(|(pod, it)| pods.contains(pod) && volumes.contains(&it.volume));
    let uses: Vec<_> =
        uses.map(|(pod, it)| Scope { pod: Some(pod), volume: Some(it.volume) }).collect();
    match (uses.is_empty(), pods.is_empty()) {
        (false, _) => uses,
        (true, false) => pods.into_iter().map(Scope::pod).collect(),
        (true, true) => volumes.into_iter().map(Scope::volume).collect(),
    }
}
