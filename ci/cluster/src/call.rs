//! Requests as JSON, in the form in which Go prints them, so that they compare with recordings.

use serde_json::{Value, json};

use crate::wire::{
    ExpandRequest, PathRequest, PublishRequest, RegistrationStatus, StageRequest, VolumeCapability,
};

pub(crate) trait Call {
    fn fields(&self, method: &str) -> Value;

    fn to_json(&self, method: &str) -> Value {
        without_defaults(self.fields(method))
    }
}

fn without_defaults(mut value: Value) -> Value {
    let defaults = [Value::Null, json!(""), json!(false), json!([]), json!({})];
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|_, field| !defaults.contains(field));
    }
    value
}

fn capability(capability: Option<&VolumeCapability>) -> Value {
    let Some(VolumeCapability { block, mount, access_mode }) = capability else {
        return Value::Null;
    };
    let mut access = json!({});
    if block.is_some() {
        access["Block"] = json!({});
    }
    if let Some(mount) = mount {
        access["Mount"] = without_defaults(json!({
            "fs_type": mount.fs_type,
            "mount_flags": mount.mount_flags,
            "volume_mount_group": mount.volume_mount_group,
        }));
    }
    json!({"AccessType": access, "access_mode": {"mode": access_mode.as_ref().map(|it| it.mode)}})
}

impl Call for () {
    fn fields(&self, _: &str) -> Value {
        json!({})
    }
}

impl Call for RegistrationStatus {
    fn fields(&self, _: &str) -> Value {
        json!({"plugin_registered": self.plugin_registered, "error": self.error})
    }
}

impl Call for StageRequest {
    fn fields(&self, _: &str) -> Value {
        json!({
            "volume_id": self.volume_id,
            "publish_context": self.publish_context,
            "staging_target_path": self.staging_target_path,
            "volume_capability": capability(self.volume_capability.as_ref()),
            "secrets": self.secrets,
            "volume_context": self.volume_context,
        })
    }
}

impl Call for PublishRequest {
    fn fields(&self, _: &str) -> Value {
        json!({
            "volume_id": self.volume_id,
            "publish_context": self.publish_context,
            "staging_target_path": self.staging_target_path,
            "target_path": self.target_path,
            "volume_capability": capability(self.volume_capability.as_ref()),
            "readonly": self.readonly,
            "secrets": self.secrets,
            "volume_context": self.volume_context,
        })
    }
}

impl Call for PathRequest {
    fn fields(&self, method: &str) -> Value {
        let path = match method {
            "NodeUnstageVolume" => "staging_target_path",
            "NodeUnpublishVolume" => "target_path",
            _ => "volume_path",
        };
        json!({"volume_id": self.volume_id, path: self.path})
    }
}

impl Call for ExpandRequest {
    fn fields(&self, _: &str) -> Value {
        let range = self.capacity_range.as_ref();
        json!({
            "volume_id": self.volume_id,
            "volume_path": self.volume_path,
            "capacity_range": range.map(|it| json!({"required_bytes": it.required_bytes})),
            "staging_target_path": self.staging_target_path,
            "volume_capability": capability(self.volume_capability.as_ref()),
            "secrets": self.secrets,
        })
    }
}
