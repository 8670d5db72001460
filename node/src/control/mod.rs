//! The control API: HTTP and JSON on a Unix socket in the root. The daemon serves it, and the other
//! commands are its clients.

pub(crate) mod api;
pub(crate) mod client;
pub(crate) mod http;
pub(crate) mod oci;
pub(crate) mod socket;
