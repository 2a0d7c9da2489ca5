# Makes this a provider of Cluster API's own Tiltfile. See docs/contributing.md.
name: reboot
config:
  label: REBOOT
  # As in config/default.
  image: cluster-api-addon-provider-reboot
  # Within the newest series of metadata.yaml. The default is a version of Cluster API.
  version: v0.1.99
  # The default, main.go, would leave out the files beside it.
  go_main: .
  # All that the manager is built from. The Tiltfile beside this file watches the same.
  live_reload_deps: [go.mod, go.sum, main.go, flags.go, roots.go, api, controllers, internal, webhooks]
  kustomize_folder: config/tilt
  additional_resources: [config/tilt/simulate.yaml]
