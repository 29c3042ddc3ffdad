package pull

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// receipt is what the reply subject of a delivery says. That subject has two
// forms:
//
//	$JS.ACK.stream.durable.count.sequence.turn.time.pending
//	$JS.ACK.domain.account.stream.durable.count.sequence.turn.time.pending[...]
type receipt struct {
	subject string
	// count is how often the server has delivered the message.
	count uint64
	// sequence is its position in the stream, turn that in the durable.
	sequence, turn uint64
	stored         time.Time
}

// countToken gives the position of the count, or -1 for a subject of neither
// form.
func countToken(subject string) int {
	switch tokens := strings.Count(subject, ".") + 1; {
	case !strings.HasPrefix(subject, "$JS.ACK."):
		return -1
	case tokens == 9:
		return 4
	case tokens >= 11:
		return 6
	}
	return -1
}

func parseReceipt(subject string) (receipt, bool) {
	skip := countToken(subject)
	if skip < 0 {
		return receipt{}, false
	}
	rest := subject
	for range skip {
		rest = rest[strings.IndexByte(rest, '.')+1:]
	}
	var numbers [4]uint64
	for i, at := 0, 0; i < len(numbers); at++ {
		switch c := rest[at]; {
		case c == '.':
			i++
		case c < '0' || c > '9':
			return receipt{}, false
		default:
			numbers[i] = numbers[i]*10 + uint64(c-'0')
		}
	}
	return receipt{subject, max(numbers[0], 1), numbers[1], numbers[2], time.Unix(0, int64(numbers[3]))}, true
}

// forNoMessage turns a reply subject into one of the same durable that names a
// sequence no stream reaches.
func forNoMessage(subject string) string {
	tokens := strings.Split(subject, ".")
	tokens[countToken(subject)+1] = strconv.Itoa(math.MaxInt32) + "000000000"
	return strings.Join(tokens, ".")
}

// shortened zeroes the time and the pending count of a reply subject. The server
// hashes the subject several times, and needs neither.
func shortened(subject string) string {
	if countToken(subject) != 4 {
		return subject
	}
	pending := strings.LastIndexByte(subject, '.')
	return subject[:strings.LastIndexByte(subject[:pending], '.')] + ".0.0"
}
