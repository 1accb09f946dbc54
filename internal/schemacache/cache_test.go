//go:build unix

package schemacache

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"
)

// checkCut fails unless s is the probe's schema without its unused type.
func checkCut(t *testing.T, s *schema) {
	t.Helper()
	for _, kept := range []string{"probe_thing", "probe_self", "kept_function", "kept_meta"} {
		if !bytes.Contains(s.types, []byte(kept)) {
			t.Errorf("the schema lacks %s", kept)
		}
	}
	if s.Protocol != 6 || !s.HasIdentities || !bytes.Contains(s.identities, []byte("probe_thing")) {
		t.Errorf("manifest %+v with identities %q", s.manifest, s.identities)
	}
	if bytes.Contains(slices.Concat(s.types, s.identities), []byte("probe_unused")) {
		t.Error("an unused type is served")
	}
}

func TestRacingFillsAskOnce(t *testing.T) {
	t.Parallel()
	target := newTarget(t, "")
	var starts errgroup.Group
	for range 6 {
		starts.Go(func() error {
			relay, err := Start(t.Context(), configFor(target.Dir))
			if err != nil {
				return err
			}
			checkCut(t, relay.servers[probeAddress].schema)
			return relay.Close()
		})
	}
	must(t, starts.Wait())
	if asked := target.pids("schema"); len(asked) != 1 {
		t.Errorf("providers %v were asked for the schema, want one", asked)
	}
}

func TestASwitchGetsItsOwnSchema(t *testing.T) {
	t.Parallel()
	target := newTarget(t, "")
	for _, value := range []string{"off", "beta", "off", "beta"} {
		target.Env = append(target.Env, "PROBE_SWITCH="+value)
		if beta := bytes.Contains(target.schema().types, []byte("beta_attribute")); beta != (value == "beta") {
			t.Errorf("with the switch at %s, the beta attribute is served: %t", value, beta)
		}
	}
	if asked := target.pids("schema"); len(asked) != 2 {
		t.Errorf("providers %v were asked for the schema, want two", asked)
	}
}

func TestWhichProvidersGain(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		size  int64
		env   []string
		gains bool
		asked int
	}{
		"large":         {minPackageSize, []string{"PROBE_SWITCH=large"}, true, 1},
		"small package": {minPackageSize - 1, []string{"PROBE_SWITCH=large"}, false, 0},
		"small schema":  {minPackageSize, nil, false, 1},
		"not optional":  {minPackageSize, []string{"PROBE_SWITCH=large", "PROBE_LEGACY=1"}, false, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target := newTarget(t, "", c.env...)
			target.AnySize, target.Providers[0].Size = false, c.size
			target.Types = func() ([]string, error) {
				if !c.gains {
					t.Error("types were listed for nothing")
				}
				return nil, nil
			}
			for range 2 {
				if c.gains {
					target.start()
				} else if _, err := Start(t.Context(), target.Config); !errors.Is(err, ErrNoGain) {
					t.Errorf("Start() = %v, want %v", err, ErrNoGain)
				}
			}
			if asked := target.pids("schema"); len(asked) != c.asked {
				t.Errorf("providers %v were asked for the schema, want %d", asked, c.asked)
			}
		})
	}
}

func TestDiagnosticsAreNeverCached(t *testing.T) {
	t.Parallel()
	target := newTarget(t, "", "PROBE_SWITCH=warn")
	for range 2 {
		if _, err := Start(t.Context(), target.Config); err == nil {
			t.Fatal("the relay started")
		}
	}
	if asked := target.pids("schema"); len(asked) != 2 {
		t.Errorf("providers %v were asked for the schema, want two", asked)
	}
}

func TestDamageIsFoundAndMended(t *testing.T) {
	t.Parallel()
	sample := cachedFile(t)
	for name, file := range map[string][]byte{
		"emptied":   nil,
		"cut short": sample[:len(sample)/2],
		"altered":   bytes.Replace(sample, []byte("kept_meta"), []byte("kept_mesa"), 1),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target := newTarget(t, "")
			key, err := cacheKey(target.Providers[0], target.Env)
			must(t, err)
			entry, err := target.Store.Get(t.Context(), key, func(dir string) error {
				return os.WriteFile(filepath.Join(dir, fileName), file, 0o600)
			})
			must(t, err)
			entry.Release()

			if _, err := Start(t.Context(), target.Config); !errors.Is(err, errDamaged) {
				t.Errorf("Start() = %v, want %v", err, errDamaged)
			}
			checkCut(t, target.schema())
		})
	}
}

// cachedFile is what the cache holds for the probe.
func cachedFile(t *testing.T) []byte {
	t.Helper()
	target := newTarget(t, "")
	target.start()
	key, err := cacheKey(target.Providers[0], target.Env)
	must(t, err)
	entry, err := target.Store.Get(t.Context(), key, func(string) error { return errors.New("nothing was cached") })
	must(t, err)
	defer entry.Release()
	file, err := os.ReadFile(filepath.Join(entry.Dir, fileName))
	must(t, err)
	return file
}
