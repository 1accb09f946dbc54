package recovery

import (
	"os"
	"strings"
	"testing"
)

func TestADirectoryOfVersion1Opens(t *testing.T) {
	dir := Dir(t.TempDir())
	must(t, os.CopyFS(string(dir), os.DirFS("testdata/dir-v1")))
	name, err := dir.Mark("abc")
	must(t, err)
	equal(t, name, "tfdeploy-applying-abc-k3vq7zt2mx")
	remembered, err := dir.Recall(north)
	must(t, err)
	equal(t, remembered, &Remembered{StateID: "abc", Lineage: "first"})
	equal(t, dir.TakeOrphanedFiles("abc"), &Files{"/var/lib/tfdeploy/recovery/files/abc", []string{"key.pem"}, []string{"image.iso"}})
}

func TestEachTargetIsRememberedUntilItIsForgotten(t *testing.T) {
	dir := Dir(t.TempDir())
	recall := func(target TargetKey) *Remembered {
		remembered, err := dir.Recall(target)
		must(t, err)
		return remembered
	}
	one, other := TargetKey{Application: "a b", Host: "../x"}, TargetKey{Application: "a", Environment: "b", Host: "../x"}
	for _, state := range []Remembered{{"abc", "first"}, {"abc", "second"}} {
		must(t, dir.Remember(one, state))
		equal(t, recall(one), &state)
	}
	equal(t, recall(other), nil)
	for range 2 {
		must(t, dir.Forget(one))
		equal(t, recall(one), nil)
	}
}

func TestATargetThatCannotBeRecalledIsNotTakenForNew(t *testing.T) {
	dir := Dir(t.TempDir())
	for text, want := range map[string]string{`{"vers`: "delete that file", `{"version": 2}`: "later release", `{"version": 1, "new": 1}`: "later release"} {
		write(t, "", dir.targetPath(north), text)
		if _, err := dir.Recall(north); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
