//! A spec in a form that is equal for any two ways of writing it.

use serde_json::Value;

use super::spec::{ComponentSpec, Count, Spec};
use super::{Reconciler, Resolved, TidbCluster};

/// With the defaults that the CRD and tidb-operator write in, and each config by its meaning.
pub fn normal_spec(cluster: &TidbCluster, reconciler: Reconciler) -> (Spec, Vec<ComponentSpec>) {
    let mut top = Spec { pd: None, tikv: None, tidb: None, tiflash: None, ..cluster.spec.clone() };
    (top.ticdc, top.tiproxy, top.pump, top.pdms) = Default::default();
    top.pv_reclaim_policy.get_or_insert_with(|| "Retain".into());
    top.image_pull_policy.get_or_insert_with(|| "IfNotPresent".into());
    top.discovery.get_or_insert_default();
    if let Some((target, namespace)) = top.cluster.as_mut().zip(cluster.joined_namespace()) {
        target.namespace = namespace.into();
    }
    (top, cluster.components().map(|one| normal_component(one, reconciler)).collect())
}

fn normal_component(one: Resolved<'_>, reconciler: Reconciler) -> ComponentSpec {
    let mut own = one.own.clone();
    let files = one.configs().map(|file| match file.meaning(reconciler) {
        Some(settings) => Value::from(settings.to_string()),
        None => file.value.cloned().unwrap_or_default(),
    });
    own.name = one.component.key().into();
    own.config = Some(files.collect());
    own.base_image = Some(one.base_image().into());
    own.max_failover_count = Some(Count(one.max_failover_count()));
    own.spare_vol_replace_replicas.get_or_insert(Count(1));
    own.start_timeout.get_or_insert(30);
    own.init_wait_time.get_or_insert(0);
    own.scale_policy.scale_in_parallelism.get_or_insert(1);
    own.scale_policy.scale_out_parallelism.get_or_insert(1);
    own
}
