// Package schemacache makes plans with large providers cheap.
//
// Most of such a plan is the provider building its schema and the engine decoding
// it. A Relay stands between the two: it answers the schema calls from a cache,
// cut down to the types in use, and passes every other call to a real provider.
package schemacache

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/manent-deployer/tfdeploy/internal/store"
)

// ErrNoGain says that no provider is worth relaying.
var ErrNoGain = errors.New("no provider gains from the schema cache")

// Provider is a provider's package, already verified against the lock file.
type Provider struct {
	Address string // such as registry.opentofu.org/hashicorp/aws
	Dir     string // the unpacked package, as an absolute path
	Hash    string
	Size    int64 // of the unpacked package
}

// Config describes the engine's run that a Relay serves.
type Config struct {
	Providers []Provider
	// Types names the resource and data source types to keep; other names do no
	// harm. It is called at most once, and only if some provider gains.
	Types func() ([]string, error)
	Env   []string // the engine's environment
	Dir   string   // the engine's working directory
	// SocketDir is where the relay makes its private directory, if the path is short enough.
	SocketDir string
	Store     *store.Store
	// AnySize relays providers that are too small to gain. It is for tests.
	AnySize bool
}

// Relay serves one target's planning commands.
type Relay struct {
	launcher launcher
	servers  map[string]*server // by provider address

	mu    sync.Mutex
	doubt error // the first one
}

// Start listens for each provider that gains, filling the cache where it must.
// With none it returns [ErrNoGain]. The context bounds only the start: a canceled
// engine still needs the relay, to ask its providers to stop.
func Start(ctx context.Context, config Config) (*Relay, error) {
	sockets, err := makeSocketDir(config.SocketDir)
	if err != nil {
		return nil, err
	}
	r := &Relay{launcher: launcher{env: config.Env, dir: config.Dir, sockets: sockets}, servers: map[string]*server{}}
	if err := r.listen(ctx, config); err != nil {
		_ = r.Close() // nothing was served, so there is nothing to doubt
		return nil, err
	}
	return r, nil
}

func (r *Relay) listen(ctx context.Context, config Config) error {
	schemas := cache{
		store:    config.Store,
		launcher: r.launcher,
		anySize:  config.AnySize,
		types:    sync.OnceValues(config.Types),
	}
	for _, provider := range config.Providers {
		cut, err := schemas.load(ctx, provider)
		if errors.Is(err, ErrNoGain) {
			continue
		}
		if err != nil {
			return fmt.Errorf("schema of %s: %w", provider.Address, err)
		}
		s, err := serve(r, provider, cut)
		if err != nil {
			return err
		}
		r.servers[provider.Address] = s
	}
	if len(r.servers) == 0 {
		return ErrNoGain
	}
	return nil
}

// Env is the NAME=VALUE that attaches an engine to the relay.
func (r *Relay) Env() string {
	type address struct{ Network, String string }
	type attachment struct {
		Protocol        string
		ProtocolVersion int
		Pid             int
		Test            bool // without it, the engine kills Pid when it is done
		Addr            address
	}
	attachments := map[string]attachment{}
	for name, s := range r.servers {
		attachments[name] = attachment{"grpc", s.schema.Protocol, os.Getpid(), true, address{"unix", s.socket}}
	}
	value, _ := json.Marshal(attachments) // strings and numbers always encode
	return "TF_REATTACH_PROVIDERS=" + string(value)
}

// Served counts the schemas that engines were given from the cache.
func (r *Relay) Served() int {
	served := 0
	for _, s := range r.servers {
		served += int(s.served.Load())
	}
	return served
}

// Close stops every provider. An error means that what the engine made through
// the relay cannot be trusted, and must be made again without it.
func (r *Relay) Close() error {
	for _, s := range r.servers {
		s.stop()
	}
	err := os.RemoveAll(r.launcher.sockets)
	r.mu.Lock()
	defer r.mu.Unlock()
	return errors.Join(r.doubt, err)
}

func (r *Relay) distrust(provider Provider, reason error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.doubt == nil {
		r.doubt = fmt.Errorf("%s: %w", provider.Address, reason)
	}
}

// makeSocketDir makes a directory that only this user can enter. Nothing else
// protects the sockets, for a reattached engine speaks no TLS.
func makeSocketDir(parent string) (string, error) {
	// An address holds 103 bytes on macOS, and a provider adds a name like ours.
	if len(parent+"/relay4294967295/plugin4294967295") > 103 {
		parent = "/tmp"
	}
	return os.MkdirTemp(parent, "relay")
}
