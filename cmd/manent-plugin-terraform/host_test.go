//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/manent-deployer/tfdeploy/cmd/manent-plugin-terraform/internal/protocol"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

// asHost makes the test binary a manent that can be killed. Its arguments are a section and a request.
const asHost = "TEST_AS_MANENT"

func TestMain(m *testing.M) {
	switch {
	case os.Getenv(handshake.MagicCookieKey) != "":
		main()
	case os.Getenv(asHost) != "":
		if err := deployOnce(os.Args[1], os.Args[2]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	default:
		os.Exit(m.Run())
	}
}

func deployOnce(section, text string) error {
	request := new(protocol.Request)
	h, err := launch(io.Discard)
	if err = errors.Join(err, protojson.Unmarshal([]byte(text), request)); err != nil {
		return err
	}
	defer h.client.Kill()
	fmt.Println(h.command.Process.Pid)
	if _, err = h.Configure(context.Background(), &protocol.Section{Json: []byte(section)}); err == nil {
		_, err = h.Deploy(context.Background(), request)
	}
	return err
}

// A host calls a plugin's process as manent does.
type host struct {
	plugin.NetRPCUnsupportedPlugin
	plugin.GRPCPlugin
	protocol.DeployerClient
	connection *grpc.ClientConn
	broker     *plugin.GRPCBroker
	client     *plugin.Client
	command    *exec.Cmd
}

func (h *host) GRPCClient(_ context.Context, broker *plugin.GRPCBroker, connection *grpc.ClientConn) (any, error) {
	h.broker, h.connection, h.DeployerClient = broker, connection, protocol.NewDeployerClient(connection)
	return h, nil
}

func launch(log io.Writer) (*host, error) {
	h := &host{command: exec.Command(os.Args[0])}
	h.client = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig: handshake, Plugins: plugin.PluginSet{pluginName: h}, Cmd: h.command,
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC}, AutoMTLS: true, Logger: hclog.NewNullLogger(), Stderr: log,
	})
	connected, err := h.client.Client()
	if err == nil {
		_, err = connected.Dispense(pluginName)
	}
	return h, err
}

type secretStore struct {
	protocol.UnimplementedSecretsServer
	values map[string]string
}

func (s secretStore) Secret(_ context.Context, asked *protocol.SecretName) (*protocol.SecretValue, error) {
	if value, ok := s.values[asked.GetName()]; ok {
		return &protocol.SecretValue{Value: value}, nil
	}
	return nil, status.Error(codes.NotFound, "the store has no answer")
}

// serve offers secrets through the broker.
func (h *host) serve(values map[string]string) uint32 {
	id := h.broker.NextId()
	go h.broker.AcceptAndServe(id, func(options []grpc.ServerOption) *grpc.Server {
		server := grpc.NewServer(options...)
		protocol.RegisterSecretsServer(server, secretStore{values: values})
		return server
	})
	return id
}

// A site is a manent.yml, a backend and an artifact.
type site struct {
	*testing.T
	dir      string
	states   *testkit.StateServer
	settings map[string]json.RawMessage
	artifact string
	log      lockedBuffer
}

// newSite gives the module the variable dir, a directory that the test can see.
func newSite(t *testing.T, engine testkit.Engine, module string, providers ...string) *site {
	s := &site{T: t, dir: t.TempDir(), states: testkit.NewStateServer(t), settings: map[string]json.RawMessage{}}
	s.artifact = testkit.Archive(t, engine.Module(t, "http", `variable "dir" {}`+module, providers...))
	for key, value := range map[string]string{
		"binary": engine.Path, "provider_mirror": testkit.Mirror(t),
		"plugin_cache_dir": s.path("cache"), "work_dir": s.path("work"), "recovery_dir": s.path("recovery"),
	} {
		s.settings[key] = fmt.Appendf(nil, "%q", value)
	}
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name, text string) {
	s.Helper()
	s.must(os.WriteFile(s.path(name), []byte(text), 0o600))
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) section() []byte {
	text, err := json.Marshal(s.settings)
	s.must(err)
	return text
}

func (s *site) start() *host {
	s.Helper()
	h, err := launch(&s.log)
	s.Cleanup(h.client.Kill)
	s.must(err)
	_, err = h.Configure(s.Context(), &protocol.Section{Json: s.section()})
	s.must(err)
	return h
}

func (s *site) request(hosts ...string) *protocol.Request {
	request := &protocol.Request{
		DeploymentId: "d7", Tenant: "untenanted", Application: "shop", Environment: "prod", Params: s.states.Params(),
		Artifact: &protocol.Artifact{Type: "terraform", Name: "net", Version: "1", LocalPath: s.artifact},
	}
	request.Params["var.dir"], request.Params["lock_timeout"] = s.dir, "0s"
	for _, name := range hosts {
		request.Targets = append(request.Targets, &protocol.Target{Host: name, Labels: map[string]string{"zone": "zone-" + name}})
	}
	return request
}

type lockedBuffer struct {
	mu   sync.Mutex
	text []byte
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.text = append(b.text, p...)
	return len(p), nil
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return string(b.text)
}

func (s *site) read(name string) string {
	text, _ := os.ReadFile(s.path(name))
	return string(text)
}
