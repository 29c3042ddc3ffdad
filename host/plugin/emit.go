package plugin

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/rita"
)

const (
	maxEmits     = 100
	maxEmitsSize = 4 << 20 // of all request frames of one delivery
	// maxEmitData leaves room for headers within NATS's default max_payload.
	maxEmitData    = 960 << 10
	maxCauseDepth  = 16
	maxCauseSize   = 2 << 10
	publishTimeout = 20 * time.Second

	metaCauseID      = "cause-id"
	metaCauseSubject = "cause-subject"
	metaCauseDepth   = "cause-depth"
)

// outbox holds the emits of one delivery until its handler has succeeded.
type outbox struct {
	events  []*abi.Event
	size    int
	tooDeep string // why the delivery must be Termed, if it must
}

func (c *call) emit(request []byte) ([]byte, *abi.ImportError) {
	var asked abi.Event
	if err := parseRequest(request, asked.ParseFrame); err != nil {
		return nil, err
	}
	ev := followUp(c.event, &asked, c.outbox.count(asked.Entity, asked.Type))
	if err := rita.CheckEvent(ev); err != nil {
		return nil, failf(abi.CodeInvalid, "cannot emit: %v", err)
	}
	if !slices.ContainsFunc(c.allowEmit, func(filter string) bool { return rita.Matches(filter, ev.Entity, ev.Type) }) {
		filter := filterFor(ev)
		return nil, c.refuse("allow_emit", filter, fmt.Sprintf("emitting %s for %s is not granted; add %q to allow_emit", ev.Type, ev.Entity, filter))
	}
	switch {
	case causeDepth(c.event) == maxCauseDepth:
		c.outbox.tooDeep = fmt.Sprintf("the chain of follow-up events has reached its limit, a depth of %d; look for reactors that feed themselves or each other with %s",
			maxCauseDepth, ev.Type)
		return nil, &abi.ImportError{Code: abi.CodeLimit, Message: c.outbox.tooDeep}
	case len(ev.Data) > maxEmitData:
		return nil, failf(abi.CodeLimit, "cannot emit %d bytes of data; the limit is %s", len(ev.Data), byteSize(maxEmitData))
	case len(c.outbox.events) == maxEmits, c.outbox.size+len(request) > maxEmitsSize:
		return nil, failf(abi.CodeLimit, "one delivery may emit %d events of %s in all; emit fewer or smaller ones", maxEmits, byteSize(maxEmitsSize))
	case c.emitter == nil:
		return nil, failf(abi.CodeUnavailable, "the host has nowhere to publish events; set Grants.Emitter")
	}
	c.outbox.events, c.outbox.size = append(c.outbox.events, ev), c.outbox.size+len(request)
	return nil, nil
}

func (o *outbox) count(entity, eventType string) (n int) {
	for _, ev := range o.events {
		if ev.Entity == entity && ev.Type == eventType {
			n++
		}
	}
	return n
}

// followUp takes from asked only what a guest may choose.
func followUp(cause, asked *abi.Event, earlier int) *abi.Event {
	meta := map[string]string{
		metaCauseID:      headerText(cause.ID),
		metaCauseSubject: headerText(cause.Subject),
		metaCauseDepth:   strconv.Itoa(causeDepth(cause) + 1),
	}
	// Dropped rather than refused, so that a guest can pass its event's metadata on.
	maps.DeleteFunc(asked.Meta, func(key, _ string) bool {
		_, hosts := meta[strings.ToLower(key)]
		return hosts
	})
	maps.Copy(meta, asked.Meta)
	return &abi.Event{
		ID: followUpID(cause, asked, earlier), Tenant: cause.Tenant, Time: time.Now().UTC(), Meta: meta,
		Entity: asked.Entity, Type: asked.Type, Codec: cmp.Or(asked.Codec, "json"), Data: bytes.Clone(asked.Data),
	}
}

// followUpID never changes: a redelivery after an upgrade must give the same ID.
func followUpID(cause, asked *abi.Event, earlier int) string {
	key := cause.IdempotencyKey
	if key == "" {
		key = rita.DeriveKey(cause.Subject, cause.ID)
	}
	return rita.DeriveKey("emit", key, asked.Entity, asked.Type, strconv.Itoa(earlier))
}

// causeDepth is from 0 to maxCauseDepth, whatever a publisher wrote.
func causeDepth(ev *abi.Event) int {
	// ParseUint gives 0 for what is no number, and its maximum for a larger one.
	depth, _ := strconv.ParseUint(ev.Meta[metaCauseDepth], 10, 16)
	return int(min(depth, maxCauseDepth))
}

func headerText(text string) string { return strings.Trim(printable(text, maxCauseSize), " ") }

// filterFor suggests a filter. One cannot name a type that holds dots.
func filterFor(ev *abi.Event) string {
	kind, _, _ := strings.Cut(ev.Entity, ".")
	if strings.Contains(ev.Type, ".") {
		return kind + ".*.>"
	}
	return kind + ".*." + ev.Type
}

// settleEmits takes the outcome of the guest and gives that of the delivery.
func (c *call) settleEmits(failure *abi.Failure) *abi.Failure {
	if c.outbox.tooDeep != "" {
		return &abi.Failure{Reason: c.log.text(c.outbox.tooDeep, maxReasonSize), Cause: abi.ErrUnprocessable}
	}
	if failure != nil || len(c.outbox.events) == 0 {
		return failure
	}
	watch := watchdog{limit: publishTimeout, life: c.watch.life}
	watch.arm(c.ctx)
	ctx, cancel := watch.bound()
	defer cancel()
	err := c.emitter.Emit(ctx, c.outbox.events...)
	if err == nil {
		return nil
	}
	reason := "the handler succeeded, but its follow-up events were not published"
	if watch.remaining() <= 0 {
		reason += " within " + publishTimeout.String()
	}
	// err is not the cause: it may show a secret, or wrap ErrUnprocessable.
	return &abi.Failure{Reason: c.log.text(reason+": "+err.Error(), maxReasonSize), Cause: c.ctx.Err()}
}
