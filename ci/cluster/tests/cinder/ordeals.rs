//! A claim's whole life under kills, a cloud that is slow or fails, and tokens that expire.

use crate::harness::{Fate, OpenStack, Story, VOLUME, linger, read, text, until};
use crate::life::{Life, Stage};

/// The cloud's operations in a stage, in their order.
fn operations(stage: Stage) -> &'static [&'static str] {
    match stage {
        Stage::Provision => &["create"],
        Stage::Mount => &["connect", "attach"],
        Stage::Move => &["detach"],
        Stage::Grow => &["extend", "grow"],
        Stage::Delete => &["delete"],
    }
}

#[test]
fn a_claim_outlives_a_kill_at_each_step() {
    Story::run(|story| {
        let mut life = Life::new(story, "demo", Fate::KilledAtEachStep);
        for stage in Stage::ALL {
            life.pass(stage);
            let kills = life.daemons().map(|it| it.take_kills()).concat();
            println!("{stage:?}: {} kills", kills.len());
            let landmarks: &[[&str; 2]] = match stage {
                Stage::Provision => &[["POST", "/volumes"], ["POST", "/persistentvolumes"]],
                Stage::Mount => {
                    &[["POST", "attachments"], ["execve", "mkfs.xfs"], ["mount", "xfs"]]
                }
                Stage::Move => &[["umount", ""], ["DELETE", "attachments"], ["mount", "MS_BIND"]],
                Stage::Grow => &[["POST", "/action"], ["PATCH", "/status"], ["execve", "growfs"]],
                Stage::Delete => &[["DELETE", "/volumes/"], ["DELETE", "/persistentvolumes/"]],
            };
            for [call, words] in landmarks {
                let was_hit = kills.iter().any(|it| it.starts_with(call) && it.contains(words));
                assert!(was_hit, "{stage:?} had no kill at {call} {words}: {kills:#?}");
            }
        }
    });
}

/// This one also shows that an application credential serves for all that a password does.
#[test]
fn a_claim_outlives_each_hold_with_a_kill_in_it() {
    Story::run(|story| {
        let mut life = Life::new(story, "demo-app", Fate::Spared);
        for stage in Stage::ALL {
            let holds: Vec<_> = operations(stage).iter().map(|it| format!("hold-{it}")).collect();
            holds.iter().for_each(|hold| story.cloud.set(hold));
            life.begin(stage);
            for hold in &holds {
                story.cloud.await_hit(hold);
                life.daemons().into_iter().for_each(|daemon| daemon.restart());
                linger();
                assert!(!life.seems_done(stage), "{stage:?} seems done under {hold}");
                assert_eq!(story.cloud.hits(hold), 1, "it was asked for again under {hold}");
                story.cloud.clear(hold);
            }
            life.finish(stage);
        }
    });
}

#[test]
fn a_claim_outlives_each_failure() {
    Story::run(|story| {
        let (mut life, cloud) = (Life::new(story, "demo", Fate::Spared), &story.cloud);
        let clear = |life: &Life<'_>, stage, switch| {
            cloud.await_hit(switch);
            assert!(!life.seems_done(stage), "{stage:?} seems done under {switch}");
            cloud.clear(switch);
        };

        cloud.set("fail-create");
        life.begin(Stage::Provision);
        story.await_warning("data", "ProvisioningFailed", &["could not make volume"]);
        clear(&life, Stage::Provision, "fail-create");
        life.finish(Stage::Provision);

        cloud.set("fail-connect");
        cloud.set("fail-attach");
        life.begin(Stage::Mount);
        story.await_warning("first", "FailedAttachVolume", &["failed to attach"]);
        clear(&life, Stage::Mount, "fail-connect");
        clear(&life, Stage::Mount, "fail-attach");
        life.finish(Stage::Mount);

        cloud.set("fail-detach");
        life.begin(Stage::Move);
        until("the failure is logged", || life.a.daemon.log().contains("failed to detach"));
        clear(&life, Stage::Move, "fail-detach");
        life.finish(Stage::Move);

        // These two leave a status that only an administrator can clear.
        cloud.set("fail-extend");
        life.begin(Stage::Grow);
        story.await_warning("data", "VolumeResizeFailed", &["error_extending"]);
        clear(&life, Stage::Grow, "fail-extend");
        cloud.reset(&life.volume);
        life.finish(Stage::Grow);

        let object = story.api.list(VOLUME).remove(0);
        cloud.set("fail-delete");
        life.begin(Stage::Delete);
        story.await_warning(
            text(&object["metadata"]["name"]),
            "VolumeFailedDelete",
            &["error_deleting"],
        );
        clear(&life, Stage::Delete, "fail-delete");
        cloud.reset(&life.volume);
        life.finish(Stage::Delete);
    });
}

#[test]
fn a_claim_outlives_its_daemons_tokens() {
    Story::run(|story| {
        let logins = || read(OpenStack::file("log/keystone")).matches("POST /brief").count();
        let mut life = Life::new(story, "demo-brief", Fate::Spared);
        for stage in Stage::ALL {
            // Every token so far runs out in mid-operation, the one that began it included.
            let hold = format!("hold-{}", operations(stage)[0]);
            story.cloud.set(&hold);
            life.begin(stage);
            story.cloud.await_hit(&hold);
            let before = logins();
            let youngest = OpenStack::token("demo-brief");
            until("the tokens have expired", || !OpenStack::accepts(&youngest));
            story.cloud.clear(&hold);
            life.finish(stage);
            assert!(logins() > before + 1, "no daemon logged in again");
        }
        for daemon in life.daemons() {
            assert!(!daemon.log().contains("Unauthorized"), "{}", daemon.log());
        }
    });
}
