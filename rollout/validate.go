package rollout

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/mistake"
	"github.com/manent-deployer/tfdeploy/internal/selector"
)

// mistakes are those of a rollout. The checks that find them are its methods.
type mistakes struct{ mistake.List }

func (m *mistakes) add(format string, args ...any) { m.Add("rollout: "+format, args...) }

// addHosts reports the hosts that share a mistake, if any do. A fleet may have thousands.
func (m *mistakes) addHosts(hosts []string, format string, args ...any) {
	const shown = 20
	switch what := fmt.Sprintf(format, args...); {
	case len(hosts) > shown:
		m.add("%s: %q and %d more", what, hosts[:shown], len(hosts)-shown)
	case len(hosts) > 0:
		m.add("%s: %q", what, hosts)
	}
}

func (m *mistakes) err() error {
	if len(m.List) == 0 {
		return nil
	}
	return &tfdeploy.Error{Code: tfdeploy.CodeInvalidRequest, Phase: tfdeploy.PhaseValidate, Message: m.Message(), Mistakes: m.Printable()}
}

func (m *mistakes) checkConfig(req tfdeploy.Request, cfg Config) {
	var names []string
	for i, wave := range cfg.Waves {
		if wave.Name == "" || strings.ContainsFunc(wave.Name, unicode.IsControl) {
			m.add("wave %d needs a name, without control characters", i+1)
		} else if slices.Contains(names, wave.Name) {
			m.add("two waves are named %q", wave.Name)
		}
		names = append(names, wave.Name)
		m.checkWave(wave)
	}
	for _, name := range cfg.ApprovalsBetween {
		if !slices.Contains(names, name) {
			m.add("approvalsBetween names %q, but the waves are %q", name, names)
		}
	}
	if cfg.ApprovalTimeout < 0 {
		m.add("approvalTimeout is %s, but must be above zero", cfg.ApprovalTimeout)
	}
	m.checkLimit("maxUnavailable", cfg.MaxUnavailable)
	m.checkRegions("regions", cfg.Regions)
	if strings.HasPrefix(cfg.OnFailure, "rollback") {
		m.add("onFailure is %q, but there is no automatic rollback: applying the earlier version can destroy "+
			"what this one built, with its data; use stop, and roll back by deploying the earlier artifact", cfg.OnFailure)
	} else if cfg.OnFailure != "" && cfg.OnFailure != "stop" {
		m.add("onFailure is %q, but can only be stop", cfg.OnFailure)
	}
	m.checkHealth(req, cfg.Health)
}

func (m *mistakes) checkWave(w Wave) {
	if w.By != "" && w.By != byRegion && w.By != byZone {
		m.add("wave %q: by is %q, but must be region or az", w.Name, w.By)
	}
	if w.By == "" && (len(w.Regions) > 0 || w.ParallelRegions > 1) {
		m.add("wave %q: regions and parallelRegions need by: region or by: az", w.Name)
	}
	if w.ParallelRegions < 0 {
		m.add("wave %q: parallelRegions is %d, but must be 1 or more", w.Name, w.ParallelRegions)
	}
	wave := fmt.Sprintf("wave %q: ", w.Name)
	m.checkRegions(wave+"regions", w.Regions)
	m.checkLimit(wave+"maxUnavailable", w.MaxUnavailable)
	m.checkBake(wave+"bake", w.Bake)
	if w.BatchBake != nil {
		m.checkBake(wave+"batchBake", *w.BatchBake)
	}
}

func (m *mistakes) checkRegions(key string, regions []string) {
	if len(slices.Compact(slices.Sorted(slices.Values(regions)))) < len(regions) {
		m.add("%s names a region twice: %q", key, regions)
	}
}

func (m *mistakes) checkLimit(key string, limit Limit) {
	if _, ok := limit.of(1); !ok {
		m.add("%s is %q, but must be a count from 1, or a percentage from 1%% to 100%%", key, limit)
	}
}

func (m *mistakes) checkBake(key string, bake Duration) {
	if bake < 0 || time.Duration(bake) > maxBake {
		m.add("%s is %s, but must be from 0s to 24h", key, bake)
	}
}

func (m *mistakes) checkHealth(req tfdeploy.Request, h Health) {
	if h.Interval < 0 {
		m.add("health.interval is %s, but must be above zero", h.Interval)
	}
	if h.FailuresToStop < 0 {
		m.add("health.failuresToStop is %d, but must be 1 or more", h.FailuresToStop)
	}
	for i, p := range h.Probes {
		if err := p.validate(req); err != nil {
			m.add("health probe %d: %v", i+1, err)
		}
	}
	for i, metric := range h.Metrics {
		if err := metric.validate(req); err != nil {
			m.add("health metric %d, %q: %v", i+1, metric.Name, err)
		}
	}
	if h.Alerts == nil {
		return
	}
	for _, condition := range h.Alerts.BlockOn {
		if !alertCondition.MatchString(condition) {
			m.add("health.alerts.blockOn has %q, but each entry must be one k=v, without quotes", condition)
		}
	}
}

// assign returns the targets of each wave.
func (m *mistakes) assign(targets []tfdeploy.Target, waves []Wave) [][]tfdeploy.Target {
	members := make([][]tfdeploy.Target, len(waves))
	wavesOf := make([][]string, len(targets))
	readable := true
	for w, wave := range waves {
		selected, err := selector.Parse(wave.Select)
		if err != nil {
			m.add("wave %q: select: %v", wave.Name, err)
			readable = false
			continue
		}
		for t, target := range targets {
			if selected.Matches(target.Labels) {
				members[w] = append(members[w], target)
				wavesOf[t] = append(wavesOf[t], wave.Name)
			}
		}
		m.checkMembers(wave, members[w])
	}
	var unselected, shared []string
	for t, target := range targets {
		if len(wavesOf[t]) == 0 && readable {
			unselected = append(unselected, target.Host)
		} else if len(wavesOf[t]) > 1 {
			shared = append(shared, target.Host+" in "+strings.Join(wavesOf[t], " and "))
		}
	}
	m.addHosts(unselected, "each target must be in one wave, but no wave selects")
	m.addHosts(shared, "each target must be in one wave, but some are in several")
	return members
}

func (m *mistakes) checkMembers(w Wave, members []tfdeploy.Target) {
	if len(members) == 0 {
		m.add("wave %q is empty: no target matches %q", w.Name, w.Select)
	}
	without := func(label string) (hosts []string) {
		for _, target := range members {
			if target.Labels[label] == "" {
				hosts = append(hosts, target.Host)
			}
		}
		return hosts
	}
	const format = "wave %q is split by %s, but these targets have no label %q"
	if w.By == byZone {
		m.addHosts(without(byZone), format, w.Name, w.By, byZone)
	}
	// A fleet in a single region may name only its zones.
	if hosts := without(byRegion); w.By == byRegion || w.By == byZone && len(hosts) < len(members) {
		m.addHosts(hosts, format, w.Name, w.By, byRegion)
	}
}
