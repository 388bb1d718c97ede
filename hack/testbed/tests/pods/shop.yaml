# A hand-made cluster. Ordinal 0 founds whenever its volume is empty, which is the mistake that splits a brain.
apiVersion: v1
kind: ConfigMap
metadata: {name: shop}
data:
  pd.toml: |
    [replication]
    max-replicas = 2
  tikv.toml: ""
  pd.sh: |
    until grep -qx 'start="yes"' /etc/podinfo/annotations; do sleep 0.1; done
    host=$(hostname).shop-pd-peer.$NAMESPACE.svc
    nslookup "$host" || exit 1
    membership=--join=http://shop-pd:2379
    if [ "$HOSTNAME" = shop-pd-0 ]; then membership=--initial-cluster=$HOSTNAME=http://$host:2380; fi
    exec /pd-server --name="$HOSTNAME" --data-dir=/var/lib/pd --config=/etc/shop/pd.toml "$membership" \
      --advertise-peer-urls="http://$host:2380" --advertise-client-urls="http://$host:2379"
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: shop-pd}
spec:
  replicas: 3
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: pd}}
  template:
    metadata: {labels: {app: pd}}
    spec:
      containers:
        - name: pd
          image: pingcap/pd:v8.5.1
          command: [/bin/sh, /etc/shop/pd.sh]
          env: [{name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}]
          readinessProbe: {tcpSocket: {port: 2379}}
          volumeMounts:
            - {name: files, mountPath: /etc/shop}
            - {name: podinfo, mountPath: /etc/podinfo}
            - {name: data, mountPath: /var/lib/pd}
      volumes:
        - {name: files, configMap: {name: shop}}
        - {name: podinfo, downwardAPI: {items: [{path: annotations, fieldRef: {fieldPath: metadata.annotations}}]}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: shop-tikv}
spec:
  replicas: 2
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: tikv}}
  template:
    metadata: {labels: {app: tikv}}
    spec:
      initContainers:
        - {name: tune, image: busybox, command: ["false"], securityContext: {privileged: true}}
        - name: copy
          image: busybox
          command: [sh, -c, "echo uid=$(id -u); cp /etc/shop/tikv.toml /data/tikv.toml"]
          volumeMounts: [{name: files, mountPath: /etc/shop}, {name: data, mountPath: /data}]
      containers:
        - {name: tail, image: busybox, command: ["false"]}
        - name: tikv
          image: pingcap/tikv:v8.5.1
          command: [/tikv-server]
          args:
            - --pd=shop-pd:2379
            - --advertise-addr=$(POD).shop-tikv-peer.default.svc:20160
            - --data-dir=/var/lib/tikv
          env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          readinessProbe: {tcpSocket: {port: 20160}}
          volumeMounts: [{name: data, mountPath: /var/lib/tikv}]
      volumes: [{name: files, configMap: {name: shop}}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
