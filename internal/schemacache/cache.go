package schemacache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/manent-deployer/tfdeploy/internal/store"
)

// Below these sizes there is little to save. The first spares small providers
// even the one start that would measure the second.
const (
	minPackageSize = 40 << 20
	minSchemaSize  = 512 << 10
)

// cache keeps whole schemas on disk, and hands them out cut down for one target.
type cache struct {
	store    *store.Store
	launcher launcher
	anySize  bool
	types    func() ([]string, error)
}

// load returns [ErrNoGain] for a provider that is better left alone.
func (c cache) load(ctx context.Context, provider Provider) (*schema, error) {
	if provider.Hash == "" || provider.Size < minPackageSize && !c.anySize {
		return nil, ErrNoGain
	}
	key, err := cacheKey(provider, c.launcher.env)
	if err != nil {
		return nil, err
	}
	entry, err := c.store.Get(ctx, key, func(dir string) error {
		whole, err := c.fetch(ctx, provider)
		if err != nil {
			return err
		}
		return whole.write(dir)
	})
	if err != nil {
		return nil, err
	}
	defer entry.Release()

	loaded, err := readSchema(entry.Dir, c.types)
	if errors.Is(err, errDamaged) {
		// The store cannot see damage that came without a write, but it sees this, and fills again.
		err = errors.Join(err, os.Remove(filepath.Join(entry.Dir, fileName)))
	}
	return loaded, err
}

// fetch asks a real provider. An empty schema records that it does not gain.
func (c cache) fetch(ctx context.Context, provider Provider) (*schema, error) {
	running, err := c.launcher.start(ctx, provider)
	if errors.Is(err, errHandshake) {
		return &schema{}, nil
	} else if err != nil {
		return nil, err
	}
	defer running.stop() //nolint:errcheck // whole answers stand, however it ends

	whole := &schema{manifest: manifest{Gains: true, Protocol: running.protocol}}
	if whole.types, err = running.call(ctx, schemaMethods[whole.Protocol], nil); err != nil {
		return nil, fmt.Errorf("the schema call failed: %s", status.Code(err))
	}
	whole.identities, err = running.call(ctx, identityMethods[whole.Protocol], nil)
	if err != nil && status.Code(err) != codes.Unimplemented {
		return nil, fmt.Errorf("the identity schema call failed: %s", status.Code(err))
	}
	whole.HasIdentities = err == nil

	// Diagnostics may pass, or speak of this target, so they are never stored.
	if field(whole.types, schemaDiagnostics) != nil || field(whole.identities, identityDiagnostics) != nil {
		return nil, errors.New("the schema came with diagnostics")
	}
	// A provider without the capability may set itself up in the schema call.
	optional := bytes.Equal(field(field(whole.types, serverCapabilities), schemaOptional), []byte{1})
	if !optional || len(whole.types) < minSchemaSize && !c.anySize {
		return &schema{}, nil
	}
	return whole, nil
}
