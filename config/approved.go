package config

// ApprovedPlans says where manent's plugin keeps the plans of dry-runs.
type ApprovedPlans struct {
	Dir string `json:"dir"`
	// KeyFile is for [ReadKey].
	KeyFile string `json:"key_file"`
}

// located returns the setting of the file called name with absolute paths, or nil if there is none.
func (a *ApprovedPlans) located(name, dir string, wrong *mistakes) *ApprovedPlans {
	if a == nil {
		return nil
	}
	if a.Dir == "" {
		wrong.Add("%s: approved_plans.dir is missing", name)
	}
	if a.KeyFile == "" {
		wrong.Add("%s: approved_plans.key_file is missing", name)
	}
	return &ApprovedPlans{Dir: locate(dir, a.Dir), KeyFile: locate(dir, a.KeyFile)}
}
