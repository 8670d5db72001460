//! Measures `mountright-node` in the lab, beside the kubelet and beside itself on a smaller node.
//! `ci/benchmark-node` runs it, and `docs/performance.md` gives the method.

#![allow(clippy::unwrap_used, reason = "a benchmark fails by panicking")]

mod churn;
mod daemon;
#[path = "../../tests/e2e/harness/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod harness;
mod scale;
mod table;
mod versus;
mod workload;

use clap::{Parser, ValueEnum};

use crate::workload::Kind;

/// Prints rows of a Markdown table: work, ours, peer, ratio, target, verdict.
#[derive(Parser)]
#[command(name = "ci/benchmark-node")]
struct Options {
    #[arg(default_values = ["kubelet", "scale"])]
    parts: Vec<Part>,
    /// Cargo passes this to every benchmark.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// The next three.
    Kubelet,
    /// One pod, beside the kubelet.
    One,
    /// 100 pods at once, beside the kubelet.
    Hundred,
    /// Restarting and idling under 100 running pods, beside the kubelet.
    Running,
    /// 1,100 pods beside 110, and one more pod on a full node beside an empty one.
    Scale,
    /// The same with a CSI volume for each pod.
    ScaleCsi,
    /// 10 minutes of pods that come and go. It fails if the daemon grows.
    Churn,
}

impl Part {
    fn run(self) {
        match self {
            Self::Kubelet => {
                [Self::One, Self::Hundred, Self::Running].into_iter().for_each(Self::run)
            }
            Self::One => versus::one_pod(),
            Self::Hundred => versus::many_pods(),
            Self::Running => versus::running_pods(),
            Self::Scale => scale::run(Kind::Content),
            Self::ScaleCsi => scale::run(Kind::Csi),
            Self::Churn => churn::run(),
        }
    }
}

fn main() {
    Options::parse().parts.into_iter().for_each(Part::run);
}
