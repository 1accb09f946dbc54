package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/rollout"
)

// A prompt asks the person at the terminal.
type prompt struct {
	answers *bufio.Reader
	console *console
}

func newPrompt(in io.Reader, c *console) *prompt { return &prompt{bufio.NewReader(in), c} }

// Approve asks for a rollout's approval.
func (p *prompt) Approve(ctx context.Context, at rollout.Checkpoint) error {
	return p.ask(ctx, &tfdeploy.Result{Targets: at.Targets}, fmt.Sprintf("Wave %s is done. Go on?", oneLine(at.Stage.Wave)))
}

// ask goes on until it gets a yes or a no, so that a stray Enter decides nothing.
func (p *prompt) ask(ctx context.Context, about *tfdeploy.Result, question string) error {
	defer p.console.swapBoard(p.console.swapBoard(nil))
	p.console.write("\n" + about.Text() + "\n")
	for {
		p.console.write(p.console.paint(bold, question+" (yes/no) "))
		answer, err := p.readLine(ctx)
		if err != nil {
			p.console.write("\n")
			return fmt.Errorf("the terminal gave no answer: %w", err)
		}
		switch strings.ToLower(strings.TrimSpace(answer)) {
		case "yes", "y":
			return nil
		case "no", "n":
			return errors.New("the answer was no")
		}
	}
}

// readLine leaves its read behind when ctx ends, after which nothing more is asked.
func (p *prompt) readLine(ctx context.Context) (string, error) {
	var line string
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = p.answers.ReadString('\n')
		done <- err
	}()
	select {
	case err := <-done:
		return line, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
