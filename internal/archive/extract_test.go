package archive

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
)

func TestExtractAccepts(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("é", 120)
	gnu := file(long+".gnu", "x")
	gnu.Format = tar.FormatGNU
	global := entry{Header: tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": "abc"}}}
	for name, test := range map[string]struct {
		entries []entry
		want    tree
	}{
		"dot prefixes and missing directories": {
			[]entry{folder("./"), file("./a//b/c", "x")},
			tree{"a": "755/", "a/b": "755/", "a/b/c": "644 x"},
		},
		"macOS": {
			[]entry{file("._net", "x"), file("net/._a", "x"), file("net/.DS_Store", "x"), file("__MACOSX/net/a", "x"), file("net/a", "x")},
			tree{"net": "755/", "net/a": "644 x"},
		},
		"what init left": {
			[]entry{symlink("net/.terraform/providers/p", "/cache/p"), file(".terraform/environment", "x"), file(".terraform.lock.hcl", "x")},
			tree{".terraform.lock.hcl": "644 x"},
		},
		"GNU labels and listings": {[]entry{typed(typeVolumeLabel, "v1", ""), typed(typeListedDir, "d/", "").mode(0o750)}, tree{"d": "750/"}},
		"git":                     {[]entry{global, file("a", "x").mode(0o664)}, tree{"a": "664 x"}},
		"long and unusual names": {
			[]entry{file(long, "x"), gnu, file("a b\n..c", "x")},
			tree{long: "644 x", long + ".gnu": "644 x", "a b\n..c": "644 x"},
		},
		"modes": {
			[]entry{folder("d").mode(0o2555), file("d/run", "x").mode(0o4555), file("key", "x").mode(0o400), file("none", "x").mode(0)},
			tree{"d": "755/", "d/run": "555 x", "key": "400 x", "none": "400 x"},
		},
		"a directory after its files": {[]entry{file("d/a", "x"), folder("d").mode(0o750)}, tree{"d": "750/", "d/a": "644 x"}},
		"hard links": {
			[]entry{file("a", "x").mode(0o755), hardLink("b", "./a"), hardLink("a", "a"), symlink("s", "a"), hardLink("t", "s")},
			tree{"a": "755 x", "b": "755 x", "s": "-> a", "t": "-> a"},
		},
		"the later entry wins, and not through a link": {
			[]entry{file("a", "1"), hardLink("b", "a"), file("a", "2"), symlink("s", "b"), file("s", "3")},
			tree{"a": "644 2", "b": "644 1", "s": "644 3"},
		},
		"chains and dangling links": {
			[]entry{symlink("e/p", "../q"), symlink("q", "f"), file("f", "x"), symlink("gone", "no/such"), symlink("under", "f/x"), symlink("e/top", "..")},
			tree{"e": "755/", "e/p": "-> ../q", "q": "-> f", "f": "644 x", "gone": "-> no/such", "under": "-> f/x", "e/top": "-> .."},
		},
		"files under a link that is then replaced": {
			[]entry{symlink("l", "a"), file("l/1", "x"), symlink("l", "b"), file("l/2", "x")},
			tree{"l": "-> b", "a": "755/", "a/1": "644 x", "b": "755/", "b/2": "644 x"},
		},
	} {
		t.Run(name, func(t *testing.T) { wantTree(t, tgz(t, test.entries...), test.want) })
	}
}

func TestExtractAcceptsStreams(t *testing.T) {
	t.Parallel()
	plain := tarOf(t, file("a", "x"))
	for name, packed := range map[string][]byte{
		"padding inside gzip": gzipOf(t, slices.Concat(plain, make([]byte, 1<<20))),
		"padding after gzip":  slices.Concat(gzipOf(t, plain), make([]byte, 10240)),
		"several members":     slices.Concat(gzipOf(t, plain[:100]), gzipOf(t, nil), gzipOf(t, plain[100:])),
	} {
		t.Run(name, func(t *testing.T) { wantTree(t, packed, tree{"a": "644 x"}) })
	}
}

func linkChain(length int) (links []entry) {
	for i := range length {
		links = append(links, symlink(strconv.Itoa(i), strconv.Itoa(i+1)))
	}
	return links
}

func TestExtractAcceptsWhatIsAtTheLimits(t *testing.T) {
	t.Parallel()
	_, err := unpack(t, tgz(t, append(linkChain(mostLinks), file(strings.Repeat("n/", deepestPath-1)+"n", "x"))...), Limits{})
	must(t, err)
}

func TestExtractRefusesEntries(t *testing.T) {
	t.Parallel()
	for want, entries := range map[string][]entry{
		`"a/../../x": the path leaves`:              {file("a/../../x", "x")},
		`"../._x": the path leaves`:                 {file("../._x", "x")},
		`"/x": the path is absolute`:                {file("/x", "x")},
		`"abs": the link to "/x" leaves`:            {symlink("abs", "/x")},
		`"a/up": the link to "../.." leaves`:        {symlink("a/up", "../..")},
		`"up/x": the link to ".." leaves`:           {symlink("up", ".."), file("up/x", "x")},
		`"back": the link to "../out/a" leaves`:     {file("a", "x"), symlink("back", "../out/a")},
		`"early": the link to ".." leaves`:          {symlink("early", "d/late/.."), symlink("d/late", "..")},
		`"gone": the link to "no/../../x" leaves`:   {symlink("gone", "no/../../x")},
		`"a": the links on the path form a loop`:    {symlink("a", "b"), symlink("b", "a")},
		`"s": it is a link to nothing`:              {symlink("s", "")},
		`"h": it is a hard link to "../x"`:          {hardLink("h", "../x")},
		`"h": it is a hard link to "later", which`:  {hardLink("h", "later"), file("later", "x")},
		`"moved": the link to "../x" leaves`:        {symlink("d/s", "../x"), hardLink("moved", "d/s")},
		`"p": it is a special file (a named pipe)`:  {typed(tar.TypeFifo, "p", "")},
		`"c": it is a special file (a device)`:      {typed(tar.TypeChar, "c", "")},
		`"a/b": the archive has "a" both as a file`: {file("a", "x"), file("a/b", "x")},
		`"a": the archive has it both`:              {file("a/b", "x"), file("a", "x")},
		`".": the archive has it both`:              {file(".", "x")},
		"longer than 255 bytes":                     {file(strings.Repeat("n", 256), "x")},
		"longer than 2048 bytes":                    {file(strings.Repeat("n/", 1024)+"n", "x")},
		"deeper than the limit of 64":               {file(strings.Repeat("n/", 64)+"n", "x")},
		"over the limit of 32 links":                linkChain(33),
		"or 128 steps":                              {symlink("s", strings.Repeat("n/../", 100))},
		"target is longer":                          {symlink("s", strings.Repeat("n/", 600))},
	} {
		_, err := unpack(t, tgz(t, entries...), Limits{})
		wantFault(t, err, want)
	}
}

func TestExtractNamesOtherFormats(t *testing.T) {
	t.Parallel()
	good := tgz(t, file("a", "x"))
	for want, packed := range map[string]string{
		"is an empty file":              "",
		"zip":                           "PK\x03\x04...",
		"plain tar":                     string(tarOf(t, file("a", "x"))),
		"bzip2":                         "BZh91AY&SY",
		"xz":                            "\xfd7zXZ\x00\x00",
		"zstd":                          "\x28\xb5\x2f\xfd\x00",
		"HTML":                          "\n<!DOCTYPE html><title>Sign in</title>",
		"XML":                           `<?xml version="1.0"?><Error/>`,
		"git LFS":                       "version https://git-lfs.github.com/spec/v1\n",
		"unknown format":                "\x00\x01\x02",
		"inside is an empty file":       string(gzipOf(t, nil)),
		"inside is plain text":          string(gzipOf(t, []byte("variable {}"))),
		"inside is a JSON document":     string(gzipOf(t, bytes.Repeat([]byte("{}\n"), 1000))),
		"inside is another gzip stream": string(gzipOf(t, good)),
		"data follows its end":          string(good) + string(good),
		"damaged: data follows":         string(good) + "junk",
	} {
		_, err := unpack(t, []byte(packed), Limits{})
		wantFault(t, err, want)
	}
}

func TestExtractRefusesEveryCut(t *testing.T) {
	t.Parallel()
	plain := tarOf(t, file("a", "x"), file("b", strings.Repeat("y", 512)))
	packed := gzipOf(t, plain)
	for n := len(gzipMagic); n < len(packed); n++ {
		_, err := unpack(t, packed[:n], Limits{})
		wantFault(t, err, "cut short")
	}
	for n := 512; n < len(plain); n += 256 { // cut before it was compressed
		_, err := unpack(t, gzipOf(t, plain[:n]), Limits{})
		wantFault(t, err, "cut short")
	}
}

func TestExtractRefusesDamage(t *testing.T) {
	t.Parallel()
	plain := tarOf(t, file("a", "x"), file("b", "y"))
	packed := gzipOf(t, plain)
	packed[len(packed)-5] ^= 1
	_, err := unpack(t, packed, Limits{})
	wantFault(t, err, "damaged (gzip: invalid checksum)")

	plain[1024] ^= 1
	_, err = unpack(t, gzipOf(t, plain), Limits{})
	wantFault(t, err, "damaged (archive/tar: invalid tar header)")
}

func TestExtractLimits(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		entries []entry
		exact   Limits
	}{
		"files":               {[]entry{folder("d"), file("d/a", "123"), file("d/b", "45")}, Limits{5, 3}},
		"implied directories": {[]entry{file("a/b/c", "12")}, Limits{2, 3}},
		"hard links":          {[]entry{file("a", "123"), hardLink("b", "a")}, Limits{6, 2}},
		"repeated entries":    {[]entry{file("a", "123"), file("a", "123")}, Limits{6, 2}},
		"dropped entries":     {[]entry{file("._a", "123"), file("._b", "123")}, Limits{6, 2}},
	} {
		t.Run(name, func(t *testing.T) {
			packed := tgz(t, test.entries...)
			_, err := unpack(t, packed, test.exact)
			must(t, err)
			_, err = unpack(t, packed, Limits{Bytes: test.exact.Bytes - 1})
			wantFault(t, err, "bytes")
			_, err = unpack(t, packed, Limits{Entries: test.exact.Entries - 1})
			wantFault(t, err, "entries")
		})
	}
}

