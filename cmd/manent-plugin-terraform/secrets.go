package main

import (
	"context"

	"google.golang.org/grpc/status"

	"github.com/manent-deployer/tfdeploy/cmd/manent-plugin-terraform/internal/protocol"
)

// secrets are those that manent serves for one call.
type secrets struct{ client protocol.SecretsClient }

func (s secrets) Secret(ctx context.Context, name string) (string, error) {
	secret, err := s.client.Secret(ctx, &protocol.SecretName{Name: name})
	if err != nil {
		return "", unanswered(status.Convert(err).Message())
	}
	return secret.GetValue(), nil
}

// unanswered may always be retried: manent says NOT_FOUND also while its store is down.
type unanswered string

func (u unanswered) Error() string { return string(u) }
func (unanswered) Transient() bool { return true }
