package sdk

import (
	"context"
	"errors"
	"time"

	"github.com/rita-host/rita-host/abi"
)

// Message is a NATS message. A handler may set no header that starts with "Nats-".
type Message struct {
	Subject string
	Header  Header
	Data    []byte
}

// ServiceError is the error that a NATS micro service has put into its reply.
type ServiceError struct {
	// Code is the service's own, such as "404".
	Code, Description string
}

func (e *ServiceError) Error() string {
	return "the service replied with the error " + e.Code + ": " + e.Description
}

// Publish queues a message for the stream that takes its subject, which the reactor's
// allow_publish must match. As with [Emit], it is stored only if the handler returns nil, before
// the Ack, and with an ID that is derived from the event being handled.
//
// In a handler of batches it fails: use [Batch.Publish].
func Publish(ctx context.Context, msg *Message) error { return publish(ctx, 0, msg) }

func publish(ctx context.Context, cause int64, msg *Message) error {
	req := abi.MessageRequest{Message: msg.plain(), Cause: cause}
	_, err := call(ctx, importPublish, req.AppendFrame(nil))
	return err
}

// Call sends a NATS request, whose subject the reactor's allow_call must match, and returns the
// reply. It waits until the deadline of ctx, as [Fetch] does, or else the event's time limit.
//
// If nothing listens, the error is [ErrNoResponders]. If the reply has the error headers of a
// NATS micro service, Call returns it together with a [*ServiceError].
func Call(ctx context.Context, msg *Message) (*Message, error) {
	req := abi.MessageRequest{Message: msg.plain()}
	deadline, limited := ctx.Deadline()
	if limited {
		if req.Timeout = time.Until(deadline); req.Timeout <= 0 {
			return nil, timeoutError{context.DeadlineExceeded}
		}
	}
	frame, err := call(ctx, importCall, req.AppendFrame(nil))
	if limited && errors.Is(err, ErrUnavailable) && time.Until(deadline) <= 0 {
		err = timeoutError{err}
	}
	var got abi.Message
	if err == nil {
		err = got.ParseFrame(frame)
	}
	if err != nil {
		return nil, err
	}
	reply := &Message{got.Subject, got.Header, got.Data}
	if failure := (ServiceError{reply.Header.Get("Nats-Service-Error-Code"), reply.Header.Get("Nats-Service-Error")}); failure != (ServiceError{}) {
		return reply, &failure
	}
	return reply, nil
}

func (m *Message) plain() abi.Message {
	return abi.Message{Subject: m.Subject, Header: m.Header, Data: m.Data}
}
