package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/internal/inspect"
)

// DeadLetterCount is the JSON form of a row of dlq list with no reactor.
type DeadLetterCount struct {
	// Reactor is empty for the store's deleted reactors together, whose names are not stored.
	Reactor     string `json:"reactor"`
	Store       string `json:"store"`
	DeadLetters uint64 `json:"dead_letters"`
}

var deadLetterCountTable = listFormat[DeadLetterCount]{
	header: row("REACTOR", "STORE", "DEAD LETTERS"),
	empty:  "no dead letters",
	item: func(c DeadLetterCount) string {
		return row(cmp.Or(c.Reactor, "(deleted reactors)"), c.Store, fmt.Sprint(c.DeadLetters))
	},
}

// summarizeDeadLetters prints the counts that it can read, also when it returns an error.
func (o *operator) summarizeDeadLetters(ctx context.Context, s *selection) error {
	if s.after > 0 || s.limit > 0 {
		return errors.New("--after and --limit page through one reactor's dead letters; name the reactor")
	}
	stores, err := o.stores()
	if err != nil {
		return err
	}
	var counts []DeadLetterCount
	streams := map[string]bool{}
	for _, store := range stores {
		// Two stores may read one stream, and then share its dead letters.
		if !streams[store.StreamName()] {
			found, storeErr := o.countDeadLetters(ctx, store, s)
			counts, err, streams[store.StreamName()] = append(counts, found...), errors.Join(err, storeErr), true
		}
	}
	counts = slices.DeleteFunc(counts, func(c DeadLetterCount) bool { return c.DeadLetters == 0 })
	if err != nil && len(counts) == 0 {
		return err
	}
	slices.SortStableFunc(counts, func(a, b DeadLetterCount) int { return cmp.Compare(b.DeadLetters, a.DeadLetters) })
	err = cmp.Or(err, printList(o.out, o.asJSON, deadLetterCountTable, counts...))
	if !o.asJSON && len(counts) > 1 {
		var total uint64
		for _, c := range counts {
			total += c.DeadLetters
		}
		_, writeErr := fmt.Fprintf(o.out, "\n%d in all\n", total)
		err = cmp.Or(err, writeErr)
	}
	return err
}

func (o *operator) countDeadLetters(ctx context.Context, store config.Store, s *selection) (counts []DeadLetterCount, _ error) {
	events, err := o.openStore(ctx, store)
	if err != nil {
		return nil, err
	}
	before, err := inspect.Of(events).CountAllDeadLetters(ctx)
	if err != nil || before == 0 {
		return nil, err
	}
	if counts, err = o.reactorsOfStream(ctx, store, events); err != nil {
		return nil, err
	}
	var named uint64
	for i := range counts {
		c := &counts[i]
		n, err := events.CountDeadLetters(ctx, c.Reactor)
		if named += n; err == nil && s.filtered && n > 0 {
			n = 0
			_, err = s.each(ctx, &target{resolver: &o.resolver, name: c.Reactor, store: store, events: events}, func(*host.DeadLetter) error {
				n++
				return nil
			})
		}
		if c.DeadLetters = n; err != nil {
			return counts, err
		}
	}
	// The lower of two totals leaves out what was stored or removed meanwhile.
	after, err := inspect.Of(events).CountAllDeadLetters(ctx)
	if total := min(before, after); total > named && s.filtered {
		o.log.Warn("the dead letters of deleted reactors are not searched; name such a reactor to list them", "store", store.Name, "dead_letters", total-named)
	} else if total > named {
		counts = append(counts, DeadLetterCount{Store: store.Name, DeadLetters: total - named})
	}
	return counts, err
}

// reactorsOfStream returns an empty count for each reactor of a store's stream that the file or the server has.
func (o *operator) reactorsOfStream(ctx context.Context, store config.Store, events *host.Store) (counts []DeadLetterCount, _ error) {
	infos, err := events.ListReactors(ctx)
	inFile, _ := o.file.AllReactors() // The declared ones are still there.
	for _, r := range inFile {
		if r.Store.StreamName() == store.StreamName() {
			counts = append(counts, DeadLetterCount{Reactor: r.Name(), Store: r.Store.Name})
		}
	}
	for _, info := range infos {
		if indexOfConsumer(inFile, store, info.Config.Name) < 0 {
			counts = append(counts, DeadLetterCount{Reactor: info.Config.Name, Store: store.Name})
		}
	}
	slices.SortFunc(counts, func(a, b DeadLetterCount) int { return cmp.Compare(a.Reactor, b.Reactor) })
	return counts, err
}
