package store

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

// roles are what the test binary does as another process. Each pauses once: it
// says a line, and waits for its standard input to close.
var roles = map[string]func(dir string) error{
	"race": func(dir string) error {
		s := New(dir, 0)
		pause()
		return inParallel(func(int) error {
			return use(s, "key", func(dir string) error {
				fmt.Println("filled")
				time.Sleep(50 * time.Millisecond)
				return writing("key")(dir)
			})
		})
	},
	"churn": func(dir string) error {
		s := New(dir, 1)
		pause()
		return inParallel(func(worker int) error {
			for i := range 25 {
				key := strconv.Itoa((i + worker) % 5)
				if err := use(s, key, writing(key)); err != nil {
					return err
				}
			}
			return nil
		})
	},
	"hold": func(dir string) error {
		s := New(dir, 0)
		entry, err := s.Get(context.Background(), "held", writing("held"))
		if err != nil {
			return err
		}
		defer entry.Release()
		return use(s, "unfinished", func(dir string) error { defer pause(); return writing("half")(dir) })
	},
}

func TestMain(m *testing.M) {
	role, ok := roles[os.Getenv("STORE_TEST_ROLE")]
	if !ok {
		os.Exit(m.Run())
	}
	if err := role(os.Getenv("STORE_TEST_DIR")); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func pause() {
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func inParallel(work func(worker int) error) error {
	var group errgroup.Group
	for worker := range 3 {
		group.Go(func() error { return work(worker) })
	}
	return group.Wait()
}

// use checks that an entry holds its key for as long as it is held.
func use(s *Store, key string, fill func(string) error) error {
	entry, err := s.Get(context.Background(), key, fill)
	if err != nil {
		return err
	}
	defer entry.Release()
	time.Sleep(time.Millisecond)
	if got := contentOf(entry); got != key || !entry.Intact() {
		return fmt.Errorf("entry %q holds %q while in use", key, got)
	}
	return nil
}

type process struct {
	*exec.Cmd
	proceed io.Closer
	output  *bufio.Reader
}

// start returns once the process has paused.
func start(t *testing.T, role, dir string) process {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), "STORE_TEST_ROLE="+role, "STORE_TEST_DIR="+dir, "GORACE=atexit_sleep_ms=0")
	stdin, err := cmd.StdinPipe()
	must(t, err)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	p := process{cmd, stdin, bufio.NewReader(stdout)}
	if line, err := p.output.ReadString('\n'); line != "ready\n" {
		t.Fatalf("%s said %q, %v", role, line, err)
	}
	return p
}

// race lets four processes go at once, and returns all that they said.
func race(t *testing.T, role string) string {
	dir := t.TempDir()
	racers := []process{start(t, role, dir), start(t, role, dir), start(t, role, dir), start(t, role, dir)}
	for _, p := range racers {
		must(t, p.proceed.Close())
	}
	var said strings.Builder
	for _, p := range racers {
		_, err := io.Copy(&said, p.output)
		must(t, err)
		if err := p.Wait(); err != nil {
			t.Errorf("%v: %s", err, &said)
		}
	}
	return said.String()
}

func TestRacingProcessesFillOnce(t *testing.T) {
	t.Parallel()
	if said := race(t, "race"); said != "filled\n" {
		t.Errorf("they said %q", said)
	}
}

func TestRacingProcessesNeverEvictWhatIsHeld(t *testing.T) {
	t.Parallel()
	if said := race(t, "churn"); said != "" {
		t.Errorf("they said %q", said)
	}
}

func TestAProcessIsRespectedUntilItIsKilled(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s, other := New(dir, 1), start(t, "hold", dir)
	get(t, s, "first", "first").Release()
	if !has(s, "held") || len(s.list("tmp")) != 1 {
		t.Errorf("a live process lost its entry or its fill: tmp holds %v", s.list("tmp"))
	}

	must(t, other.Process.Kill())
	_ = other.Wait() // it reports the kill
	if entry := get(t, s, "unfinished", "whole"); contentOf(entry) != "whole" {
		t.Errorf("got %q", contentOf(entry))
	}
	if has(s, "held") || len(s.list("tmp")) != 0 || len(s.list("locks")) != 1 {
		t.Errorf("left: entries %v, tmp %v, locks %v", s.list("entries"), s.list("tmp"), s.list("locks"))
	}
}
