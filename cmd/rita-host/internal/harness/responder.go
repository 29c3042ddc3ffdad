package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/inmem"
)

// callReply is a canned reply to one NATS request.
type callReply struct {
	// subject, if set, selects the request that it matches.
	subject string

	content
	failure      *string
	noResponders bool
	// delay passes before the reply or the failure.
	delay time.Duration
}

func (r *callReply) read(object json.RawMessage) error {
	known := r.fields()
	maps.Copy(known, fields{
		"subject": textInto(&r.subject), "delay": durationInto(&r.delay),
		"error": optional(&r.failure, textInto), "no_responders": flagInto(&r.noResponders),
	})
	switch err := known.read(object); {
	case err != nil:
		return err
	case r.failure != nil && r.noResponders:
		return errors.New("error and no_responders are different failures; keep one")
	case (r.failure != nil || r.noResponders) && (r.headers != nil || r.data.key != ""):
		return errors.New("error and no_responders simulate a call with no reply; remove the key, or the headers and data")
	}
	return nil
}

func (r *callReply) send(ctx context.Context, subject string) (*abi.Message, error) {
	if r.delay > 0 {
		select {
		case <-time.After(r.delay):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	switch {
	case r.noResponders:
		return nil, abi.CodeNoResponders
	case r.failure != nil:
		return nil, errors.New(*r.failure)
	}
	return &abi.Message{Subject: subject, Header: r.headers, Data: r.data.bytes}, nil
}

// fakeResponder answers calls in place of NATS.
type fakeResponder struct {
	rules    Rules
	requests inmem.Collector[abi.Message]

	mu sync.Mutex
	// replies holds the case's replies. Each is set to nil once used.
	replies   []*callReply
	unmatched []string // subjects
}

// begin starts a case.
func (f *fakeResponder) begin(replies []callReply) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.replies, f.unmatched = nil, nil
	for i := range replies {
		f.replies = append(f.replies, &replies[i])
	}
}

func (f *fakeResponder) answer(ctx context.Context, request *abi.Message) (*abi.Message, error) {
	f.requests.Add(*request)
	f.mu.Lock()
	defer f.mu.Unlock()
	i := slices.IndexFunc(f.replies, func(r *callReply) bool { return r != nil && (r.subject == "" || r.subject == request.Subject) })
	if i < 0 {
		if rule := f.rules.forCall(request.Subject); rule != nil {
			return rule.send(ctx, request.Subject)
		}
		f.unmatched = append(f.unmatched, request.Subject)
		return nil, errors.New("the case has no reply for this call")
	}
	reply := f.replies[i]
	f.replies[i] = nil
	return reply.send(ctx, request.Subject)
}

// end records a case's unmatched calls and unused replies as differences.
func (f *fakeResponder) end(d *differences) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, subject := range f.unmatched {
		d.add("calls", d.show(subject), `no call without a reply; add one such as "calls": [{"data": {}}]`)
	}
	for i, r := range f.replies {
		if r != nil {
			d.add(fmt.Sprintf("calls[%d]", i), "no call", strings.Join(strings.Fields("a call "+d.show(r.subject)+" that uses this reply"), " "))
		}
	}
}
