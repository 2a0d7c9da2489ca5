version: "2"

run:
  timeout: 30m

linters:
  default: standard
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forcetypeassert
    - ginkgolinter
    - gocognit
    - gocritic
    - importas
    - intrange
    - loggercheck
    - misspell
    - nilerr
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - predeclared
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        api:
          files: ["**/api/v1alpha1/**"]
          deny:
            - pkg: github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal
              desc: other projects import the API, so it stands alone
        checker:
          files: ["**/e2e/checker/**"]
          list-mode: lax
          allow:
            - github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/pause
          deny:
            - pkg: github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal
              desc: the checker must not share the logic that it checks
            - pkg: github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/controllers
              desc: the checker must not share the logic that it checks
            - pkg: github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/webhooks
              desc: the checker must not share the logic that it checks
        oracle:
          files: ["**/internal/simulation/oracle*"]
          deny:
            - pkg: github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal
              desc: the oracle must not share the logic that it checks
        host-helper:
          files: ["**/internal/helper/**", "**/internal/hostapply/**", "**/internal/hostfs/**", "**/internal/hostspec/**", "**/internal/pause/**", "**/internal/systembus/**", "**/cmd/host-helper/**", "!$test"]
          deny:
            - pkg: k8s.io
              desc: the host helper stays small and never talks to Kubernetes
            - pkg: sigs.k8s.io
              desc: the host helper stays small and never talks to Kubernetes
        internal:
          files: ["**/internal/**"]
          deny:
            - pkg: github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/controllers
              desc: imports point down, from controllers, webhooks and cmd to internal to api
            - pkg: github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/webhooks
              desc: imports point down, from controllers, webhooks and cmd to internal to api
        pure:
          files:
            - "**/internal/admission/**"
            - "**/internal/budget/**"
            - "**/internal/converge/**"
            - "**/internal/detect/**"
            - "**/internal/grant/**"
            - "**/internal/history/**"
            - "**/internal/instant/**"
            - "**/internal/lifecycle/**"
            - "**/internal/profile/**"
            - "**/internal/profilestatus/**"
            - "**/internal/remediation/**"
            - "**/internal/replace/**"
            - "**/internal/rolling/**"
            - "**/internal/rules/**"
            - "**/internal/window/**"
          deny:
            - pkg: k8s.io/client-go
              desc: deciding is a function of plain values and a time
            - pkg: sigs.k8s.io/controller-runtime
              desc: deciding is a function of plain values and a time
            - pkg: sigs.k8s.io/cluster-api/controllers
              desc: deciding is a function of plain values and a time
            - pkg: net/http
              desc: deciding is a function of plain values and a time
        real-parts:
          deny:
            - pkg: sigs.k8s.io/controller-runtime/pkg/client/fake
              desc: test against a real API server, from e2e/lab/apiserver
            - pkg: k8s.io/client-go/kubernetes/fake
              desc: test against a real API server, from e2e/lab/apiserver
    errcheck:
      exclude-functions:
        # Progress and tables for a terminal.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    ginkgolinter:
      forbid-focus-container: true
    gocognit:
      min-complexity: 30
    importas:
      alias:
        - {pkg: github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1, alias: rebootv1}
        - {pkg: k8s.io/api/core/v1, alias: corev1}
        - {pkg: k8s.io/apimachinery/pkg/api/errors, alias: apierrors}
        - {pkg: k8s.io/apimachinery/pkg/apis/meta/v1, alias: metav1}
        - {pkg: sigs.k8s.io/cluster-api/api/core/v1beta2, alias: clusterv1}
        - {pkg: sigs.k8s.io/controller-runtime, alias: ctrl}
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - name: dot-imports
          arguments:
            - allowedPackages: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega, github.com/onsi/gomega/gstruct]

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
