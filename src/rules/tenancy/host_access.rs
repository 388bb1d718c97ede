//! What a component's pods ask for that Pod Security's baseline forbids.

use k8s_openapi::api::core::v1::{Container, Lifecycle, SELinuxOptions, SecurityContext};

use crate::cluster::{Resolved, keys};
use crate::json::decode::child_field;
use crate::values::text::{echo, echo_name};

const CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];
const SYSCTLS: [&str; 12] = [
    "kernel.shm_rmid_forced",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_local_reserved_ports",
    "net.ipv4.ip_unprivileged_port_start",
    "net.ipv4.ping_group_range",
    "net.ipv4.tcp_fin_timeout",
    "net.ipv4.tcp_keepalive_intvl",
    "net.ipv4.tcp_keepalive_probes",
    "net.ipv4.tcp_keepalive_time",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_syncookies",
    "net.ipv4.tcp_wmem",
];
const SELINUX_TYPES: [&str; 5] = ["", "container_t", "container_init_t", "container_kvm_t", "container_engine_t"];
const APPARMOR_ANNOTATION: &str = "container.apparmor.security.beta.kubernetes.io/";

pub struct Access {
    pub field: String,
    /// Completes a sentence that starts with the component.
    pub what: String,
}

pub fn host_access(one: Resolved<'_>) -> Vec<Access> {
    let (own, mut found) = (one.own, Found(Vec::new()));
    found.in_pod(one);
    if own.privileged {
        found.add(one.field("privileged"), "runs privileged");
    }
    found.in_security_context(&|| one.block(), "", own.security_context.as_deref());
    found.in_handlers(&|| one.field("lifecycle"), "", handler_hosts(own.lifecycle.as_deref()));
    for (key, sidecar) in
        [("logTailer", &own.log_tailer), ("slowLogTailer", &own.slow_log_tailer), ("initializer", &own.initializer)]
    {
        let context = sidecar.as_ref().and_then(|sidecar| sidecar.security_context.as_deref());
        found.in_security_context(&|| one.field(key), key, context);
    }
    for (field, container) in one.containers() {
        found.in_container(&field, container);
    }
    found.0
}

struct Found(Vec<Access>);

type FieldPath<'a> = &'a dyn Fn() -> String;

/// The settings that a pod's and a container's security context share.
struct Confinement<'a> {
    app_armor: Option<&'a str>,
    seccomp: Option<&'a str>,
    se_linux: Option<&'a SELinuxOptions>,
    is_host_process: bool,
}

macro_rules! confinement {
    ($context:expr) => {
        Confinement {
            app_armor: $context.app_armor_profile.as_ref().map(|profile| profile.type_.as_str()),
            seccomp: $context.seccomp_profile.as_ref().map(|profile| profile.type_.as_str()),
            se_linux: $context.se_linux_options.as_ref(),
            is_host_process: $context
                .windows_options
                .as_ref()
                .is_some_and(|options| options.host_process == Some(true)),
        }
    };
}

impl Found {
    fn add(&mut self, field: String, what: impl Into<String>) {
        self.0.push(Access { field, what: what.into() });
    }

    /// Each container counts on its own, so that one that is tolerated covers no other.
    fn add_in(&mut self, container: &str, field: String, what: &str) {
        self.add(field, if container.is_empty() { what.into() } else { format!("{what} in {}", echo_name(container)) });
    }

    fn in_pod(&mut self, one: Resolved<'_>) {
        let (own, cluster) = (one.own, &one.cluster.spec);
        let block = |is_own: bool| if is_own { one.block() } else { "spec".into() };

        if one.host_network() {
            self.add(format!("{}.hostNetwork", block(own.host_network.is_some())), "uses the host's network");
        }
        for (index, volume) in own.additional_volumes.iter().enumerate() {
            if let Some(host) = &volume.host_path {
                let field = one.field(&format!("additionalVolumes[{index}].hostPath"));
                self.add(field, format!("mounts the host's {}", echo(&host.path)));
            }
        }
        let annotation =
            |key: &str| child_field(&format!("{}.annotations", block(own.annotations.contains_key(key))), key);
        let inherited = cluster.annotations.iter().filter(|(key, _)| !own.annotations.contains_key(*key));
        for (key, profile) in own.annotations.iter().chain(inherited) {
            let is_confined = ["", "runtime/default"].contains(&profile.as_str()) || profile.starts_with("localhost/");
            if let Some(container) = key.strip_prefix(APPARMOR_ANNOTATION).filter(|_| !is_confined) {
                self.add_in(container, annotation(key), "turns AppArmor off");
            }
        }
        if one.sets_sysctls_as_root() {
            self.add(annotation(keys::SYSCTL_INIT), "sets sysctls from a privileged container");
        }

        let has_own_context = own.pod_security_context.is_some();
        let Some(context) = one.pod_security_context() else { return };
        let field = || format!("{}.podSecurityContext", block(has_own_context));
        self.in_confinement(&field, "", confinement!(context));
        for sysctl in context.sysctls.iter().flatten().filter(|sysctl| !SYSCTLS.contains(&sysctl.name.as_str())) {
            self.add(format!("{}.sysctls", field()), format!("sets the sysctl {}", echo_name(&sysctl.name)));
        }
    }

