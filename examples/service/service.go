package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"regexp"
	"sync"
	"time"

	"github.com/manent-deployer/tfdeploy"
)

const (
	clientPatience = 10 * time.Second
	largestOrder   = 1 << 20
	// approvalTime is how long a plan waits for its approval.
	approvalTime = time.Hour
)

// A version becomes part of a path.
var validVersion = regexp.MustCompile(`^\w[\w.-]*$`)

type service struct {
	deployer  *tfdeploy.Deployer
	artifacts string
	// applies is their context, since a client that hangs up must not interrupt one.
	applies context.Context

	mu    sync.Mutex
	plans map[planKey]*tfdeploy.Plan
}

type planKey struct{ tenant, id string }

// An order is all that a client may choose. A whole request could name any file or secret.
type order struct {
	Version string   `json:"version"`
	Hosts   []string `json:"hosts"`
}

// A line is one of an answer's. The last has the result.
type line struct {
	Event  *tfdeploy.Event  `json:"event,omitempty"`
	Result *tfdeploy.Result `json:"result,omitempty"`
	// Plan is the ID to approve.
	Plan string `json:"plan,omitempty"`
}

func (s *service) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /tenants/{tenant}/plans", s.plan)
	mux.HandleFunc("POST /tenants/{tenant}/plans/{id}/approval", s.apply)
	return mux
}

func (s *service) plan(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(clientPatience))
	var o order
	if json.NewDecoder(http.MaxBytesReader(w, r.Body, largestOrder)).Decode(&o) != nil || !validVersion.MatchString(o.Version) {
		http.Error(w, `send an order such as {"version": "2.0.1", "hosts": ["north"]}`, http.StatusBadRequest)
		return
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
	req := tfdeploy.Request{
		Tenant: r.PathValue("tenant"), Application: "platform", Environment: "production",
		Artifact: tfdeploy.Artifact{Name: "infra", Version: o.Version, Source: s.artifacts + "/infra-" + o.Version + ".tgz"},
	}
	for _, host := range o.Hosts {
		req.Targets = append(req.Targets, tfdeploy.Target{Host: host})
	}
	if err := s.deployer.Validate(req); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	plan, err := s.streamingTo(w).Plan(r.Context(), req)
	last := line{Result: plan.Result()}
	if err == nil {
		last.Plan = s.keep(req.Tenant, plan)
	}
	send(w, last)
}

func (s *service) apply(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	plan := s.plans[planKey{r.PathValue("tenant"), r.PathValue("id")}]
	s.mu.Unlock()
	if plan == nil {
		http.NotFound(w, r)
		return
	}
	// The result has the errors too. The plan itself knows whether it may be tried again.
	result, _ := s.streamingTo(w).Apply(s.applies, plan)
	send(w, line{Result: result})
}

// streamingTo returns a deployer for one call, whose events go to its client.
func (s *service) streamingTo(w http.ResponseWriter) *tfdeploy.Deployer {
	deployer, _ := s.deployer.With(tfdeploy.WithEvents(func(event tfdeploy.Event) { send(w, line{Event: &event}) })) // That option cannot fail.
	return deployer
}

// send gives up on a client that does not read, since the call waits for its handler.
func send(w http.ResponseWriter, l line) {
	client := http.NewResponseController(w)
	_ = client.SetWriteDeadline(time.Now().Add(clientPatience))
	w.Header().Set("Content-Type", "application/x-ndjson")
	_ = json.NewEncoder(w).Encode(l)
	_ = client.Flush()
}

func (s *service) keep(tenant string, plan *tfdeploy.Plan) (id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := planKey{tenant, rand.Text()}
	s.plans[key] = plan
	time.AfterFunc(approvalTime, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.plans, key)
		_ = plan.Close()
	})
	return key.id
}

// closePlans removes their files, which hold secrets.
func (s *service) closePlans() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, plan := range s.plans {
		_ = plan.Close()
	}
}
