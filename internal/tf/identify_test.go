package tf

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestIdentifyRefusesWhatIsNoRecentEngine(t *testing.T) {
	for banner, want := range map[string]string{"OpenTofu v1.9.0-rc1": "", "Terraform v1.8.5": "1.9 or later", "git 2.0": "neither"} {
		dir := t.TempDir()
		cli := CLI{Program: Program{Path: filepath.Join(dir, "shim")}, Dir: dir, LogDir: dir}
		if err := os.WriteFile(cli.Program.Path, []byte("#!/bin/sh\necho "+banner), 0o700); err != nil {
			t.Fatal(err)
		}
		program, err := cli.Identify(t.Context(), nil)
		if want == "" && (!program.IsTofu() || program.HasS3Lockfile()) || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, %v", banner, program, err)
		}
	}
}
