package tfdeploy_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

// A site is one test's world: an engine, an http backend, directories and a
// request. Change its fields, then deploy.
type site struct {
	t      *testing.T
	engine testkit.Engine
	state  *testkit.StateServer
	dir    string

	backend string // the type of the module's block
	source  string
	targets []tfdeploy.Target
	params  map[string]string
	exports map[string]tfdeploy.Export
	secrets secretMap
	options []tfdeploy.Option

	mu     sync.Mutex
	events []tfdeploy.Event
}

type secretMap map[string]string

func (m secretMap) Secret(_ context.Context, name string) (string, error) {
	if value, ok := m[name]; ok {
		return value, nil
	}
	return "", errors.New("no such secret")
}

func newSite(t *testing.T, engine testkit.Engine) *site {
	t.Helper()
	s := &site{t: t, engine: engine, state: testkit.NewStateServer(t), dir: t.TempDir(), backend: "http", secrets: secretMap{}}
	s.params = s.state.Params()
	s.hosts("a")
	return s
}

// eachSite runs a test on both engines, in parallel with others.
func eachSite(t *testing.T, test func(t *testing.T, s *site)) {
	t.Helper()
	t.Parallel()
	testkit.EachEngine(t, func(t *testing.T, engine testkit.Engine) { test(t, newSite(t, engine)) })
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) hosts(names ...string) {
	s.targets = nil
	for _, name := range names {
		s.targets = append(s.targets, tfdeploy.Target{Host: name})
	}
}

// usePostgres gives each target a workspace in a new database.
func (s *site) usePostgres() *testkit.PostgresServer {
	server := testkit.Postgres(s.t)
	s.backend, s.secrets["pg"] = "pg", server.URL
	s.params = map[string]string{"workspace": "{host}", "env.PG_CONN_STR": "pg"}
	return server
}

// files is a whole root module. $SITE in its code stands for the site's directory.
func (s *site) files(hcl string, providers ...string) testkit.Files {
	return s.engine.Module(s.t, s.backend, strings.ReplaceAll(hcl, "$SITE", s.dir), providers...)
}

func (s *site) module(hcl string, providers ...string) { s.archive(s.files(hcl, providers...)) }

func (s *site) archive(files testkit.Files) { s.source = testkit.Archive(s.t, files) }

func (s *site) deployer(more ...tfdeploy.Option) *tfdeploy.Deployer {
	s.t.Helper()
	deployer, err := tfdeploy.New(slices.Concat([]tfdeploy.Option{
		tfdeploy.WithEngine(tfdeploy.Binary(s.engine.Path)), tfdeploy.WithProviderMirror(testkit.Mirror(s.t)),
		tfdeploy.WithCacheDir(s.path("cache")), tfdeploy.WithWorkDir(s.path("work")), tfdeploy.WithRecoveryDir(s.path("recovery")),
		tfdeploy.WithSecrets(s.secrets),
		tfdeploy.WithEvents(func(event tfdeploy.Event) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.events = append(s.events, event)
		}),
	}, s.options, more)...)
	must(s.t, err)
	return deployer
}

func (s *site) request() tfdeploy.Request {
	s.t.Helper()
	params, err := tfdeploy.ParseParams(s.params)
	must(s.t, err)
	return tfdeploy.Request{
		Application: "shop", Environment: "prod", Targets: s.targets, Params: params, Exports: s.exports,
		Artifact: tfdeploy.Artifact{Name: "net", Version: "1.0.0", Source: s.source},
	}
}

// An outcome is what a call returned.
type outcome struct {
	*tfdeploy.Result
	t   *testing.T
	err error
}

// outcome is shaped to take a call's two results.
func (s *site) outcome(result *tfdeploy.Result, err error) outcome { return outcome{result, s.t, err} }

func (s *site) deploy() outcome { return s.outcome(s.deployer().Deploy(s.t.Context(), s.request())) }
func (s *site) dryRun() outcome { return s.outcome(s.deployer().DryRun(s.t.Context(), s.request())) }

func (o outcome) ok() outcome {
	o.t.Helper()
	must(o.t, o.err)
	return o
}

func (o outcome) fails(code tfdeploy.Code, words ...string) outcome {
	o.t.Helper()
	wantError(o.t, o.err, code, words...)
	return o
}

// has checks the targets' statuses, in order.
func (o outcome) has(want ...tfdeploy.Status) outcome {
	o.t.Helper()
	var got []tfdeploy.Status
	for _, target := range o.Targets {
		got = append(got, target.Status)
	}
	equal(o.t, got, want)
	return o
}

func (o outcome) warns(code tfdeploy.WarningCode, word string) outcome {
	o.t.Helper()
	if !slices.ContainsFunc(o.Warnings, func(w tfdeploy.Warning) bool { return w.Code == code && strings.Contains(w.Message, word) }) {
		o.t.Fatalf("no %s warning names %q: %v", code, word, o.Warnings)
	}
	return o
}

// leftovers lists what calls have left in the work directory.
func (s *site) leftovers() []string {
	var names []string
	_ = fs.WalkDir(os.DirFS(s.path("work")), ".", func(name string, _ fs.DirEntry, _ error) error {
		if name != "." {
			names = append(names, name)
		}
		return nil
	})
	return names
}

func (s *site) read(name string) string {
	data, _ := os.ReadFile(s.path(name))
	return string(data)
}

func (s *site) exists(name string) bool {
	_, err := os.Stat(s.path(name))
	return err == nil
}

func wantError(t *testing.T, err error, code tfdeploy.Code, words ...string) {
	t.Helper()
	if !slices.ContainsFunc(tfdeploy.Errors(err), func(e *tfdeploy.Error) bool { return e.Code == code }) {
		var codes []tfdeploy.Code
		for _, e := range tfdeploy.Errors(err) {
			codes = append(codes, e.Code)
		}
		t.Fatalf("want %s, got %v: %v", code, codes, err)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Fatalf("the error does not name %q: %v", word, err)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

// deployStage is what a schedule is given.
type deployStage = func(context.Context, ...tfdeploy.Batch) ([]tfdeploy.TargetResult, error)
