package sealed

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"filippo.io/age"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

// large spans several of age's chunks.
var large = strings.Repeat("0123456789", 15_000)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sample(t *testing.T) (key *age.X25519Identity, data []byte, digest string) {
	t.Helper()
	var out bytes.Buffer
	key = must(age.GenerateX25519Identity())
	digest = must(Write(&out, key, []byte("\n{}"), testkit.Dir(t, testkit.Files{"0/plan": large})))
	return key, out.Bytes(), digest
}

func TestWhatIsWrittenIsRead(t *testing.T) {
	key, data, digest := sample(t)
	dir := t.TempDir()
	for _, into := range []string{"", dir} {
		manifest, read, err := Read(iotest.OneByteReader(bytes.NewReader(data)), key, into)
		if err != nil || string(manifest) != "\n{}" || read != digest {
			t.Fatalf("got %q with the digest %s, want %s: %v", manifest, read, digest, err)
		}
	}
	if string(must(os.ReadFile(filepath.Join(dir, "0", "plan")))) != large {
		t.Error("the file differs")
	}
	plain := must(io.ReadAll(must(age.Decrypt(bytes.NewReader(data), key))))
	if want := fmt.Sprintf("sha256:%x", sha256.Sum256(plain)); digest != want {
		t.Errorf("the digest is %s, and that of the decrypted stream %s", digest, want)
	}
}

func TestNoCutOrChangeGoesUnnoticed(t *testing.T) {
	key, data, _ := sample(t)
	const payload, chunk = 184, 64<<10 + 16
	check := func(what string, at int, broken []byte) {
		_, _, err := Read(bytes.NewReader(broken), key, t.TempDir())
		inHeader := at < payload && (errors.Is(err, ErrNotSealed) || errors.Is(err, ErrWrongKey))
		if !inHeader && !errors.Is(err, ErrDamaged) {
			t.Errorf("%s at %d: %v", what, at, err)
		}
	}
	for _, at := range []int{0, 10, 40, 90, 140, 170, payload, 1000, payload + chunk, payload + 2*chunk, len(data) - 1} {
		changed := slices.Clone(data)
		changed[at] ^= 1
		check("changed", at, changed)
		check("cut", at, data[:at])
	}
	check("longer", len(data), append(data, '\n'))
}

func TestAFailingReaderIsNoDamage(t *testing.T) {
	key, data, _ := sample(t)
	for _, at := range []int{0, 100, 100_000} {
		r := io.MultiReader(bytes.NewReader(data[:at]), iotest.ErrReader(os.ErrDeadlineExceeded))
		if _, _, err := Read(r, key, ""); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("after %d bytes: %v", at, err)
		}
	}
}

func TestOtherContentsAreNamed(t *testing.T) {
	key := must(age.GenerateX25519Identity())
	for plain, want := range map[string]error{
		"":                                ErrNotSealed,
		"a letter":                        ErrNotSealed,
		"tfdeploy sealed plan 0\n2\n{}":   ErrNotSealed,
		"tfdeploy sealed plan 2\nunknown": ErrVersion,
	} {
		var out bytes.Buffer
		w := must(age.Encrypt(&out, key.Recipient()))
		must(io.WriteString(w, plain))
		must(0, w.Close())
		if _, _, err := Read(&out, key, ""); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", plain, err, want)
		}
	}
}
