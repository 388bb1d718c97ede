//! Our reading of YAML, held against the real kubectl's.

use serde_json::{Value, json};
use tidb_guard::manifest;

use crate::support::stack::Stack;

const SPECS: [&str; 12] = [
    "[yes, No, ON, off, y, N, yEs, 'yes', true, ~, null, Null, !!str yes, !!int '7']",
    "[0644, 0o17, 0x1F, 0b11, 08, 1_000, +5, -0x10, 1e3, 3.0, .5, 1., 1.10, 1:30, 2026-01-02, v8.5, 1e, 0x, 10Gi]",
    "[9223372036854775807, 1e30, -0, 0.0]",
    "{1: a, yes: b, 1.5: c, 'x': d}",
    "{a: 1, a: 2}",
    "\n  base: &base {a: 1, b: 2}\n  after: {<<: *base, a: 3}\n  before: {a: 3, <<: *base}",
    "\n  p: &p {a: 1}\n  q: &q {a: 2, b: 2}\n  both: {<<: [*p, *q]}\n  text: {'<<': 1}",
    "\n  a: &a [1, &b two]\n  b: *a\n  c: *b\n  d: &b three\n  e: *b",
    "\n  keep: |+\n    a\n\n  strip: |-\n    a\n      b\n  fold: >\n    a\n    b\n\n    c\n",
    "\n  plain: a\n    b # note\n  quoted: \"a\\tb\\u00e9 \\\n    c\"\n  single: 'it''s'",
    "\n  list:\n  - a\n  -\n  - - b\n  empty:\n  flow: [a,\n  b,]",
    "\n  ? explicit\n  : value\n  url: http://a:1/b#c\n  colon: a:b",
];

#[tokio::test]
async fn agrees_with_kubectl() {
    let stack = Stack::shared().await;
    let header = "apiVersion: pingcap.com/v1alpha1\nkind: TidbCluster\nmetadata: {name: a}\nspec:";
    let as_json =
        json!({"apiVersion": "pingcap.com/v1alpha1", "kind": "TidbCluster", "metadata": {"name": "a"}, "spec": 0});
    let json_text = as_json.to_string().replace('0', "\t[1.0, \"\\/\\ud83d\\ude00\",\n\t1E2]");
    for text in SPECS.iter().map(|spec| format!("{header} {spec}\n")).chain([json_text]) {
        let args = ["label", "--local", "-f", "-", "a=b", "-o", "json"];
        let theirs: Value =
            serde_json::from_str(&stack.plane.kubectl_with_input(&args, &text).await.unwrap().ok().unwrap()).unwrap();
        let ours = manifest::parse("test.yaml", text.as_bytes()).unwrap()[0].value().unwrap();
        assert_eq!(ours["spec"], theirs["spec"], "{text}");
    }
}
