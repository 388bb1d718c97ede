//! From the last release to this build, under a running cluster.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::install::Guard;
use crate::shop::Shop;
use crate::site::{eventually, text};

pub async fn disturbs_nothing<'a>(shop: &Shop<'a>) -> Result<Guard<'a>> {
    // A condition's time changes whenever it turns, and a StatefulSet's generation whenever its spec is written.
    let marks = async || {
        let ready = shop.site.get(&shop.path()).await?["status"]["conditions"][0].take();
        ensure!(ready["type"] == "Ready" && ready["status"] == "True", "{ready}");
        let sets = format!("get statefulsets -n {} -o jsonpath={{..metadata.generation}}", shop.namespace);
        Ok((ready["lastTransitionTime"].clone(), shop.site.run(&sets).await?, shop.lives().await?))
    };
    let before = marks().await?;

    let guard = Guard::install(shop.site, "standalone", "").await?;
    eventually("the new controller to find the cluster settled", || async {
        for pod in guard.pods("controller").await? {
            ensure!(!text(&pod["spec"]["containers"][0]["image"]).ends_with(":last-release"), "an old pod is left");
        }
        let passes = guard.metric("controller", r#"tidb_guard_controller_passes_total{outcome="settled"}"#).await?;
        ensure!(!passes.is_empty(), "no pass has ended so");
        Ok(())
    })
    .await?;
    let after = marks().await?;
    ensure!(after == before, "{before:?} became {after:?}");
    shop.passed("the release's cluster stays Ready under this build, with no pod restarted").await?;
    Ok(guard)
}

pub async fn the_new_build_carries_on(shop: &mut Shop<'_>) -> Result<()> {
    let before = shop.lives().await?;
    for replicas in [4, 3] {
        shop.apply(json!({"spec.tikv.replicas": replicas})).await?;
        shop.settles().await?;
    }
    ensure!(shop.lives().await? == before, "scaling restarted a pod");
    shop.passed("this build scales it out and in").await
}
