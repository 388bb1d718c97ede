full-pd:
  digests:
  - 293096c15dd7a1a4
  - 114e50c1c4583327
  - 9ae5e1e9131a5c3c
  files:
    config-file: |
      [dashboard]
      internal-proxy = true
      tidb-cacert-path = "/var/lib/tidb-client-tls/ca.crt"
      tidb-cert-path = "/var/lib/tidb-client-tls/tls.crt"
      tidb-key-path = "/var/lib/tidb-client-tls/tls.key"

      [replication]
      location-labels = ["zone"]

      [schedule]
      low-space-ratio = 1.0

      [security]
      cacert-path = "/var/lib/pd-tls/ca.crt"
      cert-path = "/var/lib/pd-tls/tls.crt"
      key-path = "/var/lib/pd-tls/tls.key"
    startup-script: |
      #!/bin/sh
      set -eu

      annotated() { grep -qxF "$1=\"$2\"" /etc/podinfo/annotations 2>/dev/null; }
      # A shell that is process 1 ignores signals for which it has no handler.
      trap 'exit 143' TERM INT

      if annotated runmode debug; then
        echo "runmode=debug: the server is not started"
        while true; do sleep 1; done
      fi

      host="$POD_NAME".'full-pd-peer.db.svc.cluster.local'
      sleep 2
      data='/var/lib/pd/it'\''s here'
      if [ ! -d "$data/member/wal" ] && [ ! -f "$data/join" ]; then
        echo "the volume holds no PD data: waiting for tidb-guard to grant founding or joining"
        until annotated tidb-guard.dev/pd-start found || annotated tidb-guard.dev/pd-start join; do sleep 1; done
      fi
      # With data PD ignores both flags. Without, --join can never start a second cluster.
      membership='--join=https://full-pd:2379'
      if annotated tidb-guard.dev/pd-start found && [ ! -f "$data/join" ]; then
        membership="--initial-cluster=$host=https://$host:2380"
      fi

      exec /pd-server \
        "--data-dir=$data" \
        "--name=$host" \
        '--peer-urls=https://[::]:2380' \
        "--advertise-peer-urls=https://$host:2380" \
        '--client-urls=https://[::]:2379' \
        "--advertise-client-urls=https://$host:2379" \
        '--config=/etc/pd/pd.toml' \
        "$membership"
  template:
    metadata:
      annotations:
        kubectl.kubernetes.io/default-container: pd
        prometheus.io/path: /metrics
        prometheus.io/port: "2379"
        prometheus.io/scrape: "true"
        tidb-guard.dev/template: d2cbc300421b8b2b
        tidb.pingcap.com/sysctl-init: "true"
      labels:
        app.kubernetes.io/component: pd
        app.kubernetes.io/instance: other
        app.kubernetes.io/managed-by: tidb-operator
        app.kubernetes.io/name: tidb-cluster
        team: a
    spec:
      containers:
      - command:
        - /bin/sh
        - /usr/local/bin/pd_start_script.sh
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: CLUSTER_NAME
          value: full
        - name: TZ
          value: Asia/Tokyo
        image: pingcap/pd:v7.5.4
        imagePullPolicy: IfNotPresent
        lifecycle:
          preStop:
            exec:
              command:
              - "true"
        name: pd
        ports:
        - containerPort: 2379
          name: client
          protocol: TCP
        - containerPort: 2380
          name: server
          protocol: TCP
        readinessProbe:
          periodSeconds: 5
          tcpSocket:
            port: 2379
        resources:
          requests:
            cpu: 500m
            memory: 1Gi
        volumeMounts:
        - mountPath: /etc/podinfo
          name: annotations
          readOnly: true
        - mountPath: /var/lib/pd
          name: pd
        - mountPath: /var/lib/cluster-client-tls
          name: cluster-client-tls
          readOnly: true
        - mountPath: /var/lib/pd-tls
          name: pd-tls
          readOnly: true
        - mountPath: /var/lib/tidb-client-tls
          name: tidb-client-tls
          readOnly: true
        - mountPath: /etc/pd
          name: config
          readOnly: true
        - mountPath: /usr/local/bin
          name: startup-script
          readOnly: true
      - image: agent
        name: agent
      dnsPolicy: ClusterFirst
      imagePullSecrets:
      - name: registry
      nodeSelector:
        disk: ssd
      priorityClassName: high
      schedulerName: volcano
      serviceAccountName: database
      tolerations:
      - key: dedicated
        operator: Exists
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: pd
            app.kubernetes.io/instance: other
            app.kubernetes.io/managed-by: tidb-operator
            app.kubernetes.io/name: tidb-cluster
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
      volumes:
      - downwardAPI:
          items:
          - fieldRef:
              fieldPath: metadata.annotations
            path: annotations
        name: annotations
      - name: cluster-client-tls
        secret:
          secretName: full-cluster-client-secret
      - name: pd-tls
        secret:
          secretName: full-pd-cluster-secret
      - name: tidb-client-tls
        secret:
          secretName: full-tidb-client-secret
      - configMap:
          items:
          - key: config-file
            path: pd.toml
          name: files
        name: config
      - configMap:
          items:
          - key: startup-script
            path: pd_start_script.sh
          name: files
        name: startup-script
