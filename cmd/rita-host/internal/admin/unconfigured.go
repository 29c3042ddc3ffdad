package admin

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/supervisor"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/verdict"
	"github.com/rita-host/rita-host/host"
)

// relistDurablesAfter is the least time between two listings of a store's durables.
const relistDurablesAfter = 5 * time.Second

// listWaiting returns the durables of a store that have unfinished events.
func listWaiting(ctx context.Context, state supervisor.State, _ []*host.ReactorInfo) ([]*host.ReactorInfo, error) {
	infos, err := state.Events.ListReactors(ctx)
	return slices.DeleteFunc(infos, func(info *host.ReactorInfo) bool { return info.Pending == 0 && info.Unacknowledged == 0 }), err
}

// unconfigured returns the durables that have unfinished events and are not this host's
// reactors, and a notice for each store that could not be listed.
func (m *Monitor) unconfigured(snap snapshot) (found []reactor, notices []verdict.Verdict) {
	stores := snapshot{connected: snap.connected, ttl: max(snap.ttl, relistDurablesAfter)}
	for store, events := range m.config().Stores {
		r := reactor{State: supervisor.State{Events: events}, counters: &counters{}, condition: condUnconfigured}
		r.Config.Store = store
		stores.reactors = append(stores.reactors, r)
	}
	slices.SortFunc(stores.reactors, func(a, b reactor) int { return cmp.Compare(a.Config.Store.Name, b.Config.Store.Name) })
	// Several stores may read one stream.
	type durable struct{ stream, name string }
	seen := map[durable]bool{}
	for _, r := range snap.reactors {
		seen[durable{r.Config.Store.StreamName(), r.name()}] = true
	}
	for i, listed := range m.durableCache.get(stores) {
		r := stores.reactors[i]
		if listed.err != nil && snap.connected && !listed.isFirst {
			notices = append(notices, verdict.Verdict{
				State: verdict.Unknown, Attention: true, Reason: "the durables of store " + r.Config.Store.Name + " could not be listed", Detail: listed.err.Error(),
			})
		}
		for _, info := range listed.value {
			if key := (durable{r.Config.Store.StreamName(), info.Config.Name}); !seen[key] {
				seen[key], r.Config.Durable, r.Config.Tenant = true, info.Config, info.Tenant
				found = append(found, r)
			}
		}
	}
	return found, notices
}

// storeOf returns the store of a reactor that the page lists, or nil.
func (m *Monitor) storeOf(target verdict.Target) *host.Store {
	for store, events := range m.config().Stores {
		if store.Name == target.Store && m.pageCache.has(cacheKey{events, target.Reactor}) {
			return events
		}
	}
	return nil
}
