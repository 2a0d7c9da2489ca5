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
	return c.spec.Etcd.call(ctx, "put", keyValue{Key: c.etcdKey(key), Value: value}, &struct{}{})
}

func (c *ControlPlane) etcdKey(key string) []byte { return []byte(path.Join(c.prefix, key)) }

// keyValue has the fields of etcd's JSON interface that the lab uses.
type keyValue struct {
	Key      []byte `json:"key"`
	RangeEnd []byte `json:"range_end,omitempty"`
	Value    []byte `json:"value,omitempty"`
}

func (e *Etcd) call(ctx context.Context, operation string, arguments keyValue, answer any) error {
	body, err := json.Marshal(arguments)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.URL+"/v3/kv/"+operation, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := storeClient.Do(request)
	if err != nil {
		return fmt.Errorf("%s of %s: %w", operation, arguments.Key, err)
	}
	body, err = io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s of %s: etcd answers %s: %s", operation, arguments.Key, response.Status, body)
	}
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return err
	}
	return json.Unmarshal(body, answer)
}
