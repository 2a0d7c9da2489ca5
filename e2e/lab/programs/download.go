package programs

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
)

const (
	etcdRelease       = "v3.6.5"
	prometheusRelease = "3.5.0"
	tiltRelease       = "0.36.3"
)

// releases holds the addresses under which each project publishes its versions.
type releases struct{ kubernetes, etcd, prometheus, tilt string }

var officialReleases = releases{
	kubernetes: "https://dl.k8s.io/release",
	etcd:       "https://github.com/etcd-io/etcd/releases/download",
	prometheus: "https://github.com/prometheus/prometheus/releases/download",
	tilt:       "https://github.com/tilt-dev/tilt/releases/download",
}

func (f finder) download(ctx context.Context, name string) error {
	switch name {
	case Etcd:
		return f.downloadArchive(ctx, name, f.releases.etcd+"/"+etcdRelease, fmt.Sprintf("etcd-%s-%s-%s", etcdRelease, f.os, f.arch), "SHA256SUMS")
	case Prometheus, Promtool:
		return f.downloadArchive(ctx, name, f.releases.prometheus+"/v"+prometheusRelease,
			fmt.Sprintf("prometheus-%s.%s-%s", prometheusRelease, f.os, f.arch), "sha256sums.txt")
	case Tilt:
		return f.downloadArchive(ctx, name, f.releases.tilt+"/v"+tiltRelease,
			fmt.Sprintf("tilt.%s.%s.%s", tiltRelease, f.os, strings.Replace(f.arch, "amd64", "x86_64", 1)), "checksums.txt")
	}
	url := fmt.Sprintf("%s/v%s/bin/%s/%s/%s", f.releases.kubernetes, KubernetesVersion, f.os, f.arch, name)
	program, err := f.getChecked(ctx, url, url+".sha256")
	if err != nil {
		return err
	}
	return f.save(name, bytes.NewReader(program))
}

func (f finder) downloadArchive(ctx context.Context, name, base, stem, sums string) error {
	compressed, err := f.getChecked(ctx, base+"/"+stem+".tar.gz", base+"/"+sums)
	if err != nil {
		return err
	}
	plain, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return err
	}
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		if err != nil {
			return fmt.Errorf("looking for %s in %s.tar.gz: %w", name, stem, err)
		}
		if found := path.Clean(header.Name); found == stem+"/"+name || found == name {
			return f.save(name, archive)
		}
	}
}

func (f finder) getChecked(ctx context.Context, url, sumsURL string) ([]byte, error) {
	f.say("Downloading %s", url)
	sums, err := get(ctx, sumsURL)
	if err != nil {
		return nil, err
	}
	want, found := checksumOf(path.Base(url), string(sums))
	if !found {
		return nil, fmt.Errorf("%s has no checksum for %s", sumsURL, path.Base(url))
	}
	content, err := get(ctx, url)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(content)
	if got := hex.EncodeToString(sum[:]); !strings.EqualFold(got, want) {
		return nil, fmt.Errorf("%s has the SHA-256 checksum %s, but %s was published", url, got, want)
	}
	return content, nil
}

// checksumOf reads both a bare checksum, as Kubernetes publishes, and the output of sha256sum, as etcd does.
func checksumOf(file, sums string) (string, bool) {
	if fields := strings.Fields(sums); len(fields) == 1 {
		return fields[0], true
	}
	for line := range strings.Lines(sums) {
		if fields := strings.Fields(line); len(fields) == 2 && path.Clean(strings.TrimPrefix(fields[1], "*")) == file {
			return fields[0], true
		}
	}
	return "", false
}

func get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}

// save renames into place, since other processes look for programs without taking the lock.
func (f finder) save(name string, content io.Reader) error {
	partial := filepath.Join(f.dir, name+".partial")
	file, err := os.OpenFile(partial, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	if _, err := io.Copy(file, content); err != nil {
		_ = file.Close()
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	return os.Rename(partial, filepath.Join(f.dir, name))
}
