//! A container, and the security contexts.

use serde_json::Value;

use super::shape::Constraint::{Is, IsOrBlank, Named, Never, Of, OneOf, Required, Unique, Within, Words};
use super::shape::{Constraints, amount, count_of, is_blank, texts};
use super::syntax::{
    ANNOTATION_KEY, DATA_KEY, FORWARD, HEADER, KEY, LABEL, NAME, NAME_OR_PREFIX, PORT_NAME, RELATIVE, SYSCTL, TRIMMED,
    VARIABLE,
};
use crate::values::Quantity;

const ID: std::ops::RangeInclusive<i64> = 0..=i32::MAX as i64;

#[rustfmt::skip]
pub const CONTAINER: Constraints = &[
    ("name", Named(&LABEL)),
    ("image", Named(&TRIMMED)),
    ("imagePullPolicy", Words(",Always,IfNotPresent,Never")),
    ("terminationMessagePolicy", Words(",File,FallbackToLogsOnError")),
    ("ports", Unique("name")),
    ("ports.name", IsOrBlank(&PORT_NAME)),
    ("ports.containerPort", Within(1..=65535)),
    ("ports.hostPort", Within(0..=65535)),
    ("ports.protocol", Words(",TCP,UDP,SCTP")),
    ("env", Of(VARIABLE_SOURCE)),
    ("envFrom", OneOf("configMapRef secretRef")),
    ("envFrom.prefix", Is(&VARIABLE)),
    ("envFrom.configMapRef.name envFrom.secretRef.name", Named(&NAME_OR_PREFIX)),
    ("volumeMounts", Unique("mountPath")),
    ("volumeMounts", Of(MOUNT)),
    ("volumeDevices", Unique("name")),
    ("volumeDevices", Unique("devicePath")),
    ("volumeDevices.devicePath", Named(&FORWARD)),
    ("resizePolicy", Unique("resourceName")),
    ("resizePolicy.resourceName", Words("cpu,memory")),
    ("resizePolicy.restartPolicy", Words("NotRequired,RestartContainer")),
    ("resources.claims", Never(|_| true, "names a claim, and no reconciler gives the pod any", "remove it")),
    ("livenessProbe readinessProbe startupProbe", Of(PROBE)),
    ("livenessProbe.successThreshold startupProbe.successThreshold", Within(0..=1)),
    ("readinessProbe.terminationGracePeriodSeconds", Never(|_| true, "is not for a readiness probe", "remove it")),
    ("lifecycle.postStart lifecycle.preStop", OneOf("exec httpGet tcpSocket sleep")),
    ("lifecycle.postStart lifecycle.preStop", Of(ACTION)),
    ("securityContext", Of(SECURITY)),
    ("securityContext.procMount", Words("Default")),
    ("securityContext", Never(escalates_though_it_may_not, "forbids escalation, and is privileged or adds CAP_SYS_ADMIN", "remove one of them")),
];

#[rustfmt::skip]
pub const INIT_CONTAINER: Constraints = &[
    ("", Never(|it| it["restartPolicy"] != "Always" && count_of(it, "lifecycle livenessProbe readinessProbe startupProbe") > 0,
        "has a probe or a lifecycle, and is no sidecar", "remove them, or set restartPolicy: Always")),
];

#[rustfmt::skip]
pub const POD_SECURITY: Constraints = &[
    ("", Of(SECURITY)),
    ("fsGroup supplementalGroups", Within(ID)),
    ("fsGroupChangePolicy", Words("OnRootMismatch,Always")),
    ("supplementalGroupsPolicy", Words("Merge,Strict")),
    ("seLinuxChangePolicy", Words("Recursive")),
    ("sysctls", Unique("name")),
    ("sysctls.name", Named(&SYSCTL)),
];

#[rustfmt::skip]
const SECURITY: Constraints = &[
    ("runAsUser runAsGroup", Within(ID)),
    ("seccompProfile.type appArmorProfile.type", Words("Localhost,RuntimeDefault,Unconfined")),
    ("seccompProfile appArmorProfile", Never(|it| (it["type"] == "Localhost") == it["localhostProfile"].is_null(),
        "has only one of type: Localhost and localhostProfile", "give both, or neither")),
    ("seccompProfile.localhostProfile", Is(&RELATIVE)),
    ("appArmorProfile.localhostProfile", Is(&TRIMMED)),
    ("appArmorProfile.localhostProfile windowsOptions.gmsaCredentialSpec windowsOptions.runAsUserName", Never(is_blank, "is empty", "remove it")),
    ("windowsOptions.gmsaCredentialSpecName", Is(&NAME)),
];

