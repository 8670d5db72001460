//! Manifests in, specs out, through the public API.

#![expect(clippy::unwrap_used, reason = "a fixture that does not load should fail its test")]

mod catalog;
mod cinder;
mod claims;
mod downward;
mod folders;
mod forms;
mod growth;
mod limits;
mod mistakes;
mod mounts;
mod pods;
mod projected;
mod security;
mod sizes;
mod storage;
mod volumes;

use mountright_model::manifests::{Catalog, Context, ManifestFile, Missing, ResolvedPod};
use mountright_model::{
    Content, OuterName, PodVolume, SourceId, Unresolved, VolumeKind, VolumeSpec,
};

fn context() -> Context {
    Context::new(SourceId::new("files").unwrap())
}

fn standing_in() -> Context {
    let mut context = context();
    context.missing = Missing::StandIn;
    context
}

fn file(name: &str, text: impl AsRef<[u8]>) -> ManifestFile {
    ManifestFile::parse(name.as_ref(), text.as_ref()).unwrap()
}

fn catalog(text: impl AsRef<[u8]>) -> Catalog {
    Catalog::new([file("m.yaml", text)])
}

/// The message for a file that is refused.
fn refusal(text: impl AsRef<[u8]>) -> String {
    ManifestFile::parse("m.yaml".as_ref(), text.as_ref()).unwrap_err().to_string()
}

fn only_pod_in(context: &Context, text: &str) -> ResolvedPod {
    let [pod] = catalog(text).pods(context).try_into().unwrap();
    pod
}

fn only_pod(text: &str) -> ResolvedPod {
    only_pod_in(&context(), text)
}

fn pod_names(catalog: &Catalog) -> Vec<String> {
    catalog.pods(&context()).iter().map(|pod| pod.pod.name.to_string()).collect()
}

/// A document of one line in the core group.
fn object(kind: &str, metadata: &str, rest: &str) -> String {
    format!("--- {{apiVersion: v1, kind: {kind}, metadata: {{{metadata}}}, {rest}}}\n")
}

/// The pod `p` with the fields `spec`.
fn pod(spec: &str) -> String {
    object("Pod", "name: p", &format!("spec: {{{spec}}}"))
}

/// `count` copies of `text`, each with its number in place of `#`.
fn times(count: usize, text: &str) -> String {
    (0..count).map(|index| text.replace('#', &index.to_string())).collect()
}

const MOUNT: &str = "volumeMounts: [{name: v, mountPath: /v}]";

/// The pod `p`, which mounts the volume `v` with the fields `source`.
fn pod_with(source: &str) -> String {
    pod(&format!("containers: [{{name: c, {MOUNT}}}], volumes: [{{name: v, {source}}}]"))
}

fn volume(pod: &ResolvedPod, name: &str) -> Result<VolumeSpec, Unresolved> {
    match &pod.pod.volumes[&OuterName::new(name).unwrap()] {
        PodVolume::Resolved(spec) => Ok((**spec).clone()),
        PodVolume::Unresolved(reason) => Err(reason.clone()),
    }
}

/// The volume `v` of the one pod in `text`.
fn v(text: &str) -> Result<VolumeSpec, Unresolved> {
    volume(&only_pod(text), "v")
}

fn content(volume: Result<VolumeSpec, Unresolved>) -> Content {
    let VolumeKind::Content(content) = volume.unwrap().kind else { panic!("it holds no files") };
    content
}

/// Each file of the volume `v`, as `PATH MODE CONTENT`.
fn files_in(context: &Context, text: &str) -> Vec<String> {
    let (catalog, content) = (catalog(text), content(volume(&only_pod_in(context, text), "v")));
    let files = content.payload.files(|object| Ok(catalog.object(object))).unwrap();
    let files =
        files.iter().map(|(path, file)| (path, file.mode, str::from_utf8(file.bytes).unwrap()));
    files.map(|(path, mode, text)| format!("{path} {mode:?} {text}")).collect()
}

fn files(text: &str) -> Vec<String> {
    files_in(&context(), text)
}

fn invalid(cause: &str) -> Result<VolumeSpec, Unresolved> {
    Err(Unresolved::Invalid(cause.into()))
}

fn unsupported(what: &str) -> Result<VolumeSpec, Unresolved> {
    Err(Unresolved::Unsupported(what.into()))
}

#[track_caller]
fn assert_invalid(volume: Result<VolumeSpec, Unresolved>, part: &str) {
    assert!(
        matches!(&volume, Err(Unresolved::Invalid(cause)) if cause.contains(part)),
        "{part}: {volume:?}"
    );
}
