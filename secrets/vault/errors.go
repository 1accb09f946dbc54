package vault

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/hashicorp/vault/api"

	"github.com/manent-deployer/tfdeploy/internal/redact"
)

// A failure is a request that went wrong.
type failure struct {
	error
	transient bool
}

func (f failure) Unwrap() error { return f.error }

// Transient reports whether the same request may succeed later.
func (f failure) Transient() bool { return f.transient }

// explain turns an error of Vault's client into one line without the secrets.
func explain(err error, secrets ...string) error {
	if limit, ok := errors.AsType[limitError](err); ok {
		return limit
	}
	if refusal, ok := errors.AsType[*api.ResponseError](err); ok {
		return explainRefusal(refusal, secrets)
	}
	_, network := errors.AsType[net.Error](err)
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err // Its URL has the reference's path.
	}
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return errors.New("the answer is not JSON; check that the address is Vault's")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w; for a private certificate authority, set VAULT_CACERT", err)
	}
	interrupted := errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.Canceled)
	return failure{err, (network || interrupted) && !errors.Is(err, http.ErrSchemeMismatch)}
}

func explainRefusal(refusal *api.ResponseError, secrets []string) error {
	code := refusal.StatusCode
	message := fmt.Sprintf("the server answered %d %s", code, http.StatusText(code))
	// A raw body is some proxy's page, and could hold anything.
	if !refusal.RawError && len(refusal.Errors) > 0 {
		var hidden redact.Redactor
		hidden.Add(secrets...)
		reasons := hidden.Text(strings.Join(refusal.Errors, "; "))
		message += ": " + redact.Printable(strings.Join(strings.Fields(reasons), " "))
	}
	// 412 comes from a replica that has yet to catch up.
	transient := code >= http.StatusInternalServerError || code == http.StatusTooManyRequests || code == http.StatusPreconditionFailed
	return failure{errors.New(message), transient}
}

func isDenied(err error) bool {
	refusal, ok := errors.AsType[*api.ResponseError](err)
	return ok && refusal.StatusCode == http.StatusForbidden
}