    fn in_container(&mut self, field: &str, container: &Container) {
        let name = &container.name;
        self.in_security_context(&|| field.to_owned(), name, container.security_context.as_ref());
        for port in container.ports.iter().flatten().filter_map(|port| port.host_port).filter(|port| *port != 0) {
            self.add_in(name, format!("{field}.ports"), &format!("takes the host's port {port}"));
        }
        let probes = [&container.liveness_probe, &container.readiness_probe, &container.startup_probe];
        let probed = probes.into_iter().flatten().flat_map(|probe| {
            [probe.http_get.as_ref().map(|get| &get.host), probe.tcp_socket.as_ref().map(|socket| &socket.host)]
        });
        self.in_handlers(
            &|| field.to_owned(),
            name,
            probed.flatten().chain(handler_hosts(container.lifecycle.as_ref())),
        );
    }

    /// The kubelet calls these hosts, from the node's network.
    fn in_handlers<'a>(&mut self, field: FieldPath<'_>, name: &str, hosts: impl Iterator<Item = &'a Option<String>>) {
        for host in hosts.flatten().filter(|host| !host.is_empty()) {
            self.add_in(name, field(), &format!("has the kubelet call {}", echo_name(host)));
        }
    }

    fn in_security_context(&mut self, holder: FieldPath<'_>, name: &str, context: Option<&SecurityContext>) {
        let Some(context) = context else { return };
        let field = || format!("{}.securityContext", holder());
        if context.privileged == Some(true) {
            self.add_in(name, format!("{}.privileged", field()), "runs privileged");
        }
        let added = context.capabilities.iter().flat_map(|capabilities| capabilities.add.iter().flatten());
        for capability in added.filter(|capability| !CAPABILITIES.contains(&capability.as_str())) {
            let what = format!("adds the capability {}", echo_name(capability));
            self.add_in(name, format!("{}.capabilities.add", field()), &what);
        }
        if context.proc_mount.as_ref().is_some_and(|mount| mount != "Default") {
            self.add_in(name, format!("{}.procMount", field()), "unmasks /proc");
        }
        self.in_confinement(&field, name, confinement!(context));
    }

    fn in_confinement(&mut self, field: FieldPath<'_>, name: &str, settings: Confinement<'_>) {
        let is_off =
            |profile: Option<&str>| profile.is_some_and(|kind| !["RuntimeDefault", "Localhost"].contains(&kind));
        let is_set = |text: &Option<String>| text.as_ref().is_some_and(|text| !text.is_empty());
        let leaves_selinux = settings.se_linux.is_some_and(|options| {
            let has_other_type = !SELINUX_TYPES.contains(&options.type_.as_deref().unwrap_or_default());
            has_other_type || is_set(&options.user) || is_set(&options.role)
        });
        let escapes = [
            (is_off(settings.app_armor), "appArmorProfile", "turns AppArmor off"),
            (is_off(settings.seccomp), "seccompProfile", "turns seccomp off"),
            (leaves_selinux, "seLinuxOptions", "sets its own SELinux type, user or role"),
            (settings.is_host_process, "windowsOptions.hostProcess", "runs as a host process"),
        ];
        for (_, key, what) in escapes.into_iter().filter(|(escapes, ..)| *escapes) {
            self.add_in(name, format!("{}.{key}", field()), what);
        }
    }
}

fn handler_hosts(lifecycle: Option<&Lifecycle>) -> impl Iterator<Item = &Option<String>> {
    let hooks = lifecycle.into_iter().flat_map(|lifecycle| [&lifecycle.post_start, &lifecycle.pre_stop]).flatten();
    let hosts = hooks.flat_map(|hook| {
        [hook.http_get.as_ref().map(|get| &get.host), hook.tcp_socket.as_ref().map(|socket| &socket.host)]
    });
    hosts.flatten()
}