full-tidb:
  digests:
  - fce9f10ff28276b4
  - 78e7cf3de97d0f11
  - 9ee588ba2521e5a7
  files:
    config-file: |
      initialize-sql-file = "/etc/tidb-bootstrap/bootstrap.sql"

      [log.file]
      max-backups = 3

      [security]
      auth-token-jwks = "/var/lib/tidb-auth-token/tidb_auth_token_jwks.json"
      cluster-ssl-ca = "/var/lib/tidb-tls/ca.crt"
      cluster-ssl-cert = "/var/lib/tidb-tls/tls.crt"
      cluster-ssl-key = "/var/lib/tidb-tls/tls.key"
      ssl-ca = "/var/lib/tidb-server-tls/ca.crt"
      ssl-cert = "/var/lib/tidb-server-tls/tls.crt"
      ssl-key = "/var/lib/tidb-server-tls/tls.key"
    startup-script: |
      #!/bin/sh
      set -eu

      annotated() { grep -qxF "$1=\"$2\"" /etc/podinfo/annotations 2>/dev/null; }
      # A shell that is process 1 ignores signals for which it has no handler.
      trap 'exit 143' TERM INT

      if annotated runmode debug; then
        echo "runmode=debug: the server is not started"
        while true; do sleep 1; done
      fi

      host="$POD_NAME".'full-tidb-peer.db.svc.cluster.local'
      password=$(sed "s/[\\\\']/\\\\&/g" /var/lib/tidb-password/root)
      printf "ALTER USER 'root'@'%%' IDENTIFIED BY '%s';\n" "$password" >/var/lib/tidb-init/init.sql
      cat /etc/tidb-bootstrap/bootstrap.sql >>/var/lib/tidb-init/init.sql

      exec /tidb-server \
        '--store=tikv' \
        '--path=full-pd:2379' \
        '--host=0.0.0.0' \
        "--advertise-address=$host" \
        '--config=/etc/tidb/tidb.toml' \
        '--log-slow-query=/slow/slow' \
        '--plugin-dir=/plugins' \
        '--plugin-load=audit-1' \
        '--initialize-sql-file=/var/lib/tidb-init/init.sql' \
        '--lease' \
        '45s'
  template:
    metadata:
      annotations:
        kubectl.kubernetes.io/default-container: tidb
        prometheus.io/path: /metrics
        prometheus.io/port: "10080"
        prometheus.io/scrape: "true"
        tidb-guard.dev/template: ed2947524d38ec71
        tidb.pingcap.com/sysctl-init: "true"
      labels:
        app.kubernetes.io/component: tidb
        app.kubernetes.io/instance: other
        app.kubernetes.io/managed-by: tidb-operator
        app.kubernetes.io/name: tidb-cluster
        team: a
    spec:
      automountServiceAccountToken: false
      containers:
      - command:
        - /bin/sh
        - /usr/local/bin/tidb_start_script.sh
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: CLUSTER_NAME
          value: full
        - name: TZ
          value: Asia/Tokyo
        envFrom:
        - configMapRef:
            name: settings
        image: pingcap/tidb:v7.5.4
        imagePullPolicy: IfNotPresent
        lifecycle:
          preStop:
            exec:
              command:
              - sleep
              - "10"
        name: tidb
        ports:
        - containerPort: 4000
          name: server
          protocol: TCP
        - containerPort: 10080
          name: status
          protocol: TCP
        readinessProbe:
          exec:
            command:
            - curl
            - https://127.0.0.1:10080/status
            - --fail
            - --location
            - --cacert
            - /var/lib/tidb-tls/ca.crt
            - --cert
            - /var/lib/tidb-tls/tls.crt
            - --key
            - /var/lib/tidb-tls/tls.key
          periodSeconds: 5
        resources: {}
        securityContext:
          runAsUser: 1000
        volumeMounts:
        - mountPath: /etc/podinfo
          name: annotations
          readOnly: true
        - mountPath: /var/lib/tidb-tls
          name: tidb-tls
          readOnly: true
        - mountPath: /var/lib/tidb-server-tls
          name: tidb-server-tls
          readOnly: true
        - mountPath: /var/lib/tidb-auth-token
          name: tidb-auth-token
          readOnly: true
        - mountPath: /etc/tidb-bootstrap
          name: tidb-bootstrap-sql
          readOnly: true
        - mountPath: /var/lib/tidb-password
          name: tidb-password
          readOnly: true
        - mountPath: /var/lib/tidb-init
          name: tidb-init
        - mountPath: /etc/tidb
          name: config
          readOnly: true
        - mountPath: /usr/local/bin
          name: startup-script
          readOnly: true
        - mountPath: /slow
          name: slow
      - command:
        - sh
        - -c
        - trap 'exit 0' TERM; mkdir -p "${0%/*}"; touch "$0"; tail -n0 -F "$0" & wait
        - /slow/slow
        image: alpine:3.20
        imagePullPolicy: Always
        name: slowlog
        volumeMounts:
        - mountPath: /slow
          name: slow
      dnsConfig:
        options:
        - name: ndots
          value: "2"
      dnsPolicy: ClusterFirstWithHostNet
      hostNetwork: true
      imagePullSecrets:
      - name: registry
      initContainers:
      - image: warm
        name: warm
      nodeSelector:
        disk: ssd
      priorityClassName: high
      schedulerName: volcano
      serviceAccountName: database
      tolerations:
      - key: dedicated
        operator: Exists
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: tidb
            app.kubernetes.io/instance: other
            app.kubernetes.io/managed-by: tidb-operator
            app.kubernetes.io/name: tidb-cluster
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
      volumes:
      - downwardAPI:
          items:
          - fieldRef:
              fieldPath: metadata.annotations
            path: annotations
        name: annotations
      - name: tidb-tls
        secret:
          secretName: full-tidb-cluster-secret
      - name: tidb-server-tls
        secret:
          secretName: full-tidb-server-secret
      - name: tidb-auth-token
        secret:
          secretName: full-tidb-auth-token-jwks-secret
      - configMap:
          items:
          - key: bootstrap-sql
            path: bootstrap.sql
          name: seed
        name: tidb-bootstrap-sql
      - name: tidb-password
        secret:
          secretName: full-init
      - emptyDir:
          medium: Memory
        name: tidb-init
      - configMap:
          items:
          - key: config-file
            path: tidb.toml
          name: files
        name: config
      - configMap:
          items:
          - key: startup-script
            path: tidb_start_script.sh
          name: files
        name: startup-script
      - emptyDir: {}
        name: slow
