package pull

import (
	"context"
	"fmt"
	"maps"

	"github.com/nats-io/nats.go"

	"github.com/rita-host/rita-host/internal/budget"
	"github.com/rita-host/rita-host/internal/rita"
)

// isOverBudget reports whether the source holds more than it may. Whatever others
// hold, it may hold as much as one small pull brings.
func (s *Source) isOverBudget() bool {
	if budget.FreeForEvents() > 0 {
		return false
	}
	small, _ := s.limits()
	return s.heldBytes >= small
}

func (s *Source) mustPull() bool { return s.MustPull != nil && s.MustPull() }

// hold sets a delivery's message, and counts it against the memory budget.
func (s *Source) hold(d *Delivery, msg *nats.Msg) {
	d.Message = rita.Message{Subject: msg.Subject, Header: msg.Header, Data: msg.Data}
	d.Size, d.heldBytes = msg.Size()-len(msg.Reply), msg.Size()
	// nats.go passes on a message whose headers it cannot parse as one that has none.
	if msg.Header == nil && d.heldBytes > len(msg.Subject)+len(msg.Reply)+len(msg.Data) {
		d.Message.Header = map[string][]string{rita.HeaderDamaged: {"its headers are malformed"}}
	}
	d.lacksData = d.Message.IsHeadersOnly()
	if s.mustPull() && s.isOverBudget() {
		if s.KeyOf != nil {
			d.key = new(s.KeyOf(d.Message))
		}
		d.heldBytes -= len(msg.Data)
		d.Message.Data, d.lacksData = nil, true
	}
	s.held[d.Sequence] = d
	s.heldBytes += d.heldBytes
	budget.AddEvents(int64(d.heldBytes))
}

// Key returns what [Config.KeyOf] gives for the message as it arrived.
func (d *Delivery) Key() string {
	if d.key != nil {
		return *d.key
	}
	return d.source.KeyOf(d.Message)
}

// Whole returns the message with its data. It reads that from the stream if the durable
// has been changed to deliver headers only, or if the memory budget had no room for it.
func (d *Delivery) Whole(ctx context.Context) (rita.Message, error) {
	if !d.lacksData {
		return d.Message, nil
	}
	s, whole := d.source, d.Message
	if err := s.Bytes.large.Acquire(ctx, maxLarge); err != nil {
		return whole, err
	}
	defer s.Bytes.large.Release(maxLarge)
	stream, err := s.JetStream.Stream(ctx, s.Durable.Stream)
	if err != nil {
		return whole, err
	}
	stored, err := stream.GetMsg(ctx, d.Sequence)
	if err != nil {
		return whole, fmt.Errorf("sequence %d: %w", d.Sequence, err)
	}
	if whole.Data = stored.Data; stored.Header.Get(nats.MsgSize) == "" {
		whole.Header = maps.Clone(whole.Header)
		delete(whole.Header, nats.MsgSize)
	}
	return whole, nil
}
