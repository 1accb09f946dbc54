//go:build unix

package schemacache

import (
	"os"
	"os/exec"
	"syscall"
)

// group is a process group that dies with the host. Its leader is a shell that
// waits on a pipe from the host, which closes however the host ends. Unlike a
// parent-death signal, that works on macOS and reaches the provider's children.
type group struct {
	leader *exec.Cmd
	member *os.Process
}

func startInGroup(command *exec.Cmd) (*group, error) {
	leader := exec.Command("/bin/sh", "-c", `trap "" HUP INT TERM; read line; kill -s KILL 0`)
	leader.Env, leader.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	if _, err := leader.StdinPipe(); err != nil { // it stays open until Wait
		return nil, err
	}
	if err := leader.Start(); err != nil {
		return nil, err
	}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: leader.Process.Pid}
	err := command.Start()
	g := &group{leader: leader, member: command.Process}
	if err != nil {
		g.kill()
		return nil, err
	}
	return g, nil
}

// kill ends every member. Errors only say that they have already gone. The group's
// ID cannot be anyone else's, because the leader is not yet reaped.
func (g *group) kill() {
	_ = syscall.Kill(-g.leader.Process.Pid, syscall.SIGKILL)
	if g.member != nil {
		_ = g.member.Kill() // in case it left the group
	}
	_ = g.leader.Wait()
}
