package install_test

import (
	"context"
	"fmt"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/install"
)

// An artifact may choose its release, but only by an exact version.
func ExampleWithArtifactVersion() {
	engine := install.OpenTofu("1.11.5", install.WithArtifactVersion())

	// A deployer that is given this engine asks it in the same way.
	_, err := engine.Find(context.Background(), tfdeploy.EngineQuery{OpenTofuVersion: "latest"})
	fmt.Println(err)
	// Output: the artifact's .opentofu-version cannot select a release of OpenTofu: "latest" is not an exact version such as 1.11.5
}
