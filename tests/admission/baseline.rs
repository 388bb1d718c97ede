//! Host access is what Pod Security's baseline forbids, as a real API server enforces it.

use serde_json::{Value, json};

use crate::support::cluster::Edited;
use crate::support::stack::Stack;
use crate::support::{Rules, cluster, tidb_guard};

/// Fields of a sidecar, and of its pod.
fn samples() -> Vec<(Value, Value)> {
    let capabilities = "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP \
                        SETUID SYS_CHROOT";
    let sysctls = "kernel.shm_rmid_forced net.ipv4.ip_local_port_range net.ipv4.ip_local_reserved_ports \
                   net.ipv4.ip_unprivileged_port_start net.ipv4.ping_group_range net.ipv4.tcp_fin_timeout \
                   net.ipv4.tcp_keepalive_intvl net.ipv4.tcp_keepalive_probes net.ipv4.tcp_keepalive_time \
                   net.ipv4.tcp_rmem net.ipv4.tcp_syncookies net.ipv4.tcp_wmem";
    let setting =
        |names: &str| json!(names.split(' ').map(|name| json!({"name": name, "value": "1"})).collect::<Vec<_>>());
    let in_both = [
        json!({"seccompProfile": {"type": "Unconfined"}}),
        json!({"seccompProfile": {"type": "RuntimeDefault"}}),
        json!({"appArmorProfile": {"type": "Unconfined"}}),
        json!({"appArmorProfile": {"type": "Localhost", "localhostProfile": "a"}}),
        json!({"seLinuxOptions": {"type": "spc_t"}}),
        json!({"seLinuxOptions": {"user": "system_u"}}),
        json!({"seLinuxOptions": {"type": "container_t", "level": "s0"}}),
        json!({"runAsUser": 0}),
    ];
    let sidecars = [
        json!({"securityContext": {"privileged": true}}),
        json!({"securityContext": {"capabilities": {"add": capabilities.split(' ').collect::<Vec<_>>()}}}),
        json!({"securityContext": {"capabilities": {"add": ["NET_RAW"]}}}),
        json!({"securityContext": {"procMount": "Unmasked"}}),
        json!({"ports": [{"containerPort": 80, "hostPort": 80}]}),
        json!({"ports": [{"containerPort": 80}]}),
        json!({"livenessProbe": {"httpGet": {"host": "node.example", "port": 80}}}),
        json!({"lifecycle": {"preStop": {"httpGet": {"host": "node.example", "port": 80}}}}),
        json!({"readinessProbe": {"tcpSocket": {"port": 80}}}),
    ];
    let apparmor = "container.apparmor.security.beta.kubernetes.io/side";
    let pods = [
        json!({"hostNetwork": true}),
        json!({"additionalVolumes": [{"name": "a", "hostPath": {"path": "/"}}]}),
        json!({"additionalVolumes": [{"name": "a", "emptyDir": {}}]}),
        json!({"podSecurityContext": {"sysctls": setting(sysctls)}}),
        json!({"podSecurityContext": {"sysctls": setting("net.core.somaxconn")}}),
        json!({"annotations": {apparmor: "unconfined"}}),
        json!({"annotations": {apparmor: "runtime/default"}}),
    ];
    let sidecars = sidecars.into_iter().chain(in_both.iter().map(|context| json!({"securityContext": context})));
    let pods = pods.into_iter().chain(in_both.iter().map(|context| json!({"podSecurityContext": context})));
    sidecars.map(|sidecar| (sidecar, json!({}))).chain(pods.map(|pod| (json!({}), pod))).collect()
}

#[tokio::test]
async fn we_refuse_exactly_what_it_refuses() {
    let stack = Stack::shared().await;
    stack.run("create namespace baseline").await;
    stack.run("label namespace baseline pod-security.kubernetes.io/enforce=baseline").await;
    for (sidecar, block) in samples() {
        let sidecar = sidecar.with(json!({"name": "side", "image": "none"}));
        let pod = json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": "a", "namespace": "baseline", "annotations": block["annotations"]},
            "spec": {
                "containers": [sidecar], "volumes": block["additionalVolumes"], "hostNetwork": block["hostNetwork"],
                "securityContext": block["podSecurityContext"],
            },
        });
        let theirs = stack.try_out("create", &pod).await;
        // Kubernetes takes an unmasked /proc only in a user namespace, which a TidbCluster cannot ask for.
        let is_forbidden = theirs.stderr.contains("violates PodSecurity") || theirs.stderr.contains("procMount");
        assert!(theirs.success() || is_forbidden, "{}", theirs.stderr);

        let tidb = block.with(json!({"replicas": 1, "additionalContainers": [sidecar]}));
        let shop = cluster::manifest("baseline").with(json!({"spec.tidb": tidb})).to_string();
        let ours = tidb_guard(stack.plane.dir(), &["check", "-", "--reconciler=tidb-guard", "-o", "json"], &shop);
        let denied = Rules::reported(&serde_json::from_str(&ours.stdout).unwrap()).deny;
        assert_eq!(denied.contains("policy-limit"), is_forbidden, "{tidb}\n{}", theirs.stderr);
    }
}
