//! A pod's volumes.

use serde_json::Value;

use super::container::{OBJECT_FIELD, RESOURCE_FIELD};
use super::scheduling::SELECTOR;
use super::shape::Constraint::{Is, IsOrBlank, Keys, Named, Never, Of, OneOf, Required, Values, Within, Words};
use super::shape::{Constraints, amount, count_of, is_blank, length, texts};
use super::syntax::{ABSOLUTE, ANNOTATION_KEY, DRIVER, FILE, FORWARD, KEY, LABEL, NAME, RELATIVE, VALUE};
use crate::values::Quantity;

#[rustfmt::skip]
pub const VOLUME: Constraints = &[
    ("name", Named(&LABEL)),
    // With none, it is an emptyDir.
    ("", Never(|it| it.as_object().is_some_and(|fields| fields.len() > 2), "has more than one source", "keep one of them")),
    ("configMap.name secret.secretName persistentVolumeClaim.claimName", Required),
    ("configMap.defaultMode secret.defaultMode downwardAPI.defaultMode projected.defaultMode", Within(0..=0o777)),
    ("configMap.items secret.items", Of(KEY_TO_PATH)),
    ("downwardAPI.items", Of(POD_FILE)),
    ("projected.sources", Of(PROJECTION)),
    ("emptyDir.sizeLimit", Never(|it| amount(it).is_some_and(|size| size.is_negative()), "is negative", "give a size such as 1Gi")),
    ("hostPath.path", Named(&FORWARD)),
    ("hostPath.type", Words(",DirectoryOrCreate,Directory,FileOrCreate,File,Socket,CharDevice,BlockDevice")),
    ("nfs.server", Required),
    ("nfs.path", Named(&ABSOLUTE)),
    ("csi.driver", Named(&DRIVER)),
    ("csi.nodePublishSecretRef.name", Named(&NAME)),
    ("ephemeral.volumeClaimTemplate ephemeral.volumeClaimTemplate.spec", Required),
    ("ephemeral.volumeClaimTemplate.metadata", Of(CLAIM_METADATA)),
    ("ephemeral.volumeClaimTemplate.spec", Of(CLAIM)),
    ("", Of(IN_TREE_DRIVERS)),
];

#[rustfmt::skip]
const KEY_TO_PATH: Constraints = &[("key", Required), ("path", Named(&FILE)), ("mode", Within(0..=0o777))];

#[rustfmt::skip]
const POD_FILE: Constraints = &[
    ("path", Named(&FILE)),
    ("mode", Within(0..=0o777)),
    ("", OneOf("fieldRef resourceFieldRef")),
    ("fieldRef", Of(OBJECT_FIELD)),
    ("fieldRef.fieldPath", Never(|it| it.as_str().is_some_and(|path| path.starts_with("spec.") || path.starts_with("status.")),
        "is not offered as a file", "pass it in env")),
    ("resourceFieldRef", Of(RESOURCE_FIELD)),
    ("resourceFieldRef.containerName", Required),
];

#[rustfmt::skip]
const PROJECTION: Constraints = &[
    ("", Never(|it| count_of(it, "secret configMap downwardAPI serviceAccountToken") > 1, "has more than one source", "give each its own item")),
    ("secret.name configMap.name", Required),
    ("secret.items configMap.items", Of(KEY_TO_PATH)),
    ("downwardAPI.items", Of(POD_FILE)),
    ("serviceAccountToken.path", Named(&FILE)),
    ("serviceAccountToken.expirationSeconds", Within(600..=1 << 32)),
];

#[rustfmt::skip]
const CLAIM_METADATA: Constraints = &[
    ("labels", Keys(&KEY)),
    ("labels", Values(&VALUE)),
    ("annotations", Keys(&ANNOTATION_KEY)),
    ("", Never(has_more_than_marks, "has more than labels and annotations", "remove the other fields")),
];

