package config

import (
	"encoding/json"
	"fmt"

	"github.com/manent-deployer/tfdeploy"
)

func readReport(path string) (*tfdeploy.Result, error) {
	data, err := readText(path)
	if err != nil {
		return nil, err
	}
	var result tfdeploy.Result
	switch err := json.Unmarshal(data, &result); {
	case err != nil:
		return nil, fmt.Errorf("%s is not a JSON report: %w", path, err)
	case len(result.Errors) > 0:
		return nil, fmt.Errorf("%s is the report of a run that failed; import one that succeeded", path)
	}
	return &result, nil
}
