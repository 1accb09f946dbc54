package rollout

import (
	"context"
	"errors"
	"fmt"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/redact"
)

// interruption is the error for a context that has ended, or nil.
func interruption(ctx context.Context, stage Stage) error {
	switch code := interruptionCode(ctx); code {
	case tfdeploy.CodeTimeout:
		return stopped(code, stage, "was still waiting when the time ran out")
	case tfdeploy.CodeCanceled:
		return stopped(code, stage, "was canceled while it waited")
	}
	return nil
}

// interruptionCode is empty while ctx lasts.
func interruptionCode(ctx context.Context) tfdeploy.Code {
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return tfdeploy.CodeTimeout
	case ctx.Err() != nil:
		return tfdeploy.CodeCanceled
	}
	return ""
}

// stopped is the error of a rollout that ends after a stage was applied.
func stopped(code tfdeploy.Code, stage Stage, format string, args ...any) error {
	return failure(code, "stage %d, %s, %w\nit stays applied, and no later stage was started", stage.Number, stage.Label, fmt.Errorf(format, args...))
}

// failure is [fmt.Errorf] with a code.
func failure(code tfdeploy.Code, format string, args ...any) error {
	cause := fmt.Errorf(format, args...)
	return causedError{cause: cause, verdict: &tfdeploy.Error{
		Code: code, Message: redact.Printable(cause.Error()), Retryable: code == tfdeploy.CodeTimeout || code == tfdeploy.CodeCanceled,
	}}
}

// A causedError lets [errors.Is] and [errors.As] find a host's error. It does not
// unwrap to that, or a retryable error inside a gate's would make the verdict retryable.
type causedError struct {
	verdict *tfdeploy.Error
	cause   error
}

func (e causedError) Error() string        { return e.verdict.Error() }
func (e causedError) Unwrap() error        { return e.verdict }
func (e causedError) Is(target error) bool { return errors.Is(e.cause, target) }
func (e causedError) As(target any) bool {
	return errors.As(e.verdict, target) || errors.As(e.cause, target)
}
