package vault

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/hashicorp/vault/api"
)

const (
	maxAnswerSize  = 2 << 20
	maxAnswerDepth = 100

	errTooLarge limitError = "the answer is larger than 2 MiB, the limit; check that the address is Vault's, or split the secret"
	errTooDeep  limitError = "the answer nests more than 100 levels deep, the limit; store the value as a string"
)

// A limitError is an answer that no retry would change.
type limitError string

func (e limitError) Error() string { return string(e) }

// A limitedTransport checks each answer before Vault's client, which has no limits, reads it.
type limitedTransport struct{ http.RoundTripper }

func (t limitedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerSize+1))
	switch {
	case err != nil:
		return nil, err
	case len(body) > maxAnswerSize:
		return nil, errTooLarge
	case isTooDeep(body):
		return nil, errTooDeep
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

func isTooDeep(body []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	for depth := 0; depth <= maxAnswerDepth; {
		switch token, err := decoder.Token(); {
		case err != nil:
			return false
		case token == json.Delim('{') || token == json.Delim('['):
			depth++
		case token == json.Delim('}') || token == json.Delim(']'):
			depth--
		}
	}
	return true
}

func retryPolicy(ctx context.Context, response *http.Response, err error) (bool, error) {
	if _, final := errors.AsType[limitError](err); final {
		return false, err
	}
	return api.DefaultRetryPolicy(ctx, response, err)
}
