//! `/metrics`, `/healthz` and `/readyz`.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::AsRawFd;

use nix::mount::{MsFlags, mount};

use crate::fixtures::{Loop, MEMORY, claim, local, object, pod, volume, with_spec};
use crate::sandbox::{
    Running, Sandbox, assert_has, await_log, eventually, exists, isolated, isolated_as_root, read,
    sh,
};

const EMPTY_DIR: &str = r#""kubernetes.io/empty-dir""#;

struct Served {
    daemon: Running,
    address: String,
}

impl Served {
    fn start(node: &Sandbox, flags: &[&str]) -> Self {
        let mut command = node.command("manifests", &["--metrics-address", "127.0.0.1:0"]);
        command.args(flags).stderr(File::create("log").unwrap());
        let daemon = Running(command.spawn().unwrap());
        await_log("serving metrics address=");
        let log = read("log");
        let address = log.split_once("address=").unwrap().1.lines().next().unwrap().into();
        Self { daemon, address }
    }

    /// The status and the body.
    fn send(&self, request: &str) -> (u16, String) {
        let (mut stream, mut answer) = (TcpStream::connect(&self.address).unwrap(), String::new());
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.into())
    }

    fn get(&self, path: &str) -> (u16, String) {
        self.send(&format!("GET {path} HTTP/1.1\r\nHost: node\r\n\r\n"))
    }

    /// The value of the one series called `name` whose labels hold all of `labels`.
    fn value(&self, name: &str, labels: &[&str]) -> Option<f64> {
        let (_, text) = self.get("/metrics");
        let is_it = |line: &&str| {
            line.split(['{', ' ']).next() == Some(name) && labels.iter().all(|it| line.contains(it))
        };
        let lines: Vec<_> = text.lines().filter(is_it).collect();
        assert!(lines.len() < 2, "{lines:?}");
        Some(lines.first()?.rsplit(' ').next()?.parse().unwrap())
    }

    fn attempts(&self, operation: &str, status: &str) -> Option<f64> {
        let labels = [operation, status].map(|it| format!("\"{it}\""));
        self.value("storage_operation_duration_seconds_count", &[&labels[0], &labels[1]])
    }

    fn threads(&self) -> usize {
        fs::read_dir(format!("/proc/{}/task", self.daemon.0.id())).unwrap().count()
    }
}

