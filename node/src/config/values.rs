//! The values of settings, which a flag and the file spell alike.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::str::FromStr;

use clap::ValueEnum;
use mountright_engine::Selinux;
use mountright_model::manifests::{quantity_bytes, quantity_millis};
use serde::Deserialize;

/// A path that is no slip of the pen.
#[derive(Clone, Debug)]
pub(crate) struct Place(pub(crate) PathBuf);

/// A Unix socket, as a path or as the kubelet's `unix://` URL.
#[derive(Clone, Debug)]
pub(crate) struct Endpoint(pub(crate) PathBuf);

#[derive(Clone, Copy, Debug)]
pub(super) struct Address(pub(super) SocketAddr);

#[derive(Clone, Copy, Debug)]
pub(super) struct Bytes(pub(super) u64);

#[derive(Clone, Copy, Debug)]
pub(super) struct Millis(pub(super) u64);

#[derive(Clone, Copy, Debug, ValueEnum, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Labels {
    /// None, as is right on a host without SELinux.
    Off,
    /// Those whose only access mode is ReadWriteOncePod.
    ReadWriteOncePod,
    /// Those with any one access mode.
    AnyAccessMode,
}

impl FromStr for Place {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.is_empty() {
            Err("a path cannot be empty".into())
        } else if text.starts_with(['~', '$']) {
            Err(format!("{text:?} is not expanded here: write the path in full"))
        } else {
            Ok(Self(text.into()))
        }
    }
}

impl FromStr for Endpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let path = text.strip_prefix("unix://").unwrap_or(text);
        if path.contains("://") || path.starts_with("unix:") {
            return Err(format!("{text:?} is not a socket's path, or unix:// and its path"));
        }
        path.parse().map(|Place(path)| Self(path))
    }
}

impl FromStr for Address {
    type Err = String;

    /// No name is looked up, and every interface must be asked for by its address.
    fn from_str(text: &str) -> Result<Self, String> {
        let local = |port| SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let address = match text.strip_prefix("localhost:") {
            Some(port) => port.parse().ok().map(local),
            None => text.parse().ok(),
        };
        address.map(Self).ok_or_else(|| {
            format!("{text:?} is not an IP address and a port, such as 127.0.0.1:9810 or [::]:9810")
        })
    }
}

impl FromStr for Bytes {
    type Err = String;

    /// Kubernetes takes `64m` for a thousandth of 64 bytes, which nobody means.
    fn from_str(text: &str) -> Result<Self, String> {
        let bytes = quantity_bytes(text).filter(|it| *it > 0 && !text.ends_with(['m', 'u', 'n']));
        bytes.map(Self).ok_or_else(|| format!("{text:?} is not a size such as 64Mi or 1G"))
    }
}

impl FromStr for Millis {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let millis = quantity_millis(text).filter(|it| *it > 0);
        millis.map(Self).ok_or_else(|| format!("{text:?} is not an amount such as 250m or 2"))
    }
}

impl From<Labels> for Selinux {
    fn from(labels: Labels) -> Self {
        match labels {
            Labels::Off => Self::Off,
            Labels::ReadWriteOncePod => Self::ReadWriteOncePod,
            Labels::AnyAccessMode => Self::AnyAccessMode,
        }
    }
}
