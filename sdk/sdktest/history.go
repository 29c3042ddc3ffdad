package sdktest

import "github.com/rita-host/rita-host/abi"

// AddHistory stores events for sdk.History without delivering them. They are filled in as by
// [Plugin.Deliver].
func (p *Plugin) AddHistory(events ...abi.Event) {
	p.t.Helper()
	if !p.keepsHistory {
		p.t.Fatal("AddHistory: the handler may read no events; set AllowRead in the Config")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, ev := range events {
		if ev.Timer {
			p.t.Fatal("AddHistory: a timer is in no store, so it is in no history; leave it out")
		}
		p.complete(ev)
	}
}
