# Written by hand, since controller-gen cannot express matchConditions.
#
# The webhooks on our own kinds fail closed, but see only creates and changes of spec. So a reboot
# can finish, and a finalizer can be removed, while the webhook server is down.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: mutating-webhook-configuration
webhooks:
  - name: mutate.machinereboot.reboot.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: webhook-service, namespace: system, path: /mutate-machinereboot}
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 10
    rules:
      - apiGroups: [reboot.cluster.x-k8s.io]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [machinereboots]
    matchConditions:
      - name: created-or-spec-changed
        expression: oldObject == null || object.?spec != oldObject.?spec
  - name: mutate.rollingreboot.reboot.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: webhook-service, namespace: system, path: /mutate-rollingreboot}
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 10
    rules:
      - apiGroups: [reboot.cluster.x-k8s.io]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [rollingreboots]
    matchConditions:
      - name: created-or-spec-changed
        expression: oldObject == null || object.?spec != oldObject.?spec
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: validating-webhook-configuration
webhooks:
  - name: validate.machinereboot.reboot.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: webhook-service, namespace: system, path: /validate-machinereboot}
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 10
    rules:
      - apiGroups: [reboot.cluster.x-k8s.io]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [machinereboots]
    matchConditions:
      - name: created-or-spec-changed
        expression: oldObject == null || object.?spec != oldObject.?spec
  - name: validate.rollingreboot.reboot.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: webhook-service, namespace: system, path: /validate-rollingreboot}
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 10
    rules:
      - apiGroups: [reboot.cluster.x-k8s.io]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [rollingreboots]
    matchConditions:
      - name: created-or-spec-changed
        expression: oldObject == null || object.?spec != oldObject.?spec
  - name: validate.rebootpolicy.reboot.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: webhook-service, namespace: system, path: /validate-rebootpolicy}
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 10
    rules:
      - apiGroups: [reboot.cluster.x-k8s.io]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [rebootpolicies]
    matchConditions:
      - name: created-or-spec-changed
        expression: oldObject == null || object.?spec != oldObject.?spec
  - name: validate.hostprofile.reboot.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: webhook-service, namespace: system, path: /validate-hostprofile}
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 10
    rules:
      - apiGroups: [reboot.cluster.x-k8s.io]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [hostprofiles]
    matchConditions:
      # It also sees retry-at, and what looks like a try at that, when people add or change it.
      - name: created-or-spec-or-retry-changed
        expression: |
          oldObject == null || object.?spec != oldObject.?spec ||
          object.metadata.?annotations.orValue({}).exists(key,
            (key.lowerAscii().startsWith('reboot.cluster.x-k8s.io/') || key.lowerAscii().endsWith('retry-at')) &&
            key != 'reboot.cluster.x-k8s.io/rollout' &&
            object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key])
  # Cluster API must go on without us, so this one is ignored when it fails, and is called only
  # when an annotation of ours is added or changed.
  - name: validate.annotations.reboot.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: webhook-service, namespace: system, path: /validate-annotations}
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 3
    matchPolicy: Equivalent
    rules:
      - apiGroups: [cluster.x-k8s.io]
        apiVersions: [v1beta2]
        operations: [CREATE, UPDATE]
        resources: [clusterclasses, clusters, machinedeployments, machinepools, machines, machinesets]
      - apiGroups: [controlplane.cluster.x-k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: ["*"]
    matchConditions:
      # For the new object and the old, list every place that holds metadata, and in each place the
      # annotations under our prefix that the manager does not write. Misspelt keys count, so that
      # they get a warning. The places are those of webhooks/annotations_places.go. Where they are
      # too many to compare within the API server's cost limit, the webhook compares them.
      - name: our-annotation-changed
        expression: |
          [[object, oldObject == null ? dyn({}) : oldObject].map(o,
            ([
              [dyn('top'), o],
              [dyn('template'), o.?spec.?template.orValue({})],
              [dyn('machineTemplate'), o.?spec.?machineTemplate.orValue({})],
              [dyn('template.machineTemplate'), o.?spec.?template.?spec.?machineTemplate.orValue({})],
              [dyn('controlPlane'), o.?spec.?controlPlane.orValue({})],
              [dyn('topology.controlPlane'), o.?spec.?topology.?controlPlane.orValue({})]
            ]
            + o.?spec.?workers.?machineDeployments.orValue([]).map(w, [dyn('deployment ' + w.class), w])
            + o.?spec.?workers.?machinePools.orValue([]).map(w, [dyn('pool ' + w.class), w])
            + o.?spec.?topology.?workers.?machineDeployments.orValue([]).map(w, [dyn('deployment ' + w.name), w])
            + o.?spec.?topology.?workers.?machinePools.orValue([]).map(w, [dyn('pool ' + w.name), w])
            ).map(place,
              place[1].?metadata.?annotations.orValue({}).map(key,
                key.lowerAscii().startsWith('reboot.cluster.x-k8s.io/') &&
                  !(key.split('/')[1] in ['borrowed', 'cordoned-by', 'detection', 'failures', 'granted-to', 'hook', 'host-profile', 'last-boot', 'order', 'pass', 'probe', 'profile-job', 'profile-marks', 'progress', 'remediations', 'replace', 'replacing', 'rolling-reboot', 'rollout', 'steered-until', 'triggered-at']),
                [place[0], key, place[1].metadata.annotations[key]])
            ).filter(entries, size(entries) > 0)
          )].exists(both,
            size(both[0]) + size(both[1]) > 100 ||
            both[0].exists(place, place.exists(entry, !both[1].exists(before, entry in before))))
  # These two are ignored when they fail as well. They see only the fields that can start a rollout
  # or widen it, so never a creation or scaling.
  - name: validate.rollouts.reboot.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: webhook-service, namespace: system, path: /validate-rollouts}
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
    matchPolicy: Equivalent
    rules:
      - apiGroups: [cluster.x-k8s.io]
        apiVersions: [v1beta2]
        operations: [UPDATE]
        resources: [machinedeployments]
    matchConditions:
      # The topology controller names itself in its dry runs too.
      - name: not-the-topology-controller
        expression: request.?options.?fieldManager.orValue('') != 'capi-topology'
      - name: rollout-field-changed
        expression: |
          [[object, oldObject].map(o, [
            o.?spec.?template.?spec.?version,
            o.?spec.?template.?spec.?bootstrap,
            o.?spec.?template.?spec.?infrastructureRef,
            o.?spec.?template.?spec.?failureDomain,
            o.?spec.?rollout.?after,
            o.?spec.?rollout.?strategy.?type,
            o.?spec.?rollout.?strategy.?rollingUpdate.?maxUnavailable,
            o.?spec.?paused,
            o.metadata.?annotations[?'cluster.x-k8s.io/paused']
          ])].exists(both, both[0] != both[1])
  # It refuses nothing. It marks the Machines that are rebooting, so that the rollout takes them first.
  - name: steer.rollouts.reboot.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: webhook-service, namespace: system, path: /steer-rollouts}
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 3
    matchPolicy: Equivalent
    rules:
      - apiGroups: [cluster.x-k8s.io]
        apiVersions: [v1beta2]
        operations: [UPDATE]
        resources: [machinedeployments]
    matchConditions:
      - name: not-a-dry-run
        expression: "!request.?dryRun.orValue(false)"
      - name: may-start-a-rollout
        expression: |
          [[object, oldObject].map(o, [
            o.?spec.?template.?spec.?version,
            o.?spec.?template.?spec.?bootstrap,
            o.?spec.?template.?spec.?infrastructureRef,
            o.?spec.?template.?spec.?failureDomain,
            o.?spec.?rollout.?after,
            o.?spec.?rollout.?strategy.?type,
            o.?spec.?paused,
            o.metadata.?annotations[?'cluster.x-k8s.io/paused']
          ])].exists(both, both[0] != both[1])
  - name: validate.topology-rollouts.reboot.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: webhook-service, namespace: system, path: /validate-topology-rollouts}
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
    matchPolicy: Equivalent
    rules:
      - apiGroups: [cluster.x-k8s.io]
        apiVersions: [v1beta2]
        operations: [UPDATE]
        resources: [clusters]
    matchConditions:
      - name: rollout-field-changed
        expression: |
          [[object, oldObject].map(o, [
            dyn([o.?spec.?topology.?version, o.?spec.?topology.?classRef, o.?spec.?topology.?variables]),
            dyn(o.?spec.?topology.?workers.?machineDeployments.orValue([]).map(w, [
              w.?class, w.?failureDomain, w.?variables, w.?rollout,
              w.?metadata.?annotations[?'topology.cluster.x-k8s.io/defer-upgrade'],
              w.?metadata.?annotations[?'topology.cluster.x-k8s.io/hold-upgrade-sequence']
            ]))
          ])].exists(both, both[0] != both[1])
