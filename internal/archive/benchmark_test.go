package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func BenchmarkExtract(b *testing.B) {
	const fileSize = 25_000
	for _, files := range []int{2_000, 20_000} {
		b.Run(fmt.Sprintf("%dMB_%dfiles", files*fileSize/1e6, files), func(b *testing.B) {
			packed, err := os.Create(filepath.Join(b.TempDir(), "a.tgz"))
			must(b, err)
			defer packed.Close()
			writeRandomFiles(b, packed, files, fileSize)
			b.SetBytes(int64(files * fileSize))
			for b.Loop() {
				_, err := packed.Seek(0, io.SeekStart)
				must(b, errors.Join(err, Extract(b.Context(), packed, b.TempDir(), Limits{})))
			}
			reportMemory(b)
		})
	}
}

// BenchmarkRefuseBomb is the worst case: files of 100 MB without end, of which
// ten fit the limit and are written.
func BenchmarkRefuseBomb(b *testing.B) {
	var header bytes.Buffer
	must(b, tar.NewWriter(&header).WriteHeader(&tar.Header{Name: "zeros", Size: 100 << 20}))
	bomb := append(gzipOf(b, header.Bytes()), bytes.Repeat(gzipOf(b, make([]byte, 1<<20)), 100)...)
	for b.Loop() {
		err := Extract(b.Context(), &endless{content: bomb}, b.TempDir(), Limits{})
		if _, refused := errors.AsType[*Error](err); !refused {
			b.Fatal(err)
		}
	}
	reportMemory(b)
}

// reportMemory reports all that the process has ever taken from the system.
func reportMemory(b *testing.B) {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	b.ReportMetric(float64(stats.Sys)/1e6, "peak-MB")
}

// writeRandomFiles writes hexadecimal text, which compresses to about half.
func writeRandomFiles(b *testing.B, w io.Writer, files, size int) {
	packed, err := gzip.NewWriterLevel(w, gzip.BestSpeed)
	must(b, err)
	entries := tar.NewWriter(packed)
	random := rand.NewChaCha8([32]byte{})
	for i := range files {
		must(b, entries.WriteHeader(&tar.Header{Name: fmt.Sprintf("modules/m%d/f%d", i/50, i), Mode: 0o644, Size: int64(size)}))
		_, err := io.CopyN(hex.NewEncoder(entries), random, int64(size/2))
		must(b, err)
	}
	must(b, errors.Join(entries.Close(), packed.Close()))
}
