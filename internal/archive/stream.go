package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
)

// Headers and padding unpack to nothing, so no limit counts them. They get an
// allowance instead, far above what any tar program needs.
const (
	baseAllowance  = 16 << 20
	entryAllowance = 4 << 10
)

// stream reads the entries of a .tgz, and tells its faults from those of its source.
type stream struct {
	source *source
	meter  *meter
	tar    *tar.Reader
	head   []byte // the first unpacked bytes, until they prove to be a tar header
}

func openStream(ctx context.Context, r io.Reader) (*stream, error) {
	s := &stream{source: &source{ctx: ctx, r: r}}
	packed := bufio.NewReaderSize(s.source, 64<<10)
	head, _ := packed.Peek(sniffLength) // the source keeps its error
	if s.source.err != nil {
		return nil, s.source.err
	}
	if !bytes.HasPrefix(head, []byte(gzipMagic)) {
		return nil, faultf("the artifact is %s, not a tar archive compressed with gzip (.tgz)", formatOf(head))
	}
	plain := bufio.NewReader(&members{packed: packed})
	head, err := plain.Peek(sniffLength)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, s.explain(err)
	}
	s.head = append([]byte{}, head...)
	s.meter = &meter{ctx: ctx, r: plain, allowance: baseAllowance}
	s.tar = tar.NewReader(s.meter)
	return s, nil
}

// next returns the next header, or io.EOF once the stream has proved whole.
// The content before it must have been read.
func (s *stream) next() (*tar.Header, error) {
	s.meter.allowance += entryAllowance
	header, err := s.tar.Next()
	switch {
	case err == nil, errors.Is(err, tar.ErrInsecurePath): // names are judged later
		s.head = nil
		return header, nil
	case s.head != nil && !isTar(s.head) && (s.meter.ended || errors.Is(err, tar.ErrHeader)):
		return nil, faultf("the artifact is compressed with gzip, but inside is %s, not a tar archive", formatOf(s.head))
	case errors.Is(err, io.EOF) && s.meter.ended:
		// archive/tar takes a cut between two entries for the end.
		return nil, s.explain(io.ErrUnexpectedEOF)
	case errors.Is(err, io.EOF):
		// Only at its very end does gzip compare its checksum.
		if _, err := io.Copy(onlyZeros{}, s.meter); err != nil {
			return nil, s.explain(err)
		}
		return nil, io.EOF
	}
	return nil, s.explain(err)
}

// Read reads the content of the current entry.
func (s *stream) Read(p []byte) (int, error) {
	allowance := s.meter.allowance
	s.meter.allowance += int64(len(p))
	n, err := s.tar.Read(p)
	s.meter.allowance = allowance
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	return n, s.explain(err)
}

func (s *stream) explain(err error) error {
	if _, ok := errors.AsType[*Error](err); ok {
		return err
	}
	switch {
	case s.source.ctx.Err() != nil:
		return s.source.ctx.Err()
	case s.source.err != nil:
		return s.source.err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return faultf("the archive is cut short (truncated); upload or pack it again")
	}
	return faultf("the archive is damaged (%v); upload or pack it again", err)
}

// source remembers its error, which is no fault of the archive.
type source struct {
	ctx context.Context
	r   io.Reader
	err error
}

func (s *source) Read(p []byte) (int, error) {
	if s.err == nil {
		s.err = s.ctx.Err()
	}
	if s.err != nil {
		return 0, s.err
	}
	n, err := s.r.Read(p)
	if !errors.Is(err, io.EOF) {
		s.err = err
	}
	return n, err
}

// members unpacks gzip members in a row. Unlike gzip.Reader, it accepts the
// zeros with which macOS tar fills its last block when it writes to a pipe.
type members struct {
	packed *bufio.Reader
	gzip   gzip.Reader
	open   bool
}

func (m *members) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		if !m.open {
			if err := m.nextMember(); err != nil {
				return 0, err
			}
		}
		if n, err = m.gzip.Read(p); errors.Is(err, io.EOF) {
			m.open, err = false, nil
		}
	}
	return n, err
}

func (m *members) nextMember() error {
	if magic, _ := m.packed.Peek(len(gzipMagic)); string(magic) != gzipMagic {
		if _, err := io.Copy(onlyZeros{}, m.packed); err != nil {
			return err
		}
		return io.EOF
	}
	if err := m.gzip.Reset(m.packed); err != nil {
		return err
	}
	m.gzip.Multistream(false)
	m.open = true
	return nil
}

// meter stops a stream that overdraws its allowance, and notes when one runs dry.
type meter struct {
	ctx       context.Context
	r         io.Reader
	allowance int64
	ended     bool
}

func (m *meter) Read(p []byte) (int, error) {
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	if m.allowance < 0 {
		return 0, faultf("the archive's headers and padding are over the limit: they unpack to far more than its entries need")
	}
	n, err := m.r.Read(p)
	m.allowance -= int64(n)
	m.ended = n == 0 && errors.Is(err, io.EOF)
	return n, err
}

// onlyZeros takes padding. Anything else after the end could be files, which
// must not go missing in silence.
type onlyZeros struct{}

func (onlyZeros) Write(p []byte) (int, error) {
	if bytes.Count(p, []byte{0}) != len(p) {
		return 0, faultf("the archive is damaged: data follows its end, as when two archives are joined")
	}
	return len(p), nil
}
