package plugin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/rita"
)

func (c *call) emit(request []byte) ([]byte, *abi.ImportError) {
	var req abi.FollowUp
	parse := req.ParseFrame
	if c.batch == nil {
		parse = req.Event.ParseFrame // A cause is ignored here, even a malformed one.
	}
	if err := parseRequest(request, parse); err != nil {
		return nil, err
	}
	return nil, c.enqueue(abi.ImportEmit, req.Cause, len(request), func(box *outbox, cause *abi.Event) *abi.ImportError {
		return c.addEvent(box, cause, &req.Event, len(request))
	})
}

// addEvent checks a follow-up event, whose request had size bytes, and adds it to its cause's outbox.
func (c *call) addEvent(box *outbox, cause, requested *abi.Event, size int) *abi.ImportError {
	ev := followUp(cause, requested, box.count(requested.Entity, requested.Type))
	if err := rita.CheckEvent(ev); err != nil {
		return failf(abi.CodeInvalid, "cannot emit: %v", err)
	}
	if !slices.ContainsFunc(c.allowEmit, func(filter string) bool { return rita.Matches(filter, ev.Entity, ev.Type) }) {
		filter := filterFor(ev)
		return c.refuse("allow_emit", filter, fmt.Sprintf("emitting %s for %s is not granted; add %q to allow_emit", ev.Type, ev.Entity, filter))
	}
	switch err := box.checkDepth(cause, ev.Type); {
	case err != nil:
		return err
	case len(ev.Data) > maxDataSize:
		return failf(abi.CodeLimit, "cannot emit %d bytes of data; the limit is %s", len(ev.Data), byteSize(maxDataSize))
	case c.emitter == nil:
		return failf(abi.CodeUnavailable, "the host has nowhere to publish events; set Grants.Emitter")
	}
	if err := box.reserve("emit", "events", len(box.events), size); err != nil {
		return err
	}
	c.label(ev, cause)
	box.events = append(box.events, ev)
	return nil
}

// label fills in a follow-up event's codec, and warns of one that Rita cannot read.
func (c *call) label(ev, cause *abi.Event) {
	warn := func(message string) {
		if c.log.refusals.allow(message, ev.Type) {
			c.log.write(c, slog.LevelWarn, message,
				slog.String("emit_entity", c.log.sanitize(ev.Entity, maxReasonSize)), slog.String("emit_type", c.log.sanitize(ev.Type, maxReasonSize)))
		}
	}
	if rita.IsMislabelled(ev) {
		warn(rita.MislabelWarning)
	}
	if ev.Codec != "" {
		return
	}
	ev.Codec = rita.DefaultCodec(ev.Data)
	if ev.Codec == "json" && len(ev.Data) > 0 && cause.Codec == "binary" && json.Valid(cause.Data) {
		warn(rita.NoRegistryWarning)
	}
}

func (o *outbox) count(entity, eventType string) (n int) {
	for _, ev := range o.events {
		if ev.Entity == entity && ev.Type == eventType {
			n++
		}
	}
	return n
}

// followUp builds the event to publish. It takes from requested only the fields that a
// guest may set. occurrence counts this delivery's earlier emits with the same entity and
// type.
func followUp(cause, requested *abi.Event, occurrence int) *abi.Event {
	return &abi.Event{
		ID:     deriveID("emit", cause, requested.Entity, requested.Type, strconv.Itoa(occurrence)),
		Tenant: cause.Tenant, Time: time.Now().UTC(), Meta: causeMeta(cause, requested.Meta),
		Entity: requested.Entity, Type: requested.Type, Codec: requested.Codec, Data: bytes.Clone(requested.Data),
	}
}

// filterFor returns an allow_emit filter that matches ev. A filter cannot name a type
// that contains dots.
func filterFor(ev *abi.Event) string {
	kind, _, _ := strings.Cut(ev.Entity, ".")
	if strings.Contains(ev.Type, ".") {
		return kind + ".*.>"
	}
	return kind + ".*." + ev.Type
}
