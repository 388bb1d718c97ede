//! The real rules, with the facts that the webhook would find.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use tidb_guard::cluster::guard_policy::Level;
use tidb_guard::cluster::{Reconciler, TidbCluster};
use tidb_guard::facts::{Facts, KnownClaim, PdMembers, StorageClass, Workloads};
use tidb_guard::pd_model::MemberList;
use tidb_guard::rules::Install;
use tidb_guard::verdict::{Change, Scope};

use crate::answers;
use crate::scene::Scene;
use crate::world::{NAME, World};

/// The error is the first rule that refuses.
pub fn judge(scene: &Scene, new: TidbCluster) -> Result<(), &'static str> {
    let install = Install { reconciler: Reconciler::TidbGuard, ..Install::default() };
    let (namespace, policies) = Default::default();
    let scope = Scope { install: &install, namespace, policies, now: scene.world.now };
    let change = Change::write(Some(scene.spec.cluster(Some(&scene.stored.status))), new);
    scope.judge(&change, &facts(&scene.world)).at(Level::Deny).next().map_or(Ok(()), |refusal| Err(refusal.rule))
}

fn facts(world: &World) -> Facts {
    let mut facts = Facts::default();
    let name = |name: &String| ObjectMeta { name: Some(name.clone()), ..ObjectMeta::default() };
    let sets: Vec<_> = world.objects.workloads.iter().map(|set| (set.kind, name(&set.handle.name))).collect();
    facts.workloads.set(Ok(Workloads::of(NAME, sets.iter().map(|(kind, set)| (*kind, set)))));
    let claims = world.objects.claims.iter().map(|claim| KnownClaim {
        name: claim.handle.name.clone(),
        is_retired: claim.retired || claim.deleting,
        ..KnownClaim::default()
    });
    facts.claims.set(Ok(claims.collect()));
    let class = StorageClass { name: "standard".into(), is_default: true, can_expand: Some(true) };
    facts.storage_classes.set(Ok(vec![class]));
    if world.pd.leader.is_some() {
        let members = MemberList { members: answers::members(world, false), ..MemberList::default() };
        facts.pd.members.set(Ok(PdMembers::Led(members)));
        facts.pd.stores.set(Ok(answers::stores(world)));
        facts.pd.config.set(Ok(answers::config(world)));
        facts.pd.placement.set(Ok(None));
    } else if world.pd.alive() > 0 {
        facts.pd.members.set(Ok(PdMembers::NoLeader));
    }
    facts.give_up("it does not answer");
    facts
}
