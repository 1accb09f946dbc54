// Package secretfile reads the files that hold one secret.
package secretfile

import (
	"fmt"
	"io"
	"os"
)

const maxSize = 1 << 20

// Read returns the contents of a regular file of at most 1 MiB.
func Read(path string) ([]byte, error) {
	// A pipe would block, and could not be read again by the next call.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	value, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	if err != nil {
		return nil, err
	}
	if len(value) > maxSize {
		return nil, fmt.Errorf("%s is larger than 1 MiB, the limit for a secret", path)
	}
	return value, nil
}
