package tfdeploytest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"testing/fstest"
)

// A module has no resources. It declares what a deployer checks a request against.
type module struct {
	variables []string
	// outputs says of each whether it is sensitive.
	outputs func() map[string]bool
}

// RoundTrip answers every download with the module's archive.
func (m *module) RoundTrip(req *http.Request) (*http.Response, error) {
	var archive bytes.Buffer
	packed := gzip.NewWriter(&archive)
	entries := tar.NewWriter(packed)
	files := fstest.MapFS{"main.tf": {Data: m.code(), Mode: 0o644}, ".terraform.lock.hcl": {Mode: 0o644}}
	if err := errors.Join(entries.AddFS(files), entries.Close(), packed.Close()); err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Request: req, ContentLength: int64(archive.Len()), Body: io.NopCloser(&archive)}, nil
}

func (m *module) code() []byte {
	code := []byte("terraform {}\n")
	for _, name := range m.variables {
		code = fmt.Appendf(code, "variable %q {}\n", name)
	}
	sensitive := m.outputs()
	for _, name := range slices.Sorted(maps.Keys(sensitive)) {
		code = fmt.Appendf(code, "output %q {\n  value = null\n  sensitive = %t\n}\n", name, sensitive[name])
	}
	return code
}
