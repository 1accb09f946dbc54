package config

import (
	"errors"
	"fmt"

	"github.com/manent-deployer/tfdeploy"
)

// snapshots say where states are saved before they change.
type snapshots struct {
	Dir     string `json:"dir"`
	KeyFile string `json:"key_file"`
	Keep    *int   `json:"keep"`
}

// option reads the key, so that no host starts without it.
func (s *snapshots) option(dir string) (tfdeploy.Option, error) {
	options := tfdeploy.SnapshotOptions{Dir: locate(dir, s.Dir)}
	if s.Dir == "" || s.KeyFile == "" {
		return nil, errors.New("snapshots needs both dir and key_file")
	}
	if s.Keep != nil {
		if options.Keep = *s.Keep; options.Keep < 1 {
			return nil, fmt.Errorf("snapshots.keep is %d, but must be 1 or more; to keep none, remove snapshots", options.Keep)
		}
	}
	var err error
	if options.Key, err = ReadKey(locate(dir, s.KeyFile)); err != nil {
		return nil, fmt.Errorf("snapshots.key_file: %s", listed(err)[0])
	}
	return tfdeploy.WithSnapshots(options), nil
}
