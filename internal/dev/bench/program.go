package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"testing"

	"github.com/manent-deployer/tfdeploy/internal/tree"
)

// A program is as much of a test as the test kit needs to lend its servers and modules.
type program struct {
	testing.TB
	ctx      context.Context
	cleanups []func()
}

func (p *program) Helper()                           {}
func (p *program) Context() context.Context          { return p.ctx }
func (p *program) Cleanup(f func())                  { p.cleanups = append(p.cleanups, f) }
func (p *program) Logf(format string, args ...any)   { log.Printf(format, args...) }
func (p *program) Skipf(format string, args ...any)  { p.Fatalf(format, args...) }
func (p *program) Fatalf(format string, args ...any) { p.Fatal(fmt.Sprintf(format, args...)) }

func (p *program) Fatal(args ...any) {
	log.Print(args...)
	p.cleanUp()
	os.Exit(1)
}

func (p *program) TempDir() string {
	dir, err := os.MkdirTemp("", "bench")
	must(p, err)
	p.Cleanup(func() { _ = tree.Remove(dir) })
	return dir
}

func (p *program) cleanUp() {
	cleanups := p.cleanups
	p.cleanups = nil
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
}
