package archive

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

func written(t *testing.T, dir string) ([]byte, error) {
	var out bytes.Buffer
	err := Write(t.Context(), &out, dir, func(name string, _ fs.DirEntry) (bool, error) {
		if name == "skipped" {
			return false, fs.SkipDir
		}
		return name != "left out", nil
	})
	return out.Bytes(), err
}

func TestWriteIsReproducible(t *testing.T) {
	t.Parallel()
	files := testkit.Files{"é.tf": "x", "bin/run.sh": "y", "skipped/a": "", "left out": ""}
	first, second := testkit.Dir(t, files), testkit.Dir(t, files)
	for _, dir := range []string{first, second} {
		must(t, os.Symlink("../é.tf", filepath.Join(dir, "bin/link")))
		must(t, os.Chmod(filepath.Join(dir, "é.tf"), 0o664))
		must(t, os.Chmod(filepath.Join(dir, "bin/run.sh"), 0o500))
	}
	must(t, os.Chmod(filepath.Join(second, "bin"), 0o777))
	must(t, os.Chtimes(filepath.Join(second, "é.tf"), time.Time{}, time.Unix(1e9, 0)))
	linked := filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(second, linked))

	one, err := written(t, first)
	must(t, err)
	other, err := written(t, linked)
	must(t, err)
	if !bytes.Equal(one, other) {
		t.Error("the same contents gave different bytes")
	}
	wantTree(t, one, tree{"é.tf": "664 x", "bin": "755/", "bin/run.sh": "500 y", "bin/link": "-> ../é.tf"})
}

func TestWriteRefusesLinksThatLeave(t *testing.T) {
	t.Parallel()
	for _, target := range []string{"../x", t.TempDir()} {
		dir := t.TempDir()
		must(t, os.Symlink(target, filepath.Join(dir, "link")))
		_, err := written(t, dir)
		wantFault(t, err, `entry "link": the link to`)
	}
}
