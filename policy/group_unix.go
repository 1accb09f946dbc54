//go:build unix

package policy

import (
	"os/exec"
	"syscall"
)

// inGroup gives cmd a process group of its own, and returns the function that ends it.
//
// A shell leads the group, and ends it when its input closes. So a policy, which has
// the plan's secrets, does not outlive a host that is killed.
func inGroup(cmd *exec.Cmd) (end func(), err error) {
	leader := exec.Command("/bin/sh", "-c", "read -r line; kill -9 0")
	leader.Dir, leader.Env, leader.SysProcAttr = "/", []string{}, &syscall.SysProcAttr{Setpgid: true}
	if _, err := leader.StdinPipe(); err != nil {
		return nil, err
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	first := cmd // An image may have no shell.
	if leader.Start() == nil {
		cmd.SysProcAttr.Pgid, first = leader.Process.Pid, leader
	}
	kill := func() {
		if first.Process != nil {
			_ = syscall.Kill(-first.Process.Pid, syscall.SIGKILL)
		}
	}
	cmd.Cancel = func() error { kill(); return cmd.Process.Kill() }
	return func() { kill(); _ = leader.Wait() }, nil
}
