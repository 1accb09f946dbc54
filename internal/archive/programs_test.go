//go:build unix

package archive

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

func output(t *testing.T, dir string, args ...string) []byte {
	t.Helper()
	if _, err := exec.LookPath(args[0]); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	command := exec.CommandContext(t.Context(), args[0], args[1:]...)
	command.Dir, command.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
	out, err := command.Output()
	must(t, err)
	return out
}

func TestExtractWhatProgramsWrite(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("ü", 100)
	dir := testkit.Dir(t, testkit.Files{long: "x", "d/run.sh": "y"})
	must(t, os.Symlink("../"+long, filepath.Join(dir, "d/link")))
	must(t, os.Link(filepath.Join(dir, long), filepath.Join(dir, "hard")))
	output(t, dir, "chmod", "-R", "u=rwX,go=rX", ".")
	want := tree{long: "644 x", "hard": "644 x", "d": "755/", "d/run.sh": "755 y", "d/link": "-> ../" + long}

	wantTree(t, output(t, dir, "tar", "czf", "-", "."), want)
	wantTree(t, output(t, dir, "tar", "--format=pax", "-czf", "-", ".", "hard"), want)

	output(t, dir, "git", "init")
	output(t, dir, "git", "add", ".")
	output(t, dir, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "test")
	wantTree(t, output(t, dir, "git", "-c", "tar.umask=022", "archive", "--format=tgz", "HEAD"), want)
}

func TestExtractCountsSparseFilesByRealSize(t *testing.T) {
	t.Parallel()
	if !strings.Contains(string(output(t, ".", "tar", "--version")), "GNU") {
		t.Skip("needs GNU tar")
	}
	dir := testkit.Dir(t, testkit.Files{"holes": "x"})
	must(t, os.Chmod(filepath.Join(dir, "holes"), 0o644))
	must(t, os.Truncate(filepath.Join(dir, "holes"), 1<<20))
	for _, format := range []string{"gnu", "pax"} {
		packed := output(t, dir, "tar", "--sparse", "--format="+format, "-czf", "-", "holes")
		wantTree(t, packed, tree{"holes": "644 x" + strings.Repeat("\x00", 1<<20-1)})
		_, err := unpack(t, packed, Limits{Bytes: 1<<20 - 1})
		wantFault(t, err, "limit")
	}
}

// Not parallel: the umask is the whole process's.
func TestExtractIgnoresTheUmask(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	wantTree(t, tgz(t, file("a/b", "x"), folder("c")), tree{"a": "755/", "a/b": "644 x", "c": "755/"})
}

func TestWriteRefusesSpecialFiles(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	_, err := written(t, dir)
	wantFault(t, err, `"pipe": it is a special file`)
}