full-tiflash:
  digests:
  - 13b4ccf21df6ace0
  - d366cc14a05a1892
  - 243774ba95cb96a8
  files:
    config_templ.toml: |
      default_profile = "default"
      https_port = 8123
      listen_host = "::"
      mark_cache_size = 5368709120
      tcp_port_secure = 9000
      tmp_path = "/data0/tmp"

      [flash]
      service_addr = "[::]:3930"
      tidb_status_addr = "full-tidb.db.svc:10080"

      [flash.flash_cluster]
      cluster_manager_path = "/tiflash/flash_cluster_manager"
      log = "/data0/logs/flash_cluster_manager.log"
      master_ttl = 60
      refresh_interval = 20
      update_rule_interval = 10

      [flash.proxy]
      addr = "[::]:20170"
      advertise-addr = "full-tiflash-POD_NUM.full-tiflash-peer.db.svc.cluster.local:20170"
      config = "/data0/proxy.toml"
      data-dir = "/data0/proxy"

      [logger]
      errorlog = "/data0/logs/error.log"
      log = "/data0/logs/server.log"

      [profiles.default]
      max_memory_usage = 10000000000

      [quotas.default.interval]
      duration = 3600

      [raft]
      pd_addr = "full-pd.db.svc:2379"

      [security]
      ca_path = "/var/lib/tiflash-tls/ca.crt"
      cert_allowed_cn = ["tidb"]
      cert_path = "/var/lib/tiflash-tls/tls.crt"
      key_path = "/var/lib/tiflash-tls/tls.key"

      [status]
      metrics_port = 8234

      [storage.main]
      dir = ["/data0/db", "/data1/db"]

      [storage.raft]
      dir = ["/data0/kvstore"]

      [users.default]
      password = ""
      profile = "default"
      quota = "default"

      [users.default.networks]
      ip = "::/0"
    proxy_templ.toml: |
      log-level = "warn"

      [security]
      ca-path = "/var/lib/tiflash-tls/ca.crt"
      cert-allowed-cn = ["tidb"]
      cert-path = "/var/lib/tiflash-tls/tls.crt"
      key-path = "/var/lib/tiflash-tls/tls.key"

      [server]
      advertise-status-addr = "full-tiflash-POD_NUM.full-tiflash-peer.db.svc.cluster.local:20292"
      engine-addr = "full-tiflash-POD_NUM.full-tiflash-peer.db.svc.cluster.local:3930"
      status-addr = "[::]:20292"
    startup-script: |
      #!/bin/sh
      set -eu

      annotated() { grep -qxF "$1=\"$2\"" /etc/podinfo/annotations 2>/dev/null; }
      # A shell that is process 1 ignores signals for which it has no handler.
      trap 'exit 143' TERM INT

      if annotated runmode debug; then
        echo "runmode=debug: the server is not started"
        while true; do sleep 1; done
      fi

      host="$POD_NAME".'full-tiflash-peer.db.svc.cluster.local'
      sed "s/POD_NUM/${POD_NAME##*-}/g" /etc/tiflash/config_templ.toml >/data0/config.toml
      sed "s/POD_NUM/${POD_NAME##*-}/g" /etc/tiflash/proxy_templ.toml >/data0/proxy.toml

      exec /tiflash/tiflash \
        'server' \
        '--config-file' \
        '/data0/config.toml'
  template:
    metadata:
      annotations:
        kubectl.kubernetes.io/default-container: tiflash
        prometheus.io/path: /metrics
        prometheus.io/port: "8234"
        prometheus.io/scrape: "true"
        tidb-guard.dev/template: f655cedda90122db
        tidb.pingcap.com/sysctl-init: "true"
        tiflash.proxy.prometheus.io/port: "20292"
      labels:
        app.kubernetes.io/component: tiflash
        app.kubernetes.io/instance: other
        app.kubernetes.io/managed-by: tidb-operator
        app.kubernetes.io/name: tidb-cluster
        team: a
    spec:
      containers:
      - command:
        - /bin/sh
        - /usr/local/bin/tiflash_start_script.sh
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: CLUSTER_NAME
          value: full
        - name: TZ
          value: Asia/Tokyo
        image: pingcap/tiflash:v5.2.1
        imagePullPolicy: IfNotPresent
        name: tiflash
        ports:
        - containerPort: 3930
          name: tiflash
          protocol: TCP
        - containerPort: 20170
          name: proxy
          protocol: TCP
        - containerPort: 9000
          name: tcp
          protocol: TCP
        - containerPort: 8123
          name: http
          protocol: TCP
        - containerPort: 9009
          name: internal
          protocol: TCP
        - containerPort: 8234
          name: metrics
          protocol: TCP
        readinessProbe:
          periodSeconds: 5
          tcpSocket:
            port: 3930
        resources: {}
        volumeMounts:
        - mountPath: /etc/podinfo
          name: annotations
          readOnly: true
        - mountPath: /data0
          name: data0
        - mountPath: /data1
          name: data1
        - mountPath: /var/lib/tiflash-tls
          name: tiflash-tls
          readOnly: true
        - mountPath: /etc/tiflash
          name: config
          readOnly: true
        - mountPath: /usr/local/bin
          name: startup-script
          readOnly: true
      - command:
        - sh
        - -c
        - trap 'exit 0' TERM; mkdir -p "${0%/*}"; touch "$0"; tail -n0 -F "$0" & wait
        - /data0/logs/server.log
        image: alpine:3.20
        imagePullPolicy: Always
        name: serverlog
        volumeMounts:
        - mountPath: /data0
          name: data0
      - command:
        - sh
        - -c
        - trap 'exit 0' TERM; mkdir -p "${0%/*}"; touch "$0"; tail -n0 -F "$0" & wait
        - /data0/logs/error.log
        image: alpine:3.20
        imagePullPolicy: Always
        name: errorlog
        volumeMounts:
        - mountPath: /data0
          name: data0
      - command:
        - sh
        - -c
        - trap 'exit 0' TERM; mkdir -p "${0%/*}"; touch "$0"; tail -n0 -F "$0" & wait
        - /data0/logs/flash_cluster_manager.log
        image: alpine:3.20
        imagePullPolicy: Always
        name: clusterlog
        volumeMounts:
        - mountPath: /data0
          name: data0
      dnsPolicy: ClusterFirst
      imagePullSecrets:
      - name: registry
      nodeSelector:
        disk: ssd
      priorityClassName: high
      schedulerName: volcano
      serviceAccountName: database
      tolerations:
      - key: dedicated
        operator: Exists
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: tiflash
            app.kubernetes.io/instance: other
            app.kubernetes.io/managed-by: tidb-operator
            app.kubernetes.io/name: tidb-cluster
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
      volumes:
      - downwardAPI:
          items:
          - fieldRef:
              fieldPath: metadata.annotations
            path: annotations
        name: annotations
      - name: tiflash-tls
        secret:
          secretName: full-tiflash-cluster-secret
      - configMap:
          items:
          - key: config_templ.toml
            path: config_templ.toml
          - key: proxy_templ.toml
            path: proxy_templ.toml
          name: files
        name: config
      - configMap:
          items:
          - key: startup-script
            path: tiflash_start_script.sh
          name: files
        name: startup-script
