package events

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/time/rate"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/internal/rita"
)

const (
	// batchSize bounds the events that wait for one Append, and so the memory.
	batchSize = 256
	// batchTimeout ends the wait for a server that is unavailable.
	batchTimeout     = time.Minute
	progressInterval = 2 * time.Second
	// headerAllowance covers the header names, an ID and a time.
	headerAllowance = 256
)

// Publisher appends to one store.
type Publisher struct {
	// Store is not scoped to a tenant.
	Store   *host.Store
	Tenancy bool
	// Stream is set if the store is a plain stream of CloudEvents.
	Stream *CloudStream
	// Tenant is the default for events that have none.
	Tenant string
	// MaxPayload is the server's limit on a message, in bytes.
	MaxPayload int64
	Log        *slog.Logger
}

// Result counts the events that the server has confirmed.
type Result struct {
	Stored int `json:"stored"`
	// Duplicates had the ID of an event stored shortly before, and were dropped.
	Duplicates int `json:"duplicates"`
}

// Check sets the event's tenant, and returns an error if the store would refuse the event.
func (p *Publisher) Check(event *host.Event) error {
	if p.Stream != nil {
		return errNotCloudEvent
	}
	if p.Tenant != "" && event.Tenant != "" && event.Tenant != p.Tenant {
		return fmt.Errorf("the event's tenant is %q, but --tenant is %q; drop one of the two", event.Tenant, p.Tenant)
	}
	event.Tenant = cmp.Or(event.Tenant, p.Tenant)
	switch {
	case p.Tenancy && event.Tenant == "":
		return errors.New(`the store has tenancy; give the event a "tenant", or publish with --tenant`)
	case p.Tenancy:
		if err := rita.CheckTenant(event.Tenant); err != nil {
			return fmt.Errorf("the tenant %w", err)
		}
	case event.Tenant != "":
		return fmt.Errorf("the store has no tenancy; drop the tenant %q", event.Tenant)
	}
	if err := checkSize(messageSize(event), p.MaxPayload); err != nil {
		return err
	}
	return rita.CheckEvent(event)
}

func checkSize(size, maxPayload int64) error {
	if size > maxPayload {
		return fmt.Errorf("the event takes %s bytes with its headers, and the server's limit is %s; store large data elsewhere and put a reference in the event",
			humanize.Comma(size), humanize.Comma(maxPayload))
	}
	return nil
}

// messageSize overestimates the size, by less than headerAllowance.
func messageSize(event *host.Event) int64 {
	size := headerAllowance + len(event.Data) + len(event.ID) + len(event.Entity) + len(event.Type) + len(event.Codec)
	for key, value := range event.Meta {
		size += len("Rita-Meta-: \r\n") + len(key) + len(value)
	}
	return int64(size)
}

// Append appends events that have passed Check, in order, up to the first
// error. It does not wait to fill a batch, so events from a slow pipe are stored as
// they arrive. total is for the progress report, and 0 when unknown.
func (p *Publisher) Append(ctx context.Context, events iter.Seq2[*host.Event, error], total int) (Result, error) {
	return appendAll(ctx, events, p.appendBatch, p.progressLogger("appending events", total))
}

// appendAll passes the events to appendBatch. It finishes a batch even if ctx ends, to keep the count exact.
func appendAll[T any](ctx context.Context, events iter.Seq2[T, error], appendBatch func(context.Context, []T, *Result) error, progress func(done int)) (Result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	queue := make(chan T, batchSize)
	var readErr error // set before queue is closed
	go func() {
		defer close(queue)
		for event, err := range events {
			if readErr = err; err != nil {
				return
			}
			select {
			case queue <- event:
			case <-ctx.Done():
				readErr = context.Cause(ctx)
				return
			}
		}
	}()

	var result Result
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case first, more := <-queue:
			if !more {
				return result, result.annotate(readErr)
			}
			batch := []T{first}
			for len(batch) < batchSize && len(queue) > 0 {
				batch = append(batch, <-queue)
			}
			batchCtx, cancelBatch := context.WithTimeout(context.WithoutCancel(ctx), batchTimeout)
			err := appendBatch(batchCtx, batch, &result)
			cancelBatch()
			if err != nil {
				return result, result.annotate(err)
			}
			progress(result.Stored + result.Duplicates)
		}
	}
	return result, result.annotate(context.Cause(ctx))
}

func (p *Publisher) appendBatch(ctx context.Context, batch []*host.Event, result *Result) (err error) {
	for len(batch) > 0 {
		tenant, n := batch[0].Tenant, 1
		for n < len(batch) && batch[n].Tenant == tenant {
			n++
		}
		store := p.Store
		if tenant != "" {
			if store, err = store.Tenant(tenant); err != nil {
				return err
			}
		}
		appended, err := store.Append(ctx, batch[:n]...)
		result.Stored += appended.Stored
		result.Duplicates += appended.Duplicates
		if err != nil {
			return err
		}
		batch = batch[n:]
	}
	return nil
}

// annotate adds the number of appended events to an error.
func (r Result) annotate(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w (%s went in before that)", err, text.Count(r.Stored+r.Duplicates, "event"))
}

// progressLogger returns a function that logs a count after each progressInterval.
func (p *Publisher) progressLogger(message string, total int) func(done int) {
	sometimes := rate.Sometimes{Interval: progressInterval}
	sometimes.Do(func() {})
	log := p.Log
	if total > 0 {
		log = log.With("total", total)
	}
	return func(done int) {
		sometimes.Do(func() { log.Info(message, "done", done) })
	}
}
