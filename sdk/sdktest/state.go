package sdktest

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/rita-host/rita-host/abi"
)

// SetState writes a key, with no expiry, as another instance would. tenant is
// empty for a store without tenants. The test's HTTP server may call it, to act
// out a race.
func (p *Plugin) SetState(tenant, key, value string) {
	p.t.Helper()
	if _, err := p.state.Put(p.t.Context(), tenant, abi.Write{Key: key, Value: []byte(value)}); err != nil {
		p.t.Errorf("SetState: %v", err)
	}
}

// State gives a copy of one tenant's keys and values.
func (p *Plugin) State(tenant string) map[string]string {
	p.state.mu.Lock()
	defer p.state.mu.Unlock()
	values := map[string]string{}
	for at, entry := range p.state.entries {
		if at.tenant == tenant {
			values[at.key] = entry.value
		}
	}
	return values
}

// AgeState lets d pass for the expiry of keys, which in a test age in no other
// way. The handler's clock is not moved.
func (p *Plugin) AgeState(d time.Duration) {
	s := p.state
	s.mu.Lock()
	defer s.mu.Unlock()
	s.age += d
	maps.DeleteFunc(s.entries, func(_ place, e entry) bool { return e.ttl > 0 && s.age-e.written >= e.ttl })
}

// state is a plugin.State in memory.
type state struct {
	quota int64

	mu       sync.Mutex
	entries  map[place]entry
	revision uint64
	age      time.Duration
}

type place struct{ tenant, key string }

type entry struct {
	value        string
	revision     uint64
	written, ttl time.Duration
}

func newState(quota int64) *state { return &state{quota: quota, entries: map[place]entry{}} }

func (s *state) Get(_ context.Context, tenant, key string) (abi.Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, ok := s.entries[place{tenant, key}]
	if !ok {
		return abi.Entry{}, abi.CodeNotFound
	}
	return abi.Entry{Key: key, Value: []byte(found.value), Revision: found.revision}, nil
}

func (s *state) Put(_ context.Context, tenant string, w abi.Write) (uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := place{tenant, w.Key}
	if w.Conditional && s.entries[at].revision != w.Revision {
		return 0, abi.CodeConflict
	}
	if s.quota > 0 && s.sizeWithout(at)+int64(len(w.Key)+len(w.Value)) > s.quota {
		return 0, fmt.Errorf("%w: the state would exceed %d bytes; delete keys, or raise KVQuota", abi.CodeLimit, s.quota)
	}
	s.revision++
	s.entries[at] = entry{value: string(w.Value), revision: s.revision, written: s.age, ttl: w.TTL}
	return s.revision, nil
}

func (s *state) Delete(_ context.Context, tenant, key string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.entries, place{tenant, key})
	return nil
}

func (s *state) sizeWithout(replaced place) (size int64) {
	for at, entry := range s.entries {
		if at != replaced {
			size += int64(len(at.key) + len(entry.value))
		}
	}
	return size
}
