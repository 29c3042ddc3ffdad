package cli

import (
	"cmp"
	"hash/maphash"
	"slices"
	"unique"

	"github.com/rita-host/rita-host/host"
)

// letterRef is what a redrive or a purge needs of a dead letter. Its size is fixed.
type letterRef struct {
	id, sequence uint64
	tenant       unique.Handle[string]
	// key is equal for letters that must keep their order. A collision only holds back more.
	key uint64
}

func refTo(l *host.DeadLetter) letterRef {
	return letterRef{id: l.ID, sequence: l.Event.Sequence, tenant: unique.Make(l.Event.Tenant)}
}

// redrivePlan puts the dead letters of an ordered reactor in stream order. Their IDs are not
// in that order once an event has been dead-lettered twice.
type redrivePlan struct {
	order   host.Order
	letters []letterRef
}

var keySeed = maphash.MakeSeed()

func (p *redrivePlan) add(l *host.DeadLetter) {
	ref := refTo(l)
	if l.Event.Timer { // Timers follow the events, oldest dead letter first.
		ref.sequence = 1<<63 + l.ID
	}
	switch {
	case l.Cause == host.CauseDamaged: // It can never be redriven, so nothing waits for it.
		ref.key = maphash.Comparable(keySeed, l.ID)
	case p.order == host.OrderEntity:
		ref.key = maphash.Comparable(keySeed, [...]string{l.Event.Tenant, l.Event.Entity})
	}
	p.letters = append(p.letters, ref)
}

// each calls act for one letter after another, until it returns an error. It leaves out
// the letters that must follow one that failed, and returns their number.
func (p *redrivePlan) each(act func(letterRef) (failed bool, err error)) (heldBack int, _ error) {
	slices.SortFunc(p.letters, func(a, b letterRef) int { return cmp.Compare(a.sequence, b.sequence) })
	blocked := map[uint64]bool{}
	for _, l := range p.letters {
		if blocked[l.key] {
			heldBack++
			continue
		}
		failed, err := act(l)
		if err != nil {
			return heldBack, err
		}
		if failed {
			blocked[l.key] = true
		}
	}
	return heldBack, nil
}
