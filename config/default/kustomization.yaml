apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: capi-reboot-system
namePrefix: capi-reboot-

labels:
  - includeSelectors: true
    pairs:
      cluster.x-k8s.io/provider: addon-reboot

resources:
  - namespace.yaml
  - ../crd
  - ../rbac
  - ../manager
  - ../webhook
  - ../certmanager

# Set your image here. An overlay that changes it must change --host-helper-image too.
images:
  - name: controller
    newName: cluster-api-addon-provider-reboot
    newTag: dev

replacements:
  # One image holds the manager and the host helper.
  - source:
      kind: Deployment
      fieldPath: spec.template.spec.containers.[name=manager].image
    targets:
      - select: {kind: Deployment}
        fieldPaths: ["spec.template.spec.containers.[name=manager].args.0"]
        options: {delimiter: "=", index: 1}

  # The certificate is for the webhook Service.
  - source: {kind: Service, name: webhook-service, fieldPath: metadata.name}
    targets:
      - select: {kind: Certificate}
        fieldPaths: [spec.dnsNames.0, spec.dnsNames.1]
        options: {delimiter: ".", index: 0}
  - source: {kind: Service, name: webhook-service, fieldPath: metadata.namespace}
    targets:
      - select: {kind: Certificate}
        fieldPaths: [spec.dnsNames.0, spec.dnsNames.1]
        options: {delimiter: ".", index: 1}

  # cert-manager injects its CA into both webhook configurations.
  - source: {kind: Certificate, fieldPath: metadata.namespace}
    targets:
      - select: {group: admissionregistration.k8s.io}
        fieldPaths: ["metadata.annotations.[cert-manager.io/inject-ca-from]"]
        options: {delimiter: /, index: 0, create: true}
  - source: {kind: Certificate, fieldPath: metadata.name}
    targets:
      - select: {group: admissionregistration.k8s.io}
        fieldPaths: ["metadata.annotations.[cert-manager.io/inject-ca-from]"]
        options: {delimiter: /, index: 1, create: true}
