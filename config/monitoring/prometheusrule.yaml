# Generated from alerts.yaml by hack/prometheusrule.sh. Do not edit.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: capi-reboot
spec:
  # Each rule drops the labels of the pod, so that an alert stays the same alert under a new leader.
  groups:
    - name: capi-reboot
      rules:
        - alert: RebootFailed
          expr: max by (namespace, cluster) (capi_reboot_machines_under_way{phase="Failed"}) > 0
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: A reboot has failed, and keeps its slot.
            description: >-
              Failed reboots in Cluster {{ $labels.namespace }}/{{ $labels.cluster }}: {{ $value }}.
              See kubectl get machinereboots -n {{ $labels.namespace }} -o wide.

        # Preparing gets a day, because there a node may wait for protected pods to finish.
        - alert: RebootStuck
          expr: |-
            time() - min by (namespace, cluster, phase) (capi_reboot_phase_since_timestamp_seconds{phase=~"Draining|Rebooting|Verifying"}) > 2 * 3600
            or
            time() - min by (namespace, cluster, phase) (capi_reboot_phase_since_timestamp_seconds{phase="Preparing"}) > 24 * 3600
          labels:
            severity: warning
          annotations:
            summary: A reboot is under way and does not get on.
            description: >-
              A reboot in Cluster {{ $labels.namespace }}/{{ $labels.cluster }} has been {{ $labels.phase }} for {{ $value | humanizeDuration }}.
              See kubectl get machinereboots -n {{ $labels.namespace }} -o wide.

        # The hour gives a request that is new, but names a time long past, its chance to run.
        - alert: RebootOverdue
          expr: time() - min by (namespace, cluster) (capi_reboot_required_since_timestamp_seconds) > 14 * 24 * 3600
          for: 1h
          labels:
            severity: warning
          annotations:
            summary: A Machine has needed a reboot for too long.
            description: >-
              A Machine of Cluster {{ $labels.namespace }}/{{ $labels.cluster }} has needed a reboot for {{ $value | humanizeDuration }}.
              See clusterctl-reboot status -n {{ $labels.namespace }}.

        - alert: RebootBlocked
          expr: max by (namespace, cluster, reason) (capi_reboot_machines_waiting{reason=~"InvalidPolicy|PolicyRemoved|MethodUnavailable|TooManyFailures"}) > 0
          for: 30m
          labels:
            severity: warning
          annotations:
            summary: Reboots wait for something that takes a person.
            description: >-
              Machines of Cluster {{ $labels.namespace }}/{{ $labels.cluster }} that wait as {{ $labels.reason }}: {{ $value }}.
              See clusterctl-reboot status -n {{ $labels.namespace }}.

        - alert: HostProfileStopped
          expr: sum by (namespace, cluster) (max by (namespace, cluster, reason) (capi_reboot_host_profile_machines{reason=~"UpdateFailed|RevisionStopped"})) > 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: A change of a HostProfile has failed, and goes to no further Machine.
            description: >-
              Machines of Cluster {{ $labels.namespace }}/{{ $labels.cluster }} that lack a change which has failed: {{ $value }}.
              See kubectl get hostprofiles -n {{ $labels.namespace }} -o wide.

        - alert: RebootProbesFailing
          expr: max by (namespace, cluster) (capi_reboot_machines{state="probe_failed"}) > 0
          for: 1h
          labels:
            severity: warning
          annotations:
            summary: It is not known whether Machines need a reboot.
            description: >-
              Machines of Cluster {{ $labels.namespace }}/{{ $labels.cluster }} whose probe fails: {{ $value }}.
              Their condition BootUpToDate says why.

        - alert: RebootNotificationsFailing
          expr: sum by (namespace, cluster) (increase(capi_reboot_notifications_total{result=~"failed|dropped"}[1h])) > 0
          labels:
            severity: warning
          annotations:
            summary: Notifications of reboots are being lost.
            description: >-
              A notification for Cluster {{ $labels.namespace }}/{{ $labels.cluster }} was not delivered in the last hour.
              The policy's events say why.

        - alert: RebootManagerAbsent
          expr: absent(capi_reboot_leader == 1)
          for: 10m
          labels:
            severity: critical
          annotations:
            summary: No reboot manager reports as the leader.
            description: >-
              Reboots under way are not finished, and the other alerts are blind.
              See kubectl get pods,leases -n capi-reboot-system, and Prometheus's targets.

        - alert: RebootKuredRunning
          expr: max by (namespace, cluster) (capi_reboot_kured_running) > 0
          for: 1h
          labels:
            severity: info
          annotations:
            summary: kured still runs, and reboots nodes by its own rules.
            description: kured still runs in Cluster {{ $labels.namespace }}/{{ $labels.cluster }}.