#[rustfmt::skip]
const CLAIM: Constraints = &[
    ("accessModes", Required),
    ("accessModes", Words("ReadWriteOnce,ReadOnlyMany,ReadWriteMany,ReadWriteOncePod")),
    ("", Never(shares_a_single_pods_volume, "has ReadWriteOncePod beside another mode", "keep one mode")),
    ("", Never(|it| amount(&it["resources"]["requests"]["storage"]).is_none_or(|size| size <= Quantity::zero()),
        "requests no storage", "give resources.requests.storage a size such as 1Gi")),
    ("selector", Of(SELECTOR)),
    ("storageClassName volumeAttributesClassName", IsOrBlank(&NAME)),
    ("volumeMode", Words("Filesystem,Block")),
    ("dataSource dataSourceRef", Of(DATA_SOURCE)),
    ("dataSourceRef.namespace", IsOrBlank(&LABEL)),
    ("", Never(has_two_data_sources, "has a dataSource that differs from its dataSourceRef", "keep one of them")),
];

#[rustfmt::skip]
const DATA_SOURCE: Constraints = &[
    ("name kind", Required),
    ("apiGroup", IsOrBlank(&NAME)),
    ("", Never(|it| is_blank(&it["apiGroup"]) && it["kind"] != "PersistentVolumeClaim", "has no apiGroup", "name its kind's group")),
];

#[rustfmt::skip]
const IN_TREE_DRIVERS: Constraints = &[
    ("awsElasticBlockStore.volumeID cinder.volumeID cinder.secretRef.name portworxVolume.volumeID gcePersistentDisk.pdName", Required),
    ("azureDisk.diskName azureDisk.diskURI azureFile.secretName azureFile.shareName cephfs.monitors flexVolume.driver", Required),
    ("gitRepo.repository glusterfs.endpoints glusterfs.path iscsi.targetPortal iscsi.iqn photonPersistentDisk.pdID", Required),
    ("quobyte.registry quobyte.volume rbd.monitors rbd.image scaleIO.gateway scaleIO.system scaleIO.volumeName", Required),
    ("storageos.secretRef.name vsphereVolume.volumePath", Required),
    ("awsElasticBlockStore.partition gcePersistentDisk.partition iscsi.lun", Within(0..=255)),
    ("azureDisk.cachingMode", Words("None,ReadOnly,ReadWrite")),
    ("azureDisk.kind", Words("Shared,Dedicated,Managed")),
    ("fc", OneOf("targetWWNs wwids")),
    ("fc", Never(|it| length(&it["targetWWNs"]) > 0 && it["lun"].as_u64().is_none_or(|lun| lun > 255), "has targetWWNs and no valid lun", "give a lun from 0 to 255")),
    ("flocker", OneOf("datasetName datasetUUID")),
    ("gitRepo.directory", Is(&RELATIVE)),
    ("iscsi", Never(|it| (it["chapAuthDiscovery"] == true || it["chapAuthSession"] == true) && it["secretRef"].is_null(), "uses CHAP and has no secretRef", "name the Secret")),
    ("storageos.volumeName", Named(&LABEL)),
    ("storageos.volumeNamespace", IsOrBlank(&LABEL)),
];

fn has_more_than_marks(metadata: &Value) -> bool {
    let mut fields = metadata.as_object().into_iter().flatten();
    fields.any(|(key, value)| key != "labels" && key != "annotations" && !is_blank(value) && value != 0)
}

fn shares_a_single_pods_volume(claim: &Value) -> bool {
    let modes = || texts(&claim["accessModes"]).map(|mode| mode == "ReadWriteOncePod");
    modes().any(|is_single| is_single) && modes().any(|is_single| !is_single)
}

fn has_two_data_sources(claim: &Value) -> bool {
    let (source, reference) = (&claim["dataSource"], &claim["dataSourceRef"]);
    let differ = ["apiGroup", "kind", "name"].iter().any(|key| source[key] != reference[key]);
    source.is_object() && reference.is_object() && (differ || !is_blank(&reference["namespace"]))
}
