//! SELinux's `context` option, down to the mount call. Whether the kernel takes it is left open,
//! since that depends on the machine's policy.

use std::process::Command;

use mountright_model::{InnerName, Label, Medium, VolumeKind, VolumeSpec};

use crate::fixtures::{Loop, claim, local, pod, volume};
use crate::nfs::{FAKE_MOUNT, want_claim};
use crate::sandbox::{isolated, isolated_as_root, read, sh};

/// The comma must not be taken for the end of the option.
const LABEL: &str = "system_u:object_r:container_file_t:s0:c1,c2";

/// The option that the engine makes of [`LABEL`], quoted for YAML.
fn context_option() -> String {
    let mut spec =
        VolumeSpec::new(InnerName::new("v").unwrap(), VolumeKind::EmptyDir(Medium::Disk));
    spec.label = Some(Label::try_from(LABEL.to_owned()).unwrap());
    spec.mount_options().iter().map(|option| format!("'{}'", option.expose())).collect()
}

#[test]
fn a_label_reaches_a_disks_mount_call_whole_and_is_never_dropped_to_make_it_succeed() {
    isolated_as_root(|node| {
        sh("mkfs.ext4 -q image 8M");
        let disk = Loop::attach("image");
        let options = format!("noatime, {}, discard", context_option());
        node.put("data", &local("data", &disk.path, "ext4", &options));
        node.put("web", &pod("web", &[("v", &claim("data"))]));
        let run = node.command("manifests", &["--once"]);
        let mut traced = Command::new("strace");
        traced.args(["-f", "-s", "200", "-e", "trace=mount", "-o", "trace"]);
        traced.arg(run.get_program()).args(run.get_args());
        let ran = traced.output().expect("this test needs `strace`");

        let trace = read("trace");
        let start = format!(r#"mount("{}", "/proc/self/fd/"#, disk.path);
        let after_target = |line: &str| {
            Some(line.split_once(&start)?.1.trim_start_matches(char::is_numeric).to_owned())
        };
        let calls: Vec<_> = trace.lines().filter_map(after_target).collect();
        let expected = format!(r#"", "ext4", MS_NOATIME, "context=\"{LABEL}\",discard""#);
        assert!(!calls.is_empty(), "{trace}{ran:?}");
        assert!(calls.iter().all(|call| call.starts_with(&expected)), "{calls:#?}");
    });
}

#[test]
fn a_label_reaches_an_exports_mount_call_whole() {
    isolated(|node| {
        node.fake_tool("mount", FAKE_MOUNT);
        want_claim(node, &format!("hard, {}", context_option()));
        node.once(&[], 0);
        let target = volume("web", "nfs", "data");
        let options = format!("context=\"{LABEL}\",hard");
        let expected = format!("-t\nnfs\n-o\n{options}\n--\nfiles.invalid:/export\n{target}\n");
        assert_eq!(read("calls"), expected);
    });
}
