package durable_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/manent-deployer/tfdeploy/durable"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
	"github.com/manent-deployer/tfdeploy/rollout"
)

func TestThirtyTargetsOutliveKilledWorkersAndARestartedDatabase(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	const secret = "correct-horse-battery"
	postgres := testkit.Postgres(t)
	s := newSite(t, testkit.Tofu(t), postgres.URL)
	s.must(os.WriteFile(s.path("token"), []byte(secret), 0o600))
	var hosts []string
	for i := range 30 {
		hosts = append(hosts, fmt.Sprintf("%c%d", 'a'+i/10, i%10))
	}
	r := interruptible(unlocked(s.release("r1", hosts...)))
	r.Secrets, r.Request.Params.SecretVars = map[string]string{"token": "file:" + s.path("token")}, map[string]string{"token": "token"}
	r.Rollout = rollout.Config{Waves: waves("a", "b", "c"), MaxUnavailable: "50%", ApprovalsBetween: []string{"b"}}
	r.Rollout.Waves[0].Bake = rollout.Duration(6 * time.Second)
	s.set("die-a3")
	releaseA5, releaseC0 := s.set("hold-a5"), s.set("hold-c0")
	s.submit(r)

	workers := map[string]process{}
	restart := func(names ...string) {
		for _, name := range names {
			if p, ok := workers[name]; ok {
				p.kill()
			}
		}
		for _, name := range names {
			workers[name] = s.spawn(name)
		}
	}
	all := []string{"one", "two", "three"}
	restart(all...)
	defer func() {
		for _, p := range workers {
			p.stop() // before the restarted database does
		}
	}()

	t.Log("a worker dies during a plan")
	s.awaitThat("r1", "a death", func(*durable.Status) bool {
		for name, p := range workers {
			select {
			case <-p.exited:
				restart(name)
				return true
			default:
			}
		}
		return false
	})

	t.Log("one is killed during an apply")
	others := slices.Delete(slices.Clone(hosts[:10]), 5, 6)
	holder := s.awaitThat("r1", "a5 alone", func(status *durable.Status) bool {
		return s.logged("built") == strings.Join(others, " ") && len(status.Workers) == 1 && status.Workers["a5"] != ""
	}).Workers["a5"]
	s.awaitStart("a5")
	restart(holder)
	again := s.awaitThat("r1", "a5 again", func(*durable.Status) bool { return strings.Count(s.logged("started"), "a5") == 2 })
	equal(t, again.Workers["a5"], holder)
	releaseA5()

	t.Log("all are killed during a bake")
	bakeEnd := s.awaitThat("r1", "the bake", func(status *durable.Status) bool { return !status.BakeUntil.IsZero() }).BakeUntil
	time.Sleep(time.Until(bakeEnd) / 2)
	restart(all...)

	t.Log("and during an approval")
	s.await("r1", durable.StateAwaitingApproval)
	restart(all...)
	equal(t, s.logged("built"), strings.Join(hosts[:20], " "))
	s.ok(s.client.Approve(t.Context(), "r1", durable.Answer{After: "b"}))

	t.Log("the database restarts during applies")
	s.awaitStart("c0")
	postgres.Restart()
	releaseC0()

	end := s.await("r1", durable.StateSucceeded)
	equal(t, statuses(end), strings.Join(hosts, "=applied ")+"=applied")
	equal(t, s.logged("built"), strings.Join(hosts, " "))
	equal(t, s.logged("started"), strings.Join(slices.Insert(slices.Clone(hosts), 5, "a5"), " "))

	// The release slept once, before the kill, and went on only when that was over.
	equal(t, postgres.Query(fmt.Sprintf(`SELECT started_at_epoch_ms < %[1]d, completed_at_epoch_ms >= %[1]d FROM dbos.operation_outputs
		WHERE function_name = 'DBOS.sleep' AND workflow_uuid = 'tfdeploy/release/r1/1'`, bakeEnd.UnixMilli())), []string{"t|t"})

	dump := decodeAll(postgres.Dump())
	if !strings.Contains(dump, s.path("token")) || !strings.Contains(string(s.state.State("c9")), secret) {
		t.Fatal("the search cannot see the records, or the secret was never used")
	}
	if strings.Contains(dump, secret) {
		t.Error("the database holds the secret")
	}
}

// decodeAll adds to a dump the text of DBOS's records, which are in base64.
func decodeAll(dump string) string {
	all := []string{dump}
	for _, word := range regexp.MustCompile(`[A-Za-z0-9+/]{16,}=*`).FindAllString(dump, -1) {
		if text, err := base64.StdEncoding.DecodeString(word); err == nil {
			all = append(all, decodeAll(string(text)))
		}
	}
	return strings.Join(all, "\n")
}
