package v1alpha1

import apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

// HostKubelet holds the kubelet's part of a profile.
type HostKubelet struct {
	// config is a part of a KubeletConfiguration, merged over the node's own: maps key by key, and lists whole.
	// A field that the upstream type lacks is refused.
	// +optional
	// +kubebuilder:validation:Type=object
	Config *apiextensionsv1.JSON `json:"config,omitempty"`

	// extraArgs are flags by name, such as container-runtime-endpoint or resolv-conf. They follow the node's own,
	// and so override them.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	ExtraArgs map[string]string `json:"extraArgs,omitempty"`

	// action raises what a change of config or extraArgs needs. That is Restart, or Drain for a setting under
	// which running pods cannot go on, such as the container runtime.
	// +optional
	Action HostAction `json:"action,omitempty"`

	// nodeLabels are set on the Node through the API.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	NodeLabels map[string]string `json:"nodeLabels,omitempty"`

	// taints are set likewise. Each is "key[=value]:Effect", or an object with key, value and effect. Adding one
	// with the effect NoExecute needs Drain.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Taints []apiextensionsv1.JSON `json:"taints,omitempty"`
}

// HostFile is one regular file.
type HostFile struct {
	// path is absolute and clean. Missing directories are created.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Path string `json:"path"`

	// mode is in octal and in quotes, such as "0755". The default is "0644", and "0600" for content from a Secret.
	// +optional
	// +kubebuilder:validation:MaxLength=16
	Mode string `json:"mode,omitempty"`

	// owner is USER or USER:GROUP, by the host's names or by number. The default for each is root.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	Owner string `json:"owner,omitempty"`

	// content is written as it stands. Give either this or contentFrom.
	// +optional
	// +kubebuilder:validation:MaxLength=262144
	Content *string `json:"content,omitempty"`

	// contentFrom says where else the content comes from.
	// +optional
	ContentFrom *FileSource `json:"contentFrom,omitempty"`

	// action raises what a change of the file, or its removal, needs. That is None, or Restart if a unit lists it
	// in restartOn or it is under /etc/kubernetes/manifests.
	// +optional
	Action HostAction `json:"action,omitempty"`
}

// FileSource has exactly one of its fields.
type FileSource struct {
	// secret is a key of a Secret in the profile's namespace.
	// +optional
	Secret *KeyReference `json:"secret,omitempty"`

	// configMap is a key of a ConfigMap there.
	// +optional
	ConfigMap *KeyReference `json:"configMap,omitempty"`

	// image is a file in an OCI image.
	// +optional
	Image *ImageFile `json:"image,omitempty"`
}

// KeyReference names one value of a Secret or a ConfigMap.
type KeyReference struct {
	// name is the object's.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// key is the value's.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Key string `json:"key"`
}

// ImageFile names a file in an image, which the node's own container runtime pulls. No program in it is run.
type ImageFile struct {
	// reference is pinned by digest, as in registry.example/tools@sha256:HEX.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	Reference string `json:"reference"`

	// path is the file's place in the image, absolute and clean.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Path string `json:"path"`
}

// HostUnit is a systemd unit, which the host may have already.
type HostUnit struct {
	// name ends in the unit's type, as in chrony.service.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=200
	Name string `json:"name"`

	// content is the unit's file in /etc/systemd/system. Absent, the host's own stays.
	// +optional
	// +kubebuilder:validation:MaxLength=65536
	Content string `json:"content,omitempty"`

	// dropIns are written to the unit's directory there.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	DropIns []DropIn `json:"dropIns,omitempty"`

	// enabled enables and starts the unit or, if false, disables and stops it. Absent, it stays as it is, and is
	// restarted only if it runs.
	// +optional
	Enabled *bool `json:"enabled,omitempty"`

	// restartOn lists paths of this profile's files whose change restarts the unit. A change of its own content or
	// drop-ins always does.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=256
	RestartOn []string `json:"restartOn,omitempty"`

	// action raises what a restart, start or stop of the unit needs, which is Restart.
	// +optional
	Action HostAction `json:"action,omitempty"`
}

// DropIn changes a part of a unit.
type DropIn struct {
	// name ends in .conf.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	Name string `json:"name"`

	// content is written as it stands.
	// +required
	// +kubebuilder:validation:MaxLength=65536
	Content string `json:"content"`
}
