package cli

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/events"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
	"github.com/rita-host/rita-host/internal/inspect"
)

// eventPrinter prints events as a table or as an event file.
type eventPrinter struct {
	out   *bufio.Writer
	log   *slog.Logger
	store config.Store
	// The JSON of a follower is JSON Lines, because an array would have no end.
	asJSON, follow bool
	count          int
	showedDone     bool
	// rows wait for flush. The columns' widths only grow, so that a follower's rows stay aligned.
	rows   [][]string
	widths []int
}

func newEventPrinter(w io.Writer, log *slog.Logger, store config.Store, asJSON, follow bool) *eventPrinter {
	return &eventPrinter{out: bufio.NewWriter(w), log: log, store: store, asJSON: asJSON, follow: follow}
}

func (p *eventPrinter) add(ev listedEvent) (err error) {
	if !p.asJSON {
		if p.count++; p.count == 1 {
			p.addRow("SEQUENCE", "STORED", "TENANT", "ENTITY", "TYPE", "REACTOR", "OUTCOME", "DETAIL")
		}
		p.addRows(ev)
		return nil
	}
	in := events.InStore{Store: p.store.Name, Sequence: ev.Sequence, Stored: ev.Stored, Reactors: append([]inspect.Outcome{}, ev.outcomes...)}
	var line []byte
	switch {
	case ev.Undecodable != nil:
		p.log.Warn("the event file leaves out a message that cannot be decoded", "seq", ev.Sequence, "error", ev.Undecodable)
		return nil //nolint:nilerr // The other events are still wanted.
	case p.store.Stream != "":
		line, err = text.JSON(events.StoredMessageOf(ev.Event, in))
	default:
		line, err = text.JSON(events.Stored{Object: events.ObjectOf(&ev.Event.Event), InStore: in})
	}
	if err != nil {
		return err
	}
	format := ",\n%s"
	if p.count++; p.follow {
		format = "%s\n"
	} else if p.count == 1 {
		format = "[\n%s"
	}
	_, err = fmt.Fprintf(p.out, format, line)
	return err
}

// addRows adds a row for each outcome, or one if there is none.
func (p *eventPrinter) addRows(ev listedEvent) {
	entity, eventType := ev.Entity, ev.Type
	if ev.Undecodable != nil {
		entity, eventType = ev.Subject, "(undecodable)"
	}
	add := func(reactor, stage, detail string) {
		p.addRow(fmt.Sprint(ev.Sequence), formatTime(ev.Stored), ev.Tenant, truncate(entity, 40), truncate(eventType, 40), reactor, stage, detail)
	}
	for _, o := range ev.outcomes {
		add(o.Reactor, string(o.Stage), outcomeDetail(o))
		p.showedDone = p.showedDone || o.Stage == inspect.Done
	}
	if len(ev.outcomes) == 0 {
		add("", "", "no reactor on the server matches it")
	}
}

func outcomeDetail(o inspect.Outcome) string {
	var parts []string
	if o.Note != "" {
		parts = append(parts, o.Note)
	}
	if o.DeadLetter > 0 {
		parts = append(parts, fmt.Sprint("dead letter ", o.DeadLetter))
	}
	if o.Attempt > 0 {
		parts = append(parts, fmt.Sprintf("attempt %d failed", o.Attempt))
	}
	if o.Reason == "" {
		return strings.Join(parts, "; ")
	}
	return strings.Join(parts, "; ") + ": " + truncate(o.Reason, 120)
}

func (p *eventPrinter) addRow(cells ...string) {
	const tenantColumn = 2
	if !p.store.Tenancy {
		cells = slices.Delete(cells, tenantColumn, tenantColumn+1)
	}
	cells = strings.Split(strings.TrimSuffix(row(cells...), "\n"), "\t")
	if p.widths == nil {
		p.widths = make([]int, len(cells))
	}
	for i, cell := range cells {
		p.widths[i] = max(p.widths[i], utf8.RuneCountInString(cell))
	}
	p.rows = append(p.rows, cells)
}

func (p *eventPrinter) flush() error {
	for _, cells := range p.rows {
		last := len(cells) - 1
		for i, cell := range cells[:last] {
			fmt.Fprintf(p.out, "%-*s  ", p.widths[i], cell)
		}
		fmt.Fprintln(p.out, cells[last])
	}
	p.rows = p.rows[:0]
	return p.out.Flush()
}

func (p *eventPrinter) close() error {
	switch {
	case p.follow:
	case p.asJSON && p.count == 0:
		fmt.Fprintln(p.out, "[]")
	case p.asJSON:
		fmt.Fprintln(p.out, "\n]")
	case p.count == 0:
		fmt.Fprintln(p.out, "no events")
	case p.showedDone:
		fmt.Fprintln(p.out, "\nThe server cannot tell done from a dead letter that was purged, or from passing before a filter was added.")
	}
	return p.flush()
}
