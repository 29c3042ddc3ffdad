package cluster

import (
	"context"
	"encoding/json"
	"maps"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
)

// TryBatch stores all of msgs or none, and gives the sequence of the first. It is
// false when the stream takes no batches, has seen one of the IDs, or has not
// answered. In the last two cases the messages may be stored.
func TryBatch(ctx context.Context, conn *nats.Conn, msgs []*nats.Msg) (first uint64, ok bool) {
	answer, err := try(ctx, conn, 2*firstTry, func(ctx context.Context) (*nats.Msg, error) {
		id := nuid.Next()
		part := func(i int) *nats.Msg {
			msg := &nats.Msg{Subject: msgs[i].Subject, Header: maps.Clone(msgs[i].Header), Data: msgs[i].Data}
			msg.Header.Set("Nats-Batch-Id", id)
			msg.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
			return msg
		}
		for i := range len(msgs) - 1 {
			if err := conn.PublishMsg(part(i)); err != nil {
				return nil, err
			}
		}
		last := part(len(msgs) - 1)
		last.Header.Set("Nats-Batch-Commit", "1")
		return conn.RequestMsgWithContext(ctx, last)
	})
	var ack struct {
		Error    *jetstream.APIError `json:"error"`
		Sequence uint64              `json:"seq"`
		Count    int                 `json:"count"`
	}
	if err != nil || json.Unmarshal(answer.Data, &ack) != nil || ack.Error != nil || ack.Count != len(msgs) {
		return 0, false
	}
	return ack.Sequence + 1 - uint64(len(msgs)), true
}
