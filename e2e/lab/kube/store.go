package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
)

// StoreWriters is how many calls of Store keep their connections when they run at once.
const StoreWriters = 8

var storeClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: StoreWriters}}

// Store writes an encoded object into etcd, under a key such as pods/default/web. The API server then serves it.
func (c *ControlPlane) Store(ctx context.Context, key string, value []byte) error {
	body, err := json.Marshal(map[string][]byte{"key": []byte(path.Join(c.prefix, key)), "value": value})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.spec.Etcd.URL+"/v3/kv/put", bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := storeClient.Do(request)
	if err != nil {
		return fmt.Errorf("storing %s: %w", key, err)
	}
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("storing %s: etcd answers %s: %s", key, response.Status, answer)
	}
	return errors.Join(err, response.Body.Close())
}
