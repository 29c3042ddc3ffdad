package admin

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/verdict"
	"github.com/rita-host/rita-host/host"
)

const (
	// A request for dead letters ends at the first of these limits.
	pageSize      = 200
	maxSearched   = 10_000
	searchTimeout = 5 * time.Second
	// maxSearches is how many such requests read at once.
	maxSearches = 2
	// maxRange is the most dead letters that a request holds in order to reverse them.
	maxRange = 1000
	// maxAbandoned is how often a request may start a range that proves to hold more.
	maxAbandoned = 10
	// aboveAnyID is where a search starts if the newest ID is unknown.
	aboveAnyID = 1 << 48
)

// deadLetterPage is some of a reactor's dead letters, newest first.
type deadLetterPage struct {
	Letters []listedLetter `json:"letters"`
	// Searched counts the dead letters that were compared with the query.
	Searched int `json:"searched"`
	// Next is the "through" of the following page, or 0 after the oldest dead letter.
	Next uint64 `json:"next"`
}

type listedLetter struct {
	Failure
	// Group is the reason without what tends to differ between events.
	Group   string `json:"group"`
	Show    string `json:"show"`
	Redrive string `json:"redrive"`
}

// letterSource returns the dead letters with an ID above after, oldest first.
type letterSource func(after uint64) iter.Seq2[*host.DeadLetter, error]

func (m *Monitor) serveDeadLetters(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	through, err := strconv.ParseUint(cmp.Or(query.Get("through"), "0"), 10, 64)
	if err != nil {
		http.Error(w, "through must be the ID of a dead letter", http.StatusBadRequest)
		return
	}
	cfg := m.config()
	target := verdict.Target{Reactor: query.Get("reactor"), Store: query.Get("store"), Config: cfg.Path}
	store := m.storeOf(target)
	if store == nil {
		http.Error(w, "the page lists no such reactor in that store", http.StatusNotFound)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), searchTimeout)
	defer cancel()
	if m.searches.Acquire(ctx, 1) != nil {
		http.Error(w, "other searches are running; try again", http.StatusServiceUnavailable)
		return
	}
	defer m.searches.Release(1)
	source := func(after uint64) iter.Seq2[*host.DeadLetter, error] {
		return store.DeadLetters(ctx, target.Reactor, after)
	}
	page, err := searchBackwards(source, cmp.Or(through, aboveAnyID), query.Get("entity"))
	if err != nil && (page.Searched == 0 || !errors.Is(ctx.Err(), context.DeadlineExceeded)) {
		http.Error(w, sanitize(err.Error()), http.StatusServiceUnavailable)
		return
	}
	for i := range page.Letters {
		l := &page.Letters[i]
		id := strconv.FormatUint(l.DeadLetter, 10)
		l.Group, l.Show, l.Redrive = groupOf(l.Reason), target.Command("dlq", "show", id), target.Command("dlq", "redrive", id)
	}
	writeJSON(w, http.StatusOK, page)
}

// searchBackwards returns the newest dead letters up to an ID whose entity contains a text.
// The server only reads forwards, and all reactors of a store share the IDs. So it reads
// ranges of IDs, which widen while they hold few. The page is valid with an error too.
func searchBackwards(source letterSource, through uint64, entity string) (deadLetterPage, error) {
	page := deadLetterPage{Letters: []listedLetter{}, Next: through}
	floor := through
	for oldest, err := range source(0) {
		if err != nil {
			return page, err
		}
		floor = oldest.ID - 1
		break
	}
	entity = strings.ToLower(entity)
	// dense is where the last range that held too many was abandoned.
	var dense uint64
	for span, abandoned := uint64(64), 0; page.Next > floor; {
		if abandoned == maxAbandoned {
			return page, nil
		}
		if dense > 0 && page.Next >= dense {
			span = min(span, max((page.Next-dense)/2, maxRange))
		}
		after := page.Next - min(span, page.Next-floor)
		letters, err := readRange(source, after, page.Next)
		switch {
		case err != nil:
			return page, err
		case len(letters) > maxRange:
			dense, abandoned = letters[maxRange].DeadLetter, abandoned+1
			continue
		case len(letters) < maxRange/4:
			span = 4 * min(span, aboveAnyID)
		}
		for _, l := range slices.Backward(letters) {
			if len(page.Letters) == pageSize || page.Searched == maxSearched {
				page.Next = l.DeadLetter
				return page, nil
			}
			if page.Searched++; strings.Contains(strings.ToLower(l.Entity), entity) {
				page.Letters = append(page.Letters, listedLetter{Failure: l})
			}
		}
		page.Next = after
	}
	page.Next = 0
	return page, nil
}

// readRange stops once it has more than maxRange.
func readRange(source letterSource, after, through uint64) (letters []Failure, _ error) {
	for dead, err := range source(after) {
		if err != nil {
			return nil, err
		}
		if dead.ID > through || len(letters) > maxRange {
			break
		}
		letters = append(letters, failureOf(dead))
	}
	return letters, nil
}

func failureOf(dead *host.DeadLetter) Failure {
	ev := dead.Event
	return Failure{
		Time: dead.Time, Sequence: ev.Sequence, Entity: sanitize(cmp.Or(ev.Entity, ev.Subject)), Type: sanitize(ev.Type), Attempt: dead.Attempts,
		Result: string(dead.Cause), Fault: dead.Fault, Reason: sanitize(dead.Reason), DeadLetter: dead.ID, Digest: sanitize(dead.Version),
	}
}

var (
	wordWithDigit = regexp.MustCompile(`[\w\\-]*\d[\w-]*`)
	statusCode    = regexp.MustCompile(`(?i)\b(status|http|code|returned|answered)\W{1,3}[1-5]\d\d\b`)
)

// groupOf returns a reason's first line with # for each word that has a digit, such as an ID.
// HTTP statuses and escapes stay.
func groupOf(reason string) string {
	line, _, _ := strings.Cut(reason, "\n")
	statuses := strings.Join(statusCode.FindAllString(line, -1), " ")
	return wordWithDigit.ReplaceAllStringFunc(line, func(word string) string {
		if len(word) == len("503") && strings.Contains(statuses, word) || strings.Contains(word, `\`) {
			return word
		}
		return "#"
	})
}
