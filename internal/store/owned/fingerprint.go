package owned

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// fingerprintKey holds the hash of the files that Shrink dropped. The API
// server refuses such a key, so no real ConfigMap can pass for a shrunk one.
const fingerprintKey = "/fingerprint"

// Shrink is a cache's transform for ConfigMaps. It replaces their files with a
// hash, which costs no memory and, unlike metadata alone, shows every edit.
// It keeps the text of immutable ones, which is the short record of a revision.
func Shrink(object any) (any, error) {
	if configMap, ok := object.(*corev1.ConfigMap); ok {
		data := map[string]string{fingerprintKey: FingerprintOf(configMap)}
		if isImmutable(configMap) {
			maps.Copy(data, configMap.Data)
		}
		configMap.Data, configMap.BinaryData, configMap.ManagedFields = data, nil, nil
	}
	return object, nil
}

// FingerprintOf returns the Fingerprint of a ConfigMap's files, shrunk or not.
func FingerprintOf(configMap *corev1.ConfigMap) string {
	if known, ok := configMap.Data[fingerprintKey]; ok {
		return known
	}
	return Fingerprint(FilesOf(configMap))
}

// Fingerprint hashes the names and the content of files.
func Fingerprint(files snapshot.Files) string {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(hash, "%s %d\n", name, len(files[name]))
		hash.Write(files[name])
	}
	return hex.EncodeToString(hash.Sum(nil))
}
