//! What the provisioner refuses, and what it deletes and does not.

use serde_json::json;

use crate::harness::{CLAIM, Fate, Server, Story, VOLUME, linger, text, until};

const FAILED: &str = "ProvisioningFailed";

fn assert_nothing_is_made(story: &Story) {
    assert_eq!([story.cloud.volumes(), story.api.list(VOLUME)].concat(), [json!(0); 0]);
}

#[test]
fn a_bad_parameter_or_a_selector_is_told_and_makes_nothing() {
    Story::run(|story| {
        let _provisioner = story.provisioner("demo", Fate::Spared);
        let classes = [
            ("key", json!({"speed": "fast"}), ["\"speed\"", "mountright/cinder"]),
            ("type", json!({"Type": "gold"}), ["Volume type with name gold", "could not be found"]),
            ("zone", json!({"availability": "mars"}), ["'mars'", "is invalid"]),
        ];
        for (name, parameters, _) in &classes {
            story.class(name, json!({"parameters": parameters}));
            story.claim(name, json!({"storageClassName": name}));
        }
        story.claim("picky", json!({"selector": {}}));
        story.claim("shared", json!({"accessModes": ["ReadWriteMany"]}));
        classes.iter().for_each(|(name, _, words)| story.await_warning(name, FAILED, words));
        story.await_warning("picky", FAILED, &["selector"]);
        story.await_warning("shared", FAILED, &["ReadWriteMany"]);
        assert_nothing_is_made(story);
    });
}

#[test]
fn a_quota_is_told_and_makes_nothing_until_it_is_raised() {
    Story::run(|story| {
        let _provisioner = story.provisioner("demo", Fate::Spared);
        story.cloud.set_volume_quota(2);
        story.claim("data", json!({}));
        story.await_warning("data", FAILED, &["Maximum number of volumes allowed (2) exceeded"]);
        assert_nothing_is_made(story);

        story.cloud.set_volume_quota(3);
        let volume = story.await_bound("data");
        story.ask_for("data", "900Gi");
        story.await_warning("data", "VolumeResizeFailed", &["no room"]);
        story.ask_for("data", "2Ti");
        story.await_warning("data", "VolumeResizeFailed", &["quota"]);
        assert_eq!(story.bound("data").unwrap()["spec"]["capacity"]["storage"], "1Gi");
        assert_eq!(story.cloud.volume(&volume)["size"], 1);
        story.api.delete(CLAIM, "data");
        story.await_clean();
    });
}

#[test]
fn bad_credentials_are_told_and_make_nothing() {
    Story::run(|story| {
        let wrong = "{auth: {password: mistyped, application_credential_secret: mistyped}}";
        story.put("secure.yaml", &format!("clouds: {{demo: {wrong}, demo-app: {wrong}}}"));
        for cloud in ["demo", "demo-app"] {
            let provisioner = story.provisioner(cloud, Fate::Spared);
            story.claim(cloud, json!({}));
            story.await_warning(cloud, FAILED, &[cloud, "the credentials are not accepted"]);
            assert!(!provisioner.log().contains("mistyped"));
        }
        assert_nothing_is_made(story);
    });
}

#[test]
fn a_duplicate_is_deleted_and_a_strangers_or_a_retained_volume_is_not() {
    Story::run(|story| {
        let mut provisioner = story.provisioner("demo", Fate::Spared);
        let kept = json!({"reclaimPolicy": "Retain", "parameters": {"availability": "zone-b"}});
        story.class("kept", kept);
        story.claim("data", json!({"storageClassName": "kept"}));
        let volume = story.await_bound("data");
        let object = story.bound("data").unwrap();
        assert_eq!(story.cloud.volume(&volume)["availability_zone"], "zone-b");
        assert!(object["spec"]["nodeAffinity"].to_string().contains("zone-b"));

        // As a create does that lands late, here and in another cluster.
        let mut tags = story.cloud.volume(&volume)["metadata"].take();
        tags["mountright/provisional"] = tags["mountright/cluster"].clone();
        let mut others = Vec::new();
        provisioner.restart_after(|| {
            others.push(story.cloud.create(&tags));
            tags["mountright/cluster"] = "another".into();
            others.push(story.cloud.create(&tags));
        });
        until("the duplicate is gone", || story.cloud.volume(&others[0]).is_null());

        story.api.delete(CLAIM, "data");
        story.api.delete(VOLUME, text(&object["metadata"]["name"]));
        until("the PersistentVolume is gone", || story.api.list(VOLUME).is_empty());
        provisioner.restart();
        linger();
        for id in [&volume, &others[1]] {
            assert_eq!(story.cloud.volume(id)["status"], "available");
        }
    });
}

#[test]
fn a_volume_is_deleted_once_it_is_no_longer_attached() {
    Story::run(|story| {
        let _provisioner = story.provisioner("demo", Fate::Spared);
        story.claim("data", json!({}));
        let volume = story.await_bound("data");
        let object = story.bound("data").unwrap();
        story.cloud.attach(&volume, Server::B);
        story.api.delete(CLAIM, "data");
        let words = ["still attached", &Server::B.id(), "Volume status must be available"];
        story.await_warning(text(&object["metadata"]["name"]), "VolumeFailedDelete", &words);
        story.cloud.detach(&volume, Server::B);
        story.await_clean();
    });
}