full-tikv:
  digests:
  - 0d61c0b887f2c386
  - 2447a83085c919dc
  - 44e65bb8389b5f3a
  files:
    config-file: |
      [rocksdb]
      wal-dir = '/var/logs/"wal"'

      [security]
      ca-path = "/var/lib/tikv-tls/ca.crt"
      cert-path = "/var/lib/tikv-tls/tls.crt"
      key-path = "/var/lib/tikv-tls/tls.key"
    startup-script: |
      #!/bin/sh
      set -eu

      annotated() { grep -qxF "$1=\"$2\"" /etc/podinfo/annotations 2>/dev/null; }
      # A shell that is process 1 ignores signals for which it has no handler.
      trap 'exit 143' TERM INT

      if annotated runmode debug; then
        echo "runmode=debug: the server is not started"
        while true; do sleep 1; done
      fi

      host="$POD_NAME".'full-tikv-peer.db.svc.cluster.local'
      set --
      if [ -n "${STORE_LABELS:-}" ]; then set -- "--labels=$STORE_LABELS"; fi

      exec /tikv-server \
        '--pd=https://full-pd:2379' \
        '--addr=[::]:20160' \
        "--advertise-addr=$host:20160" \
        '--status-addr=[::]:20180' \
        "--advertise-status-addr=$host:20180" \
        '--data-dir=/var/lib/tikv' \
        '--capacity=100GB' \
        '--config=/etc/tikv/tikv.toml' \
        "$@"
  template:
    metadata:
      annotations:
        kubectl.kubernetes.io/default-container: tikv
        prometheus.io/path: /metrics
        prometheus.io/port: "20180"
        prometheus.io/scrape: "true"
        tidb-guard.dev/template: 88c9ea1adb3e387a
        tidb.pingcap.com/sysctl-init: "true"
      labels:
        app.kubernetes.io/component: tikv
        app.kubernetes.io/instance: other
        app.kubernetes.io/managed-by: tidb-operator
        app.kubernetes.io/name: tidb-cluster
        team: a
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
      containers:
      - command:
        - /bin/sh
        - /usr/local/bin/tikv_start_script.sh
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: CLUSTER_NAME
          value: full
        - name: TZ
          value: Asia/Tokyo
        - name: STORE_LABELS
          value: rack=1
        image: pingcap/tikv:v7.5.4
        imagePullPolicy: IfNotPresent
        name: tikv
        ports:
        - containerPort: 20160
          name: server
          protocol: TCP
        - containerPort: 20180
          name: status
          protocol: TCP
        readinessProbe:
          initialDelaySeconds: 3
          periodSeconds: 7
          tcpSocket:
            port: 20160
        resources:
          limits:
            cpu: "4"
        securityContext:
          privileged: true
        volumeMounts:
        - mountPath: /etc/podinfo
          name: annotations
          readOnly: true
        - mountPath: /var/lib/tikv
          name: tikv
        - mountPath: /var/logs
          name: tikv-logs
        - mountPath: /var/lib/tikv-tls
          name: tikv-tls
          readOnly: true
        - mountPath: /etc/tikv
          name: config
          readOnly: true
        - mountPath: /usr/local/bin
          name: startup-script
          readOnly: true
      - command:
        - sh
        - -c
        - trap 'exit 0' TERM; mkdir -p "${0%/*}"; touch "$0"; tail -n0 -F "$0" & wait
        - /var/lib/tikv/rocksdb.info
        image: alpine:3.20
        imagePullPolicy: Always
        name: rocksdblog
        resources:
          limits:
            memory: 50Mi
        volumeMounts:
        - mountPath: /var/lib/tikv
          name: tikv
      - command:
        - sh
        - -c
        - trap 'exit 0' TERM; mkdir -p "${0%/*}"; touch "$0"; tail -n0 -F "$0" & wait
        - /var/logs/raftdb.info
        image: alpine:3.20
        imagePullPolicy: Always
        name: raftlog
        resources:
          limits:
            memory: 50Mi
        volumeMounts:
        - mountPath: /var/logs
          name: tikv-logs
      dnsPolicy: ClusterFirst
      imagePullSecrets:
      - name: registry
      initContainers:
      - command:
        - sysctl
        - -w
        - --
        - net.core.somaxconn=32768
        image: alpine:3.20
        imagePullPolicy: Always
        name: init
        resources:
          limits:
            cpu: "4"
        securityContext:
          privileged: true
      nodeSelector:
        disk: ssd
      priorityClassName: high
      schedulerName: volcano
      securityContext:
        fsGroup: 1
      serviceAccountName: database
      terminationGracePeriodSeconds: 60
      tolerations:
      - key: dedicated
        operator: Exists
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: tikv
            app.kubernetes.io/instance: other
            app.kubernetes.io/managed-by: tidb-operator
            app.kubernetes.io/name: tidb-cluster
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
      volumes:
      - downwardAPI:
          items:
          - fieldRef:
              fieldPath: metadata.annotations
            path: annotations
        name: annotations
      - name: tikv-tls
        secret:
          secretName: full-tikv-cluster-secret
      - configMap:
          items:
          - key: config-file
            path: tikv.toml
          name: files
        name: config
      - configMap:
          items:
          - key: startup-script
            path: tikv_start_script.sh
          name: files
        name: startup-script
