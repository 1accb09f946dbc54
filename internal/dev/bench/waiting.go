package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"time"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

// waiting plans a fleet whose plans mostly wait, and has one deployer plan a single
// target too, from when the first of them waits. The deployer has its default bound on engines.
func (b bench) waiting(targets int, wait time.Duration) {
	asked := make(chan struct{}, 1)
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		select {
		case asked <- struct{}{}:
		default:
		}
		time.Sleep(wait)
		fmt.Fprint(w, `{"version": 4, "serial": 1, "lineage": "slow", "outputs": {"answer": {"value": "late", "type": "string"}}}`)
	}))
	defer slow.Close()

	w := newWorkload(b.t, "waiting.tf", "random", testkit.Mirror(b.t))
	deployer, err := job{Engine: w.engine.Path, Mirror: w.mirror, Dir: w.dir}.deployer()
	must(b.t, err)
	plan := func(name string, targets int) (time.Duration, error) {
		began := time.Now()
		result, err := deployer.DryRun(b.t.Context(), host{fleet: w.fleet(name, targets), vars: map[string]string{"var.address": slow.URL}}.request())
		for _, target := range result.Targets {
			if err == nil && (target.Status != tfdeploy.StatusPlanned || target.Add != 1) {
				err = fmt.Errorf("%s is %s, and adds %d", target.Host, target.Status, target.Add)
			}
		}
		return time.Since(began), err
	}

	_, err = plan("spare", 1) // This fills the caches.
	must(b.t, err)
	alone, err := plan("alone", 1)
	must(b.t, err)
	<-asked
	var all time.Duration
	ended := make(chan error, 1)
	go func() {
		var err error
		all, err = plan("fleet", targets)
		ended <- err
	}()
	select {
	case <-asked:
	case err := <-ended:
		b.t.Fatalf("the fleet never read its data source: %v", err)
	}
	meanwhile, err := plan("meanwhile", 1)
	must(b.t, errors.Join(err, <-ended))

	t := b.table(fmt.Sprintf("Plans that wait %s for a data source", wait), 1, "call", "wall s", "targets")
	t.row("one target, alone", seconds(alone), "1")
	t.row("the fleet", seconds(all), strconv.Itoa(targets))
	t.row("one target, meanwhile", seconds(meanwhile), "1")
}
