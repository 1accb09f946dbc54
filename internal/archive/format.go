package archive

import (
	"bytes"
	"net/http"
	"strings"
)

const (
	gzipMagic   = "\x1f\x8b"
	sniffLength = 512
)

// signatures name what people hand over in place of a .tgz.
var signatures = []struct{ prefix, name string }{
	{gzipMagic, "another gzip stream"},
	{"PK\x03\x04", "a zip archive"},
	{"PK\x05\x06", "a zip archive"},
	{"BZh", "a bzip2 file"},
	{"\xfd7zXZ\x00", "an xz file"},
	{"\x28\xb5\x2f\xfd", "a zstd file"},
	{"\x04\x22\x4d\x18", "an lz4 file"},
	{"\x1f\x9d", "a compress (.Z) file"},
	{"7z\xbc\xaf\x27\x1c", "a 7z archive"},
	{"Rar!\x1a\x07", "a rar archive"},
	{"version https://git-lfs", "a git LFS pointer (run git lfs pull)"},
	{"H4sI", "base64 text (decode it first)"},
	{"{", "a JSON document (perhaps a server's error)"},
}

func isTar(head []byte) bool {
	const magicAt = 257
	return len(head) > magicAt && bytes.HasPrefix(head[magicAt:], []byte("ustar"))
}

// formatOf names the format of a file that starts with head.
func formatOf(head []byte) string {
	if len(head) == 0 {
		return "an empty file"
	}
	if isTar(head) {
		return "a plain tar archive"
	}
	for _, signature := range signatures {
		if bytes.HasPrefix(head, []byte(signature.prefix)) {
			return signature.name
		}
	}
	switch mediaType, _, _ := strings.Cut(http.DetectContentType(head), ";"); mediaType {
	case "text/html":
		return "an HTML page (perhaps a login or error page)"
	case "text/xml":
		return "an XML document (perhaps a server's error)"
	case "text/plain":
		return "plain text"
	}
	return "data of an unknown format"
}
