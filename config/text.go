package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// scanText hands a file to use, as UTF-8 whatever its byte-order mark says. The
// file may be a pipe. The error does not name it.
func scanText(path string, limit int64, use func(io.Reader) error) error {
	tooLarge := fmt.Errorf("it is larger than the limit of %s", humanize.IBytes(uint64(limit)))
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Size() > limit {
			return tooLarge
		}
		err = use(transform.NewReader(http.MaxBytesReader(nil, file, limit), unicode.BOMOverride(transform.Nop)))
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return tooLarge
	} else if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}

func readText(path string, limit int64) (text []byte, err error) {
	err = scanText(path, limit, func(r io.Reader) error {
		text, err = io.ReadAll(transform.NewReader(r, encoding.UTF8Validator))
		return err
	})
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		err = fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", bytes.Count(text, []byte("\n"))+1)
	}
	return text, err
}
