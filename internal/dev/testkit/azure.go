package testkit

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
)

const (
	azureAccount = "tests"
	azureKey     = "a dummy storage key"
)

// Azure is an azurerm backend on Azurite, for an engine of 1.11 or later.
// A host's state is the blob HOST.tfstate.
func Azure(t testing.TB) *Backend {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("only on Linux does SSL_CERT_FILE make the engine trust the test's server")
	}
	port := FreePort(t)
	address, key := "http://"+loopback(port), base64.StdEncoding.EncodeToString([]byte(azureKey))
	azurite := toolCommand(t, "azurite-blob", "--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck", "--silent",
		"--blobHost", "127.0.0.1", "--blobPort", strconv.Itoa(port))
	azurite.Env = append(azurite.Env, "AZURITE_ACCOUNTS="+azureAccount+":"+key)
	startKillable(t, azurite, func() bool { return createContainer(t, address) })

	cloud := azureCloud(t, address)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cloud.Certificate().Raw})
	return &Backend{
		Type: "azurerm",
		URL:  address,
		Settings: map[string]string{
			"metadata_host":        cloud.Listener.Addr().String(),
			"storage_account_name": azureAccount,
			"container_name":       Bucket,
			"key":                  "{host}.tfstate",
		},
		Env: map[string]string{
			"ARM_ACCESS_KEY": key,
			"SSL_CERT_FILE":  filepath.Join(Dir(t, Files{"ca.pem": string(authority)}), "ca.pem"),
			"HTTPS_PROXY":    "http://" + loopback(FreePort(t)), // a dead end for all but loopback
		},
	}
}

// azureCloud describes a private cloud whose every service is itself, and passes
// storage requests to Azurite. The engines have no setting for the storage address,
// but build https://ACCOUNT.blob.SUFFIX: an @ in the suffix leaves loopback as the host.
func azureCloud(t testing.TB, azurite string) *httptest.Server {
	t.Helper()
	routes := http.NewServeMux()
	routes.Handle("/", proxyTo(t, azurite))
	routes.HandleFunc("/metadata/endpoints", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"name": "loopback", "resourceManager": %[1]q, "microsoftGraphResourceId": %[1]q, "suffixes": {"storage": %[2]q},
			"authentication": {"loginEndpoint": %[1]q, "audiences": [%[1]q], "identityProvider": "AAD", "tenant": "common"}}`,
			"https://"+r.Host, "test@"+r.Host+"/"+azureAccount)
	})
	server := httptest.NewTLSServer(routes)
	t.Cleanup(server.Close)
	return server
}

// createContainer sends one request signed by the Shared Key scheme.
func createContainer(t testing.TB, azurite string) bool {
	t.Helper()
	path, date := "/"+azureAccount+"/"+Bucket, time.Now().UTC().Format(http.TimeFormat)
	const emptyStandardHeaders = 11
	signature := hmac.New(sha256.New, []byte(azureKey))
	fmt.Fprintf(signature, "PUT\n%sx-ms-date:%s\n/%s%s\nrestype:container", strings.Repeat("\n", emptyStandardHeaders), date, azureAccount, path)

	request, err := http.NewRequest(http.MethodPut, azurite+path+"?restype=container", nil)
	must(t, err)
	request.Header.Set("X-Ms-Date", date)
	request.Header.Set("Authorization", "SharedKey "+azureAccount+":"+base64.StdEncoding.EncodeToString(signature.Sum(nil)))
	_, ok := exchange(request)
	return ok
}
