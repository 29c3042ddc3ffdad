// Package pull fetches messages from one durable consumer and acknowledges them.
//
// It sends its own pull requests, because every way to stop nats.go's Consume can drop
// a delivery, which uses up an attempt and stalls the event for AckWait. A source never
// cancels a pull: it keeps pulls short and lets them expire.
//
// Here "ack" in lower case is any acknowledgement: an Ack, a Nak or a Term.
package pull

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/internal/jsutil"
	"github.com/rita-host/rita-host/internal/rita"
)

var (
	// ErrDeleted means that the durable is gone, or has been replaced by another of the same name.
	ErrDeleted = errors.New("the reactor's durable was deleted")

	errDisconnected = errors.New("not connected to NATS; reconnecting")
	errClosed       = errors.New("the NATS connection is closed for good; use host.Connect, which never gives up")
)

// maxPrefetch is the most messages that are fetched beyond those being handled.
const maxPrefetch = 512

// Config describes a source.
type Config struct {
	JetStream jetstream.JetStream
	// Durable is the durable's info, freshly read. RoundTrip is how long the read took.
	Durable   *jetstream.ConsumerInfo
	RoundTrip time.Duration
	// MinHeld is how many messages may be held or requested before any prefetch.
	MinHeld int
	// MaxHeld, if set, returns the most messages that may be held or requested.
	MaxHeld func() int
	// MaxHeldBytes, unless it is 0, stops the pulls while the held messages are that large.
	MaxHeldBytes int
	// Extra, if set, returns how many messages may be held beyond MinHeld and MaxHeld.
	Extra func() int
	// MustPull, if set, reports whether to pull beyond the memory budget. The data of such
	// messages is dropped, and read again by [Delivery.Whole]. It must not take a lock.
	MustPull func() bool
	// KeyOf, if set, gives [Delivery.Key]. It must not take a lock.
	KeyOf func(rita.Message) string
	// Bytes is shared by all sources of the connection.
	Bytes *ByteLimiter
	// Backlog, if set, is told of each delivery.
	Backlog *BacklogCheck
	// Exclusive is true if no other source pulls from the durable.
	Exclusive bool
	// MaxExpiry, if set, shortens the pulls.
	MaxExpiry time.Duration
	// Uncounted is passed from one source of a durable to the next.
	Uncounted Uncounted
	// Deliver is called with each message, and must not block.
	Deliver func(*Delivery)
	// OnReplay, if set, is called when the server delivers a held message as new. It
	// must not call the source.
	OnReplay func(sequence uint64)
	// OnReread, if set, is called with the durable whenever the source has read it again.
	OnReread func(*jetstream.ConsumerInfo)
	Logger   *slog.Logger
}

// Source is a running pull loop.
type Source struct {
	Config
	started     time.Time
	conn        *nats.Conn
	pullSubject string
	inbox       chan *nats.Msg
	wake        chan struct{}
	drained     chan struct{}
	done        chan struct{}
	deletions   *nats.Subscription
	// failed is true once check.fatalErr is set, and is read without the lock.
	failed atomic.Bool
	// sending counts the acks that are being sent outside the lock.
	sending sync.WaitGroup

	mu sync.Mutex
	// Two requests let the next pull start before the previous one has ended.
	requests [2]pullRequest
	// held has the deliveries that are not yet acknowledged, by stream sequence.
	held           map[uint64]*Delivery
	heldBytes      int
	waitsForMemory bool
	size           pullSize
	throughput     throughput
	batch          ackBatch
	check          consumerCheck
	timer          *time.Timer
	keepAliveTimer *time.Timer
	keepAliveIsSet bool
	lastReceived   time.Time
	// pullAfter is set while other clients hold all the pulls that the durable allows.
	pullAfter       time.Time
	lastConsumerSeq uint64
	lastAckSubject  string
	// gap is the next delivery's AfterGap.
	gap                 bool
	draining, isDrained bool
	// toRequeue has the deliveries whose Requeue waits until the source is drained.
	toRequeue []*Delivery
}

