# For `promtool test rules`. Each alert is asked for just before it is due, when it is, and after its cause has gone.
rule_files: [../alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      # The leader changes while the alert is pending.
      - {series: 'capi_reboot_machines_under_way{namespace="prod",cluster="a",phase="Failed",pod="old"}', values: 0 0 2 2 stale}
      - {series: 'capi_reboot_machines_under_way{namespace="prod",cluster="a",phase="Failed",pod="new"}', values: _ _ _ _ 2x5 0}
      - {series: 'capi_reboot_machines_under_way{namespace="prod",cluster="b",phase="Draining"}', values: 1x10}
    alert_rule_test:
      - {alertname: RebootFailed, eval_time: 6m}
      - alertname: RebootFailed
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: prod, cluster: a}
            exp_annotations:
              summary: A reboot has failed, and keeps its slot.
              description: "Failed reboots in Cluster prod/a: 2. See kubectl get machinereboots -n prod -o wide."
      - {alertname: RebootFailed, eval_time: 10m}

  - interval: 1m
    input_series:
      # The test's clock starts at 0, so these began 2 hours before 10m, and a day before 20m.
      - {series: 'capi_reboot_phase_since_timestamp_seconds{namespace="prod",cluster="a",phase="Draining"}', values: -6600x11 stale}
      - {series: 'capi_reboot_phase_since_timestamp_seconds{namespace="prod",cluster="b",phase="Preparing"}', values: -85200x21 stale}
      - {series: 'capi_reboot_phase_since_timestamp_seconds{namespace="prod",cluster="c",phase="Failed"}', values: -85200x22}
      # One reboot follows another, so that the phase is never empty.
      - {series: 'capi_reboot_phase_since_timestamp_seconds{namespace="prod",cluster="d",phase="Rebooting"}', values: -7000+60x22}
    alert_rule_test:
      - {alertname: RebootStuck, eval_time: 10m}
      - alertname: RebootStuck
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: prod, cluster: a, phase: Draining}
            exp_annotations:
              summary: A reboot is under way and does not get on.
              description: A reboot in Cluster prod/a has been Draining for 2h 1m 0s. See kubectl get machinereboots -n prod -o wide.
      - {alertname: RebootStuck, eval_time: 20m}
      - alertname: RebootStuck
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: prod, cluster: b, phase: Preparing}
            exp_annotations:
              summary: A reboot is under way and does not get on.
              description: A reboot in Cluster prod/b has been Preparing for 1d 0h 1m 0s. See kubectl get machinereboots -n prod -o wide.
      - {alertname: RebootStuck, eval_time: 22m}

  - interval: 1m
    input_series:
      # This is 14 days before 10m.
      - {series: 'capi_reboot_required_since_timestamp_seconds{namespace="prod",cluster="a"}', values: -1209000x71 stale}
    alert_rule_test:
      - {alertname: RebootOverdue, eval_time: 70m}
      - alertname: RebootOverdue
        eval_time: 71m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: prod, cluster: a}
            exp_annotations:
              summary: A Machine has needed a reboot for too long.
              description: A Machine of Cluster prod/a has needed a reboot for 14d 1h 1m 0s. See clusterctl-reboot status -n prod.
      - {alertname: RebootOverdue, eval_time: 72m}

  - interval: 1m
    input_series:
      - {series: 'capi_reboot_machines_waiting{namespace="prod",cluster="a",reason="TooManyFailures"}', values: 3x30 0}
      - {series: 'capi_reboot_machines_waiting{namespace="prod",cluster="a",reason="InvalidPolicy"}', values: 0x31}
      - {series: 'capi_reboot_machines_waiting{namespace="prod",cluster="a",reason="OutsideWindow"}', values: 5x31}
      - {series: 'capi_reboot_machines_waiting{namespace="prod",cluster="a",reason="Held"}', values: 1x31}
    alert_rule_test:
      - {alertname: RebootBlocked, eval_time: 29m}
      - alertname: RebootBlocked
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: prod, cluster: a, reason: TooManyFailures}
            exp_annotations:
              summary: Reboots wait for something that takes a person.
              description: "Machines of Cluster prod/a that wait as TooManyFailures: 3. See clusterctl-reboot status -n prod."
      - {alertname: RebootBlocked, eval_time: 31m}

  - interval: 1m
    input_series:
      - {series: 'capi_reboot_machines{namespace="prod",cluster="a",state="probe_failed"}', values: 1x60 0}
      - {series: 'capi_reboot_machines{namespace="prod",cluster="b",state="up_to_date"}', values: 9x61}
    alert_rule_test:
      - {alertname: RebootProbesFailing, eval_time: 59m}
      - alertname: RebootProbesFailing
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: prod, cluster: a}
            exp_annotations:
              summary: It is not known whether Machines need a reboot.
              description: "Machines of Cluster prod/a whose probe fails: 1. Their condition BootUpToDate says why."
      - {alertname: RebootProbesFailing, eval_time: 61m}

  - interval: 1m
    input_series:
      - {series: 'capi_reboot_notifications_total{namespace="prod",cluster="a",result="failed"}', values: 0x9 1x30 0x30}
      - {series: 'capi_reboot_notifications_total{namespace="prod",cluster="b",result="sent"}', values: 0+1x71}
    alert_rule_test:
      - {alertname: RebootNotificationsFailing, eval_time: 9m}
      - alertname: RebootNotificationsFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: prod, cluster: a}
            exp_annotations:
              summary: Notifications of reboots are being lost.
              description: A notification for Cluster prod/a was not delivered in the last hour. The policy's events say why.
      # The restart of the manager at 41m is no further failure.
      - {alertname: RebootNotificationsFailing, eval_time: 70m}

  - interval: 1m
    input_series:
      # A standby answers all the while.
      - {series: 'capi_reboot_leader{pod="old"}', values: 1x4 stale}
      - {series: 'capi_reboot_leader{pod="new"}', values: 0x15 1}
    alert_rule_test:
      - {alertname: RebootManagerAbsent, eval_time: 14m}
      - alertname: RebootManagerAbsent
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No reboot manager reports as the leader.
              description: >-
                Reboots under way are not finished, and the other alerts are blind.
                See kubectl get pods,leases -n capi-reboot-system, and Prometheus's targets.
      - {alertname: RebootManagerAbsent, eval_time: 16m}

  - interval: 1m
    input_series:
      - {series: 'capi_reboot_kured_running{namespace="prod",cluster="a"}', values: 1x60 0}
      - {series: 'capi_reboot_kured_running{namespace="prod",cluster="b"}', values: 0x61}
    alert_rule_test:
      - {alertname: RebootKuredRunning, eval_time: 59m}
      - alertname: RebootKuredRunning
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: info, namespace: prod, cluster: a}
            exp_annotations:
              summary: kured still runs, and reboots nodes by its own rules.
              description: kured still runs in Cluster prod/a.
      - {alertname: RebootKuredRunning, eval_time: 61m}

  - interval: 1m
    input_series:
      - {series: 'capi_reboot_host_profile_machines{namespace="prod",cluster="a",reason="UpdateFailed"}', values: 1x5 0}
      - {series: 'capi_reboot_host_profile_machines{namespace="prod",cluster="a",reason="RevisionStopped"}', values: 4x5 0}
      - {series: 'capi_reboot_host_profile_machines{namespace="prod",cluster="b",reason="UpdatePending"}', values: 3x6}
    alert_rule_test:
      - {alertname: HostProfileStopped, eval_time: 4m}
      - alertname: HostProfileStopped
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: prod, cluster: a}
            exp_annotations:
              summary: A change of a HostProfile has failed, and goes to no further Machine.
              description: "Machines of Cluster prod/a that lack a change which has failed: 5. See kubectl get hostprofiles -n prod -o wide."
      - {alertname: HostProfileStopped, eval_time: 6m}
