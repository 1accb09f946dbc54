package chaos

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

// atOnce is how many trials of one engine overlap. They spend much of their time waiting.
const atOnce = 4

func TestMain(m *testing.M) {
	ServeIfHost()
	os.Exit(m.Run())
}

// TestCampaign runs TFDEPLOY_CHAOS_RUNS seeds on each engine, by default one for
// each fault, from TFDEPLOY_CHAOS_SEED on.
func TestCampaign(t *testing.T) {
	first, runs := setting(t, "TFDEPLOY_CHAOS_SEED", 0), setting(t, "TFDEPLOY_CHAOS_RUNS", len(faults))
	testkit.EachEngine(t, func(t *testing.T, engine testkit.Engine) {
		c := newCampaign(t, engine)
		var tally tally
		var trials sync.WaitGroup
		room := make(chan struct{}, atOnce)
		for seed := first; seed < first+runs; seed++ {
			room <- struct{}{}
			trials.Go(func() {
				defer func() { <-room }()
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					trial := c.newTrial(t, draw(seed))
					trial.suffer()
					trial.mend()
					tally.add(trial)
					if len(trial.findings) > 0 {
						t.Errorf("%s during %s:\n%s\n\n%s", trial.fault.name, trial.landed, strings.Join(trial.findings, "\n"), &trial.story)
					}
				})
			})
		}
		trials.Wait()
		t.Log(tally.String())
	})
}

func setting(t *testing.T, name string, fallback int) int {
	t.Helper()
	n, err := strconv.Atoi(cmp.Or(os.Getenv(name), strconv.Itoa(fallback)))
	if err != nil || n < 0 {
		t.Fatalf("%s must be a number, 0 or more", name)
	}
	return n
}

// A tally counts where the faults landed, and what came of them.
type tally struct {
	mu                     sync.Mutex
	outcomes               map[string]map[string]int // by fault and stage, and then by error
	runs, objects, unclean int
}

func (t *tally) add(trial *trial) {
	t.mu.Lock()
	defer t.mu.Unlock()
	row := trial.fault.name + "\t" + trial.landed.String()
	if t.outcomes == nil {
		t.outcomes = map[string]map[string]int{}
	}
	if t.outcomes[row] == nil {
		t.outcomes[row] = map[string]int{}
	}
	t.outcomes[row][trial.outcome]++
	t.runs, t.objects, t.unclean = t.runs+1, t.objects+trial.atStake, t.unclean+min(len(trial.findings), 1)
}

func (t *tally) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d runs, %d with findings; the faulted deploys built %d objects\n", t.runs, t.unclean, t.objects)
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range slices.Sorted(maps.Keys(t.outcomes)) {
		var counts []string
		for _, outcome := range slices.Sorted(maps.Keys(t.outcomes[row])) {
			counts = append(counts, fmt.Sprint(t.outcomes[row][outcome], " ", outcome))
		}
		fmt.Fprintf(table, "%s\t%s\n", row, strings.Join(counts, ", "))
	}
	_ = table.Flush()
	return text.String()
}
