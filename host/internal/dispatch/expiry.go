package dispatch

import (
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// streamLimits says when a stream removes a message.
type streamLimits struct {
	// exist is true if it has a limit of any kind.
	exist      bool
	maxAge     time.Duration
	messageTTL bool
	// clockOffset is how far the server's clock is ahead.
	clockOffset time.Duration
}

func limitsOf(info *jetstream.StreamInfo) *streamLimits {
	return &streamLimits{hasLimits(&info.Config), info.Config.MaxAge, info.Config.AllowMsgTTL, time.Until(info.TimeStamp)}
}

// lifetime returns how long the stream keeps a message, or 0 if time is no limit.
func (l *streamLimits) lifetime(header map[string][]string) time.Duration {
	values := header[jetstream.MsgTTLHeader]
	if !l.messageTTL || len(values) == 0 {
		return l.maxAge
	}
	if values[0] == "never" {
		return 0
	}
	ttl, err := time.ParseDuration(values[0])
	if err != nil {
		seconds, _ := strconv.Atoi(values[0]) // The server has refused any other text.
		ttl = time.Duration(seconds) * time.Second
	}
	if ttl <= 0 || l.maxAge > 0 && l.maxAge < ttl {
		return l.maxAge
	}
	return ttl
}

// expiresWithin reports whether the stream removes an attempt's event within the delay, or
// so soon after it that a retry may come too late.
func (w *retentionWatcher) expiresWithin(a *attempt, delay time.Duration) bool {
	<-w.firstRead
	limits := w.limits.Load()
	if limits == nil || !a.isLive() {
		return false
	}
	lifetime := limits.lifetime(a.message.Header)
	age := time.Since(a.stored) + limits.clockOffset
	return lifetime > 0 && age+delay >= lifetime-min(lifetime/10, time.Second)
}
