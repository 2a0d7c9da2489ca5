# An agent on every worker, with its program from an image, its token from a Secret and its settings from a
# ConfigMap. The kubelet keeps memory free for it. Give your own image, token and settings.
apiVersion: v1
kind: Secret
metadata:
  name: agent-token
stringData:
  token: replace-me
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: agent-settings
data:
  agent.conf: |
    interval = 30s
---
apiVersion: reboot.cluster.x-k8s.io/v1alpha1
kind: HostProfile
metadata:
  name: agent
spec:
  machineSelector:
    matchExpressions:
      - key: cluster.x-k8s.io/control-plane
        operator: DoesNotExist
  checkSeconds: 60
  kubelet:
    config:
      systemReserved:
        memory: 512Mi
    extraArgs:
      v: "2"
  files:
    - path: /usr/local/bin/agent
      mode: "0755"
      contentFrom:
        image:
          reference: registry.example.org/agent@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
          path: /bin/agent
    - path: /etc/agent/token
      owner: root:root
      contentFrom:
        secret: {name: agent-token, key: token}
    - path: /etc/agent/agent.conf
      contentFrom:
        configMap: {name: agent-settings, key: agent.conf}
  units:
    - name: agent.service
      enabled: true
      restartOn: [/usr/local/bin/agent, /etc/agent/token, /etc/agent/agent.conf]
      content: |
        [Service]
        ExecStart=/usr/local/bin/agent --config=/etc/agent/agent.conf
        Restart=always

        [Install]
        WantedBy=multi-user.target
    # The host's own unit, which is restarted for its new drop-in only on a drained node.
    - name: containerd.service
      action: Drain
      dropIns:
        - name: 50-limits.conf
          content: |
            [Service]
            LimitNOFILE=1048576
