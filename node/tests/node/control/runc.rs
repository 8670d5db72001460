//! The example that runs a real container.

use std::path::Path;
use std::process::Command;

use super::BINARY;
use crate::sandbox::{Ran, isolated_as_root, sh};

#[test]
fn a_runc_container_runs_on_the_mounts_of_a_held_pod() {
    isolated_as_root(|node| {
        sh("mkdir tmp");
        let folder = Path::new(BINARY).parent().unwrap().display();
        let path = format!("{folder}:{}:/usr/sbin:/sbin", std::env::var("PATH").unwrap());
        let mut script = Command::new("timeout");
        script.args(["60", concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/runc/run")]);
        script.env("PATH", path).env("TMPDIR", node.dir.join("tmp"));
        let ran = Ran::from(script.output().unwrap());
        let expected = [
            "default/demo: ready",
            "default/demo: held",
            "default/demo: deleted, and kept",
            "hello from a ConfigMap",
            "groups: 0 4000",
            "written through a subPath",
            "touch: /work/file: Read-only file system",
            "default/demo: released",
            "demo: gone",
        ];
        assert_eq!((ran.code, ran.out.lines().collect()), (0, expected.to_vec()), "{}", ran.log);
        assert_eq!(sh("ls -A tmp"), "");
    });
}
