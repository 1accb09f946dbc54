// Package manent shows how a manent that links tfdeploy in sets it up and calls it.
// Most installations need no code: they run cmd/manent-plugin-terraform.
package manent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/config"
	"github.com/manent-deployer/tfdeploy/manent"
)

// ErrPermanent stands for the mark of the errors that manent does not retry.
var ErrPermanent = errors.New("permanent")

// New is the plugin's factory. It takes the section plugins.terraform as JSON.
func New(section []byte, logger *slog.Logger) (*manent.Plugin, error) {
	machine, err := config.ParsePluginSection(section)
	if err != nil {
		return nil, err
	}
	settings := manent.Config{Options: machine.Options, Concurrency: machine.Concurrency, Logger: logger}
	if plans := machine.ApprovedPlans; plans != nil {
		key, err := config.ReadKey(plans.KeyFile)
		if err != nil {
			return nil, err
		}
		settings.ApprovedPlans = &manent.ApprovedPlans{Dir: plans.Dir, Key: key}
	}
	return manent.New(settings)
}

// Deploy applies one batch.
func Deploy(ctx context.Context, plugin *manent.Plugin, request manent.Request) (*manent.Result, error) {
	result, err := plugin.Deploy(ctx, request)
	if err != nil && !tfdeploy.Retryable(err) {
		return nil, fmt.Errorf("%w: %w", ErrPermanent, err)
	}
	return result, err
}
