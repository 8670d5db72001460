//! The gauges, which are worked out for each scrape, and the text of the answer.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;

use mountright_engine::SelinuxMetrics;
use mountright_model::{DriverName, ObjectName};
use prometheus::{GaugeVec, Opts, Registry, TextEncoder};

use super::gauging::{Gauging, Reading};
use super::{Metrics, register};

/// How the node stands at one moment.
#[derive(Default)]
pub(crate) struct Survey {
    /// The number of pods' volumes, by plugin.
    pub(crate) volumes: BTreeMap<(String, World), usize>,
    /// Pods' folders that are to be removed.
    pub(crate) orphans: usize,
    /// Those of them whose removal has failed.
    pub(crate) stuck_orphans: usize,
    /// The claims that are mounted.
    pub(crate) claims: BTreeMap<ObjectName, Gauging>,
    pub(crate) selinux: SelinuxMetrics,
    /// Each socket in the registry, and the driver that is registered through it.
    pub(crate) sockets: Vec<(PathBuf, Option<DriverName>)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum World {
    Desired,
    Actual,
}

type Figure = fn(&Reading) -> Option<u64>;

const USAGE: [(&str, &str, Figure); 6] = [
    ("capacity_bytes", "A claim's size in bytes", |it| it.bytes.total),
    ("available_bytes", "A claim's bytes that are still available", |it| it.bytes.available),
    ("used_bytes", "A claim's bytes that are used", |it| it.bytes.used),
    ("inodes", "A claim's inodes", |it| it.inodes.total),
    ("inodes_free", "A claim's inodes that are free", |it| it.inodes.available),
    ("inodes_used", "A claim's inodes that are used", |it| it.inodes.used),
];

impl World {
    fn label(self) -> &'static str {
        match self {
            Self::Desired => "desired_state_of_world",
            Self::Actual => "actual_state_of_world",
        }
    }
}

impl Metrics {
    /// Everything, in Prometheus's text format.
    pub(crate) fn render(&self, survey: &Survey, usages: &BTreeMap<ObjectName, Reading>) -> String {
        let now = Registry::new();
        let gauge = |name: &str, help: &str, labels: &[&str]| {
            register(&now, GaugeVec::new(Opts::new(name, help), labels))
        };
        let set = |gauges: &GaugeVec, labels: &[&str], value| {
            gauges.with_label_values(labels).set(value);
        };

        let help = "Pods' volumes that are wanted, and that are mounted";
        let volumes = gauge("volume_manager_total_volumes", help, &["plugin_name", "state"]);
        for ((plugin, world), count) in &survey.volumes {
            set(&volumes, &[plugin, world.label()], *count as f64);
        }
        let help = "Sockets in the registry of plugins, and those whose driver is registered";
        let plugins = gauge("plugin_manager_total_plugins", help, &["socket_path", "state"]);
        for (socket, driver) in &survey.sockets {
            for world in [World::Desired].into_iter().chain(driver.as_ref().map(|_| World::Actual))
            {
                set(&plugins, &[&socket.to_string_lossy(), world.label()], 1.);
            }
        }
        let help = "Folders of pods that are gone, which are being removed";
        set(&gauge("kubelet_orphan_pod_cleaned_volumes", help, &[]), &[], survey.orphans as f64);
        let help = "Folders of pods that are gone, whose removal has failed";
        let stuck = gauge("kubelet_orphan_pod_cleaned_volumes_errors", help, &[]);
        set(&stuck, &[], survey.stuck_orphans as f64);
        for (name, help, figure) in USAGE {
            let labels = ["namespace", "persistentvolumeclaim"];
            let gauges = gauge(&format!("kubelet_volume_stats_{name}"), help, &labels);
            for (claim, value) in usages.iter().filter_map(|(claim, it)| Some((claim, figure(it)?)))
            {
                set(&gauges, &[&claim.namespace, &claim.name], value as f64);
            }
        }

        let families = [self.registry.gather(), now.gather()].concat();
        let text = TextEncoder.encode_to_string(&families).expect("no gathered family is empty");
        text + &selinux_text(&survey.selinux)
    }
}

/// The engine spells these series itself. For the kubelet they are gauges, though they only rise.
fn selinux_text(metrics: &SelinuxMetrics) -> String {
    let (mut text, mut last_name) = (String::new(), "");
    for (series, value) in metrics.samples() {
        let name = series.split('{').next().unwrap_or(series);
        if std::mem::replace(&mut last_name, name) != name {
            let help = "Times that this was found of a volume's SELinux label";
            let _ = writeln!(text, "# HELP {name} {help}\n# TYPE {name} gauge");
        }
        let _ = writeln!(text, "{series} {value}");
    }
    text
}
