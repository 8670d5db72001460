//! `inspect`, `clean` and `capture` on the root of a real kubelet.

mod bystanders;
mod capture;
mod command;
mod healthy;
mod kubelet;
mod stuck;
mod symptoms;
mod trace;