// Start pulls until ctx ends or [Source.Drain] is called.
func Start(ctx context.Context, cfg Config) (*Source, error) {
	names := cfg.Durable.Stream + "." + cfg.Durable.Name
	s := &Source{
		Config:      cfg,
		started:     time.Now(),
		conn:        cfg.JetStream.Conn(),
		pullSubject: jsutil.APIPrefix(cfg.JetStream) + "CONSUMER.MSG.NEXT." + names,
		// Twice what is ever requested, as nats.go drops messages that do not fit.
		inbox:           make(chan *nats.Msg, 2*(cfg.MinHeld+maxPrefetch)),
		wake:            make(chan struct{}, 1),
		drained:         make(chan struct{}),
		done:            make(chan struct{}),
		held:            map[uint64]*Delivery{},
		throughput:      throughput{period: 10*time.Millisecond + min(2*cfg.RoundTrip, 250*time.Millisecond)},
		lastConsumerSeq: cfg.Durable.Delivered.Consumer,
	}
	// While no pull is open, only this advisory reports a deletion.
	var err error
	if s.deletions, err = s.conn.ChanSubscribe("$JS.EVENT.ADVISORY.CONSUMER.DELETED."+names, s.inbox); err != nil {
		return nil, err
	}
	s.Bytes.sources.Add(1)
	s.timer = time.AfterFunc(pullPeriod, s.wakeLoop)
	s.keepAliveTimer = time.AfterFunc(time.Hour, s.keepAlive)
	s.batch.linger = time.AfterFunc(time.Hour, s.flushBatch)
	s.mu.Lock()
	s.pullMore(time.Now())
	s.mu.Unlock()
	context.AfterFunc(ctx, s.Drain)
	go s.run()
	return s, nil
}

// Drain stops sending pulls. Messages that were already requested are still delivered.
func (s *Source) Drain() {
	s.mu.Lock()
	s.draining = true
	s.mu.Unlock()
	s.wakeLoop()
}

// Drained is closed after a drain has begun, when no more messages will arrive.
func (s *Source) Drained() <-chan struct{} { return s.drained }

// Done is closed after [Source.Drained], when every delivery is acknowledged and the
// server has confirmed the acks or cannot be reached.
func (s *Source) Done() <-chan struct{} { return s.done }

// Held returns the number of deliveries that are not yet acknowledged.
func (s *Source) Held() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.held)
}

// Holds reports whether a stream sequence is delivered and not yet acknowledged.
func (s *Source) Holds(sequence uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.held[sequence] != nil
}

// Wake has the source check at once whether it can pull, as it must when Extra has risen.
func (s *Source) Wake() { s.wakeLoop() }

// Err returns the reason why no messages arrive, or nil.
func (s *Source) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.check.fatalErr, ConnectionErr(s.conn), s.check.transientErr, s.ackPermissionErr())
}

// ConnectionErr returns an error unless conn is connected.
func ConnectionErr(conn *nats.Conn) error {
	switch {
	case conn.IsConnected():
		return nil
	case conn.IsClosed():
		return errClosed
	}
	return errDisconnected
}

// now reads only the monotonic clock, at half the cost of time.Now.
func (s *Source) now() time.Time { return s.started.Add(time.Since(s.started)) }

func (s *Source) wakeLoop() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Source) run() {
	defer close(s.done)
	for finished := false; !finished; finished = s.advanceDrain() {
		select {
		case msg := <-s.inbox:
			s.readInbox(msg)
		case <-s.wake:
			s.mu.Lock()
			now := s.now()
			s.dropLostPulls(now)
			s.runCheck(now)
			s.pullMore(now)
			s.resetTimer(now)
			s.mu.Unlock()
		}
	}
	s.timer.Stop()
	s.keepAliveTimer.Stop()
	s.batch.linger.Stop()
	s.flushBatch()
	for _, sub := range []*nats.Subscription{s.deletions, s.requests[0].sub, s.requests[1].sub} {
		_ = sub.Unsubscribe() // It fails only when the subscription has already ended.
	}
	s.confirmAcks()
	s.Bytes.sources.Add(-1)
}

// readInbox records msg and the messages queued behind it under one lock, which saves
// wake-ups, and then delivers them.
func (s *Source) readInbox(msg *nats.Msg) {
	now := s.now()
	var deliveries [64]*Delivery
	count := 0
	s.mu.Lock()
	for more := min(len(s.inbox), len(deliveries)-1); ; more-- {
		switch {
		case msg.Sub == s.deletions:
			s.scheduleCheck(now)
			s.resetTimer(now)
		case msg.Reply == "":
			s.receiveStatus(msg, now)
			s.resetTimer(now)
		default:
			if deliveries[count] = s.receive(msg, now); deliveries[count] != nil {
				count++
			}
		}
		if more == 0 {
			break
		}
		msg = <-s.inbox
	}
	s.pullMore(now)
	s.mu.Unlock()
	for _, d := range deliveries[:count] {
		s.Deliver(d)
	}
}

// advanceDrain closes s.drained when the last pull has ended, sends the requeues that
// waited for that, and reports whether the source has finished.
func (s *Source) advanceDrain() (finished bool) {
	s.mu.Lock()
	if s.draining && !s.isDrained && s.requests[0].pending+s.requests[1].pending == 0 {
		s.isDrained = true
		close(s.drained)
	}
	var toRequeue []*Delivery
	if s.isDrained {
		toRequeue, s.toRequeue = s.toRequeue, nil
	}
	finished = s.isDrained && len(s.held) == 0 && len(s.inbox) == 0
	s.mu.Unlock()
	for _, d := range toRequeue {
		d.Requeue()
	}
	return finished
}
