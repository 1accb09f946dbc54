package install

import (
	"context"
	"os"
	"path/filepath"
	"runtime"

	"github.com/opentofu/tofudl"

	"github.com/manent-deployer/tfdeploy"
)

var openTofu = product{
	name:        "OpenTofu",
	binary:      "tofu",
	site:        "https://github.com/opentofu/opentofu/releases/download",
	versionFile: ".opentofu-version",
	askedFor:    func(query tfdeploy.EngineQuery) string { return query.OpenTofuVersion },
	download:    downloadOpenTofu,
}

func downloadOpenTofu(ctx context.Context, from source, version, dir string) error {
	downloader, err := tofudl.New(
		tofudl.ConfigDownloadMirrorURLTemplate(from.url+"/v{{ .Version }}/{{ .Artifact }}"),
		tofudl.ConfigGPGKey(from.publicKey),
		tofudl.ConfigHTTPClient(from.client),
	)
	if err != nil {
		return err
	}
	// Naming the files spares the list of versions, which is on another host
	// and makes tofudl panic if it holds a version of an unknown form.
	prefix := "tofu_" + version + "_"
	files := tofudl.VersionWithArtifacts{ID: tofudl.Version(version), Files: []string{
		prefix + "SHA256SUMS",
		prefix + "SHA256SUMS.gpgsig",
		prefix + runtime.GOOS + "_" + runtime.GOARCH + ".tar.gz",
	}}
	program, err := downloader.DownloadVersion(ctx, files, tofudl.PlatformAuto, tofudl.ArchitectureAuto)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "tofu"), program, 0o755)
}
