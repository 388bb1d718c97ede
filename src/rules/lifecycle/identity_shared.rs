use crate::cluster::guard_policy::Level;
use crate::cluster::keys;
use crate::facts::Source;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::values::text::{echo, echo_name};

pub static RULE: Rule = Rule {
    id: "identity-shared",
    level: Level::Deny,
    page: Page {
        summary: "Two clusters in a namespace would have one instance label.",
        harm: "The label is all that tells their pods apart, so each one's Services reach the other's pods. Stores \
               then join the wrong PD, and a scale-in drains the wrong store. Our controller leaves both alone.",
        fires: "A cluster is created with, or changes to, the effective `app.kubernetes.io/instance` label of another \
                in its namespace. With no such label, a cluster's name stands for it. Helm charts and Argo CD often \
                give every object of a release the same one. Offline, the other clusters are those in the checked \
                files and in `--context`.",
        passes: "Any edit to a cluster that already shares its label, which `audit` reports; the same label in another \
                 namespace.",
        route: "Give each cluster its own name as that label, or leave the label out.",
    },
    check: Some(check),
    audit: Audit::AsIfNew,
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    let (name, instance) = (edit.new.name(), edit.new.instance());
    if edit.old.is_some_and(|old| old.instance() == instance) {
        return;
    }
    let twin = match edit.facts.neighbours.get() {
        Ok(all) => all.iter().find(|other| other.instance == instance && other.name != name),
        Err(why) => return report.lacks("the namespace's TidbClusters", why),
    };
    let Some(twin) = twin else { return };
    let fix = match instance == name {
        true => "give this cluster another name, or that label with a value of its own",
        false => "leave that label out, or set it to the cluster's own name",
    };
    let change = format!("{} is also the label of TidbCluster {}", echo(instance), echo_name(&twin.name));
    let harm = "Each cluster's Services would reach the other's pods, and stores would join the wrong PD";
    report
        .add(format!("metadata.labels[{}]", keys::INSTANCE_LABEL), change, harm, fix)
        .according_to(Source::Kubernetes);
}
