package testkit

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

const awsRegion = "us-east-1"

// VaultServer is an unsealed Vault in dev mode, with KV 2 mounted at secret/.
type VaultServer struct {
	URL   string
	Token string // the root token
}

// Vault starts a server of the test's own.
func Vault(t testing.TB) *VaultServer {
	t.Helper()
	address := loopback(FreePort(t))
	s := &VaultServer{URL: "http://" + address, Token: "test-root-token"}
	server := toolCommand(t, "vault", "server", "-dev", "-dev-no-store-token",
		"-dev-listen-address="+address, "-dev-root-token-id="+s.Token)
	startKillable(t, server, func() bool {
		// Vault is healthy before the token and the mount exist.
		request, err := http.NewRequest(http.MethodGet, s.URL+"/v1/secret/config", nil)
		must(t, err)
		request.Header.Set("X-Vault-Token", s.Token)
		_, ok := exchange(request)
		return ok
	})
	return s
}

// MotoServer imitates AWS.
type MotoServer struct {
	URL string
	// Env points the AWS SDK here, with dummy credentials. The provider also
	// needs s3_use_path_style = true in its block.
	Env map[string]string
}

// Moto starts a server of the test's own.
func Moto(t testing.TB) *MotoServer {
	t.Helper()
	port := FreePort(t)
	address := "http://" + loopback(port)
	startKillable(t, toolCommand(t, "moto_server", "--host=127.0.0.1", "--port="+strconv.Itoa(port)), answers(address+"/moto-api/"))
	return &MotoServer{URL: address, Env: map[string]string{
		"AWS_ACCESS_KEY_ID":         "dummy-access-key",
		"AWS_SECRET_ACCESS_KEY":     "dummy-secret-key",
		"AWS_REGION":                awsRegion,
		"AWS_ENDPOINT_URL":          address,
		"AWS_EC2_METADATA_DISABLED": "true",
		// S3 Control puts the account before the host's name, which then does not resolve.
		"HTTP_PROXY": address,
	}}
}

// toolCommand runs a tool away from the user's configuration and credentials.
func toolCommand(t testing.TB, name string, args ...string) *exec.Cmd {
	t.Helper()
	command := exec.Command(Tool(t, name), args...)
	command.Dir = t.TempDir()
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + command.Dir, "CHECKPOINT_DISABLE=1", "AWS_EC2_METADATA_DISABLED=true"}
	return command
}

// startKillable starts a server that has no children and nothing to save.
func startKillable(t testing.TB, command *exec.Cmd, ready func() bool) {
	t.Helper()
	startServer(t, command, os.Kill, ready)
}

func answers(url string) func() bool {
	return func() bool {
		_, ok := get(url)
		return ok
	}
}

func get(url string) (body string, ok bool) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return err.Error(), false
	}
	return exchange(request)
}

func send(t testing.TB, method, url, body string) {
	t.Helper()
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	must(t, err)
	if answer, ok := exchange(request); !ok {
		t.Fatalf("%s %s: %s", method, url, answer)
	}
}

// client keeps no connection open, which would look like a leaked goroutine.
var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}

func exchange(request *http.Request) (body string, ok bool) {
	response, err := client.Do(request)
	if err != nil {
		return err.Error(), false
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return string(content), err == nil && response.StatusCode < http.StatusMultipleChoices
}
