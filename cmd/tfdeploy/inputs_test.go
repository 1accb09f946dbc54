package main

import (
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/config"
)

func TestClaimStateIsForOneRun(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"plan", "deploy", "drift"} {
		for flags, want := range map[string]bool{"": false, "--claim-state": true} {
			c := &cli{}
			cmd, _, err := c.rootCommand().Find([]string{command})
			must(t, err)
			must(t, cmd.ParseFlags(strings.Fields(flags)))
			r, err := c.load(func(config.Files) (*config.Release, error) { return &config.Release{}, nil })
			if err != nil || r.Request.Params.ClaimState != want {
				t.Errorf("%s %s gives %+v and %v", command, flags, r.Request.Params, err)
			}
		}
	}
}

func TestASignalEndsTheWaitForAFile(t *testing.T) {
	t.Parallel()
	interrupted := make(chan struct{})
	_, err := (&cli{interrupted: interrupted}).load(func(config.Files) (*config.Release, error) {
		close(interrupted)
		<-t.Context().Done()
		return &config.Release{}, nil
	})
	if errs := tfdeploy.Errors(err); len(errs) != 1 || errs[0].Code != tfdeploy.CodeCanceled || !tfdeploy.Retryable(err) {
		t.Errorf("got %v", err)
	}
}
