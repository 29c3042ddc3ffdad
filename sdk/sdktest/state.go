package sdktest

import (
	"time"

	"github.com/rita-host/rita-host/abi"
)

// SetState writes a key, with no expiry, as another instance would. tenant is empty for a
// store without tenants. The test's HTTP server may call it, to simulate a race.
func (p *Plugin) SetState(tenant, key, value string) {
	p.t.Helper()
	if _, err := p.state.Put(p.t.Context(), tenant, abi.Write{Key: key, Value: []byte(value)}); err != nil {
		p.t.Errorf("SetState: %v", err)
	}
}

// State returns a copy of one tenant's keys and values.
func (p *Plugin) State(tenant string) map[string]string { return p.state.Values(tenant) }

// AgeState expires keys as if d had passed. In a test, keys expire only here and in
// [Plugin.Advance]. No timer fires, and the handler's clock does not move.
func (p *Plugin) AgeState(d time.Duration) { p.state.Age(d) }
