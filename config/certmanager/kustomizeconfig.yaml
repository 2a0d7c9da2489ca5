# Makes the Certificate follow its Issuer's name when that gets a prefix.
nameReference:
  - group: cert-manager.io
    kind: Issuer
    fieldSpecs:
      - group: cert-manager.io
        kind: Certificate
        path: spec/issuerRef/name
