//! The external attacher: it carries out what the attach/detach controller decides.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::PersistentVolume;
use k8s_openapi::api::storage::v1::VolumeAttachment;
use kube::api::{ListParams, Patch, PatchParams, WatchEvent, WatchParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config, ResourceExt};
use serde_json::json;

use crate::driver::Driver;
use crate::wire::Map;

/// Keeps a deleted attachment until the driver has judged the deletion.
const FINALIZER: &str = "lab.invalid/attacher";

type Failure = Box<dyn Error + Send + Sync>;

pub(crate) fn publish_context() -> Map {
    [("labKey".to_owned(), "labValue".to_owned())].into()
}

pub(crate) async fn connect(kubeconfig: &Path) -> Result<Client, Box<dyn Error>> {
    let file = Kubeconfig::read_from(kubeconfig)?;
    Ok(Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?.try_into()?)
}

pub(crate) async fn run(driver: Arc<Driver>, client: Client) {
    loop {
        if let Err(error) = watch(&driver, &client).await {
            eprintln!("attacher: {error}");
        }
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
}

async fn watch(driver: &Driver, client: &Client) -> Result<(), Failure> {
    let attachments = Api::<VolumeAttachment>::all(client.clone());
    let list = attachments.list(&ListParams::default()).await?;
    let version = list.metadata.resource_version.unwrap_or_default();
    let mut events = attachments.watch(&WatchParams::default(), &version).await?.boxed();
    for attachment in list.items {
        serve(driver, client, attachment).await?;
    }
    while let Some(event) = events.try_next().await? {
        match event {
            WatchEvent::Added(it) | WatchEvent::Modified(it) => serve(driver, client, it).await?,
            WatchEvent::Error(status) => return Err(status.message.into()),
            WatchEvent::Deleted(_) | WatchEvent::Bookmark(_) => {}
        }
    }
    Ok(())
}

async fn serve(
    driver: &Driver,
    client: &Client,
    attachment: VolumeAttachment,
) -> Result<(), Failure> {
    if attachment.spec.attacher != driver.options.name {
        return Ok(());
    }
    let attachments = Api::<VolumeAttachment>::all(client.clone());
    let (name, how) = (attachment.name_any(), PatchParams::default());
    let volume = attachment.spec.source.persistent_volume_name.as_deref().unwrap_or_default();
    let volume = Api::<PersistentVolume>::all(client.clone()).get(volume).await?;
    let source = volume.spec.and_then(|spec| spec.csi);
    let id = source.ok_or("an attachment's volume is not CSI")?.volume_handle;
    if attachment.metadata.deletion_timestamp.is_some() {
        tokio::task::block_in_place(|| driver.detach(&id));
        let release = json!({"metadata": {"finalizers": null}});
        attachments.patch(&name, &how, &Patch::Merge(release)).await?;
    } else if attachment.finalizers().is_empty() {
        let hold = json!({"metadata": {"finalizers": [FINALIZER]}});
        attachments.patch(&name, &how, &Patch::Merge(hold)).await?;
    } else if !attachment.status.is_some_and(|status| status.attached) {
        tokio::task::block_in_place(|| driver.attach(&id))?;
        let done = json!({"status": {"attached": true, "attachmentMetadata": publish_context()}});
        attachments.patch_status(&name, &how, &Patch::Merge(done)).await?;
    }
    Ok(())
}
