package broker

import (
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
)

// noteError logs what the server reports, but ends a command's connection at a
// missing permission: the request gets no answer, and would be repeated until its
// time is up. A host goes on, as its other reactors may be unaffected.
func (b *Broker) noteError(conn *nats.Conn, _ *nats.Subscription, err error) {
	if b.serving || !errors.Is(err, nats.ErrPermissionViolation) {
		b.log.Warn("NATS reported an error", "error", err)
		return
	}
	denial := fmt.Errorf("%w; permit that on the server, or log in as a user who has the permission; docs/operations.md lists what each role needs", err)
	b.denial.CompareAndSwap(nil, &denial)
	conn.Close()
}

// denied gives the missing permission that has ended the connection, if one has.
func (b *Broker) denied() error {
	if denial := b.denial.Load(); denial != nil {
		return *denial
	}
	return nil
}
