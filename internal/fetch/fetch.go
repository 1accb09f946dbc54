// Package fetch brings an artifact from a path or a URL into a file, and hashes it.
package fetch

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"syscall"
)

// ErrTooLarge marks a source that exceeds Options.MaxBytes.
var ErrTooLarge = errors.New("larger than the download limit")

// Options adjust a transfer. All are optional.
type Options struct {
	// Client makes the requests. The default follows the proxy environment.
	Client *http.Client
	// MaxBytes limits the source's size, local or remote. Zero means no limit.
	MaxBytes int64
	// Authorization is that header's value. It never follows a redirect to another
	// host, and a request that would send it over plain http fails, except on loopback.
	Authorization string
	// HasSHA256 says that the caller compares the hash. Without that, plain http
	// is refused except on loopback, also after a redirect.
	HasSHA256 bool
	// Progress is told the bytes so far, and their total or -1. A retry starts again at zero.
	Progress func(done, total int64)
}

// An Error is a failed transfer. It shows no URL's user information or query.
type Error struct {
	source string
	cause  error
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %v", display(e.source), e.cause) }

func (e *Error) Unwrap() error { return e.cause }

// Transient reports whether the same transfer may succeed later.
func (e *Error) Transient() bool {
	return isTransient(e.cause) || errors.Is(e.cause, context.DeadlineExceeded) ||
		errors.Is(e.cause, syscall.ENOSPC) || errors.Is(e.cause, syscall.EDQUOT)
}

// transient marks a cause that may pass within seconds, and is retried.
type transient struct{ error }

func (t transient) Unwrap() error { return t.error }

func (transient) Transient() bool { return true }

func isTransient(err error) bool {
	var t interface{ Transient() bool }
	return errors.As(err, &t) && t.Transient()
}

// To stores source in a new, private file at path and returns its SHA-256 in hex.
// It ends with ctx, however slowly the bytes come. After an error, which is an
// *Error, there is no such file.
func To(ctx context.Context, source, path string, o Options) (sha256hex string, err error) {
	return transfer{Options: o, patience: defaultPatience}.run(ctx, source, path)
}

type transfer struct {
	Options
	patience patience
	file     *os.File
}

func (t transfer) run(ctx context.Context, source, path string) (sum string, err error) {
	if t.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		return "", &Error{source, err}
	}
	if IsRemote(source) {
		sum, err = t.download(ctx, source)
	} else {
		sum, err = t.copyLocal(ctx, source)
	}
	if err = errors.Join(err, t.file.Close()); err != nil {
		return "", &Error{source, errors.Join(err, os.Remove(path))}
	}
	return sum, nil
}

func (t transfer) copyLocal(ctx context.Context, source string) (string, error) {
	path, err := localPath(source)
	if err != nil {
		return "", err
	}
	// Checked first, since opening a pipe would block.
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", errors.Unwrap(err) // without the path, which the Error has
	case info.IsDir():
		return "", errors.New("it is a directory; pack it into a .tgz first")
	case !info.Mode().IsRegular():
		return "", errors.New("it is not a regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	sum, err := t.save(ctx, file, info.Size())
	return sum, errors.Join(err, file.Close())
}

// save replaces the file's contents with those of r.
func (t transfer) save(ctx context.Context, r io.Reader, total int64) (string, error) {
	if err := t.file.Truncate(0); err != nil {
		return "", err
	}
	if err := t.checkSize(total); err != nil {
		return "", err
	}
	digest := sha256.New()
	var done int64
	meter := writerFunc(func(p []byte) (int, error) {
		done += int64(len(p))
		if err := errors.Join(ctx.Err(), t.checkSize(done)); err != nil {
			return 0, err
		}
		if t.Progress != nil {
			t.Progress(done, total)
		}
		return len(p), nil
	})
	if _, err := io.Copy(io.MultiWriter(meter, digest, io.NewOffsetWriter(t.file, 0)), r); err != nil {
		return "", err
	}
	return hex.EncodeToString(digest.Sum(nil)), nil
}

func (t transfer) checkSize(size int64) error {
	if t.MaxBytes > 0 && size > t.MaxBytes {
		return fmt.Errorf("%w of %d bytes", ErrTooLarge, t.MaxBytes)
	}
	return nil
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
