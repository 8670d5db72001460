//! Kubernetes manifests, read into specs.
//!
//! [`ManifestFile`] reads one file and checks what can be checked without the others. A
//! [`Catalog`] joins files, and resolves each pod's volumes against the objects in all of them.
//!
//! ```
//! use mountright_model::SourceId;
//! use mountright_model::manifests::{Catalog, Context, ManifestFile};
//!
//! let yaml = "
//! apiVersion: v1
//! kind: Pod
//! metadata: {name: web}
//! spec:
//!   containers: [{name: app, volumeMounts: [{name: cache, mountPath: /cache}]}]
//!   volumes: [{name: cache, emptyDir: {}}]
//! ";
//! let catalog = Catalog::new([ManifestFile::parse("web.yaml".as_ref(), yaml.as_bytes())?]);
//! let pods = catalog.pods(&Context::new(SourceId::new("files")?));
//! assert_eq!(pods[0].pod.name.to_string(), "default/web");
//! assert_eq!(pods[0].pod.volumes.len(), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod binding;
mod catalog;
mod context;
mod error;
mod file;
mod folder;
#[doc(hidden)]
pub mod live;
mod names;
mod objects;
mod resolve;
mod sub_path;
mod syntax;

pub use catalog::{Catalog, ResolvedPod};
pub use context::{Context, Missing};
pub use error::ManifestError;
pub use file::ManifestFile;
pub use folder::{is_manifest_name, list_folder};
pub use objects::{Origin, WorkloadKind};
pub use resolve::amounts::{quantity_bytes, quantity_millis};
pub use sub_path::{SubPathError, expand_sub_path};
pub use syntax::{TextError, decode_text};

/// What the standard prelude would bring, since the crate is `no_std`.
mod prelude {
    pub(super) use alloc::collections::{BTreeMap, BTreeSet};
    pub(super) use alloc::format;
    pub(super) use alloc::string::{String, ToString};
    pub(super) use alloc::sync::Arc;
    pub(super) use alloc::vec::Vec;
}
