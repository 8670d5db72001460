//! That the strict driver notices what it is there to notice. In `recorded` and `csi`, the kubelet
//! shows that it accepts what it should.

use std::fs;

use prost::Message;
use serde_json::json;

use crate::harness::{DISKS, Driver, FOLDERS, Lab, Manager, PodSpec, ROOT, until};

#[path = "../../../../node/src/csi/wire.rs"]
#[allow(dead_code, reason = "only a few requests are sent")]
mod wire;

fn send(lab: &Lab, driver: &Driver<'_>, method: &str, request: &impl Message) {
    let (body, file) = (request.encode_to_vec(), lab.data("request"));
    let length = u32::try_from(body.len()).unwrap().to_be_bytes();
    fs::write(&file, [&[0][..], &length, &body].concat()).unwrap();
    lab.sh(&format!(
        "curl -so /dev/null --http2-prior-knowledge --unix-socket plugins/{}/csi.sock \
         -H 'content-type: application/grpc' --data-binary @{file} localhost/csi.v1.Node/{method}",
        driver.name
    ));
}

#[test]
fn it_refuses_calls_out_of_order_and_sees_the_kubelet_let_a_staged_disk_go() {
    Lab::run(|lab| {
        lab.start(Manager::Kubelet);
        let (folders, disks) = (lab.folder_driver(), lab.disk_driver());
        lab.csi_claim(FOLDERS, "folder", json!({}));
        lab.csi_claim(DISKS, "disk", json!({}));
        let pod = lab.ready_pod(PodSpec::new("web").claim("folder").claim("disk"));

        let staging = format!("{ROOT}/{}/globalmount", folders.staging_dir("folder"));
        let volume_capability = Some(wire::VolumeCapability {
            block: None,
            mount: Some(wire::MountVolume::default()),
            access_mode: Some(wire::AccessMode { mode: wire::Sharing::SingleNodeWriter.into() }),
        });
        let stage = wire::StageRequest {
            volume_id: "other".into(),
            staging_target_path: staging.clone(),
            volume_capability: volume_capability.clone(),
            ..Default::default()
        };
        let publish = wire::PublishRequest {
            volume_id: "other".into(),
            staging_target_path: staging.clone(),
            target_path: lab.data("target"),
            volume_capability,
            ..Default::default()
        };
        let unstage = wire::PathRequest { volume_id: "folder".into(), path: staging };
        send(lab, &disks, "NodeStageVolume", &stage);
        send(lab, &folders, "NodePublishVolume", &publish);
        send(lab, &folders, "NodeUnstageVolume", &unstage);
        assert_eq!(disks.take_refusals(), ["NodeStageVolume other: it is not attached"]);
        assert_eq!(
            folders.take_refusals(),
            [
                "NodePublishVolume other: it has not been staged there since the boot",
                "NodeUnstageVolume folder: it is still published",
            ]
        );

        disks.set_fault("NodeUnstageVolume", "disk", "hang-before");
        lab.delete(&pod);
        disks.await_call("NodeUnstageVolume", "disk", "Hangs");
        lab.await_gone(&pod);
        lab.kill_manager();
        lab.start(Manager::Kubelet);
        until("the disk is detached", || lab.api.list("VolumeAttachment").is_empty());
        assert_eq!(disks.take_refusals()[0], "Detach disk: it is detached while staged");
    });
}
