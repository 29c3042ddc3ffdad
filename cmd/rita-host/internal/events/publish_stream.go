package events

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/internal/jsutil"
	"github.com/rita-host/rita-host/internal/rita"
)

var (
	errNotCloudEvent = errors.New(`the store takes only CloudEvents; give a file of objects such as ` +
		`{"specversion": "1.0", "id": "e1", "source": "/shop", "type": "order-placed", "data": {}}`)

	attributeInSubject = regexp.MustCompile(`\{[^{}]*\}`)
)

// CloudStream publishes to a plain stream of CloudEvents.
type CloudStream struct {
	js   jetstream.JetStream
	name string
	// listensOn has the stream's subjects.
	listensOn []string
	// subject is the value of --subject.
	subject string
}

// OpenCloudStream returns the named stream. Its events go to subject, in which {NAME}
// stands for an attribute. If that is empty, a message keeps its own subject, and a
// CloudEvent goes to the stream's only one.
func OpenCloudStream(ctx context.Context, js jetstream.JetStream, name, subject string) (*CloudStream, error) {
	if js.Conn().ConnectedClusterName() != "" {
		js = jsutil.WithRetry(js)
	}
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("cannot read the subjects of the stream %s: %w", name, err)
	}
	info := stream.CachedInfo()
	if len(info.Config.Subjects) == 0 {
		return nil, fmt.Errorf("the stream %s has no subjects, as it only copies other streams; publish to one of those", name)
	}
	if jsutil.IsReplicated(info.Cluster) {
		js = jsutil.WithRetry(js)
	}
	return &CloudStream{js, name, info.Config.Subjects, subject}, nil
}

// read yields the message to publish for each CloudEvent or [Message] of r.
func (s *CloudStream) read(r io.Reader) iter.Seq2[*nats.Msg, error] {
	return Scan(r, func(members []Member, _ int) (*nats.Msg, error) {
		if !IsMessage(members) {
			return nil, errNotCloudEvent
		}
		m, err := ParseMessage(members, nil)
		if err != nil {
			return nil, err
		}
		return s.outgoing(m)
	})
}

func (s *CloudStream) outgoing(m *Message) (_ *nats.Msg, err error) {
	ce := m.cloudEvent
	if ce == nil {
		if ce, err = rita.ParseCloudEvent(m.Message); err != nil {
			return nil, fmt.Errorf("the message on %q cannot be read: %w", m.Subject, err)
		}
	}
	msg := &nats.Msg{Header: nats.Header{}, Data: m.Data}
	if msg.Subject, err = s.subjectOf(ce, m.Subject); err != nil {
		return nil, err
	}
	for name, values := range m.Header {
		// These instruct the server, and were meant for the first publish.
		if !strings.HasPrefix(strings.ToLower(name), "nats-") {
			msg.Header[name] = values
		}
	}
	msg.Header.Set(nats.MsgIdHdr, rita.DeriveKey(ce.Attributes["source"], ce.Attributes["id"]))
	return msg, checkSize(int64(msg.Size()-len(msg.Subject)), s.js.Conn().MaxPayload())
}

// subjectOf returns the NATS subject for an event. own is that of its message, if it has one.
func (s *CloudStream) subjectOf(ce *rita.CloudEvent, own string) (subject string, err error) {
	choices := strings.Join(s.listensOn, ", ")
	switch {
	case s.subject != "":
		subject = attributeInSubject.ReplaceAllStringFunc(s.subject, func(placeholder string) string {
			value := ce.Attributes[strings.Trim(placeholder, "{}")]
			if value == "" {
				err = fmt.Errorf("--subject has %s, but the event has no such attribute; add it, or change --subject", placeholder)
			}
			return value
		})
	case own != "":
		subject = own
	case len(s.listensOn) == 1 && rita.CheckSubject(s.listensOn[0]) == nil:
		subject = s.listensOn[0]
	default:
		err = fmt.Errorf("the event needs a NATS subject within %s; give one with publish --subject, in which {type} and {subject} stand for its attributes", choices)
	}
	if err != nil {
		return "", err
	}
	if err := rita.CheckSubject(subject); err != nil {
		return "", fmt.Errorf("%w; change --subject, or the attribute that it names", err)
	}
	if !slices.ContainsFunc(s.listensOn, func(pattern string) bool { return rita.Covers(pattern, subject) }) {
		return "", fmt.Errorf("the stream %s does not take the subject %q; give one within %s with publish --subject", s.name, subject, choices)
	}
	return subject, nil
}

// appendBatch waits for each confirmation, so that no event can overtake one that fails.
func (s *CloudStream) appendBatch(ctx context.Context, batch []*nats.Msg, result *Result) error {
	for _, msg := range batch {
		switch ack, err := s.js.PublishMsg(ctx, msg); {
		case errors.Is(err, context.DeadlineExceeded):
			return fmt.Errorf("the server did not confirm an event; check that it is up, and that this user may publish to %s", msg.Subject)
		case err != nil:
			return fmt.Errorf("the stream %s did not store an event: %w; check its limits with: nats stream info %[1]s", s.name, err)
		case ack.Duplicate:
			result.Duplicates++
		default:
			result.Stored++
		}
	}
	return nil
}
