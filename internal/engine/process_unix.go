//go:build linux || darwin

package engine

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Supported says whether engines can run on this operating system.
const Supported = true

// watchdogScript outlives a killed host. Its input is a pipe from the host, which
// sends the engine's process ID, and one more line if it interrupts the engine.
// When the pipe closes, the script sees to it that the engine was interrupted
// exactly once, lets it finish, and ends what its provisioners left running.
//
// A parent-death signal would be simpler, but macOS has none, and Linux may send
// it once for each thread of the host, or on top of the host's own interrupt. A
// second interrupt makes the engine abandon the objects that it is building.
const watchdogScript = `
read -r pid || exit
read -r interrupted || kill -"$1" "$pid"
while read -r interrupted; do :; done
while kill -0 "$pid" && { [ ! -d /proc/self ] || [ -e "/proc/$pid/exe" ]; }; do sleep 1 || exit; done
kill -9 "-$pid"
`

// A process is a running engine, which leads a session and process group of its own.
type process struct {
	*os.Process
	signal   syscall.Signal
	watchdog io.Writer
	exited   chan struct{}
	state    *os.ProcessState // set before exited closes
}

func start(command Command, stdout, stderr *os.File) (*process, error) {
	if err := unix.Flock(int(stdout.Fd()), unix.LOCK_EX); err != nil { // See Running.
		return nil, fmt.Errorf("locking %s: %w", stdout.Name(), err)
	}
	p := &process{signal: syscall.SIGINT, watchdog: io.Discard, exited: make(chan struct{})}
	if signal.Ignored(p.signal) {
		p.signal = syscall.SIGTERM // The engine would inherit the deafness, and treats the two alike.
	}
	cmd := exec.Command(command.Program, command.Args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = command.Dir, append([]string{}, command.Env...), stdout, stderr
	// Without a terminal, Ctrl-C reaches the host alone, and nothing can prompt.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}

	dismiss, err := p.startWatchdog()
	if err != nil && !signalOnParentDeath(cmd.SysProcAttr, p.signal) {
		return nil, fmt.Errorf("starting the engine's watchdog: %w", err)
	}
	started := make(chan error)
	go func() {
		// A parent-death signal is sent when the starting thread exits.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		defer dismiss()
		if err := cmd.Start(); err != nil {
			started <- err
			return
		}
		p.Process = cmd.Process
		_, _ = fmt.Fprintln(p.watchdog, p.Pid)
		started <- nil
		_ = cmd.Wait() // The state says all.
		p.state = cmd.ProcessState
		p.kill() // Provisioners' children outlive the engine, and hold its credentials.
		// A program that the host is just starting has a copy of the file too.
		_ = unix.Flock(int(stdout.Fd()), unix.LOCK_UN)
	}()
	return p, <-started
}

// startWatchdog fails in an image that has no shell.
func (p *process) startWatchdog() (dismiss func(), err error) {
	cmd := exec.Command("/bin/sh", "-c", watchdogScript, "tfdeploy-watchdog", strconv.Itoa(int(p.signal)))
	cmd.Dir, cmd.Env = "/", []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	pipe, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return func() {}, err
	}
	p.watchdog = pipe
	return func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}, nil
}

// interrupt signals the engine alone: its providers must finish their calls.
func (p *process) interrupt() {
	_, _ = fmt.Fprintln(p.watchdog)
	_ = p.Signal(p.signal)
}

// kill ends the engine's session, in which programs such as timeout make groups of their own.
func (p *process) kill() {
	_ = unix.Kill(-p.Pid, unix.SIGKILL)
	for _, pid := range processIDs() {
		if session, _ := unix.Getsid(pid); session != p.Pid {
			continue
		} else if group, err := unix.Getpgid(pid); err == nil {
			_ = unix.Kill(-group, unix.SIGKILL)
		}
	}
}
