//! The kubelet's volume metrics, with its names, labels and buckets.

mod gauging;
mod survey;
mod usage;

use std::sync::Arc;
use std::time::Duration;

use mountright_model::DriverName;
use prometheus::core::Collector;
use prometheus::{DEFAULT_BUCKETS, HistogramOpts, HistogramVec, IntCounter, Registry};
use tonic::Code;

pub(crate) use self::gauging::Gauging;
pub(crate) use self::survey::{Survey, World};
pub(crate) use self::usage::Usages;

const BUCKETS: &[f64] = &[0.1, 0.25, 0.5, 1., 2.5, 5., 10., 15., 25., 50., 120., 300., 600.];
/// Whether a CSI driver stands in for a plugin of the kubelet's, which none does here.
const MIGRATED: &str = "false";

/// What is counted as it happens. The gauges come from a [`Survey`].
pub(crate) struct Metrics {
    registry: Registry,
    operations: HistogramVec,
    waits: HistogramVec,
    calls: HistogramVec,
    measurements: HistogramVec,
    pub(crate) reconstructions: Attempts,
    pub(crate) forced_cleanups: Attempts,
}

pub(crate) struct Attempts {
    all: IntCounter,
    failed: IntCounter,
}

impl Metrics {
    pub(crate) fn new() -> Arc<Self> {
        let registry = Registry::new();
        let counter = |name, help| register(&registry, IntCounter::new(name, help));
        let histogram = |name, help, labels: &[&str], buckets: &[f64]| {
            let options = HistogramOpts::new(name, help).buckets(buckets.into());
            register(&registry, HistogramVec::new(options, labels))
        };
        Arc::new(Self {
            operations: histogram(
                "storage_operation_duration_seconds",
                "How long one attempt at an operation on a volume took",
                &["volume_plugin", "operation_name", "status", "migrated"],
                BUCKETS,
            ),
            waits: histogram(
                "volume_operation_total_seconds",
                "How long a pod's volume took from being wanted to being mounted, retries included",
                &["plugin_name", "operation_name"],
                BUCKETS,
            ),
            calls: histogram(
                "csi_operations_seconds",
                "How long one call to a CSI driver took",
                &["driver_name", "method_name", "grpc_status_code", "migrated"],
                BUCKETS,
            ),
            measurements: histogram(
                "kubelet_volume_metric_collection_duration_seconds",
                "How long measuring a volume's usage took",
                &["metric_source"],
                DEFAULT_BUCKETS,
            ),
            reconstructions: Attempts {
                all: counter(
                    "reconstruct_volume_operations_total",
                    "Volumes found in pods' folders at the start, and failed scans of such folders",
                ),
                failed: counter(
                    "reconstruct_volume_operations_errors_total",
                    "Volumes found at the start that could not be identified, and failed scans",
                ),
            },
            forced_cleanups: Attempts {
                all: counter(
                    "force_cleaned_failed_volume_operations_total",
                    "Attempts to tear down a volume that could not be identified",
                ),
                failed: counter(
                    "force_cleaned_failed_volume_operation_errors_total",
                    "Failed attempts to tear down a volume that could not be identified",
                ),
            },
            registry,
        })
    }

    pub(crate) fn time_operation(&self, plugin: &str, name: &str, succeeded: bool, took: Duration) {
        let status = if succeeded { "success" } else { "fail-unknown" };
        observe(&self.operations, &[plugin, name, status, MIGRATED], took);
    }

    pub(crate) fn time_call(&self, driver: &DriverName, method: &str, code: Code, took: Duration) {
        observe(&self.calls, &[driver.as_str(), method, &go_name(code), MIGRATED], took);
    }

    pub(crate) fn time_wait(&self, plugin: &str, took: Duration) {
        observe(&self.waits, &[plugin, "overall_volume_mount"], took);
    }
}

impl Attempts {
    pub(crate) fn count(&self, succeeded: bool) {
        self.all.inc();
        if !succeeded {
            self.failed.inc();
        }
    }
}

/// The kubelet's labels have Go's spellings, of which two differ from Rust's.
fn go_name(code: Code) -> String {
    let differing = [(Code::Ok, "OK"), (Code::Cancelled, "Canceled")];
    let found = differing.into_iter().find(|(it, _)| *it == code);
    found.map_or_else(|| format!("{code:?}"), |(_, name)| name.into())
}

fn observe(histograms: &HistogramVec, labels: &[&str], took: Duration) {
    histograms.with_label_values(labels).observe(took.as_secs_f64());
}

fn register<T: Collector + Clone + 'static>(registry: &Registry, it: prometheus::Result<T>) -> T {
    let registered = it.and_then(|it| registry.register(Box::new(it.clone())).map(|()| it));
    registered.expect("each metric has a valid name of its own")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn status_codes_are_spelled_as_in_go() {
        let expected = "OK Canceled Unknown InvalidArgument DeadlineExceeded NotFound AlreadyExists \
            PermissionDenied ResourceExhausted FailedPrecondition Aborted OutOfRange Unimplemented \
            Internal Unavailable DataLoss Unauthenticated";
        let names: Vec<_> = (0..=16).map(|code| go_name(Code::from_i32(code))).collect();
        assert_eq!(names.join(" "), expected);
    }
}
