//! The files that `hack/generate` writes are up to date.

use crate::support::{in_repo, tidb_guard};

#[test]
fn match_the_code() {
    let files = [
        ("manifests/crds/tidbclusters.yaml", &["crd", "tidbclusters"][..]),
        ("manifests/crds/guardpolicies.yaml", &["crd", "guardpolicies"]),
        ("docs/rules.md", &["explain", "--reference", "rules"]),
        ("docs/fields.md", &["explain", "--reference", "fields"]),
    ];
    for (file, args) in files {
        let is_current = std::fs::read_to_string(in_repo(file)).unwrap() == tidb_guard(&in_repo("."), args, "").stdout;
        assert!(is_current, "{file} is out of date; run hack/generate");
    }
}