#[test]
fn volumes_are_counted_and_timed_under_the_kubelets_names() {
    isolated(|node| {
        node.put(
            "web",
            &pod("web", &[("a", MEMORY), ("b", MEMORY), ("c", "configMap: {name: c}")]),
        );
        let served = Served::start(node, &[]);
        let volumes =
            |plugin, state| served.value("volume_manager_total_volumes", &[plugin, state]);
        eventually(|| volumes(EMPTY_DIR, "actual_state_of_world") == Some(2.));
        eventually(|| served.attempts("volume_mount", "fail-unknown").is_some());
        assert_eq!(volumes("configmap", "desired_state_of_world"), Some(1.));
        assert_eq!(volumes("configmap", "actual_state_of_world"), None);
        assert_eq!(served.value("volume_operation_total_seconds_count", &["configmap"]), None);

        let (_, text) = served.get("/metrics");
        let labels = r#"migrated="false",operation_name="volume_mount",status="success""#;
        let bucket = format!(
            "storage_operation_duration_seconds_bucket{{{labels},volume_plugin={EMPTY_DIR},le=\""
        );
        let bounds = text.lines().filter_map(|line| line.strip_prefix(&bucket)?.split('"').next());
        let expected = "0.1 0.25 0.5 1 2.5 5 10 15 25 50 120 300 600 +Inf";
        assert_eq!(bounds.collect::<Vec<_>>().join(" "), expected);
        let labels = format!(r#"operation_name="overall_volume_mount",plugin_name={EMPTY_DIR}"#);
        assert_has(&text, &format!("volume_operation_total_seconds_count{{{labels}}} 2\n"));
        assert_has(&text, "# TYPE reconstruct_volume_operations_total counter\n");

        node.put("c", &object("ConfigMap", "c", ""));
        eventually(|| {
            served.value("volume_operation_total_seconds_count", &["configmap"]) == Some(1.)
        });
        node.delete("web");
        eventually(|| !exists("root/pods/web"));
        let unmounts = ["volume_unmount", EMPTY_DIR];
        assert_eq!(served.value("storage_operation_duration_seconds_count", &unmounts), Some(2.));
        assert_eq!(volumes(EMPTY_DIR, "state"), None);
    });
}

#[test]
fn reconstruction_forced_cleanups_and_stuck_orphans_are_counted() {
    isolated(|node| {
        for name in ["busy", "odd"] {
            node.put(name, &pod(name, &[("mem", MEMORY)]));
        }
        node.once(&[], 0);
        sh("rm manifests/*; mkdir -p root/pods/odd/volumes/example.com~unknown/v");
        let open = File::create(volume("busy", "empty-dir", "mem/open")).unwrap();
        let served = Served::start(node, &[]);
        await_log("removed pod odd");
        await_log("cannot be removed");
        let expected = [
            ("reconstruct_volume_operations_total", 3.),
            ("reconstruct_volume_operations_errors_total", 1.),
            ("force_cleaned_failed_volume_operations_total", 1.),
            ("force_cleaned_failed_volume_operation_errors_total", 0.),
            ("kubelet_orphan_pod_cleaned_volumes", 1.),
            ("kubelet_orphan_pod_cleaned_volumes_errors", 1.),
        ];
        assert_eq!(expected.map(|(name, _)| (name, served.value(name, &[]).unwrap())), expected);
        drop(open);
        await_log("removed pod busy");
        assert_eq!(served.value("kubelet_orphan_pod_cleaned_volumes_errors", &[]), Some(0.));
    });
}

#[test]
fn selinux_labels_are_counted_and_only_a_problem_is_a_warning() {
    isolated(|node| {
        let spec = "spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteMany], \
            csi: {driver: d.example.com, volumeHandle: h}}";
        let objects = [
            object(
                "CSIDriver",
                "d.example.com",
                "spec: {attachRequired: false, seLinuxMount: true}",
            )
            .replace("v1", "storage.k8s.io/v1"),
            object("PersistentVolume", "data", spec),
            object("PersistentVolumeClaim", "data", "spec: {volumeName: data}"),
        ];
        node.put("data", &objects.concat());
        let put = |name, level| {
            let context = format!("securityContext: {{seLinuxOptions: {{level: '{level}'}}}}");
            node.put(name, &with_spec(&pod(name, &[("v", &claim("data"))]), &context));
        };
        put("first", "s0:c1,c2");
        let served = Served::start(node, &["--selinux", "any-access-mode"]);
        let count = |name| {
            let labels = r#"{access_mode="RWX",volume_plugin="kubernetes.io/csi/d.example.com"}"#;
            served.value(&format!("volume_manager_selinux_{name}_total"), &[labels])
        };
        eventually(|| count("volumes_admitted") == Some(1.));
        put("second", "s0:c3,c4");
        eventually(|| count("volume_context_mismatch_errors") == Some(1.));
        await_log("WARN volume data of pod second: another pod uses it with a different SELinux");
        assert!(!read("log").contains("WARN volume data of pod first"), "{}", read("log"));
        let wanted = [r#""kubernetes.io/csi:d.example.com""#, "desired"];
        assert_eq!(served.value("volume_manager_total_volumes", &wanted), Some(2.));
    });
}

fn want_directory(node: &Sandbox, name: &str) {
    sh(&format!("mkdir {name}; mount -t tmpfs -o size=1M,nr_inodes=50 none {name}"));
    sh(&format!("head -c 65536 /dev/zero >{name}/file"));
    let claimed = local(name, node.dir.join(name).display(), "ext4", "");
    let claimed = claimed.replace(
        &format!("Volume\nmetadata: {{name: {name}"),
        &format!("Volume\nmetadata: {{name: pv-{name}"),
    );
    let claimed = claimed.replace("volumeName: ", "volumeName: pv-");
    node.put(name, &(claimed + &pod(name, &[("v", &claim(name))])));
}

#[test]
fn a_claims_usage_is_reported_once_for_all_its_pods_and_goes_with_them() {
    isolated(|node| {
        want_directory(node, "data");
        node.put("reader", &pod("reader", &[("v", &claim("data"))]));
        let served = Served::start(node, &[]);
        eventually(|| read("log").matches("is ready").count() == 2);
        let labels = [r#"{namespace="default",persistentvolumeclaim="data"}"#];
        let stat = |name| served.value(&format!("kubelet_volume_stats_{name}"), &labels);
        eventually(|| stat("inodes").is_some());
        let expected = [
            ("capacity_bytes", 1048576.),
            ("used_bytes", 65536.),
            ("available_bytes", 983040.),
            ("inodes", 50.),
            ("inodes_used", 2.),
            ("inodes_free", 48.),
        ];
        assert_eq!(expected.map(|(name, _)| (name, stat(name).unwrap())), expected);
        let measurements = "kubelet_volume_metric_collection_duration_seconds_count";
        assert!(served.value(measurements, &[r#"{metric_source="statfs"}"#]).is_some());
        sh("rm manifests/*");
        eventually(|| stat("inodes").is_none());
    });
}

#[test]
fn a_block_volume_is_mapped_and_has_only_a_capacity() {
    isolated_as_root(|node| {
        let disk = Loop::blank("image", "8M");
        crate::block::want(node, &disk.path, &["web"]);
        let served = Served::start(node, &[]);
        eventually(|| served.value("kubelet_volume_stats_capacity_bytes", &[]) == Some(8388608.));
        assert_eq!(served.value("kubelet_volume_stats_used_bytes", &[]), None);
        node.delete("web");
        eventually(|| served.attempts("unmap_device", "success").is_some());
        assert_eq!(
            ["map_volume", "unmap_volume"].map(|it| served.attempts(it, "success")),
            [Some(1.); 2]
        );
    });
}

#[test]
fn a_growth_and_a_change_of_group_are_timed_apart_from_the_mount() {
    isolated_as_root(|node| {
        let disk = Loop::blank("image", "320M");
        sh(&format!("mkfs.xfs -q {0}; truncate -s 1G image; losetup -c {0}", disk.path));
        let web = with_spec(&pod("web", &[("v", &claim("data"))]), "securityContext: {fsGroup: 7}");
        node.put("web", &(local("data", &disk.path, "xfs", "") + &web));
        let served = Served::start(node, &[]);
        let names = ["volume_mount", "volume_fs_resize", "volume_apply_access_control"];
        eventually(|| names.map(|name| served.attempts(name, "success")) == [Some(1.); 3]);
        node.delete("web");
        eventually(|| served.attempts("unmount_device", "success") == Some(1.));
    });
}

#[test]
fn a_mount_that_hangs_holds_up_no_scrape_and_takes_one_thread() {
    isolated_as_root(|node| {
        want_directory(node, "fine");
        want_directory(node, "hung");
        let served = Served::start(node, &[]);
        eventually(|| read("log").matches("is ready").count() == 2);
        let at_rest = served.threads();
        let silent = File::options().read(true).write(true).open("/dev/fuse").unwrap();
        let data = format!("fd={},rootmode=40000,user_id=0,group_id=0", silent.as_raw_fd());
        let target = volume("hung", "local-volume", "pv-hung");
        mount(Some("none"), &*target, Some("fuse"), MsFlags::empty(), Some(&*data)).unwrap();

        eventually(|| served.value("kubelet_volume_stats_inodes", &["fine"]) == Some(50.));
        for _ in 0..20 {
            assert_eq!(served.value("kubelet_volume_stats_inodes", &["hung"]), None);
        }
        eventually(|| served.threads() <= at_rest + 1);
        assert!(!read("log").contains("cannot measure"));
        drop(silent);
        await_log("cannot measure a volume's usage claim=default/hung");
    });
}

#[test]
fn a_node_is_healthy_but_not_ready_while_a_source_cannot_be_read() {
    isolated(|node| {
        node.put("bad", "a: b: c");
        let served = Served::start(node, &[]);
        await_log("bad.yaml");
        assert_eq!(served.get("/healthz"), (200, "ok\n".into()));
        let (status, why) = served.get("/readyz");
        assert_eq!(status, 503);
        assert_has(&why, "/manifests has not listed all its pods");
        node.delete("bad");
        eventually(|| served.get("/readyz?verbose") == (200, "ok\n".into()));
    });
}

#[test]
fn a_node_is_not_ready_until_its_root_is_scanned() {
    isolated(|node| {
        node.once(&[], 0);
        sh("rm -rf root/pods; ln -s nowhere root/pods");
        let served = Served::start(node, &[]);
        eventually(|| served.get("/readyz") == (503, "the root has not been scanned\n".into()));
        sh("rm root/pods");
        eventually(|| served.get("/readyz").0 == 200);
    });
}

#[test]
fn clients_that_dawdle_or_talk_nonsense_keep_nobody_out() {
    isolated(|node| {
        let served = Served::start(node, &[]);
        let dawdle = |_| {
            let mut stream = TcpStream::connect(&served.address).unwrap();
            stream.write_all(b"GET /met").map(|()| stream).unwrap()
        };
        let _dawdlers: Vec<_> = (0..150).map(dawdle).collect();
        assert_eq!(served.get("/healthz").0, 200);
        assert_eq!(served.send("\x16\x03\x01 hello\r\n\r\n").0, 400);
        assert_eq!(served.send("POST /metrics HTTP/1.1\r\n\r\n").0, 405);
        assert_eq!(served.get("/v1/status").0, 404);
        assert_eq!(served.get("/metrics").0, 200);
    });
}

#[test]
fn an_address_that_is_taken_stops_the_start() {
    isolated(|node| {
        let taken = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = taken.local_addr().unwrap().to_string();
        let mut command = node.command("manifests", &["--metrics-address", &address]);
        let daemon = Running(command.stderr(File::create("log").unwrap()).spawn().unwrap());
        assert_eq!(daemon.exit_code(), Some(2));
        assert_has(&read("log"), &format!("the metrics address {address} cannot be used"));
    });
}
