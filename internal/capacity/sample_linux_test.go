package capacity

import (
	"os/exec"
	"syscall"
	"testing"
	"time"
)

func startShell(t *testing.T, script string) int {
	t.Helper()
	shell := exec.Command("/bin/sh", "-c", script)
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := shell.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL)
		_ = shell.Wait()
	})
	return shell.Process.Pid
}

func TestAProcessIsBusyWhileItsChildIs(t *testing.T) {
	sleeper, parent := startShell(t, "sleep 600 & wait"), startShell(t, "(while :; do :; done) & wait")
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		parentSleeps, idle := !isAwake(parent), idleTrees([]int{sleeper, parent})
		if parentSleeps && idle[sleeper] && !idle[parent] {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("the sleeper is idle: %t; the spinner's parent is idle: %t", idle[sleeper], idle[parent])
		}
	}
}
