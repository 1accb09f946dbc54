package secrets

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

const maxFileSize = 1 << 20

type environment struct{}

func (environment) CheckReference(name string) error {
	if strings.ContainsAny(name, "=$ \t\r\n\x00") {
		return errors.New("env: takes a variable's bare name, as in env:DB_PASSWORD")
	}
	return nil
}

func (environment) Secret(_ context.Context, name string) (string, error) {
	value, ok := os.LookupEnv(name)
	if !ok {
		return "", fmt.Errorf("the environment variable %s is not set", name)
	}
	return value, nil
}

type files struct{ baseDir string }

func (f files) Secret(_ context.Context, path string) (string, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(f.baseDir, path)
	}
	// A pipe would block, and could not be read again by the next call.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	value, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return "", err
	}
	if len(value) > maxFileSize {
		return "", fmt.Errorf("%s is larger than 1 MiB, the limit for a secret", path)
	}
	return string(value), nil
}
