package pull

import "time"

// pace counts recent answers, so that a source prefetches only what it will
// soon get through. That keeps a drain short and leaves work to other hosts.
type pace struct {
	horizon           time.Duration
	since             time.Time
	current, previous int
}

func (p *pace) add(now time.Time) {
	p.advance(now)
	p.current++
}

// recent is about the number of answers per horizon. A lone answer counts as
// none: it shows no speed.
func (p *pace) recent(now time.Time) int {
	p.advance(now)
	return max(p.current-1, p.previous-1, 0)
}

func (p *pace) advance(now time.Time) {
	switch age := now.Sub(p.since); {
	case age >= 2*p.horizon:
		p.since, p.previous, p.current = now, 0, 0
	case age >= p.horizon:
		p.since, p.previous, p.current = now, p.current, 0
	}
}
