//! The vocabulary that the mountright engine shares with its interpreters.
//!
//! A source of pods speaks in [`Event`]s. The engine asks for [`Effect`]s, and an interpreter
//! answers each with an [`Outcome`]. [`layout`] says where everything lives on disk. Nothing here
//! does I/O but the `manifests` module, which is behind the feature of that name.

#![no_std]

extern crate alloc;
#[cfg(any(test, feature = "manifests"))]
extern crate std;

mod cloud;
mod container;
mod effect;
mod event;
mod identity;
mod kind;
pub mod layout;
#[cfg(feature = "manifests")]
pub mod manifests;
mod mount;
mod names;
mod outcome;
mod path;
mod payload;
mod record;
mod serial;
mod spec;
mod text;

pub use cloud::{CloudCall, CloudReply, CloudStatus, CloudVolume, Holder, NewVolume};
pub use container::{
    Container, ContainerLabel, Label, Part, Propagation, RecursiveReadOnly, SubPath, VolumeMount,
};
pub use effect::{
    AtMount, BusProbe, CsiCall, Disk, Effect, EffectKind, Grant, MountedDisk, Removal, Unnamed,
};
pub use event::Event;
pub use identity::{CsiVolume, Plugin, Slot, StageFolder, UniqueName};
pub use kind::{
    Cinder, Content, ContentKind, ContextMount, Csi, HostPath, HostPathType, Local, Medium,
    NfsExport, NfsServer, Provenance, Republish, VolumeKind,
};
pub use mount::{MountOption, MountOptions, MountSpec, Store};
pub use names::{
    CinderId, ContainerName, DiskId, DriverName, FileName, FsType, InnerName, InstanceId,
    InvalidName, NodeName, ObjectName, OuterName, PodUid, SourceId, VolumeHandle,
};
pub use outcome::{
    Containers, DiskContent, Entry, Error, ErrorKind, FileKind, MountMatch, NodeStatus, Outcome,
    Tenancy,
};
pub use path::{Anchor, Component, Mode, Path, RelativePath};
pub use payload::{
    Field, Item, Keys, MissingContent, ObjectData, ObjectKind, ObjectRef, Payload, PayloadFile,
    Projection,
};
pub use record::{BlockRecord, Lifecycle, PublishRecord, Record, RecordError, RecordKind};
pub use spec::{
    Access, AccessMode, Attach, Claim, FsGroup, GroupPolicy, Persistent, Pod, PodPhase, PodVolume,
    Resize, Unresolved, VolumeSpec,
};