plain-pd:
  digests:
  - 63615f742b6c626f
  - c590e17c638b6bc2
  - 9ae5e1e9131a5c3c
  files:
    config-file: ""
    startup-script: |
      #!/bin/sh
      set -eu

      annotated() { grep -qxF "$1=\"$2\"" /etc/podinfo/annotations 2>/dev/null; }
      # A shell that is process 1 ignores signals for which it has no handler.
      trap 'exit 143' TERM INT

      if annotated runmode debug; then
        echo "runmode=debug: the server is not started"
        while true; do sleep 1; done
      fi

      host="$POD_NAME".'plain-pd-peer.db.svc'
      data='/var/lib/pd'
      if [ ! -d "$data/member/wal" ] && [ ! -f "$data/join" ]; then
        echo "the volume holds no PD data: waiting for tidb-guard to grant founding or joining"
        until annotated tidb-guard.dev/pd-start found || annotated tidb-guard.dev/pd-start join; do sleep 1; done
      fi
      # With data PD ignores both flags. Without, --join can never start a second cluster.
      membership='--join=http://plain-pd:2379'
      if annotated tidb-guard.dev/pd-start found && [ ! -f "$data/join" ]; then
        membership="--initial-cluster=$POD_NAME=http://$host:2380"
      fi

      exec /pd-server \
        "--data-dir=$data" \
        "--name=$POD_NAME" \
        '--peer-urls=http://0.0.0.0:2380' \
        "--advertise-peer-urls=http://$host:2380" \
        '--client-urls=http://0.0.0.0:2379' \
        "--advertise-client-urls=http://$host:2379" \
        '--config=/etc/pd/pd.toml' \
        "$membership"
  template:
    metadata:
      annotations:
        kubectl.kubernetes.io/default-container: pd
        prometheus.io/path: /metrics
        prometheus.io/port: "2379"
        prometheus.io/scrape: "true"
        tidb-guard.dev/template: e6e4e8d3ba7ff2ba
      labels:
        app.kubernetes.io/component: pd
        app.kubernetes.io/instance: plain
        app.kubernetes.io/managed-by: tidb-operator
        app.kubernetes.io/name: tidb-cluster
    spec:
      containers:
      - command:
        - /bin/sh
        - /usr/local/bin/pd_start_script.sh
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: CLUSTER_NAME
          value: plain
        - name: TZ
          value: UTC
        image: pingcap/pd:v8.5.1
        imagePullPolicy: IfNotPresent
        name: pd
        ports:
        - containerPort: 2379
          name: client
          protocol: TCP
        - containerPort: 2380
          name: server
          protocol: TCP
        readinessProbe:
          periodSeconds: 5
          tcpSocket:
            port: 2379
        resources: {}
        volumeMounts:
        - mountPath: /etc/podinfo
          name: annotations
          readOnly: true
        - mountPath: /var/lib/pd
          name: pd
        - mountPath: /etc/pd
          name: config
          readOnly: true
        - mountPath: /usr/local/bin
          name: startup-script
          readOnly: true
      dnsPolicy: ClusterFirst
      schedulerName: default-scheduler
      volumes:
      - downwardAPI:
          items:
          - fieldRef:
              fieldPath: metadata.annotations
            path: annotations
        name: annotations
      - configMap:
          items:
          - key: config-file
            path: pd.toml
          name: files
        name: config
      - configMap:
          items:
          - key: startup-script
            path: pd_start_script.sh
          name: files
        name: startup-script
