//! The shipped manifests, rendered by kubectl and applied to a real API server. hack/e2e runs them under a kubelet.

mod certificates;
mod exemptions;
mod installs;
mod rbac;
mod support;
