//! Kubernetes manifests, read into specs.
