# Storage nodes of a Rook Ceph cluster whose pools have the failure domain "rack". Hosts go a few at a time,
# all from one rack, and only while Ceph is healthy. Ceph moves no data meanwhile.
# This says how they reboot. What asks for it is another policy's detection, or a request.
apiVersion: reboot.cluster.x-k8s.io/v1alpha1
kind: RebootPolicy
metadata:
  name: ceph
spec:
  machineSelector:
    matchLabels:
      cluster.x-k8s.io/deployment-name: storage
  # If any pool has the failure domain "host", make this 1.
  maxUnavailable: 2
  oneDomainAtATime:
    nodeLabel: topology.rook.io/rack
  gates:
    resources:
      # noout and stopped OSDs are themselves warnings, so the next hosts wait until these have recovered.
      - name: ceph-health
        apiVersion: ceph.rook.io/v1
        kind: CephCluster
        namespace: rook-ceph
        expression: object.status.ceph.health == "HEALTH_OK"
  hooks:
    # Ceph marks an OSD out after ten minutes, and copies its data elsewhere. Rook's own noout lapses
    # after thirty. This one is on the host, and lasts as long as the reboot.
    preDrain:
      - name: set-noout
        namespace: rook-ceph
        timeoutSeconds: 300
        template: &noout
          spec:
            backoffLimit: 3
            template:
              spec:
                automountServiceAccountToken: false
                containers:
                  - name: ceph
                    image: registry.example/ceph:v19  # the CephCluster's spec.cephVersion.image
                    command:
                      - bash
                      - -c
                      # Rook names a CRUSH host after its Node, with dashes for dots.
                      - |
                        if [ "$REBOOT_HOOK" = preDrain ]; then verb=set-group; else verb=unset-group; fi
                        exec ceph --conf /dev/null --mon-host "$MON_HOST" --name "$CEPH_USER" \
                          --keyfile /admin/ceph-secret osd "$verb" noout "${NODE_NAME//./-}"
                    env:
                      - name: MON_HOST
                        valueFrom:
                          secretKeyRef: {name: rook-ceph-config, key: mon_host}
                      - name: CEPH_USER
                        valueFrom:
                          secretKeyRef: {name: rook-ceph-mon, key: ceph-username}
                    volumeMounts:
                      - {name: admin, mountPath: /admin, readOnly: true}
                volumes:
                  - name: admin
                    secret:
                      secretName: rook-ceph-mon
                      items: [{key: ceph-secret, path: ceph-secret}]
    # This also runs after an undo or a failure, so that Ceph heals around a host that stays down.
    cleanup:
      - name: unset-noout
        namespace: rook-ceph
        timeoutSeconds: 300
        template: *noout
  verify:
    # Rook reads Ceph's health once a minute. The gate is not to open on an answer from before the reboot.
    settleSeconds: 120
  timeouts:
    # Rook's PodDisruptionBudgets hold an OSD's eviction while placement groups recover.
    drainSeconds: 3600
  # A new Machine would have empty disks. One that does not return is kept for a person to look at.
  onFailure: Hold
  maxFailures: 1
