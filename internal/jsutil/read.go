package jsutil

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

// manySubjects is the size of a stream from which a consumer counts its messages.
const manySubjects = 50_000

// FromLeader makes a handle read its messages from the stream's leader, because a direct read
// may come from a replica that lags. The handle's config must not be written back after that.
func FromLeader(stream jetstream.Stream) jetstream.Stream {
	stream.CachedInfo().Config.AllowDirect = false
	return stream
}

// NextMsg returns the first message from a sequence on that any of the filters matches, or nil.
func NextMsg(ctx context.Context, stream jetstream.Stream, filters []string, from uint64) (first *jetstream.RawStreamMsg, _ error) {
	if len(filters) == 0 {
		filters = []string{">"}
	}
	for _, filter := range filters {
		switch msg, err := stream.GetMsg(ctx, from, jetstream.WithGetMsgSubject(filter)); {
		case errors.Is(err, jetstream.ErrMsgNotFound):
		case err != nil:
			return nil, err
		case first == nil || msg.Sequence < first.Sequence:
			first = msg
		}
	}
	return first, nil
}

// Count counts the messages that match a filter, of which each subject must have one.
func Count(ctx context.Context, js jetstream.JetStream, name, filter string) (uint64, error) {
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return 0, err
	}
	// To count subjects the server copies and sorts them, which takes seconds for a million.
	if stream.CachedInfo().State.NumSubjects >= manySubjects {
		info, err := Peek(ctx, stream, jetstream.ConsumerConfig{FilterSubject: filter})
		if err == nil {
			return info.NumPending, nil
		}
		if _, refused := errors.AsType[*jetstream.APIError](err); !refused { // As it is at a limit on consumers.
			return 0, err
		}
	}
	return countSubjects(ctx, js, name, filter)
}
