//! Reads a cluster from PD, and from the API server when the cache will not do.

use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;

use super::cache::OWNED;
use super::decode::Trimmed;
use super::watch::FLEET_SELECTOR;
use super::{Context, decode};
use crate::cluster::{Component, TidbCluster, keys};
use crate::kubernetes::{ApiError, Collection, Kind, part};
use crate::pd::{PdClient, PdError, PdName};
use crate::pd_model::placement::StoresNeeded;
use crate::pd_model::{Store, StoreState};
use crate::planner::observed::{Objects, Pd, PdCluster, Questions};

/// Longer than the 3 s for which a member waits for a leader before it says that there is none.
const PD_TIMEOUT: Duration = Duration::from_secs(5);
const PING_TIMEOUT: Duration = Duration::from_secs(2);

pub fn cached(context: &Context, cluster: &TidbCluster) -> Objects {
    let mut objects = context.cache.objects(cluster, &OWNED);
    context.cache.add_surroundings(&mut objects);
    objects
}

/// A read that shows every write so far, ours included. Services and budgets still come from the cache.
pub async fn fresh(context: &Context, cluster: &TidbCluster) -> Result<Objects, ApiError> {
    let _turn = context.fresh_reads.acquire().await;
    let mut objects = context.cache.objects(cluster, &[Kind::Service, Kind::Budget]);
    let selector = format!("{FLEET_SELECTOR},{}={}", keys::INSTANCE_LABEL, cluster.instance());
    let collection = |kind| Collection::new(&context.client, kind, Some(cluster.namespace()));
    let list = async |kind| match collection(kind).list(&selector).await {
        Err(error) if kind == Kind::AdvancedSet && matches!(error.code(), Some(403 | 404)) => Ok((kind, None)),
        listed => listed.map(|items| (kind, Some(items))),
    };
    let kinds = [Kind::NativeSet, Kind::AdvancedSet, Kind::Pod, Kind::Claim, Kind::ConfigMap];
    let kinds = kinds.into_iter().filter(|kind| *kind != Kind::AdvancedSet || objects.advanced_served);
    for (kind, items) in try_join_all(kinds.map(list).collect::<Vec<_>>()).await? {
        objects.advanced_served &= items.is_some();
        let trimmed = items.iter().flatten().filter_map(|object| Trimmed::of(kind, object));
        trimmed.for_each(|one| one.add_to(&mut objects, cluster));
    }
    // A claim that a pod names may be newer than the list, or have been made by hand with no labels.
    for pod in objects.pods.clone() {
        for name in &pod.claims {
            if !objects.claims.iter().any(|claim| claim.handle.name == *name)
                && let Some(claim) = collection(Kind::Claim).get(name).await?
            {
                let is_labelled = claim.has_labels(&cluster.selector_labels(pod.component));
                let trimmed = decode::claim(&claim, pod.component, is_labelled).map(Arc::new).map(Trimmed::Claim);
                trimmed
                    .unwrap_or_else(|why| Trimmed::unreadable(Kind::Claim, &claim, &why))
                    .add_to(&mut objects, cluster);
            }
        }
    }
    context.cache.add_surroundings(&mut objects);
    Ok(objects)
}

/// Asks PD, and returns the client too, for the commands that may follow.
pub async fn ask_pd(context: &Context, cluster: &TidbCluster, objects: &Objects) -> (Pd, Option<PdClient>) {
    if !objects.pods.iter().any(|pod| pod.component == Component::Pd) {
        return (Pd::Unknown("it has no pods".into()), None);
    }
    let client = match pd_client(context, cluster).await {
        Ok(client) => client,
        Err(error) => return (Pd::Unknown(error.to_string()), None),
    };
    let questions = Questions::about(cluster, objects);
    let pd = match read(&client, questions).await {
        Ok(mut answer) => {
            if let Some(restarted) = questions.restarted {
                answer.has_caught_up = has_caught_up(context, &client, cluster, &answer, restarted).await;
            }
            Pd::Up(Arc::new(answer))
        }
        Err(PdError::NoLeader) => Pd::Leaderless,
        Err(PdError::Unreachable(why)) => Pd::Unknown(why),
        Err(PdError::Timeout) => Pd::Unknown("timed out".into()),
        Err(error) => Pd::Unknown(error.to_string()),
    };
    (pd, Some(client))
}

async fn pd_client(context: &Context, cluster: &TidbCluster) -> Result<PdClient, PdError> {
    // Read each time: a watch would need every Secret in the cluster, and a copy would outlive a renewal.
    let secret = async |name: String| {
        let found = Collection::new(&context.client, Kind::Secret, Some(cluster.namespace())).get(&name).await;
        let found = found.map_err(|error| format!("Secret {name} cannot be read: {error}"))?;
        let data = found.ok_or(format!("Secret {name} does not exist"))?.data;
        part(&data).map_err(|why| format!("Secret {name} {why}"))
    };
    PdClient::new(&context.options.pd_urls, PdName::of(cluster)?, PD_TIMEOUT, cluster.name(), secret).await
}

async fn read(client: &PdClient, questions: Questions) -> Result<PdCluster, PdError> {
    let mut members = client.members().await?;
    let placement = async { if questions.placement { client.placement().await.ok() } else { None } };
    let evictions = async { if questions.evictions { client.evictions().await.ok()? } else { None } };
    let listed = members.members.clone();
    let loading = client.loading_members(if questions.loading { &listed } else { &[] }, PING_TIMEOUT);
    let ((), stores, config, placement, evicting, mut loading) = tokio::join!(
        client.probe(&mut members, PING_TIMEOUT),
        client.stores(),
        client.config(),
        placement,
        evictions,
        loading
    );
    // Silence says something of a member only if we can reach it.
    loading.retain(|id| members.members.iter().any(|member| member.member_id == *id && member.alive == Some(true)));
    let config = config.ok();
    let by_config = || StoresNeeded::by_config(config.as_ref()?);
    Ok(PdCluster {
        cluster_id: Some(members.header.cluster_id).filter(|id| *id != 0).ok_or(PdError::Malformed)?,
        leader: members.leader.map_or(0, |leader| leader.member_id),
        members: members.members,
        stores: stores.ok(),
        needed: placement.and_then(|rules| rules.or_else(by_config)),
        config,
        evicting,
        loading,
        has_caught_up: false,
    })
}

/// No answer counts as no: the planner's wait has a limit.
async fn has_caught_up(
    context: &Context,
    client: &PdClient,
    cluster: &TidbCluster,
    pd: &PdCluster,
    (component, ordinal): (Component, u32),
) -> bool {
    if component == Component::Tiflash {
        let version = cluster.component(component).and_then(|tiflash| tiflash.version());
        let listens_early = version.is_none_or(|version| (version.major, version.minor) < (8, 1));
        let Some(template) = context.options.tiflash_url.as_deref().filter(|_| listens_early) else { return true };
        let pod = component.pod_name(cluster.name(), ordinal);
        return client.tiflash_serves(template, &pod, PING_TIMEOUT).await.unwrap_or(false);
    }
    let is_its = |store: &&Store| {
        store.meta.state != StoreState::Tombstone && cluster.ordinal_at(component, &store.meta.address) == Some(ordinal)
    };
    let Some(store) = pd.stores.iter().flatten().filter(is_its).max_by_key(|store| store.meta.id) else { return false };
    client.has_pending_peers(store.meta.id).await.is_ok_and(|lags| !lags)
}
