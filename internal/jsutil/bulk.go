package jsutil

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
)

const (
	bulkMessages = 1000
	bulkBytes    = 2 << 20
	bulkTimeout  = 5 * time.Second
)

// ReadBulk returns the messages after a sequence that match any of the filters, through a
// temporary consumer. It is only a shortcut: it leaves out no message, but ends early after
// anything unusual. So the caller must then ask the stream's leader for the next one.
func ReadBulk(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream, filters []string, after uint64) iter.Seq[*jetstream.RawStreamMsg] {
	return func(yield func(*jetstream.RawStreamMsg) bool) {
		// On other streams, a consumer changes which messages are kept.
		if stream.CachedInfo().Config.Retention != jetstream.LimitsPolicy {
			return
		}
		createCtx, cancel := context.WithTimeout(ctx, bulkTimeout)
		defer cancel()
		name := peekPrefix + nuid.Next()
		defer func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
			defer cancel()
			_ = stream.DeleteConsumer(ctx, name) // If this fails, it expires.
		}()
		_, err := stream.CreateConsumer(createCtx, jetstream.ConsumerConfig{
			Name: name, FilterSubjects: filters, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1,
			AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, InactiveThreshold: time.Minute,
		})
		reader := bulkReader{js: js, subject: APIPrefix(js) + "CONSUMER.MSG.NEXT." + stream.CachedInfo().Config.Name + "." + name, position: after}
		for more := err == nil; more; {
			var batch []*jetstream.RawStreamMsg
			batch, more = reader.fetch(ctx)
			for _, msg := range batch {
				if ctx.Err() != nil || !yield(msg) {
					return
				}
			}
		}
	}
}

type bulkReader struct {
	js      jetstream.JetStream
	subject string
	// These are the consumer's and the stream's sequence of the last message.
	delivered, position uint64
}

// fetch makes its own request, because nats.go limits either the messages or the bytes of one.
func (r *bulkReader) fetch(ctx context.Context) (batch []*jetstream.RawStreamMsg, more bool) {
	ctx, cancel := context.WithTimeout(ctx, bulkTimeout)
	defer cancel()
	conn := r.js.Conn()
	inbox, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return nil, false
	}
	defer func() { _ = inbox.Unsubscribe() }()
	if conn.PublishRequest(r.subject, inbox.Subject, fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"no_wait":true}`, bulkMessages, bulkBytes)) != nil {
		return nil, false
	}
	for len(batch) < bulkMessages {
		msg, err := inbox.NextMsgWithContext(ctx)
		if err != nil {
			return batch, false
		}
		meta, err := msg.Metadata()
		if err != nil { // A status has ended the request.
			return batch, len(batch) > 0
		}
		if meta.Sequence.Consumer != r.delivered+1 || meta.Sequence.Stream <= r.position {
			return batch, false
		}
		r.delivered, r.position = meta.Sequence.Consumer, meta.Sequence.Stream
		batch = append(batch, &jetstream.RawStreamMsg{Subject: msg.Subject, Sequence: r.position, Header: msg.Header, Data: msg.Data, Time: meta.Timestamp})
		if meta.NumPending == 0 {
			return batch, false
		}
	}
	return batch, true
}
