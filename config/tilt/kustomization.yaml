# For Cluster API's Tiltfile. Its tilt-prepare goes on to drop the security contexts and all but one replica.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../default

patches:
  # Tilt applies simulate.yaml together with the Deployment, before the webhook can answer, and does not try again.
  - patch: |-
      apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingWebhookConfiguration
      metadata:
        name: capi-reboot-validating-webhook-configuration
      webhooks:
        - name: validate.rebootpolicy.reboot.cluster.x-k8s.io
          objectSelector:
            matchExpressions:
              - {key: tilt.reboot.cluster.x-k8s.io/unchecked, operator: DoesNotExist}