plain-tidb:
  digests:
  - 51790f4239aa361a
  - b32c471ca840b42e
  - 9ee588ba2521e5a7
  files:
    config-file: |
      [log.file]
      max-backups = 3
    startup-script: |
      #!/bin/sh
      set -eu

      annotated() { grep -qxF "$1=\"$2\"" /etc/podinfo/annotations 2>/dev/null; }
      # A shell that is process 1 ignores signals for which it has no handler.
      trap 'exit 143' TERM INT

      if annotated runmode debug; then
        echo "runmode=debug: the server is not started"
        while true; do sleep 1; done
      fi

      host="$POD_NAME".'plain-tidb-peer.db.svc'

      exec /tidb-server \
        '--store=tikv' \
        '--path=plain-pd:2379' \
        '--host=0.0.0.0' \
        "--advertise-address=$host" \
        '--config=/etc/tidb/tidb.toml' \
        '--log-slow-query=/var/log/tidb/slowlog'
  template:
    metadata:
      annotations:
        kubectl.kubernetes.io/default-container: tidb
        prometheus.io/path: /metrics
        prometheus.io/port: "10080"
        prometheus.io/scrape: "true"
        tidb-guard.dev/template: a1887b78b00a8493
      labels:
        app.kubernetes.io/component: tidb
        app.kubernetes.io/instance: plain
        app.kubernetes.io/managed-by: tidb-operator
        app.kubernetes.io/name: tidb-cluster
    spec:
      containers:
      - command:
        - /bin/sh
        - /usr/local/bin/tidb_start_script.sh
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: CLUSTER_NAME
          value: plain
        - name: TZ
          value: UTC
        image: pingcap/tidb:v8.5.1
        imagePullPolicy: IfNotPresent
        name: tidb
        ports:
        - containerPort: 4000
          name: server
          protocol: TCP
        - containerPort: 10080
          name: status
          protocol: TCP
        readinessProbe:
          periodSeconds: 5
          tcpSocket:
            port: 4000
        resources: {}
        volumeMounts:
        - mountPath: /etc/podinfo
          name: annotations
          readOnly: true
        - mountPath: /var/log/tidb
          name: slowlog
        - mountPath: /etc/tidb
          name: config
          readOnly: true
        - mountPath: /usr/local/bin
          name: startup-script
          readOnly: true
      - command:
        - sh
        - -c
        - trap 'exit 0' TERM; mkdir -p "${0%/*}"; touch "$0"; tail -n0 -F "$0" & wait
        - /var/log/tidb/slowlog
        image: busybox:1.26.2
        imagePullPolicy: IfNotPresent
        name: slowlog
        volumeMounts:
        - mountPath: /var/log/tidb
          name: slowlog
      dnsPolicy: ClusterFirst
      schedulerName: default-scheduler
      volumes:
      - downwardAPI:
          items:
          - fieldRef:
              fieldPath: metadata.annotations
            path: annotations
        name: annotations
      - emptyDir: {}
        name: slowlog
      - configMap:
          items:
          - key: config-file
            path: tidb.toml
          name: files
        name: config
      - configMap:
          items:
          - key: startup-script
            path: tidb_start_script.sh
          name: files
        name: startup-script
