package durable_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/manent-deployer/tfdeploy/durable"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

// BenchmarkRelease measures what one target costs on PostgreSQL, with two workers of four slots each.
func BenchmarkRelease(b *testing.B) {
	for _, size := range []int{25, 200} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			postgres := testkit.Postgres(b)
			s := newSite(b, testkit.Tofu(b), postgres.URL)
			s.start("one", concurrency(4))
			s.start("two", concurrency(4))
			measure := func(sql string) float64 {
				n, err := strconv.ParseFloat(postgres.Query(sql)[0], 64)
				s.must(err)
				return n
			}
			const bytes = "SELECT pg_database_size(current_database())"
			empty, targets := measure(bytes), 0
			for b.Loop() {
				var hosts []string
				for range size {
					hosts, targets = append(hosts, fmt.Sprint("t", targets)), targets+1
				}
				r := s.release(hosts[0], hosts...)
				r.Rollout.MaxUnavailable = "100%"
				for status := s.submit(r); status.State != durable.StateSucceeded; time.Sleep(time.Second) {
					status = s.ok(s.client.Status(b.Context(), r.ID))
					s.must(status.Err())
				}
			}
			b.ReportMetric(b.Elapsed().Seconds()/float64(targets), "s/target")
			b.ReportMetric((measure(bytes)-empty)/1000/float64(targets), "kB/target")
			b.ReportMetric(measure("SELECT count(*) FROM dbos.workflow_status")/float64(targets), "workflows/target")
		})
	}
}
