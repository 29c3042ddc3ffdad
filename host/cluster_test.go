package host_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/host/internal/natstest"
)

func TestLosingLeadersAndAHostLosesNoEvent(t *testing.T) {
	cluster := natstest.RunCluster(t)
	replicated := host.StoreConfig{Replicas: 3}
	r, second := join(t, cluster[0], replicated), join(t, cluster[1], replicated)
	const perPhase, phases, entities = 200, 5, 4
	r.fillEntities(perPhase*phases, entities)
	r.put(r.state("wide", 0), "", "k", "v")

	// Each phase lets a part of the events through, so every fault hits work in flight.
	var opened [phases]gate
	for i := range opened {
		opened[i] = make(gate)
	}
	ordered := newJudge(t, entities)
	var mu sync.Mutex
	handled := map[uint64]bool{}
	handlers := map[string]host.Handler{
		"ordered": ordered.handle,
		"wide": func(_ context.Context, ev *host.Event) error {
			if ev.Sequence%10 == 0 {
				return errRejected
			}
			mu.Lock()
			defer mu.Unlock()
			handled[ev.Sequence] = true
			return nil
		},
	}
	r.create(host.ReactorConfig{Name: "wide", MaxAckPending: 32, AckWait: 2 * time.Second})
	r.create(host.ReactorConfig{Name: "ordered", MaxAckPending: 32, AckWait: 2 * time.Second, Order: host.OrderEntity})
	var survivors []*host.Reactor
	for _, process := range []*rig{second, r} {
		for name, handler := range handlers {
			reactor := process.get(name)
			process.bind(reactor, func(ctx context.Context, ev *host.Event) error {
				if err := opened[(ev.Sequence-1)/perPhase].wait(ctx, ev); err != nil {
					return err
				}
				return handler(ctx, ev)
			}, host.WithConcurrency(8))
			if process == r {
				survivors = append(survivors, reactor)
			}
		}
	}

	for phase, leaderOf := range [][2]string{{stream, ""}, {stream, "wide"}, {stream, "ordered"}, {keptStream, ""}, {}} {
		var lost *natstest.Server
		if leaderOf[0] == "" {
			second.js.Conn().Close()
		} else {
			lost = cluster.Leader(t, leaderOf[0], leaderOf[1])
			lost.Stop()
		}
		close(opened[phase])
		start, upTo := time.Now(), (phase+1)*perPhase
		r.eventually("both reactors get through the phase", func() bool {
			done, _ := ordered.completed()
			mu.Lock()
			defer mu.Unlock()
			return done == upTo && len(handled) == upTo*9/10
		})
		t.Logf("without %q: %v", leaderOf, time.Since(start).Round(ms))
		if lost != nil {
			r.must(lost.Start())
			cluster.AwaitWhole(t)
		}
	}

	for _, reactor := range survivors {
		r.awaitSettled(reactor)
		r.eventually(reactor.Name()+" is healthy", func() bool { return reactor.Health() == host.Health{Bound: true} })
	}
	letters := r.letters("wide")
	if len(letters) != perPhase*phases/10 {
		t.Errorf("%d letters", len(letters))
	}
	r.must(r.store.Redrive(t.Context(), "wide", letters[0].ID))
	r.awaitRedrives(r.get("wide"))
	state := r.state("wide", 0)
	r.wantValue(state, "", "k", "v")
	_, err := state.Put(t.Context(), "", abi.Write{Key: "k", Conditional: true})
	r.wantErr(err, abi.CodeConflict)
	r.wantEverythingReplicated(3, 3)
}

func (r *rig) wantEverythingReplicated(wantStreams, wantDurables int) {
	r.Helper()
	streams, durables := 0, 0
	for info := range r.js.ListStreams(r.Context()).Info() {
		if streams++; info.Config.Replicas != 3 {
			r.Errorf("%s has %d replicas", info.Config.Name, info.Config.Replicas)
		}
		s, err := r.js.Stream(r.Context(), info.Config.Name)
		r.must(err)
		for consumer := range s.ListConsumers(r.Context()).Info() {
			if consumer.Config.Durable == "" {
				continue
			}
			if durables++; len(consumer.Cluster.Replicas) != 2 {
				r.Errorf("%s has %d followers", consumer.Name, len(consumer.Cluster.Replicas))
			}
		}
	}
	if streams != wantStreams || durables != wantDurables {
		r.Errorf("%d streams and %d durables", streams, durables)
	}
}

func TestFailedRedriveOnAClusterKeepsItsLetter(t *testing.T) {
	r := join(t, natstest.RunCluster(t)[0], host.StoreConfig{Replicas: 3})
	r.fill(1)
	reactor := r.rejectAll(host.ReactorConfig{Name: "r"})
	r.limitKept(int64(r.kept().CachedInfo().State.Bytes) + 10)
	wantText(t, r.store.Redrive(t.Context(), "r", r.onlyLetter("r").ID), "maximum bytes")
	r.limitKept(-1)
	r.must(r.store.Redrive(t.Context(), "r", r.onlyLetter("r").ID))
	if status := r.status(reactor); status.Redrives != 1 {
		t.Errorf("status = %+v", status)
	}
}
