package policy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

// outputPatience bounds the wait for a child that has kept the program's output open.
const outputPatience = time.Second

// An ending is how a program ended, and what it had printed.
type ending struct {
	status         int // -1 after a signal
	how            string
	stdout, stderr *output
}

// run returns an error if the program did not start, or had to be stopped.
func run(ctx context.Context, command, env []string, input io.Reader) (ending, error) {
	end := ending{stdout: new(output), stderr: new(output)}
	home, err := os.MkdirTemp("", "tfdeploy-policy-")
	if err != nil {
		return end, err
	}
	defer os.RemoveAll(home)

	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + home}, env...)
	plan := &watchedReader{from: input}
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = plan, end.stdout, end.stderr, outputPatience
	endGroup, err := inGroup(cmd)
	if err != nil {
		return end, err
	}
	defer endGroup()

	switch err := cmd.Run(); {
	case ctx.Err() != nil:
		return end, context.Cause(ctx)
	case cmd.ProcessState == nil:
		return end, fmt.Errorf("it cannot be started: %w", err)
	case plan.failure != nil:
		return end, fmt.Errorf("it got only a part of the plan: %w", plan.failure)
	}
	end.status, end.how = cmd.ProcessState.ExitCode(), cmd.ProcessState.String()
	return end, nil
}

// A watchedReader keeps its error, which [exec.Cmd] drops if the program fails too.
type watchedReader struct {
	from    io.Reader
	failure error
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		r.failure = err
	}
	return n, err
}
