//! The interpreter and the binary on the real kernel. Each test runs in a mount namespace of its
//! own, on a scratch tmpfs; see [`sandbox`].

#![expect(clippy::unwrap_used, reason = "a fixture that fails should fail its test")]

mod fixtures;
mod recorded_lines;
mod sandbox;

mod block;
mod capture;
mod config;
mod confinement;
mod control;
mod daemon;
mod disks;
mod doctor;
mod effects;
mod groups;
mod growth;
mod kinds;
mod kubelet;
mod manifests;
mod metrics;
mod nfs;
mod once;
mod recording;
mod roots;
mod selinux;
mod service;
mod sweep;
mod torture;
mod updates;
