//! The engine through its public interface, one behaviour to a test.
//!
//! [`driver::Driver`] plays the interpreter on a small fake host. Every order of events is the
//! model checker's concern; these tests pin down what happens in one.

#![cfg(test)]

mod attachment;
mod block;
mod cinder;
mod cleaning;
mod content;
mod csi;
mod csi_block;
mod csi_drivers;
mod csi_growth;
mod desired;
mod disks;
mod driver;
mod exclusion;
mod groups;
mod growth;
mod host;
mod label_problems;
mod labels;
mod nfs;
mod orphans;
mod plain_volumes;
mod reconstruction;
mod retries;
mod specs;
mod status;
mod sub_paths;
mod teardown;
