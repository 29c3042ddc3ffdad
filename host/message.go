package host

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host/internal/pull"
	"github.com/rita-host/rita-host/internal/jsutil"
	"github.com/rita-host/rita-host/internal/rita"
)

// Publish stores messages in order, each in the stream that takes its subject, and makes the store
// the Publisher of a plugin's grants. After an error the earlier ones are stored. The error wraps
// [abi.CodeDenied] for a subject that belongs to NATS, to Rita or to the host.
func (s *Store) Publish(ctx context.Context, messages ...*abi.Message) error {
	for _, msg := range messages {
		if err := s.checkMessage(msg); err != nil {
			return fmt.Errorf("publish: %w", err)
		}
	}
	for _, msg := range messages {
		switch _, err := s.js.PublishMsg(ctx, toNATS(msg)); {
		case errors.Is(err, jetstream.ErrNoStreamResponse), errors.Is(err, jetstream.ErrStreamNotFound):
			return fmt.Errorf("publish to %s: no stream takes this subject; create one", msg.Subject)
		case errors.Is(err, context.DeadlineExceeded):
			return fmt.Errorf("publish to %s: %w; check that a stream takes this subject, and that this user may publish to it", msg.Subject, jsutil.Opaque(err))
		case err != nil:
			return fmt.Errorf("publish to %s: %w", msg.Subject, jsutil.Opaque(err))
		}
	}
	return nil
}

// Call sends a NATS request and waits for its reply until ctx ends. It suits the Call of a
// plugin's grants. The error wraps [abi.CodeNoResponders] if nothing listens, and
// [abi.CodeDenied] as that of [Store.Publish] does.
func (s *Store) Call(ctx context.Context, request *abi.Message) (*abi.Message, error) {
	if err := s.checkMessage(request); err != nil {
		return nil, err
	}
	// nats.go would buffer the request, and send it after it was given up.
	if err := pull.ConnectionErr(s.js.Conn()); err != nil {
		return nil, err
	}
	switch reply, err := s.js.Conn().RequestMsgWithContext(ctx, toNATS(request)); {
	case errors.Is(err, nats.ErrNoResponders):
		return nil, fmt.Errorf("%w; start the service, or check the subject", abi.CodeNoResponders)
	case errors.Is(err, nats.ErrMaxPayload):
		return nil, fmt.Errorf("%w: the server takes %d bytes; send less, or raise its max_payload", abi.CodeLimit, s.js.Conn().MaxPayload())
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("no reply came in time: %w; check the service, and that this user may publish to the subject", err)
	case err != nil:
		return nil, err
	default:
		return &abi.Message{Subject: request.Subject, Header: reply.Header, Data: reply.Data}, nil // Its own subject is the host's inbox.
	}
}

// checkMessage also refuses the prefixes that this connection has for the JetStream API and for replies.
func (s *Store) checkMessage(msg *abi.Message) error {
	if err := rita.CheckMessage(msg); err != nil {
		return fmt.Errorf("%w: %w", abi.CodeInvalid, err)
	}
	if err := rita.CheckUnreserved(msg.Subject); err != nil {
		return fmt.Errorf("%w: %w", abi.CodeDenied, err)
	}
	for _, prefix := range []string{jsutil.APIPrefix(s.js), s.js.Conn().Opts.InboxPrefix + "."} {
		if strings.HasPrefix(msg.Subject, prefix) {
			return fmt.Errorf("%w: no grant reaches %s, as the host's connection uses the prefix %s; use another subject", abi.CodeDenied, msg.Subject, prefix)
		}
	}
	return nil
}

// toNATS copies the header, which nats.go may add to.
func toNATS(msg *abi.Message) *nats.Msg {
	return &nats.Msg{Subject: msg.Subject, Header: maps.Clone(msg.Header), Data: msg.Data}
}
