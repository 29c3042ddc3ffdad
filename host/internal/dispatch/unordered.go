package dispatch

import (
	"sync"

	"github.com/rita-host/rita-host/host/internal/pull"
	"github.com/rita-host/rita-host/host/internal/settle"
)

// unordered runs events as they come, and leaves their retries to the server.
type unordered struct{ *Binding }

func (b *Binding) startUnordered(parts *sync.WaitGroup) error {
	cfg := b.cfg.Source
	cfg.Deliver = func(d *pull.Delivery) { b.workers.submit(job{d, unordered{b}}) }
	cfg.Ceiling = b.throttle.ceiling()
	source, err := pull.Start(b.taking, cfg)
	if err != nil {
		return err
	}
	b.state.follow(source, nil)
	parts.Go(func() { <-source.Done() })
	parts.Go(func() { b.runRedrives(b.handling, b.taking) })
	return nil
}

func (u unordered) begin(d *pull.Delivery) (attempt, bool) {
	if u.handling.Err() != nil || d.Orphaned() {
		d.HandBack()
		return attempt{}, false
	}
	return attemptAt(u.handling, u.taking, d), true
}

func (unordered) end(a attempt, decision settle.Decision) { answer(a, decision) }
