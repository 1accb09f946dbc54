package durable_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/durable"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

func TestOpenSaysWhetherToRetryAndHidesThePassword(t *testing.T) {
	t.Parallel()
	closed := fmt.Sprintf("127.0.0.1:%d", testkit.FreePort(t))
	for _, c := range []struct {
		address string
		code    tfdeploy.Code
		retry   bool
	}{
		{"", tfdeploy.CodeInvalidRequest, false},
		{"sqlite::memory:", tfdeploy.CodeInvalidRequest, false},
		{"mysql://me:hunter2@" + closed, tfdeploy.CodeInvalidRequest, false},
		{"postgres://me:hunter2%zz@" + closed, tfdeploy.CodeInvalidRequest, false},
		{"postgres://me:hunter2/x@" + closed, tfdeploy.CodeInvalidRequest, false},
		{"postgres://" + closed + "?password=hunter2&sslmode=wrong", durable.CodeDatabaseUnavailable, false},
		{"sqlite:" + t.TempDir(), durable.CodeDatabaseUnavailable, false},
		{"postgres://me:hunter2@" + closed + "/db", durable.CodeDatabaseUnavailable, true},
	} {
		_, opening := durable.Open(t.Context(), c.address)
		for _, err := range []error{opening, durable.Worker{}.Run(t.Context(), c.address, "one")} {
			wantError(t, err, c.code)
			if tfdeploy.Retryable(err) != c.retry || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s: retryable is %t: %v", c.address, !c.retry, err)
			}
		}
	}
}

func TestASQLiteDatabaseIsPrivate(t *testing.T) {
	t.Parallel()
	for _, prefix := range []string{"sqlite:", "sqlite://", "sqlite:file:"} {
		path := t.TempDir() + "/new dir/releases.db"
		files := []string{path, path + "-wal", path + "-shm"}
		// The second finds the files as earlier versions left them.
		for range 2 {
			client, err := durable.Open(t.Context(), prefix+strings.ReplaceAll(path, " ", "%20"))
			if err != nil {
				t.Fatal(err)
			}
			defer client.Close()
			for _, file := range files {
				info, err := os.Stat(file)
				if err = errors.Join(err, os.Chmod(file, 0o644)); err != nil {
					t.Fatal(err)
				}
				equal(t, info.Mode(), 0o600)
			}
		}
	}
}

func TestARefusalIsNotRetriedButACanceledCallIs(t *testing.T) {
	s := tofuSite(t)
	address, err := url.Parse(s.Database)
	s.must(err)
	address.User = url.User("stranger")
	_, err = durable.Open(t.Context(), address.String())
	wantError(t, err, durable.CodeDatabaseUnavailable, "stranger")
	equal(t, tfdeploy.Retryable(err), false)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = s.client.History(ctx, durable.HistoryOptions{})
	wantError(t, err, tfdeploy.CodeCanceled)
	equal(t, tfdeploy.Retryable(err), true)
}

func TestManyOpenAnEmptyDatabaseAtOnce(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	postgres := testkit.Postgres(t).URL
	missing, err := url.Parse(postgres)
	if err != nil {
		t.Fatal(err)
	}
	missing.Path = "/missing"
	var all sync.WaitGroup
	for _, address := range []string{postgres, postgres, postgres, postgres, missing.String()} {
		all.Go(func() {
			client, err := durable.Open(t.Context(), address)
			if err == nil {
				err = client.Close()
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
}

func TestAReleaseOutlivesADatabaseThatHangsUp(t *testing.T) {
	s := tofuSite(t)
	address, err := url.Parse(s.Database)
	s.must(err)
	proxy := &flakyProxy{server: address.Host}
	address.Host = proxy.listen(s)
	s.Database = address.String()
	s.start("one")

	proxy.flaky.Store(true)
	defer proxy.flaky.Store(false)
	s.submit(s.release("r1", "a", "b"))
	equal(t, statuses(s.await("r1", durable.StateSucceeded)), "a=applied b=applied")
	equal(t, s.logged("started"), "a b")
	if proxy.messages.Load() < 3*hangUpEvery {
		t.Error("the proxy hardly ever hung up")
	}
}

const hangUpEvery = 97

// A flakyProxy now and then closes a connection instead of passing on a message, as a crashing server would.
type flakyProxy struct {
	server   string
	flaky    atomic.Bool
	messages atomic.Int64
}

func (p *flakyProxy) listen(s *site) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	s.Cleanup(func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.serve(client)
		}
	}()
	return listener.Addr().String()
}

func (p *flakyProxy) serve(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", p.server)
	if err != nil {
		return
	}
	defer server.Close()
	go func() { _, _ = io.Copy(client, server) }()
	for message := make([]byte, 1<<16); err == nil; {
		var n int
		if n, err = client.Read(message); err != nil || p.flaky.Load() && p.messages.Add(1)%hangUpEvery == 0 {
			return
		}
		_, err = server.Write(message[:n])
	}
}
