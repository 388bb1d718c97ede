//! What `kubectl get` shows.

use expect_test::expect;
use serde_json::json;

use crate::given::settled;

#[test]
fn the_columns_tell_what_runs_of_how_many_and_whether_it_is_stuck() {
    let restarted =
        |version: &str| settled().edit(json!({"version": version})).with_stateful_set("pd", 3).restarted("pd-2");
    let cannot_pull = Some("container pd: its image cannot be pulled".to_owned());
    settled().shows(expect![[r#"{"pd":"3/3","state":"Ready","tidb":"2/2","tikv":"3/3","version":"v8.5.2"}"#]]);
    restarted("v8.5.3")
        .shows(expect![[r#"{"pd":"3/3","state":"Rolling","tidb":"2/2","tikv":"3/3","version":"v8.5.2,v8.5.3"}"#]]);
    restarted("v8.5.33").down("pd-2", 5).pod("pd-2", |pod| pod.trouble = cannot_pull.clone()).shows(expect![[
        r#"{"pd":"2/3","state":"Blocked:RolloutStuck","tidb":"2/2","tikv":"3/3","version":"v8.5.2"}"#
    ]]);
    settled().down("tidb-1", 5).pod("tidb-1", |pod| pod.trouble = cannot_pull.clone()).shows(expect![[
        r#"{"pd":"3/3","state":"Blocked:PodCannotRun","tidb":"1/2","tikv":"3/3","version":"v8.5.2"}"#
    ]]);
}
