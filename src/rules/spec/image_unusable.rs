use crate::cluster::guard_policy::Level;
use crate::cluster::{Component, Resolved, TidbCluster};
use crate::rules::Finding;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::values::image::is_reference;
use crate::values::text::{echo, echo_name};

pub static RULE: Rule = Rule {
    id: "image-unusable",
    level: Level::Deny,
    page: Page {
        summary: "A container would get an image that cannot be pulled.",
        harm: "Kubernetes stores any text as an image. A rollout deletes the first pod, and its successor never \
               starts.",
        fires: "The image of a server, a helper or a sidecar is not a valid reference, as when `baseImage` has a tag \
                and the version is appended to it. It only warns when the version of one of PingCAP's images lacks its \
                `v`, and when TiProxy, whose releases are numbered apart from TiDB's, has no `version` of its own. No \
                registry is asked.",
        passes: "A registry's port; a tag in `baseImage` with an empty version; a `baseImage` that ends in `@sha256`, \
                 with the digest as its version.",
        route: "Give the repository in `baseImage`, and the tag in `version`.",
    },
    check: Some(check),
    audit: Audit::AsIfNew,
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    if !edit.only_scales {
        report.findings = edit.brings(unusable, |finding| finding.change.clone());
    }
}

fn unusable(cluster: &TidbCluster) -> Vec<Finding> {
    let mut report = Report::default();
    for spec in cluster.blocks() {
        if spec.component != Component::Discovery && !spec.is_image_replaced() {
            judge_server(spec, &mut report);
        }
        let helper = spec.runs_helper().then(|| (spec.helper_image_field().into(), spec.helper_image()));
        // One with no image at all is told so elsewhere.
        let added =
            spec.containers().filter_map(|(field, one)| Some((format!("{field}.image"), one.image.as_deref()?)));
        for (field, image) in added.chain(helper).filter(|(_, image)| !image.is_empty() && !is_reference(image)) {
            invalid(&mut report, field, image, "write it like busybox:1.36");
        }
    }
    report.findings
}

fn judge_server(spec: Resolved<'_>, report: &mut Report) {
    let (base, image, tag) = (spec.base_image(), spec.image(), spec.tag());
    let is_pingcaps = base.rsplit('/').nth(1) == Some("pingcap");
    if !is_reference(&image) {
        let takes_a_tag = is_reference(&format!("{base}:latest"));
        match (base.is_empty() || takes_a_tag, is_reference(base)) {
            (true, _) => invalid(report, spec.version_field(), &image, "correct it; a tag has letters, digits and -_."),
            (false, true) => invalid(report, spec.field("baseImage"), &image, "move the tag from baseImage to version"),
            (false, false) => {
                invalid(report, spec.field("baseImage"), &image, "write it like pingcap/tikv, in lower case")
            }
        }
    } else if spec.component == Component::Tiproxy
        && !base.is_empty()
        && spec.own.version.is_none()
        && spec.version().is_some()
    {
        let (change, harm) =
            ("is missing", "TiProxy's releases are numbered apart from TiDB's, so there may be no such image");
        report
            .add(spec.field("version"), change, harm, "give TiProxy a version of its own, such as v1.3.0")
            .only_warn();
    } else if is_pingcaps && spec.version().is_some() && !tag.starts_with('v') {
        let (change, harm) =
            (format!("{} has no v", echo_name(tag)), "PingCAP's images have no such tag, so the pull would fail");
        report.add(spec.version_field(), change, harm, format!("write v{}", echo_name(tag))).only_warn();
    }
}

fn invalid(report: &mut Report, field: String, image: &str, fix: &str) {
    let harm = "That is no image reference, so the container could not start";
    report.add(field, format!("gives the image {}", echo(image)), harm, fix);
}
