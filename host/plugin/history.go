package plugin

import (
	"errors"

	"github.com/rita-host/rita-host/abi"
)

// A page of history ends with the event that reaches either limit.
const (
	maxPageEvents = 64
	maxPageSize   = 256 << 10
)

func (c *call) readHistory(request []byte) ([]byte, *abi.ImportError) {
	var req abi.HistoryRequest
	if err := parseRequest(request, req.ParseFrame); err != nil {
		return nil, err
	}
	current := c.event
	if c.batch != nil {
		i, err := c.batch.causeAt(abi.ImportHistory, req.Cause)
		if err != nil {
			return nil, err
		}
		current = c.batch.Events[i]
	}
	switch {
	case len(c.allowRead) == 0:
		return nil, c.refuse("allow_read", req.Entity, `history is not granted; add a filter for the events to read to allow_read, such as "order"`)
	case c.history == nil:
		return nil, failf(abi.CodeUnavailable, "the host has no events to read; set Grants.History")
	}
	ctx, cancel := c.watch.waitContext()
	defer cancel()
	var page abi.HistoryPage
	var frame []byte
	count := 0
	for past, err := range c.history.History(ctx, current, req.Entity, c.allowRead, req.After) {
		if errors.Is(err, abi.CodeDenied) {
			return nil, c.refuse("allow_read", req.Entity, err.Error())
		} else if err != nil {
			return nil, importError(err)
		}
		frame = (&abi.HistoryPage{Events: []*abi.Event{past}}).AppendFrame(frame)
		if count++; count == maxPageEvents || len(frame) >= maxPageSize {
			page.Next = past.Sequence
			break
		}
	}
	if c.fixed.IsSet() {
		sortMetaOfEach(frame)
	}
	return page.AppendFrame(frame), nil
}
