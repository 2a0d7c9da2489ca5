package profile

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strconv"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// digest stands for some texts, each of which follows its length. What this file computes is stored on Machines and
// hosts, so a change to it would have an upgrade apply every profile again.
func digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		hash.Write(binary.BigEndian.AppendUint64(nil, uint64(len(part))))
		hash.Write([]byte(part))
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}

func fileDigest(file hostspec.File) string {
	image := cmp.Or(file.Image, &hostspec.ImageFile{})
	return digest(hostspec.FileKey+file.Path, strconv.FormatUint(uint64(file.Mode), 8), file.User, file.Group,
		string(file.Content), image.Reference, image.Path)
}

func revisionOf(items map[string]stored.Item) string {
	parts := []string{"revision"}
	for _, key := range sortedKeys(items) {
		item := items[key]
		parts = append(parts, key, item.Value, string(item.Action), strconv.Itoa(len(item.Restart)))
		parts = append(parts, item.Restart...)
	}
	return digest(parts...)
}

func manifestChecksum(revisions map[string]string) string {
	parts := []string{"manifest"}
	for _, name := range sortedKeys(revisions) {
		parts = append(parts, name, revisions[name])
	}
	return digest(parts...)
}

// hostChecksum is empty if the host gets nothing.
func hostChecksum(items map[string]stored.Item) string {
	parts := []string{"host"}
	for _, key := range sortedKeys(items) {
		if !hostspec.OnNode(key) {
			parts = append(parts, key, items[key].Value)
		}
	}
	if len(parts) == 1 {
		return ""
	}
	return digest(parts...)
}
