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
	var numbers [4]uint64
	rest := subject
	for i := -skip; i < len(numbers); i++ {
		var token string
		token, rest, _ = strings.Cut(rest, ".")
		if i < 0 {
			continue
		}
		var err error
		if numbers[i], err = strconv.ParseUint(token, 10, 63); err != nil {
			return receipt{}, false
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
