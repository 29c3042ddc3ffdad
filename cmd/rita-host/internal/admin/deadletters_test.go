package admin

import (
	"fmt"
	"iter"
	"slices"
	"testing"

	"github.com/rita-host/rita-host/host"
)

func TestDeadLettersArePagedNewestFirstWithBoundedWork(t *testing.T) {
	// A dense run, a gap that other reactors have filled, and a sparse run.
	var ids []uint64
	for i := range uint64(12_000) {
		ids = append(ids, 5+i)
	}
	for i := range uint64(300) {
		ids = append(ids, 9_000_000+1000*i)
	}
	reads := 0
	source := func(after uint64) iter.Seq2[*host.DeadLetter, error] {
		return func(yield func(*host.DeadLetter, error) bool) {
			from, _ := slices.BinarySearch(ids, after+1)
			for _, id := range ids[from:] {
				if reads++; !yield(&host.DeadLetter{ID: id, Event: host.Event{Entity: fmt.Sprint("Order.", id, ".")}}, nil) {
					return
				}
			}
		}
	}
	search := func(through uint64, entity string) (found []uint64, pages int) {
		for ; through > 0; pages++ {
			reads = 0
			page, err := searchBackwards(source, through, entity)
			if err != nil || len(page.Letters) > pageSize || page.Searched > maxSearched || reads > 3*maxSearched || page.Next >= through {
				t.Fatalf("through %d: %d found, %d read, next %d, %v", through, len(page.Letters), reads, page.Next, err)
			}
			for _, l := range page.Letters {
				found = append(found, l.DeadLetter)
			}
			through = page.Next
		}
		slices.Reverse(found)
		return found, pages
	}
	if found, _ := search(aboveAnyID, ""); !slices.Equal(found, ids) {
		t.Errorf("found %d of %d, or not in order", len(found), len(ids))
	}
	if found, pages := search(ids[len(ids)-1], "order.5."); !slices.Equal(found, ids[:1]) || pages != 2 {
		t.Errorf("found %v in %d pages", found, pages)
	}
	ids = nil
	if found, pages := search(7, ""); found != nil || pages != 1 {
		t.Errorf("found %v in %d pages of no dead letters", found, pages)
	}
}

func TestGroupOf(t *testing.T) {
	for reason, want := range map[string]string{
		"order 503 has no card":                         "order # has no card",
		"no user 9f1c2a7e-77aa-4bcd-8e00-abcdefabcdef.": "no user #.",
		"POST /orders/1234: status 503\nat line 7":      "POST /orders/#: status 503",
		`\u202egnirts`: `\u202egnirts`,
	} {
		if got := groupOf(reason); got != want {
			t.Errorf("%q is in the group %q, want %q", reason, got, want)
		}
	}
}
