# Every limit is set, so that every limit is checked. Both reviews are within them.
apiVersion: tidb-guard.dev/v1alpha1
kind: GuardPolicy
spec:
  rules:
    pd-fault-tolerance: deny
  limits:
    replicas:
      pd: {min: 3, max: 7}
      tikv: {max: 200}
      tidb: {max: 100}
    maxStorage: 4Ti
    storageClasses: [standard, fast]
    imagePrefixes: [pingcap/, alpine]
    versions: ">=7.5.0, <9.0.0"
    allowHostAccess: false
    allowForeignPD: false
  defaults:
    storageClassName: standard
  protectFromDeletion: true
