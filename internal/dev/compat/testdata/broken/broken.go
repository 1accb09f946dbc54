// Package broken shows that the test notices a name that is gone.
package broken

import "github.com/manent-deployer/tfdeploy"

var _ = tfdeploy.NoSuchName
