//! Whether two versions of a component give different pods, so that going from one to the other restarts them.

use crate::cluster::spec::{Resources, Sidecar};
use crate::cluster::{Component, Reconciler, Resolved, config};

/// True if any of the listed fields or method results differ between the two sides.
macro_rules! differ {
    ($old:expr, $new:expr; $($name:ident $(($($none:tt)?))?),+ $(,)?) => {
        $($old.$name$(($($none)?))? != $new.$name$(($($none)?))?)||+
    };
}

pub fn restarts_pods(old: Resolved<'_>, new: Resolved<'_>, reconciler: Reconciler) -> bool {
    // tidb-operator keeps the start script with the config, and our controller rolls it under either strategy.
    let rolls_script = new.rolls_config() || reconciler == Reconciler::TidbGuard;
    let config_differs =
        || config::differs(old, new, reconciler) || differ!(old.own, new.own; enable_dashboard_internal_proxy);
    new.update_strategy() != "OnDelete"
        && (template_differs(old, new)
            || (rolls_script && start_script_differs(old, new))
            || (new.rolls_config() && config_differs()))
}

fn template_differs(old: Resolved<'_>, new: Resolved<'_>) -> bool {
    let inherited = differ!(old, new;
        tag(), base_image(), image(), image_pull_policy(), scheduler(), affinity(), pod_security_context(),
        priority_class_name(), host_network(), dns_config(), dns_policy(), tolerations(), image_pull_secrets(),
        topology_spread(), service_account(), node_selector(), pod_annotations(), separate_slow_log(),
    );
    let own = differ!(old.own, new.own;
        limits, additional_containers, additional_volume_mounts, additional_volumes, automount_service_account_token,
        claims, env, env_from, init_containers, readiness_probe, security_context, termination_grace_period_seconds,
        mount_cluster_client_secret, tls_client_secret_name, privileged, enable_named_status_port,
        raft_log_volume_name, rocksdb_log_volume_name, separate_raft_log, separate_rocksdb_log, binlog_enabled,
        customized_startup_probe, lifecycle, slow_log_volume_name, token_based_auth_enabled,
        bootstrap_sql_config_map_name,
    );
    inherited
        || own
        || labels_differ(old, new)
        || differ!(old.cluster.spec, new.cluster.spec; timezone)
        || differ!(old.cluster.spec.tls_cluster, new.cluster.spec.tls_cluster; enabled)
        || !compute(&old.own.requests).eq(compute(&new.own.requests))
        || mounts(old) != mounts(new)
        || mounts_client_tls(old) != mounts_client_tls(new)
        || (new.runs_helper() && differ!(old, new; helper_image(), helper_pull_policy()))
        || (new.tails_logs() && tailer_differs(old, new))
}

/// The image is the helper's, whatever the block says.
fn tailer_differs(old: Resolved<'_>, new: Resolved<'_>) -> bool {
    let (was, is) = match new.component == Component::Tidb {
        true => (&old.own.slow_log_tailer, &new.own.slow_log_tailer),
        false => (&old.own.log_tailer, &new.own.log_tailer),
    };
    let none = Sidecar::default();
    differ!(was.as_deref().unwrap_or(&none), is.as_deref().unwrap_or(&none); requests, limits, security_context)
}

/// Merging labels is costly, and most edits change none of what is merged.
fn labels_differ(old: Resolved<'_>, new: Resolved<'_>) -> bool {
    let sources_differ = differ!(old.own, new.own; labels)
        || differ!(old.cluster.spec, new.cluster.spec; labels)
        || differ!(old.cluster, new.cluster; instance());
    sources_differ && differ!(old, new; pod_labels())
}

fn start_script_differs(old: Resolved<'_>, new: Resolved<'_>) -> bool {
    let (was, is) = (&old.cluster.spec, &new.cluster.spec);
    let waits = |pd: Resolved<'_>| (pd.own.start_timeout.unwrap_or(30), pd.own.init_wait_time.unwrap_or(0));
    differ!(old.own, new.own; data_sub_dir, arguments, plugins, mode)
        || waits(old) != waits(new)
        || differ!(was, is; cluster_domain, across_k8s, prefer_ipv6, start_script_version)
        || (is.start_script_version == "v2" && differ!(was, is; start_script_v2_feature_flags))
        || (new.component == Component::Tikv && differ!(was, is; enable_dynamic_configuration))
}

fn compute(requests: &Resources) -> impl Iterator<Item = impl PartialEq> {
    requests.iter().filter(|(resource, _)| *resource != "storage")
}

fn mounts<'a>(resolved: Resolved<'a>) -> Vec<(&'a str, &'a str)> {
    resolved.own.storage_volumes.iter().map(|volume| (volume.name.as_str(), volume.mount_path.as_str())).collect()
}

/// PD's dashboard is a client of TiDB, so PD mounts a certificate too.
fn mounts_client_tls(resolved: Resolved<'_>) -> bool {
    [Component::Pd, Component::Tidb].contains(&resolved.component)
        && resolved.cluster.spec.tidb.as_ref().is_some_and(|tidb| tidb.tls_client.enabled)
}