plain-tiflash:
  digests:
  - 0e627e690a2fcdac
  - d783765a148470d0
  - 1991fe2d96bb2f8b
  files:
    config_templ.toml: |
      tmp_path = "/data0/tmp"

      [flash]
      service_addr = "0.0.0.0:3930"
      tidb_status_addr = "plain-tidb.db.svc:10080"

      [flash.flash_cluster]
      log = "/data0/logs/flash_cluster_manager.log"

      [flash.proxy]
      addr = "0.0.0.0:20170"
      advertise-addr = "plain-tiflash-POD_NUM.plain-tiflash-peer.db.svc:20170"
      config = "/data0/proxy.toml"
      data-dir = "/data0/proxy"

      [logger]
      errorlog = "/data0/logs/error.log"
      log = "/data0/logs/server.log"

      [raft]
      pd_addr = "plain-pd.db.svc:2379"

      [storage.main]
      dir = ["/data0/db"]

      [storage.raft]
      dir = ["/data0/kvstore"]
    proxy_templ.toml: |
      log-level = "info"

      [server]
      advertise-status-addr = "plain-tiflash-POD_NUM.plain-tiflash-peer.db.svc:20292"
      engine-addr = "plain-tiflash-POD_NUM.plain-tiflash-peer.db.svc:3930"
      status-addr = "0.0.0.0:20292"
    startup-script: |
      #!/bin/sh
      set -eu

      annotated() { grep -qxF "$1=\"$2\"" /etc/podinfo/annotations 2>/dev/null; }
      # A shell that is process 1 ignores signals for which it has no handler.
      trap 'exit 143' TERM INT

      if annotated runmode debug; then
        echo "runmode=debug: the server is not started"
        while true; do sleep 1; done
      fi

      host="$POD_NAME".'plain-tiflash-peer.db.svc'
      sed "s/POD_NUM/${POD_NAME##*-}/g" /etc/tiflash/config_templ.toml >/data0/config.toml
      sed "s/POD_NUM/${POD_NAME##*-}/g" /etc/tiflash/proxy_templ.toml >/data0/proxy.toml

      exec /tiflash/tiflash \
        'server' \
        '--config-file' \
        '/data0/config.toml'
  template:
    metadata:
      annotations:
        kubectl.kubernetes.io/default-container: tiflash
        prometheus.io/path: /metrics
        prometheus.io/port: "8234"
        prometheus.io/scrape: "true"
        tidb-guard.dev/template: 93fedabfec137c58
        tiflash.proxy.prometheus.io/port: "20292"
      labels:
        app.kubernetes.io/component: tiflash
        app.kubernetes.io/instance: plain
        app.kubernetes.io/managed-by: tidb-operator
        app.kubernetes.io/name: tidb-cluster
    spec:
      containers:
      - command:
        - /bin/sh
        - /usr/local/bin/tiflash_start_script.sh
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: CLUSTER_NAME
          value: plain
        - name: TZ
          value: UTC
        image: pingcap/tiflash:v8.5.1
        imagePullPolicy: IfNotPresent
        name: tiflash
        ports:
        - containerPort: 3930
          name: tiflash
          protocol: TCP
        - containerPort: 20170
          name: proxy
          protocol: TCP
        - containerPort: 9000
          name: tcp
          protocol: TCP
        - containerPort: 8123
          name: http
          protocol: TCP
        - containerPort: 9009
          name: internal
          protocol: TCP
        - containerPort: 8234
          name: metrics
          protocol: TCP
        readinessProbe:
          periodSeconds: 5
          tcpSocket:
            port: 3930
        resources: {}
        volumeMounts:
        - mountPath: /etc/podinfo
          name: annotations
          readOnly: true
        - mountPath: /data0
          name: data0
        - mountPath: /etc/tiflash
          name: config
          readOnly: true
        - mountPath: /usr/local/bin
          name: startup-script
          readOnly: true
      - command:
        - sh
        - -c
        - trap 'exit 0' TERM; mkdir -p "${0%/*}"; touch "$0"; tail -n0 -F "$0" & wait
        - /data0/logs/server.log
        image: busybox:1.26.2
        imagePullPolicy: IfNotPresent
        name: serverlog
        volumeMounts:
        - mountPath: /data0
          name: data0
      - command:
        - sh
        - -c
        - trap 'exit 0' TERM; mkdir -p "${0%/*}"; touch "$0"; tail -n0 -F "$0" & wait
        - /data0/logs/error.log
        image: busybox:1.26.2
        imagePullPolicy: IfNotPresent
        name: errorlog
        volumeMounts:
        - mountPath: /data0
          name: data0
      - command:
        - sh
        - -c
        - trap 'exit 0' TERM; mkdir -p "${0%/*}"; touch "$0"; tail -n0 -F "$0" & wait
        - /data0/logs/flash_cluster_manager.log
        image: busybox:1.26.2
        imagePullPolicy: IfNotPresent
        name: clusterlog
        volumeMounts:
        - mountPath: /data0
          name: data0
      dnsPolicy: ClusterFirst
      schedulerName: default-scheduler
      volumes:
      - downwardAPI:
          items:
          - fieldRef:
              fieldPath: metadata.annotations
            path: annotations
        name: annotations
      - configMap:
          items:
          - key: config_templ.toml
            path: config_templ.toml
          - key: proxy_templ.toml
            path: proxy_templ.toml
          name: files
        name: config
      - configMap:
          items:
          - key: startup-script
            path: tiflash_start_script.sh
          name: files
        name: startup-script