// endless repeats its content, and counts how much was taken.
type endless struct {
	content []byte
	taken   int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.content[e.taken%len(e.content):])
	e.taken += n
	return n, nil
}

func TestExtractStopsBombsEarly(t *testing.T) {
	t.Parallel()
	var huge bytes.Buffer
	must(t, tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "huge", Size: 100 << 30}))
	commented := file("a", "")
	commented.PAXRecords = map[string]string{"comment": strings.Repeat("c", 500_000)}
	headers := tarOf(t, commented)
	zeros := make([]byte, 1<<20)
	for name, test := range map[string]struct {
		start, repeated []byte
		want            string
	}{
		"one file":        {huge.Bytes(), zeros, "limit of 1073741824 bytes"},
		"padding":         {tarOf(t, file("a", "x")), zeros, "headers and padding"},
		"large headers":   {nil, headers[:len(headers)-1024], "headers and padding"},
		"nothing but pax": {nil, headers[:len(headers)-1536], "headers and padding"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rest := &endless{content: gzipOf(t, test.repeated)}
			err := Extract(t.Context(), io.MultiReader(bytes.NewReader(gzipOf(t, test.start)), rest), t.TempDir(), Limits{})
			wantFault(t, err, test.want)
			if rest.taken > 1<<20 {
				t.Errorf("read %d bytes first", rest.taken)
			}
		})
	}
}

func TestExtractDoesNotBlameTheArchive(t *testing.T) {
	t.Parallel()
	packed := tgz(t, file("a", "x"))
	broken := errors.New("input/output error")
	for n := range len(packed) + 1 {
		r := io.MultiReader(bytes.NewReader(packed[:n]), iotest.ErrReader(broken))
		if err := Extract(t.Context(), r, t.TempDir(), Limits{}); !errors.Is(err, broken) {
			t.Errorf("a read that fails after %d bytes: got %v", n, err)
		}
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Extract(ctx, bytes.NewReader(packed), t.TempDir(), Limits{}); !errors.Is(err, context.Canceled) {
		t.Errorf("canceled: got %v", err)
	}

	taken := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(taken, nil, 0o600))
	if _, ok := errors.AsType[*os.PathError](Extract(t.Context(), bytes.NewReader(packed), taken, Limits{})); !ok {
		t.Error("a directory that cannot be made is not a path error")
	}
}
