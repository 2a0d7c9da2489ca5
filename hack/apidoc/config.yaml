# Settings of crd-ref-docs, which writes docs/api.md from api/v1alpha1 with the templates beside this file.
processor:
  ignoreTypes: ["List$"]
  ignoreFields: ["TypeMeta$"]
render:
  kubernetesVersion: "1.34"