plain-tikv:
  digests:
  - ee6b46f056446545
  - 44e5a494e6d9be22
  - 361f3593a70cdfdc
  files:
    config-file: ""
    startup-script: |
      #!/bin/sh
      set -eu

      annotated() { grep -qxF "$1=\"$2\"" /etc/podinfo/annotations 2>/dev/null; }
      # A shell that is process 1 ignores signals for which it has no handler.
      trap 'exit 143' TERM INT

      if annotated runmode debug; then
        echo "runmode=debug: the server is not started"
        while true; do sleep 1; done
      fi

      host="$POD_NAME".'plain-tikv-peer.db.svc'
      set --
      if [ -n "${STORE_LABELS:-}" ]; then set -- "--labels=$STORE_LABELS"; fi

      exec /tikv-server \
        '--pd=http://plain-pd:2379' \
        '--addr=0.0.0.0:20160' \
        "--advertise-addr=$host:20160" \
        '--status-addr=0.0.0.0:20180' \
        '--data-dir=/var/lib/tikv' \
        '--capacity=0' \
        '--config=/etc/tikv/tikv.toml' \
        "$@"
  template:
    metadata:
      annotations:
        kubectl.kubernetes.io/default-container: tikv
        prometheus.io/path: /metrics
        prometheus.io/port: "20180"
        prometheus.io/scrape: "true"
        tidb-guard.dev/template: d0a5f8ad3b3bce13
      labels:
        app.kubernetes.io/component: tikv
        app.kubernetes.io/instance: plain
        app.kubernetes.io/managed-by: tidb-operator
        app.kubernetes.io/name: tidb-cluster
    spec:
      containers:
      - command:
        - /bin/sh
        - /usr/local/bin/tikv_start_script.sh
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: CLUSTER_NAME
          value: plain
        - name: TZ
          value: UTC
        image: pingcap/tikv:v8.5.1
        imagePullPolicy: IfNotPresent
        name: tikv
        ports:
        - containerPort: 20160
          name: server
          protocol: TCP
        readinessProbe:
          periodSeconds: 5
          tcpSocket:
            port: 20160
        resources: {}
        volumeMounts:
        - mountPath: /etc/podinfo
          name: annotations
          readOnly: true
        - mountPath: /var/lib/tikv
          name: tikv
        - mountPath: /etc/tikv
          name: config
          readOnly: true
        - mountPath: /usr/local/bin
          name: startup-script
          readOnly: true
      dnsPolicy: ClusterFirst
      schedulerName: default-scheduler
      volumes:
      - downwardAPI:
          items:
          - fieldRef:
              fieldPath: metadata.annotations
            path: annotations
        name: annotations
      - configMap:
          items:
          - key: config-file
            path: tikv.toml
          name: files
        name: config
      - configMap:
          items:
          - key: startup-script
            path: tikv_start_script.sh
          name: files
        name: startup-script
