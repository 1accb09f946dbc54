package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy/config"
)

func TestTheRolloutsServers(t *testing.T) {
	t.Parallel()
	for text, mistake := range map[string]string{
		"rollout: {prometheus_url: 'http://p:9090'}":                                        "",
		"plugins: {terraform: {}}\nrollout: {prometheus_url: 'http://p:9090', datadog: {}}": "",
		"plugins: {terraform: {}}\nrollout: {prometheus_ur: 'http://p:9090'}":               "unknown key",
		"rollout: {alertmanager_url: 'a:9093'}":                                             "alertmanager_url must be",
	} {
		path := filepath.Join(t.TempDir(), "config.yml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		machine, err := config.ReadMachine(path)
		if mistake == "" && (err != nil || machine.Servers.PrometheusURL != "http://p:9090") {
			t.Errorf("%s: got %+v, %v", text, machine.Servers, err)
		} else if mistake != "" && (err == nil || !strings.Contains(err.Error(), mistake)) {
			t.Errorf("%s: got %v, want %q", text, err, mistake)
		}
	}
}
