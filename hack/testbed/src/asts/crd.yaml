# The least that serves Advanced StatefulSets. Like the real CRD, it drops the spec fields that the kind lacks.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: statefulsets.apps.pingcap.com}
spec:
  group: apps.pingcap.com
  scope: Namespaced
  names: {kind: StatefulSet, plural: statefulsets, shortNames: [asts]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
        scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: &anything {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              required: [selector, serviceName, template]
              properties:
                podManagementPolicy: {type: string}
                replicas: {type: integer, default: 1}
                revisionHistoryLimit: {type: integer, default: 10}
                selector: *anything
                serviceName: {type: string}
                template: *anything
                updateStrategy: *anything
                volumeClaimTemplates: {type: array, items: *anything}
