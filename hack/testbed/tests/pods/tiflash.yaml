apiVersion: v1
kind: ConfigMap
metadata: {name: olap}
data:
  config: |
    [flash.proxy]
    config = "/data0/proxy.toml"
    data-dir = "/data0/proxy"
    [raft]
    pd_addr = "olap-pd.default.svc:2379"
  proxy: |
    [server]
    engine-addr = "olap-tiflash-POD_NUM.olap-tiflash-peer.default.svc:3930"
  script: |
    sed "s/POD_NUM/${HOSTNAME##*-}/g" /etc/tiflash/config >/data0/config.toml
    sed "s/POD_NUM/${HOSTNAME##*-}/g" /etc/tiflash/proxy >/data0/proxy.toml
    exec /tiflash/tiflash server --config-file '/data0/config.toml'
---
apiVersion: v1
kind: Pod
metadata: {name: olap-tiflash-7}
spec:
  containers:
    - name: tiflash
      image: pingcap/tiflash:v8.5.7
      command: [/bin/sh, /usr/local/bin/start.sh]
      readinessProbe: {tcpSocket: {port: 3930}}
      volumeMounts:
        - {name: config, mountPath: /etc/tiflash}
        - {name: script, mountPath: /usr/local/bin}
        - {name: data, mountPath: /data0}
  volumes:
    - {name: config, configMap: {name: olap}}
    - {name: script, configMap: {name: olap, items: [{key: script, path: start.sh}]}}
    - {name: data, emptyDir: {}}