#[rustfmt::skip]
const VARIABLE_SOURCE: Constraints = &[
    ("name", Named(&VARIABLE)),
    ("", Never(|it| count_of(it, "value valueFrom") > 1, "has both value and valueFrom", "keep one of them")),
    ("valueFrom", OneOf("fieldRef resourceFieldRef configMapKeyRef secretKeyRef")),
    ("valueFrom.fieldRef", Of(OBJECT_FIELD)),
    ("valueFrom.fieldRef.fieldPath", Never(|it| it == "metadata.labels" || it == "metadata.annotations",
        "is offered whole only as a file", "name one key, as in metadata.labels['key']")),
    ("valueFrom.resourceFieldRef", Of(RESOURCE_FIELD)),
    ("valueFrom.configMapKeyRef.name valueFrom.secretKeyRef.name", Named(&NAME)),
    ("valueFrom.configMapKeyRef.key valueFrom.secretKeyRef.key", Named(&DATA_KEY)),
];

#[rustfmt::skip]
pub const OBJECT_FIELD: Constraints = &[
    ("apiVersion", Words(",v1")),
    ("fieldPath", Never(is_no_field_of_a_pod, "is not a field that Kubernetes offers", "use one such as metadata.name or status.podIP")),
];

#[rustfmt::skip]
pub const RESOURCE_FIELD: Constraints = &[
    ("resource", Never(is_no_resource, "is not a resource that Kubernetes offers", "use one such as limits.cpu or requests.memory")),
    ("", Never(has_odd_divisor, "has a divisor that is no unit", "use 1 or 1m for CPU, and one such as 1Mi for the others")),
];

#[rustfmt::skip]
const MOUNT: Constraints = &[
    ("mountPath", Required),
    ("subPath subPathExpr", Is(&RELATIVE)),
    ("", Never(|it| count_of(it, "subPath subPathExpr") > 1, "has both subPath and subPathExpr", "keep one of them")),
    ("mountPropagation", Words("None,HostToContainer,Bidirectional")),
    ("recursiveReadOnly", Words("Disabled,IfPossible,Enabled")),
    ("", Never(is_recursive_in_vain, "is recursiveReadOnly, and writable or propagated", "set readOnly, and no mountPropagation")),
];

#[rustfmt::skip]
const PROBE: Constraints = &[
    ("", OneOf("exec httpGet tcpSocket grpc")),
    ("", Of(ACTION)),
    ("initialDelaySeconds timeoutSeconds periodSeconds successThreshold failureThreshold", Within(0..=i64::MAX)),
    ("terminationGracePeriodSeconds", Within(1..=i64::MAX)),
];

#[rustfmt::skip]
const ACTION: Constraints = &[
    ("exec.command", Required),
    ("httpGet.port tcpSocket.port grpc.port", Within(1..=65535)),
    ("httpGet.port tcpSocket.port", Is(&PORT_NAME)),
    ("httpGet.scheme", Words(",HTTP,HTTPS")),
    ("httpGet.httpHeaders.name", Is(&HEADER)),
];

fn escalates_though_it_may_not(context: &Value) -> bool {
    let is_admin = texts(&context["capabilities"]["add"]).any(|name| name == "CAP_SYS_ADMIN");
    context["allowPrivilegeEscalation"] == false && (context["privileged"] == true || is_admin)
}

fn is_recursive_in_vain(mount: &Value) -> bool {
    let is_recursive = mount["recursiveReadOnly"] == "Enabled" || mount["recursiveReadOnly"] == "IfPossible";
    is_recursive && (mount["readOnly"] != true || mount["mountPropagation"].as_str().is_some_and(|mode| mode != "None"))
}

fn is_no_field_of_a_pod(path: &Value) -> bool {
    const WHOLE: &str = "metadata.name metadata.namespace metadata.uid metadata.labels metadata.annotations spec.nodeName \
                         spec.host spec.serviceAccountName status.hostIP status.hostIPs status.podIP status.podIPs";
    let path = path.as_str().unwrap_or_default();
    match path.strip_suffix("']").and_then(|rest| rest.split_once("['")) {
        Some(("metadata.labels", key)) => !(KEY.holds)(key),
        Some(("metadata.annotations", key)) => !(ANNOTATION_KEY.holds)(key),
        _ => WHOLE.split(' ').all(|known| known != path),
    }
}

fn is_no_resource(resource: &Value) -> bool {
    let Some(("limits" | "requests", name)) = resource.as_str().and_then(|text| text.split_once('.')) else {
        return true;
    };
    !["cpu", "memory", "ephemeral-storage"].contains(&name) && !name.starts_with("hugepages-")
}

fn has_odd_divisor(selector: &Value) -> bool {
    let is_cpu = selector["resource"].as_str().is_some_and(|name| name.ends_with(".cpu"));
    let units = if is_cpu { "0 1 1m" } else { "0 1 1k 1M 1G 1T 1P 1E 1Ki 1Mi 1Gi 1Ti 1Pi 1Ei" };
    amount(&selector["divisor"])
        .is_some_and(|divisor| units.split(' ').all(|unit| unit.parse::<Quantity>().ok().as_ref() != Some(&divisor)))
}
