package testkit

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"testing"
	"time"
)

// patience is long because only a failing test uses all of it, and machines can be busy.
const patience = 2 * time.Minute

// WaitFor polls until cond holds, and fails the test after two minutes.
func WaitFor(t testing.TB, what string, cond func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !cond(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s after %s", what, patience)
		}
	}
}

var portsGiven sync.Map

// FreePort is an unused loopback port. It lies below the range that the kernel
// gives to clients, so that no connection takes it before a slow server listens.
func FreePort(t testing.TB) int {
	t.Helper()
	for range 1000 {
		port := 10000 + 2*rand.IntN(11000) // even, as Vault also takes the next one
		if _, given := portsGiven.LoadOrStore(port, true); given {
			continue
		}
		if listener, err := net.Listen("tcp", loopback(port)); err == nil {
			must(t, listener.Close())
			return port
		}
	}
	t.Fatal("found no free port on loopback")
	return 0
}

func loopback(port int) string {
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
}
