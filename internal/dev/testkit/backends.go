package testkit

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// Bucket is the bucket or container that [S3], [GCS] and [Azure] create.
const Bucket = "states"

// Backend is a running state backend, with a locked state for each host.
type Backend struct {
	Type     string            // of the module's backend block
	URL      string            // the server, for a test that looks inside
	Settings map[string]string // with dotted keys and {host}
	Env      map[string]string // what the engine needs, dummy credentials included
}

// Params are the settings and the environment as flat backend.* and plain_env.* parameters.
func (b *Backend) Params() map[string]string {
	params := map[string]string{}
	for key, value := range b.Settings {
		params["backend."+key] = value
	}
	for name, value := range b.Env {
		params["plain_env."+name] = value
	}
	return params
}

// S3 is an s3 backend with use_lockfile, which needs an engine of 1.10 or later.
// A host's state is the object HOST.tfstate.
func S3(t testing.TB) *Backend {
	t.Helper()
	moto := Moto(t)
	send(t, http.MethodPut, moto.URL+"/"+Bucket, "")
	endpoint := oneAtATime(t, moto.URL) // moto checks a condition and writes in two steps
	return &Backend{Type: "s3", URL: endpoint, Env: moto.Env, Settings: map[string]string{
		"bucket":                      Bucket,
		"key":                         "{host}.tfstate",
		"region":                      awsRegion,
		"endpoints.s3":                endpoint,
		"use_path_style":              "true",
		"use_lockfile":                "true",
		"skip_credentials_validation": "true",
		"skip_metadata_api_check":     "true",
		"skip_requesting_account_id":  "true",
	}}
}

// Consul is a consul backend on a dev agent. A host's state is the key states/HOST.
func Consul(t testing.TB) *Backend {
	t.Helper()
	port := FreePort(t)
	address := "http://" + loopback(port)
	settings := fmt.Sprintf(`
		disable_update_check = true
		connect { enabled = false }
		ports { http = %d, server = %d, serf_lan = %d, serf_wan = -1, dns = -1, grpc = -1 }`,
		port, FreePort(t), FreePort(t))
	agent := toolCommand(t, "consul", "agent", "-dev", "-bind=127.0.0.1", "-client=127.0.0.1", "-node=test", "-hcl", settings)
	startKillable(t, agent, func() bool {
		// A lock needs a session, and a session needs the node's health check.
		checks, ok := get(address + "/v1/health/node/test")
		return ok && strings.Contains(checks, "passing")
	})
	return &Backend{Type: "consul", URL: address, Settings: map[string]string{
		"address": loopback(port),
		"scheme":  "http",
		"path":    "states/{host}",
	}}
}

// GCS is a gcs backend on fake-gcs-server. A host's state is the object HOST/WORKSPACE.tfstate.
func GCS(t testing.TB) *Backend {
	t.Helper()
	port := FreePort(t)
	address := "http://" + loopback(port)
	api := address + "/storage/v1/"
	server := toolCommand(t, "fake-gcs-server", "-backend=memory", "-scheme=http", "-host=127.0.0.1",
		"-port="+strconv.Itoa(port), "-public-host="+loopback(port), "-external-url="+address)
	startKillable(t, server, answers(api+"b"))
	send(t, http.MethodPost, api+"b", `{"name": "`+Bucket+`"}`)
	return &Backend{
		Type:     "gcs",
		URL:      address,
		Settings: map[string]string{"bucket": Bucket, "prefix": "{host}", "storage_custom_endpoint": api},
		Env: map[string]string{
			"GOOGLE_OAUTH_ACCESS_TOKEN": "dummy-access-token",
			"GCE_METADATA_HOST":         loopback(port), // so that the SDK never probes for the real one
		},
	}
}

// oneAtATime is the URL of a proxy that lets one request at a time through.
func oneAtATime(t testing.TB, address string) string {
	t.Helper()
	var turn sync.Mutex
	proxy := proxyTo(t, address)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		turn.Lock()
		defer turn.Unlock()
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func proxyTo(t testing.TB, address string) http.Handler {
	t.Helper()
	target, err := url.Parse(address)
	must(t, err)
	return httputil.NewSingleHostReverseProxy(target)
}
